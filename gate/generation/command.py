"""Runs the producer's command once, and watches how it behaves."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gate.findings import Code, Finding, GateError
from gate.generation.install import Installation
from gate.host import process
from gate.host.files import read_file
from gate.host.inputs import copy_inputs, input_hashes
from gate.host.workspace import remove_tree
from gate.model.client.document import MAX_BYTES
from gate.profile import Profile, Variant

_LINGER_SECONDS = 1.0  # multiprocessing's helpers end only once their parent has
_ENDINGS = {
    "exited": Code.PRODUCER_FAILED,
    "timed out": Code.PRODUCER_TIMEOUT,
    "flooded": Code.PRODUCER_FLOODED,
}


@dataclass(frozen=True)
class CommandOutput:
    file: bytes | None  # what it wrote at {output}
    tail: str  # its last words


@dataclass(frozen=True)
class Command:
    installation: Installation
    profile: Profile
    variant: Variant
    seconds: float

    def run(self, seed: int, gms: str | None = None) -> CommandOutput:
        """Every attempt starts afresh under the same paths: a path in the output is no nondeterminism."""
        workspace, listed = self.installation.workspace, self.profile.producer.inputs
        inputs = workspace.folder("generate", "inputs")
        output = inputs.with_name(f"{self.variant.name}.json")
        copy_inputs(self.profile.folder, listed, inputs)
        before = input_hashes(inputs, listed)
        places = {"inputs": str(inputs), "output": str(output), "gms": gms or ""}

        def filled(text: str) -> str:
            return re.sub(r"\{(inputs|output|gms)\}", lambda match: places[match[1]], text)

        # Two fixed seeds expose an unordered set, and do so on every run alike.
        env = self.installation.environment("generate", gms) | {"PYTHONHASHSEED": str(seed)}
        env |= {"DATAHUB_GMS_URL": gms} if gms else {}
        env |= {name: filled(value) for name, value in self.profile.environment(self.variant).items()}
        words = [self.installation.program, *map(filled, self.profile.arguments(self.variant))]
        done = process.run(words, env=env, cwd=inputs, seconds=self.seconds, linger=_LINGER_SECONDS)
        left_children = bool(workspace.stop_strays("generate")) or done.left_children

        remaining = [entry for entry in listed if (inputs / entry).exists()]
        changed = _changed_inputs(before, input_hashes(inputs, remaining))
        if findings := [*self._misbehaviour(done, left_children), *changed]:
            raise GateError(findings)
        wrote = output.is_file() and not output.is_symlink()
        data = read_file(output, MAX_BYTES, Code.FILE_TOO_LARGE) if wrote else None
        for used in (output.parent, Path(env["TMPDIR"]).parent):
            remove_tree(used)
        return CommandOutput(data, done.tail)

    def _misbehaviour(self, done: process.Finished, left_children: bool) -> Iterator[Finding]:
        name, refusals = Path(self.installation.program).name, self.installation.refusals
        if refusals.exists():
            attempts = refusals.read_text(errors="replace")
            yield Code.PRODUCER_NETWORK.finding(f"`{name}` tried to use a socket", output=attempts)
        if done.out_of_memory:
            yield Code.MACHINE_ERROR.finding(f"`{name}` {done.outcome}", output=done.tail)
        elif not done.ok:
            limit = f" ({self.seconds:g} s)" if done.ending == "timed out" else ""
            yield _ENDINGS[done.ending].finding(f"`{name}` {done.outcome}{limit}", output=done.tail)
        elif left_children:
            yield Code.PRODUCER_LEFT_CHILD.finding(
                f"`{name}` left a process running; the gate has stopped it"
            )


def _changed_inputs(before: dict[str, str], after: dict[str, str]) -> Iterator[Finding]:
    for name, digest in before.items():
        if after.get(name) != digest:
            change = "edited" if name in after else "removed"
            yield Code.INPUT_CHANGED.finding(f"the command {change} an input", file=name)
