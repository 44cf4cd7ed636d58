"""The server's templates: which aspects take a plain patch, by which keys, and how an absent one starts."""

from typing import Any

from gate.model.server.patch.layouts import (
    FINE_GRAINED,
    NESTING,
    AllowedValues,
    ColumnLineage,
    Keyed,
    RecordLayout,
)

_TEXTS = Keyed()
_EDGES = Keyed(("destinationUrn",))
_TAGS = RecordLayout({"tags": Keyed(("tag",))})
_TERMS = RecordLayout({"terms": Keyed(("urn",))}, stamped="auditStamp")
_COLUMN_EDITS = Keyed(("fieldPath",), RecordLayout({"globalTags": _TAGS, "glossaryTerms": _TERMS}))

TEMPLATES = {
    "chartInfo": RecordLayout(
        {"inputEdges": _EDGES, "inputs": _TEXTS}
    ),  # `inputs` are no texts, so share one key
    "dashboardInfo": RecordLayout(
        {
            "chartEdges": _EDGES,
            "datasetEdges": _EDGES,
            "dashboards": _EDGES,
            "charts": _TEXTS,
            "datasets": _TEXTS,
        }
    ),
    "dataFlowInfo": RecordLayout(),
    "dataJobInfo": RecordLayout(),
    "dataJobInputOutput": RecordLayout(
        {
            **dict.fromkeys(("inputDatajobEdges", "inputDatasetEdges", "outputDatasetEdges"), _EDGES),
            **dict.fromkeys(("inputDatasetFields", "outputDatasetFields"), _TEXTS),
            FINE_GRAINED: ColumnLineage(),
        }
    ),
    "dataProductProperties": RecordLayout({"assets": _EDGES}),
    "datasetProperties": RecordLayout({"tags": _TEXTS}),
    "documentation": RecordLayout({"documentations": Keyed((f"attribution{NESTING}source",))}),
    "domains": RecordLayout({"domains": _TEXTS}),
    "editableContainerProperties": RecordLayout(),
    "editableDatasetProperties": RecordLayout(),
    "editableMlModelGroupProperties": RecordLayout(),
    "editableSchemaMetadata": RecordLayout({"editableSchemaFieldInfo": _COLUMN_EDITS}),
    "formInfo": RecordLayout(
        {"prompts": Keyed(("id",)), "actors": RecordLayout({"users": _TEXTS, "groups": _TEXTS})},
        always=("actors",),
    ),
    "globalTags": _TAGS,
    "glossaryTerms": _TERMS,
    "ownership": RecordLayout({"owners": Keyed(("owner", "type"))}),
    "propertyDefinition": RecordLayout(
        {
            "entityTypes": _TEXTS,
            "allowedPlatforms": _TEXTS,
            "allowedValues": AllowedValues(),
        },
        optional=("allowedPlatforms", "allowedValues"),
    ),
    "siblings": RecordLayout({"siblings": _TEXTS}),
    "status": RecordLayout(),
    "structuredProperties": RecordLayout({"properties": Keyed(("propertyUrn",))}),
    "upstreamLineage": RecordLayout({"upstreams": Keyed(("dataset",)), FINE_GRAINED: ColumnLineage()}),
    "versionProperties": RecordLayout(),
}
_NOT_AT_THE_START = ("actors", "dashboards", "prompts")  # unlike every other folded field
# The arrays whose elements hold keyed arrays of their own.
NESTING_FIELDS = {
    "dataJobInputOutput": FINE_GRAINED,
    "editableSchemaMetadata": "editableSchemaFieldInfo",
    "upstreamLineage": FINE_GRAINED,
}


def starting_value(aspect: str, stamp: dict[str, Any]) -> dict[str, Any] | None:
    """What a patch of either form finds where the aspect is absent. None if its template gives nothing."""
    stamps = {"created": stamp, "lastModified": stamp}
    untitled = {"title": "", "description": "", "lastModified": stamps}
    beside_arrays: dict[str, dict[str, Any]] = {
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
    start = template.unfold(template.fold(beside_arrays.get(aspect, {})), stamp)
    return {name: item for name, item in start.items() if name not in _NOT_AT_THE_START}
