"""Has a producer emit one variant twice, into a file or to a stand-in."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gate._codes import Code, Finding
from gate._files.document import Document
from gate._formats.profile import Profile, Variant
from gate._producer.command import Command
from gate._producer.install import Installation
from gate._schema.types import Schema
from gate._text import plural

SEEDS = (1, 2)


@dataclass(frozen=True)
class Catalog:
    """The DataHub that a pushing producer finds."""

    schema: Schema
    stored: Sequence[Document] = ()


@dataclass(frozen=True)
class Production:
    outputs: list[bytes]  # one a run
    detail: str
    first: bytes | None = None  # what a push sent that must be stored before the rest
    findings: list[Finding] = field(default_factory=list)  # about a push, which its file does not show


def produce(
    installation: Installation,
    profile: Profile,
    variant: Variant,
    seconds: float,
    catalog: Catalog | None = None,
) -> Production:
    """`catalog` is needed where `profile.pushes(variant)`."""
    command = Command(installation, profile, variant, seconds)
    if profile.pushes(variant):
        from gate._producer.pushing import push  # only such a producer pays for the stand-in

        assert catalog
        one, other = (push(command, seed, catalog.schema, catalog.stored) for seed in SEEDS)
        findings = list(dict.fromkeys([*one.findings, *other.findings]))
        if one.first != other.first:
            findings.append(Code.NOT_DETERMINISTIC.finding("the two runs sent different definitions"))
        return Production([one.file, other.file], f"twice, {one.detail}", one.first, findings)
    outputs = [_written(command, seed) for seed in SEEDS]
    return Production(outputs, f"twice, {plural(len(outputs[0]), 'byte')}")


def _written(command: Command, seed: int) -> bytes:
    attempt = command.run(seed)
    if attempt.file is None:
        raise Code.ARTIFACT_MISSING.error("the command exited with 0 but wrote no file", output=attempt.tail)
    return attempt.file
