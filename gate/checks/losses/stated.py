"""Reads which values the writes to one aspect state, from the writes alone and without the model.

The model's result is then checked against these values, so that a loss in the model cannot go unnoticed.

A later patch operation that names a value by its path withdraws it: the producer meant to change or remove
that value. A write that replaces the whole aspect, or a whole array or map of it, names nothing. What it
leaves out of an earlier write stays stated, and so counts as lost.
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
from gate.model.server.store import Value
from gate.values import ABSENT, texts_at, values_at

_Layout = KeyedArray | RecordLayout | None
# A set of patch paths as nested dicts, with one level for each step. `_PATH_END` stands where a path ends.
_PathTree = dict[str, Any]
_PATH_END: Any = object()
# A hook of the server keeps each of these fields in step with the other.
_MIRRORED_FIELDS = {"domains": "domainAssociations", "domainAssociations": "domains"}


class StatedPart(NamedTuple):
    """What one write, or one operation of a patch, states and no later operation withdraws."""

    write: Proposal
    value: Value  # shaped like the aspect, but with nothing in it except what is stated
    replaced_by: Proposal | None  # the next write that replaces this part without naming it
    has_column_pairs: bool  # its column lineage is in the form that `as_column_pairs` gives


class PatchRemoval(NamedTuple):
    """A `remove` operation of a patch."""

    write: Proposal
    layout: RecordLayout
    path: Path
    is_final: bool  # nothing is added to its field afterwards


@dataclass
class StatedValues:
    """All that the writes to one aspect state."""

    parts: list[StatedPart] = field(default_factory=list)
    # The next two cover only the patches since the last write of the whole aspect.
    removals: list[PatchRemoval] = field(default_factory=list)
    fields_set_whole: set[str] = field(default_factory=set)  # the arrays and maps that a patch replaces
    inherited: Value = field(default_factory=dict)  # what was stored before, and no write touches


def read_stated_values(aspect: Aspect, writes: Sequence[Proposal], before: Value | None) -> StatedValues:
    """Work out from an aspect's writes alone which values they set and which paths they remove.

    The result also has the part of `before`, the previously stored value, that they leave alone. The server
    must have accepted each write, and each must be a whole value or a patch that can be verified.
    """
    reader = _BackwardReader(aspect)
    for write in reversed(writes):
        if write.change_type == "PATCH":
            reader.read_patch(write, read_patch(aspect.name, write.value))
        else:
            reader.read_whole_value(write)
    reader.read_stored_value(before or {})
    reader.stated.parts.reverse()
    return reader.stated


def find_unremoved(removals: Sequence[PatchRemoval], value: Any) -> list[tuple[PatchRemoval, Any]]:
    """Return each `remove` operation whose path still exists in the aspect's value, with what is there.

    An array or a map that was emptied may stay, and does not count.
    """
    keyed_forms: dict[RecordLayout, Any] = {}  # the value as the paths of each layout address it
    unremoved = []
    for removal in removals:
        layout = removal.layout
        if layout not in keyed_forms:
            try:
                keyed_forms[layout] = layout.fold(value)
            except (PatchError, AttributeError, TypeError):  # a server may answer anything
                keyed_forms[layout] = value
        found = resolve_path(keyed_forms[layout], removal.path)
        if found not in (ABSENT, [], {}):
            unremoved.append((removal, found))
    return unremoved


def as_column_pairs(value: Any, keeping: Sequence[str] = ()) -> Any:
    """Return the value with its column lineage split into one entry for each upstream and downstream.

    A patch regroups the entries of column lineage, so only this form can be compared across a patch. Each
    pair also gets those fields of its entry that `keeping` names.
    """
    if not isinstance(value, dict) or not isinstance(value.get(FINE_GRAINED), list):
        return value
    pairs = [
        _column_pair(entry.get("transformOperation", ""), downstream, entry.get("query", ""), upstream)
        | {name: entry[name] for name in keeping if name in entry}
        for _, entry in values_at(value, (FINE_GRAINED, "*"))
        for downstream in texts_at(entry, "downstreams", "*")
        for upstream in texts_at(entry, "upstreams", "*")
    ]
    return value | {FINE_GRAINED: pairs}


class _BackwardReader:
    """Reads writes from the last to the first, so that at each it knows what the later ones withdraw."""

    def __init__(self, aspect: Aspect) -> None:
        self.stated = StatedValues()
        self._aspect = aspect
        # These describe the writes read so far, which are the later ones.
        self._named_paths: dict[RecordLayout, _PathTree] = {}  # by the layout of the patch that names them
        self._next_whole_write: Proposal | None = None
        self._next_setters: dict[str, Proposal] = {}  # the patch that next replaces each array or map
        self._fields_added_to: set[str] = set()

    def read_whole_value(self, write: Proposal) -> None:
        """Add the value of a write that is no patch to `stated`, and note that it replaces earlier ones."""
        self._add_part(write, write.value)
        self._next_whole_write = write
        self._next_setters = {}

    def read_patch(self, write: Proposal, patch: Patch) -> None:
        """Add to `stated` the values that a patch sets and the paths that it removes.

        Also note the paths that it addresses, so that what earlier writes put there is no longer expected.
        """
        named = self._named_paths.setdefault(patch.layout, {})
        for operation in reversed(patch.operations):
            name = operation.path[0] if operation.path else ""
            if operation.verb == "remove" and not self._next_whole_write:
                is_final = self._fields_added_to.isdisjoint((name, _MIRRORED_FIELDS.get(name)))
                self.stated.removals.append(PatchRemoval(write, patch.layout, operation.path, is_final))
            elif _sets_value(operation) and _subtree(named, operation.path) is not _PATH_END:
                self._add_part(write, _wrap_in_path(operation.path, operation.value, patch.layout))
            if _sets_value(operation) or _is_inside_element(operation.path, patch.layout):
                self._fields_added_to.add(name)  # even a removal creates the parents that it needs
            if operation.verb != "test":
                self._record_effect_on_earlier_writes(write, operation, named)

    def read_stored_value(self, before: Value) -> None:
        """Set `stated.inherited` to the part of `before` that none of the writes replaces or patches.

        `before` is the aspect's value before the first write.
        """
        if not self._next_whole_write:
            not_replaced = {name: item for name, item in before.items() if name not in self._next_setters}
            self.stated.inherited = self._without_withdrawn(as_column_pairs(not_replaced))

    def _add_part(self, write: Proposal, value: Value) -> None:
        """Append to `stated.parts` the value that a write sent, minus the paths that later patches address.

        A top-level array or map that a later patch replaces whole gets an entry of its own, naming that
        patch.
        """
        is_patched = bool(self._named_paths)  # a patch regroups column lineage
        value = self._without_withdrawn(as_column_pairs(value) if is_patched else value)
        for name in self._next_setters.keys() & value.keys():
            replaced = {name: value.pop(name)}
            setter = self._next_setters[name]
            if setter is not write:  # a patch is one statement, and only its outcome is ever stored
                self.stated.parts.append(StatedPart(write, replaced, setter, is_patched))
        self.stated.parts.append(StatedPart(write, value, self._next_whole_write, is_patched))

    def _record_effect_on_earlier_writes(
        self, write: Proposal, operation: Operation, named: _PathTree
    ) -> None:
        """Note what a patch operation overrides, for use when the earlier writes are read.

        If it sets a whole top-level array or map, `write` is noted as replacing that field. Otherwise its
        path is added to `named`, the tree of the paths at which earlier values are no longer expected.
        """
        name = operation.path[0]
        declared = self._aspect.type.at(operation.path[:1])
        mirrored = _MIRRORED_FIELDS.get(name) if self._aspect.name == "domains" else None
        is_collection = declared is not None and declared.kind in ("array", "map")
        if len(operation.path) == 1 and _sets_value(operation) and is_collection:
            self._next_setters[name] = write
            if mirrored:
                self._next_setters[mirrored] = write
            if not self._next_whole_write:
                self.stated.fields_set_whole.add(name)
            if isinstance(operation.value, dict):
                for key in operation.value:
                    _add_path(named, (name, key))
        else:
            _add_path(named, operation.path)
        if mirrored and not _sets_value(operation):
            _add_path(named, (mirrored,))

    def _without_withdrawn(self, value: Value) -> Value:
        """Return a copy of an aspect's value without the paths that later patches set or remove."""
        for layout, named in self._named_paths.items():
            value = _without_paths(value, named, layout)
        return dict(value)


def _sets_value(operation: Operation) -> bool:
    """Return whether a JSON Patch operation is an `add` or a `replace`."""
    return operation.verb in ("add", "replace")


def _is_inside_element(path: Path, layout: RecordLayout) -> bool:
    """Return whether a patch's path goes deeper than a top-level field and its element's keys, if any.

    In an array with one key, `/tags/KEY/context` does, and `/tags/KEY` does not.
    """
    array = layout.fields.get(path[0]) if path else None
    key_count = array.depth if isinstance(array, KeyedArray) else 0
    return len(path) > 1 + key_count


def _wrap_in_path(path: Path, value: Any, layout: _Layout) -> Any:
    """Return the smallest aspect value that has `value` at a patch's path."""
    if not isinstance(layout, KeyedArray):
        if not path:
            return value
        field_layout = layout.fields.get(path[0]) if layout else None
        return {path[0]: _wrap_in_path(path[1:], value, field_layout)}
    if not path:
        return layout.unfold(value, None) if isinstance(value, dict) else value
    if isinstance(layout, ColumnLineage):
        return [_column_pair(*path[:4])]
    keys, rest = path[: layout.depth], path[layout.depth :]
    element = _wrap_in_path(rest, value, layout.element)
    if rest:
        named_keys = zip(layout.keys, keys, strict=False)
        return [{name: key for name, key in named_keys if key and NESTED_KEY_SEPARATOR not in name} | element]
    return element if isinstance(element, list) else [element]


def _column_pair(operation: str, downstream: str, query: str, upstream: str) -> Value:
    """Build an entry of column lineage that links one upstream to one downstream."""
    labels = {"transformOperation": operation, "query": query}
    stated_labels = {name: label for name, label in labels.items() if label not in ("", "NONE")}
    return stated_labels | {"downstreams": [downstream], "upstreams": [upstream]}


def _without_paths(value: Any, tree: Any, layout: _Layout) -> Any:
    """Return the value without whatever stands at the tree's paths, or ABSENT if that is all of it."""
    if tree is _PATH_END:
        return ABSENT
    if tree and isinstance(value, dict):
        fields = layout.fields if isinstance(layout, RecordLayout) else {}
        kept = {name: _without_paths(item, tree.get(name), fields.get(name)) for name, item in value.items()}
        return {name: item for name, item in kept.items() if item is not ABSENT}
    if tree and isinstance(value, list) and isinstance(layout, KeyedArray):
        elements = [_element_without_paths(element, tree, layout) for element in value]
        return [element for element in elements if element is not ABSENT]
    return value


def _element_without_paths(element: Any, tree: _PathTree, layout: KeyedArray) -> Any:
    """Return an array element without the parts at the patch paths in `tree` that start with its key.

    Return ABSENT if a path addresses the whole element.
    """
    key = layout.key(element)
    if isinstance(layout, ColumnLineage):
        return ABSENT if _subtree(tree, (*key, *texts_at(element, "upstreams", "*"))) else element
    return _without_paths(element, _subtree(tree, key), layout.element)


def _subtree(tree: Any, path: Path) -> Any:
    """Return the node that `path` leads to in a tree of nested dicts, or None if there is none.

    Return `_PATH_END` if the walk meets that marker, which means that the tree holds `path` or a prefix of
    it.
    """
    for step in path:
        if tree is None or tree is _PATH_END:
            break
        tree = tree.get(step)
    return tree


def _add_path(tree: _PathTree, path: Path) -> None:
    """Add a path to the tree, unless a shorter path in the tree covers it already."""
    for step in path[:-1]:
        tree = tree.setdefault(step, {})
        if tree is _PATH_END:
            return
    tree[path[-1]] = _PATH_END
