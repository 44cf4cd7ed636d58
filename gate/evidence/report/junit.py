"""Render a run as JUnit XML."""

from collections.abc import Sequence

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from gate.evidence.report.wording import describe_verdict, explain_verdict, format_findings
from gate.evidence.target import SPECIFIED_TARGET, get_target
from gate.findings import Exit, Finding
from gate.result import Check, RunResult, StepResult, VariantResult
from gate.text import printable


def junit_xml(result: RunResult) -> str:
    """Return junit.xml: a suite for each variant, and a case for each step, contract rule and the verdict."""
    # The command is in every name, so that a dashboard cannot take a rehearsal for a run. So is any release
    # or platform but the specification's, so that the runs of a matrix do not share their tests' names.
    title = f"gms-gate {result.command}"
    target = get_target(result.stack)
    if target and target.platform and target != SPECIFIED_TARGET:
        title += f" ({target})"
    cases: dict[str | None, list[TestCase]] = {None: []}
    for step in result.steps:
        cases.setdefault(step.variant, []).append(_build_step_case(step, result.findings))
    for variant in result.variants:
        rules = [_build_rule_case(check, variant) for check in variant.checks if check.kind == "contract"]
        cases.setdefault(variant.name, []).extend(rules)
    cases[None].append(_build_verdict_case(result))

    report = JUnitXml(title)
    for name, members in cases.items():
        suite = TestSuite(f"{title}: {printable(name)}" if name else title)
        suite.timestamp = result.started_at
        suite.add_property("verdict", result.verdict)
        suite.add_property("server", result.server)
        if target:
            suite.add_property("datahub", target.release)
            suite.add_property("platform", target.platform or "unknown")
        for case in members:
            case.classname = suite.name
        suite.add_testcases(members)
        report.add_testsuite(suite)
    report.update_statistics()  # type: ignore[no-untyped-call]
    text: str = report.tostring().decode()  # type: ignore[no-untyped-call]
    return f"{text}\n"


def _build_step_case(step: StepResult, findings: Sequence[Finding]) -> TestCase:
    """Return the test case for a step, with those of the findings that belong to the step."""
    step_findings = [
        finding for finding in findings if (finding.step, finding.variant) == (step.name, step.variant)
    ]
    case = TestCase(printable(step.name), time=step.seconds)
    if step.status == "not-run":
        case.result = [Skipped("not run")]
    elif step.status != "passed":
        case.result = [_build_failure_or_error(step_findings, step.status)]
    elif step.detail or step_findings:
        case.system_out = f"{printable(step.detail)}\n{format_findings(step_findings)}".strip()
    return case


def _build_rule_case(check: Check, variant: VariantResult) -> TestCase:
    """Return the test case for a contract rule. A rule that is broken but allowed counts as skipped."""
    case = TestCase(printable(f"contract: {check.name} of {check.urn}"), time=0)
    if check.status == "failed":
        case.result = [Skipped("broken, but allowed") if variant.passed else Failure("the rule is broken")]
    elif check.status != "passed":
        case.result = [Skipped(check.status.replace("-", " "))]
    return case


def _build_verdict_case(result: RunResult) -> TestCase:
    """Return a test case that fails whenever the run failed, even if no step did."""
    case = TestCase("verdict", time=0)
    if result.verdict == "failed" or result.exit_status != Exit.PASSED:
        outside_steps = [finding for finding in result.findings if finding.step is None]
        case.result = [_build_failure_or_error(outside_steps, explain_verdict("failed"), result.exit_status)]
    case.system_out = f"{result.verdict}: {describe_verdict(result)}"
    return case


def _build_failure_or_error(
    findings: Sequence[Finding], fallback: str, status: Exit | None = None
) -> Failure | Error:
    """Return a JUnit failure if the producer is at fault, and otherwise a JUnit error.

    The first error among the findings decides, and gives the message. If there is none, `status` decides and
    `fallback` is the message.
    """
    first_error = next((finding for finding in findings if finding.severity == "error"), None)
    if first_error:
        status = first_error.code.status
    kind = Failure if status == Exit.WRONG else Error
    problem = kind(printable(first_error.message), str(first_error.code)) if first_error else kind(fallback)
    problem.text = format_findings(findings)
    return problem
