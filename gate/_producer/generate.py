"""Runs the installed producer once, and watches how it behaves."""

import re
from collections.abc import Iterator
from pathlib import Path

from gate._codes import Code, Finding, GateError
from gate._files.document import MAX_BYTES
from gate._formats.inputs import copy_inputs, input_hashes
from gate._formats.profile import Profile, Variant
from gate._host import process
from gate._host.files import read_file
from gate._host.workspace import remove_tree
from gate._producer.install import Installation

_LINGER_SECONDS = 1.0  # multiprocessing's helpers end only once their parent has
_ENDINGS = {
    "exited": Code.PRODUCER_FAILED,
    "timed out": Code.PRODUCER_TIMEOUT,
    "flooded": Code.PRODUCER_FLOODED,
}


def generate(
    installation: Installation, profile: Profile, variant: Variant, attempt: int, seconds: float
) -> bytes:
    """The bytes of the file that it wrote.

    Every attempt starts afresh under the same paths: a path in the output is no nondeterminism.
    """
    workspace, producer = installation.workspace, profile.producer
    inputs, output = (
        workspace.folder("generate", "inputs"),
        workspace.folder("generate") / f"{variant.name}.json",
    )
    copy_inputs(profile.folder, producer.inputs, inputs)
    before = input_hashes(inputs, producer.inputs)

    def filled(text: str) -> str:
        return re.sub(
            r"\{(inputs|output)\}", lambda match: str(inputs if match[1] == "inputs" else output), text
        )

    # Two fixed seeds expose an unordered set, and do so on every run alike.
    env = installation.environment("generate") | {"PYTHONHASHSEED": str(attempt)}
    env |= {name: filled(value) for name, value in (producer.environment | variant.environment).items()}
    arguments = map(filled, [*producer.arguments, *variant.arguments])
    command = [str(installation.executable), *arguments]
    done = process.run(command, env=env, cwd=inputs, seconds=seconds, linger=_LINGER_SECONDS)
    left_children = bool(workspace.stop_strays("generate")) or done.left_children

    findings = list(_misbehaviour(installation, done, left_children, seconds))
    after = input_hashes(inputs, producer.inputs)
    findings += [
        Code.INPUT_CHANGED.finding(
            f"the command {'edited' if name in after else 'removed'} an input", file=name
        )
        for name in before
        if after.get(name) != before[name]
    ]
    if done.ok and (output.is_symlink() or not output.is_file()):
        findings.append(
            Code.ARTIFACT_MISSING.finding("the command exited with 0 but wrote no file", output=done.tail)
        )
    if findings:
        raise GateError(findings)
    data = read_file(output, MAX_BYTES, Code.FILE_TOO_LARGE)
    for used in (output.parent, Path(env["TMPDIR"]).parent):
        remove_tree(used)
    return data


def _misbehaviour(
    installation: Installation, done: process.Finished, left_children: bool, seconds: float
) -> Iterator[Finding]:
    name = installation.executable.name
    if installation.refusals.exists():
        attempts = installation.refusals.read_text(errors="replace")
        yield Code.PRODUCER_NETWORK.finding(f"`{name}` tried to use a socket", output=attempts)
    if not done.ok:
        limit = f" ({seconds:g} s)" if done.ending == "timed out" else ""
        yield _ENDINGS[done.ending].finding(f"`{name}` {done.outcome}{limit}", output=done.tail)
    elif left_children:
        yield Code.PRODUCER_LEFT_CHILD.finding(f"`{name}` left a process running; the gate has stopped it")
