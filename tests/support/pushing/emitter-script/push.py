"""Registers a topic, and tags the table that feeds it without losing the tags already there."""

import sys

from datahub.emitter.mce_builder import make_dataset_urn, make_tag_urn
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.rest_emitter import DatahubRestEmitter
from datahub.ingestion.graph.client import DatahubClientConfig, DataHubGraph
from datahub.metadata import schema_classes as models

emitter = DatahubRestEmitter(sys.argv[1])
graph = DataHubGraph(DatahubClientConfig(server=sys.argv[1]))

topic = make_dataset_urn("kafka", "orchard.pressings")
crates = make_dataset_urn("postgres", "orchard.public.crates")
barrels = make_dataset_urn("postgres", "orchard.public.barrels")

known = [urn for urn in (crates, barrels) if graph.exists(urn)]
properties = models.DatasetPropertiesClass(
    name="pressings", description=f"Fed by {len(known)} of 2 candidate tables."
)
snapshot = models.DatasetSnapshotClass(urn=topic, aspects=[properties, models.StatusClass(removed=False)])
emitter.emit_mce(models.MetadataChangeEventClass(proposedSnapshot=snapshot))

upstreams = [models.UpstreamClass(dataset=urn, type="TRANSFORMED") for urn in known]
emitter.emit_mcp(
    MetadataChangeProposalWrapper(entityUrn=topic, aspect=models.UpstreamLineageClass(upstreams))
)

# The second pass reads what the first one wrote.
for name in ("pressed", "bottled"):
    tags = graph.get_aspect(crates, models.GlobalTagsClass) or models.GlobalTagsClass(tags=[])
    if all(entry.tag != make_tag_urn(name) for entry in tags.tags):
        tags.tags.append(models.TagAssociationClass(tag=make_tag_urn(name)))
    emitter.emit_mcp(MetadataChangeProposalWrapper(entityUrn=crates, aspect=tags))
