"""Every step of a run, in order. This is the only place that knows the order.

A step is a function of `(run, step)`. It reads what an earlier step returned by that step's function, as in
`run[checking.check_files]`, or with `run.get` if that step may have been skipped.

To add a step:

1. Write the function in a module of `steps/`. `checking.check_upgrade` is a short one to copy. Pass findings
   to `step.report` to carry on, or raise `Code.NAME.error(...)` to stop. `step.summarise` sets the one line
   that describes the outcome.
2. Add a `StepDefinition` to `TABLE` below, with `when` if only some runs need it. In a `Stage` the function
   is called once, with a `Run`. In a `VariantStage` it is called for each variant, with a `VariantRun`. A
   step that talks to the server belongs in the last stage, between `health` and `STOP_SERVER`.
3. If no run may pass without it, add its name in `required_run_steps` or `required_variant_steps` in
   gate/evidence/verdict.py. `verify` applies those to old bundles too, so require it only of a summary that
   shows that the step applied, as is done for `contracts`.
4. Add it to the table of steps in docs/troubleshooting.md and, if a plain rehearsal takes it, to the order
   that tests/run/test_rehearsal.py expects.
"""

from collections.abc import Callable

from gate.compose.backend import ComposeBackend
from gate.generation.source import ProducerSource
from gate.host.git import Commit
from gate.run.context import Run, VariantRun
from gate.run.runner import Stage, StepDefinition, VariantStage
from gate.run.steps import checking, preparing, producing, pushing, serving, storing, verifying


def _has_file(run: Run) -> bool:
    """Return whether the run tests an existing metadata file, and so needs no producer."""
    return run.plan.file is not None


def _has_producer(run: Run) -> bool:
    """Return whether the run must install and run a producer, because it was given no metadata file."""
    return run.plan.file is None


def _needs_build(run: Run) -> bool:
    """Return whether the producer is a project from which a wheel must first be built."""
    return bool(run.plan.source and run.plan.source.is_built)


def _has_previous_producer(run: Run) -> bool:
    """Return whether `--previous` names a producer, which must be run to get that release's files."""
    return isinstance(run.plan.previous, ProducerSource | Commit)


def _has_previous(run: VariantRun) -> bool:
    """Return whether a previous release is stored before the file under test."""
    return run.plan.has_previous(run.variant)


def _is_upgrade(run: VariantRun) -> bool:
    """Return whether the file under test is ingested on top of a previous release or of people's edits."""
    return _has_previous(run) or bool(run.plan.edits)


def _has_definitions(run: VariantRun) -> bool:
    """Return whether the producer pushed definitions, which must be ingested before its other metadata."""
    return bool(producing.get_definitions(run))


def _rehearses_push(run: VariantRun) -> bool:
    """Return whether a rehearsal's producer is given a server, to which it may push."""
    is_generated = _has_producer(run) and _runs_offline(run)
    return _uses_stand_in(run) and is_generated and run.plan.profile.pushes(run.variant)


def _uses_front(run: VariantRun) -> bool:
    """Return whether the producer talks to DataHub itself, so that it runs only once that has started."""
    return run.uses_front


def _runs_offline(run: VariantRun) -> bool:
    """Return whether the variant's file is made and checked before its server starts."""
    return not run.uses_front


def _gates_push(run: VariantRun) -> bool:
    """Return whether the producer's own writes to DataHub are gated."""
    return run.gates_push


def _gates_file(run: VariantRun) -> bool:
    """Return whether a metadata file is gated, which the official CLI ingests."""
    return not run.gates_push


def _pushes_onto_files(run: VariantRun) -> bool:
    """Return whether files are stored before a producer talks to DataHub itself."""
    return run.uses_front and (bool(run.plan.preload) or _is_upgrade(run))


def _has_server(run: Run) -> bool:
    """Return whether the command ingests into a server, as all do except `generate`."""
    return run.plan.command != "generate"


def uses_compose(run: Run) -> bool:
    """Return whether the server is DataHub on Docker Compose."""
    return run.plan.uses_compose


def _uses_stand_in(run: Run) -> bool:
    """Return whether the server is the embedded stand-in."""
    return run.plan.command == "rehearse"


def _all(*conditions: Callable[[VariantRun], bool]) -> Callable[[VariantRun], bool]:
    """Return the condition that all of these hold."""
    return lambda run: all(condition(run) for condition in conditions)


# What a calibration and a reusable stack need before a server starts. They have no producer.
PREPARE_FOR_SERVER = Stage(
    StepDefinition("preflight", preparing.run_preflight_for_server, when=uses_compose),
    StepDefinition("cli", preparing.install_cli),
    StepDefinition("bootstrap", preparing.pull_images, when=uses_compose),
)
# A calibration and a reusable stack start and end their servers with these same rows.
START_SERVER: tuple[StepDefinition[VariantRun], ...] = (
    StepDefinition("stand-in", serving.start_server, when=_uses_stand_in),
    *(StepDefinition(name, serving.start_server, when=uses_compose) for name in ComposeBackend.stages),
)
STOP_SERVER: tuple[StepDefinition[VariantRun], ...] = (
    StepDefinition("diagnostics", serving.collect_diagnostics, shielded=True),
    StepDefinition("teardown", serving.tear_down_server, shielded=True),
)

TABLE = (
    Stage(
        StepDefinition("preflight", preparing.run_preflight),
        StepDefinition("read", producing.read_ready_file, when=_has_file),
        StepDefinition("build", producing.build_producer, when=_needs_build),
        StepDefinition("install", producing.install_producer, when=_has_producer),
        StepDefinition("previous-install", producing.install_previous_release, when=_has_previous_producer),
    ),
    VariantStage(
        StepDefinition("previous-generate", producing.run_previous_release), when=_has_previous_producer
    ),
    VariantStage(StepDefinition("generate", producing.run_producer, when=_runs_offline), when=_has_producer),
    Stage(StepDefinition("cli", preparing.install_cli)),
    # This stage keeps going, because a check is cheap and `diff` needs the records of every variant.
    VariantStage(
        StepDefinition("initial-files", checking.check_initial_files, when=_pushes_onto_files),
        StepDefinition("check", checking.check_files, when=_runs_offline),
        StepDefinition("upgrade", checking.check_upgrade, when=_all(_runs_offline, _is_upgrade)),
        keep_going=True,
    ),
    VariantStage(StepDefinition("reconstruct", checking.confirm_with_sdk, when=_runs_offline)),
    VariantStage(StepDefinition("repeat", pushing.repeat_on_stand_in, when=_rehearses_push)),
    Stage(StepDefinition("bootstrap", preparing.pull_images), when=uses_compose),
    VariantStage(
        *START_SERVER,
        StepDefinition("health", serving.connect_to_server),
        StepDefinition("identity", serving.verify_versions),
        StepDefinition("consumers", serving.wait_for_consumers, when=uses_compose),
        StepDefinition("preload", storing.store_preloads, when=lambda run: bool(run.plan.preload)),
        StepDefinition("previous", storing.store_previous_release, when=_has_previous),
        StepDefinition("edits", storing.store_edits, when=lambda run: bool(run.plan.edits)),
        StepDefinition("definitions", storing.store_definitions, when=_has_definitions),
        # A producer with `{gms}` runs only now under `run`. If it just reads, its file is ingested as usual.
        StepDefinition("front", pushing.start_front, when=_uses_front),
        StepDefinition("push", pushing.push, when=_uses_front),
        StepDefinition("read-back", pushing.read_back, when=_uses_front),
        StepDefinition("second-push", pushing.push, when=_uses_front),
        StepDefinition("second-read-back", pushing.read_back, when=_uses_front),
        StepDefinition("check", checking.check_files, when=_uses_front),
        StepDefinition("upgrade", checking.check_upgrade, when=_all(_uses_front, _is_upgrade)),
        StepDefinition("compare", pushing.compare_pushes, when=_gates_push),
        StepDefinition("reconstruct", checking.confirm_with_sdk, when=_all(_uses_front, _gates_file)),
        StepDefinition("ingest", verifying.FIRST.ingest, when=_gates_file),
        StepDefinition("aspects", verifying.FIRST.verify_aspects, when=_gates_file),
        StepDefinition("settle", verifying.FIRST.settle, when=_gates_file),
        StepDefinition("relationships", verifying.FIRST.verify_index, when=_gates_file),
        StepDefinition("replay", verifying.REPLAY.ingest, when=_gates_file),
        StepDefinition("replay-aspects", verifying.REPLAY.verify_aspects, when=_gates_file),
        StepDefinition("replay-settle", verifying.REPLAY.settle, when=_gates_file),
        StepDefinition("replay-relationships", verifying.REPLAY.verify_index, when=_gates_file),
        StepDefinition("compare", verifying.compare_rounds, when=_gates_file),
        StepDefinition("untouched", verifying.verify_untouched, when=_all(_gates_file, _is_upgrade)),
        StepDefinition("contracts", verifying.verify_contracts, when=lambda run: bool(run.plan.contracts)),
        *STOP_SERVER,
        when=_has_server,
        around=serving.fail_if_server_is_lost,
    ),
)
