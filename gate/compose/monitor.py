"""Watch a started stack, so that a run writes to and passes on only the containers that it started."""

import json
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack

from gate.compose.docker import Container, Docker, EngineError, retry_engine_call
from gate.compose.topology import SYSTEM_UPDATE
from gate.host.background import run_in_background
from gate.host.waiting import pause, poll

Containers = Mapping[str, Container]  # by service

_RETRY_SECONDS = 0.25
# How long to wait for a container's state to catch up with an event. The state makes the clearer message.
_STATE_SECONDS = 2.0
# Events that end a service. `kill` comes first, and long before `die` if the service is slow to stop.
_FATAL_EVENTS = {
    "kill": "was told to stop",
    "die": "has exited",
    "oom": "ran out of memory",
    "pause": "was paused",
    "destroy": "has been removed",
}
_STOP_SIGNALS = {str(int(number)) for number in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM)}
_STOP_SIGNALS.add("19")  # Linux's SIGSTOP, which freezes a service although the engine still calls it running
# These events also occur in a normal start, so the containers are inspected to see whether anything changed.
_AMBIGUOUS_EVENTS = ("start", "disconnect")


class Monitor:
    """Follows the engine's events in a background thread, from `start` until `close`."""

    def __init__(self, docker: Docker, project: str, started: Containers) -> None:
        self._docker = docker
        self._project = project
        self._started = started
        self._services = {container.id: service for service, container in started.items()}
        self._background_problem: str | None = None  # the first problem that the background thread saw
        self._permanent_problem: str | None = None  # kept once it is found, because a restart cannot undo it
        self._connected = threading.Event()
        self._threads = ExitStack()

    def start(self) -> None:
        self._connected.set()
        self._threads.enter_context(run_in_background(self._follow_events))

    def close(self) -> None:
        self._threads.close()

    def is_lost(self) -> bool:
        """Return whether the background thread has seen a container stop or change, or Docker fail.

        This does not ask the engine.
        """
        return self._background_problem is not None

    def is_watched(self) -> bool:
        """Return whether the engine is answering, so that a change to the stack would be noticed at once."""
        return self._connected.is_set()

    def trouble(self, list_containers: Callable[[], Containers], *, health: bool) -> str | None:
        """List the containers again, and return how the stack has changed since it started, or None.

        With `health`, an unhealthy service is reported too.
        """
        if self._permanent_problem:
            return self._permanent_problem

        def is_explained(containers: Containers) -> bool:
            """Return whether the containers' states show the problem that an event announced, if any."""
            return self._background_problem is None or any(describe_changes(self._started, containers))

        try:
            containers = poll(
                list_containers, is_explained, seconds=_STATE_SECONDS, interval=_RETRY_SECONDS
            ).last
        except EngineError as error:
            self._permanent_problem = self._background_problem or _describe_engine_failure(error)
            return self._permanent_problem
        self._permanent_problem = (
            "; ".join(describe_changes(self._started, containers)) or self._background_problem
        )
        if self._permanent_problem is None and health:  # not final: a service that is only slow may recover
            unhealthy = [
                service for service, container in containers.items() if container.health == "unhealthy"
            ]
            return "; ".join(f"{service} is unhealthy" for service in unhealthy) or None
        return self._permanent_problem

    def _follow_events(self) -> None:
        """Handle the engine's events until a problem is seen, reconnecting whenever the stream ends."""
        # The time is by the engine's clock. Each new stream repeats all events since then, so none is lost.
        since = min(container.started_at for container in self._started.values())
        try:
            while self._background_problem is None:
                if self._docker.follow_events(
                    [*_FATAL_EVENTS, *_AMBIGUOUS_EVENTS], since, self._handle_event
                ):
                    continue
                self._connected.clear()
                retry_engine_call(self._compare_containers)
                pause(_RETRY_SECONDS)  # an engine that gives no events at all is polled at this pace
        except Exception as error:  # a monitor that has died must not look like one that sees no problem
            self._record_problem(_describe_engine_failure(error))

    def _compare_containers(self) -> None:
        """Inspect the containers, and record a problem if any has changed since it started."""
        try:
            found = self._docker.containers(self._project)
        except EngineError:
            self._connected.clear()
            raise
        now = {container.service: container for container in found}
        if changed := "; ".join(describe_changes(self._started, now)):
            self._record_problem(changed)
        self._connected.set()

    def _handle_event(self, line: str) -> None:
        """Handle one line of `docker events`, and record a problem if it stops one of the stack's services.

        Events of other containers are ignored. After one that may be harmless, such as `start`, the
        containers are inspected to see whether any has changed.
        """
        event = json.loads(line)
        action = event["Action"]
        attributes = event["Actor"].get("Attributes") or {}
        # A network's event names the container among its attributes.
        service = self._services.get(attributes.get("container") or event["Actor"]["ID"])
        if service is None or (action == "kill" and attributes.get("signal") not in _STOP_SIGNALS):
            return
        if service != SYSTEM_UPDATE and action in _FATAL_EVENTS:
            self._record_problem(f"{service} {_FATAL_EVENTS[action]}")
        else:
            retry_engine_call(self._compare_containers)

    def _record_problem(self, trouble: str) -> None:
        """Remember a problem, unless an earlier one is already known."""
        self._background_problem = self._background_problem or trouble


def describe_changes(started: Containers, now: Containers) -> Iterator[str]:
    """Yield a sentence for each service whose container is no longer as it was started."""
    for service, before in started.items():
        if change := _describe_change(before, now.get(service)):
            yield f"{service} {change}"


def _describe_change(before: Container, now: Container | None) -> str | None:
    """Return how a container has changed, such as "was restarted", or None if it has not."""
    if now is None:
        return "has been removed"
    if now.id != before.id:
        return "was replaced by another container"
    if now.started_at != before.started_at:
        return "was restarted"
    if (now.state, now.exit_code) != (before.state, before.exit_code):
        return now.description
    if now.out_of_memory:
        return "ran out of memory"
    if now.networks != before.networks:
        return "is no longer on the networks that it was started on"
    if now.published != before.published:
        return "no longer publishes the port that it was started with"
    return None


def _describe_engine_failure(error: Exception) -> str:
    return f"the Docker engine does not say whether the containers still run: {error}"
