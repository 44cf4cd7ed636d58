"""Defines the entry by which a baseline knows a finding, and matches findings to entries."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from gate.findings import Code, Exit, Finding, Place
from gate.host.redaction import Redactor
from gate.text import plural, value_sha256

# Stands in place of a code, in the entry of a sound write that DataHub loses with a faulty one of its batch.
BYSTANDER = "lost-with-batch"

_ARRAY_INDEX = re.compile(r"\[\d+\]")
_LAST_NAME = re.compile(r"([^.\[\]/\"']+)[\"'\]]*(?:\[\d+\])*$")
_POSITION = re.compile(r"\b(records?|line|column) [\d,]*\d")
_OF_SEVERAL_RECORDS = re.compile(r"\(here and in [\d,]+ more records?\)$")
_HINT = re.compile(r"; did you mean .*")
# Each of these has one cause, so its code and its place say all that its message does.
_KNOWN_BY_PLACE = {
    Code.UNKNOWN_ENTITY_TYPE,
    Code.UNKNOWN_ASPECT,
    Code.ASPECT_NOT_OF_ENTITY,
    Code.MISSING_FIELD,
    Code.RUN_WITHOUT_PARENT,
    Code.ENTITY_LEFT_BEHIND,
}
_NEVER_WARNINGS = {Code.UNKNOWN_FIELD, Code.WRONG_TYPE}
_redact = Redactor()


class Entry(NamedTuple):
    """What identifies a finding. It has no position, array index, time or run id, as these move."""

    code: str
    urn: str
    aspect: str
    path: str
    digest: str  # of the values, which may be long or confidential
    severity: str = ""  # An entry of format 1 has none: its digest covers the severity.

    @classmethod
    def from_finding(cls, finding: Finding) -> "Entry":
        """Return a finding's entry. Stored baselines depend on every detail of this.

        The digest covers every value that the finding is about. Only a finding without any is known by the
        first sentence of its message, which names the cause.
        """
        from gate.checks.lint.clock_values import mask_text  # A check without a baseline starts sooner.

        code = str(finding.code)
        if _OF_SEVERAL_RECORDS.search(finding.message):  # It is placed at whichever record comes first.
            return cls(code, "", "", "", _digest([finding.message]), finding.severity)
        own = finding.aspect, finding.path, finding.expected, finding.observed
        places = sorted((_mask_place(finding.code, place) for place in (own, *finding.further)), key=repr)
        facts: list[Any] = list(places)
        if not (finding.expected or finding.observed or finding.code in _KNOWN_BY_PLACE):
            facts.append(mask_text(_HINT.sub("", _get_first_sentence(finding))))
        aspect, path, *_ = places[0]
        urn = mask_text(_redact(finding.urn or ""))
        return cls(code, urn, aspect, path, _digest(facts), finding.severity)

    @classmethod
    def in_format_1(cls, finding: Finding) -> "Entry":
        """Return the entry that a baseline of format 1 has for a finding. This must never change."""
        if _OF_SEVERAL_RECORDS.search(finding.message):
            return cls(str(finding.code), "", "", "", _digest([finding.message]))
        values = [finding.expected, finding.observed]
        if not any(values):
            values = [_get_first_sentence(finding)]
        if finding.severity == "warning":
            values.append("warning")
        urn = _redact(finding.urn or "")
        path = _ARRAY_INDEX.sub("[*]", finding.path or "")
        return cls(str(finding.code), urn, finding.aspect or "", path, _digest(values))

    @property
    def is_of_format_1(self) -> bool:
        """Return whether a release that knew only format 1 wrote this entry."""
        return not self.severity


Entries = Counter[Entry]


class Match(NamedTuple):
    """The outcome of matching findings to entries."""

    outcomes: list[Finding | None]  # for each finding, None if it is accepted, or else what to report
    unused: Entries

    @property
    def new(self) -> list[Finding]:
        """Return the findings that are not accepted."""
        return [finding for finding in self.outcomes if finding]


def entries_for(findings: Iterable[Finding]) -> Entries:
    """Return the entries that accept these findings, and the loss of the writes that go with them.

    Only faults of the metadata get one. A path that cannot be read is never accepted: nothing was checked.
    """
    faults = [finding for finding in findings if finding.code.status is Exit.WRONG]
    return Counter(map(Entry.from_finding, faults)) + _count_bystanders(faults)


def count_findings(entries: Entries) -> int:
    """Return how many findings the entries accept."""
    return sum(count for entry, count in entries.items() if entry.code != BYSTANDER)


def match_findings(findings: Sequence[Finding], entries: Entries) -> Match:
    """Match findings to the entries that accept them. An entry accepts only as many as its count.

    An entry for an error also accepts the same finding as a warning, but never the reverse.
    """
    outcomes: list[Finding | None] = list(findings)
    if not entries:
        return Match(outcomes, Counter())
    unused = entries.copy()

    def accept(list_candidates: Callable[[Finding], Iterable[Entry]]) -> None:
        for index, finding in enumerate(outcomes):
            if finding is None:
                continue
            if entry := next((entry for entry in list_candidates(finding) if unused[entry] > 0), None):
                unused[entry] -= 1
                outcomes[index] = None

    # Each pass is less strict than the last, and so must not take an entry that another finding has exactly.
    accept(lambda finding: [Entry.from_finding(finding)])
    accept(lambda finding: map(Entry.from_finding, _as_error(finding)))
    with_new_bystanders = _report_new_bystanders(findings, outcomes, entries)
    if old_entries := [entry for entry in entries if entry.is_of_format_1]:
        accept(lambda finding: [Entry.in_format_1(finding)])
        accept(lambda finding: map(Entry.in_format_1, _as_error(finding)))
        accept(_list_entries_under_former_code)
        accept(_index_by_place(old_entries))
    for index, finding in with_new_bystanders.items():
        outcomes[index] = finding
    return Match(outcomes, +unused)  # The plus sign drops the counts of zero.


def _as_error(finding: Finding) -> list[Finding]:
    """Return a list with a warning as an error, or an empty list for an error."""
    return [replace(finding, severity="error")] if finding.severity == "warning" else []


def _list_entries_under_former_code(finding: Finding) -> list[Entry]:
    """Return the entries of format 1 from when this finding had another code."""
    if finding.code is not Code.KEY_CONTRADICTS_URN:
        return []
    return [Entry.in_format_1(replace(finding, code=Code.VALUE_LOST))]


def _index_by_place(old_entries: Iterable[Entry]) -> Callable[[Finding], Sequence[Entry]]:
    """Return a function that gives the entries of format 1 which accept a finding whatever their digest.

    Such a digest cannot be undone, and may cover a time or a hint that has changed since. So the code and the
    place decide for a finding whose only values are times, and for one that has only one cause.
    """
    from gate.checks.lint.clock_values import is_mask, mask_text

    by_place: dict[tuple[str, ...], list[Entry]] = {}
    for entry in old_entries:
        by_place.setdefault((entry.code, mask_text(entry.urn), entry.aspect, entry.path), []).append(entry)

    def find(finding: Finding) -> Sequence[Entry]:
        entry = Entry.in_format_1(finding)
        same_place = by_place.get((entry.code, mask_text(entry.urn), entry.aspect, entry.path), ())
        place = finding.aspect, finding.path, finding.expected, finding.observed
        _, _, *values = _mask_place(finding.code, place)
        given = [value for value in values if value is not None]
        has_only_times = bool(given) and all(map(is_mask, given))
        is_no_worse = finding.severity == "warning" or finding.code in _NEVER_WARNINGS
        if (has_only_times and is_no_worse) or (finding.code in _KNOWN_BY_PLACE and not given):
            return same_place
        return [other for other in same_place if other.digest == entry.digest]  # Only the run differs.

    return find


def _count_bystanders(findings: Sequence[Finding]) -> Entries:
    """Return an entry for each write that has no fault of its own, and is lost with one of these findings."""
    spreading = [finding for finding in findings if finding.lost_with]
    # Many findings share one batch, so each batch is read only once.
    batches = {id(finding.lost_with): finding.lost_with for finding in spreading}
    writes = {id(write): write for batch in batches.values() for write in batch}
    culprits = {(found.file, found.record, found.urn or "", found.aspect or "") for found in spreading}
    lost = Counter(_build_bystander_entry(write.urn, write.aspect) for write in writes.values())
    return lost - Counter(_build_bystander_entry(urn, aspect) for _, _, urn, aspect in culprits)


def _build_bystander_entry(urn: str, aspect: str) -> Entry:
    """Return the entry that accepts the loss of one write with its batch."""
    from gate.checks.lint.clock_values import mask_text

    return Entry(BYSTANDER, mask_text(_redact(urn)), aspect, "", "", "error")


def _report_new_bystanders(
    findings: Sequence[Finding], outcomes: Sequence[Finding | None], entries: Entries
) -> dict[int, Finding]:
    """Return, by their positions, the accepted findings that now cost a write whose loss is not accepted."""
    unaccepted = _count_bystanders(findings) - entries
    if not unaccepted:
        return {}
    lost_by_batch: dict[int, list[Entry]] = {}
    reported = {}
    for index, finding in enumerate(findings):
        if outcomes[index] or not finding.lost_with:
            continue
        if id(finding.lost_with) not in lost_by_batch:
            lost = dict.fromkeys(
                _build_bystander_entry(write.urn, write.aspect) for write in finding.lost_with
            )
            lost_by_batch[id(finding.lost_with)] = [entry for entry in lost if entry in unaccepted]
        if newly_lost := lost_by_batch[id(finding.lost_with)]:
            first = newly_lost[0]
            others = f" and of {plural(len(newly_lost) - 1, 'other write')}" if newly_lost[1:] else ""
            news = f"The baseline accepts this fault, but not the loss of `{first.aspect}` of {first.urn}"
            reported[index] = replace(finding, message=f"{finding.message}. {news}{others}")
    return reported


def _mask_place(code: Code, place: Place) -> list[Any]:
    """Return an aspect, a path and two values, without array indices and without what the clock made."""
    from gate.checks.lint.clock_values import mask_json, mask_text

    aspect, path, *values = place
    last_name = _LAST_NAME.search((path or "")[-200:])
    name = "time" if code is Code.TIME_IN_SECONDS else last_name[1] if last_name else ""
    masked = [None if value is None else mask_json(value, name) for value in values]
    return [aspect or "", mask_text(_ARRAY_INDEX.sub("[*]", path or "")), *masked]


def _get_first_sentence(finding: Finding) -> str:
    """Return the sentence of a message that names the cause. The rest depends on the records around it."""
    return _POSITION.sub(r"\1", finding.message.partition(". ")[0])


def _digest(values: object) -> str:
    """Return a short hash of a JSON value."""
    return value_sha256(values)[:12]
