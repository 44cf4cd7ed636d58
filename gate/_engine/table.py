"""Every step of a run, in order. This is the only place that knows the order.

A step is a function of `(run, step)`. It reads earlier values as `run[other_step]`, says what it finds
through `step`, and returns its own value.
"""

from gate._engine import checking, contracts, filling, preparing, producing, rounds, serving, storing
from gate._engine.runner import Row, Stage
from gate._engine.scope import Run
from gate._producer.source import Source
from gate._stack.backend import ComposeBackend


def _has_file(run: Run) -> bool:
    return run.plan.file is not None


def _has_producer(run: Run) -> bool:
    return run.plan.file is None


def _has_previous_wheel(run: Run) -> bool:
    return isinstance(run.plan.previous, Source)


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
        Row("preflight", preparing.preflight),
        Row("read", producing.read, when=_has_file),
        Row("build", producing.build, when=lambda run: bool(run.plan.source and run.plan.source.is_built)),
        Row("install", producing.install, when=_has_producer),
        Row("previous-install", filling.install_previous, when=_has_previous_wheel),
    ),
    Stage(Row("previous-generate", filling.generate_previous), each_variant=True, when=_has_previous_wheel),
    Stage(Row("generate", producing.generate), each_variant=True, when=_has_producer),
    Stage(Row("cli", preparing.cli)),
    # Thorough: a check is cheap, and `diff` needs the records of every variant.
    Stage(
        Row("check", checking.check),
        Row("upgrade", checking.upgrade, when=_is_upgrade),
        each_variant=True,
        thorough=True,
    ),
    Stage(Row("reconstruct", checking.reconstruct), each_variant=True),
    Stage(Row("bootstrap", preparing.bootstrap), when=_on_compose),
    Stage(
        Row("stand-in", serving.start, when=_on_stand_in),
        *(Row(name, serving.start, when=_on_compose) for name in ComposeBackend.stages),
        Row("health", serving.health),
        Row("identity", serving.identity),
        Row("preload", storing.preload, when=lambda run: bool(run.plan.preload)),
        Row("previous", storing.previous, when=lambda run: bool(run.plan.previous)),
        Row("edits", storing.edits, when=lambda run: bool(run.plan.edits)),
        Row("definitions", storing.definitions, when=lambda run: bool(producing.definitions(run))),
        Row("ingest", rounds.FIRST.ingest),
        Row("aspects", rounds.FIRST.aspects),
        Row("settle", rounds.FIRST.settle),
        Row("relationships", rounds.FIRST.relationships),
        Row("replay", rounds.REPLAY.ingest),
        Row("replay-aspects", rounds.REPLAY.aspects),
        Row("replay-settle", rounds.REPLAY.settle),
        Row("replay-relationships", rounds.REPLAY.relationships),
        Row("compare", rounds.compare),
        Row("untouched", storing.untouched, when=_is_upgrade),
        Row("contracts", contracts.hold, when=lambda run: bool(run.plan.contracts)),
        Row("diagnostics", serving.diagnostics, shielded=True),
        Row("teardown", serving.teardown, shielded=True),
        each_variant=True,
        when=_has_server,
        around=serving.watched,
    ),
)
