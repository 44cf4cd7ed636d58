"""Applies patches to an aspect: one, or many at a cost that does not grow with the aspect."""

from typing import Any

from gate._gms.patch.excerpts import LongArray, LongMap
from gate._gms.patch.operations import Operation, PatchError, apply_operations
from gate._gms.patch.reading import MAKE_GENERIC, Patch, read_patch
from gate._gms.patch.templates import starting_value
from gate._schema.types import Aspect

Value = dict[str, Any]
Long = LongArray | LongMap
_SYSTEM_ACTOR = "urn:li:corpuser:__datahub_system"
_LONG = 32  # elements or entries; anything shorter is patched whole


def patched(aspect: Aspect, stored: Value | None, payload: Any, now: int) -> Value:
    """What a patch makes of the stored value, before validation and hooks. Raises PatchError."""
    return Draft(aspect, stored, now).apply(payload)


class Draft:
    """An aspect that is open for patches. `stored` is None if it is absent, and is never changed."""

    def __init__(self, aspect: Aspect, stored: Value | None, now: int) -> None:
        self._aspect = aspect
        self._stamp = {"time": now, "actor": _SYSTEM_ACTOR}
        self._short = starting_value(aspect.name, self._stamp) if stored is None else stored
        self._long: dict[str, Long] = {}
        self._fresh = True

    def apply(self, payload: Any) -> Value:
        """Returns an excerpt to validate: the patched aspect, less parts that the patch left alone.

        The first patch returns all of it. One that raises PatchError changes nothing.
        """
        if not self._fresh:
            self._set_long_fields_aside()
        after, cut = self._patched_excerpt(payload, trial=False)
        for name, part in cut.items():
            part.put_back(after[name])
        self._short, self._long, self._fresh = after, cut, False
        return after

    def tried(self, payload: Any) -> Value:
        """The excerpt that a patch would give. The draft stays as it is."""
        self._set_long_fields_aside()
        return self._patched_excerpt(payload, trial=True)[0]

    def value(self) -> Value:
        return (self._short or {}) | {name: part.whole() for name, part in self._long.items()}

    def _patched_excerpt(self, payload: Any, trial: bool) -> tuple[Value, dict[str, Long]]:
        """With the long fields of which it holds only a part."""
        patch = read_patch(self._aspect.name, payload)
        if self._short is None and not patch.generic:
            raise PatchError(f"this aspect takes a plain patch only once it is stored; {MAKE_GENERIC}")
        value, cut = dict(self._short or {}), {}
        for name, part in self._long.items():
            excerpt = part.excerpt(patch.layout.fields.get(name), _reaching(patch, name), trial)
            value[name] = part.whole() if excerpt is None else excerpt
            if excerpt is not None:
                cut[name] = part
        try:
            folded = apply_operations(patch.layout.fold(value), patch.operations)
        except RecursionError:
            raise PatchError("the patch nests values too deeply") from None
        if not isinstance(folded, dict):
            raise PatchError("the patch leaves no object in the aspect's place")
        return patch.layout.unfold(folded, self._stamp), cut

    def _set_long_fields_aside(self) -> None:
        for name, item in (self._short or {}).items():
            if name not in self._long and isinstance(item, list | dict) and len(item) > _LONG:
                declared = self._aspect.type.at((name,))
                if declared and declared.kind in ("array", "map"):
                    self._long[name] = LongArray(item) if isinstance(item, list) else LongMap(item)


def _reaching(patch: Patch, name: str) -> list[Operation]:
    """What the patch does to one field, with paths from that field down."""
    return [
        Operation(operation.verb, path[1:])
        for operation in patch.operations
        for path in (operation.path, operation.source)
        if path is not None and path[:1] in ((), (name,))
    ]
