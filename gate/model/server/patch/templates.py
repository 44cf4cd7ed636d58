"""The server's templates: which aspects take a plain patch, by which keys, and how an absent one starts."""

from typing import Any

from gate.model.server.patch.layouts import (
    FINE_GRAINED,
    NESTED_KEY_SEPARATOR,
    AllowedValues,
    ColumnLineage,
    KeyedArray,
    RecordLayout,
)

_STRINGS = KeyedArray()
_EDGES = KeyedArray(("destinationUrn",))
_TAGS = RecordLayout({"tags": KeyedArray(("tag",))})
_TERMS = RecordLayout({"terms": KeyedArray(("urn",))}, stamp_field="auditStamp")
_COLUMN_EDITS = KeyedArray(("fieldPath",), RecordLayout({"globalTags": _TAGS, "glossaryTerms": _TERMS}))

TEMPLATES = {
    # A chart's `inputs` are unions and not strings, so they all share one key.
    "chartInfo": RecordLayout({"inputEdges": _EDGES, "inputs": _STRINGS}),
    "dashboardInfo": RecordLayout(
        {
            "chartEdges": _EDGES,
            "datasetEdges": _EDGES,
            "dashboards": _EDGES,
            "charts": _STRINGS,
            "datasets": _STRINGS,
        }
    ),
    "dataFlowInfo": RecordLayout(),
    "dataJobInfo": RecordLayout(),
    "dataJobInputOutput": RecordLayout(
        {
            "inputDatajobEdges": _EDGES,
            "inputDatasetEdges": _EDGES,
            "outputDatasetEdges": _EDGES,
            "inputDatasetFields": _STRINGS,
            "outputDatasetFields": _STRINGS,
            FINE_GRAINED: ColumnLineage(),
        }
    ),
    "dataProductProperties": RecordLayout({"assets": _EDGES}),
    "datasetProperties": RecordLayout({"tags": _STRINGS}),
    "documentation": RecordLayout(
        {"documentations": KeyedArray((f"attribution{NESTED_KEY_SEPARATOR}source",))}
    ),
    "domains": RecordLayout({"domains": _STRINGS}),
    "editableContainerProperties": RecordLayout(),
    "editableDatasetProperties": RecordLayout(),
    "editableMlModelGroupProperties": RecordLayout(),
    "editableSchemaMetadata": RecordLayout({"editableSchemaFieldInfo": _COLUMN_EDITS}),
    "formInfo": RecordLayout(
        {"prompts": KeyedArray(("id",)), "actors": RecordLayout({"users": _STRINGS, "groups": _STRINGS})},
        required_records=("actors",),
    ),
    "globalTags": _TAGS,
    "glossaryTerms": _TERMS,
    "ownership": RecordLayout({"owners": KeyedArray(("owner", "type"))}),
    "propertyDefinition": RecordLayout(
        {
            "entityTypes": _STRINGS,
            "allowedPlatforms": _STRINGS,
            "allowedValues": AllowedValues(),
        },
        optional_arrays=("allowedPlatforms", "allowedValues"),
    ),
    "siblings": RecordLayout({"siblings": _STRINGS}),
    "status": RecordLayout(),
    "structuredProperties": RecordLayout({"properties": KeyedArray(("propertyUrn",))}),
    "upstreamLineage": RecordLayout({"upstreams": KeyedArray(("dataset",)), FINE_GRAINED: ColumnLineage()}),
    "versionProperties": RecordLayout(),
}
# Every other field that a template folds is in the starting value, as an empty array.
_ABSENT_AT_THE_START = ("actors", "dashboards", "prompts")
# By aspect, the array whose elements contain keyed arrays of their own.
ARRAYS_WITH_INNER_KEYS = {
    "dataJobInputOutput": FINE_GRAINED,
    "editableSchemaMetadata": "editableSchemaFieldInfo",
    "upstreamLineage": FINE_GRAINED,
}


def build_starting_value(aspect: str, stamp: dict[str, Any]) -> dict[str, Any] | None:
    """Return the value that a patch of an absent aspect starts from, or None if the server has none."""
    stamps = {"created": stamp, "lastModified": stamp}
    untitled = {"title": "", "description": "", "lastModified": stamps}
    unkeyed_fields: dict[str, dict[str, Any]] = {
        "chartInfo": untitled,
        "dashboardInfo": untitled,
        "dataFlowInfo": {"customProperties": {}},
        "dataJobInfo": {"customProperties": {}},
        "dataJobInputOutput": {"inputDatasets": [], "outputDatasets": [], "inputDatajobs": []},
        "datasetProperties": {"customProperties": {}},
        "editableSchemaMetadata": stamps,
        "formInfo": {"name": ""},
        "ownership": {"lastModified": stamp},
        "propertyDefinition": {"qualifiedName": "", "valueType": "urn:li:dataType:datahub.string"},
        "siblings": {"primary": False},
        "status": {"removed": False},
    }
    if aspect not in TEMPLATES or aspect == "versionProperties":
        return None
    template = TEMPLATES[aspect]
    start = template.unfold(template.fold(unkeyed_fields.get(aspect, {})), stamp)
    return {name: item for name, item in start.items() if name not in _ABSENT_AT_THE_START}
