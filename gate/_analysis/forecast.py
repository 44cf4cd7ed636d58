"""Turns the ledger into what a read-back must find for its latest file."""

from itertools import takewhile

from gate._analysis.edges import expected_edges
from gate._analysis.expected import (
    Expected,
    ExpectedAspect,
    ExpectedSeries,
    PatchedAspect,
    ReplaySign,
    still_held,
)
from gate._analysis.ledger import Ledger, Slot
from gate._analysis.patch import FINE_GRAINED, column_pairs
from gate._analysis.series import Series, merged
from gate._analysis.validators import derived_key
from gate._schema import urns
from gate._schema.types import Schema
from gate._text import compact


def forecast(ledger: Ledger, exact: bool) -> Expected:
    schema = ledger.schema
    return Expected(
        {
            key: _aspect(slot, schema, exact)
            for key, slot in ledger.slots.items()
            if slot.own and slot.value is not None
        },
        {
            key: _series(series, schema, exact)
            for key, series in ledger.series.items()
            if series.own and series.verifiable
        },
        expected_edges(ledger),
    )


def _aspect(slot: Slot, schema: Schema, exact: bool) -> ExpectedAspect:
    own, last = slot.own[-1], slot.writes[-1]
    aspect = schema.aspects.get(own.aspect)
    declared = aspect.type if aspect and not exact else None
    either_form = len(slot.writes) > 1 and any(write.verbatim for write in slot.writes)
    place = own.urn, own.aspect, own.record
    if own.aspect == schema.key_aspect(urns.entity_type(own.urn)):
        key = slot.value if exact else derived_key(own.urn, schema) or slot.value
        return ExpectedAspect(*place, own.value, None, key, declared, derived=key != slot.value)
    if not slot.patched:
        return ExpectedAspect(*place, own.value, _replay_sign(slot), slot.value, declared, either_form)
    foreseen = slot.value
    if FINE_GRAINED in foreseen and last.patch and not last.patch.form.generic:
        foreseen = foreseen | {FINE_GRAINED: column_pairs(foreseen[FINE_GRAINED])}
    patches = takewhile(bool, (write.patch for write in reversed(slot.writes)))
    removals = [
        (patch.form, step.path) for patch in patches if patch for step in patch.operations if step.removes
    ]
    restored = still_held(removals, slot.value)
    removals = [removal for removal in removals if removal[1] not in restored]
    payloads = [write.value for write in slot.own]
    return PatchedAspect(
        *place, payloads, _replay_sign(slot), foreseen, declared, either_form, removals=removals
    )


def _replay_sign(slot: Slot) -> ReplaySign | None:
    """A replay refuses every creation, so the last of the other writes leaves the sign."""
    for write in reversed(slot.own):
        if write.change_type not in ("CREATE", "CREATE_ENTITY"):
            return "run-id-or-time" if write.patch and write.patch.form.generic else "run-id"
    return None


def _series(series: Series, schema: Schema, exact: bool) -> ExpectedSeries:
    own, groups = series.own[0], series.points.values()
    points = [writes[-1].stored if exact else merged(writes) for writes in groups]
    merges = sum(
        len(writes) > 1 and compact(point) != compact(writes[-1].stored)
        for point, writes in zip(points, groups, strict=True)
    )
    declared = None if exact else schema.aspects[own.aspect].type
    return ExpectedSeries(
        own.urn, own.aspect, urns.entity_type(own.urn), own.record, points, declared, merges
    )
