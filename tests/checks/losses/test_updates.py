"""A later record may update a value. It may not drop an element or a field, or blank a value."""

import json
import sys

import pytest

from tests.support import records as r
from tests.support.records import CRATES, JOB, YIELD, add, patch, proposal, remove
from tests.support.sample import write_json

DOMAIN = "urn:li:domain:fruit"
TEXT = {"type": {"com.linkedin.schema.StringType": {}}}
EDGE = r.column_edge([r.column(CRATES, "kilos")], [r.column(YIELD, "tons")])
ASSOCIATED = {"domains": [], "domainAssociations": [{"domain": DOMAIN}]}
TWO_QUERIES = {
    "upstreams": [{"dataset": YIELD, "type": "COPY", "query": f"urn:li:query:{n}"} for n in (1, 2)]
}
MERGING = patch("upstreamLineage", remove(f"/upstreams/{r.WEATHER}"))


def properties(**value):
    return proposal(CRATES, "datasetProperties", value)


def columns(*fields):
    """Each field is its path, and what it has beyond a number's type."""
    record = r.schema(*(path for path, _ in fields))
    for field, (_, more) in zip(record["aspect"]["json"]["fields"], fields, strict=True):
        field.update(more)
    return record


def owned(*roles):
    return proposal(
        CRATES, "ownership", {"owners": [{"owner": "urn:li:corpuser:a", "type": role} for role in roles]}
    )


def verdicts(outcome):
    return [(finding["severity"], finding["code"]) for finding in json.loads(outcome.out)["findings"]]


@pytest.fixture
def check(gms_gate, tmp_path):
    def call(*records, preload=()):
        flags = ["--preload", write_json(tmp_path / "stored.json", list(preload))] if preload else []
        outcome = gms_gate("check", "--json", write_json(tmp_path / "file.json", list(records)), *flags)
        return outcome.status, verdicts(outcome)

    return call


@pytest.mark.parametrize(
    "writes",
    [
        [properties(customProperties={"state": state}) for state in ("queued", "running", "done")],
        [r.status(), proposal(CRATES, "status", {"removed": True})],
        [proposal(CRATES, "status", {"removed": True}), r.status()],
        [columns(("a", {}), ("b", {})), columns(("b", {"type": TEXT}), ("a", {"nullable": True}))],
        [
            patch("datasetProperties", add("/customProperties/n", "1")),
            properties(customProperties={"n": "0"}),
        ],
        [r.lineage(CRATES, columns=[EDGE | {"confidenceScore": score}]) for score in (0.75, 0.5)],
    ],
)
def test_an_update_is_no_finding(check, writes):
    assert check(*writes) == (0, [])


def test_a_propertys_only_value_is_updated_and_one_of_several_is_lost(check):
    stored = [r.definition(cardinality="MULTIPLE")]
    a, b, c = ({"string": letter} for letter in "abc")
    assert check(r.assignment(a), r.assignment(b), preload=stored) == (0, [])
    assert check(r.assignment(a, b), r.assignment(a, c), preload=stored) == (1, [("error", "overwritten")])


@pytest.mark.parametrize(
    "writes",
    [
        [properties(name=name) for name in "ab"],
        [columns(("a", {"description": text})) for text in ("Net", "Gross")],
        [proposal(DOMAIN, "domainProperties", {"name": "n", "parentDomain": f"{DOMAIN}{n}"}) for n in "12"],
    ],
)
def test_another_name_text_or_parent_may_be_a_collision(check, writes):
    assert check(*writes) == (0, [("warning", "overwritten")])


@pytest.mark.parametrize(
    "writes",
    [
        [properties(description="a"), properties(description="")],
        [properties(description="a"), properties(description=" \n")],
        [properties(customProperties={"state": "running"}), properties(customProperties={"state": ""})],
        [properties(customProperties={"state": "a", "by": "b"}), properties(customProperties={"state": "c"})],
        [properties(name="a", description="b"), properties(name="c")],
        [columns(("a", {"description": "Net"})), columns(("a", {"type": TEXT}))],
        [columns(("a", {"isPartOfKey": True})), columns(("a", {}))],
        [columns(("a", {})), columns(("b", {}))],
        [proposal(CRATES, "subTypes", {"typeNames": [name]}) for name in ("Table", "View")],
        [r.lineage(CRATES), r.lineage(r.WEATHER)],
        [owned("DATAOWNER"), owned("PRODUCER")],
        [
            proposal(CRATES, "upstreamLineage", {"upstreams": TWO_QUERIES["upstreams"][:count]})
            for count in (2, 1)
        ],
    ],
)
def test_what_goes_or_is_blanked_is_lost_whatever_else_is_updated(check, writes):
    assert check(*writes) == (1, [("error", "overwritten")])


def test_a_stored_element_that_a_patch_merges_away_is_an_error(check):
    assert check(MERGING, preload=[proposal(CRATES, "upstreamLineage", TWO_QUERIES)]) == (
        1,
        [("error", "overwritten")],
    )


@pytest.mark.parametrize(
    "operations",
    [
        [add("/fineGrainedLineages", [EDGE]), add("/fineGrainedLineages", [])],
        [add(f"/inputDatasetEdges/{CRATES}", {"destinationUrn": CRATES}), add("/inputDatasetEdges", {})],
    ],
)
def test_a_patch_is_not_overwritten_by_itself_but_by_the_next(check, operations):
    assert check(patch("dataJobInputOutput", *operations, urn=JOB)) == (0, [])
    apart = [patch("dataJobInputOutput", operation, urn=JOB) for operation in operations]
    assert check(*apart) == (1, [("error", "overwritten")])


PUSH = """
import json, os, sys, urllib.request
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for record in json.load(open(sys.argv[1])):
    kind = "application/json-patch+json" if record["changeType"] == "PATCH" else "application/json"
    record["aspect"] = {"value": json.dumps(record["aspect"]["json"]), "contentType": kind}
    url = os.environ["DATAHUB_GMS_URL"] + "/aspects?action=ingestProposal"
    body = json.dumps({"proposal": record, "async": "false"}).encode()
    opener.open(urllib.request.Request(url, body, {"Content-Type": "application/json"}))
"""


@pytest.fixture
def serve(gms_gate, tmp_path):
    """Sends each record by a synchronous call of its own."""

    def call(*records, preload=()):
        flags = ["--preload", write_json(tmp_path / "stored.json", list(preload))] if preload else []
        file = write_json(tmp_path / "file.json", list(records))
        outcome = gms_gate("serve", "--json", *flags, "--", sys.executable, "-c", PUSH, file)
        return outcome.status, verdicts(outcome)

    return call


def test_what_only_a_replay_loses_is_a_warning_for_a_push_and_an_error_for_a_file(check, serve):
    write = proposal(CRATES, "domains", ASSOCIATED)
    assert check(write) == (1, [("error", "value-lost")])
    assert serve(write) == (0, [("warning", "value-lost")])


def test_a_push_that_does_the_replay_itself_fails(serve):
    status, found = serve(proposal(CRATES, "domains", ASSOCIATED), proposal(CRATES, "domains", ASSOCIATED))
    assert status == 1
    assert found[-1] == ("error", "value-lost")


def test_a_pushed_patch_is_not_overwritten_by_itself(serve):
    operations = add("/fineGrainedLineages", [EDGE]), add("/fineGrainedLineages", [])
    assert serve(patch("dataJobInputOutput", *operations, urn=JOB)) == (0, [])


def test_a_pushed_patch_that_merges_elements_fails_whoever_stored_them(serve):
    stored, failure = proposal(CRATES, "upstreamLineage", TWO_QUERIES), (1, [("error", "overwritten")])
    assert serve(MERGING, preload=[stored]) == failure
    assert serve(stored, MERGING) == failure
    assert serve(stored, MERGING | {"systemMetadata": {"runId": "later"}}) == failure
