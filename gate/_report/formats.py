"""The views of a result that go into its bundle."""

from collections.abc import Callable

from gate._report.html import report_html
from gate._report.junit import junit_xml
from gate._results import RunResult

FORMATS: dict[str, Callable[[RunResult], str]] = {"junit.xml": junit_xml, "report.html": report_html}
