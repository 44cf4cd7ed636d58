"""Applies JSON patches as the server does: keyed arrays become nested maps, and then arrays again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from gate._schema.types import Type
from gate._text import compact, shorten
from gate._values import ABSENT, texts_at, values_at

FINE_GRAINED = "fineGrainedLineages"
By = tuple[str, ...]  # the fields whose values, in a path, pick an array's element
_ITSELF: By = ("",)
_EDGE: By = ("destinationUrn",)
_PAIR: By = ("transformOperation", "downstreams", "query", "upstreams")
_TOO_SHORT = "a path into an array keyed by {} is too short"
_TAGS, _TERMS = {"tags": ("tag",)}, {"terms": ("urn",)}

# The server's templates: the only aspects that take a plain patch, and the keys of their arrays.
TEMPLATES: dict[str, Mapping[str, By]] = {
    "ownership": {"owners": ("owner", "type")},
    "globalTags": _TAGS,
    "glossaryTerms": _TERMS,
    "upstreamLineage": {"upstreams": ("dataset",), FINE_GRAINED: _PAIR},
    "dataJobInputOutput": {
        **dict.fromkeys(("inputDatasetEdges", "outputDatasetEdges", "inputDatajobEdges"), _EDGE),
        **dict.fromkeys(("inputDatasetFields", "outputDatasetFields"), _ITSELF),
        FINE_GRAINED: _PAIR,
    },
    "chartInfo": {"inputEdges": _EDGE, "inputs": _EDGE},  # `inputs` have no such field, so they all merge
    "dashboardInfo": {
        **dict.fromkeys(("chartEdges", "datasetEdges", "dashboards"), _EDGE),
        **dict.fromkeys(("charts", "datasets"), _ITSELF),
    },
    "editableSchemaMetadata": {"editableSchemaFieldInfo": ("fieldPath",), **_TAGS, **_TERMS},
    "datasetProperties": {"tags": _ITSELF},
    "domains": {"domains": _ITSELF},
    "siblings": {"siblings": _ITSELF},
    "structuredProperties": {"properties": ("propertyUrn",)},
    "documentation": {"documentations": ("attribution\u241fsource",)},
    "dataProductProperties": {"assets": _EDGE},
    "formInfo": {"prompts": ("id",), "users": _ITSELF, "groups": _ITSELF},
    "propertyDefinition": dict.fromkeys(("entityTypes", "allowedPlatforms", "allowedValues"), _ITSELF),
    "dataFlowInfo": {},
    "dataJobInfo": {},
    "status": {},
    "editableDatasetProperties": {},
    "editableContainerProperties": {},
    "editableMlModelGroupProperties": {},
}
# Where an absent aspect starts with its required fields.
SELF_STARTING = TEMPLATES.keys() - {"dataFlowInfo", "dataJobInfo"}


class Refused(Exception):
    """The server cannot apply the patch."""


class Unsound(Exception):
    """The server may apply the patch, but nothing sure follows about what it stores."""


class Operation(NamedTuple):
    removes: bool
    path: tuple[str, ...]
    value: Any


@dataclass(frozen=True)
class Form:
    """How a patch addresses arrays."""

    arrays: Mapping[str, By]
    generic: bool

    def key_of(self, field: str, top: bool) -> By | None:
        return self.arrays.get(field) if top or not self.generic else None


@dataclass(frozen=True)
class Patch:
    form: Form
    operations: list[Operation]


def read_patch(aspect: str, payload: Any) -> Patch:
    form = None
    if isinstance(payload, dict) and "patch" in payload:
        keys = payload.get("arrayPrimaryKeys") or {}
        if not isinstance(keys, dict) or any(texts_at(by, "*") != by for by in keys.values()):
            raise Refused("`arrayPrimaryKeys` must map each array to a list of field names")
        if keys or payload.get("forceGenericPatch") is True:
            form = Form({name: tuple(by) or _ITSELF for name, by in keys.items()}, generic=True)
        payload = payload["patch"]
    if not isinstance(payload, list):
        raise Refused("a patch is a list of operations, or an object with such a list as `patch`")
    if form is None and aspect not in TEMPLATES:
        raise Refused(f"`{aspect}` takes no plain patch; give `arrayPrimaryKeys` or `forceGenericPatch`")
    operations = [_operation(entry) for entry in payload]
    patch = Patch(form or Form(TEMPLATES[aspect], generic=False), operations)
    _require_sound(aspect, patch)
    return patch


def _require_sound(aspect: str, patch: Patch) -> None:
    plain, set_whole = not patch.form.generic, set()
    for removes, path, value in patch.operations:
        if plain and (aspect, path[0]) == ("chartInfo", "inputs"):
            raise Unsound("the server keeps no more than the last of a chart's `inputs`; patch `inputEdges`")
        if plain and path == (FINE_GRAINED,) and not can_be_keyed(value):
            raise Unsound("it stores a column entry with other than one downstream, so its own replay fails")
        if path[:-1] and path[0] in set_whole:
            raise Unsound(f"it sets `{path[0]}` to an array, which has no keys until the next patch")
        if not path[:-1] and not removes and isinstance(value, list):
            set_whole.add(path[0])


def can_be_keyed(entries: Any) -> bool:
    """Whether a plain patch can open this fine-grained lineage."""
    return all(len(texts_at(entry, "downstreams", "*")) == 1 for _, entry in values_at(entries, "*"))


def column_pairs(entries: Any) -> list[dict[str, list[str]]]:
    """Fine-grained lineage as the pairs it links, which a patch cannot regroup."""
    pairs = _pairs(entries if isinstance(entries, list) else [])
    return [{side: [pair[side]] for side in ("downstreams", "upstreams")} for pair in pairs]


def _operation(entry: Any) -> Operation:
    verb, path = (entry.get("op"), entry.get("path")) if isinstance(entry, dict) else (None, None)
    if verb in ("move", "copy", "test") or path == "":
        raise Unsound("only `add`, `replace` and `remove` below the root can be followed")
    complete = verb == "remove" or (verb in ("add", "replace") and "value" in entry)
    if not complete or not isinstance(path, str) or not path.startswith("/"):
        raise Refused(f"this is no patch operation: {shorten(compact(entry), 200)}")
    steps = tuple(step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:])
    return Operation(verb == "remove", steps, entry.get("value"))


class _Keyed(dict[str, Any]):
    """One level of an array that is held as nested maps."""

    def __init__(self, by: By, whole: By) -> None:
        self.by, self.whole = by, whole

    def level_below(self) -> "_Keyed | None":
        return _Keyed(self.by[1:], self.whole) if self.by[1:] else None


class Draft:
    """An aspect that is open for patches of one form."""

    def __init__(self, declared: Type | None, form: Form, base: Any) -> None:
        self._declared, self.form = declared, form
        self.merges = False  # whether stored elements had equal keys, so that only the last is kept
        self._merging = True
        self._root = self._open(base, top=True)
        self._merging = False  # an array that a patch sets is stored whole

    def apply(self, patch: Patch) -> "Draft":
        for removes, path, value in patch.operations:
            parent = self._parent(path, create=not removes)
            if removes:
                parent.pop(path[-1], None)
            else:
                parent[path[-1]] = self._open_at(self._empty_at(parent, path[-1]), value)
        for name in {step.path[0] for step in patch.operations if len(step.path) == 1}:
            self._require_kept(name)
        return self

    def _require_kept(self, name: str) -> None:
        field = self._declared and self._declared.fields.get(name)
        refilled = not self.form.generic and name in self.form.arrays and name not in self._root
        if field and field.default is ABSENT and self._root.get(name) is None and not refilled:
            raise Refused(f"it takes a field away, and the aspect requires `{name}`")

    def value_at(self, path: tuple[str, ...] = ()) -> Any:
        node = self._root
        for step in path:
            node = node.get(step, ABSENT) if isinstance(node, dict) else ABSENT
        return self._close(node)

    def _parent(self, path: tuple[str, ...], create: bool) -> dict[str, Any]:
        node, declared = self._root, self._declared
        for step in path[:-1]:
            _require_named(node, declared, step)
            if not isinstance(node, _Keyed) or not node.by[1:]:
                declared = declared and declared.at((step,))
            child = node.get(step, self._empty_at(node, step))
            if child is None:
                child = {node.by[0]: step} if isinstance(node, _Keyed) and len(node.whole) == 1 else {}
            node = node.setdefault(step, child) if create else child
        _require_named(node, declared, path[-1])
        return cast("dict[str, Any]", node)

    def _empty_at(self, parent: dict[str, Any], step: str) -> _Keyed | None:
        if isinstance(parent, _Keyed):
            return parent.level_below()
        by = self.form.key_of(step, top=parent is self._root)
        return _Keyed(by, by) if by else None

    def _open(self, value: Any, top: bool = False) -> Any:
        """A copy that can be changed, with its keyed arrays as maps."""
        if not isinstance(value, dict):
            return value
        opened = {}
        for name, item in value.items():
            by = self.form.key_of(name, top) if isinstance(item, list) else None
            opened[name] = self._open_at(_Keyed(by, by) if by else None, item)
        return opened

    def _open_at(self, level: _Keyed | None, value: Any) -> Any:
        if level is None or not isinstance(value, list | dict):
            return self._open(value)
        if isinstance(value, dict):
            if level.whole != _ITSELF and not all(isinstance(item, dict) for item in value.values()):
                raise Unsound(_TOO_SHORT.format(", ".join(level.whole)))
            level.update({key: self._open_at(level.level_below(), item) for key, item in value.items()})
            return level
        for element in _pairs(value) if level.whole == _PAIR else value:
            node: Any = level
            keys = [_key(element, field) for field in level.by]
            for key in keys[:-1]:
                node = node.setdefault(key, node.level_below())
            if keys[-1] in node and level.whole not in (_PAIR, _ITSELF):
                self.merges |= self._merging
                keys[-1] += "" if self._merging else f"/{len(node)}"
            node[keys[-1]] = self._open(element)
        return level

    def _close(self, node: Any) -> Any:
        if isinstance(node, _Keyed):
            return list(self._elements(node, ()))
        return {name: self._close(item) for name, item in node.items()} if isinstance(node, dict) else node

    def _elements(self, node: _Keyed, keys: By) -> Iterator[Any]:
        for key, child in node.items():
            if isinstance(child, _Keyed):
                yield from self._elements(child, (*keys, key))
            elif node.by[1:]:
                raise Unsound(_TOO_SHORT.format(", ".join(node.whole)))
            elif node.whole == _PAIR:
                stated = [
                    pair for pair in zip(_PAIR[::-1], (key, *keys[::-1]), strict=False) if pair[1] != "NONE"
                ]
                yield {name: [part] if name.endswith("streams") else part for name, part in stated}
            elif node.by == _ITSELF and not (isinstance(child, dict) and child):
                yield key
            else:
                yield self._close(child)


def _require_named(node: Any, declared: Type | None, step: str) -> None:
    """A position in an array means something else on each replay."""
    if isinstance(node, _Keyed):
        positional = step == "-" or (step.isdigit() and node.by[0] not in ("", "id", "fieldPath"))
    else:
        positional = isinstance(node, list) or bool(declared and declared.kind == "array")
        if positional and step != "-" and not step.isdigit():
            raise Refused(f"`{shorten(step, 200)}` is no position in an array, and this array has no keys")
    if positional:
        raise Unsound("a path gives a position in an array, so a replay need not leave the same value")
    if not isinstance(node, dict):
        raise Refused(f"the path leads to `{shorten(step, 200)}` through a value that is no object")


def _key(element: Any, field: str) -> str:
    found = element if field == "" else next((v for _, v in values_at(element, field.split("\u241f"))), "")
    return found if isinstance(found, str) else compact(found)


def _pairs(entries: list[Any]) -> Iterator[dict[str, str]]:
    for entry in entries:
        labels = {name: "".join(texts_at(entry, name)) or "NONE" for name in ("transformOperation", "query")}
        for downstream in texts_at(entry, "downstreams", "*"):
            for upstream in texts_at(entry, "upstreams", "*"):
                yield labels | {"downstreams": downstream, "upstreams": upstream}
