"""A Compose stack that this process owns, and that can be emptied for its next user.

It starts and stops with a run's own steps, so it has the same preflight, isolation and proven teardown.
"""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from gate.compose.server import ComposeServer
from gate.compose.topology import MYSQL, OPENSEARCH
from gate.findings import Code, Exit, Finding, exit_status
from gate.host.redaction import Redactor
from gate.host.signals import interruptible
from gate.host.workspace import Workspace
from gate.lockfile import ImageLock
from gate.model.schema.types import Schema
from gate.profile import Variant
from gate.result import RunReport, StepResult
from gate.run.context import Run, VariantRun, create_run
from gate.run.plan import build_plan
from gate.run.readback import startup
from gate.run.readback.gms import GmsClient
from gate.run.real.reset.database import Database
from gate.run.real.reset.indices import SearchIndices
from gate.run.real.reset.restorer import Restorer
from gate.run.real.reset.store import ResetError
from gate.run.real.secrecy import withhold_log_entries
from gate.run.request import RunRequest
from gate.run.runner import Runner, Stage, StepDefinition, VariantStage
from gate.run.steps import serving
from gate.run.table import PREPARE_FOR_SERVER, START_SERVER, STOP_SERVER
from gate.server import Server
from gate.step import Observer, Step, findings_from_error

_VARIANT = Variant("datahub")  # the name under which the stack's steps are shown
_SIGNAL_STATUSES = Exit.SIGINT, Exit.SIGTERM


@dataclass(frozen=True)
class ResetOutcome:
    """How a reset ended. An error among the findings means that the stack can no longer be used."""

    restarted_because: str | None  # None unless the stack was restarted on new volumes
    findings: list[Finding]
    seconds: float


class ReusableStack:
    """One DataHub on Docker Compose, which serves one user after another.

    Call `stop` whatever `start` did. One thread at a time may call the methods. Inside `catch_signals`, a
    signal ends a start or a reset with a finding, and never cuts a teardown short.
    """

    def __init__(self, request: RunRequest, observer: Observer) -> None:
        """Take the lock, the release and the Compose file from the request. Raise if they are wrong."""
        self._plan = build_plan(
            RunRequest(
                "run",
                lock=request.lock,
                datahub=request.datahub,
                upstream_compose=request.upstream_compose,
                isolated=True,
            )
        )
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

    @property
    def notes(self) -> list[str]:
        """Return what a user should know about the release and, once preflight has run, about the engine."""
        return [*self._plan.notes, *(self._run.compose.backend.notes if self._run else ())]

    def start(self) -> list[Finding]:
        """Check the machine and start DataHub. An error among the findings means that it did not start."""
        with interruptible(False):
            workspace = self._resources.enter_context(Workspace.new())
            self._run = create_run(self._plan, workspace, Redactor(), self._resources)
            findings = self._take(PREPARE_FOR_SERVER, self._run)
            return findings if _has_error(findings) else findings + self._start_server()

    def reset(
        self,
        touched_urns: Collection[str],
        *,
        idle_seconds: float = 0.0,
        on_restart: Callable[[str], None] = lambda reason: None,
    ) -> ResetOutcome:
        """Bring DataHub back to how it was after its start. No client may write to it meanwhile.

        If anything is left of its last user, or the attempt fails, call `on_restart` with the reason, and
        restart the stack on new volumes. `Restorer.restore` explains the other arguments.
        """
        assert self._current, "the stack has started"
        began = time.monotonic()
        restoring = StepDefinition("reset", partial(_restore, touched_urns, idle_seconds))
        stage = VariantStage(restoring, around=serving.fail_if_server_is_lost)
        reason = None
        with interruptible(False):
            # This happens after every test, so it is not shown as a step.
            findings = self._take(stage, self._current, SilentObserver())
            if findings and not any(finding.code.status in _SIGNAL_STATUSES for finding in findings):
                reason = findings[-1].message  # the last one tells of a lost server, if there is one
                on_restart(reason)
                findings = self._restart_server()
        return ResetOutcome(reason, findings, time.monotonic() - began)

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
        self._current.server_if_used = self._run.compose.backend.server(_VARIANT.name, reusable=True)
        findings = self._take(_START, self._current)
        if not _has_error(findings):
            self._current.log_filter = withhold_log_entries
        return findings

    def _restart_server(self) -> list[Finding]:
        """Replace the Compose project by a new one, unless the old one cannot be proven gone."""
        # What was wrong with the old project is no obstacle to the new one.
        findings = [finding for finding in self._stop_server() if finding.step != "diagnostics"]
        return findings if _has_error(findings) else findings + self._start_server()

    def _stop_server(self) -> list[Finding]:
        """Tear down the current Compose project, if there is one."""
        current, self._current = self._current, None
        return self._take(_STOP, current) if current else []

    def _take(self, stage: Stage, run: Run, observer: Observer | None = None) -> list[Finding]:
        """Take the steps of one stage, and return their findings."""
        runner = Runner([], run, [], observer or self._observer)
        runner.take_stage(stage, run)
        self.logs |= {name.rpartition("/")[2]: log for name, log in runner.attachments.items()}
        if runner.exception_to_reraise:
            raise runner.exception_to_reraise
        return runner.findings


class SilentObserver:
    """An `Observer` that shows nothing."""

    def started(self, step: StepResult) -> None: ...
    def progress(self, step: StepResult, text: str) -> None: ...
    def finished(self, step: StepResult, findings: Sequence[Finding]) -> None: ...
    def concluded(self, report: RunReport) -> None: ...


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


def _wait_for_consumers(run: VariantRun, step: Step) -> None:
    """Wait until GMS has stored and indexed the entities that its start-up sent through Kafka."""
    backlog = startup.wait_until_idle(run[_connect], run.server, step)
    if backlog and backlog.waiting:
        raise Code.CONSUMERS_LAGGING.error(f"GMS did not finish its start-up: {backlog}")
    step.summarise(str(backlog or "every lag is 0"))


def _take_copy(run: VariantRun, step: Step) -> Restorer | str:
    """Copy the stores, and return what restores them. Failing that, return why they cannot be restored.

    A stack without a copy is still of use: each of its resets is a restart.
    """
    server = run.server
    assert isinstance(server, ComposeServer)
    database = Database(partial(server.run_script, MYSQL))
    indices = SearchIndices(partial(server.run_script, OPENSEARCH))
    restorer = Restorer(server, run[_connect], run.schema, database, indices)
    try:
        restorer.take_copy(step)
    except Exception as error:
        reason = findings_from_error(error)[0].message
        step.summarise(f"failed, so each reset will be a restart: {reason}")
        return f"its stores could not be copied after its start: {reason}"
    return restorer


def _restore(touched_urns: Collection[str], idle_seconds: float, run: VariantRun, step: Step) -> None:
    """Restore the stores from their copy, and raise if anything is left."""
    restorer = run[_take_copy]
    if isinstance(restorer, str):
        raise ResetError(restorer)
    restorer.restore(touched_urns, step, idle_seconds)


_START = VariantStage(
    *START_SERVER,
    StepDefinition("health", _connect),
    StepDefinition("identity", _verify_identity),
    StepDefinition("consumers", _wait_for_consumers),
    StepDefinition("copy", _take_copy),
    around=serving.fail_if_server_is_lost,
)
_STOP = VariantStage(*STOP_SERVER)
