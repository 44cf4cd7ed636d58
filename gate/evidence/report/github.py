"""GitHub Actions: a fold for each step, annotations for findings, and the step summary."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from gate.evidence.report import markdown
from gate.evidence.report.console import say
from gate.evidence.report.markdown import code
from gate.evidence.report.prose import by_code, explain, meaning
from gate.evidence.report.provenance import provenance
from gate.evidence.report.wording import lineage_changes, tally, upgrade_tally
from gate.findings import Finding
from gate.result import LineageChange, RunReport, RunResult, StepResult
from gate.step import Observer
from gate.text import plural, printable, shorten

ANNOTATIONS_A_SEVERITY = 10  # GitHub drops the rest
_SHOWN_A_CODE = 5
_FINDINGS_BYTES = 500_000  # GitHub refuses a summary over 1 MiB
_UPGRADE_ROWS = 100
_BEFORE_AND_AFTER = {
    "added": ("absent", "added"),
    "removed": ("there", "removed"),
    "stale": ("there", "**stays**, though no longer emitted"),
}
_ALERTS = {"conformant": "TIP", "rehearsed": "WARNING", "failed": "CAUTION"}
_DATA_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _DATA_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


class GitHubObserver:
    """Folds a step's progress away. Its outcome and findings come after the fold, where they stay visible."""

    def __init__(self, inner: Observer) -> None:
        self._inner = inner
        self._annotated: Counter[str] = Counter()
        self._latest = ""

    def started(self, step: StepResult) -> None:
        command("group", printable(step.title))
        self._latest = ""
        self._inner.started(step)

    def progress(self, step: StepResult, text: str) -> None:
        if text != self._latest:
            self._latest = text
            say(text)
        self._inner.progress(step, text)

    def finished(self, step: StepResult, findings: Sequence[Finding]) -> None:
        command("endgroup")
        self._inner.finished(step, findings)
        groups = by_code(findings)
        # One of each code first, so that a flood of one cannot use up the annotations.
        for finding in [group[0] for group in groups] + [rest for group in groups for rest in group[1:]]:
            self._annotated[finding.severity] += 1
            if self._annotated[finding.severity] <= ANNOTATIONS_A_SEVERITY:
                text = explain([finding])
                command(finding.severity, text, title=f"{finding.code} in {step.title}", **anchor(finding))

    def concluded(self, report: RunReport) -> None:
        self._inner.concluded(report)


def anchor(finding: Finding) -> dict[str, str]:
    """GitHub can pin an annotation only to a file of the checkout, whichever folder the step runs in."""
    with suppress(OSError, ValueError):
        if finding.file and Path(finding.file).is_file():
            checkout = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
            file = Path(finding.file).resolve().relative_to(checkout)
            return {"file": str(file), "line": str(finding.line or 1)}
    return {}


def command(name: str, data: str = "", **properties: str) -> None:
    pairs = (f"{key}={printable(value).translate(_PROPERTY_ESCAPES)}" for key, value in properties.items())
    head = f"{name} {','.join(pairs)}".rstrip()
    line = f"::{head}::{data.translate(_DATA_ESCAPES)}\n".replace("##[", "##\\[")
    encoding = sys.stdout.encoding or "utf-8"
    with suppress(OSError):  # as on the console: a closed log must not stop a teardown
        sys.stdout.write(line.encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()


def step_summary(result: RunResult) -> str:
    variants = [
        (code(variant.name), "passed" if variant.passed else "**did not pass**", code(tally(variant)))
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
        for title, rows in provenance(result).items()
        for name, value in rows
    ]
    return markdown.document(
        [
            f"## gms-gate {result.command}: {result.verdict}",
            markdown.alert(_ALERTS.get(result.verdict, "NOTE"), meaning(result)),
            markdown.block("\n".join(result.notes)) if result.notes else None,
            markdown.table(("Variant", "Outcome", "Counts"), variants) if variants else None,
            *_findings(result),
            *_upgrades(result),
            _sentences("What this run claims", result.claims),
            _sentences("What this run does not claim", result.not_claimed),
            markdown.folded("Steps", markdown.table(("Step", "Status", "Time", "Detail"), steps)),
            markdown.folded("Provenance", markdown.table(("Fact", "Value"), facts)),
        ]
    )


def _findings(result: RunResult) -> Iterator[str]:
    left_out, room = result.findings_omitted + len(result.findings), _FINDINGS_BYTES
    for group in by_code(result.findings):
        shown = group[:_SHOWN_A_CODE]
        text = markdown.block(explain(shown))
        if (size := len(text.encode())) <= room:
            room, left_out = room - size, left_out - len(shown)
            yield text
    if left_out:
        yield f"{plural(left_out, 'further finding')} left out here; see `report.html` in the evidence."


def _upgrades(result: RunResult) -> Iterator[str]:
    upgrades = {variant.name: variant.upgrade for variant in result.variants if variant.upgrade}
    if upgrades:
        yield "### Upgrade"
    rows = _UPGRADE_ROWS // max(len(upgrades), 1)
    for name, upgrade in upgrades.items():
        yield f"{code(name)}: {upgrade_tally(upgrade)}."
        if changes := lineage_changes(upgrade):
            yield markdown.table(("Upstream", "Downstream", "Before", "After"), map(_change, changes[:rows]))
        if len(changes) > rows:
            yield f"{plural(len(changes) - rows, 'further change')} left out here."
        if replaced := [
            (code(each.entity_type), code(each.aspect), f"{each.entities:,}") for each in upgrade.replaced
        ]:
            yield "People can edit these aspects in DataHub, and this producer replaces them whole:"
            yield markdown.table(("Entity type", "Aspect", "Entities"), replaced)


def _change(change: LineageChange) -> tuple[str, ...]:
    ends = (code(shorten(urn, 300)) for urn in (change.upstream, change.downstream))
    return (*ends, *_BEFORE_AND_AFTER[change.state])


def _sentences(title: str, sentences: Sequence[str]) -> str | None:
    """A claim may quote a producer's name."""
    text = "\n".join(f"- {printable(sentence)}" for sentence in sentences)
    return markdown.folded(title, markdown.block(text)) if sentences else None
