"""Report a run to GitHub Actions: a log group for each step, annotations, and the step summary."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from gate.evidence.report import markdown
from gate.evidence.report.console import say
from gate.evidence.report.markdown import code
from gate.evidence.report.provenance import list_provenance
from gate.evidence.report.status_line import status_line_hidden
from gate.evidence.report.wording import (
    MAX_PLACES,
    describe_verdict,
    format_findings,
    group_by_cause,
    group_by_code,
    list_accepted,
    list_lineage_changes,
    summarise_baseline,
    summarise_upgrade,
    summarise_variant,
)
from gate.evidence.target import get_target
from gate.findings import Finding
from gate.result import LineageChange, RunReport, RunResult, StepResult
from gate.step import Observer
from gate.text import plural, printable, shorten

MAX_ANNOTATIONS_PER_SEVERITY = 10  # GitHub drops the rest
_MAX_SHOWN_PER_CODE = 5
_FINDINGS_BYTES = 500_000  # GitHub refuses a summary over 1 MiB
_UPGRADE_ROWS = 100
_ACCEPTED_ROWS = 50
_BEFORE_AND_AFTER = {
    "added": ("absent", "added"),
    "removed": ("there", "removed"),
    "stale": ("there", "**stays**, though no longer emitted"),
}
ALERTS = {"conformant": "TIP", "compatible": "TIP", "rehearsed": "WARNING", "failed": "CAUTION"}
_DATA_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _DATA_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


class GitHubObserver:
    """Wraps another observer, and puts each step's progress in a collapsed log group.

    The step's outcome and findings are printed after the group, where they stay visible.
    """

    def __init__(self, inner: Observer) -> None:
        self._inner = inner
        self._annotator = Annotator()
        self._progress_text = ""

    def started(self, step: StepResult) -> None:
        """Open the step's log group."""
        print_workflow_command("group", printable(step.title))
        self._progress_text = ""
        self._inner.started(step)

    def progress(self, step: StepResult, text: str) -> None:
        """Print the progress text if it has changed."""
        if text != self._progress_text:
            self._progress_text = text
            say(text)
        self._inner.progress(step, text)

    def finished(self, step: StepResult, findings: Sequence[Finding]) -> None:
        """Close the step's log group, and annotate as many of its findings as GitHub will show."""
        print_workflow_command("endgroup")
        self._inner.finished(step, findings)
        self._annotator.annotate(findings, f" in {step.title}")

    def concluded(self, report: RunReport) -> None:
        self._annotator.announce_rest()
        self._inner.concluded(report)


class Annotator:
    """Prints findings as annotations, up to as many as GitHub shows for one step of a job."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def annotate(self, findings: Sequence[Finding], title_suffix: str = "") -> list[Finding]:
        """Annotate the findings that are not allowed, and return those for which there was no room."""
        left_out = []
        for finding in rank_findings(findings):
            self._counts[finding.severity] += 1
            if self._counts[finding.severity] > MAX_ANNOTATIONS_PER_SEVERITY:
                left_out.append(finding)
                continue
            print_workflow_command(
                finding.severity,
                format_findings([finding]),
                title=f"{finding.code}{title_suffix}",
                **locate_annotation(finding),
            )
        return left_out

    def announce_rest(self) -> None:
        """Print a notice that counts the findings for which there was no room, if there are any."""
        limit = MAX_ANNOTATIONS_PER_SEVERITY
        rest = [plural(count - limit, severity) for severity, count in self._counts.items() if count > limit]
        if rest:
            text = f"Not annotated: {' and '.join(rest)}, since GitHub shows {limit} of each. See the log."
            print_workflow_command("notice", text, title="gms-gate")


def rank_findings(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings that are not allowed, in the order in which they deserve limited room.

    Errors come first. Within a severity one finding of each code leads, then one of each further cause,
    so that no flood crowds out another fault.
    """
    firsts, of_other_causes, repeats = [], [], []
    for of_code in group_by_code(finding for finding in findings if not finding.allowed):
        causes = group_by_cause(of_code)
        firsts.append(causes[0][0])
        of_other_causes += [cause[0] for cause in causes[1:]]
        repeats += [finding for cause in causes for finding in cause[1:]]
    return sorted(firsts + of_other_causes + repeats, key=lambda finding: finding.severity != "error")


def locate_annotation(finding: Finding) -> dict[str, str]:
    """Return `file` and `line` for a finding's annotation, or `{}` if its file is not in the checkout.

    GitHub attaches an annotation only to a path relative to the checkout, whichever folder the step runs in.
    """
    with suppress(OSError, ValueError):
        if finding.file and Path(finding.file).is_file():
            checkout = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
            file = Path(finding.file).resolve().relative_to(checkout)
            return {"file": str(file), "line": str(finding.line or 1)}
    return {}


def print_workflow_command(name: str, data: str = "", **properties: str) -> None:
    """Print a GitHub workflow command such as `::error file=a.json::text`, with its values escaped."""
    pairs = (f"{key}={printable(value).translate(_PROPERTY_ESCAPES)}" for key, value in properties.items())
    head = f"{name} {','.join(pairs)}".rstrip()
    line = f"::{head}::{data.translate(_DATA_ESCAPES)}\n".replace("##[", "##\\[")
    encoding = sys.stdout.encoding or "utf-8"
    with status_line_hidden(), suppress(OSError):  # as on the console: a closed log must not stop a teardown
        sys.stdout.write(line.encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()


def render_step_summary(result: RunResult) -> str:
    """Return the Markdown for the job's summary page: verdict, findings, claims, steps and provenance."""
    variants = [
        (
            code(variant.name),
            "passed" if variant.passed else "**did not pass**",
            code(summarise_variant(variant)),
        )
        for variant in result.variants
    ]
    steps = [
        (code(step.title), "not run", "", "")
        if step.status == "not-run"
        else (code(step.title), step.status, f"{step.seconds:.1f} s", code(step.detail))
        for step in result.steps
    ]
    facts = [
        (code(f"{title}: {name}"), code(value))
        for title, rows in list_provenance(result).items()
        for name, value in rows
    ]
    target = get_target(result.stack)
    return markdown.document(
        [
            f"## gms-gate {result.command}: {result.verdict}" + (f" ({target})" if target else ""),
            markdown.alert(ALERTS.get(result.verdict, "NOTE"), describe_verdict(result)),
            markdown.block("\n".join(result.notes)) if result.notes else None,
            markdown.table(("Variant", "Outcome", "Counts"), variants) if variants else None,
            *render_findings(
                result.findings, omitted=result.findings_omitted, see="`report.html` in the evidence"
            ),
            *_render_baseline(result),
            *_render_upgrades(result),
            render_sentences("What this run claims", result.claims),
            render_sentences("What this run does not claim", result.not_claimed),
            markdown.folded("Steps", markdown.table(("Step", "Status", "Time", "Detail"), steps)),
            markdown.folded("Provenance", markdown.table(("Fact", "Value"), facts)),
        ]
    )


def render_step_outputs(result: RunResult) -> str:
    """Return the lines that set a step's outputs: the verdict and, for a stack, its release and platform."""
    target = get_target(result.stack)
    outputs = {
        "verdict": result.verdict,
        "datahub": target and target.release,
        "platform": target and target.platform,
    }
    return "".join(f"{name}={value}\n" for name, value in outputs.items() if value)


def render_findings(findings: Sequence[Finding], *, omitted: int, see: str) -> Iterator[str]:
    """Yield a code block for each group of findings that fits the size limit, then a count of the rest.

    `omitted` counts those that are not in `findings`, and `see` says where the rest can be read.
    Allowed findings are among the rest.
    """
    left_out = omitted + len(findings)
    room = _FINDINGS_BYTES
    for group in group_by_code(finding for finding in findings if not finding.allowed):
        causes = group_by_cause(group)[:_MAX_SHOWN_PER_CODE]
        shown = [finding for cause in causes for finding in cause]
        text = markdown.block(format_findings(shown, MAX_PLACES))
        size = len(text.encode())
        if size <= room:
            room -= size
            left_out -= len(shown)
            yield text
    if left_out:
        yield f"{plural(left_out, 'further finding')} left out here; see {see}."


def _render_baseline(result: RunResult) -> Iterator[str]:
    """Yield Markdown on what the baseline has accepted, if anything."""
    if result.baseline:
        lines = [summarise_baseline(result.baseline), *list_accepted(result.baseline, _ACCEPTED_ROWS)]
        yield "### Accepted by the baseline"
        yield markdown.block("\n".join(map(printable, lines)))


def _render_upgrades(result: RunResult) -> Iterator[str]:
    """Yield Markdown on the lineage that each variant's upgrade changes and the aspects it overwrites."""
    upgrades = {variant.name: variant.upgrade for variant in result.variants if variant.upgrade}
    if upgrades:
        yield "### Upgrade"
    rows = _UPGRADE_ROWS // max(len(upgrades), 1)
    for name, upgrade in upgrades.items():
        yield f"{code(name)}: {summarise_upgrade(upgrade)}."
        if changes := list_lineage_changes([*upgrade.lineage, *upgrade.column_lineage]):
            yield markdown.table(
                ("Upstream", "Downstream", "Before", "After"), map(_render_change_row, changes[:rows])
            )
        if len(changes) > rows:
            yield f"{plural(len(changes) - rows, 'further change')} left out here."
        replaced = [
            (code(entry.entity_type), code(entry.aspect), f"{entry.entities:,}") for entry in upgrade.replaced
        ]
        if replaced:
            yield "People can edit these aspects in DataHub, and this producer replaces them whole:"
            yield markdown.table(("Entity type", "Aspect", "Entities"), replaced)


def _render_change_row(change: LineageChange) -> tuple[str, ...]:
    """Return a table row for a changed lineage edge: its two ends, and its state before and after."""
    ends = (code(shorten(urn, 300)) for urn in (change.upstream, change.downstream))
    return (*ends, *_BEFORE_AND_AFTER[change.state])


def render_sentences(title: str, sentences: Sequence[str]) -> str | None:
    """Return the sentences as a collapsed section, or None if there are none.

    They go in a code block, because a claim may quote a producer's name.
    """
    text = "\n".join(f"- {printable(sentence)}" for sentence in sentences)
    return markdown.folded(title, markdown.block(text)) if sentences else None
