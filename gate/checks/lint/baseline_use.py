"""Applies the baseline for a command that judges more than files: a run, `serve`, `init` or a test."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from gate.checks.lint.analyser import MATCHING_LIMIT, FileAnalyser
from gate.checks.lint.baseline import Baseline, is_file_key
from gate.checks.lint.baseline_entries import (
    BYSTANDER,
    Entries,
    count_findings,
    entries_for,
    match_findings,
)
from gate.checks.lint.linting import load_release_schema
from gate.checks.lint.stored_files import Preload, StoredFiles
from gate.finding_policy import SeverityPolicy
from gate.findings import Code, Exit, Finding
from gate.text import plural

# `--allow` cannot waive these faults of a record, but a baseline can accept them one by one.
_FAULTS_OF_A_RECORD = {
    Code.RECORD_INVALID,
    Code.WRONG_TYPE,
    Code.MISSING_FIELD,
    Code.DUPLICATE_KEY,
    Code.FILE_TOO_LARGE,
    Code.SDK_REWRITE,
}
_FOUND_BY_READING_BACK = {Code.RELATIONSHIP_DIFFERS, Code.POINT_DIFFERS, Code.REPLAY_UNPROCESSED}


class BaselineUse:
    """One command's, variant's or test's use of a baseline. Without a baseline it accepts nothing.

    `unnamed` has the names that findings give to metadata which is in no file of the project.
    """

    def __init__(
        self, baseline: Baseline | None, policy: SeverityPolicy, unnamed: Container[str] = ()
    ) -> None:
        self._baseline = baseline
        self._policy = policy
        self._unnamed = unnamed
        # By file, or under None. Several steps may report one finding, so each count is the highest seen.
        self._accepted: dict[Path | None, Entries] = {}
        self._to_write: dict[Path | None, Entries] = {}
        self._used: Entries = Counter()
        self._is_recording = False

    @property
    def has_baseline(self) -> bool:
        """Return whether any finding can be accepted."""
        return self._baseline is not None

    @property
    def accepted(self) -> Entries:
        """Return the entries of all the findings that were accepted so far."""
        return sum(self._accepted.values(), Counter())

    def remove_accepted(self, findings: Iterable[Finding], *, by_file: bool = True) -> list[Finding]:
        """Return those of one ingestion's findings that the baseline does not accept.

        Without `by_file`, the file that a finding names is not taken for a metadata file.
        """
        found = list(findings)
        if self._baseline is None:
            return found
        positions: dict[Path | None, list[int]] = {}
        for position, finding in enumerate(found):
            if _can_be_accepted(finding):
                positions.setdefault(self._get_file(finding) if by_file else None, []).append(position)
        outcomes: list[Finding | None] = list(found)
        for file, group in positions.items():
            matched = self._match(self._baseline, file, [found[position] for position in group])
            for position, outcome in zip(group, matched, strict=True):
                outcomes[position] = outcome
        return [finding for finding in outcomes if finding]

    def note_recording(self) -> None:
        """Take the unnamed metadata from now on for the recording of a push that has been judged itself.

        A recording is sent in other batches than the push was, so what those would lose says nothing.
        """
        self._is_recording = True

    def conclude(self, section: str, *, has_passed: bool) -> list[str]:
        """End this use, and return notes for the user. `section` names the command or the test.

        An update replaces that section. It only adds to the entries of a file, since `check` may find more
        in one. For the same reason, only an unused entry of that section is called stale.
        """
        baseline = self._baseline
        if baseline is None:
            return []
        if not has_passed:  # What a failed command has seen may be only a part.
            unchanged = f"{baseline.path} is left as it was, since it cannot accept every error."
            return [unchanged] if baseline.is_updating else []
        key = f"<{section}>"
        own = baseline.files.get(key, Counter())
        if not baseline.is_updating:
            stale = count_findings(own - self._used)
            gone = f"{plural(stale, 'finding')} of {key} that did not occur"
            return (
                [f"{baseline.path} accepts {gone}; `--update-baseline` drops such entries."] if stale else []
            )
        changed = {
            baseline.key(file): baseline.entries_of_file(file) | entries
            for file, entries in self._to_write.items()
            if file
        }
        if self._to_write.get(None, Counter()) != own:
            changed[key] = self._to_write.get(None, Counter())
        if changed or not baseline.path.exists():
            baseline.update(changed)
        return [baseline.describe_size()]

    def _get_file(self, finding: Finding) -> Path | None:
        """Return the project's file that a finding is about, or None for a push or a producer's output."""
        name = finding.file
        return Path(name) if name and is_file_key(name) and name not in self._unnamed else None

    def _match(self, baseline: Baseline, file: Path | None, findings: list[Finding]) -> list[Finding | None]:
        """Return None for each finding of one file that is accepted, and otherwise the finding to report."""
        if self._is_recording and file is None:  # A finding about a push itself names no file.
            findings = [replace(found, lost_with=()) if found.file else found for found in findings]
        entries = baseline.entries_that_apply(file)
        if baseline.is_updating:
            entries = entries | self._add_missing_entries(file, findings, entries)
        match = match_findings(findings, entries)
        accepted = [finding for finding, outcome in zip(findings, match.outcomes, strict=True) if not outcome]
        self._accepted[file] = self._accepted.get(file, Counter()) | entries_for(accepted)
        self._used |= entries - match.unused
        return match.outcomes

    def _add_missing_entries(self, file: Path | None, findings: Sequence[Finding], known: Entries) -> Entries:
        """Note and return the entries that an update must write, for what is neither known nor allowed."""
        allowed = (self._policy.for_file(file) if file else self._policy).allow
        wanted = [finding for finding in findings if finding.code not in allowed]
        new = entries_for(match_findings(wanted, known).new)
        missing: Entries = Counter()
        if new:
            for entry, count in entries_for(wanted).items():
                if entry in new or entry.code == BYSTANDER:
                    missing[entry] = count
            self._to_write[file] = self._to_write.get(file, Counter()) | missing
        return missing


def _can_be_accepted(finding: Finding) -> bool:
    """Return whether a finding is a fault of the metadata, and not of the producer's run or of the server."""
    code = finding.code
    if code is Code.UNVERIFIABLE and finding.severity == "error" and not finding.urn:
        return False  # Nothing at all was verified.
    is_waivable_fault = code.waivable and code.status is Exit.WRONG and code not in _FOUND_BY_READING_BACK
    return is_waivable_fault or code in _FAULTS_OF_A_RECORD


def pair_with_tolerated_codes(
    stored: StoredFiles, policy: SeverityPolicy, use: BaselineUse, datahub: str | None
) -> list[Preload]:
    """Return each preload with the codes that may not keep it from being stored.

    Those are the codes that the policy allows in its file, and those of which the baseline accepts every
    error there.
    """
    preloads = stored.pair_with_allowed_codes(policy)
    if not (preloads and use.has_baseline):
        return preloads
    results = FileAnalyser(load_release_schema(datahub), MATCHING_LIMIT).preload(stored)
    tolerant: list[Preload] = []
    for (document, allowed), result in zip(preloads, results, strict=True):
        errors = [finding for finding in result.findings if finding.severity == "error"]
        failing = {finding.code for finding in use.remove_accepted(errors)}
        failing.update(code for code, _ in result.omitted)
        tolerant.append((document, frozenset(allowed) | {finding.code for finding in errors} - failing))
    return tolerant
