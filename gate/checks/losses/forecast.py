"""Works out what a read-back must find: the stated value, and for a patched aspect the model's."""

from collections.abc import Container, Iterable
from dataclasses import replace

from gate.checks.losses.claims import still_held
from gate.checks.losses.edges import expected_edges
from gate.checks.losses.expected import (
    AmendedAspect,
    Expected,
    ExpectedAspect,
    ExpectedSeries,
    PatchedAspect,
    ReplaySign,
)
from gate.checks.losses.ingestion import NOW, Ingestion, Slot, is_late_creation, writes_of
from gate.checks.losses.rewrites import FILLED_IN, HOOKS, without_path, without_server_stamps
from gate.model.schema import urns
from gate.model.schema.proposal import Proposal
from gate.model.server.defaults import DEFAULTS
from gate.model.server.patch.payload import is_generic
from gate.model.server.preconditions import CREATE_CHANGE_TYPES
from gate.model.server.registry import WHOLE_VALUE_CHANGE_TYPES
from gate.model.server.store import Rewrite, Row, Value
from gate.values import PathSteps, has_path


def forecast(
    ingestion: Ingestion, slots: Iterable[Slot], exact: bool, unrenewed: Container[Proposal]
) -> Expected:
    """`unrenewed` are the writes that will leave no sign of a replay."""
    expected, by_key = Expected(), {}
    for slot in slots:
        by_key[slot.key] = slot
        if slot.is_series and (series := _series(slot, ingestion, exact)):
            expected.series[slot.key] = series
        elif not slot.is_series and (aspect := expected_aspect(slot, ingestion, exact, unrenewed)):
            expected.aspects[slot.key] = aspect
    expected.edges.update(expected_edges(ingestion, by_key, expected.aspects))
    return expected


def earlier_writes(ingestion: Ingestion) -> list[Proposal]:
    """The writes of earlier files to all that this ingestion leaves alone."""
    touched = {(proposal.urn, proposal.aspect) for proposal in ingestion.proposals}
    server = ingestion.server
    rows = [row for each in server.store.entities.values() for row in each.values() if row.from_producer]
    rows += [point for series in server.timeseries.series.values() for point in series.values()]
    return [
        write
        for row in rows
        if (row.proposal.urn, row.proposal.aspect) not in touched
        for write in writes_of(row)
    ]


def expected_aspect(
    slot: Slot, ingestion: Ingestion, exact: bool = False, unrenewed: Container[Proposal] = ()
) -> ExpectedAspect | None:
    """A write that the model refuses is expected all the same, so that the server has the last word."""
    (urn, name), row = slot.key, slot.row
    writes = [write for write in slot.writes if not _stands_back(write, slot, ingestion)]
    last = (writes or slot.writes)[-1]
    declared = slot.aspect.type if slot.aspect and not exact else None
    sign, either_form = _replay_sign(slot, unrenewed), bool(row and row.earlier)
    stated = ExpectedAspect(
        urn, name, slot.writes[-1].record, last.value, sign, last.value, declared, either_form
    )
    if not writes:
        return _on_what_is_stored(stated, slot)
    if last.change_type == "PATCH":
        if last in ingestion.dropped:
            return None
        return _on_what_is_stored(replace(stated, value=[write.value for write in slot.writes]), slot)
    if (
        not urn
        or last in slot.doubts
        or last.change_type not in WHOLE_VALUE_CHANGE_TYPES
        or not isinstance(last.value, dict)
    ):
        return None
    if name == ingestion.schema.key_aspect(urns.entity_type(urn)):
        key = last.value if exact else ingestion.schema.key_of(urn) or last.value
        return replace(stated, replay_sign=None, foreseen=key, derived=key != last.value)
    is_amended = row and not row.from_producer and name not in HOOKS and name not in DEFAULTS
    if is_amended and declared and last not in ingestion.dropped:
        return AmendedAspect(urn, name, stated.record, last.value, None, last.value, declared, either_form)
    return stated


def _on_what_is_stored(stated: ExpectedAspect, slot: Slot) -> PatchedAspect | None:
    """The model's value, of which `check` has made sure that it holds what the writes state."""
    if not slot.row or not slot.aspect or slot.doubts:
        return None
    removals = slot.claims.removals
    restored = {id(removal) for removal, _ in still_held(removals, slot.row.value)}
    return PatchedAspect(
        *slot.key,
        stated.record,
        stated.value,
        stated.replay_sign,
        without_server_stamps(slot.aspect, _without_filled_in(slot, slot.row), NOW),
        stated.declared,
        stated.either_form,
        removals=[removal for removal in removals if id(removal) not in restored],
        counted=_counted_fields(slot, slot.row),
        is_complete=_is_all_stated(slot.row),
        aspect=slot.aspect,
    )


def _is_all_stated(row: Row) -> bool:
    return all(version.from_producer for version in row.history())


def _counted_fields(slot: Slot, row: Row) -> Container[str]:
    """The arrays and maps in which a further element would be one that nobody stated.

    Where the server writes the aspect too, timing decides what else is there, unless a patch sets it whole.
    """
    if _is_all_stated(row):
        kinds = {name: slot.aspect.type.at((name,)) for name in row.value} if slot.aspect else {}
        return {name for name, declared in kinds.items() if declared and declared.kind in ("array", "map")}
    return slot.claims.set_whole


def _without_filled_in(slot: Slot, row: Row) -> Value:
    """The model's value, less the fields that only a hook has put there, and that a server may lack."""
    value = row.value
    for path in FILLED_IN.get(slot.key[1], ()):
        is_claimed = any(has_path(claim.part, path) for claim in slot.claims.stated)
        if has_path(value, path) and not is_claimed and _was_filled_in(row, path):
            value = without_path(value, path)
    return value


def _was_filled_in(row: Row, path: PathSteps) -> bool:
    """By the server, since the aspect was last written whole."""
    for version in row.history():
        if not version.from_producer or not has_path(version.before_hooks or version.value, path):
            return True
        if version.proposal.change_type != "PATCH":
            break
    return False


def _stands_back(write: Proposal, slot: Slot, ingestion: Ingestion) -> bool:
    """Whether it is a creation that gives way to what is stored."""
    fault = ingestion.dropped.get(write)
    return fault is not None and is_late_creation(fault) and (slot.row is not None or fault.silent)


def _replay_sign(slot: Slot, unrenewed: Container[Proposal]) -> ReplaySign | None:
    """A replay refuses every creation, so the last of the other writes leaves the sign."""
    for write in reversed(slot.writes):
        if write.change_type not in CREATE_CHANGE_TYPES and write not in unrenewed:
            return "run-id-or-time" if write.change_type == "PATCH" and is_generic(write.value) else "run-id"
    return None


def _series(slot: Slot, ingestion: Ingestion, exact: bool) -> ExpectedSeries | None:
    assert slot.aspect
    rows = ingestion.points(slot)
    if not ingestion.can_be_read(slot) or not all(isinstance(write.value, dict) for write in slot.writes):
        return None
    merged = {row for row in rows if Rewrite.POINTS_MERGED in row.rewrites and not exact}
    points = [row.value if row in merged else row.proposal.value for row in rows]
    indexed = {each.proposal for row in rows for each in row.history()}
    points += [write.value for write in slot.writes if write not in indexed]
    entity_type, declared = urns.entity_type(slot.key[0]), None if exact else slot.aspect.type
    own = [write.value for write in slot.writes]
    return ExpectedSeries(*slot.key, entity_type, slot.writes[0].record, points, declared, len(merged), own)
