"""The values of structured properties."""

import re
from collections.abc import Hashable, Iterator

from gate.findings import Code
from gate.model.schema import urns
from gate.model.schema.conform import conform
from gate.model.schema.types import Schema
from gate.model.server import limits
from gate.model.server.defaults import platform_instance
from gate.model.server.faults import Breach
from gate.model.server.patch.parts import added_properties
from gate.model.server.registry import (
    ChangeLogEntry,
    Write,
    admits,
    claims,
    follows,
    shows,
    vets,
    vets_patches,
)
from gate.model.server.rules.definitions import VALUED, allowed_values, type_name
from gate.model.server.store import Store, Value
from gate.text import compact, shorten
from gate.values import PathSteps, texts_at

_PREFIX = "urn:li:structuredProperty:"
_NAMED_VALUES = 5

# What Java parses as a double, and as a date; it does not ask whether the month has that day.
_NUMBER = re.compile(
    r"\s*[+-]?(NaN|Infinity|((\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?|0[xX][\da-fA-F.]+[pP][+-]?\d+)[dDfF]?)\s*",
    re.ASCII,
)
_DATE = re.compile(r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])", re.ASCII)
_DATES_ONLY = "takes only a date from the year 1000 on, as YYYY-MM-DD and without a time"
_TYPES = ("date", "number", "rich_text", "string", "urn")


@vets_patches("structuredProperties", parts=added_properties)
def added_objects_are_assignments(write: Write) -> None:
    """The server takes any object that a patch adds for a whole entry, wherever its path leads."""
    for misfit in conform(write.schema.aspects["structuredProperties"], write.value).faults:
        breach = Breach.of(misfit)
        breach.message = f"each object that a patch adds must be a whole assignment: {breach.message}"
        raise breach


@vets("structuredProperties", parts=added_properties)
def values_fit_their_definitions(write: Write) -> None:
    assignments = write.value["properties"]
    places = _places(assignments)
    definitions = {urn: found for urn in places if (found := write.store.value(urn, "propertyDefinition"))}
    if places and not definitions:
        message = (
            f"{next(iter(places))} has no definition that is stored when its value arrives; "
            "define it in an earlier ingestion"
        )
        raise Breach(message, ("properties", 0), code=Code.PROPERTY_UNDEFINED)
    for urn, definition in definitions.items():
        at: PathSteps = "properties", places[urn]
        if reason := _against_entity(write, urn, definition):
            raise Breach(f"{urn} {reason}", at)
        values = assignments[places[urn]]["values"]
        if len(values) > 1 and definition.get("cardinality") != "MULTIPLE":
            message = f"{urn} takes a single value; give one, or define it as MULTIPLE"
            raise Breach(message, (*at, "values"), values)
        for index, union in enumerate(values):
            if _is_unreadable_date(union, definition):
                raise Breach(f"{urn} {_DATES_ONLY}", (*at, "values", index), union, status=400)
            if reason := _against_type(union, definition) or _against_list(write, union, definition):
                raise Breach(f"{urn} {reason}", (*at, "values", index), union)


def _places(assignments: list[Value]) -> dict[str, int]:
    """The position of each property. Raises Breach unless each is one, and is there once."""
    places: dict[str, int] = {}
    for index, urn in enumerate(each["propertyUrn"] for each in assignments):
        steps = "properties", index, "propertyUrn"
        if not urn.startswith(_PREFIX):
            urns.parts(urn)  # throws where the server does
            message = f"this is no structured property's URN; write `{_PREFIX}` and the property's id"
            raise Breach(message, steps, urn, code=Code.URN_INVALID)
        if places.setdefault(urn, index) != index:
            raise Breach(f"{urn} is assigned twice; give it one entry with all its values", steps, urn)
    return places


def _against_entity(write: Write, urn: str, definition: Value) -> str | None:
    if write.store.is_removed(urn):
        return "is soft-deleted; restore it first, or leave its value out"
    if not (allowed := definition.get("allowedPlatforms")):
        return None
    column = urns.parts_or_none(write.urn, "schemaField", 2)
    if column and not write.schema.urns.as_key(column[0]):
        instance = platform_instance(urns.entity_type(column[0]), write.schema.key_of(column[0]) or {})
    else:
        instance = write.store.value(write.urn, "dataPlatformInstance")
    platform = (instance or {}).get("platform")
    if platform in allowed:
        return None
    cause = f"this entity's is {platform}" if platform else "this entity has none stored yet; ingest it first"
    return f"is only for the platform {' or '.join(allowed)}, and {cause}"


def _is_unreadable_date(union: Value, definition: Value) -> bool:
    """The validator parses any text of a date's length, and does not expect that to fail."""
    text = union.get("string")
    if not isinstance(text, str) or len(text) != 10:
        return False
    return type_name(definition) == "date" and not _DATE.fullmatch(text)


def _against_type(union: Value, definition: Value) -> str | None:
    kind, text = type_name(definition), union.get("string")
    if kind not in _TYPES:
        return f"has the type {definition['valueType']}, of which the server takes no value"
    if kind == "number":
        return None if "double" in union or _NUMBER.fullmatch(union["string"]) else "takes only a number"
    if text is None:
        return f'is of the type {kind}; write its value as {{"string": …}}'
    if kind == "date":
        return None if _DATE.fullmatch(text) and text >= "1000" else _DATES_ONLY
    if (length := limits.utf8_length(text)) > limits.TERM_BYTES:
        return f"takes at most {limits.TERM_BYTES:,} bytes, and this has {length:,}; shorten it"
    if kind == "urn":
        return _against_urn(text, definition.get("typeQualifier", {}).get("allowedTypes"))
    return None


def _against_urn(text: str, allowed_types: list[str] | None) -> str | None:
    text = re.sub("^urn:[^:]+:", urns.PREFIX, text)  # any namespace will do here
    try:
        urns.parts(text)
    except ValueError as error:
        return f"takes only a URN, and {error}"
    allowed = [_last_name(urn) for urn in allowed_types or ()]
    if allowed_types is not None and urns.entity_type(text).lower() not in map(str.lower, allowed):
        return f"takes only the URN of a {' or '.join(allowed) or 'type among its `allowedTypes`'}"
    return None


def _against_list(write: Write, union: Value, definition: Value) -> str | None:
    if "allowedValues" not in definition:
        return None
    allowed, number = write.derived(definition, allowed_values), union.get("double")
    if compact(union) in allowed:
        return None
    if type(number) is int and f'{{"double":{number}.0}}' in allowed:
        return f"allows {number}.0, which the server tells from {number}; write it with its fraction"
    listed = definition["allowedValues"]
    named = [shorten(compact(entry["value"]), 100) for entry in listed[:_NAMED_VALUES]]
    if len(listed) > _NAMED_VALUES:
        named.append("…")
    return f"allows {', '.join(named) or 'nothing'}; add this to its `allowedValues`, or use another"


def _last_name(urn: str) -> str:
    return re.split("[:.]", urn)[-1]


@admits("structuredProperties")
def patch_leaves_each_property_once(write: Write) -> None:
    if write.proposal.change_type == "PATCH":
        _places(write.value["properties"])


@admits("structuredProperties")
def immutable_values_stay(write: Write) -> None:
    if not write.old:
        return
    stated = {each["propertyUrn"]: each for each in write.value["properties"]}
    for stored in write.old["properties"]:
        urn = stored["propertyUrn"]
        definition = write.store.value(urn, "propertyDefinition") or {}
        if definition.get("immutable") and stated.get(urn) != stored:
            entry = shorten(compact(stored), 500)
            raise Breach(f"{urn} is immutable; state it exactly as it is stored, {entry}", ("properties",))


@claims("structuredProperties")
def valued_properties(value: Value) -> list[Hashable]:
    return [(VALUED, each["propertyUrn"]) for each in value["properties"]]


@follows("structuredProperties")
def undefined_values_are_idle(change: ChangeLogEntry, store: Store, _: Schema) -> Iterator[Breach]:
    for index, urn in enumerate(each["propertyUrn"] for each in change.row.value["properties"]):
        if not store.row(urn, "propertyDefinition"):
            message = f"{urn} has no definition; the server stores its value unchecked, and cannot show it"
            yield Breach(message, ("properties", index), code=Code.PROPERTY_UNDEFINED, warning_only=True)


@follows("structuredProperties")
def unchecked_values_may_be_hidden(change: ChangeLogEntry, store: Store, _: Schema) -> Iterator[Breach]:
    """A patch whose form escapes the validator can give a value to a soft-deleted property."""
    if change.row.proposal.change_type != "PATCH":
        return
    for index, entry in enumerate(change.row.value["properties"]):
        urn = entry["propertyUrn"]
        if not store.is_removed(urn) or (change.previous and entry in change.previous.value["properties"]):
            continue
        if not _was_validated(urn, change):
            message = (
                f"{urn} is soft-deleted, so the server stores this value and shows it to no reader; "
                "restore the property first, or leave its value out"
            )
            yield Breach(message, ("properties", index), code=Code.VALUE_LOST)


def _was_validated(urn: str, change: ChangeLogEntry) -> bool:
    """Whether the validator saw a write of the batch assign the property, which was then not yet deleted."""
    for row in change.row.history():
        if row is change.previous:
            break
        for write in (*row.batched_patches, row.proposal):
            parts = added_properties(write.value) if write.change_type == "PATCH" else [write.value]
            if any(urn in texts_at(part, "properties", "*", "propertyUrn") for part in parts):
                return True
    return False


@shows("structuredProperties")
def without_the_soft_deleted(value: Value, store: Store) -> Value:
    return {
        **value,
        "properties": [each for each in value["properties"] if not store.is_removed(each["propertyUrn"])],
    }
