"""Rules about assertions and incidents: the fields and the summary that the server adds to them.

DataHub began to fill in an assertion's `entityUrn` and `fieldAssertion.fieldPath` days before the recorded
commit, so the read-back passes a server with or without them.
"""

from collections.abc import Iterator

from gate.model.schema.types import Schema
from gate.model.server.registry import ChangeLogEntry, SideEffect, Write, on_consume, on_index
from gate.model.server.store import Rewrite, Store, Value
from gate.values import texts_at

# Where an assertion names the entity that it is about, by the assertion's type.
_ENTITY_PATHS = {
    "CUSTOM": ("customAssertion", "entity"),
    "DATASET": ("datasetAssertion", "dataset"),
    "DATA_SCHEMA": ("schemaAssertion", "entity"),
    "FIELD": ("fieldAssertion", "entity"),
    "FRESHNESS": ("freshnessAssertion", "entity"),
    "SQL": ("sqlAssertion", "entity"),
    "VOLUME": ("volumeAssertion", "entity"),
}
# The list of `incidentsSummary` that an incident belongs in, by the incident's state.
_SUMMARY_LISTS = {"ACTIVE": "activeIncidentDetails", "RESOLVED": "resolvedIncidentDetails"}
_MAX_INCIDENTS_IN_LIST = 100


@on_consume("assertionInfo")
def fill_in_asserted_entity_and_column(write: Write) -> None:
    """Fill in an assertion's absent `entityUrn` and `fieldAssertion.fieldPath` from its details."""
    declared = write.schema.aspects["assertionInfo"].type  # An older release has neither field.
    value = write.value
    if "entityUrn" not in value and "entityUrn" in declared.fields and value["type"] in _ENTITY_PATHS:
        for entity in texts_at(value, *_ENTITY_PATHS[value["type"]]):
            value = {**value, "entityUrn": entity}
    details = value.get("fieldAssertion")
    if details and "fieldPath" not in details and declared.at(("fieldAssertion", "fieldPath")):
        paths = texts_at(details, "fieldValuesAssertion", "field", "path")
        paths += texts_at(details, "fieldMetricAssertion", "field", "path")
        if paths:
            value = {**value, "fieldAssertion": {**details, "fieldPath": paths[0]}}
    write.rewrite(value, Rewrite.ASSERTION_FIELDS)


@on_index("incidentInfo")
def update_incident_summaries(change: ChangeLogEntry, store: Store, _: Schema) -> Iterator[SideEffect]:
    """Yield a new `incidentsSummary` for each entity that an incident names, or named before the change.

    The server reads the incident as it is stored by now, which a later batch may have changed.
    """
    incident = store.value(change.urn, "incidentInfo")
    if not incident:
        return
    current_entities = set(incident["entities"])
    former_entities = change.previous.value["entities"] if change.previous else []
    for entity in former_entities:
        if entity not in current_entities:
            yield SideEffect(entity, "incidentsSummary", _get_summary_without(change.urn, entity, store))
    if incident["type"] == "CUSTOM" and "customType" not in incident:
        return  # The server's hook fails on such an incident, which itself stays stored.
    list_name = _SUMMARY_LISTS[incident["status"]["state"]]
    new_entry = _build_summary_entry(change.urn, incident)
    for entity in incident["entities"]:
        summary = _get_summary_without(change.urn, entity, store)
        oldest_first = sorted(summary[list_name], key=lambda entry: entry["createdAt"])
        entries = [*oldest_first, new_entry][-_MAX_INCIDENTS_IN_LIST:]
        yield SideEffect(entity, "incidentsSummary", {**summary, list_name: entries})


def _get_summary_without(incident_urn: str, entity: str, store: Store) -> Value:
    """Return an entity's stored `incidentsSummary` with one incident taken out of both its lists."""
    summary = store.value(entity, "incidentsSummary") or {}
    return summary | {
        name: [entry for entry in summary.get(name, ()) if entry["urn"] != incident_urn]
        for name in _SUMMARY_LISTS.values()
    }


def _build_summary_entry(urn: str, incident: Value) -> Value:
    """Return the entry that stands for an incident in an `incidentsSummary`."""
    incident_type = incident["customType"] if incident["type"] == "CUSTOM" else incident["type"]
    entry = {"urn": urn, "type": incident_type, "createdAt": incident["created"]["time"]}
    if "priority" in incident:
        entry["priority"] = incident["priority"]
    if incident["status"]["state"] == "RESOLVED":
        entry["resolvedAt"] = incident["status"]["lastUpdated"]["time"]
    return entry
