"""What is stored before the subject: preloads, the previous release and people's edits."""

import pytest

from gate.model.server.graph import Edge
from gate.model.standin import StandIn
from gate.run import embedded
from tests.support.records import proposal
from tests.support.sample import NOTICES, ROOT, SCANS, VARIANT, streamt_wheel, write_json

pytestmark = pytest.mark.usefixtures("shared_transit")

CASES = ROOT / "tests/checks/upgrade/cases"
OVER_A_FILLED_CATALOG = ("--previous", CASES / "previous.json", "--edits", CASES / "edits.json")
KINDS = {"edit-erased", "entity-renamed", "entity-left-behind", "aspect-left-behind", "column-stranded"}
TAG = "urn:li:tag:a"
PRESENT = proposal(NOTICES, "status", {"removed": False})


def steps_of(outcome):
    return {step["name"]: step for step in outcome.summary["steps"]}


def codes_of(outcome):
    return {finding["code"] for finding in outcome.summary["findings"]}


@pytest.fixture
def preload(tmp_path):
    return write_json(tmp_path / "first.json", [PRESENT])


@pytest.mark.fault("aspect-missing")
def test_a_lost_preload_fails_the_run_before_the_subject_is_sent(gms_gate, small_file, preload, consumer_is):
    consumer_is(lambda _, batch: [each for each in batch if each.urn != NOTICES])
    outcome = gms_gate("rehearse", "--file", small_file, "--preload", preload)
    [found] = outcome.assert_rejected("aspect-missing", 1, "preload")
    assert found["urn"] == NOTICES
    assert found["file"] == str(preload)
    assert steps_of(outcome)["ingest"]["status"] == "not-run"


@pytest.mark.fault("unknown-field")
@pytest.mark.parametrize("flag", ["--preload", "--edits"])
def test_an_invalid_preload_or_edit_fails_the_check(gms_gate, small_file, tmp_path, flag):
    invalid = write_json(
        tmp_path / "first.json", [proposal(NOTICES, "status", {"removed": False, "why": "?"})]
    )
    outcome = gms_gate("rehearse", "--file", small_file, flag, invalid)
    [found] = outcome.assert_rejected("unknown-field", 1, "check")
    assert found["file"] == str(invalid)


@pytest.mark.fault("entity-left-behind")
def test_a_profiles_strict_makes_a_warning_an_error(gms_gate, small_file, preload, tmp_path):
    (profile := tmp_path / "profile.toml").write_text(
        'schema_version = 1\nname = "p"\n[checks]\nstrict = true\n'
    )
    outcome = gms_gate("rehearse", "--file", small_file, "--previous", preload, "--profile", profile)
    outcome.assert_rejected("entity-left-behind", 1, "upgrade")
    assert outcome.summary["policy"]["strict"]


def test_the_damage_of_an_upgrade_is_named_and_then_proven_on_the_server(gms_gate):
    outcome = gms_gate(
        "rehearse",
        "--file",
        CASES / "next.json",
        *OVER_A_FILLED_CATALOG,
        "--verbose",
        "--allow",
        "edit-erased",
    )
    outcome.assert_passed("rehearsed")
    assert codes_of(outcome) == KINDS
    steps = steps_of(outcome)
    assert [name for name in steps if name in ("previous", "edits", "ingest", "replay", "untouched")] == [
        *("previous", "edits", "ingest", "replay", "untouched")
    ]
    assert all(f"s  file: {name}" in outcome.out for name, step in steps.items() if step["variant"])
    assert steps["untouched"]["detail"] == "5 aspects and 1 edge"
    assert 'id="upgrade"' in (outcome.evidence / "report.html").read_text()
    gms_gate("verify", outcome.evidence).assert_passed()


@pytest.mark.fault("edit-erased")
def test_under_strict_the_damage_fails_and_its_harmless_twin_passes(gms_gate):
    damaging = gms_gate("rehearse", "--strict", "--file", CASES / "next.json", *OVER_A_FILLED_CATALOG)
    damaging.assert_rejected("edit-erased", 1, "upgrade")
    assert all(f"error[{kind}]" in damaging.out for kind in KINDS)
    harmless = gms_gate(
        "rehearse",
        "--strict",
        "--file",
        CASES / "next.clean.json",
        *OVER_A_FILLED_CATALOG,
        "--allow",
        "aspect-emptied",
    )
    harmless.assert_passed("rehearsed")


@pytest.mark.fault("aspect-missing")
def test_a_server_that_loses_what_the_subject_leaves_alone_fails(gms_gate, small_file, preload, consumer_is):
    def consume(stand_in, batch):
        if batch[0].urn == SCANS:
            with stand_in.lock:
                stand_in.gms.store.put(NOTICES, "status", None)
        return batch

    consumer_is(consume)
    outcome = gms_gate("rehearse", "--file", small_file, "--previous", preload)
    [found] = outcome.assert_rejected("aspect-missing", 1, "untouched")
    assert found["urn"] == NOTICES


def test_the_faults_of_the_previous_release_are_not_the_subjects(gms_gate, small_file, tmp_path):
    (release := tmp_path / "release").mkdir()
    refused = proposal(SCANS, "upstreamLineage", {"upstreams": [{"dataset": "orders", "type": "COPY"}]})
    write_json(release / "1.json", [proposal(SCANS, "status", {"removed": "no"})])
    write_json(release / "2.json", [refused, PRESENT])
    write_json(release / "package.json", {"name": "not metadata"})
    outcome = gms_gate("rehearse", "--file", small_file, "--previous", release)
    outcome.assert_passed("rehearsed")
    assert (
        steps_of(outcome)["previous"]["detail"]
        == "1 proposal stored; 2 records left out, which DataHub would lose"
    )
    assert [file["name"] for file in outcome.summary["variants"][0]["previous"]] == ["1.json", "2.json"]
    assert codes_of(outcome) == {"entity-left-behind"}


def test_the_previous_release_may_be_a_bundle(gms_gate, sample_file):
    outcome = gms_gate(
        "rehearse", "--file", sample_file, "--variant", VARIANT, "--previous", sample_file.parents[1]
    )
    outcome.assert_passed("rehearsed")
    assert codes_of(outcome) == set()
    [variant] = outcome.summary["variants"]
    assert variant["previous"] == [{"name": sample_file.name, "sha256": variant["artifact_sha256"]}]


@pytest.mark.fault("entity-left-behind")
@pytest.mark.usefixtures("shared_environments")
def test_the_previous_release_may_be_a_wheel_that_runs_under_the_same_profile(gms_gate, tmp_path):
    gone = "urn:li:dataset:(urn:li:dataPlatform:kafka,gone,PROD)"
    old = streamt_wheel(
        tmp_path / "old", f"records.append({proposal(gone, 'status', {'removed': False})}); save()"
    )
    new = streamt_wheel(tmp_path / "new")
    outcome = gms_gate("rehearse", "--wheel", new, "--previous", old.parent, "--variant", VARIANT, "--strict")
    [found] = outcome.assert_rejected("entity-left-behind", 1, "upgrade")
    assert found["urn"] == gone
    assert outcome.summary["variants"][0]["previous"][0]["name"] == old.name


@pytest.mark.fault("usage")
def test_a_previous_wheel_needs_a_profile(gms_gate, small_file, tmp_path):
    outcome = gms_gate("rehearse", "--file", small_file, "--previous", streamt_wheel(tmp_path))
    outcome.assert_rejected("usage", 2)
    assert "--profile" in outcome.text


@pytest.fixture
def tagged_file(tmp_path):
    return write_json(tmp_path / "first.json", [proposal(NOTICES, "globalTags", {"tags": [{"tag": TAG}]})])


@pytest.fixture
def lose_the_edge(monkeypatch):
    def from_ingestion(number):
        class Forgetful(StandIn):
            ingestions = 0

            def consume(self, batch):
                self.ingestions += 1
                return super().consume(batch)

            def index(self):
                faults = super().index()
                if self.ingestions >= number:
                    with self.lock:
                        self.gms.graph.update(remove=[Edge(NOTICES, "TaggedWith", TAG)])
                return faults

        monkeypatch.setattr(embedded, "StandIn", Forgetful)

    return from_ingestion


@pytest.mark.fault("relationship-differs")
def test_an_edge_of_the_previous_release_is_read_again(gms_gate, small_file, tagged_file, lose_the_edge):
    lose_the_edge(2)
    outcome = gms_gate("rehearse", "--file", small_file, "--previous", tagged_file)
    outcome.assert_rejected("relationship-differs", 1, "untouched")


@pytest.mark.fault("relationship-differs")
def test_the_edges_of_a_preload_are_read(gms_gate, small_file, tagged_file, lose_the_edge):
    lose_the_edge(1)
    outcome = gms_gate("rehearse", "--file", small_file, "--preload", tagged_file)
    outcome.assert_rejected("relationship-differs", 1, "preload")
