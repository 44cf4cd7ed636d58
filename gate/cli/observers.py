"""Chooses the observer that prints a run's progress, for a terminal or for GitHub Actions."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gate.evidence.report.console import ConsoleObserver
from gate.evidence.report.github import GitHubObserver, render_step_outputs, render_step_summary
from gate.result import RunReport
from gate.step import Observer


class _ConsoleAndStepSummary(ConsoleObserver):
    """Prints to the console, and adds the result to the job's summary where GitHub provides one."""

    def concluded(self, report: RunReport) -> None:
        """Print the run's result, and set the step's summary and outputs where GitHub provides them."""
        super().concluded(report)
        append_to_step_file("GITHUB_STEP_SUMMARY", lambda: render_step_summary(report.result))
        append_to_step_file("GITHUB_OUTPUT", lambda: render_step_outputs(report.result))


def append_to_step_file(variable: str, render: Callable[[], str]) -> None:
    """Append text to the file that one of GitHub's variables names. Nothing is rendered if it is not set."""
    if path := os.environ.get(variable):
        with suppress(OSError), Path(path).open("a", encoding="utf-8") as file:
            file.write(render())


def choose_observer(verbose: bool) -> Observer:
    """Return the object that prints a run's progress, for a terminal or for GitHub Actions.

    On GitHub Actions each step is a collapsible group, so all steps are shown even without `verbose`.
    """
    if os.environ.get("GITHUB_ACTIONS") == "true":
        return GitHubObserver(_ConsoleAndStepSummary(verbose=True, show_allowed=verbose))
    return _ConsoleAndStepSummary(verbose, show_allowed=verbose)
