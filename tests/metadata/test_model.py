import pytest

from gate._codes import Code, GateError
from gate._sdk.environment import Sdk
from gate._sdk.model import load_model


@pytest.fixture
def borrowed(sdk, tmp_path):
    """The real interpreter behind a folder that has no model yet."""
    (tmp_path / "bin").mkdir()
    other = Sdk(tmp_path)
    other.python.write_text(f'#!/bin/sh\nexec "{sdk.python}" "$@"\n')
    other.python.chmod(0o755)
    return other


def test_the_model_is_the_sdks(model):
    assert (len(model.entities), len(model.aspects)) == (71, 264)
    assert sum(aspect.timeseries for aspect in model.aspects.values()) == 11
    assert (model.key_aspect("corpuser"), model.key_aspect("dataJob")) == ("corpUserKey", "dataJobKey")
    names = {rule.name for rule in model.aspects["schemaMetadata"].relationships}
    assert "SchemaFieldTaggedWith" in names
    assert "TaggedWith" not in names


def test_it_is_extracted_once_and_again_if_the_copy_is_damaged(borrowed, model):
    load_model(borrowed)
    (cached,) = borrowed.path.glob("model-*.json")
    cached.write_bytes(cached.read_bytes()[:1000])
    load_model(borrowed)
    borrowed.python.unlink()
    assert load_model(borrowed).definitions == model.definitions


def test_a_broken_environment_is_named(tmp_path):
    with pytest.raises(GateError, match=str(tmp_path)) as raised:
        load_model(Sdk(tmp_path))
    assert raised.value.findings[0].code is Code.CLI_VERSION
