"""The table of steps, and the runner that takes it."""

import sysconfig
from contextlib import ExitStack
from pathlib import Path

import pytest

from gate.evidence import verdict
from gate.evidence.formats import VERSION
from gate.evidence.report.console import ConsoleObserver
from gate.findings import Code
from gate.host.redaction import Redactor
from gate.host.workspace import Workspace
from gate.run.context import VariantRun, create_run
from gate.run.parts import SlowPart
from gate.run.plan import build_plan
from gate.run.request import RunRequest
from gate.run.runner import Runner, Stage, StepDefinition, VariantStage
from gate.run.table import TABLE
from tests.support.sample import VARIANT


def runner_of(table, command="generate", **flags):
    plan = build_plan(RunRequest(command, **flags))
    run = create_run(plan, Workspace(Path("unused")), Redactor(), ExitStack())
    return Runner(table, run, plan.variants, ConsoleObserver())


@pytest.mark.parametrize("command", ["generate", "rehearse", "run"])
def test_the_verdict_demands_exactly_the_steps_of_the_table(command):
    planned = runner_of(TABLE, command, variant=[VARIANT]).steps
    summary = {"schema_version": VERSION, "command": command, "subject": {"kind": "sample"}, "policy": None}
    variant = {"preload_sha256": [], "previous": [], "edits": []}
    assert {step.name for step in planned if not step.variant} == verdict.required_run_steps(summary)
    assert {step.name for step in planned if step.variant} == verdict.required_variant_steps(summary, variant)


def fine(run, step):
    return run.variant.name if isinstance(run, VariantRun) else None


def wrong(run, step):
    step.report([Code.NO_RECORDS.finding("none")])


def unfit(run, step):
    raise OSError("no")


def statuses(*table):
    runner = runner_of(table)
    runner.take_all_steps()
    return " ".join(f"{step.name}:{step.status}" for step in runner.steps)


def test_a_failure_skips_all_but_the_shielded_steps_of_its_own_stage_and_variant():
    stage = VariantStage(
        StepDefinition("a", wrong),
        StepDefinition("b", fine),
        StepDefinition("c", fine, shielded=True),
    )
    assert statuses(stage, Stage(StepDefinition("d", fine, shielded=True))) == (
        "a:failed b:not-run c:passed a:not-run b:not-run c:not-run d:not-run"
    )


def test_a_failed_teardown_starts_no_further_variant():
    stage = VariantStage(StepDefinition("a", fine), StepDefinition("b", unfit, shielded=True))
    assert statuses(stage) == "a:passed b:failed a:not-run b:not-run"


@pytest.mark.parametrize(("work", "second"), [(wrong, "failed"), (unfit, "not-run")])
def test_a_stage_keeps_going_only_if_the_producer_is_to_blame(work, second):
    stage = VariantStage(StepDefinition("a", work), keep_going=True)
    assert statuses(stage, Stage(StepDefinition("b", fine))) == f"a:failed a:{second} b:not-run"


def test_a_variant_sees_its_own_values_and_the_runs():
    def shared(run, step):
        return "all"

    def reads(run, step):
        seen.append((run[shared], run[fine]))

    seen = []
    per_variant = [VariantStage(StepDefinition(work.__name__, work)) for work in (fine, reads)]
    statuses(Stage(StepDefinition("shared", shared)), *per_variant)
    assert seen == [("all", "with-kafka-instance"), ("all", "without-kafka-instance")]


def test_the_variants_share_the_parts_of_the_run_and_each_has_its_own_initial_files():
    runner = runner_of([])
    first, second = runner.variants
    assert first.toolkit is second.toolkit is runner.run.toolkit
    assert first.producer_environment is second.producer_environment is runner.run.producer_environment
    assert first.compose is second.compose is runner.run.compose
    assert first.initial_files is not second.initial_files


@pytest.mark.parametrize("in_background", [True, False])
def test_a_slow_part_is_computed_once(in_background):
    with ExitStack() as cleanup:
        part = SlowPart(object, cleanup)
        if in_background:
            part.start()
        assert part.get() is part.get()


def test_the_interpreters_configuration_is_loaded_before_a_part_starts_its_thread(monkeypatch):
    events = []
    monkeypatch.setattr(sysconfig, "get_config_vars", lambda: events.append("loaded"))
    with ExitStack() as cleanup:
        part = SlowPart(lambda: events.append("computed"), cleanup)
        part.start()
        part.get()
    assert events == ["loaded", "computed"]


def test_no_allowance_makes_a_step_pass_that_was_cut_short():
    def cut_short(run, step):
        raise Code.OVERWRITTEN.error("raised, not reported")

    runner = runner_of([Stage(StepDefinition("a", cut_short))], allow=[Code.OVERWRITTEN])
    runner.take_all_steps()
    assert [step.status for step in runner.steps] == ["failed"]


@pytest.mark.parametrize("method", ["started", "finished"])
def test_an_observer_that_runs_out_of_memory_fails_the_run_but_stops_no_teardown(monkeypatch, method):
    monkeypatch.setattr(ConsoleObserver, "started", lambda *_: None)
    monkeypatch.setattr(ConsoleObserver, method, lambda *_: bytearray(2**62))
    torn_down = []
    runner = runner_of(
        [
            Stage(
                StepDefinition("a", fine),
                StepDefinition("b", lambda *_: torn_down.append(True), shielded=True),
            )
        ]
    )
    runner.take_all_steps()
    assert torn_down
    assert {finding.code for finding in runner.findings} == {Code.MACHINE_ERROR}
