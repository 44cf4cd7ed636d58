"""Finds the aspects that each ingestion run wrote, and rolls a run back.

GMS finds a run's aspects in its index of system metadata, and then undoes those that still have the run's id
in the database. The two can differ: a write that changes nothing gives the stored aspect its run id, but is
not indexed unless the aspect can hold lineage. After an unchanged second run, neither run can roll such an
aspect back.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gate.model.schema import urns
from gate.model.schema.types import Aspect
from gate.model.server.graph import derive_edges
from gate.model.server.server import ServerModel
from gate.model.server.store import Row
from gate.model.standin import deletion
from gate.model.standin.service import Service
from gate.model.standin.wire import NotModelled

_MAX_RUNS = 10  # GMS leaves its aggregation of run ids at OpenSearch's default size.
_RESULT_ASPECT = "dataHubExecutionRequestResult"


class IndexedAspect(NamedTuple):
    """One entry of the index of system metadata."""

    urn: str
    aspect: str
    row: Row  # the last write that was indexed
    is_key: bool
    is_soft_deleted: bool

    @property
    def observed(self) -> int:
        """Return the time that the write gave as `lastObserved`, or else the time at which it was stored."""
        given = self.row.system_metadata["lastObserved"]
        return given if type(given) is int else self.row.time  # The model does not validate system metadata.


class RunSummary(NamedTuple):
    """How many aspects of a run are indexed, and when the last of them was observed."""

    run_id: str
    rows: int
    timestamp: int


def list_entity_aspects(gms: ServerModel, urn: str) -> Iterator[IndexedAspect]:
    """Yield the index's entries for one entity, in the order of the aspects' names."""
    rows = gms.store.rows(urn)
    indexed = {name: _find_indexed_write(gms.schema.aspects[name], rows[name]) for name in sorted(rows)}
    key_name = gms.schema.key_aspect(urns.entity_type(urn))
    is_removed = gms.store.is_removed(urn)
    for name, row in indexed.items():
        # A soft delete marks the entries that exist then. A later write resets its own entry's mark.
        is_marked = is_removed and row.time <= indexed["status"].time
        yield IndexedAspect(urn, name, row, name == key_name, is_marked)


def _find_indexed_write(aspect: Aspect, latest: Row) -> Row:
    """Return the last write to an aspect that GMS passed on to its indexes."""
    if any(relationship.is_lineage for relationship in aspect.relationships):
        return latest
    return next(row for row in latest.history() if not row.earlier or row.earlier.value != row.value)


def _list_all_aspects(gms: ServerModel) -> Iterator[IndexedAspect]:
    """Yield every entry of the index, in the order of the URNs."""
    for urn in sorted(gms.store.urns()):
        yield from list_entity_aspects(gms, urn)


def find_run_aspects(gms: ServerModel, run_id: str, *, with_soft_deleted: bool) -> list[IndexedAspect]:
    """Return the index's entries that have this run id."""
    found = (entry for entry in _list_all_aspects(gms) if entry.row.run_id == run_id)
    return [entry for entry in found if with_soft_deleted or not entry.is_soft_deleted]


def list_runs(gms: ServerModel, page: slice, *, with_soft_deleted: bool) -> list[RunSummary]:
    """Return a page of the ten runs with the most aspects, the most recent one first."""
    by_run: dict[str, list[IndexedAspect]] = defaultdict(list)
    for entry in _list_all_aspects(gms):
        by_run[entry.row.run_id].append(entry)
    runs = [
        RunSummary(run_id, len(entries), max(entry.observed for entry in entries))
        for run_id, entries in by_run.items()
    ]
    largest = sorted(runs, key=lambda run: (-run.rows, run.run_id))[:_MAX_RUNS]
    shown = sorted(largest, key=lambda run: -run.timestamp)[page]
    if with_soft_deleted:
        return shown
    return [run for run in shown if not all(entry.is_soft_deleted for entry in by_run[run.run_id])]


def roll_back(
    service: Service, run_id: str, entries: Sequence[IndexedAspect], *, hard_delete: bool
) -> tuple[list[IndexedAspect], int]:
    """Undo a run's aspects and points. Return the entries undone, and the number of other rows deleted.

    An entity that the run created is soft-deleted, or with `hard_delete` deleted with all its aspects.
    """
    for urn in dict.fromkeys(entry.urn for entry in entries):
        if deletion.find_protection(service, urn):
            raise NotModelled(f"a rollback of a write to {urn}, at which GMS fails midway")
    _set_execution_status(service, run_id, "ROLLING_BACK")
    undone = []
    other_rows = 0
    for entry in sorted(entries, key=lambda entry: entry.is_key):  # GMS takes them in any order.
        latest = service.gms.store.row(entry.urn, entry.aspect)
        if not latest or latest.run_id != run_id:
            continue
        if not entry.is_key:
            _restore_earlier_version(service, entry.urn, entry.aspect, latest)
            undone.append(entry)
        elif hard_delete:
            other_rows += deletion.delete_entity(service, entry.urn)
            undone.append(entry)
        elif "status" in service.schema.entities[urns.entity_type(entry.urn)].aspects:
            deletion.upsert(service, entry.urn, "status", {"removed": True})
    for (urn, aspect), points in service.gms.timeseries.series.items():
        of_run = [point for point in points.values() if point.run_id == run_id]
        other_rows += deletion.delete_points(service, urn, aspect, of_run)
    _set_execution_status(service, run_id, "ROLLED_BACK")
    return undone, other_rows


def _restore_earlier_version(service: Service, urn: str, aspect: str, latest: Row) -> None:
    """Put back an aspect's last version from another run than the latest's, or delete it if there is none.

    No validator or hook runs. GMS logs the restored value as both the old and the new one, so the indexer
    adds that value's edges, but keeps those of the value that is undone.
    """
    survivor = next((row for row in _list_versions(latest) if row.run_id != latest.run_id), None)
    if not survivor:
        deletion.delete_aspect(service, urn, aspect)
        return
    service.gms.store.put(urn, aspect, survivor)
    service.gms.graph.update(add=derive_edges(urn, service.schema.aspects[aspect], survivor.value))
    service.traffic.removed_aspects.add((urn, aspect))
    service.traffic.record_read(urn, [aspect])  # Whoever rolled back knows what the next write replaces.


def _list_versions(latest: Row) -> Iterator[Row]:
    """Yield the last write of each version of an aspect, which is what the database keeps, newest first."""
    version = None
    for row in latest.history():
        if row.version != version:
            version = row.version
            yield row


def _set_execution_status(service: Service, run_id: str, status: str) -> None:
    """Set the status in the result of the execution request whose id is the run's, if there is one."""
    urn = urns.join("dataHubExecutionRequest", run_id)
    if result := service.gms.store.value(urn, _RESULT_ASPECT):
        deletion.upsert(service, urn, _RESULT_ASPECT, {**result, "status": status})
