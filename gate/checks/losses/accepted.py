"""Works out what a run sends and reads back when a baseline accepts some of a file's losses.

A write that the CLI or the server refuses whole is left out: it would fail the ingestion, or take a part of
the file with it that only timing decides. Any other accepted loss is sent, and exactly that loss is expected.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import Any

from gate.checks.losses.analysis import Analysis
from gate.checks.losses.expected import Expected, PatchedAspect
from gate.checks.losses.fault_findings import find_replay_faults
from gate.checks.losses.ingestion import Ingestion
from gate.checks.losses.lost_values import find_replay_losses
from gate.findings import Finding
from gate.model.schema.proposal import Proposal
from gate.model.server.faults import Fault, Reach
from gate.values import AspectKey

# What is sent of one document: each remaining record, by its number in that document.
Remainder = dict[int, Any]


def leave_out_refused(
    analysis: Analysis, accepted: Collection[AspectKey], unaccepted: Iterable[Finding]
) -> tuple[list[Remainder], int]:
    """Return what remains of each document without its accepted refusals, and how many writes those are.

    `accepted` names the aspects with an accepted error. A record with an error in `unaccepted` stays whole.
    """
    refused = set(_find_refused_writes(analysis, accepted))
    staying = {(finding.file, finding.record) for finding in unaccepted if finding.severity == "error"}
    by_record = {number: list(writes) for number, writes in groupby(analysis.proposals, attrgetter("record"))}
    remainders = []
    left_out = 0
    start = 0  # Records are numbered on from one document to the next.
    for document in analysis.documents:
        remainder: Remainder = {}
        for number, record in enumerate(document.records):
            writes = by_record.get(start + number, [])  # The CLI sends nothing of a record that it refuses.
            is_kept = [write not in refused for write in writes]
            if (writes and all(is_kept)) or (document.name, number) in staying:
                remainder[number] = record
                continue
            left_out += is_kept.count(False) or 1
            if any(is_kept):
                remainder[number] = _select_aspects(record, is_kept)
        remainders.append(remainder)
        start += document.count
    return remainders, left_out


def expect_accepted_losses(
    expected: Expected, analysis: Analysis, accepted: Collection[AspectKey]
) -> Expected:
    """Return `expected` with the model's value for each aspect in `accepted`, and with the edges of that.

    So the server must lose what the accepted findings say, and nothing else of the same aspect.
    """
    if not accepted or not analysis.rules_apply:
        return expected
    server = analysis.ingestions[0].server
    aspects, series, edges = dict(expected.aspects), dict(expected.series), dict(expected.edges)
    for key in aspects.keys() & accepted:
        value = server.store.value(*key)
        if value is None:
            del aspects[key]
        elif not isinstance(aspects[key], PatchedAspect) and aspects[key].compare(value).differences:
            aspects[key] = replace(aspects[key], foreseen=value)
    for key in series.keys() & accepted:
        points = [point.value for point in server.timeseries.points(*key)]
        if series[key].compare(points).differences:
            series[key] = replace(series[key], points=points, own=points)
    entities = {urn for urn, _ in accepted}
    for key, stated in expected.edges.items():
        wrong = stated.compare([edge.target for edge in server.graph.outgoing(stated.source, [stated.type])])
        # The edges of a column start at a URN that holds its dataset's.
        if (wrong.missing or wrong.extra) and any(urn in stated.source for urn in entities):
            edges[key] = replace(
                stated,
                targets=stated.targets.difference(wrong.missing),
                implied=stated.implied.difference(wrong.missing),
                optional=stated.optional.union(wrong.missing, wrong.extra),
            )
    return Expected(aspects, series, edges)


def renumber_records(expected: Expected, numbers: Sequence[int]) -> Expected:
    """Return `expected` with the number that each record had before others were left out of its file."""
    return replace(
        expected,
        aspects={key: replace(item, record=numbers[item.record]) for key, item in expected.aspects.items()},
        series={key: replace(item, record=numbers[item.record]) for key, item in expected.series.items()},
    )


def _find_refused_writes(analysis: Analysis, accepted: Collection[AspectKey]) -> Iterator[Proposal]:
    """Yield the writes with an accepted error by which they are lost whole, or cannot be ingested twice."""
    first, replay = analysis.ingestions
    entities = {urn for urn, _ in accepted}  # One finding stands for all the writes to an invalid URN.
    for fault in (*first.faults, *find_replay_faults(first, replay)):
        if fault.culprit.urn in entities and _loses_whole_write(fault):
            yield fault.culprit
    # The analysis has not replayed every write, and a second ingestion may store what the first has lost.
    repeated = [write for write in first.proposals if (write.urn, write.aspect) in accepted]
    requests = [list(writes) for _, writes in groupby(repeated, attrgetter("request"))]
    second = Ingestion.simulate(requests, first.server)
    for written in first.group_by_aspect(repeated):
        if not first.refuses_any(written.writes) and any(find_replay_losses(written, first, second)):
            yield from written.writes


def _loses_whole_write(fault: Fault) -> bool:
    """Return whether a fault is an error that leaves nothing of its write."""
    if fault.severity != "error" or fault.already_stored or fault.reach is Reach.PART:
        return False
    return fault.reach is not Reach.INDEX or bool(fault.lost_with)


def _select_aspects(record: dict[str, Any], is_kept: Sequence[bool]) -> dict[str, Any]:
    """Return a snapshot with only those of its aspects that are to be kept."""
    members = {}
    for name, snapshot in record["proposedSnapshot"].items():
        if isinstance(snapshot, dict) and "aspects" in snapshot:
            kept = [aspect for aspect, keep in zip(snapshot["aspects"], is_kept, strict=True) if keep]
            snapshot = snapshot | {"aspects": kept}
        members[name] = snapshot
    return record | {"proposedSnapshot": members}
