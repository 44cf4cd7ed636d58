"""Print findings, progress and results to the terminal.

Text from a producer or a server is always treated as data: it can carry no markup and no control characters.
"""

from __future__ import annotations

import itertools
import os
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from gate.evidence.report.status_line import is_terminal, show_progress, status_line_hidden
from gate.evidence.report.wording import (
    MAX_PLACES,
    describe_allowed,
    explain_result,
    group_by_cause,
    group_by_code,
    list_accepted,
    render_cause,
    summarise_baseline,
    summarise_upgrade,
    summarise_variant,
)
from gate.findings import Finding
from gate.progress import Activity
from gate.text import plural, printable

if TYPE_CHECKING:  # `check` does not need these, and must start quickly
    from gate.result import BaselineFacts, RunReport, RunResult, StepResult, Verdict

_MAX_CAUSES_PER_CODE = 20
_MAX_ACCEPTED_SHOWN = 5
_PROGRESS_SECONDS = 15
_ANSI_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_STEP_MARKS = {
    "passed": ("ok", "green"),
    "failed": ("FAIL", "bold red"),
    "interrupted": ("STOP", "bold yellow"),
}
_VERDICT_STYLES = {"conformant": "bold green", "compatible": "bold green", "failed": "bold red"}


def say(*parts: str | tuple[str, str], file: TextIO | None = None) -> None:
    """Print one line, made of plain strings and (text, style) pairs, with all of its text escaped."""
    file = file or sys.stdout
    if not file:  # standard output was closed before the gate started
        return
    pairs = []
    for part in parts:
        text, style = (part, "") if isinstance(part, str) else part
        pairs.append((escape_for_output(text, file), style))
    line = "".join(text for text, _ in pairs)
    if line.lstrip().startswith("::"):  # a CI runner would take the line for a command
        line = f"| {line}"
    elif uses_colour(file):
        line = "".join(colourise(text, style) for text, style in pairs)
    _write(f"{line}\n", file)


def uses_colour(file: TextIO) -> bool:
    """Return whether to write colours to this file: it must be a terminal, and NO_COLOR must not be set."""
    return is_terminal(file) and not os.environ.get("NO_COLOR")


def colourise(text: str, style: str) -> str:
    """Wrap text in the ANSI codes for a style such as "bold red". An empty style changes nothing."""
    codes = ";".join(str(_ANSI_CODES[word]) for word in style.split())
    return f"\x1b[{codes}m{text}\x1b[0m" if codes else text


def _write(text: str, file: TextIO) -> None:
    """Write and flush text, ignoring I/O errors."""
    with status_line_hidden(), suppress(OSError):  # a closed terminal or a full disk must not stop a teardown
        file.write(text)
        file.flush()


def escape_for_output(text: str, file: TextIO) -> str:
    """Escape whatever could control a terminal or a CI runner, or does not fit the file's encoding."""
    encoding = file.encoding or "utf-8"
    return printable(text).replace("##[", "##\\[").encode(encoding, "backslashreplace").decode(encoding)


def show_findings(findings: Iterable[Finding], file: TextIO | None = None) -> None:
    """Print a block for each cause among the findings, and one line that counts the allowed ones."""
    findings = list(findings)
    show_causes([finding for finding in findings if not finding.allowed], file)
    if allowed := describe_allowed(findings):
        say((f"allowed: {allowed}", "dim"), file=file)


def show_causes(findings: Iterable[Finding], file: TextIO | None = None) -> None:
    """Print a block for each cause, up to a limit for each code, and their advice where it changes."""
    for of_code in group_by_code(findings):
        groups = group_by_cause(of_code)
        shown = groups[:_MAX_CAUSES_PER_CODE]
        for advice, with_same_advice in itertools.groupby(shown, lambda group: group[0].advice):
            for group in with_same_advice:
                _show_cause(group, file)
            if advice:
                say(("next: ", "bold"), advice, file=file)
        if more := len(of_code) - sum(map(len, shown)):
            say(f"and {more:,} more of {of_code[0].code}, with other causes", file=file)


def _show_cause(group: Sequence[Finding], file: TextIO | None) -> None:
    style = "bold red" if group[0].severity == "error" else "bold yellow"
    for prefix, rest in render_cause(group, MAX_PLACES):
        say((prefix, style), rest, file=file)
        style = "dim"  # for every line after the heading


class ConsoleObserver:
    """Prints a run as it happens: the progress of slow steps, the steps with findings, and the result.

    With `verbose`, it also prints the steps that have no findings. Allowed findings are only counted,
    unless `show_allowed` is set.
    """

    def __init__(self, verbose: bool = False, show_allowed: bool = False) -> None:
        self._show_allowed = show_allowed
        self._verbose = verbose
        self._progress_text = ""
        self._activity = Activity("")
        self._showing_progress = ExitStack()
        self._has_printed = False

    def started(self, step: StepResult) -> None:
        """Show the step's progress until it finishes: on the terminal's status line, and in a log."""
        self._progress_text = ""
        self._activity = self._showing_progress.enter_context(show_progress(step.title))
        if not (is_terminal(sys.stdout) and is_terminal(sys.stderr)):
            done = threading.Event()
            ticker = threading.Thread(target=self._log_progress, args=(step, done), daemon=True)
            ticker.start()
            self._showing_progress.callback(ticker.join)
            self._showing_progress.callback(done.set)

    def progress(self, step: StepResult, text: str) -> None:
        """Remember the step's latest progress text, for the status line and the log to show."""
        self._progress_text = text
        self._activity.text = f"{step.title}: {text}"

    def finished(self, step: StepResult, findings: Sequence[Finding]) -> None:
        """Stop showing progress, and print the step's outcome and findings."""
        self._showing_progress.close()
        shown = [finding for finding in findings if self._show_allowed or not finding.allowed]
        if self._verbose or shown:
            mark, style = _STEP_MARKS[step.status]
            detail = f"  {step.detail}".rstrip()
            say((f"{mark:>4} ", style), f"{step.seconds:6.1f} s  {step.title}", (detail, "dim"))
            show_causes(shown)
            self._has_printed = True

    def concluded(self, report: RunReport) -> None:
        """Print the findings that belong to no step, and then the run's result."""
        show_findings(finding for finding in report.result.findings if finding.step is None)
        if self._has_printed:
            say()
        _show_result(report.result, report.evidence)

    def _log_progress(self, step: StepResult, done: threading.Event) -> None:
        """Print a line whenever the progress has changed, and at least once a minute, until the step ends."""
        began = time.monotonic()
        last_printed = None
        for tick in itertools.count():
            if done.wait(_PROGRESS_SECONDS):
                return
            if self._progress_text != last_printed or tick % 4 == 0:
                last_printed = self._progress_text
                say(f" ... {time.monotonic() - began:6.1f} s  {step.title}  {last_printed}".rstrip())


def _show_result(result: RunResult, evidence: Path | None) -> None:
    """Print the end of a run: each variant's counts, the notes, the evidence folder and the verdict."""
    if skipped := [step for step in result.steps if step.status == "not-run"]:
        say((f"not run: {plural(len(skipped), 'step')}, starting with {skipped[0].title}", "dim"))
    for variant in result.variants:
        say((f"{variant.name}: ", "bold"), summarise_variant(variant))
        if variant.rewrites:
            say(
                "  known rewrites: ",
                ", ".join(f"{name} {count:,}" for name, count in variant.rewrites.items()),
            )
        if variant.upgrade:
            say("  upgrade: ", summarise_upgrade(variant.upgrade))
            if replaced := sorted({entry.aspect for entry in variant.upgrade.replaced}):
                say("  replaced whole, with any edit that people made: ", ", ".join(replaced))
        if variant.unverified:
            say(f"  not verified: {plural(variant.unverified, 'write')}")
    if allowed := describe_allowed(result.findings):
        say((f"allowed: {allowed}; `--verbose` and the evidence show them", "dim"))
    _show_accepted(result.baseline)
    if result.findings_omitted:
        say(f"{plural(result.findings_omitted, 'further finding')} left out")
    for note in result.notes:
        say(("note: ", "bold"), note)
    if result.subject and result.subject.caveat:
        say(result.subject.caveat)
    if evidence:
        say(f"evidence: {evidence}")
    show_verdict(result.verdict, explain_result(result))


def _show_accepted(baseline: BaselineFacts | None) -> None:
    """Print how much the baseline has accepted, if anything, and the first few places."""
    if baseline is None:
        return
    say(("baseline: ", "bold"), summarise_baseline(baseline))
    for line in list_accepted(baseline, _MAX_ACCEPTED_SHOWN):
        say("  - ", (line, "dim"))


def show_verdict(verdict: Verdict, meaning: str) -> None:
    """Print a verdict and what it means."""
    say((verdict, _VERDICT_STYLES.get(verdict, "bold cyan")), f": {meaning}")
