"""The aspects that the server gives a new entity although no proposal states them."""

from collections.abc import Callable

from gate._codes import Code
from gate._gms.faults import Breach
from gate._gms.store import Store, Value
from gate._schema.proposal import Proposal
from gate._text import compact, shorten

_PLATFORM = "urn:li:dataPlatform:"
_SPLIT_AT_SLASHES = {
    _PLATFORM + name for name in ("adlsGen1", "adlsGen2", "dagster", "excel", "gcs", "hdfs", "s3")
}
_WITH_A_PLATFORM_URN = {"dataset", "mlModel", "mlModelGroup", "mlModelDeployment", "mlFeatureTable"}
_TOOL_FIELDS = {
    "chart": "dashboardTool",
    "dashboard": "dashboardTool",
    "dataFlow": "orchestrator",
    "dataProcess": "orchestrator",
}
_NO_FOLDER = {"path": [{"id": "Default"}]}


def _browse_path(entity_type: str, key: Value, store: Store) -> Value:
    if entity_type == "dataJob":
        return {"path": [{"id": key["flow"], "urn": key["flow"]}]}
    if entity_type != "dataset":
        return _NO_FOLDER
    delimiter = "/" if key["platform"] in _SPLIT_AT_SLASHES else "."
    if key["platform"] in store.entities:
        platform = store.value(key["platform"], "dataPlatformInfo") or {}
        delimiter = platform.get("datasetNameDelimiter", "")[:1] or delimiter
    if not (name := key["name"].rstrip(delimiter)):
        message = (
            f"the dataset's name is nothing but `{delimiter}`, from which the server cannot build "
            "a browse path; give it a name, or state `browsePathsV2` with its first write"
        )
        raise Breach(message, code=Code.URN_INVALID)
    folders = [{"id": folder} for folder in name.split(delimiter)[:-1] if folder]
    return {"path": folders} if folders else _NO_FOLDER


def platform_instance(entity_type: str, key: Value) -> Value | None:
    if entity_type in _WITH_A_PLATFORM_URN:
        return {"platform": key["platform"]}
    if entity_type == "dataJob":
        orchestrator = key["flow"].partition("(")[2].partition(",")[0]
        return {"platform": _PLATFORM + orchestrator.lower()}
    if entity_type in _TOOL_FIELDS:
        return {"platform": _PLATFORM + key[_TOOL_FIELDS[entity_type]].lower()}
    return None


def _aliases(entity_type: str, key: Value, store: Store) -> Value | None:
    if entity_type != "dataset" or not key["platform"].startswith(_PLATFORM):
        return None
    return {"lowercasedUrn": f"urn:li:dataset:({key['platform']},{key['name'].lower()},{key['origin']})"}


# Each is added with an entity's key, if the entity type has the aspect.
DEFAULTS: dict[str, Callable[[str, Value, Store], Value | None]] = {
    "browsePathsV2": _browse_path,
    "dataPlatformInstance": lambda entity_type, key, _: platform_instance(entity_type, key),
    "aliases": _aliases,
}


def gives_way_to_default(write: Proposal) -> bool:
    """Of a write to one of these aspects, in the batch that creates its entity."""
    return write.aspect == "aliases" or write.change_type == "UPDATE"


def displacement(aspect: str, own: Value, default: Value) -> Breach:
    """The loss of a write that gives way to the default."""
    cure = "leave the aspect out" if aspect == "aliases" else "write an UPSERT, not an UPDATE"
    message = (
        f"the server gives a new entity its own `{aspect}`, {shorten(compact(default), 300)}, "
        f"in the place of this one; {cure}"
    )
    return Breach(message, (), own, code=Code.VALUE_LOST)
