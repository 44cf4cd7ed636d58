"""Small releases and edits, and their comparison."""

from gate.checks.losses.analysis import analyse
from gate.checks.upgrade.comparison import UpgradeComparison
from gate.model.client.document import Document
from gate.model.sdk.schema import load_schema
from tests.support.contracts import STAMP, tagged
from tests.support.records import proposal


def dataset(name, fabric="PROD"):
    return f"urn:li:dataset:(urn:li:dataPlatform:postgres,{name},{fabric})"


TREES, CRATES = dataset("orchard.trees"), dataset("orchard.crates")


def compare(previous, edits, subject):
    model, chain = load_schema(), [None]
    for records in filter(None, (previous, edits, subject)):
        chain.append(analyse(Document.of(records, "file.json"), model, after=chain[-1]))
        assert [finding.message for finding in chain[-1].findings if finding.severity == "error"] == []
    first_edit = 2 if previous else 1
    return UpgradeComparison(model, None, chain[1:first_edit], chain[first_edit:-1], chain[-1])


def found(previous, edits, subject):
    return [(str(finding.code), finding.message) for finding in compare(previous, edits, subject).findings()]


def named(urn, **keys):
    return proposal(urn, "datasetProperties", {"name": "n", **keys})


def removed(urn, flag=True):
    return proposal(urn, "status", {"removed": flag})


def lineage(*upstreams, urn=TREES, **keys):
    edges = [{"dataset": upstream, "type": "COPY", "auditStamp": STAMP} for upstream in upstreams]
    return proposal(urn, "upstreamLineage", {"upstreams": edges, **keys})


def patch(aspect, path, value=None, urn=TREES):
    operation = {"op": "add", "path": path, "value": value} if value else {"op": "remove", "path": path}
    return proposal(urn, aspect, [operation], "PATCH")


def job(flow, cluster="prod"):
    return f"urn:li:dataJob:(urn:li:dataFlow:(airflow,{flow},{cluster}),load)"


V2 = "[version=2.0].[type=struct].[type=string].variety"


COLUMN = f"urn:li:schemaField:({TREES},variety)"


COLUMN_EDGE = {
    "upstreamType": "FIELD_SET",
    "upstreams": [COLUMN],
    "downstreamType": "FIELD",
    "downstreams": [f"urn:li:schemaField:({CRATES},variety)"],
}


NAMERS = {
    "description": proposal(
        TREES,
        "editableSchemaMetadata",
        {"editableSchemaFieldInfo": [{"fieldPath": "variety", "description": "x"}]},
    ),
    "blank": proposal(
        TREES, "editableSchemaMetadata", {"editableSchemaFieldInfo": [{"fieldPath": "variety"}]}
    ),
    "tag": proposal(COLUMN, "globalTags", tagged("pii")),
    "edge": lineage(TREES, urn=CRATES, fineGrainedLineages=[COLUMN_EDGE]),
}


def notes(**said):
    return {"editableSchemaFieldInfo": [{"fieldPath": "variety", **said}]}
