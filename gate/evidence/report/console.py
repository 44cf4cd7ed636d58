"""What a person sees in the terminal. Outside text is always data: no markup, no control characters."""

from __future__ import annotations

import itertools
import os
import shutil
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from gate.evidence.report.prose import by_code, label, output_lines
from gate.evidence.report.wording import details, tally, upgrade_tally
from gate.findings import Finding
from gate.text import plural, printable

if TYPE_CHECKING:  # `check` has no use for them, and must start quickly
    from gate.result import RunReport, RunResult, StepResult, Verdict

SHOWN_A_CODE = 20
_PROGRESS_SECONDS = 15
_STATUS_SECONDS = 0.2
_ERASE_LINE = "\r\x1b[K"
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_MARKS = {"passed": ("ok", "green"), "failed": ("FAIL", "bold red"), "interrupted": ("STOP", "bold yellow")}
_VERDICT_STYLES = {"conformant": "bold green", "failed": "bold red"}


def say(*parts: str | tuple[str, str], file: TextIO | None = None) -> None:
    """Prints one line from plain parts and (text, style) pairs."""
    if not (file := file or sys.stdout):  # closed before the gate started
        return
    pairs = [
        (inert(part, file), "") if isinstance(part, str) else (inert(part[0], file), part[1])
        for part in parts
    ]
    line = "".join(text for text, _ in pairs)
    if line.lstrip().startswith("::"):  # a CI runner would take the line for a command
        line = f"| {line}"
    elif uses_colour(file):
        line = "".join(colourise(text, style) for text, style in pairs)
    _write(f"{line}\n", file)


def uses_colour(file: TextIO) -> bool:
    return _is_terminal(file) and not os.environ.get("NO_COLOR")


def _is_terminal(file: TextIO) -> bool:
    return file.isatty() and os.environ.get("TERM") != "dumb"


def colourise(text: str, style: str) -> str:
    codes = ";".join(str(_STYLES[word]) for word in style.split())
    return f"\x1b[{codes}m{text}\x1b[0m" if codes else text


def _write(text: str, file: TextIO) -> None:
    with suppress(OSError):  # a closed terminal or a full disk must not stop a teardown
        file.write(text)
        file.flush()


def inert(text: str, file: TextIO) -> str:
    """Text that steers no terminal or CI runner, and that the file's encoding can hold."""
    encoding = file.encoding or "utf-8"
    return printable(text).replace("##[", "##\\[").encode(encoding, "backslashreplace").decode(encoding)


def show_findings(findings: Iterable[Finding], file: TextIO | None = None) -> None:
    """Groups findings by code, so that each piece of advice is given once."""
    for group in by_code(findings):
        for finding in group[:SHOWN_A_CODE]:
            _show_finding(finding, file)
        if len(group) > SHOWN_A_CODE:
            say(f"and {len(group) - SHOWN_A_CODE:,} more of {group[0].code}", file=file)
        if group[0].advice:
            say(("next: ", "bold"), group[0].advice, file=file)


def _show_finding(finding: Finding, file: TextIO | None) -> None:
    style = "bold red" if finding.severity == "error" else "bold yellow"
    say((f"{label(finding)}[{finding.code}]", style), f": {finding.message}", file=file)
    for name, value in details(finding):
        say((f"  {name:>8}  ", "dim"), value, file=file)
    for line in output_lines(finding):
        say(("         |  ", "dim"), line, file=file)


class ConsoleObserver:
    """Shows the steps that have findings, or all if `verbose`, and says now and then what a slow one does."""

    def __init__(self, verbose: bool = False) -> None:
        self._verbose = verbose
        self._latest = ""
        self._done = threading.Event()
        self._ticker: threading.Thread | None = None
        self._has_spoken = False

    def started(self, step: StepResult) -> None:
        self._latest, self._done = "", threading.Event()
        tick = self._keep_status if sys.stdout and _is_terminal(sys.stdout) else self._keep_talking
        self._ticker = threading.Thread(target=tick, args=(step, time.monotonic()), daemon=True)
        self._ticker.start()

    def progress(self, step: StepResult, text: str) -> None:
        self._latest = text

    def finished(self, step: StepResult, findings: Sequence[Finding]) -> None:
        self._done.set()
        if self._ticker:
            self._ticker.join()
        if self._verbose or findings:
            mark, style = _MARKS[step.status]
            detail = f"  {step.detail}".rstrip()
            say((f"{mark:>4} ", style), f"{step.seconds:6.1f} s  {step.title}", (detail, "dim"))
            show_findings(findings)
            self._has_spoken = True

    def concluded(self, report: RunReport) -> None:
        show_findings(finding for finding in report.result.findings if finding.step is None)
        if self._has_spoken:
            say()
        _show_result(report.result, report.evidence)

    def _status(self, step: StepResult, began: float) -> str:
        return f" ... {time.monotonic() - began:6.1f} s  {step.title}  {self._latest}".rstrip()

    def _keep_talking(self, step: StepResult, began: float) -> None:
        """A log gets a line when there is news, and a sign of life once a minute."""
        said = None
        for tick in itertools.count():
            if self._done.wait(_PROGRESS_SECONDS):
                return
            if self._latest != said or tick % 4 == 0:
                said = self._latest
                say(self._status(step, began))

    def _keep_status(self, step: StepResult, began: float) -> None:
        """A terminal gets one line that is written over, and is gone when the step ends."""
        while not self._done.wait(_STATUS_SECONDS):
            status = inert(self._status(step, began), sys.stdout)[: shutil.get_terminal_size().columns - 1]
            _write(f"{_ERASE_LINE}{status}", sys.stdout)
        _write(_ERASE_LINE, sys.stdout)


def _show_result(result: RunResult, evidence: Path | None) -> None:
    if skipped := [step for step in result.steps if step.status == "not-run"]:
        say((f"not run: {plural(len(skipped), 'step')}, starting with {skipped[0].title}", "dim"))
    for outcome in result.variants:
        say((f"{outcome.name}: ", "bold"), tally(outcome))
        if outcome.rewrites:
            say("  known rewrites: ", ", ".join(f"{name} {n:,}" for name, n in outcome.rewrites.items()))
        if outcome.upgrade:
            say("  upgrade: ", upgrade_tally(outcome.upgrade))
            if replaced := sorted({each.aspect for each in outcome.upgrade.replaced}):
                say("  replaced whole, with any edit that people made: ", ", ".join(replaced))
        if outcome.unverified:
            say(f"  not verified: {plural(outcome.unverified, 'write')}")
    if result.findings_omitted:
        say(f"{plural(result.findings_omitted, 'further finding')} left out")
    for note in result.notes:
        say(("note: ", "bold"), note)
    if result.subject and result.subject.caveat:
        say(result.subject.caveat)
    if evidence:
        say(f"evidence: {evidence}")
    show_verdict(result.verdict)


def show_verdict(verdict: Verdict) -> None:
    from gate.result import MEANINGS

    say((verdict, _VERDICT_STYLES.get(verdict, "bold cyan")), f": {MEANINGS[verdict]}")
