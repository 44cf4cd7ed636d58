import json
import shutil
from datetime import datetime, timedelta, timezone

import pytest

from tests.support.sample import FLOW, VARIANT

ASPECT = f"streamt/{VARIANT}/aspect/dataFlowInfo/{FLOW}"
CHECK = f"streamt/{VARIANT}/step/check"
RULE = f"streamt/{VARIANT}/contract/orders/dataset/{FLOW}"


def status(name):
    return {ASPECT: {"status": name}}


@pytest.fixture
def timelines(gms_gate, shelf):
    def read(*flags):
        outcome = gms_gate("history", shelf, "--json", *flags)
        outcome.assert_passed()
        return json.loads(outcome.out)["timelines"]

    return read


@pytest.fixture
def state(timelines):
    def read(identity=ASPECT):
        [timeline] = timelines()
        return next(record for record in timeline["records"] if record["id"] == identity)

    return read


def test_real_bundles_are_listed_whole_and_apart(gms_gate, rehearsal, generated):
    outcome = gms_gate("history", generated, rehearsal, rehearsal)
    assert outcome.status == 0
    assert outcome.err == ""
    first, second = (section.splitlines() for section in outcome.out.split("\n\n"))
    assert first[0] == "Rehearsals against the stand-in: the sample producer as streamt"
    assert second[0] == "Generations, with no server: the sample producer as streamt"
    ids = [json.loads(line)["id"] for line in (rehearsal / "records.jsonl").read_text().splitlines()]
    assert first[2:] == [*(f"  passed        {entry}" for entry in ids), f"{len(ids)} ids: {len(ids)} passed"]
    assert f"  not-run       {ASPECT}" in second


def test_what_needs_attention_comes_first(gms_gate, rerun, shelf):
    rerun(1)
    rerun(2, status("failed"), verdict="failed")
    rerun(3, status("failed"), verdict="failed")
    lines = gms_gate("history", shelf).out.splitlines()
    assert lines[1:4] == [
        "3 runs; the latest is run r3 of 2026-03-03 09:00 UTC: failed",
        f"  failed        {ASPECT}",
        "                failing since run r2 of 2026-03-02 09:00 UTC; flipped 1 time on an unchanged wheel",
    ]
    assert lines[-1].endswith(" passed, 1 flipping")


@pytest.mark.parametrize(
    ("statuses", "since"),
    [
        ("failed passed", None),
        ("failed passed failed failed", "r3"),
        ("failed not-run failed", "r1"),
        ("passed failed not-run", "r2"),
        ("failed not-measured", "r1"),
        ("passed interrupted", None),
    ],
)
def test_only_a_pass_ends_a_failure(rerun, state, statuses, since):
    for day, name in enumerate(statuses.split(), 1):
        rerun(day, status(name))
    assert state()["status"] == name
    assert state()["failing_since"] == since


@pytest.mark.parametrize(
    ("runs", "flips"),
    [
        ("a:passed a:failed a:passed", 2),
        ("a:passed b:failed c:passed", 0),
        ("a:passed b:failed a:failed", 1),
        ("a:passed a:not-run a:passed", 0),
        (":passed :failed", 0),  # the wheel could not be read, so it has no hash
    ],
)
def test_a_flip_needs_an_unchanged_wheel(rerun, state, runs, flips):
    for day, (wheel, name) in enumerate((run.split(":") for run in runs.split()), 1):
        rerun(day, status(name), wheel=wheel or None)
    assert state()["flips"] == flips


@pytest.mark.parametrize(
    "change",
    [
        {"profile": {"name": "streamt", "sha256": "0" * 64, "variants": [VARIANT]}},
        {"allowed": ["overwritten"]},
    ],
)
def test_and_an_unchanged_profile_and_waivers(rerun, state, change):
    rerun(1, status("failed"))
    rerun(2, **change)
    assert state()["flips"] == 0


def test_and_an_unchanged_rule(rerun, state):
    for day, (name, digest) in enumerate([("failed", "1"), ("passed", "2"), ("failed", "2")], 1):
        rerun(day, {RULE: {"kind": "contract", "status": name, "sha256": digest * 64}})
    assert state(RULE)["flips"] == 1
    assert state(RULE)["value_flips"] == 0


def test_a_value_that_wanders_on_one_wheel_is_shown(rerun, state):
    for day, (wheel, digest) in enumerate(["a1", "a2", "b3"], 1):
        rerun(day, {ASPECT: {"sha256": digest * 64}}, wheel=wheel)
    assert state()["flips"] == 0
    assert state()["value_flips"] == 1


def test_an_id_is_gone_only_once_a_whole_file_lacks_it(rerun, state):
    rerun(1, status("failed"))
    rerun(2, {ASPECT: None, CHECK: {"status": "failed"}})
    assert state()["status"] == "failed"
    assert state()["failing_since"] == "r1"
    assert state()["run_id"] == "r1"
    rerun(3, {ASPECT: None})
    assert state()["status"] == "gone"
    assert state()["failing_since"] is None
    rerun(4)
    assert state()["status"] == "passed"
    assert state()["runs"] == 2


def test_or_the_profile_has_dropped_its_variant(rerun, state):
    old = "streamt/old/step/check"
    profile = {"name": "streamt", "sha256": "0" * 64, "variants": [VARIANT, "old"]}
    rerun(1, {old: {"variant": "old", "kind": "step", "status": "failed"}}, profile=profile)
    rerun(2, profile=profile)
    assert state(old)["status"] == "failed"
    assert state(old)["failing_since"] == "r1"
    rerun(3)
    assert state(old)["status"] == "gone"
    assert state(old)["failing_since"] is None


def stack(lock, release="v1.7.0", platform="linux/amd64"):
    return {"lock_sha256": lock, "upstream": {"version": release}, "platform": platform}


def test_a_pass_on_one_release_or_platform_never_hides_a_failure_on_another(
    gms_gate, rerun, shelf, timelines
):
    official = {"command": "run", "server": "official-images"}
    rerun(1, status("failed"), stack=stack("old", "v1.6.0"), **official)
    rerun(2, stack=stack("new"), **official)
    rerun(3, stack=stack("new", platform="linux/arm64"), **official)
    rerun(4, stack=stack("old", "v1.6.0", None), command="run", server="none")
    assert [(entry["target"], *(run["run_id"] for run in entry["runs"])) for entry in timelines()] == [
        ("DataHub v1.6.0 on linux/amd64", "r1", "r4"),
        ("DataHub v1.7.0 on linux/amd64", "r2"),
        ("DataHub v1.7.0 on linux/arm64", "r3"),
    ]
    assert "Runs on the official images (DataHub v1.6.0 on linux/amd64): " in gms_gate("history", shelf).out


def test_a_pass_elsewhere_never_hides_an_official_failure(rerun, timelines):
    official = {"command": "run", "stack": stack("official"), "subject": {"kind": "wheel"}}
    rerun(1, status("failed"), server="official-images", **official)
    rerun(2, {ASPECT: None, CHECK: {"status": "not-run"}}, server="none", **official)
    rerun(3, server="other-images", **official | {"stack": stack("mirror")})
    rerun(4, server="none", **official | {"stack": None})
    rerun(5, subject={"kind": "wheel"})
    rerun(6, server="none", subject={"kind": "wheel"})
    rerun(7)
    rerun(8, subject={"kind": "file", "name": "a.json"})
    rerun(9, subject={"kind": "file", "name": "b.json"})
    assert [(entry["server"], *(run["run_id"] for run in entry["runs"])) for entry in timelines()] == [
        ("official-images", "r1", "r2"),
        ("other-images", "r3"),
        ("stand-in", "r8"),
        ("stand-in", "r9"),
        ("stand-in", "r7"),
        ("stand-in", "r5", "r6"),
        ("unstarted", "r4"),
    ]
    [timeline] = timelines("--server", "official-images")
    assert timeline["records"][0]["id"] == ASPECT
    assert timeline["records"][0]["status"] == "failed"


@pytest.mark.parametrize(
    ("since", "runs"),
    [("2026-03-02", 2), ("2026-03-02T09:00Z", 2), ("2026-03-02T09:01", 1), ("2026-03-03T10:30+01:00", 0)],
)
def test_since_a_moment(rerun, timelines, since, runs):
    for day in (1, 2, 3):
        rerun(day)
    assert sum(len(entry["runs"]) for entry in timelines("--since", since)) == runs


def test_since_a_while_ago(gms_gate, rerun, shelf):
    rerun(1, started_at=(datetime.now(timezone.utc) - timedelta(hours=30)).isoformat())
    assert "1 run;" in gms_gate("history", shelf, "--since", "2d").out
    assert gms_gate("history", shelf, "--since", "1d").out == "No run is within these bounds.\n"


@pytest.mark.fault("usage")
@pytest.mark.parametrize("since", ["yesterday", "9" * 20 + "d", "2026-13-01"])
def test_since_nonsense(gms_gate, rehearsal, since):
    gms_gate("history", rehearsal, "--since", since).assert_rejected("usage", 2)


def test_all_lists_each_run_once_and_in_order(gms_gate, rerun, shelf):
    rerun(2)
    shutil.copytree(rerun(1, status("failed")), shelf / "copy")
    rows = [json.loads(line) for line in gms_gate("history", shelf, "--all", "--json").out.splitlines()]
    found = [(row["run_id"], row["server"], row["status"]) for row in rows if row["id"] == ASPECT]
    assert found == [("r1", "stand-in", "failed"), ("r2", "stand-in", "passed")]
    lines = gms_gate("history", shelf, "--all").out.splitlines()
    assert [line.split()[0] for line in lines if line.endswith(ASPECT)] == ["failed", "passed"]
    assert len(lines) == len(rows) + 3


DAMAGE = {
    "edited": lambda rerun: (rerun(2) / "records.jsonl").write_text(""),
    "cut-short": lambda rerun: (rerun(2) / "manifest.json").unlink(),
    "time": lambda rerun: rerun(2, started_at="soon"),
    "server": lambda rerun: rerun(2, server="cloud"),
    "profile": lambda rerun: rerun(2, profile=None),
    "status": lambda rerun: rerun(2, status("fine")),
    "id": lambda rerun: rerun(2, {ASPECT: {"id": 7}}),
    "hash": lambda rerun: rerun(2, {ASPECT: {"sha256": []}}),
    "targets": lambda rerun: rerun(2, {ASPECT: {"targets": "urn"}}),
}


@pytest.mark.fault("bundle-damaged")
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_bundle_is_named_and_skipped(gms_gate, rerun, shelf, damage):
    damage(rerun)
    [damaged] = shelf.iterdir()
    gms_gate("history", shelf).assert_rejected("bundle-damaged", 1)
    rerun(1)
    outcome = gms_gate("history", shelf, "--json")
    assert outcome.status == 0
    assert "warning[bundle-damaged]: skipped: " in outcome.err
    assert str(damaged) in outcome.err
    report = json.loads(outcome.out)
    assert [entry["folder"] for entry in report["skipped"]] == [str(damaged)]
    assert [run["run_id"] for run in report["timelines"][0]["runs"]] == ["r1"]


def test_a_field_of_the_wrong_type_is_named(gms_gate, rerun, shelf):
    rerun(1, subject={"name": 7})
    assert "`$.subject.name`" in gms_gate("history", shelf).err


@pytest.mark.parametrize("flags", [[], ["--all"]])
def test_a_bundles_text_stays_text(gms_gate, rerun, shelf, flags):
    rerun(1, {ASPECT: {"id": "[red]:key:\x1b[2J\n::error::##[group]\u2028"}})
    out = gms_gate("history", shelf, *flags).out
    assert "  passed        [red]:key:\\x1b[2J\\n::error::##\\[group]\\u2028\n" in out
