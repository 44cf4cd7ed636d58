"""DataHub derives a key aspect from the URN, so nothing in a key that it accepts can be lost."""

import pytest

from tests.support import records as r
from tests.support.records import CRATES, codes, proposal, snapshot
from tests.support.sample import write_json

KEY = {"platform": "urn:li:dataPlatform:kafka", "name": "crates", "origin": "PROD"}


def key(change="UPSERT", urn=CRATES, **fields):
    return proposal(urn, "datasetKey", KEY | fields, change)


HARMLESS = {
    "the id under a path": [key(name="example.com/topics/crates")],
    "the id without its instance": [key(urn=r.dataset("north.crates"))],
    "another letter case": [key(name="Crates")],
    "unknown field": [key(shelf="top")],
    "unknown field as text": [r.as_text(key(shelf="top"))],
    "unknown field that only the server sees": [key("CREATE_ENTITY", shelf="top")],
    "unknown field in a snapshot": [snapshot(("metadata.key.DatasetKey", KEY | {"shelf": "top"}))],
    "half a surrogate pair": [key(name="\ud800.crates")],
    "two keys that differ": [key(name="boxes"), key()],
    "a near miss": [
        proposal(r.FLOW, "dataFlowInfo", {"name": "harvest"}),
        proposal(r.JOB, "dataJobKey", {"flow": r.FLOW.replace("harvest", "Harvest"), "jobId": "sum"}),
    ],
}
HARMFUL = {
    "missing field": (
        proposal(CRATES, "datasetKey", {"platform": KEY["platform"], "origin": "PROD"}),
        "missing-field",
    ),
    "wrong type": (key(name=7), "wrong-type"),
    "wrong type that only the server sees": (key("CREATE_ENTITY", name=7), "wrong-type"),
    "invalid URN": (key(platform="kafka"), "urn-invalid"),
    "key of another entity type": (key(urn="urn:li:tag:fresh"), "aspect-not-of-entity"),
    "update that creates no entity": (key("UPDATE"), "value-lost"),
}


@pytest.mark.parametrize("records", HARMLESS.values(), ids=HARMLESS)
def test_what_is_discarded_with_a_key_is_no_finding(analysed, records):
    assert analysed(*records).findings == []


@pytest.mark.parametrize(("record", "code"), HARMFUL.values(), ids=HARMFUL)
def test_a_key_that_is_refused_or_stores_nothing_is_an_error(analysed, record, code):
    [finding] = analysed(record).findings
    assert finding.code == code
    assert finding.severity == "error"


@pytest.mark.fault("key-contradicts-urn")
@pytest.mark.parametrize(
    "fields",
    [{"name": "boxes"}, {"name": "crates.old"}, {"origin": "DEV"}, {"platform": "urn:li:dataPlatform:hive"}],
)
def test_the_key_of_another_entity_is_a_warning_with_a_code_of_its_own(gms_gate, tmp_path, fields):
    file = write_json(tmp_path / "key.json", [key(**fields)])
    assert gms_gate("check", file).status == 0
    gms_gate("check", "--strict", file).assert_rejected("key-contradicts-urn", 1)


def test_a_key_that_differs_in_every_field_is_one_warning(analysed):
    assert codes(analysed(key(name="boxes", origin="DEV"))) == ["key-contradicts-urn"]


def test_a_dropped_field_of_a_key_is_counted(analysed):
    assert analysed(key(shelf="top", row=1)).rewrites == {"key-field-dropped": 2}


def test_an_unknown_field_beside_a_key_is_still_lost(analysed):
    both = snapshot(("metadata.key.DatasetKey", KEY | {"shelf": "top"}), ("common.Status", {"shelf": "top"}))
    [finding] = analysed(both | {"systemMetadata": {}}).findings
    assert finding.code == "unknown-field"
    assert finding.aspect == "status"


def test_an_exact_profile_lets_the_cli_drop_no_field_of_a_key(analysed):
    assert codes(analysed(key(shelf="top"), exact=True)) == ["sdk-rewrite"]


@pytest.mark.parametrize("record", [key(name="boxes"), key("CREATE_ENTITY", shelf="top")])
def test_an_exact_profile_lets_the_server_change_no_key(analysed, record):
    [expected] = analysed(record, exact=True).expected.aspects.values()
    assert expected.compare(KEY).differences


def test_keys_that_pass_a_strict_check_pass_a_rehearsal(gms_gate, tmp_path):
    records = [
        key(name="boxes"),
        key(name="topics/crates", shelf="top"),
        key("CREATE_ENTITY", r.YIELD, name="yield", shelf="top") | {"headers": {"If-None-Match": "*"}},
        *HARMLESS["a near miss"],
    ]
    file = write_json(tmp_path / "keys.json", records)
    assert gms_gate("check", "--strict", file).status == 0
    gms_gate("rehearse", "--file", file).assert_passed("rehearsed")
