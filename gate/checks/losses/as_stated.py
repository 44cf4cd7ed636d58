"""Works out what a read-back must find from the writes alone, for where the model cannot be relied on.

That is every write to a release other than v1.7.0, and a pushed write that the model expects DataHub to lose.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from gate.checks.losses.expected import ExpectedAspect, PatchedAspect, RewriteFilter
from gate.checks.losses.ingestion import WrittenAspect, applied_writes
from gate.checks.losses.rewrites import is_restored_by_server
from gate.checks.losses.stated import PatchRemoval, StatedPart, as_column_pairs, find_unremoved
from gate.checks.losses.survival import SurvivalCheck
from gate.model.schema import urns
from gate.model.schema.conform import conform
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server.registry import WHOLE_VALUE_CHANGE_TYPES
from gate.model.server.server import ServerModel
from gate.model.server.store import Row, Value, get_run_id
from gate.text import compact
from gate.values import ABSENT, Difference, Mismatch, Superset, find_mismatches, has_path, value_at

# What code that expects a valid value raises when it reads one of the wrong shape.
_SHAPE_ERRORS = (AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True, slots=True)
class StatedAspect(ExpectedAspect):
    """An aspect that was written whole. The server may add fields to it, but may not drop or change any."""

    earlier_values: Sequence[Any] = ()  # a field that is left from one of these shows that the write was lost
    is_amended: bool = False  # the server also adds elements to its arrays, in answer to other writes
    needs_unknown_fields: bool = False  # a field that the schema lacks must be stored too

    def stable(self, stored_value: Any) -> Any:
        """Return the expected value, whatever is stored, since a replay may change what the server added."""
        return self.foreseen

    def _find_differences(self, expected: Any, observed: Any, rewrites: RewriteFilter) -> list[Difference]:
        """Return what the stored value lacks or changes, and what it keeps of a value that was replaced."""

        def is_harmless(mismatch: Mismatch) -> bool:
            if self.needs_unknown_fields and self._is_unknown_field(mismatch):
                return False
            return rewrites.accepts(mismatch) or self._is_added_by_server(mismatch)

        if self.is_amended:
            return [mismatch.difference for mismatch in Superset(observed).lacks(expected, is_harmless)]
        mismatches = find_mismatches(expected, observed)
        return [mismatch.difference for mismatch in mismatches if not is_harmless(mismatch)]

    def _is_unknown_field(self, mismatch: Mismatch) -> bool:
        """Return whether the mismatch is at a field that the schema does not have."""
        return self.declared is not None and self.declared.at(mismatch.steps) is None

    def _is_added_by_server(self, mismatch: Mismatch) -> bool:
        """Return whether the stored value has a field that neither this write nor an earlier one sent."""
        steps, expected, observed = mismatch
        if expected is not ABSENT or isinstance(steps[-1], int):
            return False
        earlier_items = (value_at(value, steps) for value in self.earlier_values if has_path(value, steps))
        return observed not in earlier_items


@dataclass(frozen=True, slots=True)
class StatedPatches(PatchedAspect):
    """A patched aspect. It must contain what each write states, however the server's templates merge them."""

    parts: Sequence[StatedPart] = field(kw_only=True)
    inherited: Value = field(kw_only=True)  # what was stored before, and no write touches

    def _find_differences(self, expected: Any, observed: Any, rewrites: RewriteFilter) -> list[Difference]:
        """Return the stated values that the stored one lacks, and the surplus in arrays set whole."""
        stored = as_column_pairs(observed)
        check = SurvivalCheck(self.aspect, stored)
        try:
            found = check.find_missing(self.inherited, as_sent=None)
            for part in self.parts:
                as_sent = part.value if part.write.change_type == "PATCH" else part.write.given
                found += check.find_missing(part.value, as_sent)
        except _SHAPE_ERRORS:  # A stated value breaks the schema, so it can only be looked for as it is.
            found = [mismatch.difference for mismatch in Superset(stored).lacks(expected, rewrites.accepts)]
        if found or find_unremoved(self.removals, observed):  # `_find_unremoved` reports that more exactly.
            return found
        return [mismatch.difference for mismatch in self._find_surplus(expected, stored)]

    def _find_surplus(self, expected: Any, stored: Any) -> Iterator[Mismatch]:
        """Yield a mismatch for each closed array or map that has more distinct elements than were stated."""
        for name, items in expected.items():
            found = stored.get(name)
            is_closed = name in self.closed_fields and isinstance(items, list | dict)
            if is_closed and isinstance(found, type(items)) and len(set(map(compact, found))) > len(items):
                yield Mismatch((name,), items, found)

    def _find_unremoved(self, stored_value: Any) -> list[Difference]:
        """Return what is stored although a patch removed it, except what the server puts back by itself."""
        return [
            Mismatch(removal.path, ABSENT, value).difference
            for removal, value in find_unremoved(self.removals, stored_value)
            if self.name == "domains" or not is_restored_by_server(self.aspect, removal.path, value)
        ]


def forecast_as_stated(
    written: WrittenAspect,
    schema: Schema,
    *,
    needs_unknown_fields: bool = False,
) -> ExpectedAspect | None:
    """Return what DataHub must hold of one versioned aspect if every write in `written.accepted` took effect.

    Return None if the writes do not say, as after a patch that moves a value or names an array position.
    """
    urn, name = written.key
    last = written.accepted[-1]
    if last.change_type == "PATCH":
        return _forecast_patches(written, schema)
    if not urn or not is_whole_value(last):
        return None
    is_key = name == schema.key_aspect(urns.entity_type(urn))
    versions = list(written.row.history()) if written.row else []
    return StatedAspect(
        urn,
        name,
        record=last.record,
        value=last.value,
        replay_sign=None,
        foreseen=(is_key and schema.key_of(urn)) or last.value,
        declared=written.definition.type if written.definition else None,
        defaults_may_differ=True,
        earlier_values=[
            *(version.value for version in versions if version.from_producer),
            *(write.value for write in written.writes if write is not last),
        ],
        is_amended=bool(versions) and not versions[0].from_producer,
        needs_unknown_fields=needs_unknown_fields,
    )


def is_whole_value(write: Proposal) -> bool:
    """Return whether a write sends a whole aspect, as a JSON object."""
    return write.change_type in WHOLE_VALUE_CHANGE_TYPES and isinstance(write.value, dict)


def store_as_stated(server: ServerModel, write: Proposal) -> None:
    """Put a whole value that fits the schema into the model's store, although the model's rules refuse it."""
    aspect = server.schema.aspects.get(write.aspect)
    if not aspect or aspect.timeseries or not write.urn or not is_whole_value(write):
        return
    conformed = conform(aspect, write.value)
    if not conformed.faults:
        now = server.clock()
        row = Row(conformed.value, write, True, get_run_id(write), now, now)
        row.earlier = server.store.row(write.urn, write.aspect)
        server.store.put(write.urn, write.aspect, row)


def _forecast_patches(written: WrittenAspect, schema: Schema) -> StatedPatches | None:
    """Return what an aspect must contain after its last whole value and the patches that follow it."""
    urn, name = written.key
    definition = written.definition
    if not definition or definition.timeseries or name == schema.key_aspect(urns.entity_type(urn)):
        return None
    if any(write.change_type == "PATCH" for write in written.unverifiable):
        return None
    if not all(write.change_type == "PATCH" or is_whole_value(write) for write in written.accepted):
        return None
    try:
        stated = written.stated
    except _SHAPE_ERRORS:
        return None
    parts = [part for part in stated.parts if not part.replaced_by]
    merged = _merge([stated.inherited, *(part.value for part in parts)])
    return StatedPatches(
        urn,
        name,
        record=written.accepted[-1].record,
        value=[write.value for write in written.accepted],
        replay_sign=None,
        foreseen=merged,
        declared=definition.type,
        defaults_may_differ=True,
        removals=_select_lasting_removals(written, merged),
        closed_fields=_select_closed_fields(written, merged),
        aspect=definition,
        parts=parts,
        inherited=stated.inherited,
    )


def _select_closed_fields(written: WrittenAspect, stated_value: Value) -> set[str]:
    """Return the fields that were set whole, so that a surplus element in one is left from an earlier value.

    A patch or the server may also create an element that nothing states. The model shows where they can.
    """
    row = written.row
    is_set_whole = any(map(is_whole_value, written.accepted))
    closed = set(stated_value if is_set_whole else written.stated.fields_set_whole)
    if row and not row.from_producer:
        return closed & written.stated.fields_set_whole
    if row and set(applied_writes(row)).issuperset(written.accepted):
        for name, items in as_column_pairs(row.value).items():
            if isinstance(items, list | dict) and len(items) > len(stated_value.get(name, ())):
                closed.discard(name)
    return closed


def _select_lasting_removals(written: WrittenAspect, stated_value: Value) -> list[PatchRemoval]:
    """Return the `remove` operations whose paths must be empty in the end.

    A later write may fill a path again. So may the server, as the model shows for a patch that it applied.
    """
    removals = written.stated.removals
    undone = {id(removal) for removal, _ in find_unremoved(removals, stated_value) if not removal.is_final}
    if written.row and written.definition:
        applied = set(applied_writes(written.row))
        for removal, value in find_unremoved(removals, written.row.value):
            is_refilled = not removal.is_final or is_restored_by_server(
                written.definition, removal.path, value
            )
            if is_refilled and removal.write in applied:
                undone.add(id(removal))
    return [removal for removal in removals if id(removal) not in undone]


def _merge(values: Sequence[Any]) -> Any:
    """Merge JSON values into one: objects by key, and arrays end to end. Otherwise the last value counts."""
    if all(isinstance(value, list) for value in values):
        return [item for value in values for item in value]
    if not all(isinstance(value, dict) for value in values):
        return values[-1]
    by_key: dict[str, list[Any]] = {}
    for value in values:
        for key, item in value.items():
            by_key.setdefault(key, []).append(item)
    return {key: _merge(items) for key, items in by_key.items()}
