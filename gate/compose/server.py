"""Run one disposable DataHub as a Compose project: start it in stages, and prove that it was removed."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from gate.compose import policy
from gate.compose.docker import Container, EngineError, Resource, retry_engine_call
from gate.compose.monitor import Containers, Monitor, describe_changes
from gate.compose.project import Project, Tools
from gate.compose.removal import ProjectRemoval, group_names_by_kind
from gate.compose.topology import GMS, GMS_PORT, LOOPBACK, ROLES, STORES, SYSTEM_UPDATE, StackSettings
from gate.findings import Code, Finding, GateError
from gate.host import process
from gate.host.background import run_in_background
from gate.host.java_logs import find_log_entries
from gate.host.redaction import Redactor
from gate.host.waiting import poll
from gate.step import Step
from gate.text import last_lines, plural, shorten

# In seconds. `up` limits each `compose up`, and the others limit the wait for a stage's services after that.
DEADLINES = {"up": 120.0, "stores": 300.0, "system-update": 480.0, "gms": 20.0}
_FINISH_UP_SECONDS = 20
_WATCH_SECONDS = 0.5
_SCRIPT_SECONDS = 120
_SCRIPT_OUTPUT_BYTES = 128 * 2**20
_REUSABLE_SETTLE_SECONDS = 3.0  # its indices are refreshed 2 s sooner
_ERROR_LINE = re.compile(r"\b(ERROR|FATAL|SEVERE)\b|^Exception in thread|OutOfMemoryError")
_ENTRY_CHARACTERS = 1000


class ComposeServer:
    """Implements `gate.server.Server` with Docker Compose, for one variant."""

    url = ""
    poll_seconds = 2.0
    settle_seconds = 5.0
    lag_is_exact = False  # Kafka leaves out a partition that has had no commit yet

    def __init__(
        self, tools: Tools, settings: StackSettings, upstream_file: Path, redactor: Redactor
    ) -> None:
        self._docker = tools.docker
        self._settings = settings
        self._redactor = redactor
        self._project = Project(tools.compose, settings, upstream_file)
        self._removal = ProjectRemoval(tools.docker, settings.project)
        self._clients = ExitStack()  # the `compose up` calls that may still be running
        self._up_is_unfinished = False  # True if the engine may still be working for an unfinished `up`
        self._containers: Containers = {}  # as they were last seen
        self._started: dict[str, Container] = {}  # as they were when their stage passed
        self._monitor: Monitor | None = None  # set once all five services have started
        self._cleanup: list[str] = []
        self._residue: list[Resource] | None = None
        if settings.reusable:
            self.settle_seconds = min(self.settle_seconds, _REUSABLE_SETTLE_SECONDS)

    def start(self, stage: str, step: Step) -> None:
        """Run one stage of starting DataHub: `topology`, `stores`, `system-update` or `gms`.

        A Docker failure is raised as a GateError with that stage's finding code.
        """
        run_stage, code = {
            "topology": (self._check_topology, Code.TOPOLOGY),
            "stores": (self._start_stores, Code.STORE_UNHEALTHY),
            "system-update": (self._run_system_update, Code.SYSTEM_UPDATE_FAILED),
            "gms": (self._start_gms, Code.SERVER_DOWN),
        }[stage]
        try:
            step.summarise(run_stage(step))
        except EngineError as error:
            raise code.error(str(error)) from None

    def trouble(self, *, health: bool = False) -> str | None:
        """Inspect the containers, and describe any that has stopped or changed, or else return None.

        With `health`, an unhealthy one is described too. Kafka, MySQL and OpenSearch count as much as GMS:
        without them it loses writes, and the producer would get the blame.
        """
        return self._monitor.trouble(self._list_containers, health=health) if self._monitor else None

    def is_lost(self) -> bool:
        """Return whether the background monitor has seen a container stop or change, or Docker fail."""
        return self._monitor is not None and self._monitor.is_lost()

    def is_watched(self) -> bool:
        """Return whether the monitor is connected to Docker, and so would see a container stop at once."""
        return self._monitor is not None and self._monitor.is_watched()

    def stop_watching(self) -> None:
        if self._monitor:
            self._monitor.close()

    def log(self) -> str:
        """Return the redacted log of GMS."""
        return self._read_log(GMS)

    def run_script(self, service: str, script: str) -> str:
        """Run a shell script in a started service's container, and return its output. Raise if it fails.

        The script sees the container's environment, and is not shown on any command line.
        """
        command = [self._docker.program, "exec", "--interactive", self._started[service].id, "sh", "-s"]
        done = process.run(
            command, env=self._docker.env, seconds=_SCRIPT_SECONDS, limit=_SCRIPT_OUTPUT_BYTES, stdin=script
        )
        if not done.ok:
            reason = last_lines(self._redactor(done.stderr), 1) or "it gave no reason"
            raise Code.STORE_UNHEALTHY.error(f"a command in {service} {done.outcome}: {reason}")
        return done.stdout

    def diagnostics(self, step: Step) -> Iterator[tuple[str, str]]:
        """Yield a file name and a shortened log for each service, and report those that cannot be read."""
        self._clients.close()
        containers = self._list_for_diagnostics()
        for service in ROLES:
            if service not in containers:
                continue
            logs = self._project.logs(service)
            if not logs.ok and logs.ending == "exited":
                self._list_for_diagnostics()  # waits for the engine, in case it was restarting
                logs = self._project.logs(service)
            if logs.ok:
                kept = shorten_log(self._redactor(logs.stdout), errors=50, lines=1000, characters=200_000)
                yield f"{ROLES[service]}.log", kept
            else:
                message = f"cannot read the log of {service}: Compose {logs.outcome}"
                step.report([Code.DIAGNOSTICS_INCOMPLETE.finding(message, output=logs.tail)])

    def teardown(self, step: Step) -> None:
        """Remove the project, and prove by listing that nothing is left.

        This writes no file, so a full disk cannot stop it.
        """
        self._clients.close()
        self.stop_watching()
        findings = []
        try:
            self._project.delete_secrets()
        except OSError as error:
            findings.append(
                Code.TEARDOWN.finding(f"the secrets file remains: {error}", cure="Delete that file.")
            )
        with suppress(EngineError):
            self._removal.note_anonymous_volumes(self._docker.containers(self._settings.project))
        # The exit status proves nothing: `down` exits with 0 even if a network or a volume is still in use.
        down = self._project.down()
        output = last_lines(self._redactor(down.stdout + down.stderr), 100)
        self._cleanup = [*map(str.strip, output.splitlines()), f"down {down.outcome}"]
        try:
            self._residue = self._removal.sweep(stragglers=self._up_is_unfinished)
            findings += self._removal.describe_residue(self._residue)
        except EngineError as error:
            findings.append(
                Code.TEARDOWN.finding(
                    f"cannot prove that {self._settings.project} is gone: {error}",
                    cure="Start the Docker engine, then run `gms-gate clean`.",
                )
            )
        self._cleanup += sorted(
            f"swept the {resource.kind} {resource.name}" for resource in self._removal.removed
        )
        if findings:
            raise GateError(findings)
        step.summarise("no container, network or volume remains")

    def facts(self) -> dict[str, Any]:
        """Return what the evidence records about the stack: its address, last states and teardown."""
        return {
            "project": self._settings.project,
            "loopback": {"service": GMS, "address": self.url.removeprefix("http://")} if self.url else None,
            "containers": [
                {
                    "Service": name,
                    "State": container.state,
                    "Health": container.health,
                    "ExitCode": container.exit_code,
                }
                for name, container in sorted(self._containers.items())
            ],
            "cleanup": self._cleanup,
            "residue": None if self._residue is None else group_names_by_kind(self._residue),
        }

    def _list_for_diagnostics(self) -> Containers:
        """Return the project's containers by service, or raise `diagnostics-incomplete` if Docker fails."""
        try:
            return self._list_containers()
        except EngineError as error:
            raise Code.DIAGNOSTICS_INCOMPLETE.error(f"cannot list the containers: {error}") from None

    def _check_topology(self, _step: Step) -> str:
        """Write the secrets file, run `compose config`, and raise unless the stack is properly isolated.

        `policy.find_violations` has the rules. Return a one-line summary.
        """
        self._project.write_secrets()
        merged = self._project.config()
        if not merged.ok:
            message = f"the Compose files do not merge: Compose {merged.outcome}"
            raise Code.TOPOLOGY.error(message, output=last_lines(merged.stderr, 20))
        if violations := policy.find_violations(json.loads(merged.stdout), self._settings):
            raise GateError(map(Code.TOPOLOGY.finding, violations))
        return f"{plural(len(ROLES), 'service')} in the project {self._settings.project}"

    def _start_stores(self, step: Step) -> str:
        """Start Kafka, MySQL and OpenSearch, and wait until all three are healthy."""

        def find_not_healthy(containers: Containers) -> list[str]:
            return [name for name in STORES if containers[name].health != "healthy"]

        self._compose_up(STORES, Code.STORE_UNHEALTHY)
        # "unhealthy" is not final: upstream gives MySQL only 30 s, which a slow disk can outlast.
        containers = self._wait_for_stage(
            "stores", STORES, lambda containers: not find_not_healthy(containers), step
        )
        if not_healthy := find_not_healthy(containers):
            after = f" after {DEADLINES['stores']:g} s"
            raise GateError(
                self._build_service_finding(Code.STORE_UNHEALTHY, name, after) for name in not_healthy
            )
        self._started |= {name: containers[name] for name in STORES}
        return f"{', '.join(STORES)} are healthy"

    def _run_system_update(self, step: Step) -> str:
        """Run DataHub's SystemUpdate job, and wait until it exits with 0."""

        def has_ended(containers: Containers) -> bool:
            return bool(_find_stopped(containers, [SYSTEM_UPDATE]))

        self._compose_up([SYSTEM_UPDATE], Code.SYSTEM_UPDATE_FAILED)
        containers = self._wait_for_stage("system-update", [SYSTEM_UPDATE], has_ended, step)
        job = containers.get(SYSTEM_UPDATE)
        if job is None or (job.state, job.exit_code) != ("exited", 0):
            after = f" after {DEADLINES['system-update']:g} s" if job and job.running else ""
            raise GateError([self._build_service_finding(Code.SYSTEM_UPDATE_FAILED, SYSTEM_UPDATE, after)])
        self._started[SYSTEM_UPDATE] = job
        return job.description

    def _start_gms(self, step: Step) -> str:
        """Start GMS, check that it alone publishes a port and only on loopback, and start the monitor."""

        def has_port_or_stopped(containers: Containers) -> bool:
            return bool(_find_stopped(containers, [GMS]) or containers[GMS].published)

        self._compose_up([GMS], Code.SERVER_DOWN)
        # Docker Desktop shows a port a moment after the container has started.
        containers = self._wait_for_stage("gms", [GMS], has_port_or_stopped, step)
        if _find_stopped(containers, [GMS]):
            raise GateError([self._build_service_finding(Code.SERVER_DOWN, GMS)])
        published = [
            (name, *binding) for name, container in containers.items() for binding in container.published
        ]
        if [binding[:3] for binding in published] != [(GMS, f"{GMS_PORT}/tcp", LOOPBACK)]:
            observed = ", ".join(
                f"{name} {port} on {host}:{host_port}" for name, port, host, host_port in published
            )
            message = f"the engine must publish GMS alone, on {LOOPBACK}"
            raise Code.TOPOLOGY.error(message, observed=observed or "no port")
        self.url = f"http://{LOOPBACK}:{int(published[0][3])}"
        self._started[GMS] = containers[GMS]
        self._monitor = Monitor(self._docker, self._settings.project, self._started)
        self._monitor.start()
        return f"published on {self.url} alone"

    def _compose_up(self, services: Sequence[str], code: Code) -> None:
        """Run `compose up` for these services, and report a failure under `code`.

        Compose runs in a thread so that it can outlive an interruption. If it were killed, the engine could
        go on creating objects that teardown never sees.
        """

        def up() -> None:
            done = self._project.up(*services, seconds=DEADLINES["up"])
            if not done.ok:
                raise code.error(
                    f"cannot start {', '.join(services)}: Compose {done.outcome}", output=done.tail
                )
            self._up_is_unfinished = False

        self._up_is_unfinished = True
        client = self._clients.enter_context(run_in_background(up))
        self._clients.callback(wait, [client], _FINISH_UP_SECONDS)
        client.result()

    def _wait_for_stage(
        self, stage: str, services: Sequence[str], is_done: Callable[[Containers], bool], step: Step
    ) -> Containers:
        """Poll the containers until `is_done` or the stage's deadline, and return their last states.

        Raise an error at once if Kafka, MySQL or OpenSearch stops, or if a container that was started earlier
        changes.
        """

        def check_containers() -> Containers:
            containers = self._list_containers()
            if stopped := _find_stopped(containers, STORES):
                raise GateError(self._build_service_finding(Code.STORE_UNHEALTHY, name) for name in stopped)
            if changed := list(describe_changes(self._started, containers)):
                raise Code.SERVER_DOWN.error("; ".join(changed))
            step.progress(", ".join(_describe_service(containers, name) for name in services))
            return containers

        return poll(check_containers, is_done, seconds=DEADLINES[stage], interval=_WATCH_SECONDS).last

    def _list_containers(self) -> Containers:
        """Return the project's containers by service, and remember them for the evidence and for teardown."""
        found = retry_engine_call(lambda: self._docker.containers(self._settings.project))
        self._removal.note_anonymous_volumes(found)
        self._containers = {container.service: container for container in found}
        return self._containers

    def _read_log(self, service: str) -> str:
        """Return a service's whole log. It is redacted here, before shortening could split a secret."""
        return self._redactor(self._project.logs(service).stdout)

    def _build_service_finding(self, code: Code, service: str, suffix: str = "") -> Finding:
        """Return a finding that gives a service's state, and quotes its log and its last health check."""
        output = shorten_log(self._read_log(service), errors=3, lines=20, characters=2500)
        container = self._containers.get(service)
        if container and container.last_check.strip():
            output += f"\nhealth check: {last_lines(container.last_check, 3)}"
        return code.finding(
            _describe_service(self._containers, service) + suffix, output=output.strip() or None
        )


def _find_stopped(containers: Containers, services: Sequence[str]) -> list[str]:
    """Return those of the services whose container is missing or not running."""
    return [name for name in services if name not in containers or not containers[name].running]


def _describe_service(containers: Containers, service: str) -> str:
    """Return a service's name and state, such as "mysql is healthy"."""
    return f"{service} {containers[service].description if service in containers else 'has been removed'}"


def shorten_log(log: str, *, errors: int, lines: int, characters: int) -> str:
    """Return the end of a log, preceded by the last few errors that the end does not show.

    A JVM logs a lot while it shuts down, so the error that ended it is often far from the end.
    """
    tail = last_lines(log[-characters:], lines)
    entries = find_log_entries(log, _ERROR_LINE)
    earlier = [entry for entry in entries if entry.partition("\n")[0] not in tail]
    if not earlier:
        return tail
    distinct_entries = list(dict.fromkeys(earlier))
    quoted = [shorten(entry, _ENTRY_CHARACTERS) for entry in distinct_entries[-errors:]]
    return "\n".join([*quoted, "[...]", tail])
