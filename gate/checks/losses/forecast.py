"""Works out what reading DataHub back must find after an ingestion.

An aspect that was written whole must have the producer's own value. A patched aspect must have the model's.
"""

from collections.abc import Container
from dataclasses import replace

from gate.checks.losses.edges import find_edge_drawing_aspects, find_stated_edges, forecast_edges
from gate.checks.losses.expected import (
    AmendedAspect,
    Expected,
    ExpectedAspect,
    ExpectedSeries,
    PatchedAspect,
    ReplaySign,
)
from gate.checks.losses.ingestion import NOW, Ingestion, WrittenAspect, applied_writes, is_create_of_existing
from gate.checks.losses.rewrites import FILLED_IN, HOOKS, without_path, without_server_stamps
from gate.checks.losses.stated import find_unremoved
from gate.model.schema import urns
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server import built_in
from gate.model.server.defaults import DEFAULTS
from gate.model.server.patch.payload import is_generic
from gate.model.server.preconditions import CREATE_CHANGE_TYPES
from gate.model.server.registry import WHOLE_VALUE_CHANGE_TYPES
from gate.model.server.store import Rewrite, Row, Value
from gate.values import PathSteps, has_path


def forecast_state(ingestion: Ingestion, exact: bool, not_replayed: Container[Proposal]) -> Expected:
    """Return the aspects, timeseries and edges that reading DataHub must find after the ingestion.

    With `exact`, the server may not rewrite a value even harmlessly. `not_replayed` are the writes that a
    second ingestion may drop, so that they cannot show that it has been processed.
    """
    expected = Expected()
    written_aspects = {written.key: written for written in ingestion.group_by_aspect(ingestion.proposals)}
    for key, written in written_aspects.items():
        if written.is_series:
            if series := forecast_series(written, ingestion, exact):
                expected.series[key] = series
        elif aspect := forecast_aspect(written, ingestion, exact, not_replayed):
            expected.aspects[key] = aspect
    expected.edges.update(forecast_edges(ingestion, written_aspects, expected.aspects))
    return expected


def forecast_stated_edges(ingestion: Ingestion) -> set[tuple[str, str, str]]:
    """Return the edges that `forecast_state` gives as `targets`, without working out all the rest."""
    drawing = find_edge_drawing_aspects(ingestion.schema, {write.aspect for write in ingestion.proposals})
    aspects = ingestion.group_by_aspect(write for write in ingestion.proposals if write.aspect in drawing)
    return find_stated_edges((written, _foresee_value(written, ingestion)) for written in aspects)


def _foresee_value(written: WrittenAspect, ingestion: Ingestion) -> Value | None:
    """Return the `foreseen` value of an aspect that is no key aspect, or None if that is unknown."""
    last = written.writes[-1]
    is_plain_upsert = last.change_type == "UPSERT" and isinstance(last.value, dict) and not last.headers
    if is_plain_upsert and last.urn:  # nearly every write, and its value needs no forecast
        value: Value = last.value
        return value
    expected = forecast_aspect(written, ingestion)
    return expected.foreseen if expected else None


def find_untouched_writes(ingestion: Ingestion) -> list[Proposal]:
    """Return the writes of earlier files to all the aspects that this ingestion does not write."""
    touched = {(proposal.urn, proposal.aspect) for proposal in ingestion.proposals}
    server = ingestion.server
    rows = [row for entity in server.store.entities.values() for row in entity.values() if row.from_producer]
    rows += [point for series in server.timeseries.series.values() for point in series.values()]
    untouched = (row for row in rows if (row.proposal.urn, row.proposal.aspect) not in touched)
    return [write for row in untouched for write in applied_writes(row)]


def forecast_aspect(
    written: WrittenAspect, ingestion: Ingestion, exact: bool = False, not_replayed: Container[Proposal] = ()
) -> ExpectedAspect | None:
    """Return the value that DataHub must hold for one versioned aspect, or None if that is unknown.

    It is the value of the last write, or after a patch the value in the model of the server. A whole value is
    expected even if the model refuses it, so that the real server decides.
    """
    urn, name = written.key
    row = written.row
    writes = [write for write in written.writes if not is_skipped_create(write, written, ingestion)]
    last = (writes or written.writes)[-1]
    declared = written.definition.type if written.definition and not exact else None
    as_sent = ExpectedAspect(
        urn,
        name,
        record=written.writes[-1].record,
        value=last.value,
        replay_sign=_choose_replay_sign(written, not_replayed),
        foreseen=last.value,
        declared=declared,
        defaults_may_differ=bool(row and row.earlier),
    )
    if not writes:
        return _forecast_from_model(as_sent, written, ingestion.schema)
    if last.change_type == "PATCH":
        if last in ingestion.dropped:
            return None
        payloads = [write.value for write in written.writes]
        return _forecast_from_model(replace(as_sent, value=payloads), written, ingestion.schema)
    is_whole_value = last.change_type in WHOLE_VALUE_CHANGE_TYPES and isinstance(last.value, dict)
    if not urn or not is_whole_value or last in written.unverifiable:
        return None
    if name == ingestion.schema.key_aspect(urns.entity_type(urn)):
        key = last.value if exact else (ingestion.schema.key_of(urn) or last.value)
        return replace(as_sent, replay_sign=None, foreseen=key, is_derived_key=key != last.value)
    is_amended = row and not row.from_producer and name not in HOOKS and name not in DEFAULTS
    if is_amended and declared and last not in ingestion.dropped:
        return AmendedAspect(
            urn,
            name,
            record=as_sent.record,
            value=last.value,
            replay_sign=None,
            foreseen=last.value,
            declared=declared,
            defaults_may_differ=as_sent.defaults_may_differ,
        )
    return as_sent


def _forecast_from_model(
    as_sent: ExpectedAspect, written: WrittenAspect, schema: Schema
) -> PatchedAspect | None:
    """Return the expectation that DataHub holds the same value of an aspect as the model does.

    This is for an aspect that no single write determines, such as a patched one. The model can be trusted
    here, because `check` makes sure that its value contains what the writes sent. Return None if it has no
    value, or if a write cannot be verified.
    """
    row = written.row
    definition = written.definition
    if not row or not definition or written.unverifiable:
        return None
    removals = written.stated.removals
    undone = {id(removal) for removal, _ in find_unremoved(removals, row.value)}
    return PatchedAspect(
        *written.key,
        record=as_sent.record,
        value=as_sent.value,
        replay_sign=as_sent.replay_sign,
        foreseen=without_server_stamps(definition, _without_filled_in_fields(written, row, schema), NOW),
        declared=as_sent.declared,
        defaults_may_differ=as_sent.defaults_may_differ,
        removals=[removal for removal in removals if id(removal) not in undone],
        closed_fields=_find_closed_fields(written, row),
        is_complete=_has_only_producer_writes(row),
        aspect=definition,
    )


def _has_only_producer_writes(row: Row) -> bool:
    """Return whether the server has never written this aspect by itself."""
    return all(version.from_producer for version in row.history())


def _find_closed_fields(written: WrittenAspect, row: Row) -> Container[str]:
    """Return the names of a patched aspect's arrays and maps that may have no unexpected element.

    That is all of them if only producers wrote the aspect. Where the server writes it too, timing decides
    what else is there, so it is only those that a patch sets whole.
    """
    assert written.definition
    if not _has_only_producer_writes(row):
        return written.stated.fields_set_whole
    types = {name: written.definition.type.at((name,)) for name in row.value}
    return {name for name, declared in types.items() if declared and declared.kind in ("array", "map")}


def _without_filled_in_fields(written: WrittenAspect, row: Row, schema: Schema) -> Value:
    """Return an aspect's stored value without the fields that the server, not a write, filled in.

    An example is `entityUrn` in `assertionInfo`. The model fills these in, but a real server may not.
    Another is the description of a built-in role, which a real server has and the model lacks.
    """
    urn, name = written.key
    value = row.value
    for path in (*FILLED_IN.get(name, ()), *built_in.list_inexact_paths(urn, name, schema)):
        is_stated = any(has_path(part.value, path) for part in written.stated.parts)
        if has_path(value, path) and not is_stated and _was_filled_in(row, path):
            value = without_path(value, path)
    return value


def _was_filled_in(row: Row, path: PathSteps) -> bool:
    """Return whether the server has filled in the field at `path` since the aspect was last written whole."""
    for version in row.history():
        if not version.from_producer or not has_path(version.before_hooks or version.value, path):
            return True
        if version.proposal.change_type != "PATCH":
            break
    return False


def is_skipped_create(write: Proposal, written: WrittenAspect, ingestion: Ingestion) -> bool:
    """Return whether a write is a creation that the server skips in favour of what is already stored."""
    fault = ingestion.dropped.get(write)
    return fault is not None and is_create_of_existing(fault) and (written.row is not None or fault.silent)


def _choose_replay_sign(written: WrittenAspect, not_replayed: Container[Proposal]) -> ReplaySign | None:
    """Return what in an aspect's system metadata will show that a second ingestion was processed.

    That is "run-id", or "run-id-or-time" if the last repeated write is a generic patch. Creations, which a
    replay refuses, and the writes in `not_replayed` are not repeated. With no other write, return None.
    """
    for write in reversed(written.writes):
        if write.change_type not in CREATE_CHANGE_TYPES and write not in not_replayed:
            return "run-id-or-time" if write.change_type == "PATCH" and is_generic(write.value) else "run-id"
    return None


def forecast_series(written: WrittenAspect, ingestion: Ingestion, exact: bool) -> ExpectedSeries | None:
    """Return the points that a read-back must find of one timeseries, or None if they cannot be read.

    A point is expected even if the model refuses it, so that the real server decides.
    """
    assert written.definition
    own_points = [write.value for write in written.writes]
    if not ingestion.is_series_readable(written) or not all(isinstance(point, dict) for point in own_points):
        return None
    rows = ingestion.stored_points(written)
    merged = {row for row in rows if Rewrite.POINTS_MERGED in row.rewrites and not exact}
    points = [row.value if row in merged else row.proposal.value for row in rows]
    indexed = {version.proposal for row in rows for version in row.history()}
    points += [write.value for write in written.writes if write not in indexed]
    urn, name = written.key
    return ExpectedSeries(
        urn,
        name,
        entity_type=urns.entity_type(urn),
        record=written.writes[0].record,
        points=points,
        declared=None if exact else written.definition.type,
        merges=len(merged),
        own=own_points,
    )
