"""Holds a dataset's schema to what a schema object promises of its columns."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from gate._contracts.catalog import Column, Dataset, short_name
from gate._contracts.documents import Section
from gate._contracts.measures import quality_rules
from gate._contracts.outcomes import MET, Outcome, Rule, broken, unmeasured
from gate._text import did_you_mean

SCHEMA = "schemaMetadata"

# DataHub's kinds of type are coarser than the standard's, and connectors disagree on dates and times.
KINDS = {
    "string": ("String", "Enum", "Bytes", "Fixed"),
    "number": ("Number",),
    "integer": ("Number",),
    "boolean": ("Boolean",),
    "date": ("Date", "Time"),
    "timestamp": ("Time", "Date"),
    "time": ("Time", "Date"),
    "object": ("Record", "Map"),
    "array": ("Array",),
}
_FRACTIONAL = re.compile(r"(?i)float|double|real|money")
_DECIMAL = re.compile(r"(?i)(?:decimal|numeric|number)\d*(?:\(\D*(\d+)(?:,\D*(\d+))?)?")  # precision, scale
_MOST_TO_SEARCH = 2000  # for a near name, which takes a pass over every column


def physical_name(element: Mapping[str, Any]) -> str:
    return str(element.get("physicalName") or element["name"])


def column_rules(table: Section, dataset: Dataset) -> Iterator[Rule]:
    promised = list(_flattened(table, ""))
    missing = {name for name, _, _ in promised if not dataset.column(name)}
    for name, element, is_item in promised:
        column, label = dataset.column(name), f"{name}[]" if is_item else name
        if not is_item:
            outcome = MET if column else _missing(name, dataset, missing)
            yield Rule(f"column/{name}", name, element.line, outcome)
        for key, measure in _MEASURES.items():
            if not (promise := element.get(key)) or (is_item and promise == "object"):
                continue
            if column is None:
                outcome = Outcome("failed")
            elif (is_item and key != "classification") or column.stored is None:
                outcome = unmeasured(f"`{key}` of `{label}`", "the schema has no field of its own for it")
            else:
                outcome = measure(promise, column, dataset) or unmeasured(f"`{key}` of `{label}`")
            yield Rule(f"{key}/{label}", promise, element.line_of(key), outcome)
        yield from quality_rules(element, dataset, label)
    if key_columns := {name: element for name, element, _ in promised if element.get("primaryKey")}:
        line = next(iter(key_columns.values())).line_of("primaryKey")
        yield Rule("primaryKey", sorted(key_columns), line, _primary_key(list(key_columns), dataset))


def _flattened(parent: Section, name: str) -> Iterator[tuple[str, Section, bool]]:
    """Each property under its dotted name. As in a field path, an array's items share the array's name."""
    for element in parent.get("properties", ()):
        inner = f"{name}.{physical_name(element)}" if name else physical_name(element)
        yield inner, element, False
        yield from _flattened(element, inner)
    if "items" in parent:
        yield name, parent["items"], True
        yield from _flattened(parent["items"], name)


def _missing(name: str, dataset: Dataset, missing: set[str]) -> Outcome:
    if not dataset.columns:
        return broken(f"the column `{name}` is missing: the dataset has no schema", SCHEMA)
    near = (
        did_you_mean(name, dataset.columns) if len(missing) * len(dataset.columns) < _MOST_TO_SEARCH else ""
    )
    return broken(f"the column `{name}` is missing{near}", SCHEMA)


def _primary_key(names: list[str], dataset: Dataset) -> Outcome:
    """A wider key breaks the promise too: the promised columns would no longer tell rows apart."""
    promised = {column.name if (column := dataset.column(name)) else name for name in names}
    if promised == dataset.key:
        return MET
    differing = ", ".join(f"`{name}`" for name in sorted(promised ^ dataset.key))
    expected, observed = (", ".join(sorted(key)) or "no key" for key in (promised, dataset.key))
    return broken(f"the primary key differs in {differing}", SCHEMA, expected, observed)


def _required(_: bool, column: Column, dataset: Dataset) -> Outcome:
    if column.nullable:
        return broken(f"the required column `{column.name}` is nullable", SCHEMA, "not nullable", "nullable")
    return MET


def logical_type(promise: str, column: Column, dataset: Dataset) -> Outcome | None:
    if column.kind in (None, "Null", "Union"):  # `Null` is what a connector says when it does not know
        return None
    fits = column.kind in KINDS[promise] and (promise != "integer" or is_whole(column.native_type))
    if fits is None:
        return None
    observed = f"{column.kind} ({column.native_type})"
    return MET if fits else broken(f"the column `{column.name}` has another type", SCHEMA, promise, observed)


def is_whole(native_type: str) -> bool | None:
    """None for a decimal that gives no precision, which some databases take as whole and others not."""
    decimals = _DECIMAL.findall(native_type)
    if _FRACTIONAL.search(native_type) or any(scale.strip("0") for _, scale in decimals):
        return False
    return all(precision for precision, _ in decimals) or None


def physical_type(promise: str, column: Column, dataset: Dataset) -> Outcome:
    """One type has many spellings, so a difference proves nothing."""
    promised, native = (
        re.sub(r"\s|\w+=|\(\)", "", text).casefold() for text in (promise, column.native_type)
    )
    if promised == native or (len(column.fields) == 1 and promised == re.split(r"[(<]", native)[0]):
        return MET
    reason = f"the catalog says `{column.native_type}`, which may or may not be `{promise}`"
    return unmeasured(f"`physicalType` of `{column.name}`", reason)


def _classification(promise: str, column: Column, dataset: Dataset) -> Outcome:
    if dataset.is_tagged(column, promise):
        return MET
    observed = ", ".join(sorted({short_name(tag) for tag in column.tags})) or "no tags"
    return broken(f"the column `{column.name}` lacks its classification's tag", SCHEMA, promise, observed)


def _critical(_: bool, column: Column, dataset: Dataset) -> Outcome | None:
    return MET if dataset.is_tagged(column, "criticalDataElement") else None


def _unique(_: bool, column: Column, dataset: Dataset) -> Outcome | None:
    return MET if dataset.key == {column.name} else None  # a profile's distinct counts may be estimates


def _partitioned(_: bool, column: Column, dataset: Dataset) -> Outcome | None:
    return MET if column.stored and column.stored.get("isPartitioningKey") else None


# None stands for "not measured".
_MEASURES: dict[str, Callable[[Any, Column, Dataset], Outcome | None]] = {
    "required": _required,
    "logicalType": logical_type,
    "physicalType": physical_type,
    "classification": _classification,
    "criticalDataElement": _critical,
    "unique": _unique,
    "partitioned": _partitioned,
    "logicalTypeOptions": lambda *_: None,
    "relationships": lambda *_: None,
}
