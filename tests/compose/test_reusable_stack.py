"""A stack that is emptied between its users, on the real engine."""

import re
import shutil
import signal
from contextlib import closing, contextmanager

import pytest

from gate.compose.project import Compose, Project
from gate.compose.topology import StackSettings
from gate.evidence.report.console import ConsoleObserver
from gate.findings import Code, Exit, exit_status
from gate.host.signals import catch_signals
from gate.lockfile import ImageLock
from gate.run.real.stack import ReusableStack
from gate.run.request import RunRequest
from tests.support.wire import PRESENT, A, B, Client, dataset, lineage, wire_proposal

ROOT_USER = "urn:li:corpuser:datahub"
STUBBORN = dataset("stubborn")
# Once this GMS has stored that dataset, a reset no longer empties it.
STUBBORN_GMS = f"""
    honest_reset = server.reset
    server.reset = lambda: server.gms.store.rows({STUBBORN!r}) or honest_reset()
"""


@contextmanager
def connect(stack):
    client = Client(stack.server)
    with closing(client.connection):
        yield client


@pytest.mark.docker
def test_a_stack_is_emptied_while_it_runs_and_restarted_only_when_something_is_left(site, engine):
    lock = engine.images.write_lock(site.folder / "lock.json", site.faulty_gms(STUBBORN_GMS))
    stack = ReusableStack(RunRequest("run", lock=lock, upstream_compose=engine.upstream), ConsoleObserver())
    try:
        assert stack.start() == []
        assert {"reusable.yml" in call for call in site.calls if " up " in call} == {True}

        # No URN is named, as when the last user was killed.
        with connect(stack) as client:
            root_user = client.value(ROOT_USER, "corpUserInfo")
            client.post(wire_proposal(ROOT_USER, "corpUserInfo", {"active": False}))
            client.post(wire_proposal(A, "upstreamLineage", lineage(B)))
            assert client.value(ROOT_USER, "corpUserInfo") != root_user
            assert client.targets(A, "DownstreamOf") == [B]
            emptied = stack.reset([])
            assert (emptied.restarted_because, emptied.findings) == (None, [])
            assert "upstreamLineage" not in client.aspects(A)
            assert client.targets(A, "DownstreamOf") == []
            assert client.value(ROOT_USER, "corpUserInfo") == root_user
            client.post(wire_proposal(STUBBORN, "status", PRESENT))
        assert len(site.projects) == 1

        announced = []
        restarted = stack.reset([STUBBORN], on_restart=announced.append)
        assert restarted.restarted_because == f"GMS still returns aspects of {STUBBORN} (and 1 more)"
        assert announced == [restarted.restarted_because]
        assert restarted.findings == []
        assert len(site.projects) == 2
        with connect(stack) as client:
            assert "status" not in client.aspects(STUBBORN)

        with catch_signals():
            signal.raise_signal(signal.SIGTERM)
            interrupted = stack.reset([])
        assert [finding.code for finding in interrupted.findings] == [Code.TERMINATED]
        assert interrupted.restarted_because is None
    finally:
        teardown = stack.stop()
    assert teardown == []
    assert stack.stop() == []
    site.assert_nothing_left()


def test_without_an_engine_it_does_not_start(no_engine):
    stack = ReusableStack(RunRequest("run"), ConsoleObserver())
    findings = stack.start()
    assert stack.stop() == []
    assert {finding.code for finding in findings} == {Code.PREFLIGHT}
    assert exit_status(findings) is Exit.UNFIT
    assert list((no_engine.parent / "tmp").iterdir()) == []


@pytest.mark.parametrize(
    ("options", "overlays"), [({}, ["overlay.yml"]), ({"reusable": True}, ["overlay.yml", "reusable.yml"])]
)
def test_only_a_reusable_stack_gets_the_second_overlay(tmp_path, options, overlays):
    settings = StackSettings("gms-gate-1", "owner", ImageLock.read(), {}, **options)
    project = Project(Compose(shutil.which("echo"), {}, tmp_path), settings, tmp_path / "upstream.yml")
    assert re.findall(r"\w+\.yml", project.config().stdout) == ["upstream.yml", *overlays]
