"""The live steps: the official CLI writes, and the gate reads back."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gate.checks.losses.expected import Expected
from gate.findings import Code, Finding
from gate.run.readback.aspects import AspectReading
from gate.run.readback.deadlines import Deadlines
from gate.run.readback.index import IndexReading
from gate.run.readback.reader import Reader, Settled
from gate.run.scope import Run
from gate.run.scorecard import masked
from gate.run.steps import checking, preparing, serving
from gate.run.steps.ingesting import ingest_file
from gate.step import Step
from gate.text import plural, value_sha256
from gate.values import find_differences

Snapshot = dict[tuple[str, str], Any]


@dataclass(frozen=True, eq=False)
class Round:
    """The four steps of one ingestion of the subject."""

    repeats: "Round | None" = None

    def ingest(self, run: Run, step: Step) -> int | None:
        return ingest_file(run, step, run[checking.check].subject, log_name=step.result.name)

    def aspects(self, run: Run, step: Step) -> AspectReading:
        replaying = run[self.repeats.settle].aspects if self.repeats else None
        reading = run.need(_subjects_reader).aspects(step, replaying)
        step.report(reading.findings)
        step.summarise(plural(len(reading.stored.keys() - reading.wrong), "aspect"))
        return reading

    def settle(self, run: Run, step: Step) -> Settled:
        settled = run.need(_subjects_reader).settle(step)
        step.report(settled.findings)
        step.summarise("consumers drained" if settled.drained else "consumer lag not observed")
        return settled

    def relationships(self, run: Run, step: Step) -> IndexReading:
        expected = run[checking.check].subject.expected
        replaying = run[self.repeats.relationships] if self.repeats else None
        reading = run.need(_subjects_reader).index(step, replaying)
        step.report(reading.findings)
        edges = sum(len(each.targets.intersection(reading.rows[key])) for key, each in expected.edges.items())
        points = sum(len(each.points) for key, each in expected.series.items() if key not in reading.wrong)
        step.summarise(plural(edges, "edge") + (f", {plural(points, 'point')}" if points else ""))
        return reading

    def snapshot(self, run: Run) -> Snapshot:
        """What is stored, less what the server stamps or may reorder."""
        expected = run[checking.check].subject.expected
        aspects, index = run[self.settle].aspects, run[self.relationships]
        state = {key: expected.aspects[key].stable(stored.value) for key, stored in aspects.stored.items()}
        state |= {key: expected.series[key].stable(points) for key, points in index.points.items()}
        state |= {key: sorted(set(rows) - expected.edges[key].optional) for key, rows in index.rows.items()}
        return state


FIRST = Round()
REPLAY = Round(repeats=FIRST)


def compare(run: Run, step: Step) -> str:
    """The hash of what is stored."""
    second, expected = REPLAY.snapshot(run), run[checking.check].subject.expected
    step.report(_changes(FIRST.snapshot(run), second))
    digest = value_sha256(
        [[*key, masked(expected, run.plan.volatile, key, second[key])] for key in sorted(second)]
    )
    step.summarise(f"snapshot {digest[:12]}")
    return digest


def _changes(first: Snapshot, second: Snapshot) -> Iterator[Finding]:
    for key in sorted(first.keys() | second.keys()):
        for each in find_differences(first.get(key), second.get(key)):
            message = "the second ingestion changed what is stored"
            yield Code.REPLAY_CHANGED.finding(message, urn=key[0], aspect=key[1], **each.details)


def _subjects_reader(run: Run) -> Reader:
    subject = run[checking.check].subject
    return reader_of(run, subject.expected, subject.deadlines)


def reader_of(run: Run, expected: Expected, deadlines: Deadlines) -> Reader:
    return Reader(
        run[serving.health],
        run.need(serving.server),
        expected,
        run[preparing.cli].schema,
        exact=run.plan.profile.exact,
        aspect_seconds=deadlines.aspects,
        index_seconds=deadlines.relationships,
    )
