"""What `review` shows, accepts and refuses."""

import subprocess
import sys

import pytest

from gate.lockfile import ImageLock
from tests.support.lock_servers import digest, index_reply
from tests.support.sample import ROOT


def test_without_a_candidate_the_shipped_locks_are_audited_offline(checkout):
    review = checkout.run("review")
    review.assert_passed()
    assert "gms            acryldata/datahub-gms:v1.7.0" in review.out
    assert checkout.server.requests == []
    assert not checkout.candidate.exists()


@pytest.mark.fault("lock-drift")
def test_drift_is_shown_as_a_table_and_as_markdown(checkout, monkeypatch, tmp_path):
    checkout.settle()
    checkout.serve("mysql", index_reply("mysql", ["linux/amd64"]))
    old, new = digest(index_reply("mysql")[2]), digest(index_reply("mysql", ["linux/amd64"])[2])
    checkout.refresh().assert_passed()
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    review = checkout.run("review")
    review.assert_rejected("lock-drift", 1)
    assert review.out.splitlines()[:3] == [
        "What       Pin     Locked        Candidate",
        f"mysql:8.2  digest  {old[7:19]}  {new[7:19]}",
        "",
    ]
    markdown = (checkout.candidate / "review.md").read_text()
    assert markdown.endswith(f"| --- |\n| `mysql:8.2` | digest | `{old}` | `{new}` |\n")
    assert markdown == (tmp_path / "summary.md").read_text()
    assert "DataHub itself" not in markdown + review.out


def test_only_review_writes_a_lock_and_only_the_one_that_moved(checkout, tmp_path):
    checkout.lock.rename(real := tmp_path / "real.json").chmod(0o640)
    checkout.lock.symlink_to(real)
    before, cli = real.read_bytes(), checkout.cli_lock.stat()
    checkout.run("lock-refresh", "--only=images", "--accept").assert_passed()
    assert real.read_bytes() == before
    candidate = (checkout.candidate / "images.json").read_bytes()
    checkout.run("review", "--only=images", "--accept").assert_passed()
    assert real.read_bytes() == candidate
    assert real.stat().st_mode & 0o777 == 0o640
    assert checkout.cli_lock.stat().st_ino == cli.st_ino
    assert (checkout.candidate / "review.md").exists()
    assert "With no candidate" in checkout.run("review").out
    assert not ImageLock.read(real).official


def fail_a_refresh(checkout):
    checkout.serve("opensearch", (404, {}, b""))
    assert checkout.refresh().status == 3


def refresh_a_missing_lock(checkout):
    assert checkout.run("lock-refresh", "--lock", checkout.lock.with_name("typo.json")).status == 2


def edit_the_lock(checkout):
    checkout.edit(checkout.lock, lambda lock: lock["images"]["mysql"].update(tag="8.3"))


def edit_the_cli_lock(checkout):
    checkout.edit(checkout.cli_lock, lambda lock: lock["packages"].pop())


def edit_the_candidate(checkout):
    checkout.edit(checkout.candidate / "images.json", lambda lock: lock["upstream"].update(commit="0" * 40))


def lose_the_origin(checkout):
    (checkout.candidate / "origin.json").unlink()


@pytest.mark.fault("lock-invalid")
@pytest.mark.parametrize(
    "spoil",
    [
        fail_a_refresh,
        refresh_a_missing_lock,
        edit_the_lock,
        edit_the_cli_lock,
        edit_the_candidate,
        lose_the_origin,
    ],
)
def test_a_stale_candidate_is_neither_reviewed_nor_accepted(checkout, spoil):
    checkout.refresh().assert_passed()
    spoil(checkout)
    before = checkout.lock.read_bytes()
    for flags in ([], ["--accept"]):
        review = checkout.run("review", *flags)
        review.assert_rejected("lock-invalid", 2)
        assert "the candidate is stale" in review.err
        assert review.out == ""
    assert checkout.lock.read_bytes() == before


@pytest.mark.fault("lock-invalid")
@pytest.mark.parametrize(
    ("which", "old", "new", "reason"),
    [
        ("lock", "{", "<", "not JSON"),
        ("lock", "{", " " * 2**22 + "{", "larger than 4 MiB"),
        ("lock", '"tag"', '"tags"', "did you mean `tag`?"),
        ("lock", '"tag"', '"digest": "x", "tag"', "the key `digest` more than once"),
        ("lock", "sha256:", "sha256:0", "must be a digest"),
        ("lock", '"8.2"', '"8.2\\n"', "must be an image tag"),
        ("lock", '"v1.7.0"', '"head"', "the gms image has the tag head"),
        ("cli_lock", "==1.7.0", "==1.6.0", "but the upstream version is v1.7.0"),
        ("cli_lock", '"1.7.0"', '"1.6.0"', "do not include acryl-datahub==1.7.0"),
        ("cli_lock", '"aiohttp"', '"click"', "click is pinned 2 times"),
        ("cli_lock", '"name"', '"marker": "--no-deps", "name"', "a marker is not valid"),
    ],
    ids=lambda value: value[:30].strip(),
)
def test_the_audit_names_what_is_wrong(checkout, which, old, new, reason):
    path = getattr(checkout, which)
    path.write_text(path.read_text().replace(old, new, 1))
    review = checkout.run("review")
    review.assert_rejected("lock-invalid", 2)
    assert reason in review.err
    assert str(path) in review.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_how_a_lock_was_saved_changes_nothing(checkout, encoding):
    checkout.lock.write_text(checkout.lock.read_text(), encoding=encoding, newline="\r\n")
    assert ImageLock.read(checkout.lock) == ImageLock.read()


@pytest.mark.fault("usage")
@pytest.mark.parametrize("name", ["images.json", "origin.json", "review.md"])
def test_a_refresh_overwrites_nothing_that_it_did_not_write(checkout, name):
    checkout.candidate.mkdir()
    (mine := checkout.candidate / name).write_text("mine")
    before = checkout.lock.read_bytes()
    for place in (checkout.lock.parent, checkout.lock, checkout.candidate):
        checkout.run("lock-refresh", "--candidate", place).assert_rejected("usage", 2)
    assert checkout.lock.read_bytes() == before
    assert mine.read_text() == "mine"


@pytest.mark.fault("usage")
@pytest.mark.parametrize("flag", ["--accept", "--candidate=", "--github=ftp://127.0.0.1"])
def test_a_flag_that_cannot_be_honoured_is_refused(checkout, flag):
    checkout.run("review", flag).assert_rejected("usage", 2)


def test_nox_runs_both_sessions_with_one_list_of_flags(checkout):
    def nox(*flags):
        command = [sys.executable, "-m", "nox", "-f", ROOT / "noxfile.py", "-s", "lock-refresh", "review"]
        flags = [*checkout.flags, "--only=images", "--lock", checkout.lock.name, *flags]
        return subprocess.run(
            [*command, "--", *flags], cwd=checkout.lock.parent, capture_output=True, text=True
        )

    drifted = nox()
    assert drifted.returncode == 1, drifted
    assert "error[lock-drift]" in drifted.stderr, drifted
    assert nox("--accept").returncode == 0
    assert nox().returncode == 0
    checkout.serve("gms", (404, {}, b""))
    failed = nox("--accept")
    assert failed.returncode == 3, failed
    assert "moved" not in failed.stdout, failed


@pytest.mark.fault("lock-invalid")
@pytest.mark.parametrize("parts", [[7], ["images", "upstream"]])
def test_a_candidate_cannot_claim_more_than_was_resolved(checkout, parts):
    checkout.refresh().assert_passed()
    checkout.edit(checkout.candidate / "origin.json", lambda origin: origin.update(parts=parts))
    checkout.run("review").assert_rejected("lock-invalid", 2)
