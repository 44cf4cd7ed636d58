"""Chooses who watches a run."""

import os
from contextlib import suppress
from pathlib import Path

from gate.evidence.report.console import ConsoleObserver
from gate.evidence.report.github import GitHubObserver, render_step_summary
from gate.result import RunReport
from gate.step import Observer


class _Summarising(ConsoleObserver):
    def concluded(self, report: RunReport) -> None:
        super().concluded(report)
        if summary_file := os.environ.get("GITHUB_STEP_SUMMARY"):
            with suppress(OSError), Path(summary_file).open("a", encoding="utf-8") as file:
                file.write(render_step_summary(report.result))


def observer_for(verbose: bool) -> Observer:
    if os.environ.get("GITHUB_ACTIONS") == "true":
        return GitHubObserver(_Summarising(verbose=True))
    return _Summarising(verbose)
