"""Columns that are named, by URN or by path, and that their dataset's schema lacks."""

import enum
from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import Any
from urllib.parse import unquote

from gate.checks.advice.subject import FinalValues, about
from gate.findings import Code, Finding
from gate.model.schema import urns
from gate.model.schema.finder import Finder
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect, Field, Type
from gate.values import PathSteps

_COLUMN = f"{urns.PREFIX}schemaField:"
_PATHS = Finder([("fields", "*", "fieldPath")])
_PATH_FIELDS = {"fieldPath", "primaryKeys", "currentFieldPath", "currentFieldPaths"}
# Fields that name a column of another dataset, and the field above them that names this dataset.
_FOREIGN_FIELDS = {"parentField": "parentDataset", "sourceField": "source", "destinationField": "destination"}
_DEFINING_RECORDS = {"SchemaField", "SchemaFieldKey", "BusinessAttributeInfo"}


class _Match(enum.Enum):
    """How DataHub looks a column up."""

    EXACTLY = enum.auto()  # descriptions
    IN_ANY_VERSION = enum.auto()  # of the path's notation
    IN_ANY_CASE = enum.auto()  # statistics


class _Columns:
    def __init__(self, subject: FinalValues, dataset: str) -> None:
        self._dataset = dataset
        found = _PATHS.values(subject.value(dataset, "schemaMetadata"))
        self._paths = {path for path in found if type(path) is str}

    @cached_property
    def _names(self) -> set[str]:
        return set(map(_name, self._paths))

    @cached_property
    def _folded(self) -> dict[str, str]:
        return {_name(path).lower(): path for path in sorted(self._paths)}

    def lack(self, path: str, match: _Match = _Match.IN_ANY_VERSION) -> str | None:
        """The complaint about a path, if the dataset has a schema and the path is not in it."""
        if not self._paths or path in self._paths:
            return None
        name = _name(path)
        if match is not _Match.EXACTLY and name in self._names:
            return None
        if (near := self._folded.get(name.lower())) and match is _Match.IN_ANY_CASE:
            return None
        hint = f"; did you mean `{near if match is _Match.EXACTLY else _name(near)}`?" if near else ""
        return f"the schema of {self._dataset} has no column `{name}`{hint}"


def _name(path: str) -> str:
    return urns.column_name(unquote(path))


def unknown_column_urns(subject: FinalValues) -> Iterator[Finding]:
    columns = cache(partial(_Columns, subject))
    complaints = {}
    for urn in subject.named.union(subject.entities):
        parts = urn.startswith(_COLUMN) and urns.parts_or_none(urn, "schemaField", 2)
        if parts and (complaint := columns(parts[0]).lack(parts[1])):
            complaints[urn] = complaint
    for write, located in subject.naming(complaints):
        for urn, steps in {urn: steps for steps, urn in reversed(located) if urn != write.urn}.items():
            yield about(Code.COLUMN_NOT_IN_SCHEMA, write, complaints[urn], steps, urn)
    for urn in sorted(complaints.keys() & subject.entities.keys()):
        if not subject.is_removed(urn):
            yield subject.about_entity(Code.COLUMN_NOT_IN_SCHEMA, urn, complaints[urn], urn)


def unknown_column_paths(subject: FinalValues) -> Iterator[Finding]:
    columns = cache(partial(_Columns, subject))
    for aspect in subject.aspects:
        finder = aspect.find(_names_a_column)
        for write in subject.writes(aspect.name) if finder else ():
            seen = set()
            for steps, path in _paths(finder, write.value):
                dataset = _dataset_of(write, steps)
                complaint = columns(dataset).lack(path, _match(aspect, write.value, steps))
                if complaint and (dataset, path) not in seen:
                    seen.add((dataset, path))
                    yield about(Code.COLUMN_NOT_IN_SCHEMA, write, complaint, steps, path)


def _names_a_column(record: Type, field: Field) -> bool:
    if record.short_name in _DEFINING_RECORDS or field.type.present.kind not in ("string", "array"):
        return False
    is_spec = field.name == "path" and record.short_name.endswith("FieldSpec")
    return is_spec or field.name in _PATH_FIELDS or field.name in _FOREIGN_FIELDS


def _paths(finder: Finder, value: Any) -> Iterator[tuple[PathSteps, str]]:
    for steps, found in finder.located(value):
        if type(found) is str:
            yield steps, found
        elif type(found) is list:
            yield from (((*steps, index), path) for index, path in enumerate(found) if type(path) is str)


def _dataset_of(write: Proposal, steps: PathSteps) -> str:
    """The nearest one that is named on the way to a path, as an assertion's is; else the aspect's own."""
    dataset, here = write.urn, write.value
    field = _FOREIGN_FIELDS.get(str(steps[-1]), "entity")
    for step in steps:
        if type(here) is dict and type(here.get(field)) is str:
            dataset = here[field]
        here = here[step]
    return dataset


def _match(aspect: Aspect, value: Any, steps: PathSteps) -> _Match:
    if aspect.timeseries:
        return _Match.IN_ANY_CASE
    described = aspect.name == "editableSchemaMetadata" and value[steps[0]][steps[1]].get("description")
    return _Match.EXACTLY if described else _Match.IN_ANY_VERSION
