"""Holds a dataset's schema to what a schema object promises of its columns."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gate.checks.contracts.catalog import Column, Dataset, physical_name, short_name
from gate.checks.contracts.dataset_profiles import ColumnProfile, read_newest_profile
from gate.checks.contracts.documents import Section
from gate.checks.contracts.native_types import NativeType, array_item_type, holds_only_integers
from gate.checks.contracts.options import check_type_options
from gate.checks.contracts.outcomes import PASSED, Rule, RuleOutcome, failed, not_checked
from gate.checks.contracts.quality import PROFILE, check_quality
from gate.checks.contracts.relationships import check_relationships
from gate.text import did_you_mean

SCHEMA_METADATA = "schemaMetadata"

# DataHub's kinds of type are coarser than the standard's, and connectors disagree on dates and times.
_DATAHUB_KINDS = {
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
_MAX_COMPARISONS = 2000  # of names, to suggest near ones; each missing column is compared with all the others


def check_columns(table: Section, objects: Sequence[Section], dataset: Dataset) -> Iterator[Rule]:
    """Check a dataset's columns against a table of a contract, and yield each rule with its outcome.

    The rules cover that each column exists, what the contract says of it (such as its type, `required` and
    `quality`), and the primary key. `objects` are all the contract's tables, to which a relationship may
    refer.
    """
    promised = list(_flatten_properties(table, ""))
    missing = {name for name, _, _ in promised if not dataset.column(name)}
    for name, element, is_item in promised:
        column = dataset.column(name)
        label = f"{name}[]" if is_item else name
        if not is_item:
            outcome = PASSED if column else _report_missing_column(name, dataset, missing)
            yield Rule(f"column/{name}", name, element.line, outcome)
        for key in (*_CHECKS, "relationships"):
            promise = element.get(key)
            if not promise or (is_item and promise == "object"):
                continue
            target = _column_for_items(column, key) if column and is_item else column
            if column is None:
                outcome = RuleOutcome("failed")  # the finding about the missing column covers this too
            elif target is None or target.stored is None:
                outcome = not_checked(
                    f"`{key}` of `{label}`", f"emit a field of its own in `{SCHEMA_METADATA}` to check it"
                )
            elif key == "relationships":
                outcome = check_relationships(promise, objects, dataset, column.name)
            else:
                outcome = _CHECKS[key](promise, target, dataset)
            yield Rule(f"{key}/{label}", promise, element.line_of(key), outcome)
        yield from check_quality(element, dataset, label)
    key_columns = {name: element for name, element, _ in promised if element.get("primaryKey")}
    if key_columns:
        line = next(iter(key_columns.values())).line_of("primaryKey")
        yield Rule("primaryKey", sorted(key_columns), line, _check_primary_key(list(key_columns), dataset))


def _flatten_properties(parent: Section, name: str) -> Iterator[tuple[str, Section, bool]]:
    """Walk the nested columns of a contract's table, and yield (dotted name, definition, is `items`).

    As in a field path, an array's items share the array's name.
    """
    for element in parent.get("properties", ()):
        inner = f"{name}.{physical_name(element)}" if name else physical_name(element)
        yield inner, element, False
        yield from _flatten_properties(element, inner)
    if "items" in parent:
        yield name, parent["items"], True
        yield from _flatten_properties(parent["items"], name)


def _column_for_items(array: Column, key: str) -> Column | None:
    """Return the column to check when a contract sets `key` on the `items` of an array column.

    For `classification` it is the array itself, whose tags the items share. For `logicalType` and
    `physicalType` it is a made-up column of the array's item type. It is None for any other key, or if the
    item type is unknown.
    """
    if key == "classification":
        return array
    if key not in ("logicalType", "physicalType") or array.stored is None:
        return None
    nested = array.stored["type"]["type"].get("com.linkedin.schema.ArrayType", {}).get("nestedType") or []
    native = array_item_type(array.native_type) or (nested[0] if len(nested) == 1 else "")
    if not (logical := NativeType.parse(native).logical):
        return None
    return Column(
        f"{array.name}[]", [{"nativeDataType": native, "type": {"type": {_DATAHUB_KINDS[logical][0]: {}}}}]
    )


def _report_missing_column(name: str, dataset: Dataset, missing: set[str]) -> RuleOutcome:
    """Return a failed outcome for a column that the contract lists and the dataset lacks.

    It suggests a similar column name, unless so many are `missing` that the search would be slow.
    """
    if not dataset.columns:
        return failed(f"the column `{name}` is missing: the dataset has no schema", SCHEMA_METADATA)
    near = (
        did_you_mean(name, dataset.columns) if len(missing) * len(dataset.columns) < _MAX_COMPARISONS else ""
    )
    return failed(f"the column `{name}` is missing{near}", SCHEMA_METADATA)


def _check_primary_key(names: list[str], dataset: Dataset) -> RuleOutcome:
    """Check that the dataset's primary key is exactly the promised columns.

    A wider key breaks the promise too, since the promised columns would no longer tell rows apart.
    """
    promised = {dataset.stored_name(name) for name in names}
    if promised == dataset.key:
        return PASSED
    differing = ", ".join(f"`{name}`" for name in sorted(promised ^ dataset.key))
    expected, observed = (", ".join(sorted(key)) or "no key" for key in (promised, dataset.key))
    return failed(f"the primary key differs in {differing}", SCHEMA_METADATA, expected, observed)


def check_required(_: bool, column: Column, dataset: Dataset) -> RuleOutcome:
    """Check that a column is not nullable, and that the newest `datasetProfile` counts no nulls in it.

    The profile is not consulted for a nested column.
    """
    if column.nullable:
        return failed(
            f"the required column `{column.name}` is nullable", SCHEMA_METADATA, "not nullable", "nullable"
        )
    # A connector that does not know says "not nullable" too. A nested field is null wherever its parent is.
    nulls = (
        []
        if "." in column.name
        else read_newest_profile(dataset, column.name, lambda profiled: profiled.nulls)
    )
    if any(nulls):
        return failed(f"the required column `{column.name}` has nulls", PROFILE, "none", f"{max(nulls):,}")
    return PASSED


def check_logical_type(promise: str, column: Column, dataset: Dataset) -> RuleOutcome:
    """Check that a column's type in `schemaMetadata` agrees with the contract's `logicalType`, `promise`.

    The outcome is "not measured" if the column's type is unknown or a union.
    """
    what = f"`logicalType` of `{column.name}`"
    if column.kind in (None, "Null", "Union"):  # `Null` is what a connector says when it does not know
        return not_checked(what, f"emit a single known `type` for it in `{SCHEMA_METADATA}` to check it")
    fits = column.kind in _DATAHUB_KINDS[promise] and (
        promise != "integer" or holds_only_integers(column.native_type)
    )
    if fits is None:
        return not_checked(
            what, f"emit a known `nativeDataType`, with its precision, in `{SCHEMA_METADATA}` to check it"
        )
    if {promise, NativeType.parse(column.native_type).logical} in ({"time", "date"}, {"time", "timestamp"}):
        fits = False  # a time of day has no date
    return PASSED if fits else _report_other_type(column, promise, f"{column.kind} ({column.native_type})")


def check_physical_type(promise: str, column: Column, dataset: Dataset) -> RuleOutcome:
    """Check a column's `nativeDataType` against the contract's `physicalType`, `promise`.

    Two spellings of one type pass. Another size or another family, such as a number for a string, fails.
    Anything else is "not measured", since databases map one type to another of its family.
    """
    promised = NativeType.parse(promise)
    native = NativeType.parse(column.native_type)
    same_name = promised.name == native.name
    has_one_type = len(column.fields) == 1
    if promised == native or (has_one_type and same_name and not promised.sizes):
        return PASSED
    sizes = zip(promised.sizes, native.sizes, strict=False)
    other_size = same_name and any(one != other and (one + other).isdigit() for one, other in sizes)
    logical_types = (promised.logical, native.logical)
    kinds = {frozenset(_DATAHUB_KINDS[logical]) for logical in logical_types if logical}
    other_kind = len(kinds) == 2 and "boolean" not in logical_types  # a boolean may be stored as a number
    if has_one_type and (other_size or other_kind):
        return _report_other_type(column, promise, column.native_type)
    reason = f"`{SCHEMA_METADATA}` says `{column.native_type}`, which may or may not be `{promise}`"
    return not_checked(f"`physicalType` of `{column.name}`", reason)


def _report_other_type(column: Column, expected: str, observed: str) -> RuleOutcome:
    """Return the failure for a column whose type is not the promised one."""
    return failed(f"the column `{column.name}` has another type", SCHEMA_METADATA, expected, observed)


def _check_classification(promise: str, column: Column, dataset: Dataset) -> RuleOutcome:
    """Check that a column has the tag that its `classification` names."""
    if dataset.is_tagged(column, promise):
        return PASSED
    observed = ", ".join(sorted({short_name(tag) for tag in column.tags})) or "no tags"
    return failed(
        f"the column `{column.name}` lacks its classification's tag", SCHEMA_METADATA, promise, observed
    )


def _check_critical(_: bool, column: Column, dataset: Dataset) -> RuleOutcome:
    """Pass a contract's `criticalDataElement` rule if the column has a tag named `criticalDataElement`.

    Without the tag the outcome is "not measured", since a missing tag proves nothing.
    """
    if dataset.is_tagged(column, "criticalDataElement"):
        return PASSED
    return not_checked(
        f"`criticalDataElement` of `{column.name}`", "emit a tag of that name in `globalTags` to check it"
    )


def _check_unique(_: bool, column: Column, dataset: Dataset) -> RuleOutcome:
    """Check that a column has no repeated values, by the newest `datasetProfile` or the primary key.

    It fails if the profile shows repeats. Otherwise it passes if the profile rules them out or the column is
    the whole primary key, and is "not measured" if neither is so.
    """
    counts = read_newest_profile(dataset, column.name, ColumnProfile.count_duplicates)
    if rows := max((count.least for count in counts), default=0):
        return failed(
            f"the column `{column.name}` is not unique", PROFILE, "unique", f"at least {rows:,} repeats"
        )
    if dataset.is_unique([column.name]) or (counts and not any(count.most for count in counts)):
        return PASSED
    reason = (
        f"emit a primary key, or a `{PROFILE}` with `rowCount`, `nullCount` and an exact `uniqueCount`, "
        "to check it"
    )
    return not_checked(f"`unique` of `{column.name}`", reason)


def _check_partitioned(_: bool, column: Column, dataset: Dataset) -> RuleOutcome:
    """Check that a column is marked `isPartitioningKey`. If no column is, the outcome is "not measured"."""
    keys = dataset.partition_key
    if not keys:
        return not_checked(
            f"`partitioned` of `{column.name}`",
            f"emit `isPartitioningKey` in `{SCHEMA_METADATA}` to check it",
        )
    if column.name in keys:
        return PASSED
    return failed(
        f"the column `{column.name}` is not a partitioning key", SCHEMA_METADATA, column.name, ", ".join(keys)
    )


# The check for each key of a property. It takes the promised value, the column and its dataset.
_CHECKS: dict[str, Callable[[Any, Column, Dataset], RuleOutcome]] = {
    "required": check_required,
    "logicalType": check_logical_type,
    "physicalType": check_physical_type,
    "classification": _check_classification,
    "criticalDataElement": _check_critical,
    "unique": _check_unique,
    "partitioned": _check_partitioned,
    "logicalTypeOptions": check_type_options,
}
