"""Rules about the values that entities give to structured properties.

They cover a value's type, the allowed values and platforms, immutability and soft deletion. An assignment is
one entry of `structuredProperties.properties`: a property's URN with its values.
"""

import re
from collections.abc import Hashable, Iterator

from gate.findings import Code
from gate.model.schema import urns
from gate.model.schema.conform import conform
from gate.model.schema.types import Schema
from gate.model.server import limits
from gate.model.server.defaults import default_platform_instance
from gate.model.server.faults import RuleViolation
from gate.model.server.patch.payload import extract_added_properties
from gate.model.server.registry import (
    ChangeLogEntry,
    Write,
    before_store,
    lookup_keys,
    on_index,
    on_patch_request,
    on_read,
    on_request,
)
from gate.model.server.rules.property_definitions import ASSIGNED, get_value_type_name, list_allowed_values
from gate.model.server.store import Store, Value
from gate.text import compact, shorten
from gate.values import PathSteps, texts_at

_CURE_UNDEFINED = "Define the property in DataHub first, and give the gate that definition with `--preload`."
_URN_PREFIX = "urn:li:structuredProperty:"
_MAX_VALUES_SHOWN = 5

# What Java parses as a double, and as a date. It does not ask whether the month has that day.
_NUMBER = re.compile(
    r"\s*[+-]?(NaN|Infinity|((\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?|0[xX][\da-fA-F.]+[pP][+-]?\d+)[dDfF]?)\s*",
    re.ASCII,
)
_DATE = re.compile(r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])", re.ASCII)
_DATES_ONLY = "takes only a date from the year 1000 on, as YYYY-MM-DD and without a time"
_VALUE_TYPES = ("date", "number", "rich_text", "string", "urn")


@on_patch_request("structuredProperties", patch_parts=extract_added_properties)
def check_added_objects_are_assignments(write: Write) -> None:
    """Refuse a `structuredProperties` patch that adds an object which is not a whole, valid entry.

    An entry is a property's URN with its values. This applies at any depth below `/properties`.
    """
    schema_errors = conform(write.schema.aspects["structuredProperties"], write.value).faults
    if schema_errors:
        violation = RuleViolation.from_finding(schema_errors[0])
        violation.message = f"each object that a patch adds must be a whole assignment: {violation.message}"
        raise violation


@on_request("structuredProperties", patch_parts=extract_added_properties)
def check_values_fit_definitions(write: Write) -> None:
    """Refuse `structuredProperties` whose values break their properties' stored definitions.

    Also refuse a wrong or repeated property URN, and an aspect none of whose properties is defined.
    """
    assignments = write.value["properties"]
    positions = _index_assignments(assignments)
    definitions = {urn: write.store.value(urn, "propertyDefinition") for urn in positions}
    if positions and not any(definitions.values()):
        message = (
            f"{next(iter(positions))} has no definition that is stored when its value arrives; "
            "define it in an earlier ingestion"
        )
        raise RuleViolation(message, ("properties", 0), code=Code.PROPERTY_UNDEFINED, cure=_CURE_UNDEFINED)
    for urn, definition in definitions.items():
        if definition:
            _check_assignment(write, assignments[positions[urn]], definition, ("properties", positions[urn]))


def _check_assignment(write: Write, assignment: Value, definition: Value, steps: PathSteps) -> None:
    """Raise RuleViolation if one assignment, which stands at `steps`, breaks its property's definition."""
    urn = assignment["propertyUrn"]
    problem = _explain_why_not_assignable(write, urn, definition)
    if problem:
        raise RuleViolation(
            f"{urn} {problem}",
            steps,
            cure="Leave the value out, or first change the property so that it can be assigned.",
        )
    values = assignment["values"]
    if len(values) > 1 and definition.get("cardinality") != "MULTIPLE":
        message = f"{urn} takes a single value; give one, or define it as MULTIPLE"
        raise RuleViolation(
            message,
            (*steps, "values"),
            values,
            cure="Give one value, or set the definition's `cardinality` to MULTIPLE.",
        )
    for index, union in enumerate(values):
        if _crashes_date_parser(union, definition):
            raise RuleViolation(
                f"{urn} {_DATES_ONLY}",
                (*steps, "values", index),
                union,
                status=400,
                cure="Write the date as YYYY-MM-DD.",
            )
        problem = _explain_wrong_type(union, definition) or _explain_unlisted_value(write, union, definition)
        if problem:
            raise RuleViolation(
                f"{urn} {problem}",
                (*steps, "values", index),
                union,
                cure="Give a value of the type and the range that the definition allows.",
            )


def _index_assignments(assignments: list[Value]) -> dict[str, int]:
    """Return each assignment's position by its property. Raise RuleViolation for a wrong or repeated URN."""
    positions: dict[str, int] = {}
    for index, assignment in enumerate(assignments):
        urn = assignment["propertyUrn"]
        steps = "properties", index, "propertyUrn"
        if not urn.startswith(_URN_PREFIX):
            urns.parts(urn)  # This raises on a malformed URN, as the server does.
            message = f"this is not the URN of a structured property; write `{_URN_PREFIX}` and its id"
            raise RuleViolation(
                message,
                steps,
                urn,
                code=Code.URN_INVALID,
                cure="Name the property by its URN, `urn:li:structuredProperty:ID`.",
            )
        if urn in positions:
            raise RuleViolation(
                f"{urn} is assigned twice; give it one entry with all its values",
                steps,
                urn,
                cure="Merge the property's two entries.",
            )
        positions[urn] = index
    return positions


def _explain_why_not_assignable(write: Write, property_urn: str, definition: Value) -> str | None:
    """Return why the entity cannot have a property: it is soft-deleted, or for other platforms. Else None."""
    if write.store.is_removed(property_urn):
        return "is soft-deleted; restore it first, or leave its value out"
    allowed = definition.get("allowedPlatforms")
    if not allowed:
        return None
    platform = _find_platform(write)
    if platform in allowed:
        return None
    cause = f"this entity's is {platform}" if platform else "this entity has none stored yet; ingest it first"
    return f"is only for the platform {' or '.join(allowed)}, and {cause}"


def _find_platform(write: Write) -> str | None:
    """Return the written entity's stored platform, or None. A column has the one in its parent's URN."""
    column = urns.parts_or_none(write.urn, "schemaField", 2)
    if column and not write.schema.urns.as_key(column[0]):
        parent = column[0]
        instance = default_platform_instance(urns.entity_type(parent), write.schema.key_of(parent) or {})
    else:
        instance = write.store.value(write.urn, "dataPlatformInstance")
    return instance.get("platform") if instance else None


def _crashes_date_parser(union: Value, definition: Value) -> bool:
    """Return whether a date property's value has a date's length but is not one, which gives HTTP 400.

    The validator parses any text of that length, and does not expect that to fail.
    """
    text = union.get("string")
    if not isinstance(text, str) or len(text) != 10:
        return False
    return get_value_type_name(definition) == "date" and not _DATE.fullmatch(text)


def _explain_wrong_type(union: Value, definition: Value) -> str | None:
    """Return why a value does not fit its property's type, or None if it does."""
    value_type = get_value_type_name(definition)
    text = union.get("string")
    if value_type not in _VALUE_TYPES:
        return f"has the type {definition['valueType']}, of which the server takes no value"
    if value_type == "number":
        return None if "double" in union or _NUMBER.fullmatch(union["string"]) else "takes only a number"
    if text is None:
        return f'is of the type {value_type}; write its value as {{"string": …}}'
    if value_type == "date":
        return None if _DATE.fullmatch(text) and text >= "1000" else _DATES_ONLY
    length = limits.utf8_length(text)
    if length > limits.TERM_BYTES:
        return f"takes at most {limits.TERM_BYTES:,} bytes, and this has {length:,}; shorten it"
    if value_type == "urn":
        return _explain_wrong_urn(text, definition.get("typeQualifier", {}).get("allowedTypes"))
    return None


def _explain_wrong_urn(text: str, allowed_type_urns: list[str] | None) -> str | None:
    """Return why a text is not a URN of an allowed entity type, or None if it is one."""
    text = re.sub("^urn:[^:]+:", urns.PREFIX, text)  # Any namespace will do here.
    try:
        urns.parts(text)
    except ValueError as error:
        return f"takes only a URN, and {error}"
    if allowed_type_urns is None:
        return None
    allowed_types = [re.split("[:.]", urn)[-1] for urn in allowed_type_urns]
    if urns.entity_type(text).lower() in map(str.lower, allowed_types):
        return None
    return f"takes only the URN of a {' or '.join(allowed_types) or 'type among its `allowedTypes`'}"


def _explain_unlisted_value(write: Write, union: Value, definition: Value) -> str | None:
    """Return why a value is not among its property's `allowedValues`, or None if it is or any will do."""
    if "allowedValues" not in definition:
        return None
    allowed = write.compute_once(definition, list_allowed_values)
    number = union.get("double")
    if compact(union) in allowed:
        return None
    if type(number) is int and f'{{"double":{number}.0}}' in allowed:
        return f"allows {number}.0, which for the server differs from {number}; write the `.0` too"
    entries = definition["allowedValues"]
    shown = [shorten(compact(entry["value"]), 100) for entry in entries[:_MAX_VALUES_SHOWN]]
    if len(entries) > _MAX_VALUES_SHOWN:
        shown.append("…")
    return f"allows {', '.join(shown) or 'nothing'}; add this to its `allowedValues`, or use another"


@before_store("structuredProperties")
def check_patched_assignments_are_distinct(write: Write) -> None:
    """Reject a patch that leaves a property assigned twice, or an assignment with a wrong URN."""
    if write.proposal.change_type == "PATCH":
        _index_assignments(write.value["properties"])


@before_store("structuredProperties")
def check_immutable_values_are_unchanged(write: Write) -> None:
    """Reject a write that changes or drops the stored assignment of an immutable property."""
    if not write.old:
        return
    new_assignments = {assignment["propertyUrn"]: assignment for assignment in write.value["properties"]}
    for stored in write.old["properties"]:
        urn = stored["propertyUrn"]
        definition = write.store.value(urn, "propertyDefinition") or {}
        if definition.get("immutable") and new_assignments.get(urn) != stored:
            message = f"{urn} is immutable; state it exactly as it is stored, {shorten(compact(stored), 500)}"
            raise RuleViolation(
                message, ("properties",), cure="Keep the stored value, or define the property as mutable."
            )


@lookup_keys("structuredProperties")
def list_assigned_property_keys(value: Value) -> list[Hashable]:
    """Return a lookup key for each property's URN in a `structuredProperties` value."""
    return [(ASSIGNED, assignment["propertyUrn"]) for assignment in value["properties"]]


@on_index("structuredProperties")
def warn_of_undefined_properties(change: ChangeLogEntry, store: Store, _: Schema) -> Iterator[RuleViolation]:
    """Yield a warning for each stored assignment whose property has no definition."""
    for index, assignment in enumerate(change.row.value["properties"]):
        urn = assignment["propertyUrn"]
        if not store.row(urn, "propertyDefinition"):
            message = f"{urn} has no definition; the server stores its value unchecked, and cannot show it"
            steps = "properties", index
            yield RuleViolation(
                message, steps, code=Code.PROPERTY_UNDEFINED, warning_only=True, cure=_CURE_UNDEFINED
            )


@on_index("structuredProperties")
def report_hidden_patched_values(change: ChangeLogEntry, store: Store, _: Schema) -> Iterator[RuleViolation]:
    """Yield a violation for each value that a patch gave to a soft-deleted structured property.

    The server stores such a value if the patch escaped the validator, but shows it to no reader.
    """
    if change.row.proposal.change_type != "PATCH":
        return
    old_assignments = change.previous.value["properties"] if change.previous else []
    for index, assignment in enumerate(change.row.value["properties"]):
        urn = assignment["propertyUrn"]
        if store.is_removed(urn) and assignment not in old_assignments and not _was_validated(urn, change):
            message = (
                f"{urn} is soft-deleted, so the server stores this value and shows it to no reader; "
                "restore the property first, or leave its value out"
            )
            yield RuleViolation(
                message,
                ("properties", index),
                code=Code.VALUE_LOST,
                cure="Restore the property first, or leave its value out.",
            )


def _was_validated(property_urn: str, change: ChangeLogEntry) -> bool:
    """Return whether a write in the change's batch set a structured property in a way that is validated.

    That is by a whole value, or by a patch's `add` of an object. If so, the property was not yet soft-deleted
    at that time.
    """
    for row in change.row.history():
        if row is change.previous:
            break
        for write in (*row.batched_patches, row.proposal):
            parts = extract_added_properties(write.value) if write.change_type == "PATCH" else [write.value]
            if any(property_urn in texts_at(part, "properties", "*", "propertyUrn") for part in parts):
                return True
    return False


@on_read("structuredProperties")
def hide_soft_deleted_properties(value: Value, store: Store) -> Value:
    """Return a value without the assignments of soft-deleted properties."""
    visible = [entry for entry in value["properties"] if not store.is_removed(entry["propertyUrn"])]
    return {**value, "properties": visible}
