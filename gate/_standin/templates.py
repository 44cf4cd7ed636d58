"""How a patch sees each aspect: arrays are folded into nested maps, patched, and unfolded again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from .errors import Invalid
from .shapes import Value
from .store import stamp

NESTING = "\u241f"
SOURCE = f"attribution{NESTING}source"


class Layout(Protocol):
    def fold(self, value: Any) -> Any: ...

    def unfold(self, folded: Any) -> Any: ...


@dataclass
class Fields:
    """A record with folded fields. With `fill`, an absent array comes back empty."""

    layouts: Mapping[str, Layout] = field(default_factory=dict)
    fill: bool = True

    def fold(self, value: Value) -> Value:
        return {
            **value,
            **{name: each.fold(value[name]) for name, each in self.layouts.items() if name in value},
        }

    def unfold(self, folded: Value) -> Value:
        value = {**folded}
        for name, layout in self.layouts.items():
            if name in folded:
                value[name] = layout.unfold(folded[name])
            elif self.fill and not isinstance(layout, Fields):
                value[name] = []
        return value


class Keyed:
    """An array of records, with one level of map for each key. Records with equal keys merge."""

    def __init__(self, *keys: str) -> None:
        self._keys = [key.split(NESTING) for key in keys]

    def fold(self, value: list[Value]) -> Value:
        folded: Value = {}
        for item in value:
            *parents, last = (_key_text(item, key) for key in self._keys)
            _descend(folded, parents)[last] = item
        return folded

    def unfold(self, folded: Any) -> list[Any]:
        return [item for _, item in _leaves(folded, len(self._keys))]


class Texts:
    """An array of strings, each its own key."""

    def fold(self, value: list[str]) -> Value:
        return {text: text for text in value}

    def unfold(self, folded: Any) -> Any:
        return list(folded) if isinstance(folded, dict) else folded


class ChartInputs:
    """Unions have no text to be keyed by, so all the stored ones fall on one key."""

    def fold(self, value: list[Value]) -> Value:
        return {item["string"]: item for item in value[-1:]}

    def unfold(self, folded: Any) -> Any:
        return [{"string": urn} for urn in folded] if isinstance(folded, dict) else folded


class EditableFields:
    """A patch can tag a field that has no entry yet, so the entry is completed from the path."""

    _entry = Fields(
        {"globalTags": Fields({"tags": Keyed("tag")}), "glossaryTerms": Fields({"terms": Keyed("urn")})}
    )

    def fold(self, value: list[Value]) -> Value:
        return {entry["fieldPath"]: self._entry.fold(entry) for entry in value}

    def unfold(self, folded: Any) -> Any:
        if not isinstance(folded, dict):
            return folded
        entries = [{"fieldPath": path, **self._entry.unfold(entry)} for path, entry in folded.items()]
        for entry in entries:
            if "glossaryTerms" in entry:
                entry["glossaryTerms"].setdefault("auditStamp", stamp())
        return entries


class FineGrained:
    """Column lineage, by operation, downstream, query and upstream."""

    def fold(self, value: list[Value]) -> Value:
        folded: Value = {}
        for entry in value:
            if len(entry.get("downstreams", ())) != 1:
                raise Invalid(
                    "Patching is not supported on a fine-grained lineage without exactly one downstream"
                )
            keys = [
                entry.get("transformOperation", "NONE"),
                entry["downstreams"][0],
                entry.get("query", "NONE"),
            ]
            _descend(folded, keys).update({upstream: {**entry} for upstream in entry.get("upstreams", ())})
        return folded

    def unfold(self, folded: Any) -> Any:
        if not isinstance(folded, dict):
            return folded
        return [
            self._entry(keys, upstreams)
            for keys, upstreams in _leaves(folded, 3)
            if _is_filled_map(upstreams)
        ]

    @staticmethod
    def _entry(keys: tuple[str, ...], upstreams: Value) -> Value:
        operation, downstream, query = keys
        details = [each if isinstance(each, dict) else {} for each in upstreams.values()]
        return {
            "upstreamType": details[0].get("upstreamType", "FIELD_SET"),
            "upstreams": list(upstreams),
            "downstreamType": details[0].get("downstreamType", "FIELD"),
            "downstreams": [downstream],
            "transformOperation": operation,
            "confidenceScore": min(each.get("confidenceScore", 1.0) for each in details),
            **({} if query == "NONE" else {"query": query}),
        }


def _is_filled_map(node: Any) -> bool:
    return isinstance(node, dict) and bool(node)


def _key_text(node: Any, key: list[str]) -> str:
    for step in key:
        node = node.get(step, {})
    if isinstance(node, dict):  # Absent, or a union.
        node = next(iter(node.values()), "")
    return str(node).lower() if isinstance(node, bool) else str(node)


def _descend(node: Value, keys: list[str]) -> Value:
    for key in keys:
        node = node.setdefault(key, {})
    return node


def _leaves(node: Any, depth: int, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if depth == 0:
        yield keys, node
    elif isinstance(node, list):  # An operation set a whole array.
        yield from ((keys, item) for item in node)
    elif isinstance(node, dict):
        for key, inner in node.items():
            yield from _leaves(inner, depth - 1, (*keys, key))
    else:
        raise Invalid(f"The path {'/'.join(keys)} lacks some of the array's keys")


_EDGES = Keyed("destinationUrn")

# The aspects that take the plain form of a patch.
PLAIN_LAYOUTS: dict[str, Mapping[str, Layout]] = {
    "chartInfo": {"inputEdges": _EDGES, "inputs": ChartInputs()},
    "dashboardInfo": {
        **dict.fromkeys(("chartEdges", "datasetEdges", "dashboards"), _EDGES),
        **dict.fromkeys(("charts", "datasets"), Texts()),
    },
    "dataFlowInfo": {},
    "dataJobInfo": {},
    "dataJobInputOutput": {
        **dict.fromkeys(("inputDatajobEdges", "inputDatasetEdges", "outputDatasetEdges"), _EDGES),
        **dict.fromkeys(("inputDatasetFields", "outputDatasetFields"), Texts()),
        "fineGrainedLineages": FineGrained(),
    },
    "dataProductProperties": {"assets": _EDGES},
    "datasetProperties": {"tags": Texts()},
    "documentation": {"documentations": Keyed(SOURCE)},
    "domains": {"domains": Texts()},
    "editableContainerProperties": {},
    "editableDatasetProperties": {},
    "editableMlModelGroupProperties": {},
    "editableSchemaMetadata": {"editableSchemaFieldInfo": EditableFields()},
    "formInfo": {"prompts": Keyed("id"), "actors": Fields({"users": Texts(), "groups": Texts()})},
    "globalTags": {"tags": Keyed("tag")},
    "glossaryTerms": {"terms": Keyed("urn")},
    "ownership": {"owners": Keyed("owner", "type")},
    "propertyDefinition": {
        "entityTypes": Texts(),
        "allowedPlatforms": Texts(),
        "allowedValues": Keyed("value"),
    },
    "siblings": {"siblings": Texts()},
    "status": {},
    "structuredProperties": {"properties": Keyed("propertyUrn")},
    "upstreamLineage": {"upstreams": Keyed("dataset"), "fineGrainedLineages": FineGrained()},
    "versionProperties": {},
}


def starting_value(aspect: str) -> Value:
    """What a patch of either form finds where the aspect is absent."""
    stamps = {"created": stamp(), "lastModified": stamp()}
    untitled = {"title": "", "description": "", "lastModified": stamps}
    job_arrays = ("inputDatasets", "outputDatasets", "inputDatajobs", *PLAIN_LAYOUTS["dataJobInputOutput"])
    values: dict[str, Value] = {
        "chartInfo": {**untitled, "inputEdges": []},
        "dashboardInfo": untitled,
        "dataFlowInfo": {"customProperties": {}},
        "dataJobInfo": {"customProperties": {}},
        "dataJobInputOutput": {name: [] for name in job_arrays},
        "dataProductProperties": {"assets": []},
        "datasetProperties": {"customProperties": {}, "tags": []},
        "documentation": {"documentations": []},
        "domains": {"domains": []},
        "editableSchemaMetadata": {**stamps, "editableSchemaFieldInfo": []},
        "formInfo": {"name": "", "prompts": []},
        "globalTags": {"tags": []},
        "glossaryTerms": {"terms": [], "auditStamp": stamp()},
        "ownership": {"owners": [], "lastModified": stamp()},
        "propertyDefinition": {
            "qualifiedName": "",
            "valueType": "urn:li:dataType:datahub.string",
            "entityTypes": [],
        },
        "siblings": {"siblings": [], "primary": False},
        "status": {"removed": False},
        "structuredProperties": {"properties": []},
        "upstreamLineage": {"upstreams": [], "fineGrainedLineages": []},
    }
    return values.get(aspect, {})
