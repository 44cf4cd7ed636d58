"""The search index: which fields an entity has in it, and how one criterion of a filter tests them.

The fields come from the `@Searchable` annotations of the schema. No index is built: a field is read from the
store when a filter asks for it.
"""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

from gate.model.schema import urns
from gate.model.schema.types import Path, Schema
from gate.model.server.store import Store, Value
from gate.values import values_at

T = TypeVar("T")  # what is filtered: a URN, an edge or a point
FieldReader = Callable[[T], Sequence[Any]]  # returns the values that an item has in one field
Predicate = Callable[[T], bool]
ErrorFactory = Callable[[str], Exception]  # makes the error for something that is not modelled
_Comparison = Callable[[Any, str], bool]  # takes an indexed value and one of the filter's values

# A filter on one of these fields also looks at the others.
_RELATED_FIELDS = {
    "tags": ("fieldTags", "editedFieldTags"),
    "glossaryTerms": ("fieldGlossaryTerms", "editedFieldGlossaryTerms"),
    "fieldTags": ("editedFieldTags",),
    "fieldGlossaryTerms": ("editedFieldGlossaryTerms",),
    "fieldDescriptions": ("editedFieldDescriptions",),
    "description": ("editedDescription",),
    "origin": ("env",),
    "env": ("origin",),
}
_PROPERTY_PREFIX = "structuredProperties."


class FieldSource(NamedTuple):
    """Says how one aspect feeds a field of the search index."""

    aspect: str
    read: Callable[[Any], list[Any]]  # takes the aspect's value, and returns the field's values
    is_analysed: bool  # The field is split into words, so a search text need not match the whole value.


class SearchFields:
    """Reads the fields that the search index has for each entity."""

    def __init__(self, store: Store, schema: Schema, not_modelled: ErrorFactory) -> None:
        self._store = store
        self._sources = list_field_sources(schema)
        self._not_modelled = not_modelled

    def reader(self, name: str) -> FieldReader[str]:
        """Return a function from an entity's URN to its values in the search index field `name`.

        Raise an error if this model of the index does not have the field.
        """
        if name == "urn":
            return lambda urn: [urn]
        if name == "_entityType":
            return lambda urn: _list_type_spellings(urns.entity_type(urn))
        if name.startswith(_PROPERTY_PREFIX):
            return partial(self._read_structured_property, name.removeprefix(_PROPERTY_PREFIX))
        if name not in self._sources:
            raise self._not_modelled(f"the search field `{name}`")
        sources = [
            source for field in (name, *_RELATED_FIELDS.get(name, ())) for source in self._sources[field]
        ]
        return partial(self._read_browse_path if name == "browsePathV2" else self._read_field, sources)

    def indexed(self, urn: str, aspect: str) -> Value | None:
        """Return the latest value of an aspect that the search index took, or None."""
        row = self._store.row(urn, aspect)
        while row and not row.searchable:
            row = row.earlier
        return row.value if row else None

    def _read_field(self, sources: list[FieldSource], urn: str) -> list[Any]:
        """Return the values that an entity's aspects feed into one field."""
        found: list[Any] = []
        for source in sources:
            value = self.indexed(urn, source.aspect)
            if value is not None:
                found += source.read(value)
        return found

    def _read_browse_path(self, sources: list[FieldSource], urn: str) -> list[str]:
        """Return an entity's browse path as the one text that the index makes of its steps."""
        steps = self._read_field(sources, urn)
        return ["".join(f"\u241f{step}" for step in steps)] if steps else []

    def _read_structured_property(self, property_id: str, urn: str) -> list[Any]:
        """Return an entity's values of one structured property, without their union tags."""
        property_urn = urns.join("structuredProperty", property_id)
        found: list[Any] = []
        for assignment in (self.indexed(urn, "structuredProperties") or {}).get("properties", ()):
            if assignment["propertyUrn"] == property_urn:
                found += [value for union in assignment["values"] for value in union.values()]
        return found


@cache
def _list_type_spellings(entity_type: str) -> list[str]:
    """Return the usual spellings of an entity type. The server ignores case and underscores in the name."""
    words = re.sub("(?=[A-Z])", "_", entity_type.replace("corpuser", "corpUser")).upper()
    joined = words.replace("DATA_HUB_", "DATAHUB_").replace("ML_", "ML")
    return [entity_type, entity_type.lower(), entity_type.upper(), words, words.lower(), joined]


@cache
def list_field_sources(schema: Schema) -> dict[str, list[FieldSource]]:
    """Return the aspects that feed each field of the search index, by the field's name."""
    sources = defaultdict(list)
    for aspect in schema.aspects.values():
        for path, annotation in aspect.annotated("Searchable").items():
            name = annotation.get("fieldName") or next(step for step in reversed(path) if step != "*")
            is_analysed = annotation.get("fieldType") not in ("KEYWORD", "BOOLEAN")
            for alias in (name, *annotation.get("fieldNameAliases", ())):
                sources[alias].append(FieldSource(aspect.name, partial(_read_values, path), is_analysed))
            for key, read in (("hasValuesFieldName", _read_has_values), ("numValuesFieldName", _read_count)):
                if key in annotation:
                    sources[annotation[key]].append(FieldSource(aspect.name, partial(read, path), False))
    return dict(sources)


def _read_values(path: Path, value: Any) -> list[Any]:
    """Return what the index takes from one path of an aspect. A map's entries are indexed as `key=value`."""
    found: list[Any] = []
    for _, item in values_at(value, path[:-1] if path[-1] == "*" else path):
        if isinstance(item, dict):
            found += (f"{key}={entry}" for key, entry in item.items())
        else:
            found += item if isinstance(item, list) else [item]
    return found


def _read_has_values(path: Path, value: Any) -> list[Any]:
    """Return `[True]` if an aspect has anything but empty strings at a path, or else `[False]`.

    That is the value of a search field such as `hasTags`.
    """
    return [any(found != "" for found in _read_values(path, value))]


def _read_count(path: Path, value: Any) -> list[Any]:
    """Return the number of values that an aspect has at a path, in a list of one, as a search field."""
    return [len(_read_values(path, value))]


def as_text(value: Any) -> str:
    """Return an indexed value as a filter spells it, which for a boolean is in lower case."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _compare_by_type(compare: Callable[[Any, Any], bool]) -> _Comparison:
    """Return a comparison that treats an indexed number as a number, and anything else as text."""

    def comparison(found: Any, wanted: str) -> bool:
        if type(found) not in (int, float):
            return compare(as_text(found), wanted)
        return compare(found, int(wanted) if wanted.isdecimal() else float(wanted))

    return comparison


def _compare_ignoring_case(compare: Callable[[str, str], bool]) -> _Comparison:
    """Return a comparison that treats both sides as text in lower case."""
    return lambda found, wanted: compare(as_text(found).lower(), wanted.lower())


_CONDITIONS = {
    "EQUAL": _compare_by_type(operator.eq),
    "IN": _compare_by_type(operator.eq),
    "GREATER_THAN": _compare_by_type(operator.gt),
    "GREATER_THAN_OR_EQUAL_TO": _compare_by_type(operator.ge),
    "LESS_THAN": _compare_by_type(operator.lt),
    "LESS_THAN_OR_EQUAL_TO": _compare_by_type(operator.le),
    "IEQUAL": _compare_ignoring_case(operator.eq),
    "CONTAIN": _compare_ignoring_case(operator.contains),
    "START_WITH": _compare_ignoring_case(str.startswith),
    "END_WITH": _compare_ignoring_case(str.endswith),
}


def strip_keyword_suffix(name: str) -> str:
    """Return a field's name without `.keyword`, which names the same values."""
    return name.removesuffix(".keyword")


def compile_criterion(
    criterion: Mapping[str, Any], get_reader: Callable[[str], FieldReader[T]], not_modelled: ErrorFactory
) -> Predicate[T]:
    """Return a function that tests whether an item satisfies one criterion of a filter.

    `get_reader` takes a field's name, and returns the function that reads an item's values in that field.
    """
    read = get_reader(strip_keyword_suffix(criterion["field"]))
    negated = bool(criterion.get("negated"))
    condition = criterion.get("condition") or "EQUAL"
    if condition in ("EXISTS", "IS_NULL"):
        must_exist = (condition == "EXISTS") != negated
        return lambda item: bool(read(item)) == must_exist
    if condition not in _CONDITIONS:
        raise not_modelled(f"the filter condition `{condition}`")
    wanted_values = criterion.get("values") or ([criterion["value"]] if criterion.get("value") else [])
    if not wanted_values:
        raise not_modelled(f"a filter on `{criterion['field']}` without a value")
    wanted_texts = {wanted for wanted in wanted_values if isinstance(wanted, str)}

    def compare(found: Any, wanted: str) -> bool:
        try:
            return _CONDITIONS[condition](found, wanted)
        except ValueError:
            raise not_modelled(f"comparing a number with `{wanted}`") from None

    def matches(found: Any) -> bool:
        if condition in ("EQUAL", "IN") and isinstance(found, str):
            return found in wanted_texts  # A set, because the filter may name thousands of URNs.
        return any(compare(found, wanted) for wanted in wanted_values)

    return lambda item: any(map(matches, read(item))) != negated
