"""Folding changes no verdict, and every view of a run shows what is folded."""

import itertools
from dataclasses import replace

import pytest

from gate.evidence.report.console import ConsoleObserver
from gate.finding_policy import count_with_consequences, fold
from gate.findings import Code, exit_status
from gate.host.redaction import Redactor
from gate.result import StepResult
from gate.run.readback.server_log import explain_missing_aspects
from gate.step import pick_findings_to_show, redact_and_shorten

CAUSE = Code.OVERWRITTEN.finding("the cause", urn="urn:li:tag:a")
EFFECT = Code.BROWSE_PATH_WRONG.finding("the effect").as_consequence_of(CAUSE)
LABELS = {
    "error": {},
    "warning": {"severity": "warning"},
    "allowed": {"severity": "warning", "allowed": True},
}


@pytest.mark.parametrize(("of_cause", "of_effect"), list(itertools.product(LABELS, LABELS)))
def test_only_a_cause_that_is_as_severe_stands_for_its_consequence(of_cause, of_effect):
    findings = [replace(EFFECT, **LABELS[of_effect]), replace(CAUSE, **LABELS[of_cause])]
    folded = fold(findings, 10)
    may_fold = (of_cause, of_effect) in [("error", "error"), ("error", "warning"), ("warning", "warning")]
    assert len(folded) == (1 if may_fold else 2)
    assert exit_status(folded) == exit_status(findings)


def test_a_fault_of_the_machine_is_not_folded_under_the_producers():
    late = Code.WRITE_LATE.finding("late").as_consequence_of(CAUSE)
    assert fold([late, CAUSE], 10) == [late, CAUSE]


def test_consequences_past_the_limit_are_counted():
    (cause,) = fold([CAUSE, *[EFFECT] * 5], 2)
    assert len(cause.consequences) == 2
    assert cause.to_json()["consequences_omitted"] == 3
    assert count_with_consequences([cause]) == 6


def test_a_consequence_is_redacted_too():
    (cause,) = fold([CAUSE, replace(EFFECT, message="see https://me:hunter2@host/")], 10)
    assert "hunter2" not in str(redact_and_shorten(cause, Redactor()).to_json())


def test_the_writes_of_a_lost_batch_are_folded_under_the_rejected_one():
    missing = [(f"urn:li:tag:{name}", "status") for name in "abc"]
    log = "2026-01-01 10:00:00,000 [main] ERROR consumer - MCP Processor Error: status of urn:li:tag:b is bad"
    findings = explain_missing_aspects(missing, log, "2 attempts", drained=True)
    (rejected,) = pick_findings_to_show(list(findings.values()))
    assert rejected.urn == "urn:li:tag:b"
    assert [lost.urn for lost in rejected.consequences] == ["urn:li:tag:a", "urn:li:tag:c"]


@pytest.mark.parametrize("show_allowed", [False, True])
def test_a_run_prints_an_allowed_finding_only_on_request(capsys, show_allowed):
    step = replace(StepResult("check", None), status="passed")
    ConsoleObserver(show_allowed=show_allowed).finished(step, [replace(CAUSE, **LABELS["allowed"])])
    assert ("allowed[overwritten]" in capsys.readouterr().out) == show_allowed
