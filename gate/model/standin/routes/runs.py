"""The routes behind `datahub ingest list-runs`, `show` and `rollback`."""

from collections.abc import Sequence

from gate.model.server.store import NO_RUN_ID, Value
from gate.model.standin import runs
from gate.model.standin.arguments import Arguments, parse_body
from gate.model.standin.routes.table import route
from gate.model.standin.search.scrolls import MAX_RESULTS, limit_page_size
from gate.model.standin.service import Service
from gate.model.standin.wire import HttpError, NotModelled, Request

_MAX_SUMMARIES = 100


class _ListBody(Arguments):
    page_offset: int = 0
    page_size: int = 100
    include_soft: bool = False


@route("POST /runs?action=list")
def list_runs(service: Service, request: Request) -> object:
    """Answer with a page of run ids, each with its number of aspects and its time."""
    asked = parse_body(request, _ListBody)
    if asked.page_offset < 0 or asked.page_size < 1:
        raise HttpError(400, "`pageOffset` must not be negative, and `pageSize` must be positive")
    page = slice(asked.page_offset, asked.page_offset + asked.page_size)
    found = runs.list_runs(service.gms, page, with_soft_deleted=asked.include_soft)
    return {"value": [{"runId": run.run_id, "rows": run.rows, "timestamp": run.timestamp} for run in found]}


class _DescribeBody(Arguments):
    run_id: str
    start: int
    count: int
    include_soft: bool = False
    include_aspect: bool = False


@route("POST /runs?action=describe")
def describe_run(service: Service, request: Request) -> object:
    """Answer with a page of the aspects that a run wrote and, if asked, with their latest values."""
    asked = parse_body(request, _DescribeBody)
    if asked.start < 0:
        raise HttpError(400, "`start` must not be negative")
    end = asked.start + limit_page_size(asked.count)
    if end > MAX_RESULTS:
        raise NotModelled(f"a page of a run's aspects that ends past the first {MAX_RESULTS:,}")
    found = runs.find_run_aspects(service.gms, asked.run_id, with_soft_deleted=asked.include_soft)
    summaries = []
    for entry in found[asked.start : end]:
        summary = _summarise(service, entry)
        if asked.include_aspect:
            summary["aspect"] = service.read(entry.urn, [entry.aspect])[entry.aspect].value
        summaries.append(summary)
    return {"value": summaries}


class _RollbackBody(Arguments):
    run_id: str
    dry_run: bool | None = None
    safe: bool | None = None
    hard_delete: bool = False  # what older clients send in place of `safe`


@route("POST /runs?action=rollback", writes=True)
def roll_back_run(service: Service, request: Request) -> object:
    """Undo what a run wrote or, with `dryRun`, only say what that would undo."""
    asked = parse_body(request, _RollbackBody)
    if asked.dry_run is None:
        raise HttpError(500, "GMS needs `dryRun`, although it declares it optional")
    if asked.run_id == NO_RUN_ID:
        raise HttpError(
            400, f"`{NO_RUN_ID}` stands for all writes without a run id, and cannot be rolled back"
        )
    hard_delete = asked.hard_delete if asked.safe is None else not asked.safe
    entries = runs.find_run_aspects(service.gms, asked.run_id, with_soft_deleted=hard_delete)
    if asked.dry_run:
        entries = entries[: limit_page_size(None)]  # A dry run reads only the first page.
    created = [entry.urn for entry in entries if entry.is_key]
    of_others = _find_aspects_of_other_runs(service, asked.run_id, created)
    unsafe_urns = dict.fromkeys(entry.urn for entry in of_others)
    shown = entries[:_MAX_SUMMARIES]
    answer: Value = {
        "entitiesDeleted": len(created),
        "unsafeEntitiesCount": len(unsafe_urns),
        "unsafeEntities": [{"urn": urn} for urn in unsafe_urns],
    }
    if asked.dry_run:
        shown = [entry for entry in shown if hard_delete or not entry.is_key]
        answer["aspectsReverted"] = len(entries) if hard_delete else len(entries) - len(created)
        answer["entitiesAffected"] = len({entry.urn for entry in entries})
    else:
        undone, other_rows = runs.roll_back(service, asked.run_id, entries, hard_delete=hard_delete)
        answer["aspectsReverted"] = len(undone) + other_rows
        answer["entitiesAffected"] = len({entry.urn for entry in undone})
        answer["aspectsAffected"] = len(of_others)
    return {"value": answer | {"aspectRowSummaries": [_summarise(service, entry) for entry in shown]}}


def _find_aspects_of_other_runs(
    service: Service, run_id: str, created: Sequence[str]
) -> list[runs.IndexedAspect]:
    """Return what other runs wrote to the entities that this run created, which a rollback takes with it."""
    return [
        entry
        for urn in created
        for entry in runs.list_entity_aspects(service.gms, urn)
        if entry.row.run_id != run_id and entry.aspect != "status" and not entry.is_soft_deleted
    ]


def _summarise(service: Service, entry: runs.IndexedAspect) -> Value:
    """Build the summary by which an answer names one aspect of a run."""
    summary: Value = {
        "runId": entry.row.run_id,
        "urn": entry.urn,
        "aspectName": entry.aspect,
        "keyAspect": entry.is_key,
        "timestamp": entry.observed,
    }
    if trace_id := service.traffic.trace_ids.get(entry.row.proposal):
        summary["telemetryTraceId"] = trace_id
    return summary
