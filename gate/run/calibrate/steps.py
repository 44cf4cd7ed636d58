"""The steps of a calibration. Those of the server are a run's own, so it starts and ends the same way."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from gate.compose.backend import ComposeBackend
from gate.findings import Code, Finding
from gate.run.calibrate.agreement import BY_CHANCE, Disagreement, differences
from gate.run.calibrate.posting import encode
from gate.run.calibrate.replay import Files, Replay
from gate.run.calibrate.scenarios import Recording
from gate.run.readback import startup
from gate.run.readback.blame import logged_losses
from gate.run.readback.cli import offline_environment
from gate.run.runner import Stage, StepDefinition
from gate.run.scope import Run
from gate.run.steps import preparing, serving
from gate.step import Step
from gate.text import plural, shorten

_LARGEST_FILE = 20 * 2**20
_SHOWN = 3  # disagreements, and log entries, of one recording


@dataclass(frozen=True)
class DifferingRecording:
    recording: Recording
    disagreements: list[Disagreement]
    log: list[str]  # the losses that GMS logged under its URNs

    @property
    def is_steady(self) -> bool:
        return self.recording.steady and self.recording.name not in BY_CHANCE

    def finding(self) -> Finding:
        name, about = self.recording.name, self.recording.about
        message = f"{name} has {plural(len(self.disagreements), 'difference')}. {about}"
        output = "\n".join([*map(str, self.disagreements[:_SHOWN]), *self.log])
        if self.is_steady:
            return Code.RECORDING_DIFFERS.finding(message, output=output)
        why = BY_CHANCE.get(name, "the recorded servers differed too")
        return Code.RECORDING_DIFFERS.warning(f"{message} It need not agree: {why}.", allowed=True)


@dataclass(frozen=True, eq=False)
class Pass:
    """Some recordings, on a new server."""

    recordings: Sequence[Recording]
    each_alone: bool

    @property
    def table(self) -> Sequence[Stage]:
        return (
            Stage(StepDefinition("encode", self.encode)),
            Stage(
                StepDefinition("stand-in", serving.start, when=lambda run: not _on_compose(run)),
                *(StepDefinition(name, serving.start, when=_on_compose) for name in ComposeBackend.stages),
                StepDefinition("replay", self.replay),
                StepDefinition("diagnostics", serving.diagnostics, shielded=True),
                StepDefinition("teardown", serving.teardown, shielded=True),
                each_variant=True,
                around=serving.watched,
            ),
        )

    def encode(self, run: Run, step: Step) -> Files:
        sends = [(each, send) for each in self.recordings for send in each.sends if send != "second"]
        sdk, env = run[preparing.cli].cli.sdk, offline_environment(run.workspace)
        encoded = encode([recording.files[send] for recording, send in sends], sdk, env)
        files = {(each.name, send): file for (each, send), file in zip(sends, encoded, strict=True)}
        step.summarise(f"{plural(len(files), 'file')}, as the official CLI would post them")
        return files | {(each.name, "second"): files[each.name, "first"] for each in self.recordings}

    def replay(self, run: Run, step: Step) -> list[DifferingRecording]:
        server = run.need(serving.server)
        with closing(startup.healthy_gms(server, step, _LARGEST_FILE)) as gms:
            startup.identity(gms, server, run.plan.lock.upstream, step)
            replay = Replay(gms, server, run[preparing.cli].schema, run[self.encode], step)
            played = replay.play(self.recordings, lambda each: self.each_alone or each.outcome != "kept")
        losses, differing = logged_losses(server.log()), []
        for each in self.recordings:
            result = played[each.name]
            if found := differences(each, result.sends, result.states, lenient=_on_compose(run)):
                log = [shorten(entry, 2000) for entry in losses if any(urn in entry for urn in each.urns)]
                differing.append(DifferingRecording(each, found, log[:_SHOWN]))
        step.summarise(f"{len(self.recordings) - len(differing):,} of {len(self.recordings):,} agree")
        return differing


def _on_compose(run: Run) -> bool:
    return run.plan.command == "run"


def _preflight(run: Run, step: Step) -> None:
    run.need(preparing.compose).preflight(step)


PREPARATION = (
    Stage(
        StepDefinition("preflight", _preflight, when=_on_compose),
        StepDefinition("cli", preparing.cli),
        StepDefinition("bootstrap", preparing.bootstrap, when=_on_compose),
    ),
)
