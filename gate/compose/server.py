"""One disposable DataHub: a Compose project that starts in stages and is removed with proof."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from gate.compose import policy
from gate.compose.compose import Project, Tools
from gate.compose.docker import Container, EngineError, Resource, patiently
from gate.compose.logs import digest
from gate.compose.monitor import Containers, Monitor, changes
from gate.compose.removal import ProjectRemoval, names_by_kind
from gate.compose.topology import GMS, GMS_PORT, LOOPBACK, ROLES, STORES, SYSTEM_UPDATE, StackSettings
from gate.findings import Code, Finding, GateError
from gate.host.background import run_in_background
from gate.host.redaction import Redactor
from gate.host.waiting import poll
from gate.step import Step
from gate.text import last_lines, plural

# Seconds: to create and start a stage's containers, and then for each stage to get where it is going.
DEADLINES = {"up": 120.0, "stores": 300.0, "system-update": 480.0, "gms": 20.0}
_FINISH_UP_SECONDS = 20
_WATCH_SECONDS = 0.5


class ComposeServer:
    url = ""
    poll_seconds = 2.0
    settle_seconds = 5.0
    lag_is_exact = False  # Kafka leaves out a partition that has had no commit yet

    def __init__(self, tools: Tools, plan: StackSettings, upstream_file: Path, redactor: Redactor) -> None:
        self._docker, self._plan, self._redactor = tools.docker, plan, redactor
        self._project = Project(tools.compose, plan, upstream_file)
        self._removal = ProjectRemoval(tools.docker, plan.project)
        self._clients = ExitStack()
        self._requests_open = False  # the engine may be working for a client that is gone
        self._containers: Containers = {}  # as they were last seen
        self._started: dict[str, Container] = {}  # each as it was when its stage passed
        self._monitor: Monitor | None = None  # once all five have started
        self._cleanup: list[str] = []
        self._residue: list[Resource] | None = None

    def start(self, stage: str, step: Step) -> None:
        run, code = {
            "topology": (self._check_topology, Code.TOPOLOGY),
            "stores": (self._start_stores, Code.STORE_UNHEALTHY),
            "system-update": (self._run_system_update, Code.SYSTEM_UPDATE_FAILED),
            "gms": (self._start_gms, Code.SERVER_DOWN),
        }[stage]
        try:
            step.summarise(run(step))
        except EngineError as error:
            raise code.error(str(error)) from None

    def trouble(self, *, health: bool = False) -> str | None:
        """A store counts too: without it GMS loses writes, and the producer would get the blame."""
        return self._monitor.trouble(self._look, health=health) if self._monitor else None

    def is_lost(self) -> bool:
        return self._monitor is not None and self._monitor.is_lost()

    def is_watched(self) -> bool:
        return self._monitor is not None and self._monitor.is_watched()

    def stop_watching(self) -> None:
        if self._monitor:
            self._monitor.close()

    def log(self) -> str:
        return self._log_of(GMS)

    def diagnostics(self, step: Step) -> Iterator[tuple[str, str]]:
        self._clients.close()
        containers = self._list_for_diagnostics()
        for service in (service for service in ROLES if service in containers):
            if not (logs := self._project.logs(service)).ok and logs.ending == "exited":
                self._list_for_diagnostics()  # which waits for the engine, in case it was away
                logs = self._project.logs(service)
            if logs.ok:
                kept = digest(self._redactor(logs.stdout), errors=50, lines=1000, characters=200_000)
                yield f"{ROLES[service]}.log", kept
            else:
                message = f"cannot read the log of {service}: Compose {logs.outcome}"
                step.report([Code.DIAGNOSTICS_INCOMPLETE.finding(message, output=logs.tail)])

    def teardown(self, step: Step) -> None:
        """Writes nothing, so a full disk cannot stop it."""
        self._clients.close()
        self.stop_watching()
        findings = []
        try:
            self._project.delete_secrets()
        except OSError as error:
            findings.append(Code.TEARDOWN.finding(f"the secrets file remains: {error}"))
        with suppress(EngineError):
            self._removal.remember(self._docker.containers(self._plan.project))
        # Its status proves nothing: `down` exits 0 when a network or a volume is still in use.
        down = self._project.down()
        output = last_lines(self._redactor(down.stdout + down.stderr), 100)
        self._cleanup = [*map(str.strip, output.splitlines()), f"down {down.outcome}"]
        try:
            self._residue = self._removal.sweep(stragglers=self._requests_open)
            findings += self._removal.findings(self._residue)
        except EngineError as error:
            findings.append(Code.TEARDOWN.finding(f"cannot prove that {self._plan.project} is gone: {error}"))
        self._cleanup += sorted(f"swept the {each.kind} {each.name}" for each in self._removal.removed)
        if findings:
            raise GateError(findings)
        step.summarise("no container, network or volume remains")

    def facts(self) -> dict[str, Any]:
        return {
            "project": self._plan.project,
            "loopback": {"service": GMS, "address": self.url.removeprefix("http://")} if self.url else None,
            "containers": [
                {"Service": name, "State": each.state, "Health": each.health, "ExitCode": each.exit_code}
                for name, each in sorted(self._containers.items())
            ],
            "cleanup": self._cleanup,
            "residue": None if self._residue is None else names_by_kind(self._residue),
        }

    def _list_for_diagnostics(self) -> Containers:
        try:
            return self._look()
        except EngineError as error:
            raise Code.DIAGNOSTICS_INCOMPLETE.error(f"cannot list the containers: {error}") from None

    def _check_topology(self, _step: Step) -> str:
        self._project.write_secrets()
        if not (merged := self._project.config()).ok:
            message = f"the Compose files do not merge: Compose {merged.outcome}"
            raise Code.TOPOLOGY.error(message, output=last_lines(merged.stderr, 20))
        if breaches := policy.breaches(json.loads(merged.stdout), self._plan):
            raise GateError(map(Code.TOPOLOGY.finding, breaches))
        return f"{plural(len(ROLES), 'service')} in the project {self._plan.project}"

    def _start_stores(self, step: Step) -> str:
        def ailing(containers: Containers) -> list[str]:
            return [name for name in STORES if containers[name].health != "healthy"]

        self._up(STORES, Code.STORE_UNHEALTHY)
        # "unhealthy" is not final: upstream gives MySQL only 30 s, which a slow disk can outlast.
        containers = self._watch("stores", STORES, lambda seen: not ailing(seen), step)
        if late := ailing(containers):
            after = f" after {DEADLINES['stores']:g} s"
            raise GateError(self._blame(Code.STORE_UNHEALTHY, name, after) for name in late)
        self._started |= {name: containers[name] for name in STORES}
        return f"{', '.join(STORES)} are healthy"

    def _run_system_update(self, step: Step) -> str:
        self._up([SYSTEM_UPDATE], Code.SYSTEM_UPDATE_FAILED)
        seen = self._watch(
            "system-update", [SYSTEM_UPDATE], lambda seen: bool(_down(seen, [SYSTEM_UPDATE])), step
        )
        job = seen.get(SYSTEM_UPDATE)
        if job is None or (job.state, job.exit_code) != ("exited", 0):
            after = f" after {DEADLINES['system-update']:g} s" if job and job.running else ""
            raise GateError([self._blame(Code.SYSTEM_UPDATE_FAILED, SYSTEM_UPDATE, after)])
        self._started[SYSTEM_UPDATE] = job
        return job.condition

    def _start_gms(self, step: Step) -> str:
        self._up([GMS], Code.SERVER_DOWN)
        # Docker Desktop shows a port a moment after the container has started.
        seen = self._watch("gms", [GMS], lambda seen: bool(_down(seen, [GMS]) or seen[GMS].published), step)
        if _down(seen, [GMS]):
            raise GateError([self._blame(Code.SERVER_DOWN, GMS)])
        published = [(name, *binding) for name, each in seen.items() for binding in each.published]
        if [binding[:3] for binding in published] != [(GMS, f"{GMS_PORT}/tcp", LOOPBACK)]:
            observed = ", ".join(f"{name} {port} on {host}:{at}" for name, port, host, at in published)
            message = f"the engine must publish GMS alone, on {LOOPBACK}"
            raise Code.TOPOLOGY.error(message, observed=observed or "no port")
        self.url = f"http://{LOOPBACK}:{int(published[0][3])}"
        self._started[GMS] = seen[GMS]
        self._monitor = Monitor(self._docker, self._plan.project, self._started)
        self._monitor.start()
        return f"published on {self.url} alone"

    def _up(self, services: Sequence[str], code: Code) -> None:
        """Lets Compose outlive an interruption: killed, it would leave the engine creating objects unseen."""

        def up() -> None:
            if not (done := self._project.up(*services, seconds=DEADLINES["up"])).ok:
                raise code.error(
                    f"cannot start {', '.join(services)}: Compose {done.outcome}", output=done.tail
                )
            self._requests_open = False

        self._requests_open = True
        client = self._clients.enter_context(run_in_background(up))
        self._clients.callback(wait, [client], _FINISH_UP_SECONDS)
        client.result()

    def _watch(
        self, stage: str, services: Sequence[str], done: Callable[[Containers], bool], step: Step
    ) -> Containers:
        """Waits until `done` or the stage's deadline. The loss of an earlier service ends it at once."""

        def look() -> Containers:
            containers = self._look()
            if stopped := _down(containers, STORES):
                raise GateError(self._blame(Code.STORE_UNHEALTHY, name) for name in stopped)
            if changed := list(changes(self._started, containers)):
                raise Code.SERVER_DOWN.error("; ".join(changed))
            step.progress(", ".join(_condition(containers, name) for name in services))
            return containers

        return poll(look, done, seconds=DEADLINES[stage], interval=_WATCH_SECONDS).last

    def _look(self) -> Containers:
        found = patiently(lambda: self._docker.containers(self._plan.project))
        self._removal.remember(found)
        self._containers = {container.service: container for container in found}
        return self._containers

    def _log_of(self, service: str) -> str:
        """Redacted before anything cuts it."""
        return self._redactor(self._project.logs(service).stdout)

    def _blame(self, code: Code, service: str, when: str = "") -> Finding:
        output = digest(self._log_of(service), errors=3, lines=20, characters=2500)
        if (container := self._containers.get(service)) and container.last_check.strip():
            output += f"\nhealth check: {last_lines(container.last_check, 3)}"
        return code.finding(_condition(self._containers, service) + when, output=output.strip() or None)


def _down(containers: Containers, services: Sequence[str]) -> list[str]:
    return [name for name in services if name not in containers or not containers[name].running]


def _condition(containers: Containers, service: str) -> str:
    return f"{service} {containers[service].condition if service in containers else 'has been removed'}"
