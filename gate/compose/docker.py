"""The Docker client, pinned to one engine on a local socket."""

import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from gate.compose.owner import OWNER_LABEL
from gate.host import process
from gate.host.waiting import pause
from gate.text import last_lines

T = TypeVar("T")

ANSWER_SECONDS = 30
AWAY_SECONDS = 30.0  # for how long an engine that has stopped answering is asked again
_ASK_AGAIN_SECONDS = 0.5
_FOLLOW_SECONDS = 30
# Flags, id and name of each kind, in the order in which the kinds can be removed.
_LISTINGS = {
    "container": ("--all", ".ID", ".Names"),
    "network": ("", ".ID", ".Name"),
    "volume": ("", ".Name", ".Name"),
}
KINDS = tuple(_LISTINGS)
_PROJECT_LABEL = "com.docker.compose.project"
# What the client needs to find the user's context, plugins and registry logins.
_INHERITED = re.compile(
    r"PATH|HOME|DOCKER_(CONFIG|CONTEXT|HOST)|XDG_\w+|DBUS_SESSION_BUS_ADDRESS|GNUPGHOME|PASSWORD_STORE_DIR"
    r"|WSL_\w+"
)


class EngineError(Exception):
    """The engine cannot be used, or did not answer a question."""


@dataclass(frozen=True)
class Resource:
    kind: str
    id: str
    name: str
    project: str
    owner: str


@dataclass(frozen=True)
class Container:
    """The little that the gate keeps of an inspection, which holds secrets."""

    id: str
    service: str
    started_at: str  # by the engine's clock; a restart changes it
    state: str
    health: str
    exit_code: int
    out_of_memory: bool
    last_check: str  # what the latest health check printed
    published: tuple[tuple[str, str, str], ...]  # container port, host address, host port
    networks: frozenset[str]
    volumes: tuple[str, ...]

    @classmethod
    def of(cls, inspection: Mapping[str, Any]) -> "Container":
        state, ports = inspection["State"], inspection["NetworkSettings"].get("Ports") or {}
        health = state.get("Health") or {}
        return cls(
            id=inspection["Id"],
            service=inspection["Config"]["Labels"].get("com.docker.compose.service", ""),
            started_at=state["StartedAt"],
            state=state["Status"],
            health=health.get("Status", ""),
            exit_code=state["ExitCode"],
            out_of_memory=bool(state.get("OOMKilled")),
            last_check=(health.get("Log") or [{}])[-1].get("Output", ""),
            published=tuple(
                (port, binding["HostIp"], binding["HostPort"])
                for port, bindings in ports.items()
                for binding in bindings or ()
            ),
            networks=frozenset(inspection["NetworkSettings"].get("Networks") or ()),
            volumes=tuple(mount["Name"] for mount in inspection.get("Mounts") or () if mount.get("Name")),
        )

    @property
    def running(self) -> bool:
        return self.state == "running"

    @property
    def condition(self) -> str:
        """Completes the sentence "the service ..."."""
        if self.state != "exited":
            return f"is {self.health if self.running and self.health else self.state}"
        return f"exited with {self.exit_code}" + (", out of memory" if self.out_of_memory else "")


@dataclass(frozen=True)
class Docker:
    program: str
    env: Mapping[str, str]

    @classmethod
    def find(cls, base: Mapping[str, str]) -> "Docker":
        """The client, and the endpoint that it would use. No engine is asked."""
        if not (program := shutil.which("docker")):
            raise EngineError("there is no `docker` command on PATH")
        inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
        client = cls(str(Path(program).absolute()), {**base, **inherited})
        return client.at(client.ask("context", "inspect", "--format", "{{.Endpoints.docker.Host}}").strip())

    def at(self, endpoint: str) -> "Docker":
        env = {name: value for name, value in self.env.items() if name != "DOCKER_CONTEXT"}
        return Docker(self.program, env | {"DOCKER_HOST": endpoint})

    @property
    def endpoint(self) -> str:
        return self.env["DOCKER_HOST"]

    @property
    def is_local(self) -> bool:
        return self.endpoint.startswith("unix://")

    def require_local(self) -> None:
        if not self.is_local:
            raise EngineError(
                f"the engine at {self.endpoint} is not on a local socket, so its 127.0.0.1 may not be ours"
            )

    def run(self, *arguments: str, seconds: float = ANSWER_SECONDS) -> process.Finished:
        return process.run([self.program, *arguments], env=self.env, seconds=seconds)

    def ask(self, *arguments: str) -> str:
        if not (answer := self.run(*arguments)).ok:
            raise _unanswered(arguments[:2], answer)
        return answer.stdout

    def inspect(self, kind: str, *arguments: str) -> list[dict[str, Any]]:
        """Leaves out what does not exist, or no longer does."""
        answer = self.run(kind, "inspect", *arguments)
        if not answer.ok and not re.search(r"(?i)no such (container|image|object)", answer.stderr):
            raise _unanswered((kind, "inspect"), answer)
        found: list[dict[str, Any]] = json.loads(answer.stdout or "[]")
        return found

    def containers(self, project: str) -> list[Container]:
        ids = self.ask("container", "ls", "-aq", "--filter", f"label={_PROJECT_LABEL}={project}").split()
        return [Container.of(found) for found in self.inspect("container", *ids)] if ids else []

    def follow_events(self, actions: Sequence[str], since: str, on_event: Callable[[str], None]) -> bool:
        """Hands over each of those events as a line of JSON, for a while. False if the engine hung up."""
        filters = [f"--filter=event={action}" for action in actions]
        command = [self.program, "events", "--since", since, *filters, "--format", "{{json .}}"]
        done = process.run(command, env=self.env, seconds=_FOLLOW_SECONDS, on_line=on_event)
        return done.ending == "timed out"

    def resources(self) -> Iterator[Resource]:
        """Every container, network and volume of the engine."""
        labels = [f'.Label "{_PROJECT_LABEL}"', f'.Label "{OWNER_LABEL}"']
        for kind, (flags, *names) in _LISTINGS.items():
            row = ",".join(f"{{{{json ({field})}}}}" for field in (*names, *labels))
            for line in self.ask(kind, "ls", *flags.split(), "--format", f"[{row}]").split("\n"):
                if line:
                    yield Resource(kind, *json.loads(line))


def patiently(ask: Callable[[], T]) -> T:
    """Asks again while the engine is away, as it is during a restart or an update."""
    deadline = time.monotonic() + AWAY_SECONDS
    while True:
        try:
            return ask()
        except EngineError:
            if time.monotonic() >= deadline:
                raise
        pause(_ASK_AGAIN_SECONDS)


def _unanswered(command: tuple[str, ...], answer: process.Finished) -> EngineError:
    reason = last_lines(answer.stderr, 1)
    return EngineError(f"`docker {' '.join(command)}` {answer.outcome}" + (f": {reason}" if reason else ""))
