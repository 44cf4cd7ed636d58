"""Has a producer emit one variant twice, into a file or to a stand-in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from gate.findings import Code, Finding
from gate.generation.command import ProducerCommand
from gate.generation.install import Installation
from gate.model.client.document import Document
from gate.model.schema.types import Schema
from gate.profile import Profile, Variant
from gate.text import plural
from gate.values import AspectKey


@dataclass(frozen=True)
class InitialCatalog:
    """Describes what the stand-in already stores when a pushing producer starts."""

    schema: Schema
    stored: Sequence[Document] = ()


@dataclass(frozen=True)
class Production:
    """Holds what a producer emitted for one variant, over all of its runs."""

    outputs: list[bytes]  # one metadata file for each run
    detail: str  # a line for the step's summary
    definitions: bytes | None = None  # the part of a push that must be stored before the rest
    findings: list[Finding] = field(default_factory=list)  # the faults of a push that its file does not show
    deleted: frozenset[AspectKey] = frozenset()  # the stored aspects that a push hard-deleted
    is_recording: bool = False  # the outputs record what was pushed to a stand-in


def produce(
    installation: Installation,
    profile: Profile,
    variant: Variant,
    seconds: float,
    catalog: InitialCatalog | None = None,
    runs: Literal[1, 2] = 2,
    remove_accepted: Callable[[list[Finding]], list[Finding]] = list,
) -> Production:
    """Run an installed producer for one variant, and return what each run emitted as a metadata file.

    Each run has `seconds` to finish. A variant that pushes to a server needs a `catalog`.
    `remove_accepted` applies a baseline to the faults of one run's push.
    """
    command = ProducerCommand(installation, profile, variant, seconds)
    seeds = range(1, runs + 1)
    how_often = "once" if runs == 1 else "twice"
    if not profile.pushes(variant):
        outputs = [_run_for_file(command, seed) for seed in seeds]
        return Production(outputs, f"{how_often}, {plural(len(outputs[0]), 'byte')}")

    from gate.generation.pushing import capture_push  # only a pushing producer pays for the stand-in's import

    assert catalog
    pushes = [capture_push(command, seed, catalog.schema, catalog.stored) for seed in seeds]
    first, last = pushes[0], pushes[-1]
    faults = [finding for push in pushes for finding in remove_accepted(push.findings)]
    distinct_findings = list(dict.fromkeys(faults))
    if first.definitions != last.definitions:
        distinct_findings.append(Code.NOT_DETERMINISTIC.finding("the two runs sent different definitions"))
    return Production(
        outputs=[push.file for push in pushes],
        detail=f"{how_often}, {first.detail}",
        definitions=first.definitions,
        findings=distinct_findings,
        deleted=first.deleted | last.deleted,
        is_recording=all(push.is_recording for push in pushes),
    )


def _run_for_file(command: ProducerCommand, seed: int) -> bytes:
    """Run the command once and return the file that it wrote, or raise if it wrote none."""
    output = command.run(seed)
    if output.file is None:
        raise Code.ARTIFACT_MISSING.error(
            "the command exited with 0 but wrote no file",
            output=output.tail,
            cure=command.installation.suggest_network(output.tail),
        )
    return output.file
