"""The mutations that the SDK sends. Each comes down to synchronous proposals."""

import uuid
from collections.abc import Callable
from string import ascii_uppercase
from typing import Any, NoReturn

from gate.findings import Code
from gate.model.schema import urns
from gate.model.server.store import SYSTEM_ACTOR, Value
from gate.model.standin.errors import HttpError
from gate.model.standin.graphql.entity_types import reference
from gate.model.standin.graphql.queries import connection
from gate.model.standin.routes.writes import proposal_of
from gate.model.standin.service import Service

_FIRST_SORT_ID = "AAAAAAAA"


def _write(service: Service, urn: str, **aspects: Value) -> None:
    service.traffic.note_read(urn, aspects)  # the server's own resolver knows what it replaces
    service.write([proposal_of(urn, name, value) for name, value in aspects.items()], "openapi")


def note_refusal(service: Service, reason: str, urn: str | None = None) -> None:
    service.traffic.mishaps.append(Code.WRITE_REFUSED.finding(f"a mutation was refused: {reason}", urn=urn))


def _refuse(service: Service, urn: str, reason: str) -> NoReturn:
    note_refusal(service, reason, urn)
    raise HttpError(400, f"{urn}: {reason}")


def _stored(service: Service, urn: str, aspect: str) -> Value:
    if (value := service.gms.store.value(urn, aspect)) is None:
        _refuse(service, urn, f"it has no `{aspect}`")
    return value


def _require(service: Service, urn: str) -> None:
    if not service.gms.store.rows(urn):
        _refuse(service, urn, "the entity does not exist")


def _pick(given: Value, *names: str) -> Value:
    return {name: given[name] for name in names if name in given}


def _stamp(service: Service) -> Value:
    return {"time": service.gms.clock(), "actor": SYSTEM_ACTOR}


def _create_tag(service: Service, input: Value) -> str:
    urn = urns.join("tag", input.get("id") or str(uuid.uuid4()))
    if service.gms.store.rows(urn):
        _refuse(service, urn, "the tag exists already")
    _write(service, urn, tagProperties=_pick(input, "name", "description"))
    return urn


def _remove_tag(service: Service, input: Value) -> bool:
    _require(service, urn := input["resourceUrn"])
    tags = (service.gms.store.value(urn, "globalTags") or {}).get("tags", ())
    _write(service, urn, globalTags={"tags": [each for each in tags if each["tag"] != input["tagUrn"]]})
    return True


def _string_map(entries: list[Value]) -> dict[str, str]:
    return {each["key"]: each.get("value", "") for each in entries}


def _custom_assertion(input: Value) -> Value:
    entity = input["entityUrn"]
    custom = _pick(input, "type", "logic", "scope", "aggregation", "operator", "parameters", "nativeType")
    custom["entity"] = entity
    if paths := input.get("fieldPaths"):
        custom["fields"] = [urns.schema_field(entity, path) for path in paths]
        custom["field"] = custom["fields"][0]
    elif "fieldPath" in input:
        custom["field"] = urns.schema_field(entity, input["fieldPath"])
    if entries := input.get("nativeParameters"):
        custom["nativeParameters"] = _string_map(entries)
    return custom


def _upsert_assertion(service: Service, input: Value, urn: str | None = None) -> Value:
    urn = urn or urns.join("assertion", str(uuid.uuid4()))
    if not (platform := input["platform"]):
        _refuse(service, urn, "the assertion's platform has neither a URN nor a name")
    info = _pick(input, "description", "externalUrl")
    info |= {"type": "CUSTOM", "customAssertion": _custom_assertion(input)}
    info |= {"source": {"type": "EXTERNAL", "created": _stamp(service)}, "lastUpdated": _stamp(service)}
    instance = {"platform": platform.get("urn") or urns.join("dataPlatform", platform["name"])}
    _write(service, urn, assertionInfo=info, dataPlatformInstance=instance)
    return reference(urn)


def _report_result(service: Service, urn: str, result: Value) -> bool:
    kinds = [each for each in _stored(service, urn, "assertionInfo").values() if isinstance(each, dict)]
    subjects = [kind[name] for kind in kinds for name in ("entity", "dataset") if name in kind]
    if not subjects:
        _refuse(service, urn, "the assertion names no entity")
    outcome: dict[str, Any] = _pick(result, "type", "externalUrl", "severity")
    if "properties" in result:
        outcome["nativeResults"] = _string_map(result["properties"])
    if error := result.get("error"):
        outcome["error"] = {"type": error["type"], "properties": _pick(error, "message")}
    time = result.get("timestampMillis", service.gms.clock())
    event = {"timestampMillis": time, "runId": str(time), "status": "COMPLETE", "result": outcome}
    _write(service, urn, assertionRunEvent=event | {"assertionUrn": urn, "asserteeUrn": subjects[0]})
    return True


def _upsert_connection(service: Service, input: Value) -> Value | None:
    """GMS encrypts the blob. Here it stays as it is, in memory only."""
    urn = urns.join("dataHubConnection", input.get("id") or str(uuid.uuid4()))
    details = _pick(input, "type", "name") | {"json": {"encryptedBlob": input["json"]["blob"]}}
    _write(
        service,
        urn,
        dataHubConnectionDetails=details,
        dataPlatformInstance={"platform": input["platformUrn"]},
    )
    return connection(service, urn)


def _link_version(service: Service, input: Value) -> Value:
    urn, version_set, sort_id = input["linkedEntity"], input["versionSet"], _FIRST_SORT_ID
    if service.gms.store.value(urn, "versionProperties"):
        _refuse(service, urn, "the entity has a version already")
    if known := service.gms.store.value(version_set, "versionSetProperties"):
        sort_id = _successor(_stored(service, known["latest"], "versionProperties")["sortId"])
    version = {"versionSet": version_set, "version": {"versionTag": input["version"]}, "sortId": sort_id}
    version |= {"versioningScheme": "ALPHANUMERIC_GENERATED_BY_DATAHUB", **_pick(input, "comment")}
    _write(service, urn, versionProperties=version | {"metadataCreatedTimestamp": _stamp(service)})
    return reference(version_set)


def _successor(sort_id: str) -> str:
    """Counts in the letters A to Z."""
    head = sort_id.rstrip(ascii_uppercase[-1])
    return (head and head[:-1] + chr(ord(head[-1]) + 1)).ljust(len(sort_id), ascii_uppercase[0])


RESOLVERS: dict[str, Callable[..., object]] = {
    "createTag": _create_tag,
    "removeTag": _remove_tag,
    "upsertCustomAssertion": _upsert_assertion,
    "reportAssertionResult": _report_result,
    "upsertConnection": _upsert_connection,
    "linkAssetVersion": _link_version,
}
