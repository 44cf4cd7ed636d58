"""A Compose stack that this process owns, and that can be emptied for its next user.

It starts and stops with a run's own steps, so it has the same preflight, isolation and proven teardown.
"""

import time
from collections.abc import Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from gate.findings import Code, Exit, Finding, exit_status
from gate.host.redaction import Redactor
from gate.host.signals import interruptible
from gate.host.workspace import Workspace
from gate.lockfile import ImageLock
from gate.model.schema.types import Schema
from gate.profile import Variant
from gate.run.context import Run, VariantRun, create_run
from gate.run.plan import build_plan
from gate.run.readback import startup
from gate.run.readback.consumers import ConsumerLag
from gate.run.readback.gms import TOPICS, GmsClient
from gate.run.request import RunRequest
from gate.run.runner import Runner, Stage, StepDefinition, VariantStage
from gate.run.steps import serving
from gate.run.table import PREPARE_FOR_SERVER, START_SERVER, STOP_SERVER
from gate.server import Server
from gate.step import Observer, Step, findings_from_error

_VARIANT = Variant("datahub")  # the name under which the stack's steps are shown


@dataclass(frozen=True)
class ResetOutcome:
    """How a reset ended. An error among the findings means that the stack can no longer be used."""

    restarted_because: str | None  # None if the stack was emptied while it ran
    findings: list[Finding]
    seconds: float


class ReusableStack:
    """One DataHub on Docker Compose, which serves one user after another.

    Call `stop` whatever `start` did. One thread at a time may call the methods. Inside `catch_signals`, a
    signal ends a start or a reset with a finding, and never cuts a teardown short.
    """

    def __init__(self, request: RunRequest, observer: Observer) -> None:
        """Take the lock, the release and the Compose file from the request. Raise if they are wrong."""
        self._plan = build_plan(replace(request, command="run", isolated=True))
        self._observer = observer
        self._resources = ExitStack()
        self._run: Run | None = None
        self._current: VariantRun | None = None  # has the server that is yet to be torn down
        self.logs: dict[str, bytes] = {}  # the services' logs at the last teardown, by file name

    @property
    def lock(self) -> ImageLock:
        """Return the lock of the images that the stack runs."""
        return self._plan.lock

    @property
    def schema(self) -> Schema:
        """Return the metadata model of the stack's release."""
        assert self._run, "the stack has started"
        return self._run.schema

    @property
    def server(self) -> Server:
        """Return the running server. After a reset that restarted, it is another one at another URL."""
        assert self._current, "the stack has started"
        return self._current.server

    def start(self) -> list[Finding]:
        """Check the machine and start DataHub. An error among the findings means that it did not start."""
        with interruptible(False):
            workspace = self._resources.enter_context(Workspace.new())
            self._run = create_run(self._plan, workspace, Redactor(), self._resources)
            findings = self._take(PREPARE_FOR_SERVER, self._run)
            return findings if _has_error(findings) else findings + self._start_server()

    def reset(self, touched_urns: Collection[str]) -> ResetOutcome:
        """Bring DataHub back to how it was after its start, and verify that."""
        began = time.monotonic()
        with interruptible(False):
            findings = self._stop_server()
            if not _has_error(findings):
                findings += self._start_server()
        return ResetOutcome("it cannot yet be emptied while it runs", findings, time.monotonic() - began)

    def stop(self) -> list[Finding]:
        """Remove the stack and prove that it is gone, however far it got. A second call does nothing."""
        findings: list[Finding] = []
        with interruptible(False):
            try:
                with self._resources:
                    findings += self._stop_server()
            except Exception as error:
                findings += findings_from_error(error)
        return findings

    def _start_server(self) -> list[Finding]:
        """Start a new Compose project, which has new volumes and new secrets."""
        assert self._run
        self._current = self._run.for_variant(_VARIANT)
        return self._take(_START, self._current)

    def _stop_server(self) -> list[Finding]:
        """Tear down the current Compose project, if there is one."""
        current, self._current = self._current, None
        return self._take(_STOP, current) if current else []

    def _take(self, stage: Stage, run: Run) -> list[Finding]:
        """Take the steps of one stage, and return their findings."""
        runner = Runner([], run, [], self._observer)
        runner.take_stage(stage, run)
        self.logs |= {name.rpartition("/")[2]: log for name, log in runner.attachments.items()}
        if runner.exception_to_reraise:
            raise runner.exception_to_reraise
        return runner.findings


def _has_error(findings: list[Finding]) -> bool:
    return exit_status(findings) is not Exit.PASSED


def _connect(run: VariantRun, step: Step) -> GmsClient:
    """Wait until GMS answers its health check, and return a client of it."""
    gms = run.cleanup.enter_context(closing(startup.connect_when_healthy(run.server, step, sent_bytes=0)))
    step.summarise(run.server.url)
    return gms


def _verify_identity(run: VariantRun, step: Step) -> None:
    """Check that GMS is the locked build."""
    facts = startup.verify_identity(run[_connect], run.server, run.plan.lock.upstream, step)
    step.summarise(f"GMS reports {facts['version']}")


def _wait_for_start_up(run: VariantRun, step: Step) -> None:
    """Wait until GMS has stored and indexed the entities that its start-up sent through Kafka."""
    backlog = ConsumerLag(run[_connect], run.server, 180, fixed=False).drain(TOPICS, step)
    if backlog and backlog.waiting:
        raise Code.CONSUMERS_LAGGING.error(str(backlog))


_START = VariantStage(
    *START_SERVER,
    StepDefinition("health", _connect),
    StepDefinition("identity", _verify_identity),
    StepDefinition("start-up", _wait_for_start_up),
    around=serving.fail_if_server_is_lost,
)
_STOP = VariantStage(*STOP_SERVER)
