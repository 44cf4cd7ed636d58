"""Resolves the GraphQL mutations that the SDK sends. Each comes down to synchronous proposals."""

import uuid
from collections.abc import Callable
from typing import Any, NoReturn

from gate.findings import Code
from gate.model.schema import urns
from gate.model.server.store import SYSTEM_ACTOR, Value
from gate.model.standin.graphql.entity_types import build_base_entity
from gate.model.standin.graphql.queries import read_connection
from gate.model.standin.service import Service, build_upsert
from gate.model.standin.wire import HttpError

_FIRST_SORT_ID = "AAAAAAAA"


def record_refusal(service: Service, reason: str, urn: str | None = None) -> None:
    """Add a `write-refused` finding for a mutation, whose failure GraphQL reports with HTTP 200."""
    service.traffic.mishaps.append(
        Code.WRITE_REFUSED.finding(
            f"a mutation was refused: {reason}",
            urn=urn,
            cure="Correct the mutation's input, or first store the entities that it names.",
        )
    )


def _refuse(service: Service, urn: str, reason: str) -> NoReturn:
    """Add a `write-refused` finding for a GraphQL mutation, and raise HTTP 400 with the reason."""
    record_refusal(service, reason, urn)
    raise HttpError(400, f"{urn}: {reason}")


def _write_aspects(service: Service, urn: str, **aspects: Value) -> None:
    """Upsert these aspects of one entity, in one synchronous batch."""
    service.traffic.record_read(urn, aspects)  # GMS's resolver knows what it replaces, so that is no loss.
    service.write([build_upsert(urn, name, value) for name, value in aspects.items()], "openapi")


def _require_aspect(service: Service, urn: str, aspect: str) -> Value:
    """Return a stored aspect's value, or refuse the mutation if there is none."""
    value = service.gms.store.value(urn, aspect)
    if value is None:
        _refuse(service, urn, f"it has no `{aspect}`")
    return value


def _pick_fields(given: Value, *names: str) -> Value:
    """Return a dict of those named fields that are present."""
    return {name: given[name] for name in names if name in given}


def _stamp_now(service: Service) -> Value:
    """Build an audit stamp for the system actor at the server's current time."""
    return {"time": service.gms.clock(), "actor": SYSTEM_ACTOR}


def _to_string_map(entries: list[Value]) -> dict[str, str]:
    """Convert GraphQL's list of `key` and `value` entries to a dict."""
    return {entry["key"]: entry.get("value", "") for entry in entries}


def _create_tag(service: Service, input: Value) -> str:
    """Resolve `createTag`: store a tag that does not exist yet, and return its URN."""
    urn = urns.join("tag", input.get("id") or str(uuid.uuid4()))
    if service.gms.store.rows(urn):
        _refuse(service, urn, "the tag exists already")
    _write_aspects(service, urn, tagProperties=_pick_fields(input, "name", "description"))
    return urn


def _remove_tag(service: Service, input: Value) -> bool:
    """Resolve `removeTag`: take one tag out of an existing entity's `globalTags`."""
    urn = input["resourceUrn"]
    if not service.gms.store.rows(urn):
        _refuse(service, urn, "the entity does not exist")
    tags = (service.gms.store.value(urn, "globalTags") or {}).get("tags", ())
    _write_aspects(service, urn, globalTags={"tags": [tag for tag in tags if tag["tag"] != input["tagUrn"]]})
    return True


def _build_custom_assertion(input: Value) -> Value:
    """Build the `customAssertion` field of `assertionInfo` from the mutation's input."""
    entity = input["entityUrn"]
    copied = ("type", "logic", "scope", "aggregation", "operator", "parameters", "nativeType")
    custom = _pick_fields(input, *copied)
    custom["entity"] = entity
    if paths := input.get("fieldPaths"):
        custom["fields"] = [urns.schema_field(entity, path) for path in paths]
        custom["field"] = custom["fields"][0]
    elif "fieldPath" in input:
        custom["field"] = urns.schema_field(entity, input["fieldPath"])
    if entries := input.get("nativeParameters"):
        custom["nativeParameters"] = _to_string_map(entries)
    return custom


def _upsert_custom_assertion(service: Service, input: Value, urn: str | None = None) -> Value:
    """Resolve `upsertCustomAssertion`: store an external assertion, under a new URN unless one is given."""
    urn = urn or urns.join("assertion", str(uuid.uuid4()))
    platform = input["platform"]
    if not platform:
        _refuse(service, urn, "the assertion's platform has neither a URN nor a name")
    info = _pick_fields(input, "description", "externalUrl") | {
        "type": "CUSTOM",
        "customAssertion": _build_custom_assertion(input),
        "source": {"type": "EXTERNAL", "created": _stamp_now(service)},
        "lastUpdated": _stamp_now(service),
    }
    instance = {"platform": platform.get("urn") or urns.join("dataPlatform", platform["name"])}
    _write_aspects(service, urn, assertionInfo=info, dataPlatformInstance=instance)
    return build_base_entity(urn)


def _report_assertion_result(service: Service, urn: str, result: Value) -> bool:
    """Resolve `reportAssertionResult`: add an `assertionRunEvent` point to a stored assertion."""
    info = _require_aspect(service, urn, "assertionInfo")
    # Each type of assertion names the entity that it checks in a record of its own.
    records = [value for value in info.values() if isinstance(value, dict)]
    assertees = [record[name] for record in records for name in ("entity", "dataset") if name in record]
    if not assertees:
        _refuse(service, urn, "the assertion names no entity")
    outcome: dict[str, Any] = _pick_fields(result, "type", "externalUrl", "severity")
    if "properties" in result:
        outcome["nativeResults"] = _to_string_map(result["properties"])
    if error := result.get("error"):
        outcome["error"] = {"type": error["type"], "properties": _pick_fields(error, "message")}
    time = result.get("timestampMillis", service.gms.clock())
    event = {
        "timestampMillis": time,
        "runId": str(time),
        "status": "COMPLETE",
        "result": outcome,
        "assertionUrn": urn,
        "asserteeUrn": assertees[0],
    }
    _write_aspects(service, urn, assertionRunEvent=event)
    return True


def _upsert_connection(service: Service, input: Value) -> Value | None:
    """Resolve `upsertConnection`. GMS encrypts the blob; here it is kept as it is, in memory only."""
    urn = urns.join("dataHubConnection", input.get("id") or str(uuid.uuid4()))
    details = _pick_fields(input, "type", "name") | {"json": {"encryptedBlob": input["json"]["blob"]}}
    instance = {"platform": input["platformUrn"]}
    _write_aspects(service, urn, dataHubConnectionDetails=details, dataPlatformInstance=instance)
    return read_connection(service, urn)


def _link_asset_version(service: Service, input: Value) -> Value:
    """Resolve `linkAssetVersion`: add an entity to a version set as its latest version."""
    urn = input["linkedEntity"]
    version_set = input["versionSet"]
    if service.gms.store.value(urn, "versionProperties"):
        _refuse(service, urn, "the entity has a version already")
    sort_id = _FIRST_SORT_ID
    if set_properties := service.gms.store.value(version_set, "versionSetProperties"):
        latest = _require_aspect(service, set_properties["latest"], "versionProperties")
        sort_id = _increment_sort_id(latest["sortId"])
    version = {
        "versionSet": version_set,
        "version": {"versionTag": input["version"]},
        "sortId": sort_id,
        "versioningScheme": "ALPHANUMERIC_GENERATED_BY_DATAHUB",
        **_pick_fields(input, "comment"),
        "metadataCreatedTimestamp": _stamp_now(service),
    }
    _write_aspects(service, urn, versionProperties=version)
    return build_base_entity(version_set)


def _increment_sort_id(sort_id: str) -> str:
    """Return the next sort id, counting in the letters A to Z: `AAZ` is followed by `ABA`."""
    head = sort_id.rstrip("Z")
    if head:
        head = head[:-1] + chr(ord(head[-1]) + 1)
    return head.ljust(len(sort_id), "A")


RESOLVERS: dict[str, Callable[..., object]] = {
    "createTag": _create_tag,
    "removeTag": _remove_tag,
    "upsertCustomAssertion": _upsert_custom_assertion,
    "reportAssertionResult": _report_assertion_result,
    "upsertConnection": _upsert_connection,
    "linkAssetVersion": _link_asset_version,
}
