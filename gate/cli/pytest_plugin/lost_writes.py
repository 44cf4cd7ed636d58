"""Gives each test an empty server, and fails the test if DataHub would not keep its writes."""

from __future__ import annotations  # pytest 6 does not export the names of all its types.

import threading
import time
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext

import pytest

from gate.checks.lint.baseline import Baseline, open_baseline
from gate.checks.lint.baseline_use import BaselineUse, pair_with_tolerated_codes
from gate.checks.lint.settings import read_project_settings
from gate.checks.lint.stored_files import PRELOAD, read_stored_files
from gate.checks.push.findings import build_push_environment
from gate.cli.pytest_plugin import REAL_SESSION
from gate.cli.pytest_plugin.fixture import DataHubGms
from gate.cli.pytest_plugin.servers import FixtureServer, Review, StandInForTests, failing_on_gate_error
from gate.evidence.report.status_line import show_progress
from gate.evidence.report.wording import format_findings
from gate.finding_policy import SeverityPolicy
from gate.findings import Code, Exit, Finding, exit_status
from gate.host.connections import CONNECTION_THREAD
from gate.step import pick_findings_to_show

THREAD_SECONDS = 1.0  # how long a test's teardown waits for the threads that the test started
_REAL_SERVER_HINT = (
    "`pytest --gms real` runs this test on DataHub itself, which answers what the stand-in does not model. "
    "Without that option, a test marked `datahub_real` is skipped."
)


def start_plugin(config: pytest.Config) -> LostWritePlugin:
    """Give the pytest session a server on a free port, and register and return a `LostWritePlugin`.

    That plugin fails each test that sends the server a write that DataHub would not keep.
    """
    with failing_on_gate_error(), _showing_progress(config):
        settings = read_project_settings(config.rootpath)
        update = bool(config.getoption("gms_gate_update_baseline", False))
        if update and not settings.baseline:
            raise Code.USAGE.error("`--gms-update-baseline` needs a `baseline` in [tool.gms-gate]")
        baseline = open_baseline(None, settings.baseline, update=update)
        real_session = config.pluginmanager.get_plugin(REAL_SESSION)
        datahub = config.getoption("gms_gate_datahub", None) or settings.datahub
        use = BaselineUse(baseline, settings.policy)
        stored = read_stored_files(settings.preload, PRELOAD)
        preloads = pair_with_tolerated_codes(stored, settings.policy, use, datahub)
        use.conclude("preloads of the tests", has_passed=True)
        server = real_session.connect(preloads) if real_session else StandInForTests(preloads, datahub)
    config.add_cleanup(server.stop)  # This runs after all fixtures, since any of them may still write.
    plugin = LostWritePlugin(server, settings.policy, baseline, datahub)
    config.pluginmanager.register(plugin)
    return plugin


@contextmanager
def _showing_progress(config: pytest.Config) -> Iterator[None]:
    """Show a slow start of the stand-in on the terminal, past pytest's capture of standard error."""
    # The process that starts DataHub itself shows its own progress, and xdist's workers share one terminal.
    if config.pluginmanager.has_plugin(REAL_SESSION) or hasattr(config, "workerinput"):
        yield
        return
    capture = config.pluginmanager.get_plugin("capturemanager")
    uncaptured = capture.global_and_fixture_disabled() if capture else nullcontext()
    with uncaptured, show_progress("starting datahub_gms", on_new_line=True):
        yield


class LostWritePlugin:
    """Checks the server for lost writes after each test.

    It also watches the tests without the fixture, because a client that was made earlier still has the URL.
    """

    def __init__(
        self, server: FixtureServer, policy: SeverityPolicy, baseline: Baseline | None, datahub: str | None
    ) -> None:
        self._server = server
        self._policy = policy
        self._baseline = baseline
        self._datahub = datahub
        self._baseline_use = BaselineUse(baseline, policy)  # a new one for each test
        self._has_passed = False
        self._allowed = set(self._policy.allow)
        self._reported: set[Finding] = set()
        self._threads_before: set[threading.Thread] | None = None  # None in a test without the fixture
        self._leftover_threads: dict[threading.Thread, str] = {}  # each with the test that started it

    @contextmanager
    def provide_fixture(self) -> Iterator[DataHubGms]:
        """Empty the server and yield a `DataHubGms` for one test, with the SDK's variables pointing at it.

        Fail first if DataHub would not keep something that was sent before the test began.
        """
        self._check_and_reset("what was sent before this test began")
        with failing_on_gate_error():
            self._server.begin_test()
        self._threads_before = set(threading.enumerate())
        with pytest.MonkeyPatch.context() as patch:
            for name, value in build_push_environment(self._server.url).items():
                patch.setenv(name, value)
            yield DataHubGms(self._server, self._allowed, self._baseline_use, self._datahub)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """Fail a test right after its body if it sent the server a write that DataHub would not keep.

        Doing so here makes pytest count a failure, not a teardown error. If the test has failed by itself,
        the findings are only added to its report.
        """
        try:
            yield
        except (pytest.skip.Exception, KeyboardInterrupt):  # The teardown of a skip still reports its losses.
            raise
        except BaseException:
            review = self._server.review()
            if found := self._take_new_findings(review):  # They may be why the test failed.
                item.add_report_section("call", "datahub_gms", _describe(found, review))
            raise
        self._fail_on_lost_writes(self._server.review(), "what this test sent")
        self._has_passed = True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        """After a test's fixtures are torn down, fail it for any further write that DataHub would not keep.

        Its threads get a moment to finish first, and the server is emptied afterwards.
        """
        try:
            yield
        finally:
            self._wait_for_threads(item.nodeid)
            self._end_test(item.nodeid)

    def _end_test(self, test: str) -> None:
        """Check the server a last time and, under `--gms-update-baseline`, save what a passed test needs."""
        try:
            self._check_and_reset("what this test sent")
            with failing_on_gate_error():
                self._baseline_use.conclude(f"pytest {test}", has_passed=self._has_passed)
        finally:
            self._baseline_use = BaselineUse(self._baseline, self._policy)
            self._has_passed = False

    def _wait_for_threads(self, test: str) -> None:
        """Wait briefly for the threads that a test using `datahub_gms` started, and note those still running.

        A later failure can then name `test` as the possible sender of a write.
        """
        before = self._threads_before
        self._threads_before = None
        if before is None:
            return
        deadline = time.monotonic() + THREAD_SECONDS
        started = [thread for thread in threading.enumerate() if thread not in before]
        for thread in started:
            if not thread.daemon:  # A daemon thread is not meant to end.
                thread.join(max(0, deadline - time.monotonic()))
        for thread in started:
            if thread.is_alive() and thread.name != CONNECTION_THREAD:
                self._leftover_threads[thread] = test

    def _check_and_reset(self, description: str) -> None:
        """Fail the test if it sent a write that DataHub would not keep. Always clear the per-test state."""
        try:
            with failing_on_gate_error():
                review = self._server.end_test()
            self._fail_on_lost_writes(review, description)
        finally:
            self._allowed = set(self._policy.allow)
            self._reported = set()
            self._leftover_threads = {
                thread: test for thread, test in self._leftover_threads.items() if thread.is_alive()
            }

    def _fail_on_lost_writes(self, review: Review, description: str) -> None:
        """Fail the test on any unreported error about requests to the server, or else issue new warnings.

        `description` completes the sentence "DataHub would not keep ...".
        """
        new = self._take_new_findings(review)
        if any(finding.severity == "error" for finding in new):
            heading = f"DataHub would not keep {description}."
            if exit_status(new) is Exit.UNFIT:
                heading = f"The gate cannot tell whether DataHub keeps {description}."
            lines = [heading, _describe(new, review)]
            if self._policy.strict:
                lines.append("The project's `strict` setting makes every warning an error.")
            for test in sorted(set(self._leftover_threads.values())):
                lines.append(f"{test} left a thread running, which may be the sender.")
            pytest.fail("\n".join(lines), pytrace=False)
        for finding in new:
            warnings.warn(_describe([finding], review), stacklevel=1)

    def _take_new_findings(self, review: Review) -> list[Finding]:
        """Return the findings that are not allowed, accepted or reported yet, and mark them as reported.

        Under the project's `strict` setting, all of them are errors.
        """
        not_allowed = (finding for finding in review.findings if finding.code not in self._allowed)
        not_accepted = self._baseline_use.remove_accepted(not_allowed)
        new = [finding for finding in not_accepted if finding not in self._reported]
        self._reported.update(new)
        return pick_findings_to_show(list(self._policy.apply(new)))


def _describe(findings: list[Finding], review: Review) -> str:
    """Return findings as text, with the notes of their review and, after an HTTP 501, the way on."""
    lines = [format_findings(findings), *review.notes]
    if any(finding.code is Code.NOT_MODELLED for finding in findings):
        lines.append(_REAL_SERVER_HINT)
    return "\n".join(lines)
