"""What a file's writes to one aspect state, read from the writes themselves and not from the model.

A later operation that names a value withdraws the claim to it. A write that replaces the aspect, or a whole
array or map of it, names nothing: what it leaves out of an earlier write is lost.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect
from gate.model.server.patch.layouts import (
    FINE_GRAINED,
    NESTED_KEY_SEPARATOR,
    ColumnLineage,
    KeyedArray,
    RecordLayout,
)
from gate.model.server.patch.operations import Operation, PatchError, Path, resolve_path
from gate.model.server.patch.payload import Patch, read_patch
from gate.values import ABSENT, texts_at, values_at

Value = dict[str, Any]
Layout = KeyedArray | RecordLayout | None
_NAMED: Any = object()  # ends a path in a tree of paths
_TWINS = {"domains": "domainAssociations", "domainAssociations": "domains"}  # which a hook keeps in step


class Claim(NamedTuple):
    write: Proposal
    part: Value  # the aspect, with nothing in it but what is claimed
    replacer: Proposal | None  # the next write that replaces it without naming it
    in_pairs: bool  # its column lineage is given as pairs


class PatchRemoval(NamedTuple):
    write: Proposal
    layout: RecordLayout
    path: Path
    final: bool  # nothing is added to its field afterwards


@dataclass
class Claims:
    stated: list[Claim] = field(default_factory=list)
    removals: list[PatchRemoval] = field(default_factory=list)  # since the last write of the whole aspect
    set_whole: set[str] = field(default_factory=set)  # arrays and maps, since then
    inherited: Value = field(default_factory=dict)  # what was stored before, and no write touches


def claims_of(aspect: Aspect, writes: Sequence[Proposal], before: Value | None) -> Claims:
    """Of writes that the server takes, and that are sound patches or whole values."""
    reader = _Backwards(aspect)
    for write in reversed(writes):
        if write.change_type == "PATCH":
            reader.patch(write, read_patch(aspect.name, write.value))
        else:
            reader.whole(write)
    reader.inherit(before or {})
    reader.claims.stated.reverse()
    return reader.claims


def still_held(removals: Sequence[PatchRemoval], value: Any) -> list[tuple[PatchRemoval, Any]]:
    """What a value has at the paths that were removed. A container that was emptied may stay."""
    folded: dict[RecordLayout, Any] = {}
    held = []
    for removal in removals:
        layout = removal.layout
        if layout not in folded:
            try:
                folded[layout] = layout.fold(value)
            except (PatchError, AttributeError, TypeError):  # a server may answer anything
                folded[layout] = value
        if (found := resolve_path(folded[layout], removal.path)) not in (ABSENT, [], {}):
            held.append((removal, found))
    return held


def as_column_pairs(value: Any, keeping: Sequence[str] = ()) -> Any:
    """With its column lineage as the pairs that it links, which a patch cannot regroup.

    Each pair also gets the fields of its entry that `keeping` names.
    """
    if not isinstance(value, dict) or not isinstance(value.get(FINE_GRAINED), list):
        return value
    pairs = [
        _pair(entry.get("transformOperation", ""), downstream, entry.get("query", ""), upstream)
        | {name: entry[name] for name in keeping if name in entry}
        for _, entry in values_at(value, (FINE_GRAINED, "*"))
        for downstream in texts_at(entry, "downstreams", "*")
        for upstream in texts_at(entry, "upstreams", "*")
    ]
    return value | {FINE_GRAINED: pairs}


class _Backwards:
    """Reads writes from the last to the first, and so knows what later ones name."""

    def __init__(self, aspect: Aspect) -> None:
        self._aspect = aspect
        self._named: dict[RecordLayout, dict[str, Any]] = {}  # a tree of paths for each form
        self._whole: Proposal | None = None
        self._setters: dict[str, Proposal] = {}  # by the array or map that they set
        self._added_to: set[str] = set()
        self.claims = Claims()

    def whole(self, write: Proposal) -> None:
        self._claim(write, write.value)
        self._whole, self._setters = write, {}

    def patch(self, write: Proposal, patch: Patch) -> None:
        tree = self._named.setdefault(patch.layout, {})
        for operation in reversed(patch.operations):
            name = operation.path[0] if operation.path else ""
            if operation.verb == "remove" and not self._whole:
                final = self._added_to.isdisjoint((name, _TWINS.get(name)))
                self.claims.removals.append(PatchRemoval(write, patch.layout, operation.path, final))
            elif _adds(operation) and _below(tree, operation.path) is not _NAMED:
                self._claim(write, _nested(operation.path, operation.value, patch.layout))
            if _adds(operation) or _is_inside_element(operation.path, patch.layout):
                self._added_to.add(name)  # even a removal makes the parents that it needs
            if operation.verb != "test":
                self._note(write, operation, tree)

    def inherit(self, before: Value) -> None:
        if not self._whole:
            unset = {name: item for name, item in before.items() if name not in self._setters}
            self.claims.inherited = self._unnamed(as_column_pairs(unset))

    def _claim(self, write: Proposal, part: Value) -> None:
        in_pairs = bool(self._named)  # a patch regroups the entries
        part = self._unnamed(as_column_pairs(part) if in_pairs else part)
        for name in self._setters.keys() & part.keys():
            replaced, setter = {name: part.pop(name)}, self._setters[name]
            if setter is not write:  # a patch is one statement, and only its outcome is ever stored
                self.claims.stated.append(Claim(write, replaced, setter, in_pairs))
        self.claims.stated.append(Claim(write, part, self._whole, in_pairs))

    def _note(self, write: Proposal, operation: Operation, tree: dict[str, Any]) -> None:
        name, declared = operation.path[0], self._aspect.type.at(operation.path[:1])
        twin = _TWINS.get(name) if self._aspect.name == "domains" else None
        is_collection = declared is not None and declared.kind in ("array", "map")
        if len(operation.path) == 1 and _adds(operation) and is_collection:
            self._setters |= dict.fromkeys((name, twin or name), write)
            if not self._whole:
                self.claims.set_whole.add(name)
            for key in operation.value if isinstance(operation.value, dict) else ():
                _mark(tree, (name, key))
        else:
            _mark(tree, operation.path)
        if twin and not _adds(operation):
            _mark(tree, (twin,))

    def _unnamed(self, part: Value) -> Value:
        for layout, tree in self._named.items():
            part = _without(part, tree, layout)
        return dict(part)


def _adds(operation: Operation) -> bool:
    return operation.verb in ("add", "replace")


def _is_inside_element(path: Path, layout: RecordLayout) -> bool:
    array = layout.fields.get(path[0]) if path else None
    keys = array.depth if isinstance(array, KeyedArray) else 0
    return len(path) > 1 + keys


def _nested(path: Path, value: Any, layout: Layout) -> Any:
    """The least value that has `value` at a path."""
    if not isinstance(layout, KeyedArray):
        if not path:
            return value
        return {path[0]: _nested(path[1:], value, layout.fields.get(path[0]) if layout else None)}
    if not path:
        return layout.unfold(value, None) if isinstance(value, dict) else value
    if isinstance(layout, ColumnLineage):
        return [_pair(*path[:4])]
    keys, rest = path[: layout.depth], path[layout.depth :]
    element = _nested(rest, value, layout.element)
    if rest:
        named = zip(layout.keys, keys, strict=False)
        return [{name: key for name, key in named if key and NESTED_KEY_SEPARATOR not in name} | element]
    return element if isinstance(element, list) else [element]


def _pair(operation: str, downstream: str, query: str, upstream: str) -> Value:
    labels = {"transformOperation": operation, "query": query}
    stated = {name: label for name, label in labels.items() if label not in ("", "NONE")}
    return stated | {"downstreams": [downstream], "upstreams": [upstream]}


def _without(value: Any, tree: Any, layout: Layout) -> Any:
    """The value less what stands at the tree's paths."""
    if tree is _NAMED:
        return ABSENT
    if tree and isinstance(value, dict):
        fields = layout.fields if isinstance(layout, RecordLayout) else {}
        kept = {name: _without(item, tree.get(name), fields.get(name)) for name, item in value.items()}
        return {name: item for name, item in kept.items() if item is not ABSENT}
    if tree and isinstance(value, list) and isinstance(layout, KeyedArray):
        return [element for each in value if (element := _element_without(each, tree, layout)) is not ABSENT]
    return value


def _element_without(element: Any, tree: dict[str, Any], layout: KeyedArray) -> Any:
    key = layout.key(element)
    if isinstance(layout, ColumnLineage):
        return ABSENT if _below(tree, (*key, *texts_at(element, "upstreams", "*"))) else element
    return _without(element, _below(tree, key), layout.element)


def _below(tree: Any, path: Path) -> Any:
    for step in path:
        if tree is None or tree is _NAMED:
            break
        tree = tree.get(step)
    return tree


def _mark(tree: dict[str, Any], path: Path) -> None:
    for step in path[:-1]:
        if (tree := tree.setdefault(step, {})) is _NAMED:
            return
    tree[path[-1]] = _NAMED
