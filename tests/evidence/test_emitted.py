"""What a bundle gives to `diff` and `--previous`."""

import pytest

from gate.evidence.bundle import find_emitted_files, is_bundle
from gate.findings import GateError
from tests.evidence.bundles import ARTIFACT, FIRST, SECOND, at, official, only, own_profile, written


def test_the_bundles_of_a_matrix_give_each_variants_file_and_the_volatile_paths(tmp_path):
    for name in (FIRST, SECOND):
        written(tmp_path / name, official(only(name), own_profile(volatile=["status.removed"])))
    both = find_emitted_files(tmp_path)
    assert both.files == {name: tmp_path / name / f"artifacts/{name}.json" for name in (FIRST, SECOND)}
    assert both.volatile.masked("status", {"removed": True}) == {"removed": None}
    assert both.file(SECOND) == find_emitted_files(tmp_path / SECOND).file()
    assert both.file(SECOND).read_bytes() == ARTIFACT
    for name, said in ((None, "several variants"), ("third", "no variant `third`")):
        with pytest.raises(GateError, match=said):
            both.file(name)


@pytest.mark.parametrize(
    "changes", [[only(FIRST)], [only(SECOND), own_profile()], [only(SECOND), at("subject", sha256="0" * 64)]]
)
def test_runs_that_are_no_matrix_are_refused(tmp_path, changes):
    written(tmp_path / "one", official(only(FIRST)))
    written(tmp_path / "other", official(*changes))
    with pytest.raises(GateError, match="holds 2 runs"):
        find_emitted_files(tmp_path)


def test_an_edited_file_is_refused(tmp_path):
    (written(tmp_path, official()) / f"artifacts/{SECOND}.json").write_text("[{}]")
    with pytest.raises(GateError, match="has been edited"):
        find_emitted_files(tmp_path)


def test_a_rehearsal_of_format_1_says_why_it_has_no_file(tmp_path):
    found = find_emitted_files(written(tmp_path, official(version=1)))
    assert not found.volatile
    with pytest.raises(GateError, match="only `generate` kept that"):
        found.file(FIRST)


def test_a_users_own_summary_is_no_bundle(tmp_path):
    (tmp_path / "summary.json").write_text("[]")
    assert not is_bundle(tmp_path)
    assert is_bundle(written(tmp_path / "whole", official()))
    (tmp_path / "run-in-progress").touch()
    assert is_bundle(tmp_path)
