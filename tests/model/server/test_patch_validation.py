"""What the request's validators see of a patch, and the corners of the templates, as read in the source."""

import pytest

from gate.model.schema.proposal import JSON, JSON_PATCH
from gate.model.server.faults import Reach
from tests.model.server.records import (
    BYSTANDER,
    DRAFT,
    FORM,
    RUN,
    allowing,
    form,
    removed,
    service,
    stage,
    typed,
)
from tests.support.records import (
    CRATES,
    PROPERTY,
    STAMP,
    YIELD,
    add,
    as_text,
    assignment,
    column,
    definition,
    patch,
    proposal,
    remove,
    status,
)
from tests.support.records import schema as columns

POLICY, SERVICE, USER = "urn:li:dataHubPolicy:a", "urn:li:service:a", "urn:li:corpuser:a"
ENTRY = {"propertyUrn": PROPERTY, "values": [{"string": "a"}]}
MISTYPED = ENTRY | {"values": [{"double": 1.5}]}
AT_PROPERTY = f"/properties/{PROPERTY}"
DEFINED = [[definition()]]
ASSIGNED = [*DEFINED, [assignment({"string": "a"})]]
OTHER_FORM = [[form("a", urn=f"{FORM}2")]]
POLICY_INFO = {"displayName": "a", "description": "", "type": "METADATA", "state": "ACTIVE"}
STORED_POLICY = [[proposal(POLICY, "dataHubPolicyInfo", POLICY_INFO | {"privileges": [], "actors": {}})]]
EDITS = "/editableSchemaFieldInfo"


def forced(aspect, *operations, urn=CRATES, content_type=JSON_PATCH):
    payload = {"forceGenericPatch": True, "patch": list(operations)}
    return as_text(proposal(urn, aspect, payload, "PATCH"), content_type)


def prompt(name):
    return {"id": name, "title": name, "type": "STRUCTURED_PROPERTY"}


def properties(*operations):
    return patch("structuredProperties", *operations)


def policy_filter(field):
    criteria = [{"field": field, "values": ["a"], "condition": "EQUALS"}]
    return forced("dataHubPolicyInfo", add("/resources/filter/criteria", criteria), urn=POLICY)


def logical_parent(path):
    operation = add("/parent", {"destinationUrn": column(YIELD, path)})
    return forced("logicalParent", operation, urn=column(CRATES, "a"), content_type=JSON)


# What is stored first, the patch, and its fate: an HTTP status, the reach of its loss, or `kept`.
CASES = {
    "a sound property": (DEFINED, properties(add(AT_PROPERTY, ENTRY)), "kept"),
    "a property added twice": (DEFINED, properties(add(AT_PROPERTY, ENTRY), add(AT_PROPERTY, ENTRY)), 422),
    "a mistyped property by ADD": (DEFINED, properties(add(AT_PROPERTY, MISTYPED) | {"op": "ADD"}), 422),
    "a mistyped property by replace": (
        ASSIGNED,
        properties(add(AT_PROPERTY, MISTYPED) | {"op": "replace"}),
        "kept",
    ),
    "a mistyped property in a whole array": (DEFINED, properties(add("/properties", [MISTYPED])), "kept"),
    "a mistyped property with a comment": (
        DEFINED,
        properties(add(AT_PROPERTY, MISTYPED) | {"why": 1}),
        "kept",
    ),
    "a property's stamp": (ASSIGNED, properties(add(f"{AT_PROPERTY}/lastModified", STAMP)), 422),
    "the removal of an undefined property": ([], properties(remove(AT_PROPERTY)), "kept"),
    "an undefined stage": ([], patch("status", add("/lifecycleStage", DRAFT)), 422),
    "an undefined stage by ADD": ([], patch("status", add("/lifecycleStage", DRAFT) | {"op": "ADD"}), "kept"),
    "a defined stage": ([[stage(DRAFT)]], patch("status", add("/lifecycleStage", DRAFT)), "kept"),
    "a stage for charts": (
        [[stage(DRAFT, entityTypes=["chart"])]],
        patch("status", add("/lifecycleStage", DRAFT)),
        422,
    ),
    "a stage that is no URN": ([], patch("status", add("/lifecycleStage", "DRAFT")), "batch"),
    "another form's prompt": (OTHER_FORM, patch("formInfo", add("/prompts/a", prompt("a")), urn=FORM), 422),
    "a new prompt": (OTHER_FORM, patch("formInfo", add("/prompts/b", prompt("b")), urn=FORM), "kept"),
    "one prompt added twice": (
        [],
        patch("formInfo", *[add("/prompts/a", prompt("a"))] * 2, urn=FORM),
        "kept",
    ),
    "a prompt twice in a whole array": (
        [],
        patch("formInfo", add("/prompts", [prompt("a")] * 2), urn=FORM),
        422,
    ),
    "a column twice in a whole array": (
        [],
        patch("editableSchemaMetadata", add(EDITS, [{"fieldPath": "a"}] * 2)),
        422,
    ),
    "a column with an empty path": (
        [],
        patch("editableSchemaMetadata", add(f"{EDITS}/a", {"fieldPath": ""})),
        422,
    ),
    "a policy's unknown field": (STORED_POLICY, policy_filter("colour"), 422),
    "a policy's known field": (STORED_POLICY, policy_filter("TAG"), "kept"),
    "a definition that is no gzip": (
        [[service("a", "NONE")]],
        forced("serviceDefinition", add("/rawSpec", {"blob": "a", "compression": "GZIP"}), urn=SERVICE),
        422,
    ),
    "a user's editable info": ([], forced("corpUserEditableInfo", add("/title", "a"), urn=USER), 400),
    "the same, labelled as JSON": (
        [],
        forced("corpUserEditableInfo", add("/title", "a"), urn=USER, content_type=JSON),
        "kept",
    ),
    "an execution's input": (
        [],
        forced("dataHubExecutionRequestInput", add("/task", "a"), urn=RUN, content_type=JSON),
        500,
    ),
    "a logical parent that no schema has": (
        [[columns("a"), columns("b", urn=YIELD)]],
        logical_parent("c"),
        422,
    ),
    "a logical parent that is stored": (
        [[columns("a"), columns("b", urn=YIELD)]],
        logical_parent("b"),
        "kept",
    ),
    "null in a generic patch": ([], forced("datasetProperties", add("/name", None)), "batch"),
    "a generic patch with `from`, and no template": (
        [[proposal(CRATES, "subTypes", {"typeNames": ["a"]})]],
        forced("subTypes", {"op": "copy", "from": "/typeNames/0", "path": "/typeNames/-"}),
        "batch",
    ),
    "a test of 1 for true": (
        [],
        patch("status", add("/removed", True), add("/removed", 1) | {"op": "test"}),
        "batch",
    ),
    "a replacement at an empty key": (
        [],
        patch("documentation", add("/documentations/", {"documentation": "a"}) | {"op": "replace"}),
        "kept",
    ),
    "a key that is no scalar field": (
        [],
        patch("globalTags", add("/tags/a/b", {"tag": "urn:li:tag:a"}), keys={"tags": ["tag", "attribution"]}),
        "kept",
    ),
    "two allowed numbers after an allowed text": (
        [[typed("number", allowedValues=allowing({"string": "1"}, {"double": 2.0}, {"double": 3.0}))]],
        patch("propertyDefinition", add("/description", "a"), urn=PROPERTY),
        "alone",
    ),
}


@pytest.mark.parametrize(("stored", "record", "fate"), CASES.values(), ids=CASES)
def test_the_fate_of_a_patch(gms, stored, record, fate):
    for records in stored:
        gms.assert_stores(*records)
    predicted = gms.fork().ingest([gms.request(record, status(BYSTANDER))])
    answer, faults = gms.send(record, status(BYSTANDER))

    assert answer == (fate if isinstance(fate, int) else 200)
    reaches = set() if fate == "kept" else {Reach.REQUEST if isinstance(fate, int) else Reach(fate)}
    assert {fault.reach for fault in faults} == reaches
    assert [fault.message for fault in predicted] == [fault.message for fault in faults]
    assert all(fault.certain for fault in predicted)


@pytest.mark.parametrize(
    ("number", "key"),
    [(30.0, "30.0"), (0.001, "0.001"), (1e7, "1.0E7"), (-1.25e10, "-1.25E10"), (5e-4, "5.0E-4")],
)
def test_a_number_is_a_key_as_java_prints_it(gms, number, key):
    gms.assert_stores(typed("number", allowedValues=allowing({"double": number})))
    gms.assert_stores(
        patch("propertyDefinition", add(f"/allowedValues/{key}/description", "a"), urn=PROPERTY)
    )
    allowed = gms.value(PROPERTY, "propertyDefinition")["allowedValues"]
    assert allowed == [{"value": {"double": number}, "description": "a"}]


def test_only_a_plain_patch_gives_a_new_form_its_arrays(gms):
    gms.assert_stores(forced("formInfo", add("/name", "a"), urn=FORM))
    assert gms.value(FORM, "formInfo") == {"name": "a"}


def test_columns_that_are_set_whole_get_their_terms_stamped(gms):
    edit = {"fieldPath": "a", "glossaryTerms": {"terms": []}}
    gms.assert_stores(patch("editableSchemaMetadata", add(EDITS, [edit])))
    (stored,) = gms.value(CRATES, "editableSchemaMetadata")["editableSchemaFieldInfo"]
    assert stored["glossaryTerms"].keys() == {"terms", "auditStamp"}


def test_the_consumer_validates_a_patch_again(gms):
    gms.assert_stores(definition())
    receipt = gms.accept(gms.request(properties(add(AT_PROPERTY, ENTRY))))
    gms.assert_stores(proposal(PROPERTY, "status", {"removed": True}))
    assert [fault.reach for fault in gms.consume(receipt.queued)] == [Reach.BATCH]


OTHER_VALUE = ENTRY | {"values": [{"string": "b"}]}
UNCHECKED = [add("/properties", [OTHER_VALUE]), add(AT_PROPERTY, OTHER_VALUE) | {"op": "replace"}]


@pytest.mark.parametrize("operation", UNCHECKED)
def test_an_unchecked_value_of_a_soft_deleted_property_is_lost_to_readers(gms, operation):
    for record in (definition(), assignment({"string": "a"}), removed(PROPERTY)):
        gms.assert_stores(record)
    (fault,) = gms.predict([properties(operation)])
    assert str(fault.code) == "value-lost"
    assert fault.severity == "error"
    assert fault.path == "$.properties[0]"
    assert gms.read(CRATES)["structuredProperties"].value == {"properties": []}


@pytest.mark.parametrize("operation", UNCHECKED)
def test_such_a_value_is_seen_if_its_file_restores_the_property(gms, operation):
    for record in (definition(), assignment({"string": "a"}), removed(PROPERTY)):
        gms.assert_stores(record)
    assert gms.predict([properties(operation), status(PROPERTY)]) == []


def test_a_patch_is_not_blamed_for_a_hidden_value_that_it_did_not_slip_in(gms):
    other = f"{PROPERTY}2"
    gms.assert_stores(definition(), definition(qualifiedName="shelf2") | {"entityUrn": other})
    beside = properties(add(f"/properties/{other}", ENTRY | {"propertyUrn": other}))
    gms.assert_stores(properties(add(AT_PROPERTY, ENTRY)), beside, removed(PROPERTY))
    gms.assert_stores(properties(add(f"/properties/{other}", OTHER_VALUE | {"propertyUrn": other})))
