"""The aspects that the server gives a new entity although no proposal states them."""

from collections.abc import Callable
from functools import lru_cache

from gate.findings import Code
from gate.model.schema.proposal import Proposal
from gate.model.server.faults import Breach
from gate.model.server.store import Store, Value
from gate.text import compact, shorten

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


def _tool(entity_type: str, key: Value) -> str | None:
    """The platform's name, for an entity whose key has that and not the platform's URN."""
    if entity_type == "dataJob":
        return str(key["flow"].partition("(")[2].partition(",")[0])
    return key[_TOOL_FIELDS[entity_type]] if entity_type in _TOOL_FIELDS else None


def _delimiter(platform: str, store: Store) -> str:
    if platform not in store.entities or not (info := store.value(platform, "dataPlatformInfo")):
        return "/" if platform in _SPLIT_AT_SLASHES else "."
    if not info["datasetNameDelimiter"]:
        message = (
            f"{platform} has an empty `datasetNameDelimiter`, with which the server cannot build a browse "
            "path; give it one, or state `browsePathsV2` with the entity's first write"
        )
        raise Breach(message)
    return str(info["datasetNameDelimiter"][0])


def _browse_path(urn: str, entity_type: str, key: Value, store: Store) -> Value:
    if entity_type != "dataset":
        if tool := _tool(entity_type, key):
            _delimiter(_PLATFORM + tool, store)  # which the server looks up, although it needs none
        return _path_below(key["flow"]) if entity_type == "dataJob" else _NO_FOLDER
    delimiter = _delimiter(key["platform"], store)
    if not (name := key["name"].rstrip(delimiter)):
        message = (
            f"the dataset's name is nothing but `{delimiter}`, from which the server cannot build "
            "a browse path; give it a name, or state `browsePathsV2` with its first write"
        )
        raise Breach(message, code=Code.URN_INVALID)
    if not (folders := name.rpartition(delimiter)[0].strip(delimiter)):
        return _NO_FOLDER
    path = _path_of_folders(folders, delimiter)
    first, *rest = path["path"]
    instance = f"urn:li:dataPlatformInstance:({key['platform']},{first['id']})"
    if store.row(instance, "dataPlatformInstanceKey"):
        return {"path": [{"id": instance, "urn": instance}, *rest]}
    return path


# Many entities have equal defaults. Values are never edited, so these three give them the same one.
@lru_cache
def _path_below(flow: str) -> Value:
    return {"path": [{"id": flow, "urn": flow}]}


@lru_cache
def _path_of_folders(folders: str, delimiter: str) -> Value:
    return {"path": [{"id": folder} for folder in folders.split(delimiter) if folder]}


@lru_cache
def _on_platform(platform: str) -> Value:
    return {"platform": platform}


def platform_instance(entity_type: str, key: Value) -> Value | None:
    if entity_type in _WITH_A_PLATFORM_URN:
        return _on_platform(key["platform"])
    tool = _tool(entity_type, key)
    return None if tool is None else _on_platform(_PLATFORM + tool.lower())


def _aliases(urn: str, entity_type: str, key: Value, store: Store) -> Value | None:
    if entity_type != "dataset" or not key["platform"].startswith(_PLATFORM):
        return None
    name = key["name"].lower()
    if name == key["name"]:
        return {"lowercasedUrn": urn}
    return {"lowercasedUrn": f"urn:li:dataset:({key['platform']},{name},{key['origin']})"}


# Each is added with an entity's key, if the entity type has the aspect.
DEFAULTS: dict[str, Callable[[str, str, Value, Store], Value | None]] = {
    "browsePathsV2": _browse_path,
    "dataPlatformInstance": lambda urn, entity_type, key, store: platform_instance(entity_type, key),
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
