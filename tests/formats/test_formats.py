"""Files in each released format, which every later release must open whole. Never edit them.

The bundle is from a run on stand-in images, less its logs and reports.
"""

from pathlib import Path

from gate._formats.locks import ImageLock, read_document, requirements_text
from gate._formats.profile import Entity, Profile

V1 = Path(__file__).with_name("v1")


def test_a_version_1_bundle(gms_gate):
    verified = gms_gate("verify", V1 / "bundle")
    verified.assert_passed()
    assert verified.out.splitlines()[-1].startswith("rehearsed")
    history = gms_gate("history", "--all", V1 / "bundle")
    history.assert_passed()
    assert "boardings_archive" in history.out
    gms_gate("diff", V1 / "bundle", V1 / "bundle").assert_passed()


def test_a_version_1_profile():
    profile = Profile.read(V1 / "profile.toml")
    assert [key for key, value in vars(profile.producer).items() if not value] == [
        "requirement",
        "project",
        "command",
    ]
    assert all(vars(profile.checks).values())
    assert list(profile.deadlines.values()) == [1, 2, 3, 4, 5]
    assert [key for key, value in vars(profile.variants["main"]).items() if not value] == ["at_least"]
    assert profile.variants["main"].entities["urn:li:tag:shared"] == Entity(["tagProperties"])


def test_version_1_locks():
    assert ImageLock.read(V1 / "images.json").images["gms"].tag == "v1.7.0"
    requirements = requirements_text(read_document(V1 / "cli.json", "cli-lock"))
    assert requirements.startswith("acryl-datahub==1.7.0 --hash=sha256:")
