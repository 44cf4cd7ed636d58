"""The live steps around the subject's: what is stored before it, and whether it leaves that alone."""

from dataclasses import replace

from gate.run.artifact import Artifact
from gate.run.scope import Run
from gate.run.steps import checking, rounds
from gate.run.steps.ingesting import ingest_file
from gate.step import Step
from gate.text import plural


def preload(run: Run, step: Step) -> None:
    _store(run, step, run[checking.check].filling.preloads)


def previous(run: Run, step: Step) -> None:
    filled = run[checking.check].filling
    _store(run, step, filled.previous)
    sent = sum(each.analysis.document.count for each in filled.previous)
    if left_out := sum(each.count for each in filled.released) - sent:
        step.summarise(
            f"{step.result.detail}; {plural(left_out, 'record')} left out, which DataHub would lose"
        )


def edits(run: Run, step: Step) -> None:
    _store(run, step, run[checking.check].filling.edits)


def definitions(run: Run, step: Step) -> None:
    _store(run, step, run[checking.check].definitions)


def untouched(run: Run, step: Step) -> None:
    """What the earlier files wrote and the subject does not must be there still, as was predicted."""
    subject = run[checking.check].subject
    expected = subject.analysis.untouched
    reader = rounds.reader_of(run, expected, subject.deadlines)
    step.report(reader.aspects(step).findings)
    step.report(reader.index(step).findings)
    edges = sum(len(each.targets) for each in expected.edges.values())
    step.summarise(f"{plural(len(expected.aspects), 'aspect')} and {plural(edges, 'edge')}")


def _store(run: Run, step: Step, files: list[Artifact]) -> None:
    """Each is ingested once and read back, so that the next one finds it."""
    for each in files:
        ingest_file(run, step, each, log_name=each.path.stem)
        reader = rounds.reader_of(run, each.expected, each.deadlines)
        for read in (reader.settle, reader.index):
            if not step.failed:
                # No record's number: the previous release's may have shifted.
                name = each.analysis.document.name
                step.report(replace(found, file=name, record=None) for found in read(step).findings)
        if step.failed:
            return
    step.summarise(f"{plural(sum(each.analysis.records for each in files), 'proposal')} stored")
