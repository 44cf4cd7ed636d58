"""Run the Docker client against one engine on a local socket."""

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
OUTAGE_SECONDS = 30.0  # how long to keep retrying when the engine has stopped answering
_RETRY_SECONDS = 0.5
_FOLLOW_SECONDS = 30
# For each kind of resource: the flags of its `ls`, its id field and its name field. The kinds are in the
# order in which they can be removed.
_LISTINGS = {
    "container": ("--all", ".ID", ".Names"),
    "network": ("", ".ID", ".Name"),
    "volume": ("", ".Name", ".Name"),
}
KINDS = tuple(_LISTINGS)
_PROJECT_LABEL = "com.docker.compose.project"
# What the client needs to find the user's context, plugins and registry logins.
_INHERITED_VARIABLES = re.compile(
    r"PATH|HOME|DOCKER_(CONFIG|CONTEXT|HOST)|XDG_\w+|DBUS_SESSION_BUS_ADDRESS|GNUPGHOME|PASSWORD_STORE_DIR"
    r"|WSL_\w+"
)


class EngineError(Exception):
    """Means that the Docker engine cannot be used, or that a Docker command failed."""


@dataclass(frozen=True)
class Resource:
    """Identifies a container, a network or a volume, with its Compose project and its owner label."""

    kind: str
    id: str
    name: str
    project: str
    owner: str


@dataclass(frozen=True)
class Container:
    """Holds the few fields of `docker inspect` that the gate keeps. The full output contains secrets."""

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
    def from_inspection(cls, inspection: Mapping[str, Any]) -> "Container":
        """Pick the fields out of one entry of the output of `docker inspect`."""
        state = inspection["State"]
        ports = inspection["NetworkSettings"].get("Ports") or {}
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
        """Return whether the container was running when it was inspected."""
        return self.state == "running"

    @property
    def description(self) -> str:
        """Return the state as words to follow a service's name, such as "is healthy" or "is paused"."""
        if self.state != "exited":
            return f"is {self.health if self.running and self.health else self.state}"
        return f"exited with {self.exit_code}" + (", out of memory" if self.out_of_memory else "")


@dataclass(frozen=True)
class Docker:
    """Holds the Docker client program and the environment to run it with."""

    program: str
    env: Mapping[str, str]

    @classmethod
    def find(cls, base_env: Mapping[str, str]) -> "Docker":
        """Return the client on PATH, pinned to the endpoint of the user's context. No engine is contacted."""
        program = shutil.which("docker")
        if not program:
            raise EngineError("there is no `docker` command on PATH")
        inherited = {
            name: value for name, value in os.environ.items() if _INHERITED_VARIABLES.fullmatch(name)
        }
        client = cls(str(Path(program).absolute()), {**base_env, **inherited})
        endpoint = client.check_output("context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
        return client.with_endpoint(endpoint.strip())

    def with_endpoint(self, endpoint: str) -> "Docker":
        """Return a copy of this client that uses the given endpoint, whatever the user's context says."""
        env = {name: value for name, value in self.env.items() if name != "DOCKER_CONTEXT"}
        return Docker(self.program, env | {"DOCKER_HOST": endpoint})

    @property
    def endpoint(self) -> str:
        return self.env["DOCKER_HOST"]

    @property
    def is_local(self) -> bool:
        return self.endpoint.startswith("unix://")

    def require_local(self) -> None:
        """Raise EngineError unless the engine is on a Unix socket. A remote engine has its own 127.0.0.1."""
        if not self.is_local:
            raise EngineError(
                f"the engine at {self.endpoint} is not on a local socket, so it may run on another machine"
            )

    def run(self, *arguments: str, seconds: float = ANSWER_SECONDS) -> process.Finished:
        """Run a Docker command and return how it ended, whether or not it succeeded."""
        return process.run([self.program, *arguments], env=self.env, seconds=seconds)

    def check_output(self, *arguments: str) -> str:
        """Run a Docker command and return its standard output, or raise EngineError if it fails."""
        answer = self.run(*arguments)
        if not answer.ok:
            raise _engine_error(arguments[:2], answer)
        return answer.stdout

    def inspect(self, kind: str, *arguments: str) -> list[dict[str, Any]]:
        """Return the output of `docker KIND inspect`, leaving out the objects that do not exist."""
        answer = self.run(kind, "inspect", *arguments)
        if not answer.ok and not re.search(r"(?i)no such (container|image|object)", answer.stderr):
            raise _engine_error((kind, "inspect"), answer)
        found: list[dict[str, Any]] = json.loads(answer.stdout or "[]")
        return found

    def containers(self, project: str) -> list[Container]:
        """Return all the containers of a Compose project, including the stopped ones."""
        ids = self.check_output(
            "container", "ls", "-aq", "--filter", f"label={_PROJECT_LABEL}={project}"
        ).split()
        return [Container.from_inspection(found) for found in self.inspect("container", *ids)] if ids else []

    def follow_events(self, actions: Sequence[str], since: str, on_event: Callable[[str], None]) -> bool:
        """Run `docker events` for up to 30 s, and pass each event with one of these actions to `on_event`.

        An event is a line of JSON. Return True if the time ran out, and False if the engine closed the stream
        first.
        """
        filters = [f"--filter=event={action}" for action in actions]
        command = [self.program, "events", "--since", since, *filters, "--format", "{{json .}}"]
        done = process.run(command, env=self.env, seconds=_FOLLOW_SECONDS, on_line=on_event)
        return done.ending == "timed out"

    def resources(self) -> Iterator[Resource]:
        """Yield every container, network and volume on the engine."""
        labels = [f'.Label "{_PROJECT_LABEL}"', f'.Label "{OWNER_LABEL}"']
        for kind, (flags, *names) in _LISTINGS.items():
            row = ",".join(f"{{{{json ({field})}}}}" for field in (*names, *labels))
            for line in self.check_output(kind, "ls", *flags.split(), "--format", f"[{row}]").split("\n"):
                if line:
                    yield Resource(kind, *json.loads(line))


def retry_engine_call(call: Callable[[], T]) -> T:
    """Call a function, and retry for a while on EngineError, to outlast an engine restart or update."""
    deadline = time.monotonic() + OUTAGE_SECONDS
    while True:
        try:
            return call()
        except EngineError:
            if time.monotonic() >= deadline:
                raise
        pause(_RETRY_SECONDS)


def _engine_error(command: tuple[str, ...], answer: process.Finished) -> EngineError:
    """Return the error for a failed Docker command, quoting the last line of its error output."""
    reason = last_lines(answer.stderr, 1)
    return EngineError(f"`docker {' '.join(command)}` {answer.outcome}" + (f": {reason}" if reason else ""))
