"""What the value of an aspect says, and how much of that the next value no longer says.

All of it is read from DataHub's schema, so it holds for every aspect.
"""

import enum
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache
from typing import Any, NamedTuple

from gate.checks.losses.elements import Successors, identity, is_urn, key_field
from gate.checks.upgrade.fields import Element, FieldChange, Route
from gate.checks.upgrade.meaning import DERIVED, column_pairs, link
from gate.model.schema import urns
from gate.model.schema.types import Aspect, Field, Type
from gate.model.server.patch.layouts import FINE_GRAINED
from gate.model.server.store import Value
from gate.values import ABSENT, is_blank

_V2_PATH = "[version="
_NAMES = ("name", "title", "displayName", "qualifiedName")
_PLACE_OF_A_POINT = ("timestampMillis", "eventGranularity", "partitionSpec", "messageId")


class Kind(enum.Enum):
    """What a part of a value is to its aspect."""

    FRAME = enum.auto()  # a flag, number or reference that the schema requires
    LABEL = enum.auto()  # the entity's name, or a text that the schema requires
    TIME = enum.auto()
    DETAIL = enum.auto()  # an optional flag, number or reference
    SUBSTANCE = enum.auto()  # an element of a list or a map, or an optional text


class Dropped(NamedTuple):
    """An element, or a field's value, that a later value of the aspect lacks."""

    route: Route
    value: Any
    kinds: frozenset[Kind]

    @property
    def place(self) -> str:
        """Such as `fields[fieldPath="id"].description`."""
        return FieldChange(self.route, self.value, ABSENT).path.removeprefix("$").removeprefix(".")

    @property
    def target(self) -> str | None:
        """The URN that the value is, or by which it is known in its array."""
        key = self.value.get(key_field(self.value)) if isinstance(self.value, dict) else self.value
        return str(key) if is_urn(key) else None


class Content:
    """A value less all that says nothing: blanks, empty lists and maps, audit stamps, the server's fields.

    Columns go by their plain names, and column lineage by the pairs that it links.
    """

    def __init__(self, aspect: Aspect, value: Value | None) -> None:
        self.aspect = aspect
        stated = {name: part for name, part in (value or {}).items() if name not in DERIVED}
        if aspect.timeseries:
            stated = {name: part for name, part in stated.items() if name not in _PLACE_OF_A_POINT}
        self._is_withdrawn = stated.get("deprecated") is False  # its note has no meaning any more
        said = _said(aspect.type, {} if self._is_withdrawn else stated)
        self.value: Value = {} if said is ABSENT else said
        if FINE_GRAINED in self.value:
            links = [link(*pair) for entry in self.value.pop(FINE_GRAINED) for pair in column_pairs(entry)]
            self.value |= {FINE_GRAINED: list(dict.fromkeys(links))} if links else {}

    @property
    def kinds(self) -> set[Kind]:
        return set(_kinds(self.aspect.type, self.value, None, is_optional=False))

    def dropped_by(self, later: "Content") -> list[Dropped]:
        """A value that changes, or that moves to another field, is not dropped."""
        if later._is_withdrawn or self.value == later.value:
            return []
        found = list(_dropped(self.aspect.type, self.value, later.value, (), None, is_optional=False))
        moves = _Moves(self, later) if found else None
        return [each for each in found if moves and not moves.explain(each)]

    def is_emptied_by(self, dropped: list[Dropped]) -> bool:
        """Whether losing `dropped` has left this value without what its aspect is for."""
        if not dropped:
            return False
        left, lost = self.kinds, {kind for each in dropped for kind in each.kinds}
        if Kind.SUBSTANCE not in left and (Kind.DETAIL not in left or lost & {Kind.SUBSTANCE, Kind.LABEL}):
            return True
        lost_fields = {each.route[0] for each in dropped}
        return any(main & lost_fields and main.isdisjoint(self.value) for main in _main_fields(self.aspect))


@cache
def _main_fields(aspect: Aspect) -> list[set[str]]:
    """Sets of fields of which one must hold something: those that draw lineage, and the required lists."""
    lineage = {each.path[0] for each in aspect.relationships if each.is_lineage}
    required = {field.name for field in aspect.type.required if field.type.kind in ("array", "map")}
    # A required list of inputs has an optional successor, which may stand in for it.
    return [lineage, required | lineage]


def _said(declared: Type, value: Any) -> Any:
    """ABSENT if nothing is left."""
    declared = declared.present
    if isinstance(value, str):
        return ABSENT if is_blank(value) else _plain(value)
    if isinstance(value, list) and declared.kind == "array":
        elements = (_said(declared.item, each) for each in value)
        return [each for each in elements if not _is_hollow(declared.item, each)] or ABSENT
    if not isinstance(value, dict):
        return value
    if declared.short_name == "AuditStamp" or (declared.short_name == "TimeStamp" and not value.get("time")):
        return ABSENT
    parts = {name: _said(below, part) for name, part in value.items() if (below := declared.at((name,)))}
    if declared.kind == "union":  # a member that is an empty record, as a column's type is, still has its tag
        parts = {name: {} if part is ABSENT and "." in name else part for name, part in parts.items()}
    return {name: part for name, part in parts.items() if part is not ABSENT} or ABSENT


def _is_hollow(declared: Type, element: Any) -> bool:
    """Whether an element only names the column or the property of which it says nothing."""
    if not isinstance(element, dict):
        return element is ABSENT
    if element.keys() == {"fieldPath"}:
        return True
    lists = [field.name for field in declared.present.required if field.type.kind == "array"]
    return bool(lists) and element.keys().isdisjoint(lists)


def _plain(text: str) -> str:
    """A column's path or URN, without the types that a v2 path spells out."""
    if _V2_PATH not in text:
        return text
    if column := urns.parts_or_none(text, "schemaField", 2):
        return urns.join("schemaField", column[0], urns.column_name(column[1]))
    return urns.column_name(text) or text


def _kinds(declared: Type, value: Any, field: Field | None, *, is_optional: bool) -> Iterator[Kind]:
    """`is_optional` is true below any optional field."""
    declared = declared.present
    if declared.kind in ("array", "map"):
        yield Kind.SUBSTANCE
    elif declared.short_name == "TimeStamp":
        yield Kind.TIME
    elif isinstance(value, dict):
        for name, part in value.items():
            inner = declared.fields.get(name)
            if below := declared.at((name,)):
                yield from _kinds(below, part, inner, is_optional=is_optional or _is_optional(inner))
    elif declared.kind == "string":
        is_name = field is not None and field.name in _NAMES
        yield Kind.SUBSTANCE if is_optional and not is_name else Kind.LABEL
    else:
        yield Kind.DETAIL if is_optional else Kind.FRAME


def _is_optional(field: Field | None) -> bool:
    return field is not None and field.default is None


def _dropped(
    declared: Type, old: Any, new: Any, route: Route, field: Field | None, *, is_optional: bool
) -> Iterator[Dropped]:
    declared = declared.present
    if old == new:
        return
    if declared.kind == "array":
        yield from _dropped_elements(declared.item, old, [] if new is ABSENT else new, route)
    elif declared.kind == "union" and new is not ABSENT and old.keys() != new.keys():
        # Another member is another value, unless it takes the place of a text with nothing.
        kinds = frozenset(_kinds(declared, old, field, is_optional=is_optional))
        if Kind.LABEL in kinds and not any(new.values()):
            yield Dropped(route, old, kinds)
    elif declared.kind == "map" or (isinstance(old, dict) and new is not ABSENT):
        for name, part in old.items():
            inner, later = declared.fields.get(name), ABSENT if new is ABSENT else new.get(name, ABSENT)
            if declared.kind == "map" and later is ABSENT:
                yield Dropped((*route, name), part, frozenset([Kind.SUBSTANCE]))
            elif below := declared.at((name,)):
                optional = is_optional or _is_optional(inner)
                yield from _dropped(below, part, later, (*route, name), inner, is_optional=optional)
    elif new is ABSENT and old is not False and not (field and old == field.default):
        kinds = frozenset(_kinds(declared, old, field, is_optional=is_optional))
        if kinds:
            yield Dropped(route, old, kinds)


def _dropped_elements(declared: Type, old: list[Any], new: list[Any], route: Route) -> Iterator[Dropped]:
    for place, new_place in enumerate(Successors(new, _key).places_of(old)):
        element, successor = old[place], ABSENT if new_place is None else new[new_place]
        if element == successor:
            continue
        step = Element(*(identity(element) or (None, str(place))))
        if successor is ABSENT:
            yield Dropped((*route, step), element, frozenset([Kind.SUBSTANCE]))
        elif declared.present.kind == "record":
            yield from _dropped(declared, element, successor, (*route, step), None, is_optional=True)


def _key(element: Any) -> Hashable:
    """Between releases, an owner whose role changes is the same owner."""
    return element["owner"] if isinstance(element, dict) and "owner" in element else identity(element)


class _Moves:
    """Finds what has only moved to another field, as from `inputDatasets` to `inputDatasetEdges`."""

    def __init__(self, old: Content, new: Content) -> None:
        self._edge_types: dict[Hashable, set[str]] = defaultdict(set)  # by the field that draws them
        self._lineage_fields: set[Hashable] = set()
        self._edges: dict[str, set[tuple[str, str]]] = defaultdict(set)  # field and type, by their target
        for relationship in old.aspect.relationships:
            field = relationship.path[0]
            self._edge_types[field].add(relationship.name)
            if relationship.is_lineage:
                self._lineage_fields.add(field)
            for target in relationship.targets.values(new.value):
                self._edges[target].add((field, relationship.name))
        self._arrivals: dict[str, set[str]] = defaultdict(set)  # the fields that a text is new to
        for field, part in new.value.items():
            if part != old.value.get(field):
                for text in set(_texts(part)).difference(_texts(old.value.get(field))):
                    self._arrivals[text].add(field)

    def explain(self, dropped: Dropped) -> bool:
        field = dropped.route[0]
        return any(self._new_homes(name, field) - {field} for name in _names_of(dropped))

    def _new_homes(self, name: str, field: Hashable) -> set[str]:
        edges = self._edges[name]
        with_same_edge = {holder for holder, edge_type in edges if edge_type in self._edge_types[field]}
        if field in self._lineage_fields:  # an input that becomes an output is another edge
            return with_same_edge
        with_lineage = {holder for holder, _ in edges if holder in self._lineage_fields}
        return with_same_edge | with_lineage | self._arrivals[name]


def _names_of(dropped: Dropped) -> list[str]:
    """The texts by which a value would be known in another field: itself, its URN, or its key in a map."""
    if len(dropped.route) > 2:  # a part of an element
        return []
    if isinstance(dropped.value, str):
        return [dropped.value]
    if dropped.target:
        return [dropped.target]
    return [step for step in dropped.route[1:] if isinstance(step, str)]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
