"""A run passes with or without what DataHub changed within days of v1.7.0, unless the file states it."""

import pytest

from gate.model.server.graph import Edge
from tests.support.records import CRATES, YIELD, add, as_text, dataset, file_bytes, patch, proposal, status

ASSERTION, PATCHED, GROUP = "urn:li:assertion:a", "urn:li:assertion:patched", "urn:li:corpGroup:pickers"
ADMIN, MIXED_CASE = "urn:li:corpuser:a", dataset("Trees")
METRIC = {
    "field": {"path": "kilos", "type": "NUMBER", "nativeType": "int"},
    "metric": "NULL_COUNT",
    "operator": "EQUAL_TO",
}
DETAILS = {"type": "FIELD_METRIC", "entity": CRATES, "fieldMetricAssertion": METRIC}


def assertion(urn=ASSERTION, details=DETAILS, **fields):
    return proposal(urn, "assertionInfo", {"type": "FIELD", "fieldAssertion": details, **fields})


def forced(operation, urn):
    return patch("assertionInfo", urn=urn) | {
        "aspect": {"json": {"forceGenericPatch": True, "patch": [operation]}}
    }


LEFT_TO_THE_SERVER = [
    status(MIXED_CASE),
    as_text(proposal(YIELD, "aliases", {})),
    assertion(),
    assertion(PATCHED),
    proposal(GROUP, "corpGroupInfo", {"admins": [ADMIN], "members": [], "groups": []}),
    proposal(GROUP, "ownership", {"owners": [{"owner": "urn:li:corpuser:b", "type": "NONE"}]}),
    *[status(dataset(f"other{number}")) for number in range(100)],  # so that the patch meets a stored value
    forced(add("/description", "No crate is unweighed"), PATCHED),
]


def without_filled_fields(server):
    def strip(document):
        for entity in document["results"].values() if "results" in document else [document]:
            aspects = entity["aspects"]
            if "aliases" in aspects:
                aspects["aliases"]["value"].pop("lowercasedUrn", None)
            if "assertionInfo" in aspects:
                aspects["assertionInfo"]["value"].pop("entityUrn", None)
                aspects["assertionInfo"]["value"]["fieldAssertion"].pop("fieldPath", None)

    server.edit(lambda request: request.path.startswith("/entitiesV2"), strip)


def as_in_july(server):
    def index():
        faults = honest()
        with server.lock:
            server.gms.delete_aspect(MIXED_CASE, "aliases")
            server.gms.graph.update(add=[Edge(GROUP, "OwnedBy", ADMIN)])
        return faults

    honest, server.index = server.index, index
    without_filled_fields(server)


@pytest.fixture
def rehearse_on(gms_gate, faulty_server, tmp_path):
    def call(spoil, records):
        faulty_server(spoil)
        (tmp_path / "metadata.json").write_bytes(file_bytes(records))
        return gms_gate("rehearse", "--file", tmp_path / "metadata.json")

    return call


@pytest.mark.parametrize(
    ("spoil", "rewrites"),
    [(lambda server: None, {"assertion-fields", "lowercased-urn"}), (as_in_july, set())],
)
def test_a_run_passes_with_and_without_them(rehearse_on, spoil, rewrites):
    outcome = rehearse_on(spoil, LEFT_TO_THE_SERVER)
    outcome.assert_passed("rehearsed")
    (variant,) = outcome.summary["variants"]
    assert {"assertion-fields", "lowercased-urn"}.intersection(variant["rewrites"]) == rewrites


@pytest.mark.fault("aspect-differs")
def test_what_the_file_states_of_them_must_be_held(rehearse_on):
    records = [
        proposal(MIXED_CASE, "aliases", {"lowercasedUrn": dataset("trees")}),
        assertion(details=DETAILS | {"fieldPath": "kilos"}, entityUrn=CRATES),
        assertion(PATCHED),
        forced(add("/entityUrn", CRATES), PATCHED),
    ]
    outcome = rehearse_on(without_filled_fields, records)
    outcome.assert_rejected("aspect-differs", 1)
    assert {
        (finding["urn"], finding["path"]) for finding in outcome.summary["findings"] if "path" in finding
    } == {
        (MIXED_CASE, "$.lowercasedUrn"),
        (ASSERTION, "$.entityUrn"),
        (ASSERTION, "$.fieldAssertion.fieldPath"),
        (PATCHED, "$.entityUrn"),
    }
