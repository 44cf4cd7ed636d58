"""Turn findings, verdicts and counts into the plain text that every view shares."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from gate.findings import Code, Exit, Finding
from gate.text import plural, printable, shorten

if TYPE_CHECKING:  # `check` does not need these, and must start quickly
    from gate.evidence.target import Target
    from gate.result import BaselineFacts, Change, LineageChange, RunResult, Upgrade, VariantResult, Verdict

MAX_PLACES = 3  # where room is short, the places that are listed of a mistake beside its first
# With these codes the fault lies in a URN or a name, whichever aspect and field it stands in.
_CODES_OF_NAMES = {
    Code.COLUMN_NOT_IN_SCHEMA,
    Code.COLUMN_WITHOUT_TABLE_EDGE,
    Code.NEAR_MISS_TARGET,
    Code.PROPERTY_UNDEFINED,
    Code.URN_INVALID,
    Code.URN_PREFIXED_TWICE,
}
_ARRAY_INDEX = re.compile(r"\[\d+\]")
_URN_OR_NUMBER = re.compile(r"urn:li:\S+|\d[\d,.]*| \(as in .*")
_QUOTED_NAME = re.compile(r"`[^`]*`")
_CHANGES_WORST_FIRST: tuple[Change, ...] = ("stale", "removed", "added")
_VERDICT_MEANINGS = {
    "conformant": "Every variant passed on the official DataHub v1.7.0 images of the reviewed lock.",
    "partial": "The selected variants passed on the official images; the others did not run here.",
    "rehearsed": "Everything passed against a stand-in. Nothing is proven about DataHub itself.",
    "generated": "The files passed every offline check. No server was involved.",
    "failed": "The gate did not pass. Nothing is proven.",
}
_EXIT_CAUSES = {
    Exit.USAGE: "The invocation or the profile is wrong.",
    Exit.UNFIT: "The machine or the stack was unfit.",
    Exit.RESIDUE: "Teardown is not proven: something may be left on the machine.",
    Exit.SIGINT: "The run was interrupted.",
    Exit.SIGTERM: "The run was interrupted.",
}


# Findings


def group_by_code(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Group findings by code and label.

    Groups of errors come first. Otherwise the findings keep their order.
    """
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.label, finding.code), []).append(finding)
    return sorted(groups.values(), key=lambda group: group[0].severity != "error")


def group_by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Group the findings that repeat one mistake in several places, and so share one piece of advice.

    The order is that of `group_by_code`, and within a code the groups with the same advice are adjacent.
    """
    ordered: list[list[Finding]] = []
    for of_code in group_by_code(findings):
        by_advice: dict[str | None, dict[object, list[Finding]]] = {}
        for finding in of_code:
            groups = by_advice.setdefault(finding.advice, {})
            groups.setdefault((finding.output, _identify_mistake(finding)), []).append(finding)
        for groups in by_advice.values():
            ordered += groups.values()
    return ordered


def _identify_mistake(finding: Finding) -> object:
    """Return what findings of one code and cure have in common if one line of a producer causes them all."""
    if finding.urn is None and finding.record is None:  # it has no place in the metadata to be listed by
        return finding.message, finding.file, finding.path, finding.expected, finding.observed
    if finding.code is Code.OVERWRITTEN:  # its path is only that of the first lost value
        return finding.aspect if finding.severity == "error" else None
    if finding.path and finding.code not in _CODES_OF_NAMES:
        return finding.aspect, _ARRAY_INDEX.sub("", finding.path)
    wording = _URN_OR_NUMBER.sub("", finding.message.partition(". ")[0])
    return _QUOTED_NAME.sub("", wording) if finding.code in _CODES_OF_NAMES else wording


def describe_consequences(*findings: Finding) -> str | None:
    """Return how many findings of which codes are folded under these, or None if there are none."""
    codes = Counter(str(folded.code) for finding in findings for folded in finding.consequences)
    count = codes.total() + sum(finding.consequences_omitted for finding in findings)
    if not count:
        return None
    return f"{plural(count, 'more finding')} of {', '.join(codes)}"


def describe_allowed(findings: Iterable[Finding]) -> str | None:
    """Return how many of the findings are allowed, for each code, or None if none is."""
    codes = Counter(finding.code for finding in findings if finding.allowed)
    return ", ".join(f"{count:,} {code}" for code, count in codes.items()) or None


def list_location(finding: Finding) -> list[tuple[str, str]]:
    """Return the names and values that say where a finding is, from its variant down to its JSON path."""
    file = f"{finding.file}:{finding.line}" if finding.file and finding.line else finding.file
    parts = {
        "variant": finding.variant,
        "step": finding.step,
        "file": file,
        "record": finding.record,
        "urn": finding.urn,
        "aspect": finding.aspect,
        "path": finding.path,
    }
    return [(name, str(value)) for name, value in parts.items() if value is not None]


def list_output_lines(finding: Finding) -> list[str]:
    """Return the lines that a finding quotes from another program, with control characters escaped."""
    return [printable(line.expandtabs(4)) for line in (finding.output or "").splitlines()]


def render_cause(group: Sequence[Finding], max_places: int | None = None) -> Iterator[tuple[str, str]]:
    """Yield the lines that show one group of `group_by_cause`, each as a prefix and the rest of the line.

    The first finding is shown in full, from its heading on, and up to `max_places` others get a line each.
    The prefix is always the gate's own text, so no line can start with text from a producer or a server.
    """
    first, *repeats = group
    yield f"{first.label}[{first.code}]", f": {printable(first.message)}"
    details = [*list_location(first), ("expected", first.expected), ("observed", first.observed)]
    for name, value in details:
        if value is not None:
            yield f"  {name:>8}  ", printable(value)
    for line in list_output_lines(first):
        yield "         |  ", line
    if repeats:
        listed = repeats[:max_places]
        yield "      also  ", f"{len(repeats):,} more like it{':' if listed == repeats else ', such as:'}"
        for repeat in listed:
            yield "         -  ", printable(_describe_repeat(repeat, first))
    if consequences := describe_consequences(*group):
        yield "  leads to  ", consequences


def _describe_repeat(repeat: Finding, first: Finding) -> str:
    """Return one line that says where a mistake recurs, and what is different there."""
    known = set(list_location(first))
    parts = []
    for name, value in list_location(repeat):
        if (name, value) in known or (name == "record" and repeat.line):
            continue
        if name == "file" and repeat.file == first.file:
            parts.append(f"line {repeat.line}")
        else:
            parts.append(f"record {value}" if name == "record" else value)
    if repeat.code is Code.OVERWRITTEN and parts:  # its values are long, and the place says enough
        return "  ".join(parts)
    if repeat.expected != first.expected and repeat.expected:
        parts.append(f"expected {shorten(repeat.expected, 160)}")
    if repeat.observed != first.observed and repeat.observed:
        parts.append(f"observed {shorten(repeat.observed, 160)}")
    first_sentence = repeat.message.partition(". ")[0]
    if first_sentence != first.message.partition(". ")[0] and not (repeat.expected or repeat.observed):
        parts.append(shorten(first_sentence, 300))
    return "  ".join(parts) or "the same place"


def format_findings(findings: Iterable[Finding], max_places: int | None = None) -> str:
    """Return all the findings as plain text: a paragraph for each cause, which ends in its advice."""
    paragraphs = []
    for group in group_by_cause(findings):
        lines = [prefix + rest for prefix, rest in render_cause(group, max_places)]
        if group[0].advice:
            lines.append(f"next: {printable(group[0].advice)}")
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)


# Verdicts


def list_caveats(result: RunResult) -> list[str]:
    """Return the sentences to show beside a verdict: any cause of failure that is not the producer's fault.

    Examples are an unfit machine and an interruption. A caveat about what was tested, such as the sample
    producer, is added too.
    """
    caveats = []
    if result.exit_status in _EXIT_CAUSES:
        caveats.append(_EXIT_CAUSES[result.exit_status])
    if result.subject and result.subject.caveat:
        caveats.append(result.subject.caveat)
    return caveats


def explain_verdict(verdict: Verdict, targets: Sequence[Target] = (), *, every_variant: bool = True) -> str:
    """Return what a verdict means. `targets` are the releases and platforms of the stacks that were run."""
    where = ", ".join(map(str, targets))
    if verdict == "compatible" and every_variant:
        return f"Every variant passed on the official images of {where}."
    if verdict == "compatible":
        return f"The selected variants passed on the official images of {where}; the others did not run here."
    if verdict == "rehearsed" and targets:
        return (
            f"Everything passed on images locked as {where}, but not shown to be the official ones."
            " Nothing is proven about DataHub itself."
        )
    return _VERDICT_MEANINGS[verdict]


def explain_result(result: RunResult) -> str:
    """Return what a run's verdict means."""
    from gate.evidence.target import get_target  # `check` does not need it, and must start quickly

    target = get_target(result.stack)
    every_variant = result.profile is not None and len(result.variants) == len(result.profile.variants)
    return explain_verdict(result.verdict, [target] if target else [], every_variant=every_variant)


def describe_verdict(result: RunResult) -> str:
    """Return what the run's verdict means, followed by its caveats."""
    return " ".join([explain_result(result), *list_caveats(result)])


# Counts


def summarise_variant(variant: VariantResult) -> str:
    """Return one line that counts what was written and read back for a variant."""
    written = plural(variant.records, "proposal")
    if variant.push and variant.push.writes and not variant.push.wrote_file:
        counts = " and ".join(f"{count:,}" for count in variant.push.writes)
        written = f"{counts} {'write' if counts == '1' else 'writes'} pushed by the producer itself"
        if variant.unverified:
            unverified_aspects = plural(variant.push.unverified_aspects, "aspect")
            written += (
                f", {plural(variant.push.unverified_writes, 'request')} and {unverified_aspects} not verified"
            )
    elif not variant.written:
        if variant.records:
            return written
        return "not checked" if variant.artifact_sha256 else "not generated"
    elif variant.written == [variant.records] * 2:
        written += " written twice"
    else:
        counts = " and ".join(f"{count:,}" for count in variant.written)
        written += f", {counts} written"
    if variant.snapshot_sha256 is None:
        return written
    aspects = plural(variant.aspects, "aspect")
    if variant.points:
        aspects += f", {plural(variant.points, 'timeseries point')}"
    types = ", ".join(f"{count:,} {name}" for name, count in sorted(variant.relationship_types.items()))
    edges = plural(variant.relationships, "edge") + (f" ({types})" if types else "")
    return f"{written}; {aspects} and {edges} read back"


def summarise_baseline(baseline: BaselineFacts) -> str:
    """Return a sentence that counts what a baseline has accepted, and the writes that were not sent."""
    from gate.evidence.policy import count_accepted  # `check` does not need it, and must start quickly

    text = f"{baseline.name} accepted {count_accepted(map(vars, baseline.accepted))}"
    if baseline.left_out:
        text += f"; {plural(baseline.left_out, 'write')} that would be refused not sent"
    return f"{text}."


def list_accepted(baseline: BaselineFacts, limit: int) -> list[str]:
    """Return a line for each of the first places at which a baseline has accepted something."""
    lines = []
    for entry in baseline.accepted[:limit]:
        place = " ".join(filter(None, (entry.code, entry.urn, entry.aspect, entry.path)))
        place = shorten(place, 600)
        times = f" ({entry.count:,} times)" if entry.count > 1 else ""
        lines.append(f"{entry.variant}: {place}{times}" if entry.variant else place + times)
    if more := len(baseline.accepted) - len(lines):
        lines.append(f"and {more:,} more, which summary.json lists")
    return lines


def summarise_upgrade(upgrade: Upgrade) -> str:
    """Return one line that counts the lineage edges before and after an upgrade, and each kind of change.

    The edges between columns are counted apart, if there are any.
    """
    summary = _count_changes(upgrade.lineage, "lineage edge")
    if upgrade.column_lineage:
        summary += f"; {_count_changes(upgrade.column_lineage, 'column edge')}"
    return summary


def _count_changes(edges: Iterable[LineageChange], noun: str) -> str:
    """Count some edges before and after an upgrade, and each kind of change to them."""
    states = Counter(change.state for change in edges)
    before = states.total() - states["added"]
    after = states.total() - states["removed"]
    totals = f"{plural(before, noun)} before and {after:,} after"
    changes = ", ".join(f"{states[state]:,} {state}" for state in _CHANGES_WORST_FIRST if states[state])
    return f"{totals}: {changes}" if changes else totals


def list_lineage_changes(edges: Sequence[LineageChange]) -> list[LineageChange]:
    """Return those edges that an upgrade changes: the stale ones, then the removed, then the added."""
    return [change for state in _CHANGES_WORST_FIRST for change in edges if change.state == state]
