"""How a patch sees an array: as nested maps, with one level for each of its keys."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from gate.model.server.patch.operations import Operation, PatchError, Path
from gate.text import compact

NESTING = "\u241f"  # between the steps of a key that lies in a nested record
ANY_MEMBER = "*"  # as such a step: whichever member a union holds
FINE_GRAINED = "fineGrainedLineages"
_UNNAMED = "NONE"


@dataclass(frozen=True)
class Keyed:
    """An array of records. Without `keys` it is one of texts, each of which is its own key."""

    keys: tuple[str, ...] = ()
    element: "RecordLayout | None" = None
    unfilled: frozenset[str] = frozenset()  # keys that are no scalar field, and so never taken from a path

    @property
    def depth(self) -> int:
        """How many steps of a path pick one element."""
        return len(self.keys) or 1

    def key(self, element: Any) -> Path:
        if not self.keys:
            return (element if isinstance(element, str) else "",)
        return tuple(_key_text(element, key) for key in self.keys)

    def adds_inside_element(self, operation: Operation) -> bool:
        """Whether it adds one element to an array within an element. Its path starts at this array."""
        inner: Keyed | RecordLayout | None = self.element
        for step in operation.path[self.depth : -1]:
            inner = inner.fields.get(step) if isinstance(inner, RecordLayout) else None
        return operation.verb == "add" and isinstance(inner, Keyed)

    def fold(self, array: list[Any]) -> dict[str, Any]:
        """Records with equal keys become one, in which the later one's fields win."""
        folded: dict[str, Any] = {}
        for element in array:
            *above, last = self.key(element)
            level = _level(folded, above)
            if self.keys and not isinstance(element, dict):
                raise PatchError("`arrayPrimaryKeys` names keys for an array whose elements have no fields")
            level[last] = level[last] | element if self.keys and last in level else element
        if self.element:
            return {key: self.element.fold(element) for key, element in folded.items()}
        return folded

    def unfold(self, folded: dict[str, Any], stamp: Any) -> list[Any]:
        elements = list(_elements(folded, self.keys, self.unfilled) if self.keys else folded.values())
        return self.completed(elements, stamp)

    def completed(self, elements: list[Any], stamp: Any) -> list[Any]:
        return [self.element.unfold(each, stamp) for each in elements] if self.element else elements


@dataclass(frozen=True)
class AllowedValues(Keyed):
    """Keyed by the union member that the first element holds. Those with another member share one key."""

    keys: tuple[str, ...] = (f"value{NESTING}{ANY_MEMBER}",)

    def fold(self, array: list[Any]) -> dict[str, Any]:
        member = next(iter(array[0].get("value", ())), "") if array else ""
        return Keyed((f"value{NESTING}{member}",)).fold(array)


@dataclass(frozen=True)
class ColumnLineage(Keyed):
    """Keyed by operation, downstream and query, below which each upstream is a key of its own."""

    keys: tuple[str, ...] = ("transformOperation", "downstreams", "query")

    def key(self, element: Any) -> Path:
        entry = element if isinstance(element, dict) else {}
        downstreams = entry.get("downstreams")
        downstream = downstreams[0] if isinstance(downstreams, list) and downstreams else ""
        return (
            str(entry.get("transformOperation", _UNNAMED)),
            str(downstream),
            str(entry.get("query", _UNNAMED)),
        )

    def adds_inside_element(self, operation: Operation) -> bool:
        return operation.verb == "add" and len(operation.path) == self.depth + 1

    def fold(self, array: list[Any]) -> dict[str, Any]:
        folded: dict[str, Any] = {}
        for entry in array:
            if len(entry.get("downstreams", ())) != 1:
                raise PatchError(
                    "the stored aspect has a column entry with several downstreams or none, which no plain "
                    "patch can open; give each downstream an entry of its own",
                    (FINE_GRAINED,),
                )
            _level(folded, self.key(entry)).update(dict.fromkeys(entry.get("upstreams", ()), entry))
        return folded

    def unfold(self, folded: dict[str, Any], stamp: Any) -> list[Any]:
        return [
            _column_entry(operation, downstream, query, upstreams)
            for operation, downstreams in folded.items()
            for downstream, queries in _column_level(downstreams).items()
            for query, upstreams in _column_level(queries).items()
            if _column_level(upstreams)
        ]


@dataclass(frozen=True)
class RecordLayout:
    """A record with folded fields. An absent array comes back empty, unless it is `optional`."""

    fields: Mapping[str, "Keyed | RecordLayout"] = field(default_factory=dict, hash=False)
    optional: tuple[str, ...] = ()
    stamped: str | None = None  # a required audit stamp, which the server makes if there is none
    always: tuple[str, ...] = ()  # records that are made if they are absent

    def fold(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        folded = dict(value)
        for name, layout in self.fields.items():
            if isinstance(layout, Keyed) and (name in value or name not in self.optional):
                folded[name] = layout.fold(value[name] if isinstance(value.get(name), list) else [])
            elif name in value or name in self.always:
                folded[name] = layout.fold(value.get(name, {}))
        return folded

    def unfold(self, folded: Any, stamp: Any) -> Any:
        """Without a `stamp`, none is made."""
        if not isinstance(folded, dict):
            return folded
        value = dict(folded)
        for name, layout in self.fields.items():
            item = folded.get(name, {} if name in self.always else None)
            if isinstance(item, dict):
                value[name] = layout.unfold(item, stamp)
            elif isinstance(layout, Keyed) and isinstance(item, list):
                value[name] = layout.completed(item, stamp)
            elif isinstance(layout, ColumnLineage):
                message = (
                    f"the server cannot do without `{name}` after a patch; to clear it, `add` it as `[]`"
                )
                raise PatchError(message, (name,))
            elif isinstance(layout, Keyed) and item is None and name not in self.optional:
                value[name] = []
        if self.stamped and stamp:
            value.setdefault(self.stamped, stamp)
        return value


def _key_text(node: Any, key: str) -> str:
    if isinstance(node, dict) and isinstance(text := node.get(key), str):  # by far the commonest case
        return text
    for step in key.split(NESTING):
        if not isinstance(node, dict):
            return ""
        node = next(iter(node.values()), "") if step == ANY_MEMBER else node.get(step, "")
    if isinstance(node, dict | list):
        return ""
    if isinstance(node, float):
        return _as_java_prints(node)
    return node if isinstance(node, str) else compact(node)


def _as_java_prints(number: float) -> str:
    """Such as 0.5, 30.0, 1.0E7 and 2.5E-4."""
    if not number or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    mantissa, _, exponent = f"{Decimal(repr(number)).normalize():E}".partition("E")
    return f"{mantissa if '.' in mantissa else f'{mantissa}.0'}E{exponent.lstrip('+')}"


def _level(node: dict[str, Any], keys: Path | list[str]) -> dict[str, Any]:
    for key in keys:
        node = node.setdefault(key, {})
    return node


def _elements(node: Any, keys: tuple[str, ...], unfilled: frozenset[str]) -> Iterator[Any]:
    """An element that a deep path has made gets its keys from that path."""
    if not keys:
        yield from node if isinstance(node, list) else [node]
    elif isinstance(node, list):
        for child in node:
            yield from _elements(child, keys[1:], unfilled)
    elif isinstance(node, dict):
        is_filled = NESTING not in keys[0] and keys[0] not in unfilled
        for text, child in node.items():
            for element in _elements(child, keys[1:], unfilled):
                lacks_key = is_filled and isinstance(element, dict) and keys[0] not in element
                yield element | {keys[0]: text} if text and lacks_key else element


def _column_level(node: Any) -> dict[str, Any]:
    if not isinstance(node, dict):
        message = f"a path into `{FINE_GRAINED}` has four keys: operation, downstream, query and upstream"
        raise PatchError(message, (FINE_GRAINED,))
    return node


def _column_entry(operation: str, downstream: str, query: str, upstreams: dict[str, Any]) -> dict[str, Any]:
    entry = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD"}
    confidence = 1.0
    for details in map(_column_level, upstreams.values()):
        entry |= {name: details[name] for name in entry if name in details}
        score = details.get("confidenceScore", 1.0)
        confidence = min(confidence, score if type(score) in (int, float) else 0.0)
    return entry | {
        "upstreams": list(upstreams),
        "downstreams": [downstream],
        "transformOperation": operation,
        "confidenceScore": confidence,
        **({"query": query} if query.strip() and query != _UNNAMED else {}),
    }
