"""Which fields of the search index an aspect feeds, as its `@Searchable` annotations say."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from gate.model.schema import urns
from gate.model.schema.types import Path, Schema
from gate.model.server.search.criteria import Reader, Unknown
from gate.model.server.store import Store, Value
from gate.values import values_at

# A filter on one of these also looks at the others.
_ALSO = {
    "tags": ("fieldTags", "editedFieldTags"),
    "glossaryTerms": ("fieldGlossaryTerms", "editedFieldGlossaryTerms"),
    "fieldTags": ("editedFieldTags",),
    "fieldGlossaryTerms": ("editedFieldGlossaryTerms",),
    "fieldDescriptions": ("editedFieldDescriptions",),
    "description": ("editedDescription",),
    "origin": ("env",),
    "env": ("origin",),
}
_PROPERTY = "structuredProperties."


class FieldSource(NamedTuple):
    aspect: str
    read: Callable[[Any], list[Any]]  # from the aspect's value
    is_analysed: bool  # split into words, so that a search text matches more than the whole value


class Fields:
    def __init__(self, store: Store, schema: Schema, unknown: Unknown) -> None:
        self._store, self._sources, self._unknown = store, sources(schema), unknown

    def reader(self, name: str) -> Reader[str]:
        if name == "urn":
            return lambda urn: [urn]
        if name == "_entityType":
            return lambda urn: _spellings(urns.entity_type(urn))
        if name.startswith(_PROPERTY):
            return lambda urn: self._property(urn, urns.join("structuredProperty", name[len(_PROPERTY) :]))
        if name not in self._sources:
            raise self._unknown(f"the search field `{name}`")
        feeding = [source for each in (name, *_ALSO.get(name, ())) for source in self._sources[each]]

        def read(urn: str) -> list[Any]:
            values = ((source, self.indexed(urn, source.aspect)) for source in feeding)
            return [found for source, value in values if value is not None for found in source.read(value)]

        if name == "browsePathV2":  # indexed as one text
            return lambda urn: ["".join(f"\u241f{step}" for step in steps)] if (steps := read(urn)) else []
        return read

    def indexed(self, urn: str, aspect: str) -> Value | None:
        row = self._store.row(urn, aspect)
        while row and not row.searchable:
            row = row.earlier
        return row.value if row else None

    def _property(self, urn: str, wanted: str) -> list[Any]:
        assigned = (self.indexed(urn, "structuredProperties") or {}).get("properties", ())
        tagged = [value for each in assigned if each["propertyUrn"] == wanted for value in each["values"]]
        return [value for union in tagged for value in union.values()]


@cache
def _spellings(entity_type: str) -> list[str]:
    """The server matches a type's name without its underscores and in any case. These are the usual ones."""
    words = re.sub("(?=[A-Z])", "_", entity_type.replace("corpuser", "corpUser")).upper()
    joined = words.replace("DATA_HUB_", "DATAHUB_").replace("ML_", "ML")
    return [entity_type, entity_type.lower(), entity_type.upper(), words, words.lower(), joined]


@cache
def sources(schema: Schema) -> dict[str, list[FieldSource]]:
    """By the name of the index's field."""
    found = defaultdict(list)
    for aspect in schema.aspects.values():
        for path, annotation in aspect.annotated("Searchable").items():
            name = annotation.get("fieldName") or next(step for step in reversed(path) if step != "*")
            is_analysed = annotation.get("fieldType") not in ("KEYWORD", "BOOLEAN")
            for alias in (name, *annotation.get("fieldNameAliases", ())):
                found[alias].append(FieldSource(aspect.name, partial(_values, path), is_analysed))
            for key, read in (("hasValuesFieldName", _has_values), ("numValuesFieldName", _count)):
                if key in annotation:
                    found[annotation[key]].append(FieldSource(aspect.name, partial(read, path), False))
    return dict(found)


def _values(path: Path, value: Any) -> list[Any]:
    """A map is indexed as `key=value`."""
    found: list[Any] = []
    for _, item in values_at(value, path[:-1] if path[-1] == "*" else path):
        if isinstance(item, dict):
            found += (f"{key}={entry}" for key, entry in item.items())
        else:
            found += item if isinstance(item, list) else [item]
    return found


def _has_values(path: Path, value: Any) -> list[Any]:
    return [any(found != "" for found in _values(path, value))]


def _count(path: Path, value: Any) -> list[Any]:
    return [len(_values(path, value))]
