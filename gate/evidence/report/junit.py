"""JUnit XML: a suite for each variant, a case for each step and contract rule, and one for the verdict."""

from collections.abc import Sequence

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from gate.evidence.report.prose import explain, meaning
from gate.findings import Exit, Finding
from gate.result import MEANINGS, Check, RunResult, StepResult, VariantResult
from gate.text import printable


def junit_xml(result: RunResult) -> str:
    # The command is in every name, so that a dashboard cannot take a rehearsal for a run.
    title = f"gms-gate {result.command}"
    cases: dict[str | None, list[TestCase]] = {None: []}
    for step in result.steps:
        cases.setdefault(step.variant, []).append(_step_case(step, result.findings))
    for variant in result.variants:
        rules = [_rule_case(check, variant) for check in variant.checks if check.kind == "contract"]
        cases.setdefault(variant.name, []).extend(rules)
    cases[None].append(_verdict_case(result))

    report = JUnitXml(title)
    for name, members in cases.items():
        suite = TestSuite(f"{title}: {printable(name)}" if name else title)
        suite.timestamp = result.started_at
        suite.add_property("verdict", result.verdict)
        suite.add_property("server", result.server)
        for case in members:
            case.classname = suite.name
        suite.add_testcases(members)
        report.add_testsuite(suite)
    report.update_statistics()  # type: ignore[no-untyped-call]
    text: str = report.tostring().decode()  # type: ignore[no-untyped-call]
    return f"{text}\n"


def _step_case(step: StepResult, findings: Sequence[Finding]) -> TestCase:
    own = [finding for finding in findings if (finding.step, finding.variant) == (step.name, step.variant)]
    case = TestCase(printable(step.name), time=step.seconds)
    if step.status == "not-run":
        case.result = [Skipped("not run")]
    elif step.status != "passed":
        case.result = [_problem(own, step.status)]
    elif step.detail or own:
        case.system_out = f"{printable(step.detail)}\n{explain(own)}".strip()
    return case


def _rule_case(check: Check, variant: VariantResult) -> TestCase:
    case = TestCase(printable(f"contract: {check.name} of {check.urn}"), time=0)
    if check.status == "failed":
        case.result = [Skipped("broken, but allowed") if variant.passed else Failure("the rule is broken")]
    elif check.status != "passed":
        case.result = [Skipped(check.status.replace("-", " "))]
    return case


def _verdict_case(result: RunResult) -> TestCase:
    """Red whenever the run failed, even if no step did."""
    case = TestCase("verdict", time=0)
    if result.verdict == "failed" or result.exit_status != Exit.PASSED:
        outside_steps = [finding for finding in result.findings if finding.step is None]
        case.result = [_problem(outside_steps, MEANINGS["failed"], result.exit_status)]
    case.system_out = f"{result.verdict}: {meaning(result)}"
    return case


def _problem(findings: Sequence[Finding], fallback: str, status: Exit | None = None) -> Failure | Error:
    """A failure is the producer's fault; an error says nothing about the producer."""
    first = next((finding for finding in findings if finding.severity == "error"), None)
    kind = Failure if (first.code.status if first else status) == Exit.WRONG else Error
    problem = kind(printable(first.message), str(first.code)) if first else kind(fallback)
    problem.text = explain(findings)
    return problem
