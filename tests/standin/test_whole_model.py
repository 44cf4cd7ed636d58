"""No aspect of the model is refused or lost, and no field of one."""

from gate._standin import shapes
from tests.standin.wiring import FLOW, JOB, A, proposal

URNS = {
    "dataset": A,
    "dataFlow": FLOW,
    "dataJob": JOB,
    "dataType": "urn:li:dataType:datahub.string",
    "entityType": "urn:li:entityType:datahub.dataset",
}
PLAIN = {"String": "text", "ByteString": "bytes", "Boolean": True}
# Fields that a validator refuses unless they are given with care, and tests of their own do that.
LEFT_OUT = {"isLatest", "lifecycleStage", "pictureLink", "timePartition", "domainAssociations", "ownerTypes"}
# The first holds datasetField URNs, which name no entity type; the second needs a stored definition.
UNWRITABLE = {"datasetUpstreamLineage", "structuredProperties"}


def urn_of(model, name):
    entity_type = model.entity_type(name)
    if entity_type.name in URNS:
        return URNS[entity_type.name]
    parts = list(example(model, entity_type.key.record, (), {}).values())
    return f"urn:li:{entity_type.name}:" + (parts[0] if len(parts) == 1 else f"({','.join(parts)})")


def example(model, shape, steps, rules):
    if steps in rules:
        return urn_of(model, rules[steps]["entityTypes"][0])
    if isinstance(shape, shapes.UrnText):
        return urn_of(model, shape.entity_type or "dataPlatform")
    if isinstance(shape, shapes.Enum):
        return min(shape.symbols)
    if isinstance(shape, shapes.Plain):
        return PLAIN[shape.name]
    if not isinstance(shape, shapes.Record | shapes.Union | shapes.Array | shapes.Map):
        return 2 if isinstance(shape, shapes.Integer) else 0.5
    names = [name for name in shape.members() if name not in LEFT_OUT]
    if isinstance(shape, shapes.Union):
        names = names[-1:]
    members = {name: example(model, shape.members()[name], (*steps, name), rules) for name in names}
    return list(members.values()) if isinstance(shape, shapes.Array) else members


def test_every_aspect_reads_back_with_every_field(gms):
    model = gms.server.model
    holders = {
        name: holder
        for holder in model.entity_types.values()
        for name, aspect in holder.aspects.items()
        if aspect is not holder.key and name not in UNWRITABLE
    }
    sent = []
    for name, holder in holders.items():
        aspect = holder.aspects[name]
        value = example(model, aspect.record, (), {**aspect.relationships, **aspect.urn_rules})
        sent.append((urn_of(model, holder.name), aspect, value))
    gms.ingest(*(proposal(urn, aspect.name, value) for urn, aspect, value in sent))
    gms.settle()
    assert gms.server.log().splitlines()[1:] == []
    assert len(sent) > 180
    changed = {
        aspect.name
        for urn, aspect, value in sent
        if [value]
        != (gms.points(urn, aspect.name) if aspect.is_timeseries else [gms.value(urn, aspect.name)])
    }
    assert changed == {
        "domains",
        "ownership",
        "versionProperties",
        "versionSetProperties",
    }
