"""The views of a result that go into its bundle."""

from collections.abc import Callable

from gate.evidence.report.html import report_html
from gate.evidence.report.junit import junit_xml
from gate.result import RunResult

FORMATS: dict[str, Callable[[RunResult], str]] = {"junit.xml": junit_xml, "report.html": report_html}
