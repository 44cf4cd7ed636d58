"""`check --previous git:REF`: the same paths at a commit."""

import shutil
from pathlib import Path

import pytest

from gate.text import sha256
from tests.support.records import CRATES, YIELD, file_bytes, proposal, status, tags
from tests.support.repository import commit_all, git, read_tree

SOUND = [status(), tags("a")]
DAMAGED = [status(), tags()]
OTHER = [status(YIELD)]
PREVIOUS = "--previous=git:main"


@pytest.fixture
def project(saved):
    saved('[tool.gms-gate]\npaths = ["golden"]\nexclude = ["old"]', "pyproject.toml")
    saved(SOUND, "golden/a.json")
    saved(OTHER, "golden/b.json")
    commit_all()


def test_damage_is_found_and_the_repository_is_left_as_it_was(project, saved, checked):
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        saved("#!/bin/sh\ntouch " + str(Path("hook-ran").absolute()), f".git/hooks/{hook}").chmod(0o755)
    assert checked(PREVIOUS)["found"] == []
    saved(DAMAGED, "golden/a.json")
    before = read_tree()
    assert checked(PREVIOUS)["found"] == [("golden/a.json", "aspect-emptied")]
    assert read_tree() == before


def test_a_folder_that_is_moved_and_rewritten_is_still_compared(project, saved, checked):
    saved('{"name": "no metadata"}', "package.json")
    commit_all()
    git("rm", "-r", "golden", "package.json")
    saved('[tool.gms-gate]\npaths = ["expected"]', "pyproject.toml")
    git("add", "--all")
    saved(DAMAGED, "expected/first.json")
    found = checked(PREVIOUS)["found"]
    assert sorted(found) == [
        ("expected/first.json", "aspect-emptied"),
        ("golden/b.json", "catalog-left-behind"),
    ]


def test_independent_files_are_each_compared_with_their_own_past(project, saved, checked):
    saved([status(), tags("b")], "golden/c.json")
    commit_all()
    saved([*SOUND, status(YIELD)], "golden/a.json")
    assert checked(PREVIOUS)["found"] == []
    assert ("golden/c.json", "overwritten") in checked(PREVIOUS, "--together")["found"]


def test_in_one_ingestion_a_record_may_move_to_another_file(project, saved, checked):
    saved(SOUND + OTHER, "golden/a.json")
    Path("golden/b.json").unlink()
    assert checked(PREVIOUS, "--together", "--strict")["found"] == []


@pytest.mark.parametrize(
    "remove", [Path.unlink, lambda file: file.write_text("{}")], ids=["deleted", "voided"]
)
def test_a_file_that_is_gone_is_damage_and_a_new_one_is_not(project, saved, checked, remove):
    remove(Path("golden/b.json"))
    saved([status("urn:li:tag:new")], "golden/new.json")
    report = checked(PREVIOUS)
    assert report["found"] == [("golden/b.json", "catalog-left-behind")]
    assert report["findings"][0]["message"].startswith("git:main:golden/b.json describes 1 entity")
    assert report["exit_status"] == 1


def test_the_baseline_accepts_a_deleted_file_under_any_name_of_the_commit(project, checked):
    Path("golden/b.json").unlink()
    checked(PREVIOUS, "--baseline=known.json", "--update-baseline")
    assert checked("--previous=git:HEAD", "--baseline=known.json", "--strict")["found"] == []


def test_a_renamed_file_is_compared_with_what_it_was(project, saved, checked):
    Path("golden/a.json").unlink()
    saved(DAMAGED, "golden/renamed.json")
    assert checked(PREVIOUS)["found"] == [("golden/renamed.json", "aspect-emptied")]


def test_a_new_file_that_only_shares_a_tag_does_not_replace_a_deleted_one(saved, checked):
    saved([status(), status(YIELD), status("urn:li:tag:a")], "golden/a.json")
    commit_all()
    Path("golden/a.json").unlink()
    saved([status("urn:li:tag:a")], "golden/new.json")
    assert checked(PREVIOUS, "golden")["found"] == [("golden/a.json", "catalog-left-behind")]


def test_a_folder_that_git_moved_is_followed(project, saved, checked):
    git("mv", "golden", "moved")
    saved(DAMAGED, "moved/a.json")
    assert checked(PREVIOUS, "moved")["found"] == [("moved/a.json", "aspect-emptied")]


def test_an_excluded_file_may_go(project, saved, checked):
    saved(OTHER, "golden/old/c.json")
    commit_all()
    shutil.rmtree("golden/old")
    assert checked(PREVIOUS)["found"] == []


@pytest.mark.parametrize("flags", [[], ["--together"]])
@pytest.mark.parametrize("before", [None, "[{", [proposal("urn:li:datset:x", "status", {})]])
def test_a_commit_without_usable_metadata_passes_with_a_note(saved, checked, before, flags):
    if before:
        saved(before, "golden/a_mcps.json")
    commit_all()
    saved(SOUND, "golden/a_mcps.json")
    report = checked(PREVIOUS, "golden", *flags)
    assert report["exit_status"] == 0
    assert len(report["notes"]) > 1
    assert "gms-gate-" not in str(report["notes"])  # the temporary folder


def test_a_file_that_git_ignores_is_refused_since_it_would_always_be_new(project, saved, gms_gate):
    saved("out/", ".gitignore")
    outcome = gms_gate("check", PREVIOUS, saved(SOUND, "out/a.json"))
    assert outcome.status == 2
    assert "git ignores out/a.json" in outcome.text


def test_a_glob_in_a_subfolder_inside_a_hook(saved, checked, monkeypatch):
    saved("* export-ignore", ".gitattributes")
    saved(SOUND, "connector/golden/a.json")
    commit_all()
    saved(DAMAGED, "connector/golden/a.json")
    monkeypatch.setenv("GIT_DIR", str(Path(".git").absolute()))
    monkeypatch.setenv("GIT_INDEX_FILE", str(index := Path(".git/index").absolute()))
    before = index.read_bytes()
    monkeypatch.chdir("connector")
    assert checked(PREVIOUS, "*/*.json")["found"] == [("golden/a.json", "aspect-emptied")]
    assert index.read_bytes() == before


@pytest.mark.parametrize("absolute", [False, True])
def test_a_link_leads_to_the_commits_own_file(saved, checked, absolute):
    target = saved(SOUND, "elsewhere/a.json").parent
    Path("golden").symlink_to(target.absolute() if absolute else target)
    commit_all()
    saved(DAMAGED, "elsewhere/a.json")
    assert checked(PREVIOUS, "golden")["found"] == [("golden/a.json", "aspect-emptied")]


def test_a_submodule_is_taken_as_the_commit_pins_it(project, saved, checked, monkeypatch):
    saved([tags("x")], "golden/shared/c.json")
    with monkeypatch.context() as inside:
        inside.chdir("golden/shared")
        commit_all()
    commit_all()
    saved([tags()], "golden/shared/c.json")
    assert checked(PREVIOUS)["found"] == [("golden/shared/c.json", "aspect-emptied")]


def test_a_pointer_of_git_lfs_is_resolved_or_refused(project, saved, checked, gms_gate):
    digest = sha256(file_bytes(SOUND))
    saved(f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 9\n", "golden/a.json")
    commit_all()
    saved(DAMAGED, "golden/a.json")
    refused = gms_gate("check", PREVIOUS)
    assert refused.status == 2
    assert "git lfs fetch" in refused.text
    saved(SOUND, f".git/lfs/objects/{digest[:2]}/{digest[2:4]}/{digest}")
    assert checked(PREVIOUS)["found"] == [("golden/a.json", "aspect-emptied")]


def test_three_dots_take_the_commit_at_which_the_branch_began(project, saved, checked):
    git("branch", "topic")
    saved([status(CRATES)], "golden/later.json")
    commit_all()
    git("checkout", "topic")
    behind = checked(PREVIOUS)
    assert behind["found"] == [("golden/later.json", "catalog-left-behind")]
    assert "`git:main...`" in behind["notes"][0]
    assert checked(PREVIOUS + "...")["found"] == []


@pytest.mark.parametrize(
    ("ref", "cure"), [("", "as in `git:main`"), ("--output=x", "as in `git:main`"), ("mian", "git fetch")]
)
def test_a_ref_that_names_no_commit_is_refused(project, gms_gate, ref, cure):
    outcome = gms_gate("check", f"--previous=git:{ref}")
    assert outcome.status == 2
    assert cure in outcome.text


def test_a_shallow_clone_is_told_to_fetch_more(project, gms_gate, monkeypatch):
    commit_all()
    git("clone", "--depth=1", Path.cwd().as_uri(), "clone")
    monkeypatch.chdir("clone")
    assert gms_gate("check", "--previous=git:HEAD").status == 0
    assert "fetch-depth: 0" in gms_gate("check", "--previous=git:HEAD~1").text


def test_a_partial_clone_fetches_what_it_lacks(project, saved, checked, monkeypatch):
    saved(DAMAGED, "golden/a.json")
    commit_all()
    git("config", "uploadpack.allowFilter", "true")
    git("clone", "--filter=blob:none", Path.cwd().as_uri(), "clone")
    monkeypatch.chdir("clone")
    assert checked("--previous=git:HEAD~1")["found"] == [("golden/a.json", "aspect-emptied")]


def test_without_a_repository_or_without_git(saved, gms_gate, monkeypatch):
    assert "needs a git repository" in gms_gate("check", PREVIOUS, saved(SOUND)).text
    monkeypatch.setenv("PATH", "")
    assert "needs git, which is not on PATH" in gms_gate("check", PREVIOUS, saved(SOUND)).text
