"""Chooses the observer that prints a run's progress, for a terminal or for GitHub Actions."""

import os
from contextlib import suppress
from pathlib import Path

from gate.evidence.report.console import ConsoleObserver
from gate.evidence.report.github import GitHubObserver, render_step_summary
from gate.result import RunReport
from gate.step import Observer


class _ConsoleAndStepSummary(ConsoleObserver):
    """Prints to the console, and adds the result to the job's summary where GitHub provides one."""

    def concluded(self, report: RunReport) -> None:
        """Print the run's result, and append it to the file that GITHUB_STEP_SUMMARY names, if it is set."""
        super().concluded(report)
        if summary_file := os.environ.get("GITHUB_STEP_SUMMARY"):
            with suppress(OSError), Path(summary_file).open("a", encoding="utf-8") as file:
                file.write(render_step_summary(report.result))


def choose_observer(verbose: bool) -> Observer:
    """Return the object that prints a run's progress, for a terminal or for GitHub Actions.

    On GitHub Actions each step is a collapsible group, so all steps are shown even without `verbose`.
    """
    if os.environ.get("GITHUB_ACTIONS") == "true":
        return GitHubObserver(_ConsoleAndStepSummary(verbose=True))
    return _ConsoleAndStepSummary(verbose)
