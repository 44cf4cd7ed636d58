"""Works out what information an aspect's value has, and how much of it the next value drops.

All of this is read from DataHub's schema, so it works for every aspect.
"""

import enum
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache
from typing import Any, NamedTuple

from gate.checks.losses.elements import ElementMatcher, element_key, find_key_field, is_urn
from gate.checks.upgrade.edits import DERIVED_FIELDS, list_column_links
from gate.checks.upgrade.fields import Element, FieldChange, Route
from gate.model.schema import urns
from gate.model.schema.types import Aspect, Field, Type
from gate.model.server.patch.layouts import FINE_GRAINED
from gate.model.server.store import Value
from gate.values import ABSENT, is_blank

_V2_PATH_MARKER = "[version="
_NAME_FIELDS = ("name", "title", "displayName", "qualifiedName")
_POINT_KEY_FIELDS = ("timestampMillis", "eventGranularity", "partitionSpec", "messageId")


class PartKind(enum.Enum):
    """How much a part of a value matters to its aspect."""

    FRAME = enum.auto()  # a flag, number or reference that the schema requires
    LABEL = enum.auto()  # the entity's name, or a text that the schema requires
    TIME = enum.auto()
    DETAIL = enum.auto()  # an optional flag, number or reference
    SUBSTANCE = enum.auto()  # an element of a list or a map, or an optional text


class DroppedPart(NamedTuple):
    """An element, or a field's value, that a later value of the aspect lacks."""

    route: Route
    value: Any
    kinds: frozenset[PartKind]

    @property
    def path(self) -> str:
        """Return the part's place in the aspect, such as `fields[fieldPath="id"].description`."""
        return FieldChange(self.route, self.value, ABSENT).path.removeprefix("$").removeprefix(".")

    @property
    def target(self) -> str | None:
        """Return the URN that the value is, or that identifies it in its array, if there is one."""
        key = self.value.get(find_key_field(self.value)) if isinstance(self.value, dict) else self.value
        return str(key) if is_urn(key) else None


class AspectContent:
    """An aspect's value, reduced to its information.

    Blanks, empty lists and maps, audit stamps and the fields that the server derives are removed. Columns
    go by their plain names, and column lineage by the pairs that it links.
    """

    def __init__(self, aspect: Aspect, value: Value | None) -> None:
        self.aspect = aspect
        stated = {name: part for name, part in (value or {}).items() if name not in DERIVED_FIELDS}
        if aspect.timeseries:
            stated = {name: part for name, part in stated.items() if name not in _POINT_KEY_FIELDS}
        # Once a deprecation is withdrawn, its note has no meaning any more.
        self._is_undeprecated = stated.get("deprecated") is False
        content = ABSENT if self._is_undeprecated else _strip_empty_parts(aspect.type, stated)
        self.value: Value = {} if content is ABSENT else content
        if FINE_GRAINED in self.value:
            links = list_column_links(self.value.pop(FINE_GRAINED))
            if links:
                self.value[FINE_GRAINED] = links

    def find_dropped(self, later: "AspectContent") -> list[DroppedPart]:
        """Return the fields and elements of this aspect value that the `later` value lacks.

        One that only has another value, or has moved to another field, is not dropped.
        """
        if later._is_undeprecated or self.value == later.value:
            return []
        missing = list(_find_missing(self.aspect.type, self.value, later.value, (), None, is_optional=False))
        if not missing:
            return []
        moves = _MoveDetector(self, later)
        return [part for part in missing if not moves.has_moved(part)]

    def is_emptied_by(self, dropped: list[DroppedPart]) -> bool:
        """Return whether this aspect value, having lost the `dropped` parts, is in effect empty.

        It is if no list, map or optional text other than a name is left. Optional flags, numbers and URNs are
        enough only if no text or element was lost. It is also empty if it lost all its lineage or required
        lists.
        """
        if not dropped:
            return False
        left = set(_classify(self.aspect.type, self.value, None, is_optional=False))
        lost = {kind for part in dropped for kind in part.kinds}
        lost_text_or_element = PartKind.SUBSTANCE in lost or PartKind.LABEL in lost
        if PartKind.SUBSTANCE not in left and (PartKind.DETAIL not in left or lost_text_or_element):
            return True
        lost_fields = {part.route[0] for part in dropped}
        return any(main & lost_fields and main.isdisjoint(self.value) for main in _main_fields(self.aspect))


@cache
def _main_fields(aspect: Aspect) -> list[set[str]]:
    """Return two sets of an aspect's field names: its lineage fields, and those plus required collections.

    An aspect counts as emptied once it loses the content of all the fields in either set.
    """
    lineage = {relationship.path[0] for relationship in aspect.relationships if relationship.is_lineage}
    required = {field.name for field in aspect.type.required if field.type.kind in ("array", "map")}
    # A required list of inputs has an optional successor, which may be used in its place.
    return [lineage, required | lineage]


def _strip_empty_parts(declared: Type, value: Any) -> Any:
    """Return the value without blanks, stamps, empty collections and unknown fields, or ABSENT if empty."""
    declared = declared.present
    if isinstance(value, str):
        return ABSENT if is_blank(value) else _strip_v2_annotations(value)
    if isinstance(value, list) and declared.kind == "array":
        elements = (_strip_empty_parts(declared.item, element) for element in value)
        return [element for element in elements if not _is_empty_element(declared.item, element)] or ABSENT
    if not isinstance(value, dict):
        return value
    if declared.short_name == "AuditStamp" or (declared.short_name == "TimeStamp" and not value.get("time")):
        return ABSENT
    parts = {}
    for name, part in value.items():
        part_type = declared.at((name,))
        if not part_type:
            continue
        stripped = _strip_empty_parts(part_type, part)
        if stripped is not ABSENT:
            parts[name] = stripped
        elif declared.kind == "union" and "." in name:
            parts[name] = {}  # an empty record, such as a column's type, still says something by its name
    return parts or ABSENT


def _is_empty_element(declared: Type, element: Any) -> bool:
    """Return whether an array element is ABSENT, has only a `fieldPath`, or lacks all its required arrays."""
    if not isinstance(element, dict):
        return element is ABSENT
    if element.keys() == {"fieldPath"}:
        return True
    required_lists = [field.name for field in declared.present.required if field.type.kind == "array"]
    return bool(required_lists) and element.keys().isdisjoint(required_lists)


def _strip_v2_annotations(text: str) -> str:
    """Return a column's path or URN without the types that a v2 path spells out, and other texts as is."""
    if _V2_PATH_MARKER not in text:
        return text
    if column := urns.parts_or_none(text, "schemaField", 2):
        return urns.join("schemaField", column[0], urns.column_name(column[1]))
    return urns.column_name(text) or text


def _classify(declared: Type, value: Any, field: Field | None, *, is_optional: bool) -> Iterator[PartKind]:
    """Yield a `PartKind` for each scalar, array, map and timestamp in a value, to rank its importance.

    Collections and optional texts are SUBSTANCE, names and required texts LABEL, and timestamps TIME. Other
    scalars are DETAIL if optional, or else FRAME. `is_optional` is true below any optional field.
    """
    declared = declared.present
    if declared.kind in ("array", "map"):
        yield PartKind.SUBSTANCE
    elif declared.short_name == "TimeStamp":
        yield PartKind.TIME
    elif isinstance(value, dict):
        for name, part in value.items():
            inner = declared.fields.get(name)
            if part_type := declared.at((name,)):
                yield from _classify(part_type, part, inner, is_optional=is_optional or _is_optional(inner))
    elif declared.kind == "string":
        is_name = field is not None and field.name in _NAME_FIELDS
        yield PartKind.SUBSTANCE if is_optional and not is_name else PartKind.LABEL
    else:
        yield PartKind.DETAIL if is_optional else PartKind.FRAME


def _is_optional(field: Field | None) -> bool:
    """Return whether the schema lets a record leave the field out, with no default in its place."""
    return field is not None and field.default is None


def _find_missing(
    declared: Type, old: Any, new: Any, route: Route, field: Field | None, *, is_optional: bool
) -> Iterator[DroppedPart]:
    """Yield each field, map entry and array element of `old` that `new` lacks, at any depth.

    Changed values do not count, nor does a missing `false` or default. Both arguments are values of the
    schema's `field`, at the path `route` in the aspect.
    """
    declared = declared.present
    if old == new:
        return
    if declared.kind == "array":
        yield from _find_missing_elements(declared.item, old, [] if new is ABSENT else new, route)
    elif declared.kind == "union" and new is not ABSENT and old.keys() != new.keys():
        # Another member is a changed value, unless it is empty and takes the place of a text.
        kinds = frozenset(_classify(declared, old, field, is_optional=is_optional))
        if PartKind.LABEL in kinds and not any(new.values()):
            yield DroppedPart(route, old, kinds)
    elif declared.kind == "map" or (isinstance(old, dict) and new is not ABSENT):
        for name, part in old.items():
            later = ABSENT if new is ABSENT else new.get(name, ABSENT)
            if declared.kind == "map" and later is ABSENT:
                yield DroppedPart((*route, name), part, frozenset([PartKind.SUBSTANCE]))
            elif part_type := declared.at((name,)):
                inner = declared.fields.get(name)
                optional = is_optional or _is_optional(inner)
                yield from _find_missing(part_type, part, later, (*route, name), inner, is_optional=optional)
    elif new is ABSENT and old is not False and not (field and old == field.default):
        kinds = frozenset(_classify(declared, old, field, is_optional=is_optional))
        if kinds:
            yield DroppedPart(route, old, kinds)


def _find_missing_elements(
    item_type: Type, old: list[Any], new: list[Any], route: Route
) -> Iterator[DroppedPart]:
    """Yield the elements of an array that its next version lacks, and the missing parts of the others."""
    for position, new_position in enumerate(ElementMatcher(new, _key_across_releases).find_positions(old)):
        element = old[position]
        successor = ABSENT if new_position is None else new[new_position]
        if element == successor:
            continue
        step = Element(*(element_key(element) or (None, str(position))))
        if successor is ABSENT:
            yield DroppedPart((*route, step), element, frozenset([PartKind.SUBSTANCE]))
        elif item_type.present.kind == "record":
            yield from _find_missing(item_type, element, successor, (*route, step), None, is_optional=True)


def _key_across_releases(element: Any) -> Hashable:
    """Return an array element's key, such that an owner whose role changes is still the same owner."""
    return element["owner"] if isinstance(element, dict) and "owner" in element else element_key(element)


class _MoveDetector:
    """Recognises parts that only moved to another field, as from `inputDatasets` to `inputDatasetEdges`."""

    def __init__(self, old: AspectContent, new: AspectContent) -> None:
        self._edge_types_by_field: dict[Hashable, set[str]] = defaultdict(set)
        self._lineage_fields: set[Hashable] = set()
        self._edges_by_target: dict[str, set[tuple[str, str]]] = defaultdict(set)  # each as field and type
        for relationship in old.aspect.relationships:
            field = relationship.path[0]
            self._edge_types_by_field[field].add(relationship.name)
            if relationship.is_lineage:
                self._lineage_fields.add(field)
            for target in relationship.targets.values(new.value):
                self._edges_by_target[target].add((field, relationship.name))
        self._fields_gaining_text: dict[str, set[str]] = defaultdict(set)
        for field, part in new.value.items():
            if part != old.value.get(field):
                for text in set(_all_strings(part)).difference(_all_strings(old.value.get(field))):
                    self._fields_gaining_text[text].add(field)

    def has_moved(self, part: DroppedPart) -> bool:
        """Return whether a value that is gone from one top-level field of an aspect is now in another.

        An example is a URN that moves from `inputDatasets` to `inputDatasetEdges`.
        """
        field = part.route[0]
        return any(self._find_new_fields(text, field) - {field} for text in _identifying_texts(part))

    def _find_new_fields(self, text: str, old_field: Hashable) -> set[str]:
        """Return the top-level fields of the new aspect value to which a string may have moved.

        Those are the fields in which it draws the same type of edge as in `old_field`. Unless that is a
        lineage field, so are those in which it draws lineage, and those that newly contain it.
        """
        edges = self._edges_by_target[text]
        old_types = self._edge_types_by_field[old_field]
        with_same_edge = {field for field, edge_type in edges if edge_type in old_types}
        if old_field in self._lineage_fields:  # an input that becomes an output is another edge
            return with_same_edge
        with_lineage = {field for field, _ in edges if field in self._lineage_fields}
        return with_same_edge | with_lineage | self._fields_gaining_text[text]


def _identifying_texts(part: DroppedPart) -> list[str]:
    """Return the string by which to look for a dropped value in other fields, as a list of one or none.

    It is the value itself, or else its URN, or else its map key. A value nested inside an element has none.
    """
    if len(part.route) > 2:  # it is inside an element
        return []
    if isinstance(part.value, str):
        return [part.value]
    if part.target:
        return [part.target]
    return [step for step in part.route[1:] if isinstance(step, str)]


def _all_strings(value: Any) -> Iterator[str]:
    """Yield every string in a JSON value, at any depth, except the keys of objects."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        parts = value.values() if isinstance(value, dict) else value
        for part in parts:
            yield from _all_strings(part)
