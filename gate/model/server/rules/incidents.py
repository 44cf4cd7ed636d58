"""The summary of incidents that the server keeps on each entity that they name."""

from collections.abc import Iterator

from gate.model.schema.types import Schema
from gate.model.server.registry import ChangeLogEntry, Effect, follows
from gate.model.server.store import Store, Value

_LISTS = {"ACTIVE": "activeIncidentDetails", "RESOLVED": "resolvedIncidentDetails"}
_MOST_IN_A_LIST = 100


@follows("incidentInfo")
def summarise(change: ChangeLogEntry, store: Store, _: Schema) -> Iterator[Effect]:
    """The hook reads the incident as it is stored by now, which a later batch may have changed."""
    if not (incident := store.value(change.urn, "incidentInfo")):
        return
    named = set(incident["entities"])
    for entity in change.previous.value["entities"] if change.previous else ():
        if entity not in named:
            yield Effect(entity, "incidentsSummary", _summary_without(change.urn, entity, store))
    if incident["type"] == "CUSTOM" and "customType" not in incident:
        return  # the hook fails on it, and the incident itself stays
    name, details = _LISTS[incident["status"]["state"]], _details(change.urn, incident)
    for entity in incident["entities"]:
        summary = _summary_without(change.urn, entity, store)
        newest = sorted(summary[name], key=lambda each: each["createdAt"])[1 - _MOST_IN_A_LIST :]
        yield Effect(entity, "incidentsSummary", {**summary, name: [*newest, details]})


def _summary_without(incident: str, entity: str, store: Store) -> Value:
    summary = store.value(entity, "incidentsSummary") or {}
    return summary | {
        name: [each for each in summary.get(name, ()) if each["urn"] != incident] for name in _LISTS.values()
    }


def _details(urn: str, incident: Value) -> Value:
    kind = incident["customType"] if incident["type"] == "CUSTOM" else incident["type"]
    details = {"urn": urn, "type": kind, "createdAt": incident["created"]["time"]}
    if "priority" in incident:
        details["priority"] = incident["priority"]
    if incident["status"]["state"] == "RESOLVED":
        details["resolvedAt"] = incident["status"]["lastUpdated"]["time"]
    return details
