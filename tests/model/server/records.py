"""Records of the aspects that have rules of their own."""

from tests.support.records import CRATES, PROPERTY, STAMP, add, dataset, definition, patch, proposal

BYSTANDER = dataset("bystander")
DBT = "urn:li:dataset:(urn:li:dataPlatform:dbt,crates,PROD)"
SET = "urn:li:versionSet:(crates,dataset)"
DRAFT, LIVE = "urn:li:lifecycleStageType:DRAFT", "urn:li:lifecycleStageType:live"
GENERATED = "ALPHANUMERIC_GENERATED_BY_DATAHUB"
FORM, RUN = "urn:li:form:audit", "urn:li:dataHubExecutionRequest:one"
A, B = "urn:li:domain:a", "urn:li:domain:b"


def typed(kind, **fields):
    """Return the definition of a structured property of a built-in type, such as `number`."""
    return definition(valueType=f"urn:li:dataType:datahub.{kind}", **fields)


def allowing(*values):
    return [{"value": value} for value in values]


def version(urn, sort_id, label=None, change="UPSERT", **fields):
    value = {"versionSet": SET, "version": {"versionTag": label or f"v{sort_id}"}, "sortId": sort_id}
    return proposal(urn, "versionProperties", value | fields, change)


def version_set(latest, scheme="LEXICOGRAPHIC_STRING"):
    return proposal(SET, "versionSetProperties", {"latest": latest, "versioningScheme": scheme})


def stage(urn, **fields):
    value = {"name": "Stage", "settings": {"hideInSearch": False}, "created": STAMP, "lastModified": STAMP}
    return proposal(urn, "lifecycleStageTypeInfo", value | fields)


def staged(urn):
    """Return the `status` that puts the usual dataset into a lifecycle stage."""
    return proposal(CRATES, "status", {"removed": False, "lifecycleStage": urn})


def form(*prompts, urn=FORM):
    prompts = [{"id": name, "title": name, "type": "STRUCTURED_PROPERTY"} for name in prompts]
    return proposal(urn, "formInfo", {"name": "Audit", "prompts": prompts})


def badge(urn):
    return proposal(urn, "structuredPropertySettings", {"showAsAssetBadge": True})


def removed(urn):
    return proposal(urn, "status", {"removed": True})


def logical_parent(parent, child):
    return proposal(child, "logicalParent", {"parent": {"destinationUrn": parent}})


def result(state, report="one"):
    return proposal(RUN, "dataHubExecutionRequestResult", {"status": state, "report": report})


def service(blob, compression="GZIP"):
    value = {"format": "OPENAPI", "rawSpec": {"blob": blob, "compression": compression}}
    return proposal("urn:li:service:a", "serviceDefinition", value)


def picture(link):
    return proposal("urn:li:corpuser:a", "corpUserEditableInfo", {"pictureLink": link})


def on_s3(name):
    return f"urn:li:dataset:(urn:li:dataPlatform:s3,{name},PROD)"


def forwarded(aspect, text, urn=CRATES):
    """Return an UPDATE with a raw payload, which the CLI forwards without checking it."""
    return proposal(urn, aspect, {}, "UPDATE") | {
        "aspect": {"value": text, "contentType": "application/json"}
    }


def set_value(value):
    """Return a generic patch that gives the usual structured property one value."""
    entry = {"propertyUrn": PROPERTY, "values": [value]}
    return patch(
        "structuredProperties", add(f"/properties/{PROPERTY}", entry), keys={"properties": ["propertyUrn"]}
    )
