import pytest

from gate._codes import Code, GateError
from gate._sdk.environment import Sdk
from gate._sdk.schema import load_schema


@pytest.fixture
def borrowed(sdk, tmp_path):
    """The real interpreter behind a folder that has no model yet."""
    (tmp_path / "bin").mkdir()
    other = Sdk(tmp_path)
    other.python.write_text(f'#!/bin/sh\nexec "{sdk.python}" "$@"\n')
    other.python.chmod(0o755)
    return other


def test_the_model_is_the_sdks(schema):
    assert (len(schema.entities), len(schema.aspects)) == (71, 264)
    assert sum(aspect.timeseries for aspect in schema.aspects.values()) == 11
    assert (schema.key_aspect("corpuser"), schema.key_aspect("dataJob")) == ("corpUserKey", "dataJobKey")
    names = {rule.name for rule in schema.aspects["schemaMetadata"].relationships}
    assert "SchemaFieldTaggedWith" in names
    assert "TaggedWith" not in names


def test_it_is_extracted_once_and_again_if_the_copy_is_damaged(borrowed, schema):
    load_schema(borrowed)
    (cached,) = borrowed.path.glob("model-*.json")
    cached.write_bytes(cached.read_bytes()[:1000])
    load_schema(borrowed)
    borrowed.python.unlink()
    assert load_schema(borrowed).definitions == schema.definitions


def test_a_broken_environment_is_named(tmp_path):
    with pytest.raises(GateError, match=str(tmp_path)) as raised:
        load_schema(Sdk(tmp_path))
    assert raised.value.findings[0].code is Code.CLI_VERSION
