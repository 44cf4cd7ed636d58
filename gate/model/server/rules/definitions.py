"""The definitions and settings of structured properties."""

import re
from collections.abc import Hashable
from functools import wraps

from gate.model.server.built_in import exists, spelling_hint
from gate.model.server.faults import Breach, Reach
from gate.model.server.registry import Rule, Write, admits, claims, vets
from gate.model.server.store import Store, Value
from gate.text import compact
from gate.values import texts_at

VALUED = "valued"  # with a property's URN, the name that each of its values claims
_VERSION = re.compile("[0-9]{14}")
_SHOWN = ("showInSearchFilters", "showInAssetSummary", "showAsAssetBadge", "showInColumnsTable")


@vets("propertyDefinition")
def references_exist(write: Write) -> None:
    for finder, kinds in write.schema.aspects["propertyDefinition"].strict_urns:
        for steps, urn in finder.located(write.value):
            if not _exists(urn, write):
                raise Breach(f"{urn} does not exist{spelling_hint(urn, kinds[0], write.schema)}", steps, urn)


def _exists(urn: str, write: Write) -> bool:
    return exists(urn, write.schema) or bool(write.store.rows(urn))


def type_name(definition: Value) -> str:
    """Such as `string`, for `urn:li:dataType:datahub.string`."""
    name: str = definition["valueType"].removeprefix("urn:li:dataType:")
    return (name.split(".")[1] if name.startswith("datahub.") else name).lower()


def _unless_update(rule: Rule) -> Rule:
    """The server registers the definition's own validator for every change type but UPDATE."""

    @wraps(rule)
    def applied(write: Write) -> None:
        if write.proposal.change_type != "UPDATE":
            rule(write)

    return applied


@claims("propertyDefinition")
def search_field(definition: Value) -> list[Hashable]:
    """The field under which search keeps the property's values. A name with a space has none."""
    name = definition["qualifiedName"]
    versioned = (definition["version"], type_name(definition)) if "version" in definition else ()
    return [] if " " in name else [("search field", name.replace(".", "_"), *versioned)]


@vets("propertyDefinition")
@_unless_update
def search_field_is_free(write: Write) -> None:
    """A field enters the search mapping with its first value, and never leaves it."""
    if write.old:
        return
    for field in search_field(write.value):
        for other in write.store.claimants.get(field, ()):
            if _has_had_values(other, write.store):
                message = (
                    f"search has a field of this name, with `_` for `.`, for the values of {other}; "
                    "choose another name, or give the definition a `version`"
                )
                raise Breach(message, ("qualifiedName",), write.value["qualifiedName"])


def _has_had_values(property_urn: str, store: Store) -> bool:
    rows = (store.row(urn, "structuredProperties") for urn in store.claimants.get((VALUED, property_urn), ()))
    versions = (version.value for row in rows if row for version in row.history())
    return any(property_urn in texts_at(value, "properties", "*", "propertyUrn") for value in versions)


@vets("propertyDefinition")
@_unless_update
def search_fields_differ(write: Write) -> None:
    name, proposal = write.value["qualifiedName"], write.proposal
    if (field := next(iter(search_field(write.value)), None)) is None:
        return  # it fails later
    other = write.notes.get(field, proposal)
    write.notes[field] = proposal
    if other is proposal:
        return
    if other.urn == proposal.urn:
        message = f"record {other.record} defines this property too; state it once"
    else:
        message = f"record {other.record} defines a name that is the same once `.` becomes `_`; rename one"
    if other in write.lost_with:
        raise Breach(message, ("qualifiedName",), name)
    # Both requests pass, but the consumer may take them as one batch.
    raise Breach(message, ("qualifiedName",), name, reach=Reach.BATCH, certain=False)


@admits("propertyDefinition")
@_unless_update
def is_well_formed(write: Write) -> None:
    name, version = write.value["qualifiedName"], write.value.get("version")
    if " " in write.urn:
        raise Breach("a property's URN may hold no space; write `_` or `.` in its place")
    if " " in name:
        message = "a qualified name may hold no space; write `_` or `.` in its place"
        raise Breach(message, ("qualifiedName",), name)
    if version is not None and not _VERSION.fullmatch(version):
        raise Breach("a version must be 14 digits, such as 20240229100000", ("version",), version)
    for index, urn in enumerate(write.value.get("typeQualifier", {}).get("allowedTypes", ())):
        if not (urn.startswith("urn:li:entityType:") and _exists(urn, write)):
            hint = spelling_hint(urn, "entityType", write.schema)
            raise Breach(f"this is no entity type's URN{hint}", ("typeQualifier", "allowedTypes", index), urn)


@admits("propertyDefinition")
@_unless_update
def is_not_soft_deleted(write: Write) -> None:
    if write.store.is_removed(write.urn):
        raise Breach("the property is soft-deleted; restore it with `status` in an earlier ingestion")


@admits("propertyDefinition")
@_unless_update
def stays_compatible(write: Write) -> None:
    old, new = write.old, write.value
    if old is None:
        return
    if new["qualifiedName"] != old["qualifiedName"]:
        message = f"a property keeps its qualified name, `{old['qualifiedName']}`; define a new one instead"
        raise Breach(message, ("qualifiedName",), new["qualifiedName"])
    if new.get("version", "") > old.get("version", ""):
        return
    if new["valueType"] != old["valueType"]:
        field, change = "valueType", f"the stored definition has the type {old['valueType']}"
    elif old.get("cardinality") == "MULTIPLE" and new.get("cardinality") != "MULTIPLE":
        field, change = "cardinality", "the stored definition allows many values"
    elif "allowedValues" in new and "allowedValues" not in old:
        field, change = "allowedValues", "the stored definition allows any value"
    elif "allowedValues" in new and (dropped := allowed_values(old) - allowed_values(new)):
        field, change = "allowedValues", f"the stored definition also allows {min(dropped)}"
    else:
        return
    raise Breach(f"{change}; keep that, or give the new one a higher `version`", (field,))


def allowed_values(definition: Value) -> set[str]:
    """As JSON, since the server tells 30 from 30.0."""
    return {compact(entry["value"]) for entry in definition["allowedValues"]}


@vets("structuredPropertySettings")
def hidden_is_not_shown(write: Write) -> None:
    shown = [name for name in _SHOWN if write.value.get(name)]
    if shown and write.value.get("isHidden"):
        raise Breach("a hidden property cannot be shown; set this or `isHidden` to false", (shown[0],), True)


@claims("structuredPropertySettings")
def badge(value: Value) -> list[Hashable]:
    return ["badge"] if value.get("showAsAssetBadge") else []


@vets("structuredPropertySettings")
def one_property_is_the_badge(write: Write) -> None:
    for name in badge(write.value):
        if rival := write.rival(name):
            message = f"{rival} is the badge already, and there can be only one; turn that one off first"
            raise Breach(message, ("showAsAssetBadge",), True)
