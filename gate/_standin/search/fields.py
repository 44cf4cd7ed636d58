"""Which fields of the search index an aspect feeds, as its `@Searchable` annotations say."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from gate._schema.types import Path, Schema
from gate._values import values_at


class Source(NamedTuple):
    aspect: str
    read: Callable[[Any], list[Any]]  # from the aspect's value
    is_analysed: bool  # split into words, so that a search text matches more than the whole value


@cache
def sources(schema: Schema) -> dict[str, list[Source]]:
    """By the name of the index's field."""
    found = defaultdict(list)
    for aspect in schema.aspects.values():
        for path, annotation in aspect.annotated("Searchable").items():
            name = annotation.get("fieldName") or next(step for step in reversed(path) if step != "*")
            is_analysed = annotation.get("fieldType") not in ("KEYWORD", "BOOLEAN")
            for alias in (name, *annotation.get("fieldNameAliases", ())):
                found[alias].append(Source(aspect.name, partial(_values, path), is_analysed))
            for key, read in (("hasValuesFieldName", _has_values), ("numValuesFieldName", _count)):
                if key in annotation:
                    found[annotation[key]].append(Source(aspect.name, partial(read, path), False))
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
