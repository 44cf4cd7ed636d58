"""Runs the stand-in during a pytest session, and fails each test whose writes DataHub would not keep."""

import threading
import time
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager

import pytest

from gate.checks.lint.settings import ProjectSettings, read_project_settings
from gate.checks.lint.stored_files import PRELOAD, read_stored_files
from gate.checks.push.findings import build_push_environment, review_push
from gate.cli.pytest_plugin.fixture import DataHubGms
from gate.evidence.report.wording import format_findings
from gate.findings import Finding, GateError
from gate.host.connections import CONNECTION_THREAD
from gate.model.sdk.schema import load_schema
from gate.model.standin import StandIn
from gate.step import pick_findings_to_show

THREAD_SECONDS = 1.0  # how long a test's teardown waits for the threads that the test started


def start_plugin(config: pytest.Config) -> "LostWritePlugin":
    """Start a stand-in on a free port for the pytest session, and register and return a `LostWritePlugin`.

    That plugin fails each test that sends the stand-in a write that DataHub would not keep.
    """
    try:
        settings = read_project_settings(config.rootpath)
        server = StandIn(load_schema())
        plugin = LostWritePlugin(server, settings)
        plugin.reset()  # This reports a faulty preload here, and only once.
    except GateError as error:
        raise pytest.fail.Exception(format_findings(error.findings), pytrace=False) from None
    server.start()
    config.add_cleanup(server.stop)  # This runs after all fixtures, since any of them may still write.
    config.pluginmanager.register(plugin)
    return plugin


class LostWritePlugin:
    """Checks the stand-in for lost writes after each test.

    It also watches the tests without the fixture, because a client that was made earlier still has the URL.
    """

    def __init__(self, server: StandIn, settings: ProjectSettings) -> None:
        self._server = server
        self._policy = settings.policy
        self._preloads = read_stored_files(settings.preload, PRELOAD)
        self._allowed = set(self._policy.allow)
        self._reported: set[Finding] = set()
        self._threads_before: set[threading.Thread] | None = None  # None in a test without the fixture
        self._leftover_threads: dict[threading.Thread, str] = {}  # each with the test that started it

    def reset(self) -> None:
        """Empty the stand-in, and store the files of the project's `preload` setting."""
        self._server.reset()
        for source, document in self._preloads.files.values():
            self._server.preload(document, self._policy.for_file(source.path).allow)

    @contextmanager
    def provide_fixture(self) -> Iterator[DataHubGms]:
        """Reset the stand-in and yield a `DataHubGms` for one test, with the SDK's variables pointing at it.

        Fail first if DataHub would not keep something that was sent before the test began.
        """
        self._check_and_reset("what was sent before this test began")
        self.reset()
        self._threads_before = set(threading.enumerate())
        with pytest.MonkeyPatch.context() as patch:
            for name, value in build_push_environment(self._server.url).items():
                patch.setenv(name, value)
            yield DataHubGms(self._server, self._allowed)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """Fail a test right after its body if it sent the stand-in a write that DataHub would not keep.

        Doing so here makes pytest count a failure, not a teardown error. If the test has failed by itself,
        the findings are only added to its report.
        """
        try:
            yield
        except pytest.skip.Exception:  # The teardown still reports its losses.
            raise
        except BaseException:
            if found := self._take_new_findings():  # They may be why the test failed.
                item.add_report_section("call", "datahub_gms", format_findings(found))
            raise
        self._fail_on_lost_writes("what this test sent")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        """After a test's fixtures are torn down, fail it for any further write that DataHub would not keep.

        Its threads get a moment to finish first, and the stand-in is reset afterwards.
        """
        try:
            yield
        finally:
            self._wait_for_threads(item.nodeid)
            self._check_and_reset("what this test sent")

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
        """Fail the test if it sent a write that DataHub would not keep, and always clear the per-test state.

        The stand-in is reset if it received anything. Its lock is held throughout, so that no write slips
        between.
        """
        with self._server.lock:
            try:
                self._fail_on_lost_writes(description)
            finally:
                self._allowed = set(self._policy.allow)
                self._reported = set()
                self._leftover_threads = {
                    thread: test for thread, test in self._leftover_threads.items() if thread.is_alive()
                }
                if not self._server.traffic.is_empty:
                    self._server.reset()

    def _fail_on_lost_writes(self, description: str) -> None:
        """Fail the test on any unreported error about requests to the stand-in, or else issue new warnings.

        `description` completes the sentence "DataHub would not keep ...".
        """
        new = self._take_new_findings()
        if any(finding.severity == "error" for finding in new):
            lines = [f"DataHub would not keep {description}.", format_findings(new)]
            if self._policy.strict:
                lines.append("The project's `strict` setting makes every warning an error.")
            for test in sorted(set(self._leftover_threads.values())):
                lines.append(f"{test} left a thread running, which may be the sender.")
            pytest.fail("\n".join(lines), pytrace=False)
        for finding in new:
            warnings.warn(format_findings([finding]), stacklevel=1)

    def _take_new_findings(self) -> list[Finding]:
        """Return the findings that are neither allowed nor reported yet, and mark them as reported.

        Under the project's `strict` setting, all of them are errors.
        """
        new = [finding for finding in review_push(self._server) if finding not in self._reported]
        self._reported.update(new)
        with_policy = self._policy.extend(self._allowed).apply(new)
        return pick_findings_to_show([finding for finding in with_policy if not finding.allowed])
