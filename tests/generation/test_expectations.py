"""What a profile's expectations refuse, and what they let pass."""

import json

import pytest

from gate.checks.losses.analysis import analyse
from gate.generation.determinism import Generation
from gate.generation.expectations import check_expectations, describe_entities, find_unverified_proposals
from gate.model.client.document import parse
from gate.model.sdk.schema import load_schema
from gate.profile import ExpectedEntity, Profile
from gate.text import canonical
from tests.support.records import proposal
from tests.support.sample import BOARDINGS, JOB, NOTICES, SCANS


def job(inputs, outputs=()):
    edges = {"inputDatasetEdges": inputs, "outputDatasetEdges": outputs}
    value = {name: [{"destinationUrn": urn} for urn in urns] for name, urns in edges.items()}
    return proposal(JOB, "dataJobInputOutput", {"inputDatasets": [], "outputDatasets": [], **value})


def named(name, **more):
    return proposal(SCANS, "datasetProperties", {"name": name, "customProperties": {}, "tags": [], **more})


STATUS = proposal(SCANS, "status", {"removed": False})
RECORDS = [job([SCANS]), named("scans"), STATUS]
ENTITIES = {
    JOB: {"aspects": ["dataJobInputOutput"], "edges": {"Consumes": [SCANS]}},
    SCANS: {"aspects": ["status", "datasetProperties"], "values": {"datasetProperties": {"name": "scans"}}},
}
COUNTS = {"dataJobInputOutput": 1, "datasetProperties": 1, "status": 1}
SUBTYPE = proposal(SCANS, "subTypes", {"typeNames": ["Topic"]})
PATCH = proposal(SCANS, "status", [{"op": "add", "path": "/removed", "value": False}], "PATCH")


@pytest.fixture(scope="module")
def generation(sdk):
    schema = load_schema(sdk)

    def build(records, encode=canonical):
        return Generation(encode(records), analyse(parse(encode(records), "file"), schema))

    return build


@pytest.fixture
def check(generation, tmp_path):
    def findings(records, variant=None, *, encode=canonical, **keys):
        document = {"schema_version": 1, "name": "mine", "variants": {"only": variant or {}}, **keys}
        profile = Profile.from_document(document, tmp_path / "profile.toml")
        return list(check_expectations(generation(records, encode), profile, profile.variants["only"]))

    return findings


LISTED = {"entities": ENTITIES}
BOTH = '["datasetProperties","status"]'
# The variant, the records, and the finding: its message, then its URN, aspect, expected and observed value.
ADDITIONS = [
    ({"proposals": 3}, [*RECORDS, SUBTYPE], ["the number of proposals differs", "3", "4"]),
    ({"proposals": 0}, RECORDS, ["the number of proposals differs", "0", "3"]),
    ({"counts": COUNTS}, [*RECORDS, SUBTYPE], ["an aspect's count differs", "subTypes", "0", "1"]),
    ({"counts": COUNTS}, [*RECORDS, STATUS], ["an aspect's count differs", "status", "1", "2"]),
    (LISTED, [*RECORDS, SUBTYPE], ["the aspects differ", SCANS, BOTH, BOTH.replace("]", ',"subTypes"]')]),
    (LISTED, [*RECORDS, STATUS | {"entityUrn": NOTICES}], ["the profile does not list this entity", NOTICES]),
    (
        LISTED,
        [job([SCANS, NOTICES]), *RECORDS[1:]],
        ["the profile does not list this Consumes edge", JOB, "absent", NOTICES],
    ),
    (
        LISTED,
        [job([SCANS], [NOTICES]), *RECORDS[1:]],
        ["the profile does not list this Produces edge", JOB, "absent", NOTICES],
    ),
]
LOSSES = [
    ({"proposals": 3}, RECORDS[1:], ["the number of proposals differs", "3", "2"]),
    ({"counts": COUNTS}, RECORDS[1:], ["an aspect's count differs", "dataJobInputOutput", "1", "0"]),
    (LISTED, RECORDS[1:], ["the file lacks an entity of the profile", JOB]),
    (LISTED, RECORDS[:2], ["the aspects differ", SCANS, BOTH, '["datasetProperties"]']),
    (LISTED, [job([]), *RECORDS[1:]], ["the file lacks a Consumes edge", JOB, SCANS, "absent"]),
    (
        LISTED,
        [RECORDS[0], named("Scans"), STATUS],
        ["a value differs", SCANS, "datasetProperties", '"scans"', '"Scans"'],
    ),
]


def assert_mismatch(finding, said):
    assert str(finding.code) == "profile-mismatch"
    assert finding.severity == "error"
    parts = finding.message, finding.urn, finding.aspect, finding.expected, finding.observed
    assert [part for part in parts if part] == said


@pytest.mark.parametrize("at_least", [False, True])
def test_what_is_expected_passes_whatever_else_its_values_hold(check, at_least):
    variant = {"proposals": 3, "counts": COUNTS, "entities": ENTITIES, "at_least": at_least}
    assert check([RECORDS[0], named("scans", description="more"), STATUS], variant) == []


@pytest.mark.parametrize(("variant", "records", "said"), ADDITIONS)
def test_an_addition_fails_unless_the_expectations_are_a_floor(check, variant, records, said):
    [finding] = check(records, variant)
    assert_mismatch(finding, said)
    assert check(records, variant | {"at_least": True}) == []


@pytest.mark.parametrize("at_least", [False, True])
@pytest.mark.parametrize(("variant", "records", "said"), LOSSES)
def test_a_loss_always_fails(check, variant, records, said, at_least):
    [finding] = check(records, variant | {"at_least": at_least})
    assert_mismatch(finding, said)


def test_a_pinned_value_is_not_satisfied_by_a_patch_or_by_no_aspect(check):
    entities = {SCANS: {"aspects": ["status"], "values": {"status": {"patch": []}}}}
    generic = PATCH | {"aspect": {"json": {"patch": [], "forceGenericPatch": True}}}
    [finding] = check([generic], {"entities": entities})
    assert finding.path == "$.patch"
    assert finding.observed == "absent"


@pytest.mark.parametrize(
    ("record", "said"),
    [
        (STATUS | {"systemMetadata": {}}, "plain proposals only"),
        (PATCH, "UPSERTs only"),
        (STATUS | {"aspect": {"value": "{}", "contentType": "application/json"}}, "`aspect.json` only"),
        (STATUS | {"aspect": ["json"]}, "`aspect.json` only"),
        (job([SCANS, SCANS]), "each edge once"),
        (job([], [BOARDINGS, BOARDINGS]), "each edge once"),
    ],
)
def test_only_an_exact_profile_refuses(check, record, said):
    records = ["no record", job([SCANS], [SCANS]), record]
    [finding] = check(records, exact=True)
    assert finding.record == 2
    assert said in finding.message
    assert check(records) == []


def test_canonical_bytes(check):
    def loose(records):
        return canonical(records).replace(b'"UPSERT"', b' "UPSERT"')

    assert check([STATUS], producer={"canonical": True}) == []
    assert check([STATUS], encode=loose) == []
    [finding] = check([STATUS], encode=loose, producer={"canonical": True})
    lines = [json.loads(line).strip() for line in (finding.expected, finding.observed)]
    assert finding.line == 9
    assert lines == (['"changeType": "UPSERT",', '"changeType":  "UPSERT",'])


def test_a_proposal_that_no_read_back_would_see(generation):
    point = proposal(SCANS, "datasetProfile", {"timestampMillis": 1700000000000, "rowCount": 1})
    analysis = generation([named("old"), named("new"), point]).analysis
    assert [finding.record for finding in find_unverified_proposals(analysis)] == [0]


def test_an_edge_may_start_at_an_entity_that_has_no_aspect(generation):
    column, source = (f"urn:li:schemaField:({urn},id)" for urn in (BOARDINGS, SCANS))
    pair = {
        "upstreamType": "FIELD_SET",
        "upstreams": [source],
        "downstreamType": "FIELD",
        "downstreams": [column],
    }
    lineage = proposal(BOARDINGS, "upstreamLineage", {"upstreams": [], "fineGrainedLineages": [pair]})
    assert describe_entities(generation([lineage]).analysis)[column] == ExpectedEntity(
        [], {"DownstreamOf": [source]}
    )
