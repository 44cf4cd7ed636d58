"""Rules about the definitions and the settings of structured properties.

They cover names and their search fields, compatible changes, soft deletion and the asset badge. That only one
property can be the badge follows DataHub's source; no recording shows it.
"""

import re
from collections.abc import Hashable
from functools import wraps

from gate.model.server import built_in
from gate.model.server.faults import Reach, RuleViolation
from gate.model.server.registry import Rule, Write, before_store, lookup_keys, on_request
from gate.model.server.store import Store, Value
from gate.text import compact
from gate.values import texts_at

ASSIGNED = "assigned"  # Paired with a property's URN, this is the lookup key of the entities that assign it.
_VERSION = re.compile("[0-9]{14}")
_SHOW_SETTINGS = ("showInSearchFilters", "showInAssetSummary", "showAsAssetBadge", "showInColumnsTable")


def get_value_type_name(definition: Value) -> str:
    """Return the short name of a property's type, such as `string` for `urn:li:dataType:datahub.string`."""
    name: str = definition["valueType"].removeprefix("urn:li:dataType:")
    if name.startswith("datahub."):
        name = name.split(".")[1]
    return name.lower()


def list_allowed_values(definition: Value) -> set[str]:
    """Return a definition's allowed values as JSON texts, because for the server 30 differs from 30.0."""
    return {compact(entry["value"]) for entry in definition["allowedValues"]}


def _entity_exists(urn: str, write: Write) -> bool:
    """Return whether an entity is built in, or was stored before the write's batch."""
    return bool(write.store.rows(urn))


def _skip_for_update(rule: Rule) -> Rule:
    """Wrap a rule so that it does nothing for a proposal whose change type is UPDATE.

    The server registers the validator of `propertyDefinition` only for the other change types.
    """

    @wraps(rule)
    def rule_unless_update(write: Write) -> None:
        if write.proposal.change_type != "UPDATE":
            rule(write)

    return rule_unless_update


@on_request("propertyDefinition")
def check_referenced_entities_exist(write: Write) -> None:
    """Refuse a definition that names a data type, an entity type or a platform which does not exist."""
    for finder, entity_types in write.schema.aspects["propertyDefinition"].strict_urns:
        for steps, urn in finder.located(write.value):
            if not _entity_exists(urn, write):
                hint = built_in.suggest_built_in(urn, entity_types[0], write.schema)
                raise RuleViolation(
                    f"{urn} does not exist{hint}",
                    steps,
                    urn,
                    cure="Correct the URN, or emit that entity in an earlier ingestion.",
                )


@lookup_keys("propertyDefinition")
def list_search_field_keys(definition: Value) -> list[Hashable]:
    """Return a list of one key that identifies the search index field of a structured property.

    The key is the qualified name with `_` for `.`, and any version with the value type, so properties that
    collide have equal keys. A name with a space gives an empty list.
    """
    name = definition["qualifiedName"]
    version = (definition["version"], get_value_type_name(definition)) if "version" in definition else ()
    return [] if " " in name else [("search field", name.replace(".", "_"), *version)]


@on_request("propertyDefinition")
@_skip_for_update
def check_search_field_is_unused(write: Write) -> None:
    """Refuse a new property whose search field has ever had another property's values.

    A field enters the search mapping with its first value, and never leaves it.
    """
    if write.old:
        return
    for key in list_search_field_keys(write.value):
        for other in write.store.urns_by_lookup_key.get(key, ()):
            if _was_ever_assigned(other, write.store):
                message = (
                    f"search already keeps the values of {other} in a field of this name, once `.` "
                    "becomes `_`; choose another name, or give the definition a `version`"
                )
                raise RuleViolation(
                    message,
                    ("qualifiedName",),
                    write.value["qualifiedName"],
                    cure="Choose another `qualifiedName`, or give the definition a `version`.",
                )


def _was_ever_assigned(property_urn: str, store: Store) -> bool:
    """Return whether any version of any entity's `structuredProperties` gives a property a value."""
    for urn in store.urns_by_lookup_key.get((ASSIGNED, property_urn), ()):
        row = store.row(urn, "structuredProperties")
        if not row:
            continue
        for version in row.history():
            if property_urn in texts_at(version.value, "properties", "*", "propertyUrn"):
                return True
    return False


@on_request("propertyDefinition")
@_skip_for_update
def check_search_field_is_defined_once(write: Write) -> None:
    """Refuse a definition whose search field an earlier definition in the same request or batch has too."""
    proposal = write.proposal
    name = write.value["qualifiedName"]
    key = next(iter(list_search_field_keys(write.value)), None)
    if key is None:
        return  # The name has a space, which `check_definition_is_well_formed` rejects.
    other = write.memo.get(key, proposal)
    write.memo[key] = proposal
    if other is proposal:
        return
    if other.urn == proposal.urn:
        message = f"record {other.record} defines this property too; state it once"
    else:
        message = f"record {other.record} defines a name that is the same once `.` becomes `_`; rename one"
    if other in write.validated_with:
        raise RuleViolation(message, ("qualifiedName",), name, cure="Rename one of the two properties.")
    # Both requests pass, but the consumer may take them as one batch.
    raise RuleViolation(
        message,
        ("qualifiedName",),
        name,
        reach=Reach.BATCH,
        certain=False,
        cure="Rename one of the two properties.",
    )


@before_store("propertyDefinition")
@_skip_for_update
def check_definition_is_well_formed(write: Write) -> None:
    """Reject a definition with a space in its URN or name, a malformed version or an unknown allowed type."""
    name = write.value["qualifiedName"]
    version = write.value.get("version")
    if " " in write.urn:
        raise RuleViolation(
            "a property's URN may hold no space; write `_` or `.` in its place",
            cure="Take the space out of the property's id.",
        )
    if " " in name:
        message = "a qualified name must not contain a space; write `_` or `.` in its place"
        raise RuleViolation(message, ("qualifiedName",), name, cure="Take the space out of `qualifiedName`.")
    if version is not None and not _VERSION.fullmatch(version):
        raise RuleViolation(
            "a version must be 14 digits, such as 20240229100000",
            ("version",),
            version,
            cure="Write `version` as yyyyMMddHHmmss, or leave it out.",
        )
    for index, urn in enumerate(write.value.get("typeQualifier", {}).get("allowedTypes", ())):
        if not (urn.startswith("urn:li:entityType:") and _entity_exists(urn, write)):
            hint = built_in.suggest_built_in(urn, "entityType", write.schema)
            steps = "typeQualifier", "allowedTypes", index
            raise RuleViolation(
                f"this is not the URN of an entity type{hint}",
                steps,
                urn,
                cure="Name the type by its URN, such as `urn:li:entityType:datahub.dataset`.",
            )


@before_store("propertyDefinition")
@_skip_for_update
def check_property_is_not_soft_deleted(write: Write) -> None:
    """Reject the definition of a property that is soft-deleted."""
    if write.store.is_removed(write.urn):
        raise RuleViolation(
            "the property is soft-deleted; restore it with `status` in an earlier ingestion",
            cure="Set the property's `status.removed` to false in an earlier ingestion.",
        )


@before_store("propertyDefinition")
@_skip_for_update
def check_change_is_compatible(write: Write) -> None:
    """Reject a definition that renames its property, or that narrows it without a higher `version`."""
    old = write.old
    new = write.value
    if old is None:
        return
    if new["qualifiedName"] != old["qualifiedName"]:
        message = f"a property keeps its qualified name, `{old['qualifiedName']}`; define a new one instead"
        raise RuleViolation(
            message,
            ("qualifiedName",),
            new["qualifiedName"],
            cure="Keep `qualifiedName`, or define a new property.",
        )
    if new.get("version", "") > old.get("version", ""):
        return
    incompatible = _find_incompatible_change(old, new)
    if incompatible:
        field, reason = incompatible
        raise RuleViolation(
            f"{reason}; keep that, or give the new one a higher `version`",
            (field,),
            cure="Keep the stored definition, or raise `version`.",
        )


def _find_incompatible_change(old: Value, new: Value) -> tuple[str, str] | None:
    """Return the field and the reason if a new definition may not fit the stored values, or else None."""
    if new["valueType"] != old["valueType"]:
        return "valueType", f"the stored definition has the type {old['valueType']}"
    if old.get("cardinality") == "MULTIPLE" and new.get("cardinality") != "MULTIPLE":
        return "cardinality", "the stored definition allows many values"
    if "allowedValues" not in new:
        return None
    if "allowedValues" not in old:
        return "allowedValues", "the stored definition allows any value"
    dropped = list_allowed_values(old) - list_allowed_values(new)
    if dropped:
        return "allowedValues", f"the stored definition also allows {min(dropped)}"
    return None


@on_request("structuredPropertySettings")
def check_hidden_property_is_not_shown(write: Write) -> None:
    """Refuse settings that both hide a property and show it somewhere."""
    shown_in = [name for name in _SHOW_SETTINGS if write.value.get(name)]
    if shown_in and write.value.get("isHidden"):
        message = "a hidden property cannot be shown; set this or `isHidden` to false"
        raise RuleViolation(message, (shown_in[0],), True, cure="Either hide the property or show it.")


@lookup_keys("structuredPropertySettings")
def list_badge_keys(settings: Value) -> list[Hashable]:
    """Return `["badge"]` if a structured property's settings have `showAsAssetBadge`, or else `[]`."""
    return ["badge"] if settings.get("showAsAssetBadge") else []


@on_request("structuredPropertySettings")
def check_only_one_badge(write: Write) -> None:
    """Refuse to make a property the asset badge while another property is."""
    for key in list_badge_keys(write.value):
        other = write.find_other_entity_with_key(key)
        if other:
            message = f"{other} is the badge already, and there can be only one; turn that one off first"
            raise RuleViolation(
                message,
                ("showAsAssetBadge",),
                True,
                cure="Turn off `showAsAssetBadge` on the other property first.",
            )
