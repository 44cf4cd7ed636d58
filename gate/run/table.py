"""Every step of a run, in order. This is the only place that knows the order.

A step is a function of `(run, step)`. It reads earlier values as `run[other_step]`, says what it finds
through `step`, and returns its own value.
"""

from gate.compose.backend import ComposeBackend
from gate.generation.source import ProducerSource
from gate.run.runner import Stage, StepDefinition
from gate.run.scope import Run
from gate.run.steps import checking, contracts, filling, preparing, producing, rounds, serving, storing


def _has_file(run: Run) -> bool:
    return run.plan.file is not None


def _has_producer(run: Run) -> bool:
    return run.plan.file is None


def _has_previous_wheel(run: Run) -> bool:
    return isinstance(run.plan.previous, ProducerSource)


def _is_upgrade(run: Run) -> bool:
    return bool(run.plan.previous or run.plan.edits)


def _has_server(run: Run) -> bool:
    return run.plan.command != "generate"


def _on_compose(run: Run) -> bool:
    return run.plan.command == "run"


def _on_stand_in(run: Run) -> bool:
    return run.plan.command == "rehearse"


TABLE = (
    Stage(
        StepDefinition("preflight", preparing.preflight),
        StepDefinition("read", producing.read, when=_has_file),
        StepDefinition(
            "build", producing.build, when=lambda run: bool(run.plan.source and run.plan.source.is_built)
        ),
        StepDefinition("install", producing.install, when=_has_producer),
        StepDefinition("previous-install", filling.install_previous, when=_has_previous_wheel),
    ),
    Stage(
        StepDefinition("previous-generate", filling.generate_previous),
        each_variant=True,
        when=_has_previous_wheel,
    ),
    Stage(StepDefinition("generate", producing.generate), each_variant=True, when=_has_producer),
    Stage(StepDefinition("cli", preparing.cli)),
    # Thorough: a check is cheap, and `diff` needs the records of every variant.
    Stage(
        StepDefinition("check", checking.check),
        StepDefinition("upgrade", checking.upgrade, when=_is_upgrade),
        each_variant=True,
        thorough=True,
    ),
    Stage(StepDefinition("reconstruct", checking.reconstruct), each_variant=True),
    Stage(StepDefinition("bootstrap", preparing.bootstrap), when=_on_compose),
    Stage(
        StepDefinition("stand-in", serving.start, when=_on_stand_in),
        *(StepDefinition(name, serving.start, when=_on_compose) for name in ComposeBackend.stages),
        StepDefinition("health", serving.health),
        StepDefinition("identity", serving.identity),
        StepDefinition("preload", storing.preload, when=lambda run: bool(run.plan.preload)),
        StepDefinition("previous", storing.previous, when=lambda run: bool(run.plan.previous)),
        StepDefinition("edits", storing.edits, when=lambda run: bool(run.plan.edits)),
        StepDefinition("definitions", storing.definitions, when=lambda run: bool(producing.definitions(run))),
        StepDefinition("ingest", rounds.FIRST.ingest),
        StepDefinition("aspects", rounds.FIRST.aspects),
        StepDefinition("settle", rounds.FIRST.settle),
        StepDefinition("relationships", rounds.FIRST.relationships),
        StepDefinition("replay", rounds.REPLAY.ingest),
        StepDefinition("replay-aspects", rounds.REPLAY.aspects),
        StepDefinition("replay-settle", rounds.REPLAY.settle),
        StepDefinition("replay-relationships", rounds.REPLAY.relationships),
        StepDefinition("compare", rounds.compare),
        StepDefinition("untouched", storing.untouched, when=_is_upgrade),
        StepDefinition("contracts", contracts.hold, when=lambda run: bool(run.plan.contracts)),
        StepDefinition("diagnostics", serving.diagnostics, shielded=True),
        StepDefinition("teardown", serving.teardown, shielded=True),
        each_variant=True,
        when=_has_server,
        around=serving.watched,
    ),
)
