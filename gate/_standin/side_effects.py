"""What GMS writes to other aspects and entities in answer to a change.

GMS does most of this later, in a race with the file's own proposals. Here it always follows the write group.
"""

from collections.abc import Iterator

from .shapes import Value
from .store import Change, Transaction

# The URN, aspect name and value to write, and the change that is answered.
Effect = tuple[str, str, Value, Change]

_DBT_DATASET = "urn:li:dataset:(urn:li:dataPlatform:dbt,"
_INCIDENT_LISTS = {"ACTIVE": "activeIncidentDetails", "RESOLVED": "resolvedIncidentDetails"}


def side_effects(transaction: Transaction) -> Iterator[Effect]:
    """Each effect must be written before the next is asked for."""
    changes = [change for change in transaction.changes if change.old is not change.new]
    for change in changes:
        if change.aspect.name in ("upstreamLineage", "subTypes"):
            yield from _siblings(transaction, change)
        elif change.aspect.name == "versionProperties":
            yield from _latest_version(transaction, change)
    yield from _incident_summaries(
        transaction, [each for each in changes if each.aspect.name == "incidentInfo"]
    )


def _siblings(transaction: Transaction, change: Change) -> Iterator[Effect]:
    lineage = transaction.value(change.urn, "upstreamLineage") or {}
    upstreams = [each["dataset"] for each in lineage.get("upstreams", ())]
    if change.urn.startswith(_DBT_DATASET):
        subtypes = (transaction.value(change.urn, "subTypes") or {}).get("typeNames", ())
        if (
            len(upstreams) != 1
            or upstreams[0].startswith(_DBT_DATASET)
            or "source" not in map(str.lower, subtypes)
        ):
            return
        dbt, other = change.urn, upstreams[0]
    else:
        of_dbt = [urn for urn in upstreams if urn.startswith(_DBT_DATASET)]
        if len(of_dbt) != 1:
            return
        dbt, other = of_dbt[0], change.urn
    if not (transaction.row(dbt, "siblings") or transaction.row(other, "siblings")):
        yield dbt, "siblings", {"siblings": [other], "primary": True}, change
        yield other, "siblings", {"siblings": [dbt], "primary": False}, change


def _latest_version(transaction: Transaction, change: Change) -> Iterator[Effect]:
    version = transaction.value(change.urn, "versionProperties") or change.new
    version_set = transaction.value(version["versionSet"], "versionSetProperties") or {}
    former = version_set and transaction.value(version_set["latest"], "versionProperties")
    if former:
        if former["sortId"] >= version["sortId"]:
            return
        yield version_set["latest"], "versionProperties", {**former, "isLatest": False}, change
    scheme = version.get("versioningScheme", "LEXICOGRAPHIC_STRING")
    properties = {"versioningScheme": scheme, **version_set, "latest": change.urn}
    yield version["versionSet"], "versionSetProperties", properties, change
    yield change.urn, "versionProperties", {**version, "isLatest": True}, change


def _incident_summaries(transaction: Transaction, changes: list[Change]) -> Iterator[Effect]:
    by_entity: dict[str, dict[str, Change]] = {}
    for change in changes:
        for entity in change.new["entities"]:
            by_entity.setdefault(entity, {})[change.urn] = change
    for entity, incidents in by_entity.items():
        summary = {**(transaction.value(entity, "incidentsSummary") or {})}
        for name in _INCIDENT_LISTS.values():
            summary[name] = [each for each in summary.get(name, ()) if each["urn"] not in incidents]
        for urn, change in incidents.items():
            details = {"urn": urn, "type": change.new["type"], "createdAt": change.new["created"]["time"]}
            summary[_INCIDENT_LISTS[change.new["status"]["state"]]].append(details)
        yield entity, "incidentsSummary", summary, change
