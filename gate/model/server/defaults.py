"""The aspects that the server gives a new entity although no proposal writes them.

A new entity gets `browsePathsV2` and `dataPlatformInstance`, unless its batch writes them, and a new dataset
gets `aliases`. An UPDATE adds none of these, nor the key. DataHub added `aliases` days before the recorded
commit, so the read-back passes a server with or without it.

In the batch that creates an entity, the default replaces the producer's own `aliases`, and an UPDATE of the
other two aspects.
"""

from collections.abc import Callable
from functools import lru_cache

from gate.findings import Code
from gate.model.schema.proposal import Proposal
from gate.model.server.faults import RuleViolation
from gate.model.server.store import Store, Value
from gate.text import compact, shorten

_PLATFORM_PREFIX = "urn:li:dataPlatform:"
_TYPES_WITH_PLATFORM_URN = {"dataset", "mlModel", "mlModelGroup", "mlModelDeployment", "mlFeatureTable"}
# The field of the key that has the platform's name, by entity type.
_PLATFORM_NAME_FIELDS = {
    "chart": "dashboardTool",
    "dashboard": "dashboardTool",
    "dataFlow": "orchestrator",
    "dataProcess": "orchestrator",
}
_DEFAULT_FOLDER = {"path": [{"id": "Default"}]}


def _get_platform_name(entity_type: str, key: Value) -> str | None:
    """Return the tool or orchestrator in the key of a chart, dashboard, flow, job or process.

    Return None for any other entity type.
    """
    if entity_type == "dataJob":
        return str(key["flow"].partition("(")[2].partition(",")[0])
    return key[_PLATFORM_NAME_FIELDS[entity_type]] if entity_type in _PLATFORM_NAME_FIELDS else None


def _get_name_delimiter(platform: str, store: Store) -> str:
    """Return the character that splits a platform's dataset names. Raise RuleViolation if it is empty."""
    info = store.value(platform, "dataPlatformInfo")
    if not info:
        return "."
    if not info["datasetNameDelimiter"]:
        message = (
            f"{platform} has an empty `datasetNameDelimiter`, with which the server cannot build a browse "
            "path; give it one, or state `browsePathsV2` with the entity's first write"
        )
        raise RuleViolation(
            message, cure="Give the platform a delimiter, or emit `browsePathsV2` with the first write."
        )
    return str(info["datasetNameDelimiter"][0])


def _default_browse_path(urn: str, entity_type: str, key: Value, store: Store) -> Value:
    """Return the `browsePathsV2` of a new entity. Raise RuleViolation if the server cannot build one.

    A dataset's folders come from its name. A stored platform instance replaces a first folder of its name.
    """
    if entity_type != "dataset":
        platform_name = _get_platform_name(entity_type, key)
        if platform_name:
            # The server looks the delimiter up, and can fail on it, although it needs none.
            _get_name_delimiter(_PLATFORM_PREFIX + platform_name, store)
        return _path_below_flow(key["flow"]) if entity_type == "dataJob" else _DEFAULT_FOLDER
    delimiter = _get_name_delimiter(key["platform"], store)
    name = key["name"].rstrip(delimiter)
    if not name:
        message = (
            f"the dataset's name is nothing but `{delimiter}`, from which the server cannot build "
            "a browse path; give it a name, or state `browsePathsV2` with its first write"
        )
        raise RuleViolation(
            message,
            code=Code.URN_INVALID,
            cure="Give the dataset a name, or emit `browsePathsV2` with its first write.",
        )
    folders = name.rpartition(delimiter)[0].strip(delimiter)
    if not folders:
        return _DEFAULT_FOLDER
    path = _path_of_folders(folders, delimiter)
    first, *rest = path["path"]
    instance = f"urn:li:dataPlatformInstance:({key['platform']},{first['id']})"
    if store.row(instance, "dataPlatformInstanceKey"):
        return {"path": [{"id": instance, "urn": instance}, *rest]}
    return path


# Many entities have equal defaults. Values are never edited, so these three caches let them share one.
@lru_cache
def _path_below_flow(flow: str) -> Value:
    """Return the `browsePathsV2` that puts a job below its flow."""
    return {"path": [{"id": flow, "urn": flow}]}


@lru_cache
def _path_of_folders(folders: str, delimiter: str) -> Value:
    """Return the `browsePathsV2` that has one entry for each folder in a delimited text."""
    return {"path": [{"id": folder} for folder in folders.split(delimiter) if folder]}


@lru_cache
def _platform_without_instance(platform: str) -> Value:
    """Return the `dataPlatformInstance` that names only a platform."""
    return {"platform": platform}


def default_platform_instance(entity_type: str, key: Value) -> Value | None:
    """Return the `dataPlatformInstance` of a new entity, or None if its key names no platform."""
    if entity_type in _TYPES_WITH_PLATFORM_URN:
        return _platform_without_instance(key["platform"])
    platform_name = _get_platform_name(entity_type, key)
    if platform_name is None:
        return None
    return _platform_without_instance(_PLATFORM_PREFIX + platform_name.lower())


def _default_aliases(urn: str, entity_type: str, key: Value, store: Store) -> Value | None:
    """Return the `aliases` of a new dataset: its URN with the name in lower case. Others get None."""
    if entity_type != "dataset" or not key["platform"].startswith(_PLATFORM_PREFIX):
        return None
    name = key["name"].lower()
    if name == key["name"]:
        return {"lowercasedUrn": urn}
    return {"lowercasedUrn": f"urn:li:dataset:({key['platform']},{name},{key['origin']})"}


# The function that builds each default. It is added with an entity's key, if the entity type has the aspect.
DEFAULTS: dict[str, Callable[[str, str, Value, Store], Value | None]] = {
    "browsePathsV2": _default_browse_path,
    "dataPlatformInstance": lambda urn, entity_type, key, store: default_platform_instance(entity_type, key),
    "aliases": _default_aliases,
}


def is_overridden_by_default(write: Proposal) -> bool:
    """Return whether the server's default would overwrite this write in the batch that creates its entity.

    That is so for any write of `aliases`, and for an UPDATE of another aspect that has a default.
    """
    return write.aspect == "aliases" or write.change_type == "UPDATE"


def overridden_by_default_violation(aspect: str, sent: Value, default: Value) -> RuleViolation:
    """Return the violation which says that the server's default replaces a value that was sent."""
    advice = "leave the aspect out" if aspect == "aliases" else "write an UPSERT, not an UPDATE"
    message = (
        f"the server gives a new entity its own `{aspect}`, {shorten(compact(default), 300)}, "
        f"in the place of this one; {advice}"
    )
    return RuleViolation(message, (), sent, code=Code.VALUE_LOST, cure=f"{advice[0].upper()}{advice[1:]}.")
