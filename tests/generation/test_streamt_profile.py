"""The regressions in streamt's export that the bundled project and profile are there to catch."""

import json
from pathlib import Path

import pytest

from gate.evidence.bundle import Bundle
from gate.evidence.policy import get_recorded_policy, list_departures
from gate.profile import STREAMT, Profile
from tests.support.sample import FLOW, JOB, PUBLIC, ROOT, SCANS, SINK, VARIANT, streamt_profile, streamt_wheel

EXPORTER = (ROOT / "fixtures/sample-producer/src/sample_producer/export.py").read_text()
EARLIER_BUNDLE = Path(__file__).parents[1] / "evidence/formats/v1/bundle"


@pytest.fixture
def mismatches(gms_gate, tmp_path, shared_environments, shared_transit):
    """Gate a wheel whose exporter has one piece of source replaced, and return its mismatches."""

    def gate(old, new):
        assert old in EXPORTER
        wheel = streamt_wheel(tmp_path, files={"streamt/export.py": EXPORTER.replace(old, new)})
        outcome = gms_gate("generate", "--wheel", wheel, "--variant", VARIANT)
        assert outcome.summary["verdict"] == "failed"
        causes = outcome.summary["findings"]
        findings = [found for cause in causes for found in (cause, *cause.get("consequences", ()))]
        return [found for found in findings if found["code"] == "profile-mismatch"]

    return gate


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ('"(": "%28", ")": "%29", ', "", {PUBLIC}),
        ('"(": "%28", ")": "%29"', '"(": "%2528", ")": "%2529"', {PUBLIC}),
        ("{_part(name)}", "{_part(name.lower())}", {PUBLIC, SCANS}),
    ],
    ids=["not-escaped", "escaped-twice", "lower-case"],
)
def test_a_urn_that_is_spelt_otherwise_fails(mismatches, old, new, lost):
    assert lost <= {found.get("urn") for found in mismatches(old, new)}


def test_a_dropped_description_fails_for_every_entity(mismatches):
    found = mismatches('("name", "description")', '("name",)')
    assert {finding["path"] for finding in found} == {"$.description"}
    assert {finding["urn"] for finding in found} == set(Profile.read(STREAMT).variants[VARIANT].entities)


def test_a_wrong_env_fails_for_every_job(mismatches):
    found = mismatches("model, env=catalog.fabric", 'model, env="DEV"')
    assert {(finding["path"], finding["observed"]) for finding in found} == {("$.env", '"DEV"')}
    assert {finding["urn"] for finding in found} == {JOB, SINK, f"urn:li:dataJob:({FLOW},public_boardings)"}


@pytest.mark.usefixtures("shared_environments", "shared_transit")
def test_updating_a_copy_keeps_the_pinned_fields_of_an_entity_whose_urn_changed(gms_gate, tmp_path):
    profile = streamt_profile(tmp_path / "copy")
    exporter = EXPORTER.replace("{_part(name)}", "{_part(name.lower())}")
    wheel = streamt_wheel(tmp_path, files={"streamt/export.py": exporter})
    gms_gate("init", "--update", "--profile", profile, "--wheel", wheel).assert_passed()
    before, after = (Profile.read(path).variants[VARIANT].entities for path in (STREAMT, profile))
    assert after[SCANS.replace("Raw", "raw")] == before[SCANS]
    assert after[PUBLIC.replace("Boardings", "boardings")] == before[PUBLIC]


def test_the_profile_pins_every_field_but_the_edges_which_it_lists_apart(sample_file):
    entities = Profile.read(STREAMT).variants[VARIANT].entities
    unpinned = {
        field
        for record in json.loads(sample_file.read_bytes())
        for field in record["aspect"]["json"]
        if field not in entities[record["entityUrn"]].values[record["aspectName"]]
    }
    assert unpinned == {"inputDatasetEdges", "outputDatasetEdges"}


def test_a_bundle_of_the_earlier_profile_still_counts_as_one_of_the_specification():
    summary = Bundle.open(EARLIER_BUNDLE).summary()
    assert summary["profile"]["sha256"] != Profile.read(STREAMT).sha256
    assert get_recorded_policy(summary)["exact"] is True
    assert [reason for reason in list_departures([summary]) if "profile" in reason] == []
