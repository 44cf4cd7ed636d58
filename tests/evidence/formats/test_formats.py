"""Files in each released format, which every later release must open whole. Never edit them.

The bundles are less their logs and reports. That of v1 is from a run on stand-in images, that of v2 from
the rehearsal of an upgrade, and that of v3 from a run on stand-in images of a producer that pushes. The
profile in v2 is of format 1 too, with the keys that were added to it.
"""

import json
import shutil
from pathlib import Path

from gate.evidence.bundle import Bundle, find_emitted_files
from gate.host.schemas import find_problems
from gate.lockfile import ImageLock, read_lock, requirements_text
from gate.profile import ExpectedEntity, Profile

V1, V2, V3 = (Path(__file__).with_name(name) for name in ("v1", "v2", "v3"))


def test_a_version_1_bundle(gms_gate):
    verified = gms_gate("verify", V1 / "bundle")
    verified.assert_passed()
    assert verified.out.splitlines()[-1].startswith("rehearsed")
    history = gms_gate("history", "--all", V1 / "bundle")
    history.assert_passed()
    assert "boardings_archive" in history.out
    gms_gate("diff", V1 / "bundle", V1 / "bundle").assert_passed()


def test_a_version_2_bundle(gms_gate):
    verified = gms_gate("verify", V2 / "bundle")
    verified.assert_passed()
    assert verified.out.splitlines()[-1].startswith("rehearsed")
    assert "orders" in gms_gate("history", "--all", V2 / "bundle").out
    gms_gate("diff", V2 / "bundle", V2 / "bundle").assert_passed()
    assert find_emitted_files(V2 / "bundle").volatile.paths == ["datasetProperties.created.time"]
    assert b"orders" in find_emitted_files(V2 / "bundle").file().read_bytes()


def test_a_version_3_bundle(gms_gate):
    verified = gms_gate("verify", V3 / "bundle")
    verified.assert_passed()
    assert verified.out.splitlines()[-1].startswith("rehearsed")
    assert "(DataHub v1.7.0 on linux/amd64)" in gms_gate("history", V3 / "bundle").out
    gms_gate("diff", V3 / "bundle", V3 / "bundle").assert_passed()
    summary = Bundle.open(V3 / "bundle").summary()
    assert summary["variants"][0]["push"]["writes"] == [2, 2]
    assert ImageLock.from_document(summary["stack"]["lock"]).sha256 == summary["stack"]["lock_sha256"]


def test_every_version_opens_in_one_shape():
    first, second, newest = (Bundle.open(folder / "bundle").summary() for folder in (V1, V2, V3))
    for older in (first, second):
        assert older.keys() == newest.keys()
        assert older["variants"][0].keys() == newest["variants"][0].keys()
    assert first["stack"].keys() == newest["stack"].keys()
    assert second["policy"].keys() == newest["policy"].keys()


def test_the_keys_that_profiles_gained():
    profile = Profile.read(V2 / "profile.toml")
    variant = profile.variants["main"]
    assert profile.producer.requirement == "export[kafka]==2.0"
    assert profile.producer.python == "3.11"
    assert profile.arguments(variant) == ["{gms}"]
    assert profile.pushes(variant) is True
    assert variant.at_least is True


def test_a_version_1_profile():
    profile = Profile.read(V1 / "profile.toml")
    assert [key for key, value in vars(profile.producer).items() if not value] == [
        "requirement",
        "project",
        "command",
        "lockfile",
        "venv",
    ]
    # With another hash, its old bundles would not merge with new ones.
    assert profile.sha256 == "61fce3d8d369bb63b672104ce6f4573eae77297cb6ac79566aa505c9595e3cde"
    assert all(vars(profile.checks).values())
    assert list(profile.deadlines.values()) == [1, 2, 3, 4, 5]
    assert [key for key, value in vars(profile.variants["main"]).items() if not value] == ["at_least"]
    assert profile.variants["main"].entities["urn:li:tag:shared"] == ExpectedEntity(["tagProperties"])


def test_a_version_1_calibration_is_known_as_one_and_may_be_replaced(gms_gate, tmp_path):
    earlier = Path(shutil.copy(V1 / "calibration.json", tmp_path))
    gms_gate("calibrate", "--stand-in", "--only=sibling.by-patch", "--output", earlier).assert_passed()
    assert json.loads(earlier.read_bytes())["format"] == 2


def test_an_older_run_gets_the_platform_that_its_gate_took_for_granted():
    stack = Bundle.open(V1 / "bundle").summary()["stack"]
    assert stack["platform"] == "linux/amd64"
    assert stack["reviewed"] is False
    assert stack["lock"] is None


def test_version_1_locks():
    assert ImageLock.read(V1 / "images.json").images["gms"].tag == "v1.7.0"
    requirements = requirements_text(read_lock(V1 / "cli.json", "cli-lock"))
    assert requirements.startswith("acryl-datahub==1.7.0 --hash=sha256:")


def test_a_version_1_cached_lock_of_another_release():
    entry = read_lock(V1 / "resolved-lock.json", "resolved-lock")
    lock = ImageLock.from_document(entry["lock"])
    assert lock.release.tag == entry["request"]["release"] == "v1.6.0"
    assert lock.sha256 == entry["lock_sha256"]


def test_a_version_1_file_of_disagreements():
    document = json.loads((V1 / "disagreements.json").read_bytes())
    assert find_problems(document, "disagreements") == []
    assert [entry["kind"] for entry in document["disagreements"]] == ["server-lost", "server-refused"]
