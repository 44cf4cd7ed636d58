"""Runs in the CLI's environment, and prints what the SDK's own patch builders make."""

import json

from datahub.metadata import schema_classes as schema
from datahub.specific.chart import ChartPatchBuilder
from datahub.specific.dashboard import DashboardPatchBuilder
from datahub.specific.datajob import DataJobPatchBuilder
from datahub.specific.dataproduct import DataProductPatchBuilder
from datahub.specific.dataset import DatasetPatchBuilder
from datahub.specific.form import FormPatchBuilder

ONE, TWO = (f"urn:li:dataset:(urn:li:dataPlatform:s3,bucket/{name}~1,PROD)" for name in ("one", "two"))
JOB, CHART = "urn:li:dataJob:(urn:li:dataFlow:(flink,harvest,PROD),sum)", "urn:li:chart:(looker,1)"
COLUMNS = schema.FineGrainedLineageClass(
    "FIELD_SET", "FIELD", [f"urn:li:schemaField:({ONE},a)"], [f"urn:li:schemaField:({TWO},b)"]
)

dataset = DatasetPatchBuilder(TWO)
dataset.add_owner(schema.OwnerClass("urn:li:corpuser:bot", "TECHNICAL_OWNER")).remove_owner(
    "urn:li:corpuser:old"
)
dataset.add_tag(schema.TagAssociationClass("urn:li:tag:a")).remove_tag("urn:li:tag:b")
dataset.add_term(schema.GlossaryTermAssociationClass("urn:li:glossaryTerm:a")).remove_term(
    "urn:li:glossaryTerm:b"
)
dataset.add_domain(schema.DomainAssociationClass("urn:li:domain:a")).remove_domain("urn:li:domain:b")
dataset.set_upstream_lineages([schema.UpstreamClass(ONE, "COPY")]).add_fine_grained_lineage(COLUMNS)
dataset.set_custom_properties({"a": "1"}).add_custom_property("b/c", "2").remove_custom_property("a")
dataset.set_description("text").add_sibling(ONE, primary=True)
dataset.for_field("b").add_tag(schema.TagAssociationClass("urn:li:tag:a")).remove_term(
    "urn:li:glossaryTerm:b"
)
dataset.for_field("c").add_term(schema.GlossaryTermAssociationClass("urn:li:glossaryTerm:a"))

job = DataJobPatchBuilder(JOB).add_input_dataset(ONE).add_output_dataset(TWO).remove_input_dataset(TWO)
job.set_fine_grained_lineages([COLUMNS])  # `add_input_dataset_field` loses its batch, as a recording shows

link = schema.InstitutionalMemoryMetadataClass(
    "https://example.com/a", "notes", schema.AuditStampClass(7, "urn:li:corpuser:bot")
)

builders = [
    dataset,
    job,
    ChartPatchBuilder(CHART).set_title("title").add_input_edge(ONE).set_access("PUBLIC"),
    DashboardPatchBuilder("urn:li:dashboard:(looker,1)").add_chart_edge(CHART).add_datasets([ONE]),
    DataProductPatchBuilder("urn:li:dataProduct:a").set_name("name").add_asset(ONE).remove_asset(TWO),
    DataProductPatchBuilder("urn:li:dataProduct:b").add_institutional_memory(link),
    FormPatchBuilder("urn:li:form:a").set_name("name").add_assigned_user("urn:li:corpuser:bot"),
    DatasetPatchBuilder(ONE).set_owners(
        [schema.OwnerClass("urn:li:corpuser:bot", "CUSTOM", f"urn:li:ownershipType:{kind}") for kind in "ab"]
    ),
]
print(json.dumps([proposal.to_obj() for builder in builders for proposal in builder.build()]))
