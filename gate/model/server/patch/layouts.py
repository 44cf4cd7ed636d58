"""Describes how a patch sees an aspect's arrays: as nested maps, with one level for each of their keys.

To fold a value is to turn its keyed arrays into such maps, and to unfold it is to turn them back. With the
keys `owner` and `type`, the array `[{"owner": "a", "type": "NONE"}]` folds into `{"a": {"NONE": {...}}}`, so
that the path `/owners/a/NONE` names its element.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from gate.model.server.patch.operations import Operation, PatchError, Path
from gate.text import compact

NESTED_KEY_SEPARATOR = "\u241f"  # between the steps of a key that lies in a nested record
ANY_MEMBER = "*"  # as such a step: whichever member a union has
FINE_GRAINED = "fineGrainedLineages"
_UNNAMED = "NONE"  # the key of a column entry that has no operation, or no query


@dataclass(frozen=True)
class KeyedArray:
    """The layout of an array of records, keyed by some of their fields.

    Without `keys` it is an array of strings, each of which is its own key.
    """

    keys: tuple[str, ...] = ()
    element: "RecordLayout | None" = None  # the layout of each element, if that has keyed arrays too
    non_scalar_keys: frozenset[str] = frozenset()  # These keys are never filled in from a path.

    @property
    def depth(self) -> int:
        """Return how many steps of a path it takes to pick one element."""
        return len(self.keys) or 1

    def key(self, element: Any) -> Path:
        """Return the values of an element's key fields, by which a patch's path addresses it.

        In an array of strings, each string is its own key.
        """
        if not self.keys:
            return (element if isinstance(element, str) else "",)
        return tuple(_get_key_text(element, key) for key in self.keys)

    def adds_inside_element(self, operation: Operation) -> bool:
        """Return whether an operation, whose path starts at this array, adds to an array in an element."""
        inner: KeyedArray | RecordLayout | None = self.element
        for step in operation.path[self.depth : -1]:
            inner = inner.fields.get(step) if isinstance(inner, RecordLayout) else None
        return operation.verb == "add" and isinstance(inner, KeyedArray)

    def fold(self, array: list[Any]) -> dict[str, Any]:
        """Convert an array to nested maps, one level for each key field, so that a patch can address it.

        Records with equal keys merge, and the later one's fields win.
        """
        folded: dict[str, Any] = {}
        for element in array:
            *above, last = self.key(element)
            level = _make_nested_maps(folded, above)
            if self.keys and not isinstance(element, dict):
                raise PatchError(
                    "`arrayPrimaryKeys` names keys for an array whose elements have no fields",
                    cure="Take that array out of `arrayPrimaryKeys`.",
                )
            level[last] = level[last] | element if self.keys and last in level else element
        if self.element:
            return {key: self.element.fold(element) for key, element in folded.items()}
        return folded

    def unfold(self, folded: dict[str, Any], stamp: Any) -> list[Any]:
        """Return nested maps as an array again. `stamp` fills in any audit stamp that an element needs."""
        elements = _flatten(folded, self.keys, self.non_scalar_keys) if self.keys else folded.values()
        return self.unfold_elements(list(elements), stamp)

    def unfold_elements(self, elements: list[Any], stamp: Any) -> list[Any]:
        """Return the elements with their inner arrays turned back from the maps that a patch works on.

        `stamp` fills in any audit stamp that an element needs.
        """
        if not self.element:
            return elements
        return [self.element.unfold(element, stamp) for element in elements]


@dataclass(frozen=True)
class AllowedValues(KeyedArray):
    """The layout of a property's `allowedValues`, keyed by the union member that the first element has.

    The elements that have another member all share one key.
    """

    keys: tuple[str, ...] = (f"value{NESTED_KEY_SEPARATOR}{ANY_MEMBER}",)

    def fold(self, array: list[Any]) -> dict[str, Any]:
        """Return the allowed values as a map, keyed by their string or their number."""
        member = next(iter(array[0].get("value", ())), "") if array else ""
        return KeyedArray((f"value{NESTED_KEY_SEPARATOR}{member}",)).fold(array)


@dataclass(frozen=True)
class ColumnLineage(KeyedArray):
    """The layout of `fineGrainedLineages`: keyed by operation, downstream and query, and then by upstream."""

    keys: tuple[str, ...] = ("transformOperation", "downstreams", "query")

    def key(self, element: Any) -> Path:
        """Return a `fineGrainedLineages` entry's `transformOperation`, first downstream and query."""
        entry = element if isinstance(element, dict) else {}
        downstreams = entry.get("downstreams")
        downstream = downstreams[0] if isinstance(downstreams, list) and downstreams else ""
        return (
            str(entry.get("transformOperation", _UNNAMED)),
            str(downstream),
            str(entry.get("query", _UNNAMED)),
        )

    def adds_inside_element(self, operation: Operation) -> bool:
        """Return whether an operation, whose path starts at this array, adds one upstream to an entry."""
        return operation.verb == "add" and len(operation.path) == self.depth + 1

    def fold(self, array: list[Any]) -> dict[str, Any]:
        """Convert `fineGrainedLineages` to maps nested by operation, downstream, query and upstream.

        Raise PatchError unless each entry has exactly one downstream.
        """
        folded: dict[str, Any] = {}
        for entry in array:
            if len(entry.get("downstreams", ())) != 1:
                raise PatchError(
                    "the stored aspect has a column entry with several downstreams or none, which no plain "
                    "patch can open; give each downstream an entry of its own",
                    (FINE_GRAINED,),
                    cure="First store the column lineage with one downstream in each entry.",
                )
            by_upstream = _make_nested_maps(folded, self.key(entry))
            for upstream in entry.get("upstreams", ()):
                by_upstream[upstream] = entry
        return folded

    def unfold(self, folded: dict[str, Any], stamp: Any) -> list[Any]:
        """Convert the nested maps that a patch works on back to a `fineGrainedLineages` array.

        There is one entry for each operation, downstream and query that has an upstream.
        """
        return [
            _build_column_entry(operation, downstream, query, upstreams)
            for operation, downstreams in folded.items()
            for downstream, queries in _require_column_level(downstreams).items()
            for query, upstreams in _require_column_level(queries).items()
            if _require_column_level(upstreams)
        ]


@dataclass(frozen=True)
class RecordLayout:
    """The layout of a record: which of its fields are keyed arrays, or records that contain some."""

    fields: Mapping[str, "KeyedArray | RecordLayout"] = field(default_factory=dict, hash=False)
    optional_arrays: tuple[str, ...] = ()  # Any other array that is absent comes back empty.
    stamp_field: str | None = None  # a required audit stamp, which the server makes if there is none
    required_records: tuple[str, ...] = ()  # These records are made if they are absent.

    def fold(self, value: Any) -> Any:
        """Return a record with its arrays turned into maps by their key fields, for a patch to address.

        Anything but a record is returned as it is.
        """
        if not isinstance(value, dict):
            return value
        folded = dict(value)
        for name, layout in self.fields.items():
            if isinstance(layout, KeyedArray) and (name in value or name not in self.optional_arrays):
                folded[name] = layout.fold(value[name] if isinstance(value.get(name), list) else [])
            elif name in value or name in self.required_records:
                folded[name] = layout.fold(value.get(name, {}))
        return folded

    def unfold(self, folded: Any, stamp: Any) -> Any:
        """Return a patched record with the maps that stood for its arrays turned back into arrays.

        `stamp`, unless None, fills in the record's required audit stamp if that is absent.
        """
        if not isinstance(folded, dict):
            return folded
        value = dict(folded)
        for name, layout in self.fields.items():
            item = folded.get(name, {} if name in self.required_records else None)
            if isinstance(item, dict):
                value[name] = layout.unfold(item, stamp)
            elif isinstance(layout, KeyedArray) and isinstance(item, list):  # The patch set the whole array.
                value[name] = layout.unfold_elements(item, stamp)
            elif isinstance(layout, ColumnLineage):
                message = (
                    f"the server cannot do without `{name}` after a patch; to clear it, `add` it as `[]`"
                )
                raise PatchError(
                    message, (name,), cure="Clear the array with an `add` of `[]`, not with a `remove`."
                )
            elif isinstance(layout, KeyedArray) and item is None and name not in self.optional_arrays:
                value[name] = []
        if self.stamp_field and stamp:
            value.setdefault(self.stamp_field, stamp)
        return value


def _get_key_text(element: Any, key: str) -> str:
    """Return the value of one of an element's keys as a path spells it, or "" if it is not a scalar."""
    text = element.get(key) if isinstance(element, dict) else None
    if isinstance(text, str):  # This is by far the commonest case.
        return text
    node = element
    for step in key.split(NESTED_KEY_SEPARATOR):
        if not isinstance(node, dict):
            return ""
        node = next(iter(node.values()), "") if step == ANY_MEMBER else node.get(step, "")
    if isinstance(node, dict | list):
        return ""
    if isinstance(node, float):
        return _format_like_java(node)
    return node if isinstance(node, str) else compact(node)


def _format_like_java(number: float) -> str:
    """Return a number as Java prints a double, such as 0.5, 30.0, 1.0E7 and 2.5E-4."""
    if not number or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    mantissa, _, exponent = f"{Decimal(repr(number)).normalize():E}".partition("E")
    if "." not in mantissa:
        mantissa += ".0"
    return f"{mantissa}E{exponent.lstrip('+')}"


def _make_nested_maps(node: dict[str, Any], keys: Path | list[str]) -> dict[str, Any]:
    """Return the map that some keys lead to, after creating any map that is missing on the way."""
    for key in keys:
        node = node.setdefault(key, {})
    return node


def _flatten(node: Any, keys: tuple[str, ...], non_scalar_keys: frozenset[str]) -> Iterator[Any]:
    """Yield the array elements held in maps that are nested one level for each of the `keys`.

    An element that lacks a key field gets it from its map key, unless the field is nested or not a scalar.
    """
    if not keys:
        yield from node if isinstance(node, list) else [node]
    elif isinstance(node, list):
        for child in node:
            yield from _flatten(child, keys[1:], non_scalar_keys)
    elif isinstance(node, dict):
        key = keys[0]
        can_fill_key = NESTED_KEY_SEPARATOR not in key and key not in non_scalar_keys
        for step, child in node.items():
            for element in _flatten(child, keys[1:], non_scalar_keys):
                if step and can_fill_key and isinstance(element, dict) and key not in element:
                    yield element | {key: step}
                else:
                    yield element


def _require_column_level(node: Any) -> dict[str, Any]:
    """Return a node of patched column lineage if it is a dict, or else raise PatchError.

    Anything else means that a patch's path had fewer than its four keys.
    """
    if not isinstance(node, dict):
        message = f"a path into `{FINE_GRAINED}` has four keys: operation, downstream, query and upstream"
        raise PatchError(message, (FINE_GRAINED,), cure="Give the path all four keys.")
    return node


def _build_column_entry(
    operation: str, downstream: str, query: str, upstreams: dict[str, Any]
) -> dict[str, Any]:
    """Return the `fineGrainedLineages` entry for one key, with the lowest confidence of its upstreams."""
    entry: dict[str, Any] = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD"}
    confidence = 1.0
    for details in map(_require_column_level, upstreams.values()):
        entry |= {name: details[name] for name in entry if name in details}
        score = details.get("confidenceScore", 1.0)
        confidence = min(confidence, score if type(score) in (int, float) else 0.0)
    entry |= {
        "upstreams": list(upstreams),
        "downstreams": [downstream],
        "transformOperation": operation,
        "confidenceScore": confidence,
    }
    if query.strip() and query != _UNNAMED:
        entry["query"] = query
    return entry
