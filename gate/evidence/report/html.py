"""Render report.html, a single file that runs no script and loads nothing."""

import base64
import functools
import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile

import jinja2
from markupsafe import Markup

from gate.evidence.report import wording
from gate.evidence.report.drawing import MAX_FITTED_WIDTH, Drawing, draw, draw_upgrade
from gate.evidence.report.neighbourhood import EdgeSelection, is_highlighted, select_edges
from gate.evidence.report.provenance import SERVER_DESCRIPTIONS, list_provenance
from gate.evidence.target import get_target
from gate.findings import Finding
from gate.result import Check, EdgeResult, RunResult, StepResult, VariantResult
from gate.text import plural, printable, shorten

MAX_ROWS = 200
# Findings with these prefixes compare an emitted value with a stored one.
_STORED_CODES = ("aspect-", "edge-", "point-", "relationship-", "replay-")
_SIMPLE_URN = re.compile(r"urn:li:\w+:[\w-]+")
_MAX_NAMES = 3  # for one finding
_WORST_FIRST = ("failed", "not-measured", "not-run", "passed")


@dataclass(frozen=True)
class _VariantView:
    """Holds what templates/variant.html shows for one variant."""

    result: VariantResult
    states: Counter[tuple[str, str]]  # the number of edges, by their state and what judged it
    status: str
    outcome: str  # such as "failed at ingest"
    errors: list[str]  # the distinct codes of its errors
    selection: EdgeSelection
    drawing: Drawing | None
    edges: list[EdgeResult]  # the highlighted ones first
    checks: list[Check]  # the worst first
    finding_urns: dict[str, None]  # the URNs of its findings, as an ordered set


@functools.cache
def load_templates() -> jinja2.Environment:
    """Return the Jinja environment with every template compiled, which takes far longer than rendering."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gate.evidence.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "plural": plural,
        "shorten": shorten,
        "duration": _format_duration,
        "count": "{:,}".format,
    }
    environment.globals |= {
        "wording": wording,
        "split_differences": _split_differences,
        "list_names": _list_names,
        "draw_upgrade": draw_upgrade,
        "MAX_ROWS": MAX_ROWS,
        "MAX_FITTED_WIDTH": MAX_FITTED_WIDTH,
    }
    for name in environment.list_templates():
        environment.get_template(name)
    return environment


def report_html(result: RunResult) -> str:
    """Return the HTML page for a run's result."""
    environment = load_templates()
    style = environment.get_template("report.css").render()
    groups = wording.group_by_cause(result.findings)
    return environment.get_template("report.html").render(
        result=result,
        meaning=wording.explain_result(result),
        target=get_target(result.stack),
        server=SERVER_DESCRIPTIONS[result.server],
        groups=groups,
        finding_counts=_count_findings(groups, result.findings_omitted),
        variants=[_build_variant_view(variant, result) for variant in result.variants],
        span=max([result.seconds, 0.001, *(step.started + step.seconds for step in result.steps)]),
        provenance=list_provenance(result),
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )


def _build_variant_view(variant: VariantResult, result: RunResult) -> _VariantView:
    """Build a variant's part of the HTML report: its lineage graph, and sorted edges and checks."""
    findings = (finding for cause in result.findings for finding in (cause, *cause.consequences))
    finding_urns = dict.fromkeys(
        finding.urn for finding in findings if finding.urn and finding.variant in (variant.name, None)
    )
    own_findings = (finding for finding in result.findings if finding.variant == variant.name)
    errors = [finding for finding in own_findings if finding.severity == "error"]
    selection = select_edges(variant.edges, finding_urns)
    return _VariantView(
        variant,
        Counter((edge.state, edge.judged_by) for edge in variant.edges),
        *_describe_outcome(variant, result.steps),
        list(dict.fromkeys(str(finding.code) for finding in errors)),
        selection,
        draw(selection.edges, variant.names) if selection.edges else None,
        sorted(variant.edges, key=lambda edge: (not is_highlighted(edge), edge.state == "verified")),
        sorted(variant.checks, key=lambda check: _WORST_FIRST.index(check.status)),
        finding_urns,
    )


def _count_findings(groups: Iterable[list[Finding]], omitted: int) -> str:
    """Count the findings that the page lists, in words such as "2 errors, 1 warning"."""
    labels = Counter(finding.label for group in groups for finding in group)
    counts = [plural(labels[label], label) for label in ("error", "warning") if labels[label]]
    if labels["allowed"]:
        counts.append(f"{labels['allowed']:,} allowed")
    if omitted:
        counts.append(f"{omitted:,} more left out")
    return ", ".join(counts)


def _describe_outcome(variant: VariantResult, steps: Iterable[StepResult]) -> tuple[str, str]:
    """Return a variant's status, and the words for it, which name the step at which it stopped."""
    if variant.passed:
        return "passed", "passed"
    for step in steps:
        if step.variant == variant.name and step.status in ("failed", "interrupted"):
            return step.status, f"{step.status} at {step.name}"
    return "not-run", "did not finish"


def _list_names(finding: Finding, variants: Iterable[VariantResult]) -> list[tuple[str, str]]:
    """Return the URN and the name of the first few containers and the like that a finding mentions."""
    text = " ".join(filter(None, (finding.message, finding.expected, finding.observed)))
    mentioned = dict.fromkeys([finding.urn or "", *_SIMPLE_URN.findall(text)])
    names = next((variant.names for variant in variants if variant.name == finding.variant), {})
    return [(urn, names[urn]) for urn in mentioned if urn in names][:_MAX_NAMES]


def _split_differences(finding: Finding) -> list[tuple[str, tuple[str, str, str]]]:
    """Split a finding's expected and observed values so that the page can mark what differs.

    Each value is returned with its title, in three parts: the common start, the difference, and the common
    end.
    """
    observed = "Stored" if str(finding.code).startswith(_STORED_CODES) else "Observed"
    sides = {"Expected": finding.expected, observed: finding.observed}
    texts = {title: text for title, text in sides.items() if text is not None}
    start = _common_prefix_length(texts.values())
    end = _common_prefix_length(text[start:][::-1] for text in texts.values())
    if start + end < 4:  # so little in common is chance, and marking the rest would say nothing
        return [(title, (text, "", "")) for title, text in texts.items()]
    return [
        (title, (text[:start], text[start : len(text) - end], text[len(text) - end :]))
        for title, text in texts.items()
    ]


def _common_prefix_length(texts: Iterable[str]) -> int:
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))))


def _format_duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest:02} s"
