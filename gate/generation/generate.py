"""Has a producer emit one variant twice, into a file or to a stand-in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from gate.findings import Code, Finding
from gate.generation.command import Command
from gate.generation.install import Installation
from gate.model.client.document import Document
from gate.model.schema.types import Schema
from gate.profile import Profile, Variant
from gate.text import plural


@dataclass(frozen=True)
class InitialCatalog:
    """The DataHub that a pushing producer finds."""

    schema: Schema
    stored: Sequence[Document] = ()


@dataclass(frozen=True)
class Production:
    outputs: list[bytes]  # one a run
    detail: str
    definitions: bytes | None = None  # what a push sent that must be stored before the rest
    findings: list[Finding] = field(default_factory=list)  # about a push, which its file does not show
    deleted: frozenset[tuple[str, str]] = frozenset()  # the stored aspects that a push hard-deleted


def produce(
    installation: Installation,
    profile: Profile,
    variant: Variant,
    seconds: float,
    catalog: InitialCatalog | None = None,
    runs: Literal[1, 2] = 2,
) -> Production:
    """`catalog` is needed where `profile.pushes(variant)`."""
    command, seeds = Command(installation, profile, variant, seconds), range(1, runs + 1)
    often = "once" if runs == 1 else "twice"
    if not profile.pushes(variant):
        outputs = [_written(command, seed) for seed in seeds]
        return Production(outputs, f"{often}, {plural(len(outputs[0]), 'byte')}")

    from gate.generation.pushing import push  # only such a producer pays for the stand-in

    assert catalog
    pushes = [push(command, seed, catalog.schema, catalog.stored) for seed in seeds]
    findings = list(dict.fromkeys(finding for each in pushes for finding in each.findings))
    if pushes[0].first != pushes[-1].first:
        findings.append(Code.NOT_DETERMINISTIC.finding("the two runs sent different definitions"))
    outputs, deleted = [each.file for each in pushes], pushes[0].deleted | pushes[-1].deleted
    return Production(outputs, f"{often}, {pushes[0].detail}", pushes[0].first, findings, deleted)


def _written(command: Command, seed: int) -> bytes:
    attempt = command.run(seed)
    if attempt.file is None:
        raise Code.ARTIFACT_MISSING.error("the command exited with 0 but wrote no file", output=attempt.tail)
    return attempt.file
