import json
import shutil

import pytest

from gate.findings import Code, GateError
from gate.model.schema.avro import read_schema
from gate.model.sdk.environment import Sdk
from gate.model.sdk.releases import describe_wheel, find_added_names
from gate.model.sdk.schema import SDK_LOCK, load_schema


@pytest.fixture
def borrowed(sdk, tmp_path):
    """A CLI environment that has nothing but the schema's file."""
    copy = tmp_path / sdk.schema_file.relative_to(sdk.path)
    copy.parent.mkdir(parents=True)
    shutil.copy(sdk.schema_file, copy)
    return Sdk(tmp_path)


def test_it_is_read_once_and_again_if_the_copy_is_damaged(borrowed, schema):
    load_schema(borrowed)
    (cached,) = borrowed.path.glob("schema-*.json")
    cached.write_bytes(cached.read_bytes()[:1000])
    load_schema(borrowed)
    borrowed.schema_file.unlink()
    assert load_schema(borrowed).definitions == schema.definitions


def test_a_broken_environment_is_named(tmp_path):
    with pytest.raises(GateError, match=str(tmp_path)) as raised:
        load_schema(Sdk(tmp_path))
    assert raised.value.findings[0].code is Code.CLI_VERSION


def test_a_schema_that_lacks_entity_types_is_not_taken_for_whole(borrowed):
    file = borrowed.schema_file
    file.write_text(file.read_text().replace('"keyForEntity": "dataset"', '"other": "dataset"'))
    with pytest.raises(ValueError, match=r"DatasetKey\.avsc"):
        read_schema(file)


def test_a_schema_whose_key_names_no_entity_type_anywhere_is_refused_and_not_cached(borrowed):
    file = borrowed.schema_file
    file.write_text(file.read_text().replace('"keyForEntity": "dataset"', '"other": "dataset"'))
    (folder := file.with_name("schemas")).mkdir()
    (folder / "DatasetKey.avsc").write_text('{"Aspect": {"name": "datasetKey"}}')
    with pytest.raises(GateError, match="does not have all its entity types") as raised:
        load_schema(borrowed)
    (finding,) = raised.value.findings
    assert (finding.expected, finding.observed) == ("71", "70")
    assert list(borrowed.path.glob("schema-*.json")) == []


def test_older_releases_are_whole_and_the_lock_says_what_each_adds():
    old, middle, pinned = map(load_schema, ("1.5.0", "1.6.0", "1.7.0"))
    assert [(len(release.entities), len(release.aspects)) for release in (old, middle)] == [
        (63, 229),
        (64, 233),
    ]
    locked = {sdk["version"]: sdk["adds"] for sdk in json.loads(SDK_LOCK.read_bytes())["sdks"]}
    assert find_added_names(old, middle) == locked["1.6.0"]
    assert find_added_names(middle, pinned) == locked["1.7.0"]


def test_a_wheel_with_another_hash_is_refused():
    with pytest.raises(GateError) as raised:
        describe_wheel("1.6.0", 64 * "0")
    (finding,) = raised.value.findings
    assert finding.code == Code.INSTALL_FAILED
    assert "Hash mismatch" in finding.output


def test_an_unknown_release_is_the_invocations_fault():
    with pytest.raises(GateError, match=r"too old.* from 1\.5\.0 on"):
        load_schema("1.4")


@pytest.mark.parametrize(("version", "is_fork"), [("1.7.0", False), ("1.7.0", True), ("1.6.0", False)])
def test_only_the_same_sdk_beside_the_gate_saves_the_download(sdk, tmp_path, monkeypatch, version, is_fork):
    (info := tmp_path / f"site/acryl_datahub-{version}.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: acryl-datahub\nVersion: {version}\n")
    if is_fork:
        (info / "direct_url.json").write_text("{}")
    (tmp_path / "site/datahub").symlink_to(sdk.schema_file.parents[1])
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("GMS_GATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("gate.model.sdk.releases.describe_wheel", lambda *_: pytest.fail("a download"))
    if version == "1.7.0" and not is_fork:
        assert "status" in load_schema("1.7.0").aspects
    else:
        with pytest.raises(pytest.fail.Exception, match="a download"):
            load_schema("1.7.0")
