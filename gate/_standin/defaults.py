"""The aspects that GMS gives a new entity although no proposal states them."""

from collections.abc import Iterator

from . import urns
from .model import EntityType
from .shapes import Value

_WITH_A_PLATFORM_URN = ("dataset", "mlModel", "mlModelGroup", "mlModelDeployment", "mlFeatureTable")
_PLATFORM_NAME_FIELDS = {
    "chart": "dashboardTool",
    "dashboard": "dashboardTool",
    "dataFlow": "orchestrator",
    "dataProcess": "orchestrator",
}


def default_aspects(urn: str, entity_type: EntityType, key: Value) -> Iterator[tuple[str, Value]]:
    """What the first write to an entity adds beside its key."""
    if "browsePathsV2" in entity_type.aspects:
        yield "browsePathsV2", {"path": [{"id": "Default"}]}
    if platform := _platform(entity_type.name, key):
        yield "dataPlatformInstance", {"platform": platform}
    if entity_type.name == "dataset":
        lowercased = urns.join("dataset", key["platform"], key["name"].lower(), key["origin"])
        if lowercased != urn:
            yield "aliases", {"lowercasedUrn": lowercased}


def _platform(entity_type: str, key: Value) -> str | None:
    if entity_type in _WITH_A_PLATFORM_URN:
        return str(key["platform"])
    if entity_type == "dataJob":
        _, (orchestrator, *_) = urns.split(key["flow"])
        return urns.join("dataPlatform", orchestrator.lower())
    if field := _PLATFORM_NAME_FIELDS.get(entity_type):
        return urns.join("dataPlatform", key[field].lower())
    return None
