"""Performs one calibration: replays all the recordings together, and then alone those that differed.

The steps that start and stop a server are a run's own, so a calibration's server is set up in the same way.
"""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any

from gate.findings import Code, Exit, Finding, exit_status
from gate.host.redaction import Redactor
from gate.host.signals import interruptible, undelivered_signals
from gate.host.workspace import Workspace
from gate.profile import Variant
from gate.run.calibrate.agreement import BY_CHANCE, Disagreement, find_disagreements
from gate.run.calibrate.posting import encode_with_sdk
from gate.run.calibrate.recordings import Recording
from gate.run.calibrate.replay import EncodedFiles, Replay
from gate.run.context import Run, VariantRun, create_run
from gate.run.official_cli import offline_environment
from gate.run.plan import build_plan
from gate.run.readback import startup
from gate.run.readback.server_log import find_logged_losses
from gate.run.request import RunRequest
from gate.run.runner import Runner, Stage, StepDefinition, VariantStage
from gate.run.steps import serving
from gate.run.table import PREPARE_FOR_SERVER, START_SERVER, STOP_SERVER
from gate.step import Observer, Step
from gate.text import plural, shorten

_LARGEST_FILE_BYTES = 20 * 2**20
_MOST_SHOWN = 3  # of one recording's disagreements, and of its log entries
_LOG_ENTRY_CHARACTERS = 2000


@dataclass(frozen=True)
class DifferingRecording:
    """A recording that the server did not repeat, and how it differed."""

    recording: Recording
    disagreements: list[Disagreement]
    log: list[str]  # the lost writes that GMS logged for the recording's URNs

    @property
    def is_steady(self) -> bool:
        """Return whether a real server always behaves as recorded, so that this difference is an error."""
        return self.recording.steady and self.recording.name not in BY_CHANCE

    def finding(self) -> Finding:
        """Return a `recording-differs` finding that says that the server did not behave as recorded.

        It is an error, unless real servers do not always behave as recorded either. Then it is an allowed
        warning.
        """
        name = self.recording.name
        message = f"{name} has {plural(len(self.disagreements), 'difference')}. {self.recording.about}"
        if self.is_steady:
            output = "\n".join([*map(str, self.disagreements[:_MOST_SHOWN]), *self.log])
            return Code.RECORDING_DIFFERS.finding(message, output=output)
        reason = BY_CHANCE.get(name, "the recorded servers differed too")
        return Code.RECORDING_DIFFERS.warning(f"{message} It need not agree: {reason}.", allowed=True)


@dataclass(frozen=True)
class Calibration:
    """The outcome of a calibration. `together` and `alone` are None for a pass that was not finished."""

    server: str  # `stand-in`, `other-images` or `official-images`
    stack: dict[str, Any] | None
    recordings: int
    together: list[DifferingRecording] | None  # those that differed when all were sent together
    alone: list[DifferingRecording] | None  # those that still differed when each was sent alone
    troubles: list[Finding]  # the findings about the machine, the stack or the teardown
    logs: dict[str, bytes]

    @property
    def differing(self) -> list[DifferingRecording]:
        """Return the recordings that the server did not reproduce.

        These are the ones that still differed when sent one at a time or, if that retry was not finished, the
        ones that differed when all were sent together.
        """
        if self.alone is not None:
            return self.alone
        return self.together or []

    @property
    def exit_status(self) -> Exit:
        """Return the exit status of `calibrate`, given the differing recordings and any failed steps."""
        return exit_status([*self.troubles, *(differing.finding() for differing in self.differing)])


def calibrate(request: RunRequest, recordings: Sequence[Recording], observer: Observer) -> Calibration:
    """Replay recordings of a real GMS on a new server, and return which of them it does not reproduce.

    The server is DataHub on Docker Compose or the stand-in, as the request's command says. All recordings are
    sent together first. If any differs in a way that is an error, those that differed are sent again, one at
    a time, to a second new server.
    """
    plan = build_plan(request)
    with interruptible(False), Workspace.new() as workspace, ExitStack() as cleanup:
        run = create_run(plan, workspace, Redactor(), cleanup)
        tables = _TableRunner(run, observer)
        tables.take_table([PREPARE_FOR_SERVER], variants=[])
        together = tables.take_pass(_ReplayPass(recordings, each_alone=False), "together")
        alone = together
        if together and any(differing.is_steady for differing in together):
            # A write that only this server rejects takes its batch with it. Alone, the bystanders agree.
            suspects = [differing.recording for differing in together]
            alone = tables.take_pass(_ReplayPass(suspects, each_alone=True), "alone")
        compose = run.compose.backend_if_used
        return Calibration(
            server=compose.kind if compose else "stand-in",
            stack=compose.facts() if compose else None,
            recordings=len(recordings),
            together=together,
            alone=alone,
            troubles=tables.findings + undelivered_signals(),
            logs=tables.logs,
        )


@dataclass(frozen=True, eq=False)
class _ReplayPass:
    """The steps that replay some recordings on a new server."""

    recordings: Sequence[Recording]
    each_alone: bool  # if False, only the recordings of a lost or refused write are sent alone

    @property
    def table(self) -> Sequence[Stage]:
        """Return the steps that encode the files, start a server, replay the recordings and stop it."""
        return (
            Stage(StepDefinition("encode", self.encode_files)),
            VariantStage(
                *START_SERVER,
                StepDefinition("replay", self.replay_and_compare),
                *STOP_SERVER,
                around=serving.fail_if_server_is_lost,
            ),
        )

    def encode_files(self, run: Run, step: Step) -> EncodedFiles:
        """Return the request bodies that the DataHub CLI would post for each ingestion of each recording.

        The pinned SDK encodes them. A file's second ingestion reuses the bodies of its first.
        """
        records_by_send = {
            (recording.name, send): records
            for recording in self.recordings
            for send, records in recording.files.items()
            if send != "second"
        }
        env = offline_environment(run.workspace)
        encoded = encode_with_sdk(list(records_by_send.values()), run.cli.sdk, env)
        files = dict(zip(records_by_send, encoded, strict=True))
        step.summarise(f"{plural(len(files), 'file')}, as the official CLI would post them")
        for recording in self.recordings:
            files[recording.name, "second"] = files[recording.name, "first"]
        return files

    def replay_and_compare(self, run: VariantRun, step: Step) -> list[DifferingRecording]:
        """Replay the recordings on the pass's server, and return those that it does not repeat."""
        with closing(startup.connect_when_healthy(run.server, step, _LARGEST_FILE_BYTES)) as gms:
            startup.verify_identity(gms, run.server, run.plan.lock.upstream, step)
            if run.plan.uses_compose:  # a recording must not share a batch with DataHub's start-up
                startup.wait_until_idle(gms, run.server, step)
            replay = Replay(gms, run.server, run.schema, run[self.encode_files], step)
            outcomes = replay.play(self.recordings, self._goes_alone)
        losses = find_logged_losses(run.server.log())
        differing = []
        for recording in self.recordings:
            outcome = outcomes[recording.name]
            disagreements = find_disagreements(
                recording, outcome.sends, outcome.states, lenient=run.plan.uses_compose
            )
            if disagreements:
                own_losses = [entry for entry in losses if any(urn in entry for urn in recording.urns)]
                log = [shorten(entry, _LOG_ENTRY_CHARACTERS) for entry in own_losses[:_MOST_SHOWN]]
                differing.append(DifferingRecording(recording, disagreements, log))
        step.summarise(f"{len(self.recordings) - len(differing):,} of {len(self.recordings):,} agree")
        return differing

    def _goes_alone(self, recording: Recording) -> bool:
        """Return whether a recording must be sent by itself, so that it shares no MCP consumer batch.

        That is so if `each_alone` is set, or if the recorded server lost or refused one of its writes.
        """
        return self.each_alone or recording.outcome != "kept"


@dataclass
class _TableRunner:
    """Takes one table of steps after another for the same run, and collects their findings and logs."""

    run: Run
    observer: Observer
    findings: list[Finding] = field(default_factory=list)
    logs: dict[str, bytes] = field(default_factory=dict)

    def take_table(self, table: Sequence[Stage], variants: Sequence[Variant]) -> Runner:
        """Run a list of stages, collect their findings and logs, and return the `Runner` that has them.

        No step is run if an earlier call ended with an error.
        """
        runner = Runner(table, self.run, variants, self.observer)
        if exit_status(self.findings) is Exit.PASSED:
            runner.take_all_steps()
        self.findings += runner.findings
        self.logs |= runner.attachments
        return runner

    def take_pass(self, replay_pass: _ReplayPass, name: str) -> list[DifferingRecording] | None:
        """Replay some recordings on a new server, and return those that the server did not reproduce.

        Return None if the replay was not finished or the server went down. The replay is run as a variant
        called `name`, which is how it gets a server of its own.
        """
        [variant_run] = self.take_table(replay_pass.table, [Variant(name)]).variants
        if any(finding.code is Code.SERVER_DOWN for finding in self.findings):
            return None
        return variant_run.get(replay_pass.replay_and_compare)
