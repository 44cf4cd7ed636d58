"""`gms-gate clean` without an engine, and how it tells a dead run from a live one."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

from gate.compose.owner import Owner
from gate.host.workspace import Workspace


@pytest.fixture
def dead(no_engine, tmp_path):
    workspace = Workspace(tmp_path.resolve() / "tmp" / "gms-gate-run-0123456789ab")
    (workspace.folder("stack") / "project.env").write_text("SECRET=1")
    (workspace.path / "lock").touch()
    return workspace


@pytest.mark.fault("engine-unavailable")
def test_without_an_engine_it_cleans_the_workspaces_and_says_so(gms_gate, dead):
    bystander = dead.path.with_name("gms-gate-run-notes")
    bystander.mkdir()
    sleep = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with (
        Workspace.new() as live,
        subprocess.Popen(sleep, env=dead.environment("producer"), stdin=subprocess.PIPE) as stray,
        subprocess.Popen(sleep, env=live.environment("producer"), stdin=subprocess.PIPE) as worker,
    ):
        outcome = gms_gate("clean")
        assert stray.wait(30) == -9
        assert worker.poll() is None
        assert sorted(dead.path.parent.iterdir()) == sorted([bystander, live.path])
    outcome.assert_rejected("engine-unavailable", 3)
    assert "were not looked for, so some may remain: there is no `docker` command" in outcome.err
    assert "done" not in outcome.out.replace(str(dead.path), "")
    assert f"removed the workspace {dead.path}" in outcome.out


def test_the_lock_decides_wherever_the_workspace_can_be_seen(dead):
    elsewhere = {"host": "another", "boot": "another", "mounts": "another"}
    with Workspace.new() as live:
        assert (
            Owner.for_workspace(live.path).run_state()
            == replace(Owner.for_workspace(live.path), **elsewhere).run_state()
            == "live"
        )
    assert (
        Owner.for_workspace(dead.path).run_state()
        == replace(Owner.for_workspace(dead.path), **elsewhere).run_state()
        == "dead"
    )


@pytest.mark.parametrize(
    ("differences", "state"),
    [
        ({}, "dead"),
        ({"host": "renamed"}, "dead"),
        ({"boot": "before a restart"}, "dead"),
        ({"mounts": "a private /tmp"}, "unknown"),
        ({"host": "another machine", "boot": "its own"}, "unknown"),
    ],
    ids=str,
)
def test_a_missing_workspace_means_a_dead_run_only_where_it_would_be_seen(tmp_path, differences, state):
    assert replace(Owner.for_workspace(tmp_path / "gone"), **differences).run_state() == state


def test_a_workspace_that_may_not_be_read_is_taken_for_alive(dead):
    owner, user = Owner.for_workspace(dead.path), os.geteuid()
    dead.path.chmod(0)
    os.seteuid(user or 65534)  # root may read anything
    try:
        assert owner.run_state() == "live"
    finally:
        os.seteuid(user)
        dead.path.chmod(0o700)


def test_any_path_survives_the_label(tmp_path):
    owner = Owner.for_workspace(tmp_path / os.fsdecode(b"$HOME, 'a&b=c'\n\xff"))
    assert Owner.parse(owner.label) == owner
    assert not set(owner.label) & set("$,' \n")
    assert Owner.parse("") is Owner.parse("written=by-another-version") is None
