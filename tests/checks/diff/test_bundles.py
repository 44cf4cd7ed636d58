"""`gms-gate diff` on evidence bundles."""

import json

import pytest

from tests.support.sample import BOARDINGS, JOB, NOTICES, SCANS, VARIANT, streamt_wheel

OTHER = "without-kafka-instance"
NEW = NOTICES.replace("notices", "news")


@pytest.fixture
def generation(gms_gate, tmp_path, shared_environments):
    """The bundle of a real wheel that does `body` to the sample's output."""

    def generate(body, status):
        outcome = gms_gate("generate", "--wheel", streamt_wheel(tmp_path, body), "--variant", VARIANT)
        assert outcome.status == status, outcome.text
        return outcome.evidence

    return generate


@pytest.fixture
def report(gms_gate):
    def read(old, new, status=0):
        outcome = gms_gate("diff", old, new, "--json")
        assert outcome.status == status, outcome.text
        return json.loads(outcome.out)

    return read


def test_exactly_the_one_changed_aspect_is_named(gms_gate, generation, rehearsal, report):
    new = generation(f"value({JOB!r}, 'dataJobInfo')['description'] = 'Changed.'; save()", 1)
    records = json.loads((rehearsal / "artifacts" / f"{VARIANT}.json").read_bytes())
    [old] = [
        record["aspect"]["json"]["description"]
        for record in records
        if (record["entityUrn"], record["aspectName"]) == (JOB, "dataJobInfo")
    ]
    outcome = gms_gate("diff", rehearsal, new)
    assert outcome.status == 0
    assert outcome.err == ""
    assert outcome.out.splitlines()[2:] == [
        f"variant {VARIANT}: 1 aspect changed",
        f"  ~ aspect  {JOB} dataJobInfo",
        f'            $.description: {json.dumps(old)} -> "Changed."',
    ]
    change = {"change": "changed", "kind": "aspect", "urn": JOB, "name": "dataJobInfo", "target": None}
    change["fields"] = [{"path": "$.description", "old": old, "new": "Changed."}]
    assert report(rehearsal, new)["variants"] == {VARIANT: [change]}


def test_a_wheel_that_its_profile_rejects_is_still_compared(gms_gate, generation, rehearsal):
    body = f"""[record.update(entityUrn={NEW!r}) for record in records if record["entityUrn"] == {NOTICES!r}]
    value({JOB!r}, "dataJobInputOutput")["inputDatasetEdges"][0]["destinationUrn"] = {NEW!r}
    save()"""
    outcome = gms_gate("diff", rehearsal, generation(body, 1))
    assert outcome.status == 0
    assert outcome.err == ""
    edges = '            $.inputDatasetEdges[destinationUrn="{0}"]: '
    assert outcome.out.splitlines()[3:] == [
        f"  + entity  {NEW}",
        f"  - entity  {NOTICES}",
        f"  ~ aspect  {JOB} dataJobInputOutput",
        edges.format(SCANS) + f'{{"destinationUrn":"{SCANS}"}} -> absent',
        edges.format(NEW) + f'absent -> {{"destinationUrn":"{NEW}"}}',
        f"  + aspect  {NEW} dataPlatformInstance",
        f"  + aspect  {NEW} datasetProperties",
        f"  - aspect  {NOTICES} dataPlatformInstance",
        f"  - aspect  {NOTICES} datasetProperties",
        f"  - edge    {JOB} Consumes {SCANS}",
        f"  + edge    {JOB} Consumes {NEW}",
    ]


@pytest.mark.fault("bundle-failed")
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("sys.exit(3)", "ended before the file was checked"),
        (f"value({BOARDINGS!r}, 'datasetProperties')['name'] = 7; save()", "wrong-type"),
    ],
    ids=["crashed", "unreadable-proposal"],
)
def test_what_a_failed_run_never_recorded_is_no_removal(gms_gate, generation, rehearsal, report, body, words):
    failed = generation(body, 1)
    outcome = gms_gate("diff", rehearsal, failed)
    outcome.assert_rejected("bundle-failed", 1)
    assert words in outcome.err
    assert [line.partition(":")[0] for line in outcome.out.splitlines()] == ["old", "new"]
    assert report(failed, rehearsal, 1)["variants"] == {}


def test_a_variant_that_was_not_selected_is_no_removal(generated, rehearsal, report):
    found = report(generated, rehearsal)
    assert found["variants"] == {VARIANT: []}
    assert found["notes"] == []
    [finding] = found["findings"]
    assert finding["severity"] == "warning"
    assert OTHER in finding["message"]


def test_a_variant_that_the_profile_dropped_is_one(generated, rerun, report):
    found = report(generated, rerun(1, profile={"name": "streamt", "sha256": "0", "variants": [VARIANT]}))
    assert {change["change"] for change in found["variants"][OTHER]} == {"removed"}
    assert found["notes"][1:] == [f"The new profile has no variant {OTHER}."]


def only(name, unverified=0):
    return [{"name": name, "unverified": unverified}]


def test_a_side_may_be_one_bundle_a_variant(generated, rerun, shelf, report):
    rerun(1, source=generated, variants=only(VARIANT, unverified=2))
    rerun(2, source=generated, variants=only(OTHER))
    found = report(generated, shelf)
    assert found["variants"] == {VARIANT: [], OTHER: []}
    assert found["notes"] == [f"{VARIANT}: the new file has 2 unverifiable writes, not compared."]


def test_a_ready_file_is_compared_with_the_one_variant(generated, rehearsal, rerun, report):
    profile = {"name": "file", "sha256": "0", "variants": [OTHER]}
    file = rerun(1, source=generated, variants=only(OTHER), profile=profile, subject={"kind": "file"})
    assert {change["change"] for change in report(file, rehearsal)["variants"][VARIANT]} >= {
        "added",
        "removed",
    }


@pytest.mark.fault("variant-missing")
def test_nothing_in_common_is_not_no_change(gms_gate, generated, rehearsal, rerun):
    other = rerun(1, source=generated, variants=only(OTHER))
    gms_gate("diff", rehearsal, other).assert_rejected("variant-missing", 1)


@pytest.mark.fault("bundles-mixed")
def test_two_producers_are_not_compared(gms_gate, rehearsal, rerun):
    other = rerun(1, profile={"name": "other", "sha256": "0", "variants": [VARIANT]})
    gms_gate("diff", rehearsal, other).assert_rejected("bundles-mixed", 1)


@pytest.mark.fault("usage")
@pytest.mark.parametrize("wheel", "ab")
def test_a_folder_of_several_runs_is_refused(gms_gate, rehearsal, rerun, shelf, wheel):
    rerun(1)
    rerun(2, wheel=wheel)
    gms_gate("diff", shelf, rehearsal).assert_rejected("usage", 2)


@pytest.mark.fault("bundle-damaged")
def test_a_damaged_side_is_refused(gms_gate, rehearsal, rerun):
    (damaged := rerun(1) / "records.jsonl").write_text("")
    gms_gate("diff", rehearsal, damaged.parent).assert_rejected("bundle-damaged", 1)
