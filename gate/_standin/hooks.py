"""The write hooks: what GMS rewrites in a valid value before it stores it."""

from collections.abc import Callable
from typing import NamedTuple

from .errors import Invalid
from .shapes import Value, values_at
from .store import Store

_NO_STAGE = "urn:li:lifecycleStageType:__NONE__"


class Write(NamedTuple):
    """`old` is empty if the aspect is new."""

    value: Value
    old: Value
    is_patched: bool
    store: Store


def _owner_types(write: Write) -> Value:
    by_type: dict[str, set[str]] = {}
    for owner in write.value["owners"]:
        type_urn = owner.get("typeUrn") or f"urn:li:ownershipType:__system__{owner['type'].lower()}"
        by_type.setdefault(type_urn.replace(".", "%2E"), set()).add(owner["owner"])
    if not by_type:
        return write.value
    return {**write.value, "ownerTypes": {type_urn: sorted(owners) for type_urn, owners in by_type.items()}}


def _domains(write: Write) -> Value:
    domains = dict.fromkeys(write.value["domains"])
    stored = write.old.get("domainAssociations", [])
    given = write.value.get("domainAssociations", [])
    # A patch inherits the stored associations; any other write speaks of them only by stating some.
    if given != stored if write.is_patched else given and (given != stored or not domains):
        associations = given
        changed = domains.keys() != set(write.old.get("domains", ()))
        if domains and changed and domains.keys() != {each["domain"] for each in given}:
            raise Invalid("domains and domainAssociations were both changed, to different URNs")
    else:
        associations = [each for each in stored if each["domain"] in domains]
        known = {each["domain"] for each in associations}
        associations += [{"domain": urn} for urn in domains if urn not in known]
    ordered = dict.fromkeys(each["domain"] for each in sorted(associations, key=_is_propagated))
    return {"domains": list(ordered), "domainAssociations": associations}


def _is_propagated(association: Value) -> bool:
    return values_at(association, ("attribution", "sourceDetail", "propagated")) == ["true"]


def _assertion_targets(write: Write) -> Value:
    value = {**write.value}
    kinds = [part for name, part in value.items() if name.endswith("Assertion")]
    for kind in kinds:
        if entity := kind.get("entity") or kind.get("dataset"):
            value.setdefault("entityUrn", entity)
    for kind in ("fieldValuesAssertion", "fieldMetricAssertion"):
        for path in values_at(value, ("fieldAssertion", kind, "field", "path")):
            value["fieldAssertion"] = {"fieldPath": path, **value["fieldAssertion"]}
    return value


def _defined_properties(write: Write) -> Value:
    assignments = write.value["properties"]
    return {
        "properties": [
            each for each in assignments if write.store.row(each["propertyUrn"], "propertyDefinition")
        ]
    }


def _lifecycle_transition(write: Write) -> Value:
    stage, previous = write.value.get("lifecycleStage"), write.old.get("lifecycleStage", _NO_STAGE)
    if stage is None or stage == previous:
        return write.value
    definition = write.store.value(stage, "lifecycleStageTypeInfo") or {}
    allowed = definition.get("transitionPolicy", {}).get("allowedPreviousStages")
    if allowed is None or previous in allowed:
        return write.value
    reverted = {**write.value, "lifecycleStage": previous}
    if previous == _NO_STAGE:
        del reverted["lifecycleStage"]
    return reverted


HOOKS: dict[str, Callable[[Write], Value]] = {
    "assertionInfo": _assertion_targets,
    "domains": _domains,
    "ownership": _owner_types,
    "status": _lifecycle_transition,
    "structuredProperties": _defined_properties,
}

_FIELD_LISTS = {"schemaMetadata": "fields", "editableSchemaMetadata": "editableSchemaFieldInfo"}


def without_repeated_fields(aspect: str, value: Value) -> Value:
    """Of equal field paths, keep the first. Only a patch gets this far with any."""
    if aspect not in _FIELD_LISTS:
        return value
    first: dict[str, Value] = {}
    for field in value[_FIELD_LISTS[aspect]]:
        first.setdefault(field["fieldPath"], field)
    return {**value, _FIELD_LISTS[aspect]: list(first.values())}
