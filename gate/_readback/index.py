"""Reads back what lives in the search index: graph edges and timeseries points."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gate._analysis.expected import ExpectedEdges, ExpectedSeries
from gate._codes import Code, Finding, GateError
from gate._readback.blame import log_entries
from gate._readback.gms import Gms
from gate._readback.watch import Watch, about

Key = tuple[str, str]


@dataclass
class IndexReading:
    rows: dict[Key, list[str]] = field(default_factory=dict)
    points: dict[Key, list[dict[str, Any]]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    wrong: set[Key] = field(default_factory=set)  # of edge sets and of series
    rewrites: Counter[str] = field(default_factory=Counter)


def read_index(
    gms: Gms, edges: Mapping[Key, ExpectedEdges], series: Mapping[Key, ExpectedSeries], watch: Watch
) -> IndexReading:
    def fetch(keys: Sequence[Key]) -> dict[Key, list[Any]]:
        [key] = keys
        try:
            return {
                key: gms.targets(*key)
                if key in edges
                else gms.points(key[0], series[key].entity_type, key[1])
            }
        except GateError as error:
            raise about(error, key[0]) from None

    def findings(key: Key, seen: list[Any], effort: str = "") -> list[Finding]:
        if key in edges:
            return list(_edge_findings(edges[key], seen, effort))
        return list(_point_findings(series[key], seen, effort))

    watched = watch.until([*edges, *series], fetch, lambda key, seen: not findings(key, seen))
    reading = IndexReading(
        {key: watched.seen[key] for key in edges}, {key: watched.seen[key] for key in series}
    )
    for key in [*edges, *series]:
        if found := findings(key, watched.seen[key], watched.effort):
            reading.wrong.add(key)
            reading.findings += found
    for key, points in reading.points.items():
        reading.rewrites += series[key].compare(points).rewrites
    if reading.wrong:
        reading.findings[:0] = _circumstances(gms, watch, reading.findings)
    return reading


def _edge_findings(expected: ExpectedEdges, rows: list[str], effort: str) -> Iterator[Finding]:
    outcome = expected.compare(rows)
    kinds = [
        (Code.EDGE_MISSING, outcome.missing, "is still missing"),
        (Code.EDGE_EXTRA, outcome.extra, "that the file does not state is still there"),
        (Code.EDGE_DUPLICATE, outcome.duplicated, "is still there more than once"),
    ]
    for code, targets, words in kinds:
        for target in targets:
            yield (code if expected.required else Code.RELATIONSHIP_DIFFERS).finding(
                f"a {expected.type} edge {words} after {effort}",
                urn=expected.source,
                expected="absent" if code is Code.EDGE_EXTRA else target,
                observed="absent" if code is Code.EDGE_MISSING else target,
            )


def _point_findings(expected: ExpectedSeries, points: list[dict[str, Any]], effort: str) -> Iterator[Finding]:
    for difference in expected.compare(points).differences:
        yield Code.POINT_DIFFERS.finding(
            f"the stored points still differ after {effort}",
            record=expected.record,
            urn=expected.urn,
            aspect=expected.name,
            **difference.details,
        )


def _circumstances(gms: Gms, watch: Watch, findings: Sequence[Finding]) -> Iterator[Finding]:
    """What the server says about its indexer, if something never arrived."""
    if not (absent := next((found for found in findings if found.observed == "absent"), None)):
        return
    if lag := (gms.lag("mcl") or 0) + (gms.lag("mcl-timeseries") or 0):
        yield Code.WRITE_LATE.finding(f"the index is late: its consumer still has {lag:,} to process")
    elif errors := [entry for entry in log_entries(watch.server.log()) if "hook" in entry]:
        yield absent.code.finding(
            "index writes are lost: the indexer reports errors", output="\n".join(errors[-3:])
        )
