"""Rules about columns that the metadata names, by URN or by path, and that their dataset's schema lacks."""

import enum
from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import Any
from urllib.parse import unquote

from gate.checks.advice.final_values import FinalValues, warn
from gate.findings import Code, Finding
from gate.model.schema import urns
from gate.model.schema.finder import Finder
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect, Field, Type
from gate.values import PathSteps

_COLUMN_PREFIX = f"{urns.PREFIX}schemaField:"
_SCHEMA_PATHS = Finder([("fields", "*", "fieldPath")])
_PATH_FIELDS = {"fieldPath", "primaryKeys", "currentFieldPath", "currentFieldPaths"}
# Fields that name a column of another dataset, each with the enclosing field that names that dataset.
_FOREIGN_FIELDS = {"parentField": "parentDataset", "sourceField": "source", "destinationField": "destination"}
# Records in which a path defines a column, and does not refer to one.
_DEFINING_RECORDS = {"SchemaField", "SchemaFieldKey", "BusinessAttributeInfo"}


class _Match(enum.Enum):
    """How strictly DataHub compares a column's path with the paths of the schema."""

    EXACTLY = enum.auto()  # for descriptions
    IN_ANY_VERSION = enum.auto()  # the v1 and v2 notations of a path are the same column
    IN_ANY_CASE = enum.auto()  # for statistics, where letter case is ignored as well


class _DatasetColumns:
    """The columns in one dataset's `schemaMetadata`."""

    def __init__(self, final: FinalValues, dataset: str) -> None:
        self._dataset = dataset
        found = _SCHEMA_PATHS.values(final.value(dataset, "schemaMetadata"))
        self._paths = {path for path in found if type(path) is str}

    @cached_property
    def _plain_names(self) -> set[str]:
        """Return the schema's field paths without percent escapes and v2 type annotations."""
        return set(map(_plain_name, self._paths))

    @cached_property
    def _paths_by_lowercase_name(self) -> dict[str, str]:
        """Map each column's name, in lower case and without v2 annotations, to its field path."""
        return {_plain_name(path).lower(): path for path in sorted(self._paths)}

    def describe_if_missing(self, path: str, match: _Match = _Match.IN_ANY_VERSION) -> str | None:
        """Return a message if the dataset has a schema that lacks the column `path`, or else None.

        `match` says whether v2 annotations and letter case may differ. The message suggests a similar column.
        """
        if not self._paths or path in self._paths:
            return None
        name = _plain_name(path)
        if match is not _Match.EXACTLY and name in self._plain_names:
            return None
        message = f"the schema of {self._dataset} has no column `{name}`"
        similar = self._paths_by_lowercase_name.get(name.lower())
        if not similar:
            return message
        if match is _Match.IN_ANY_CASE:
            return None
        suggestion = similar if match is _Match.EXACTLY else _plain_name(similar)
        return f"{message}; did you mean `{suggestion}`?"


def _plain_name(path: str) -> str:
    """Return a column's path without percent escapes and without the type annotations of a v2 path."""
    return urns.column_name(unquote(path))


def find_unknown_column_urns(final: FinalValues) -> Iterator[Finding]:
    """Warn of `schemaField` URNs whose column is not in the schema of their dataset."""
    columns_of = cache(partial(_DatasetColumns, final))
    messages = {}
    for urn in final.referenced_urns.union(final.entities):
        key = urn.startswith(_COLUMN_PREFIX) and urns.parts_or_none(urn, "schemaField", 2)
        if key:
            dataset, path = key
            if message := columns_of(dataset).describe_if_missing(path):
                messages[urn] = message
    for write, references in final.locate_references(messages):
        first_places = {urn: steps for steps, urn in reversed(references) if urn != write.urn}
        for urn, steps in first_places.items():
            message = messages[urn]
            if steps[0] == "fineGrainedLineages":
                message += f"{'' if message.endswith('?') else '.'} DataHub's lineage graph hides this edge"
            yield warn(Code.COLUMN_NOT_IN_SCHEMA, write, message, steps, urn)
    for urn in sorted(messages.keys() & final.entities.keys()):
        if not final.is_soft_deleted(urn):
            yield final.warn_about_entity(Code.COLUMN_NOT_IN_SCHEMA, urn, messages[urn], urn)


def find_unknown_column_paths(final: FinalValues) -> Iterator[Finding]:
    """Warn of column paths, such as those in `primaryKeys`, that are not in the schema of their dataset."""
    columns_of = cache(partial(_DatasetColumns, final))
    for aspect in final.aspects:
        finder = aspect.find(_refers_to_column)
        if not finder:
            continue
        for write in final.writes(aspect.name):
            reported = set()
            for steps, path in _locate_paths(finder, write.value):
                dataset = _dataset_of_column(write, steps)
                match = _required_match(aspect, write.value, steps)
                message = columns_of(dataset).describe_if_missing(path, match)
                if message and (dataset, path) not in reported:
                    reported.add((dataset, path))
                    yield warn(Code.COLUMN_NOT_IN_SCHEMA, write, message, steps, path)


def _refers_to_column(record: Type, field: Field) -> bool:
    """Return whether a field of DataHub's model contains the path of a column that is defined elsewhere."""
    if record.short_name in _DEFINING_RECORDS or field.type.present.kind not in ("string", "array"):
        return False
    is_spec = field.name == "path" and record.short_name.endswith("FieldSpec")
    return is_spec or field.name in _PATH_FIELDS or field.name in _FOREIGN_FIELDS


def _locate_paths(finder: Finder, value: Any) -> Iterator[tuple[PathSteps, str]]:
    """Yield each column path in the fields that `finder` selects, after the JSON steps that lead to it.

    Such a field may hold one column path or an array of them.
    """
    for steps, found in finder.located(value):
        if type(found) is str:
            yield steps, found
        elif type(found) is list:
            for index, path in enumerate(found):
                if type(path) is str:
                    yield (*steps, index), path


def _dataset_of_column(write: Proposal, steps: PathSteps) -> str:
    """Return the URN of the dataset to which the column path at `steps` belongs.

    That is the dataset named by the nearest enclosing record, as in an assertion, or else the written entity.
    """
    dataset = write.urn
    field = _FOREIGN_FIELDS.get(str(steps[-1]), "entity")
    here = write.value
    for step in steps:
        if type(here) is dict and type(here.get(field)) is str:
            dataset = here[field]
        here = here[step]
    return dataset


def _required_match(aspect: Aspect, value: Any, steps: PathSteps) -> _Match:
    """Return how closely the column path at `steps` must match the schema for DataHub to find it.

    A timeseries ignores letter case, and an `editableSchemaMetadata` entry with a description must match
    exactly. Elsewhere the v1 and v2 notations of a path are the same.
    """
    if aspect.timeseries:
        return _Match.IN_ANY_CASE
    if aspect.name == "editableSchemaMetadata" and value[steps[0]][steps[1]].get("description"):
        return _Match.EXACTLY
    return _Match.IN_ANY_VERSION
