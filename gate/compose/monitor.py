"""Watches a started stack, so that a run neither writes to, nor passes on, any but its own containers."""

import json
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack

from gate.compose.docker import Container, Docker, EngineError, patiently
from gate.compose.topology import SYSTEM_UPDATE
from gate.host.background import run_in_background
from gate.host.waiting import pause, poll

Containers = Mapping[str, Container]  # by service

_RETRY_SECONDS = 0.25
# An event can come before the state that follows from it, which makes the better message.
_STATE_SECONDS = 2.0
# Events that end a service. `kill` comes first, and long before `die` if the service is slow to stop.
_ENDINGS = {
    "kill": "was told to stop",
    "die": "has exited",
    "oom": "ran out of memory",
    "pause": "was paused",
    "destroy": "has been removed",
}
_STOP_SIGNALS = {str(int(number)) for number in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM)}
_STOP_SIGNALS.add("19")  # Linux's SIGSTOP, which freezes a service although the engine still calls it running
# These also belong to a sound start, so only an inspection can judge them.
_DOUBTFUL = ("start", "disconnect")


class Monitor:
    """Follows the engine's events in the background, from `start` until `close`."""

    def __init__(self, docker: Docker, project: str, started: Containers) -> None:
        self._docker, self._project, self._started = docker, project, started
        self._services = {container.id: service for service, container in started.items()}
        self._noticed: str | None = None  # in the background
        self._trouble: str | None = None  # once found it stays, since a restart cannot undo it
        self._in_touch = threading.Event()
        self._threads = ExitStack()

    def start(self) -> None:
        self._in_touch.set()
        self._threads.enter_context(run_in_background(self._follow))

    def close(self) -> None:
        self._threads.close()

    def is_lost(self) -> bool:
        return self._noticed is not None

    def is_watched(self) -> bool:
        return self._in_touch.is_set()

    def trouble(self, look: Callable[[], Containers], *, health: bool) -> str | None:
        """Why the stack is no longer the one that was started, judged by a new `look` at it."""
        if self._trouble:
            return self._trouble

        def is_explained(containers: Containers) -> bool:
            return self._noticed is None or any(changes(self._started, containers))

        try:
            containers = poll(look, is_explained, seconds=_STATE_SECONDS, interval=_RETRY_SECONDS).last
        except EngineError as error:
            self._trouble = self._noticed or _unknown(error)
            return self._trouble
        self._trouble = "; ".join(changes(self._started, containers)) or self._noticed
        if self._trouble is None and health:  # not final: a service that is only slow may recover
            ailing = [service for service, each in containers.items() if each.health == "unhealthy"]
            return "; ".join(f"{service} is unhealthy" for service in ailing) or None
        return self._trouble

    def _follow(self) -> None:
        # By the engine's own clock. It repeats the events since then, so that none falls into a gap.
        since = min(container.started_at for container in self._started.values())
        try:
            while self._noticed is None:
                if self._docker.follow_events([*_ENDINGS, *_DOUBTFUL], since, self._judge_event):
                    continue
                self._in_touch.clear()
                patiently(self._inspect)
                pause(_RETRY_SECONDS)  # an engine that gives no events at all is polled at this pace
        except Exception as error:  # a watch that has ended must not pass for one that sees nothing
            self._note(_unknown(error))

    def _inspect(self) -> None:
        try:
            found = self._docker.containers(self._project)
        except EngineError:
            self._in_touch.clear()
            raise
        now = {container.service: container for container in found}
        if changed := "; ".join(changes(self._started, now)):
            self._note(changed)
        self._in_touch.set()

    def _judge_event(self, line: str) -> None:
        event = json.loads(line)
        action, attributes = event["Action"], event["Actor"].get("Attributes") or {}
        # A network's event names the container among its attributes.
        service = self._services.get(attributes.get("container") or event["Actor"]["ID"])
        if service is None or (action == "kill" and attributes.get("signal") not in _STOP_SIGNALS):
            return
        if service != SYSTEM_UPDATE and action in _ENDINGS:
            self._note(f"{service} {_ENDINGS[action]}")
        else:
            patiently(self._inspect)

    def _note(self, trouble: str) -> None:
        self._noticed = self._noticed or trouble


def changes(started: Containers, now: Containers) -> Iterator[str]:
    """A sentence for each service that is no longer as it was started."""
    for service, before in started.items():
        if change := _change(before, now.get(service)):
            yield f"{service} {change}"


def _change(before: Container, now: Container | None) -> str | None:
    if now is None:
        return "has been removed"
    if now.id != before.id:
        return "was replaced by another container"
    if now.started_at != before.started_at:
        return "was restarted"
    if (now.state, now.exit_code) != (before.state, before.exit_code):
        return now.condition
    if now.out_of_memory:
        return "ran out of memory"
    if now.networks != before.networks:
        return "is no longer on the networks that it was started on"
    if now.published != before.published:
        return "no longer publishes the port that it was started with"
    return None


def _unknown(error: Exception) -> str:
    return f"the Docker engine does not say whether the containers still run: {error}"
