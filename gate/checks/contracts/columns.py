"""Holds a dataset's schema to what a schema object promises of its columns."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gate.checks.contracts.catalog import Column, Dataset, physical_name, short_name
from gate.checks.contracts.documents import Section
from gate.checks.contracts.native import Native, is_whole, item_type
from gate.checks.contracts.options import type_options
from gate.checks.contracts.outcomes import MET, Rule, RuleOutcome, broken, unmeasured
from gate.checks.contracts.profiles import Profiled, newest
from gate.checks.contracts.quality import PROFILE, quality_rules
from gate.checks.contracts.relationships import relationships
from gate.text import did_you_mean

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
_MOST_TO_SEARCH = 2000  # for a near name, which takes a pass over every column


def column_rules(table: Section, objects: Sequence[Section], dataset: Dataset) -> Iterator[Rule]:
    promised = list(_flattened(table, ""))
    missing = {name for name, _, _ in promised if not dataset.column(name)}
    for name, element, is_item in promised:
        column, label = dataset.column(name), f"{name}[]" if is_item else name
        if not is_item:
            outcome = MET if column else _missing(name, dataset, missing)
            yield Rule(f"column/{name}", name, element.line, outcome)
        for key in (*_MEASURES, "relationships"):
            if not (promise := element.get(key)) or (is_item and promise == "object"):
                continue
            subject = _items(column, key) if column and is_item else column
            if column is None:
                outcome = RuleOutcome("failed")
            elif subject is None or subject.stored is None:
                outcome = unmeasured(f"`{key}` of `{label}`", f"a field of its own in `{SCHEMA}` would")
            elif key == "relationships":
                outcome = relationships(promise, objects, dataset, column.name)
            else:
                outcome = _MEASURES[key](promise, subject, dataset)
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


def _items(array: Column, key: str) -> Column | None:
    """An array's items share its tags, and its type may name theirs."""
    if key == "classification":
        return array
    if key not in ("logicalType", "physicalType") or array.stored is None:
        return None
    nested = array.stored["type"]["type"].get("com.linkedin.schema.ArrayType", {}).get("nestedType") or []
    native = item_type(array.native_type) or (nested[0] if len(nested) == 1 else "")
    if not (logical := Native.parse(native).logical):
        return None
    return Column(f"{array.name}[]", [{"nativeDataType": native, "type": {"type": {KINDS[logical][0]: {}}}}])


def _missing(name: str, dataset: Dataset, missing: set[str]) -> RuleOutcome:
    if not dataset.columns:
        return broken(f"the column `{name}` is missing: the dataset has no schema", SCHEMA)
    near = (
        did_you_mean(name, dataset.columns) if len(missing) * len(dataset.columns) < _MOST_TO_SEARCH else ""
    )
    return broken(f"the column `{name}` is missing{near}", SCHEMA)


def _primary_key(names: list[str], dataset: Dataset) -> RuleOutcome:
    """A wider key breaks the promise too: the promised columns would no longer tell rows apart."""
    promised = {column.name if (column := dataset.column(name)) else name for name in names}
    if promised == dataset.key:
        return MET
    differing = ", ".join(f"`{name}`" for name in sorted(promised ^ dataset.key))
    expected, observed = (", ".join(sorted(key)) or "no key" for key in (promised, dataset.key))
    return broken(f"the primary key differs in {differing}", SCHEMA, expected, observed)


def required(_: bool, column: Column, dataset: Dataset) -> RuleOutcome:
    if column.nullable:
        return broken(f"the required column `{column.name}` is nullable", SCHEMA, "not nullable", "nullable")
    # A connector that does not know says "not nullable" too. A nested field is null wherever its parent is.
    nulls = [] if "." in column.name else newest(dataset, column.name, lambda profiled: profiled.nulls)
    if any(nulls):
        return broken(f"the required column `{column.name}` has nulls", PROFILE, "none", f"{max(nulls):,}")
    return MET


def logical_type(promise: str, column: Column, dataset: Dataset) -> RuleOutcome:
    what = f"`logicalType` of `{column.name}`"
    if column.kind in (None, "Null", "Union"):  # `Null` is what a connector says when it does not know
        return unmeasured(what, f"one known `type` in `{SCHEMA}` would")
    fits = column.kind in KINDS[promise] and (promise != "integer" or is_whole(column.native_type))
    if fits is None:
        return unmeasured(what, f"a known `nativeDataType`, with its precision, in `{SCHEMA}` would")
    if {promise, Native.parse(column.native_type).logical} in ({"time", "date"}, {"time", "timestamp"}):
        fits = False  # a time of day has no date
    return MET if fits else _other_type(column, promise, f"{column.kind} ({column.native_type})")


def physical_type(promise: str, column: Column, dataset: Dataset) -> RuleOutcome:
    """Databases map one type to another of its kind, so only another kind or size proves a difference."""
    promised, native = Native.parse(promise), Native.parse(column.native_type)
    same_name, alone = promised.name == native.name, len(column.fields) == 1
    if promised == native or (alone and same_name and not promised.sizes):
        return MET
    kinds = {frozenset(KINDS[each.logical]) for each in (promised, native) if each.logical}
    sizes = list(zip(promised.sizes, native.sizes, strict=False))
    other_size = same_name and any(one != other and (one + other).isdigit() for one, other in sizes)
    if alone and (other_size or (len(kinds) == 2 and promised.logical != "boolean" != native.logical)):
        return _other_type(column, promise, column.native_type)
    reason = f"`{SCHEMA}` says `{column.native_type}`, which may or may not be `{promise}`"
    return unmeasured(f"`physicalType` of `{column.name}`", reason)


def _other_type(column: Column, expected: str, observed: str) -> RuleOutcome:
    return broken(f"the column `{column.name}` has another type", SCHEMA, expected, observed)


def _classification(promise: str, column: Column, dataset: Dataset) -> RuleOutcome:
    if dataset.is_tagged(column, promise):
        return MET
    observed = ", ".join(sorted({short_name(tag) for tag in column.tags})) or "no tags"
    return broken(f"the column `{column.name}` lacks its classification's tag", SCHEMA, promise, observed)


def _critical(_: bool, column: Column, dataset: Dataset) -> RuleOutcome:
    if dataset.is_tagged(column, "criticalDataElement"):
        return MET
    return unmeasured(f"`criticalDataElement` of `{column.name}`", "a tag of that name in `globalTags` would")


def _unique(_: bool, column: Column, dataset: Dataset) -> RuleOutcome:
    counts = newest(dataset, column.name, Profiled.duplicates)
    if rows := max((count.least for count in counts), default=0):
        return broken(
            f"the column `{column.name}` is not unique", PROFILE, "unique", f"at least {rows:,} repeats"
        )
    if dataset.is_unique([column.name]) or (counts and not any(count.most for count in counts)):
        return MET
    reason = f"a primary key would, or a `{PROFILE}` with `rowCount`, `nullCount` and an exact `uniqueCount`"
    return unmeasured(f"`unique` of `{column.name}`", reason)


def _partitioned(_: bool, column: Column, dataset: Dataset) -> RuleOutcome:
    keys = dataset.partition_key
    if not keys:
        return unmeasured(f"`partitioned` of `{column.name}`", f"`isPartitioningKey` in `{SCHEMA}` would")
    if column.name in keys:
        return MET
    return broken(f"the column `{column.name}` is no partitioning key", SCHEMA, column.name, ", ".join(keys))


_MEASURES: dict[str, Callable[[Any, Column, Dataset], RuleOutcome]] = {
    "required": required,
    "logicalType": logical_type,
    "physicalType": physical_type,
    "classification": _classification,
    "criticalDataElement": _critical,
    "unique": _unique,
    "partitioned": _partitioned,
    "logicalTypeOptions": type_options,
}
