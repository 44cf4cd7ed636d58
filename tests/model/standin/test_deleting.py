"""What a hard delete and `deleteReferences` do to other entities."""

import pytest

from gate.checks.push.findings import review_push
from gate.checks.push.recording import record_push
from tests.support.pushes import replayed, state
from tests.support.wire import (
    FLOW,
    GRADE,
    JOB,
    PRESENT,
    SIZE,
    A,
    B,
    C,
    definition,
    encoded,
    property_values,
    wire_proposal,
)

FORM, OTHER_FORM = "urn:li:form:audit", "urn:li:form:census"
REMOVED = {"removed": True}


def restli_delete(gms, urn):
    assert gms.call("/entities?action=delete", document={"urn": urn}).json["value"]["rows"]


def openapi_delete(gms, urn):
    assert gms.call(f"/openapi/v3/entity/{urn.split(':')[2]}/{encoded(urn)}", method="DELETE").status == 200


def soft_and_then_hard_delete(gms, urn):
    gms.ingest(wire_proposal(urn, "status", REMOVED))
    restli_delete(gms, urn)


def delete_references(gms, urn, **more):
    return gms.call("/entities?action=deleteReferences", document={"urn": urn, **more}).json["value"]


@pytest.mark.parametrize("delete", [restli_delete, openapi_delete, soft_and_then_hard_delete])
def test_a_deleted_property_takes_its_values_with_it(server, gms, delete):
    gms.ingest(definition(GRADE, immutable=True), definition(SIZE))
    gms.ingest(property_values(A, GRADE, SIZE), property_values(B, GRADE))
    delete(gms, GRADE)
    left = [gms.value(urn, "structuredProperties")["properties"] for urn in (A, B)]
    assert [[entry["propertyUrn"] for entry in values] for values in left] == [[SIZE], []]
    assert review_push(server) == []
    assert state(replayed(server, record_push(server))) == state(server.gms)
    assert gms.post(definition(GRADE)).status == 422  # its field stays in the search mapping
    gms.ingest(definition(GRADE, version="20240229100000"))
    assert gms.search({"field": "structuredProperties.orchard.grade", "condition": "EXISTS"}) == []
    assert gms.search({"field": "structuredProperties.orchard.size", "condition": "EXISTS"}) == [A]


def test_a_soft_deleted_entity_keeps_the_value_of_a_deleted_property(gms):
    gms.ingest(definition(GRADE))
    gms.ingest(property_values(A, GRADE), wire_proposal(A, "status", REMOVED))
    restli_delete(gms, GRADE)
    assert len(gms.value(A, "structuredProperties")["properties"]) == 1


@pytest.mark.parametrize(("delete", "left"), [(restli_delete, 0), (openapi_delete, 1)])
def test_only_restli_deletes_the_points_too(gms, delete, left):
    gms.ingest(wire_proposal(A, "datasetProfile", {"timestampMillis": 1790000000000}))
    delete(gms, A)
    assert gms.aspects(A) == {}
    assert len(gms.points(A, "datasetProfile")) == left


def test_a_form_is_taken_off_the_entities_that_a_search_finds(server, gms):
    def forms(incomplete=(), completed=(), verified=()):
        return {
            "incompleteForms": [{"urn": urn} for urn in incomplete],
            "completedForms": [{"urn": urn} for urn in completed],
            "verifications": [{"form": urn} for urn in verified],
        }

    before = [forms([FORM, OTHER_FORM]), forms([], [FORM], [FORM, OTHER_FORM]), forms([FORM])]
    gms.ingest(*(wire_proposal(urn, "forms", value) for urn, value in zip((A, B, C), before, strict=True)))
    gms.ingest(wire_proposal(C, "status", REMOVED))
    assert delete_references(gms, FORM, dryRun=True)["total"] == 2
    assert [gms.value(urn, "forms") for urn in (A, B, C)] == before
    assert delete_references(gms, FORM)["total"] == 2
    after = [forms([OTHER_FORM]), forms(verified=[OTHER_FORM]), forms([FORM])]
    assert [gms.value(urn, "forms") for urn in (A, B, C)] == after
    assert [finding for finding in review_push(server) if finding.severity == "error"] == []


def test_a_property_is_taken_out_of_the_prompts_but_keeps_its_values(gms):
    prompts = [
        {"id": urn, "title": "?", "type": "STRUCTURED_PROPERTY", "structuredPropertyParams": {"urn": urn}}
        for urn in (GRADE, SIZE)
    ]
    gms.ingest(definition(GRADE), definition(SIZE))
    gms.ingest(
        wire_proposal(FORM, "formInfo", {"name": "Audit", "prompts": prompts}), property_values(A, GRADE)
    )
    assert delete_references(gms, GRADE)["total"] == 1
    assert gms.value(FORM, "formInfo")["prompts"] == prompts[1:]
    assert len(gms.value(A, "structuredProperties")["properties"]) == 1


def test_a_file_that_belongs_to_the_entity_is_soft_deleted(gms):
    file, stamp = "urn:li:dataHubFile:photo", {"time": 0, "actor": "urn:li:corpuser:ann"}
    info = {
        "bucketStorageLocation": {"storageBucket": "b", "storageKey": "k"},
        "originalFileName": "crate.png",
        "mimeType": "image/png",
        "sizeInBytes": 1,
        "scenario": "ASSET_DOCUMENTATION",
        "referencedByAsset": A,
        "created": stamp,
    }
    gms.ingest(wire_proposal(file, "dataHubFileInfo", info))
    delete_references(gms, A)
    assert gms.value(file, "status") == REMOVED


def test_a_job_goes_with_the_references_to_its_flow(gms):
    gms.ingest(wire_proposal(JOB, "status", PRESENT))
    (related,) = delete_references(gms, FLOW)["relatedAspects"]
    assert related["aspect"] == "dataJobKey"
    assert gms.aspects(JOB) == {}


def test_the_answer_counts_every_reference_and_shows_ten(gms):
    tag, charts = "urn:li:tag:ripe", [f"urn:li:chart:(looker,{number})" for number in range(11)]
    gms.ingest(*(wire_proposal(urn, "globalTags", {"tags": [{"tag": tag}]}) for urn in charts))
    answer = delete_references(gms, tag)
    assert answer["total"] == 11
    assert len(answer["relatedAspects"]) == 10
    assert all(gms.value(urn, "globalTags") == {"tags": []} for urn in charts)
