"""Containers, and the engine, that go in mid-run. test_monitor.py has the finer states, without Docker."""

import json
import select
import socket
import tempfile
import threading
from pathlib import Path

import pytest

from gate.compose.topology import GMS, KAFKA, MYSQL, OPENSEARCH, SYSTEM_UPDATE
from gate.model.sdk.environment import Sdk
from gate.run.calibrate.replay import Replay
from tests.compose.harness import docker, write_script
from tests.support import warm_sdk

pytestmark = pytest.mark.docker


def errors(outcome):
    findings = outcome.summary["findings"]
    return [(finding["code"], finding["message"]) for finding in findings if finding["severity"] == "error"]


@pytest.mark.fault("server-down")
@pytest.mark.parametrize(
    ("service", "action", "words"),
    [
        (KAFKA, "kill", "exited with 137"),
        (MYSQL, "kill", "exited with 137"),
        (SYSTEM_UPDATE, "rm", "has been removed"),  # it has exited, so it cannot be killed
    ],
)
def test_the_cli_is_stopped_when_a_container_goes(gms_gate, site, monkeypatch, service, action, words):
    """The CLI's stand-in does the deed itself, and would then outlast its deadline."""
    project = f"$(grep -o 'gms-gate-[0-9a-f]*-1' {site.folder}/calls | tail -1)"
    script = f"""#!/bin/sh
        {site.docker} {action} "{project}-{service}-1"
        exec sleep 600
    """
    monkeypatch.setattr(Sdk, "executable", write_script(site.folder / "datahub", script))
    outcome = gms_gate("run", *site.arguments())
    outcome.assert_rejected("server-down", 3, "ingest")
    assert errors(outcome) == [("server-down", f"{service} {words}")]
    site.assert_nothing_left()


@pytest.mark.fault("server-down")
def test_nothing_reaches_the_program_that_takes_the_port_of_a_killed_gms(site):
    site.start(site.arguments(), env={warm_sdk.COLD: "1"})  # GMS is killed while the CLI starts
    site.wait_for_output("file: identity")
    port = int(docker("port", site.container(GMS), 8080).rpartition(":")[2])
    docker("kill", site.container(GMS))
    with socket.create_server(("127.0.0.1", port)) as other:
        outcome = site.finish()
        assert select.select([other], [], [], 0)[0] == []
    outcome.assert_rejected("server-down", 3, "ingest")
    assert errors(outcome) == [("server-down", f"{GMS} exited with 137")]
    (variant,) = outcome.summary["variants"]
    state = {"Service": GMS, "State": "exited", "Health": "unhealthy", "ExitCode": 137}
    assert state in variant["stack"]["containers"]
    site.assert_nothing_left()


@pytest.mark.fault("server-down")
def test_a_store_that_is_killed_after_the_last_read_fails_the_run(gms_gate, site):
    site.before(f'*" logs "*{GMS}', f'docker kill "$4-{OPENSEARCH}-1" >&2')
    outcome = gms_gate("run", *site.arguments())
    outcome.assert_rejected("server-down", 3, "diagnostics")
    assert errors(outcome) == [("server-down", f"{OPENSEARCH} exited with 137")]
    site.assert_nothing_left()


@pytest.mark.fault("server-down")
def test_calibrate_draws_no_conclusion_from_a_stack_that_was_restarted(gms_gate, site, monkeypatch):
    play = Replay.play

    def after_a_restart(*arguments):
        docker("restart", "-t", "0", site.container(MYSQL))
        return play(*arguments)

    monkeypatch.setattr(Replay, "play", after_a_restart)
    *stack, _, _ = site.arguments(subject=False)
    output = site.folder / "calibration.json"
    outcome = gms_gate("calibrate", *stack, "--only=sibling.by-patch", "--output", output)
    outcome.assert_rejected("server-down", 3)
    assert f"{MYSQL} was restarted" in outcome.out
    assert "unfinished" in outcome.out
    assert not json.loads(output.read_bytes())["differing"]
    site.assert_nothing_left()


@pytest.mark.fault("store-unhealthy")
def test_teardown_waits_for_an_engine_that_is_away_for_a_while(gms_gate, site, engine, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as short:  # a socket's path has a limit
        link, target = Path(short, "engine"), engine.endpoint.removeprefix("unix://")
        link.symlink_to(target)
        monkeypatch.setenv("DOCKER_HOST", f"unix://{link}")
        site.before('*" down "*', f"rm {link}")

        def come_back():
            site.wait_until(lambda: not link.is_symlink(), "teardown")
            threading.Event().wait(2)
            link.symlink_to(target)

        (returning := threading.Thread(target=come_back, daemon=True)).start()
        outcome = gms_gate("run", *site.arguments(site.image("mysql", "exit 7")))
        returning.join()
    monkeypatch.setenv("DOCKER_HOST", engine.endpoint)
    outcome.assert_rejected("store-unhealthy", 3, "stores")
    assert "down exited with 1" in outcome.summary["variants"][0]["stack"]["cleanup"]
    site.assert_nothing_left()
