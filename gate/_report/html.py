"""The page."""

import html

from gate._report.prose import explain
from gate._results import RunResult


def report_html(result: RunResult) -> str:
    return f"<!doctype html><h1>{result.verdict}</h1><pre>{html.escape(explain(result.findings))}</pre>\n"
