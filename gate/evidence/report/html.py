"""report.html: one file that needs no script and may load nothing."""

import base64
import functools
import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile

import jinja2
from markupsafe import Markup

from gate.evidence.report import prose
from gate.evidence.report.drawing import FITS, Drawing, draw
from gate.evidence.report.neighbourhood import Neighbourhood, neighbourhood, stands_out
from gate.evidence.report.provenance import SERVERS, provenance
from gate.evidence.report.upgrade import before_and_after
from gate.evidence.report.wording import lineage_changes, place, tally, upgrade_tally
from gate.findings import Finding
from gate.result import MEANINGS, Check, EdgeResult, RunResult, VariantResult
from gate.text import plural, printable, shorten

MAX_ROWS = 200
_STORED_CODES = ("aspect-", "edge-", "point-", "relationship-", "replay-")
_WORST_FIRST = ("failed", "not-measured", "not-run", "passed")


@dataclass(frozen=True)
class _VariantView:
    result: VariantResult
    states: Counter[str]
    near: Neighbourhood
    drawing: Drawing | None
    edges: list[EdgeResult]  # the faults first
    checks: list[Check]  # the worst first
    named: dict[str, None]  # the URNs of its findings, in order


@functools.cache
def templates() -> jinja2.Environment:
    """All compiled, which takes far longer than to fill them in."""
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
        "duration": _duration,
        "count": "{:,}".format,
    }
    environment.globals |= {"prose": prose, "place": place, "tally": tally, "contrast": _contrast}
    environment.globals |= {"MAX_ROWS": MAX_ROWS, "FITS": FITS, "before_and_after": before_and_after}
    environment.globals |= {"lineage_changes": lineage_changes, "upgrade_tally": upgrade_tally}
    for name in environment.list_templates():
        environment.get_template(name)
    return environment


def report_html(result: RunResult) -> str:
    environment = templates()
    style = environment.get_template("report.css").render()
    return environment.get_template("report.html").render(
        result=result,
        meaning=MEANINGS[result.verdict],
        server=SERVERS[result.server],
        groups=prose.by_code(result.findings),
        variants=[_variant_view(variant, result.findings) for variant in result.variants],
        span=max([result.seconds, 0.001, *(step.started + step.seconds for step in result.steps)]),
        provenance=provenance(result),
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )


def _variant_view(variant: VariantResult, findings: list[Finding]) -> _VariantView:
    named = dict.fromkeys(f.urn for f in findings if f.urn and f.variant in (variant.name, None))
    near = neighbourhood(variant.edges, named)
    return _VariantView(
        variant,
        Counter(edge.state for edge in variant.edges),
        near,
        draw(near.edges) if near.edges else None,
        sorted(variant.edges, key=lambda edge: (not stands_out(edge), edge.state == "verified")),
        sorted(variant.checks, key=lambda check: _WORST_FIRST.index(check.status)),
        named,
    )


def _contrast(finding: Finding) -> list[tuple[str, tuple[str, str, str]]]:
    """Expected and observed, each in three parts: a shared start, what differs, and a shared end."""
    observed = "Stored" if str(finding.code).startswith(_STORED_CODES) else "Observed"
    sides = {"Expected": finding.expected, observed: finding.observed}
    texts = {title: text for title, text in sides.items() if text is not None}
    start = _shared_length(texts.values())
    end = _shared_length(text[start:][::-1] for text in texts.values())
    if start + end < 4:  # so little in common is chance, and marking the rest would say nothing
        return [(title, (text, "", "")) for title, text in texts.items()]
    return [
        (title, (text[:start], text[start : len(text) - end], text[len(text) - end :]))
        for title, text in texts.items()
    ]


def _shared_length(texts: Iterable[str]) -> int:
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))))


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 59.95 else "{} min {:02} s".format(*divmod(round(seconds), 60))
