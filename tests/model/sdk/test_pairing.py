"""The table that pairs releases with CLIs, and the locks and schemas that it leads to."""

import json
import re

import pytest

from gate.compose.locks.candidate import read_locks
from gate.compose.locks.review import audit_locks
from gate.lockfile import IMAGE_LOCK, read_lock
from gate.model.sdk.schema import SDK_LOCK, load_schema
from gate.release import Release, read_pairings

RELEASES = [Release(row.version) for row in read_pairings()]


@pytest.mark.parametrize(
    ("version", "cli", "needs_secret"),
    [
        ("1.5.0", "1.5.0", False),
        ("1.5.0.6", "1.5.0", False),
        ("1.6.0", "1.6.0", False),
        ("1.6.0.1", "1.6.0", False),
        ("1.6.0.2", "1.6.0", True),
        ("1.6.0.10", "1.6.0", True),
        ("1.7.0", "1.7.0", False),
        ("1.7.0.1", "1.7.0.9", True),
        ("1.7.1", "1.7.0.9", True),
        ("1.8.0", "1.7.0.19", True),
        ("1.10.0", "1.7.0.19", True),
    ],
)
def test_what_a_release_gets(version, cli, needs_secret):
    release = Release.parse(version)
    assert release.pairing.cli == cli
    assert release.needs_system_client_secret is needs_secret


def test_the_table_is_in_order():
    assert sorted(RELEASES, key=lambda release: release.numbers) == RELEASES


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.version)
def test_each_cli_is_locked_with_the_wheel_that_its_schema_comes_from(release):
    lock = read_lock(release.cli_lock, "cli-lock")
    cli = release.pairing.cli
    assert lock["requirement"] == f"acryl-datahub=={cli}"
    (package,) = (package for package in lock["packages"] if package["name"] == "acryl-datahub")
    wheels = {sdk["version"]: sdk["sha256"] for sdk in json.loads(SDK_LOCK.read_bytes())["sdks"]}
    assert wheels[cli] in package["sha256"]


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.version)
def test_each_schema_has_an_entity_type_for_every_key(release):
    schema = load_schema(release.version)
    keys = {name for name in schema.aspects if re.fullmatch(r"\w+Key", name)}
    assert {entity.key.name for entity in schema.entities.values()} == keys
    assert "datasetProperties" in schema.entities["dataset"].aspects


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.version)
def test_each_shipped_cli_lock_passes_the_audit_only_under_its_own_name(release):
    paths = {"image-lock": IMAGE_LOCK, "cli-lock": release.cli_lock}
    locks = read_locks(paths)
    assert audit_locks(locks, paths, release.cli_lock.name) == []
    (finding,) = audit_locks(locks, paths, "cli-1.4.0.json")
    assert "its file is named" in finding.message
