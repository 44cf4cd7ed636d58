"""Runs the producer's command once, and reports any misbehaviour."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gate.findings import Code, Finding, GateError
from gate.generation.install import Installation
from gate.generation.missing_module import suggest_module
from gate.host import process
from gate.host.files import read_file
from gate.host.inputs import copy_inputs, input_hashes
from gate.host.workspace import remove_tree
from gate.model.client.document import MAX_BYTES
from gate.profile import Profile, Variant

_LINGER_SECONDS = 1.0  # the helper processes of `multiprocessing` end only after their parent
_FAILURE_CODES = {
    "exited": Code.PRODUCER_FAILED,
    "timed out": Code.PRODUCER_TIMEOUT,
    "flooded": Code.PRODUCER_FLOODED,
}


@dataclass(frozen=True)
class CommandOutput:
    """Holds what one successful run of the producer's command left behind."""

    file: bytes | None  # what it wrote at {output}, if anything
    tail: str  # the last lines that it printed


@dataclass(frozen=True)
class ProducerCommand:
    """Runs an installed producer for one variant, with a deadline of `seconds`."""

    installation: Installation
    profile: Profile
    variant: Variant
    seconds: float

    def run(self, seed: int, gms: str | None = None) -> CommandOutput:
        """Run the producer once in a fresh copy of its inputs, and return its output file and log tail.

        Raise GateError if it fails, changes an input, uses a forbidden socket or leaves a process running.
        `seed` is its PYTHONHASHSEED, and `gms` is the URL of the server that it may use. Every run uses the
        same paths, so that a path in the output does not look like nondeterminism.
        """
        workspace = self.installation.workspace
        input_names = self.profile.producer.inputs
        inputs = workspace.folder("generate", "inputs")
        output = inputs.with_name(f"{self.variant.name}.json")
        copy_inputs(self.profile.folder, input_names, inputs)
        hashes_before = input_hashes(inputs, input_names)
        placeholders = {"inputs": str(inputs), "output": str(output), "gms": gms or ""}

        # Two fixed seeds expose the order of a set, and do so in every run of the gate alike.
        env = self.installation.environment("generate", gms) | {"PYTHONHASHSEED": str(seed)}
        if gms:
            env["DATAHUB_GMS_URL"] = gms
        for name, value in self.profile.environment(self.variant).items():
            env[name] = _fill_placeholders(value, placeholders)
        arguments = [_fill_placeholders(word, placeholders) for word in self.profile.arguments(self.variant)]
        command = [self.installation.program, *arguments]
        done = process.run(command, env=env, cwd=inputs, seconds=self.seconds, linger=_LINGER_SECONDS)
        left_children = bool(workspace.stop_strays("generate")) or done.left_children

        remaining = [name for name in input_names if (inputs / name).exists()]
        changed_inputs = _find_changed_inputs(hashes_before, input_hashes(inputs, remaining))
        findings = [*self._find_misbehaviour(done, left_children), *changed_inputs]
        if findings:
            raise GateError(findings)
        wrote_a_file = output.is_file() and not output.is_symlink()
        data = read_file(output, MAX_BYTES, Code.FILE_TOO_LARGE) if wrote_a_file else None
        remove_tree(output.parent)
        remove_tree(Path(env["TMPDIR"]).parent)  # this includes the command's home folder
        return CommandOutput(data, done.tail)

    def _find_misbehaviour(self, done: process.Finished, left_children: bool) -> Iterator[Finding]:
        """Yield a finding if the command used a forbidden socket, failed, or left a process running."""
        name = Path(self.installation.program).name
        refusals = self.installation.refusals
        if self.profile.producer.network == "forbidden" and refusals.exists():
            attempts = refusals.read_text(errors="replace")
            yield Code.PRODUCER_NETWORK.finding(f"`{name}` tried to use a socket", output=attempts)
        if done.out_of_memory:
            yield Code.MACHINE_ERROR.finding(f"`{name}` {done.outcome}", output=done.tail)
        elif not done.ok:
            limit = f" ({self.seconds:g} s)" if done.ending == "timed out" else ""
            yield _FAILURE_CODES[done.ending].finding(
                f"`{name}` {done.outcome}{limit}", output=done.tail, cure=self._suggest_cure(done.tail)
            )
        elif left_children:
            yield Code.PRODUCER_LEFT_CHILD.finding(
                f"`{name}` left a process running; the gate has stopped it"
            )

    def _suggest_cure(self, output: str) -> str | None:
        """Return the cure for a failed command whose `output` shows a missing module or refused socket."""
        installation = self.installation
        is_package = installation.subject.kind != "command"
        cure = suggest_module(output, is_package=is_package, is_venv_borrowed=installation.is_venv_borrowed)
        return cure or installation.suggest_network(output)


def _fill_placeholders(text: str, values: dict[str, str]) -> str:
    """Replace {inputs}, {output} and {gms} in a text, and leave any other braces alone."""
    return re.sub(r"\{(inputs|output|gms)\}", lambda match: values[match[1]], text)


def _find_changed_inputs(before: dict[str, str], after: dict[str, str]) -> Iterator[Finding]:
    """Yield a finding for each input file that the command edited or removed, given the files' hashes."""
    for name, digest in before.items():
        if after.get(name) != digest:
            change = "edited" if name in after else "removed"
            yield Code.INPUT_CHANGED.finding(f"the command {change} an input", file=name)
