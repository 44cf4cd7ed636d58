"""The watch over a started stack, on a scripted engine. test_losses.py has it on the real one."""

import json
import queue
from contextlib import suppress
from dataclasses import replace

import pytest

from gate.compose import docker, monitor
from gate.compose.docker import Container, EngineError
from gate.compose.monitor import Monitor
from gate.compose.topology import GMS, KAFKA, MYSQL, ROLES, SYSTEM_UPDATE
from gate.host.background import check_cancelled
from tests.compose.harness import wait_until


def started(service):
    is_job = service == SYSTEM_UPDATE
    return Container(
        id=f"id-of-{service}",
        service=service,
        started_at="2026-08-01T10:00:00Z",
        state="exited" if is_job else "running",
        health="" if is_job else "healthy",
        exit_code=0,
        out_of_memory=False,
        last_check="",
        published=(("8080/tcp", "127.0.0.1", "32768"),) if service == GMS else (),
        networks=frozenset({"default"}),
        volumes=(),
    )


class ScriptedEngine:
    def __init__(self):
        self.now = {service: started(service) for service in ROLES}
        self.is_away = False
        self.events = queue.Queue()
        self.monitor = Monitor(self, "project", dict(self.now))

    def containers(self, _project):
        if self.is_away:
            raise EngineError("it is away")
        return list(self.now.values())

    def follow_events(self, actions, _since, on_event):
        while not self.is_away:
            check_cancelled()
            with suppress(queue.Empty):
                event = self.events.get(timeout=0.01)
                if event["Action"] in actions:
                    on_event(json.dumps(event))
                self.events.task_done()
        return False

    def change(self, service, **state):
        self.now[service] = replace(self.now[service], **state)

    def announce(self, action, actor, **attributes):
        """Returns when the monitor has judged the event."""
        self.events.put({"Action": action, "Actor": {"ID": f"id-of-{actor}", "Attributes": attributes}})
        wait_until(lambda: not self.events.unfinished_tasks, "the event to be judged")

    def trouble(self, health=False):
        def look():
            return {container.service: container for container in self.containers("project")}

        return self.monitor.trouble(look, health=health)


@pytest.fixture
def scripted(monkeypatch):
    monkeypatch.setattr(monitor, "_STATE_SECONDS", 0)
    monkeypatch.setattr(docker, "_RETRY_SECONDS", 0.01)
    engine = ScriptedEngine()
    engine.monitor.start()
    yield engine
    engine.monitor.close()


@pytest.mark.parametrize(
    ("service", "state", "words"),
    [
        (KAFKA, {"state": "exited"}, "exited with 0"),
        (GMS, {"state": "exited", "exit_code": 137, "out_of_memory": True}, "exited with 137, out of memory"),
        (KAFKA, {"out_of_memory": True}, "ran out of memory"),
        (MYSQL, {"state": "paused"}, "is paused"),
        (MYSQL, {"started_at": "2026-08-01T10:05:00Z"}, "was restarted"),
        (SYSTEM_UPDATE, {"started_at": "2026-08-01T10:05:00Z"}, "was restarted"),
        (GMS, {"id": "another"}, "was replaced by another container"),
        (GMS, {"published": ()}, "no longer publishes the port that it was started with"),
        (MYSQL, {"networks": frozenset()}, "is no longer on the networks that it was started on"),
    ],
)
def test_a_look_finds_each_change_without_an_event_and_does_not_forget_it(scripted, service, state, words):
    assert scripted.trouble(health=True) is None
    scripted.change(service, **state)
    assert scripted.trouble() == f"{service} {words}"
    scripted.now[service] = started(service)
    assert scripted.trouble() == f"{service} {words}"


@pytest.mark.parametrize(
    ("action", "attributes", "words"),
    [
        ("kill", {"signal": "15"}, "was told to stop"),
        ("kill", {"signal": "19"}, "was told to stop"),
        ("die", {}, "has exited"),
        ("oom", {}, "ran out of memory"),
        ("pause", {}, "was paused"),
    ],
)
def test_an_event_is_enough_although_the_container_looks_the_same(scripted, action, attributes, words):
    scripted.announce(action, MYSQL, **attributes)
    assert scripted.monitor.is_lost()
    assert scripted.trouble() == f"{MYSQL} {words}"


def test_the_events_of_a_sound_start_a_thread_dump_and_a_strangers_container_are_no_loss(scripted):
    scripted.announce("disconnect", "a-network", container=f"id-of-{GMS}")
    scripted.announce("start", GMS)
    scripted.announce("die", SYSTEM_UPDATE)
    scripted.announce("kill", GMS, signal="3")
    scripted.announce("die", "a-stranger")
    assert not scripted.monitor.is_lost()
    assert scripted.trouble(health=True) is None


def test_such_an_event_is_a_loss_if_the_container_has_changed(scripted):
    scripted.change(GMS, networks=frozenset())
    scripted.announce("disconnect", "a-network", container=f"id-of-{GMS}")
    assert scripted.monitor.is_lost()


def test_an_unhealthy_service_counts_only_for_as_long_as_it_is(scripted):
    scripted.change(KAFKA, health="unhealthy")
    assert scripted.trouble() is None
    assert scripted.trouble(health=True) == f"{KAFKA} is unhealthy"
    scripted.change(KAFKA, health="healthy")
    assert scripted.trouble(health=True) is None


@pytest.mark.parametrize("meanwhile", [{}, {"state": "exited"}], ids=["nothing happens", "GMS exits"])
def test_the_stack_is_not_watched_while_the_engine_is_away(scripted, meanwhile):
    scripted.is_away = True
    wait_until(lambda: not scripted.monitor.is_watched(), "the absence to be noticed")
    assert not scripted.monitor.is_lost()
    scripted.change(GMS, **meanwhile)
    scripted.is_away = False
    wait_until(scripted.monitor.is_watched, "the engine to be back")
    assert scripted.monitor.is_lost() == bool(meanwhile)


def test_a_stack_is_lost_if_the_engine_stays_away(scripted, monkeypatch):
    monkeypatch.setattr(docker, "OUTAGE_SECONDS", 0)
    scripted.is_away = True
    wait_until(scripted.monitor.is_lost, "the monitor to give up")
    assert scripted.trouble() == "the Docker engine does not say whether the containers still run: it is away"
