"""Applies patches to an aspect: one patch, or many at a cost that does not grow with the aspect.

Applying a patch folds, unfolds and validates the whole aspect, so N patches of one aspect would cost N
squared: 18 s instead of 0.9 s for 1,000 patches. A `PatchDraft` avoids that in two ways. First, it moves each
long array or map into a container (long_fields.py) that hands a patch only the elements which its paths name,
and merges the patched elements back. Second, it defers additions inside one element, such as a column's tags
or upstreams, and makes them together when another operation or a reader needs them. Each patch returns an
excerpt: the patched aspect without the elements that the patch left alone. If the aspect was valid before,
it is valid afterwards exactly if the excerpt is, so the caller validates only the excerpt.
"""

from typing import Any, NamedTuple

from gate.model.schema.types import Aspect
from gate.model.server.patch.layouts import NESTED_KEY_SEPARATOR, KeyedArray, RecordLayout
from gate.model.server.patch.long_fields import LongArray, LongMap
from gate.model.server.patch.operations import Operation, PatchError, apply_operations
from gate.model.server.patch.payload import HOW_TO_MAKE_GENERIC, Patch, read_patch
from gate.model.server.patch.templates import ARRAYS_WITH_INNER_KEYS, TEMPLATES, build_starting_value
from gate.model.server.store import SYSTEM_ACTOR, Value

_LongField = LongArray | LongMap
_COMPOUND_KINDS = ("array", "map", "record", "union")
_MAX_SHORT_LENGTH = 32  # An array or a map of up to this length is patched whole.


def apply_patch(aspect: Aspect, stored: Value | None, payload: Any, now: int) -> Value:
    """Return what one patch makes of a stored value, before validation and hooks, or raise PatchError."""
    draft = PatchDraft(aspect, stored, now)
    draft.apply(payload)
    return draft.value()


class _PatchResult(NamedTuple):
    """The result of a patch that the draft has not yet adopted."""

    value: Value  # Of each field in `partial_fields`, it has only the elements that the patch was given.
    partial_fields: dict[str, _LongField]
    excerpt: Value
    deferred: list[Operation]


class PatchDraft:
    """An aspect's value that is open for patches. `stored` is None if it is absent, and is never changed."""

    def __init__(self, aspect: Aspect, stored: Value | None, now: int) -> None:
        self._aspect = aspect
        self._stamp = {"time": now, "actor": SYSTEM_ACTOR}
        # The current value, except that a field in `_long_fields` is out of date here.
        self._base = build_starting_value(aspect.name, self._stamp) if stored is None else stored
        self._long_fields: dict[str, _LongField] = {}
        self._deferred: list[Operation] = []
        self._is_unpatched = True
        self._last_dry_run: tuple[Any, _PatchResult] | None = None  # a payload, with a result to reuse

    def apply(self, payload: Any) -> Value:
        """Apply a patch to this working copy of an aspect, and return the part that needs validating.

        That is the patched value, less elements of arrays and maps that the patch left alone. A patch that
        raises PatchError changes nothing.
        """
        dry_run = self._last_dry_run
        self._last_dry_run = None
        if dry_run and dry_run[0] is payload:
            return self._adopt(dry_run[1])
        if self._is_unpatched:
            # The first patch gets the whole value, so that a lone patch leaves exactly the server's order.
            self._long_fields.clear()
        else:
            self._set_long_fields_aside()
        patch, deferred = self._split_off_deferrable(payload)
        return self._adopt(self._compute_result(patch, deferred, is_dry_run=False))

    def dry_run(self, payload: Any) -> Value:
        """Try a patch without changing the aspect, and return the part of the result to validate.

        That is the patched value, less elements of arrays and maps that the patch left alone. Raise
        PatchError if the patch fails.
        """
        self._set_long_fields_aside()
        patch, deferred = self._split_off_deferrable(payload)
        result = self._compute_result(patch, deferred, is_dry_run=True)
        self._last_dry_run = None if self._long_fields else (payload, result)
        return result.excerpt

    def value(self) -> Value:
        """Return the aspect's whole value after all the patches so far."""
        self._apply_deferred()
        return (self._base or {}) | {name: field.whole() for name, field in self._long_fields.items()}

    def _split_off_deferrable(self, payload: Any) -> tuple[Patch, list[Operation]]:
        """Parse a patch, and split it into the patch to apply now and the operations that can wait.

        Only additions inside an array's elements, such as a column's tags, can wait; making many at once is
        faster. If the patch touches that array in another way, those that were waiting are applied first.
        """
        patch = read_patch(self._aspect.name, payload)
        if patch.generic:
            patch = patch._replace(layout=_mark_non_scalar_keys(self._aspect, patch.layout))
        elif self._base is None:
            raise PatchError(
                f"this aspect takes a plain patch only once it is stored; {HOW_TO_MAKE_GENERIC}",
                cure="Send a generic patch with `arrayPrimaryKeys`, or the whole value as an UPSERT.",
            )
        name = ARRAYS_WITH_INNER_KEYS.get(self._aspect.name, "")
        if name not in self._long_fields:
            return patch, []
        layout = patch.layout.fields.get(name)
        on_field = _list_operations_on_field(patch, name)
        only_adds_inside = isinstance(layout, KeyedArray) and all(map(layout.adds_inside_element, on_field))
        if patch.generic or not only_adds_inside:
            self._apply_deferred()
            return patch, []
        immediate = [operation for operation in patch.operations if operation.path[0] != name]
        deferred = [operation for operation in patch.operations if operation.path[0] == name]
        return patch._replace(operations=immediate), deferred

    def _compute_result(self, patch: Patch, deferred: list[Operation], *, is_dry_run: bool) -> _PatchResult:
        """Return the result of applying a patch to the aspect, without making it the current value.

        Of a long array or map, only the elements that the patch names are processed. The `deferred`
        operations are only tried on an empty value, so that what they add can be validated.
        """
        before = dict(self._base or {})
        partial_fields = {}
        for name, field in self._long_fields.items():
            operations = _list_operations_on_field(patch, name)
            selected = field.select(patch.layout.fields.get(name), operations, is_dry_run=is_dry_run)
            if selected is None:
                before[name] = field.whole()
            else:
                before[name] = selected
                partial_fields[name] = field
        after = self._fold_and_patch(before, patch)
        excerpt = after | self._empty_untouched_collections(before, after)
        if deferred:
            # What the deferred operations add must be validated now, so they are tried on an empty value.
            name = deferred[0].path[0]
            excerpt[name] = self._fold_and_patch({}, patch._replace(operations=deferred))[name]
        return _PatchResult(after, partial_fields, excerpt, deferred)

    def _fold_and_patch(self, value: Value, patch: Patch) -> Value:
        """Return a value with a patch applied, or raise PatchError.

        Arrays become maps by their key fields while the operations run, so that a path can name an element.
        """
        try:
            folded = apply_operations(patch.layout.fold(value), patch.operations)
        except RecursionError:
            raise PatchError(
                "the patch nests values too deeply", cure="Flatten the value that the patch adds."
            ) from None
        if not isinstance(folded, dict):
            raise PatchError(
                "the patch leaves no object in the aspect's place",
                cure="Patch the aspect's fields, and not the aspect as a whole.",
            )
        result: Value = patch.layout.unfold(folded, self._stamp)
        return result

    def _adopt(self, result: _PatchResult) -> Value:
        """Make a patch's result the aspect's current value, and return the part that needs validating."""
        for name, field in result.partial_fields.items():
            field.put_back(result.value[name])
        self._base = result.value
        self._long_fields = result.partial_fields
        self._is_unpatched = False
        self._deferred += result.deferred
        return result.excerpt

    def _apply_deferred(self) -> None:
        """Apply, as one patch, the operations of earlier patches that were postponed to save time."""
        if self._deferred:
            patch = Patch(self._deferred, TEMPLATES[self._aspect.name], generic=False)
            self._deferred = []
            self._adopt(self._compute_result(patch, [], is_dry_run=False))

    def _empty_untouched_collections(self, before: Value, after: Value) -> Value:
        """Map each array or map field that a patch did not touch to an empty one, to spare validating it."""
        return {
            name: type(item)()
            for name, item in after.items()
            if item and item is before.get(name) and self._is_collection(name)
        }

    def _is_collection(self, name: str) -> bool:
        """Return whether the schema declares a field of the aspect as an array or a map."""
        field = self._aspect.type.fields.get(name)
        return field is not None and field.type.present.kind in ("array", "map")

    def _set_long_fields_aside(self) -> None:
        """Wrap the aspect's long arrays and maps, so that a patch processes only the elements it names."""
        array_with_inner_keys = ARRAYS_WITH_INNER_KEYS.get(self._aspect.name)
        for name, item in (self._base or {}).items():
            # A single element of an array with inner keys can be long, so any such array counts as long.
            max_length = 0 if name == array_with_inner_keys else _MAX_SHORT_LENGTH
            is_long = isinstance(item, (list, dict)) and len(item) > max_length
            if is_long and name not in self._long_fields and self._is_collection(name):
                self._long_fields[name] = LongArray(item) if isinstance(item, list) else LongMap(item)


def _mark_non_scalar_keys(aspect: Aspect, layout: RecordLayout) -> RecordLayout:
    """Return a patch's `arrayPrimaryKeys` layout with the keys marked that are unknown or not scalar.

    A marked key is never copied from a patch's path into an element that lacks it.
    """
    fields = dict(layout.fields)
    for name, array in layout.fields.items():
        if not isinstance(array, KeyedArray):
            continue
        types = {key: aspect.type.at((name, 0, key)) for key in array.keys if NESTED_KEY_SEPARATOR not in key}
        non_scalar = {key for key, found in types.items() if not found or found.kind in _COMPOUND_KINDS}
        if non_scalar:
            fields[name] = KeyedArray(array.keys, non_scalar_keys=frozenset(non_scalar))
    return RecordLayout(fields)


def _list_operations_on_field(patch: Patch, name: str) -> list[Operation]:
    """Return a patch's operations on one top-level field, with their paths made relative to it.

    A `from` counts as a further path, and an operation on the root counts too. Values are left out.
    """
    return [
        Operation(operation.verb, path[1:])
        for operation in patch.operations
        for path in (operation.path, operation.source)
        if path is not None and path[:1] in ((), (name,))
    ]
