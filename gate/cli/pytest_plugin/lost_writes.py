"""Fails a test whose writes the server did not keep."""

import threading
import time
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager

import pytest

from gate.checks.lint.descriptions import PRELOAD, describe
from gate.checks.lint.settings import Settings, configured
from gate.checks.push.findings import environment, findings
from gate.cli.pytest_plugin.fixture import DataHubGms
from gate.evidence.report.wording import format_findings
from gate.findings import Finding, GateError
from gate.model.sdk.schema import load_schema
from gate.model.standin import StandIn
from gate.model.standin.listener import CONNECTION_THREAD
from gate.step import pick_findings_to_show

THREAD_SECONDS = 1.0


def appoint(config: pytest.Config) -> "LostWritePlugin":
    try:
        settings = configured(config.rootpath)
        server = StandIn(load_schema())
        referee = LostWritePlugin(server, settings)
        referee.reset()  # so that a faulty preload is reported here, once
    except GateError as error:
        raise pytest.fail.Exception(format_findings(error.findings), pytrace=False) from None
    server.start()
    config.add_cleanup(server.stop)  # after every fixture, since any may still write
    config.pluginmanager.register(referee)
    return referee


class LostWritePlugin:
    """It watches the tests without the fixture too: a client that was made earlier still has the URL."""

    def __init__(self, server: StandIn, settings: Settings) -> None:
        self._server = server
        self._policy = settings.policy
        self._preloads = describe(settings.preload, PRELOAD)
        self._allowed = set(self._policy.allow)
        self._told: set[Finding] = set()
        self._threads_before: set[threading.Thread] | None = None  # None in a test without the fixture
        self._outliving: dict[threading.Thread, str] = {}  # and the test that started each

    def reset(self) -> None:
        """Leaves the server with nothing but what the project's `preload` stores."""
        self._server.reset()
        for source, document in self._preloads.files.values():
            self._server.preload(document, self._policy.for_file(source.path).allow)

    @contextmanager
    def test(self) -> Iterator[DataHubGms]:
        self._settle("what was sent before this test began")
        self.reset()
        self._threads_before = set(threading.enumerate())
        with pytest.MonkeyPatch.context() as patch:
            for name, value in environment(self._server.url).items():
                patch.setenv(name, value)
            yield DataHubGms(self._server, self._allowed)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """A loss is the test's own failure, and not an error in its teardown."""
        try:
            yield
        except pytest.skip.Exception:  # its teardown will tell
            raise
        except BaseException:
            if found := self._new_findings():  # which may be why it failed
                item.add_report_section("call", "datahub_gms", format_findings(found))
            raise
        self._judge("what this test sent")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        """After all of the test's fixtures, in whichever order it asked for them."""
        try:
            yield
        finally:
            self._await_threads(item.nodeid)
            self._settle("what this test sent")

    def _await_threads(self, test: str) -> None:
        before, self._threads_before = self._threads_before, None
        if before is None:
            return
        deadline = time.monotonic() + THREAD_SECONDS
        started = [each for each in threading.enumerate() if each not in before]
        for thread in started:
            if not thread.daemon:  # a daemon is not meant to end
                thread.join(max(0, deadline - time.monotonic()))
        self._outliving |= {
            each: test for each in started if each.is_alive() and each.name != CONNECTION_THREAD
        }

    def _settle(self, subject: str) -> None:
        """Judges what was sent, and forgets it. Under one lock, so that no write slips in between."""
        with self._server.lock:
            try:
                self._judge(subject)
            finally:
                self._allowed, self._told = set(self._policy.allow), set()
                self._outliving = {each: test for each, test in self._outliving.items() if each.is_alive()}
                if not self._server.traffic.is_empty:
                    self._server.reset()

    def _judge(self, subject: str) -> None:
        new = self._new_findings()
        if any(finding.severity == "error" for finding in new):
            lines = [f"DataHub would not keep {subject}.", format_findings(new)]
            if self._policy.strict:
                lines.append("The project's `strict` setting makes every warning an error.")
            for test in sorted(set(self._outliving.values())):
                lines.append(f"{test} left a thread running, which may be the sender.")
            pytest.fail("\n".join(lines), pytrace=False)
        for finding in new:
            warnings.warn(format_findings([finding]), stacklevel=1)

    def _new_findings(self) -> list[Finding]:
        """Those that are neither reported yet nor allowed. Under the project's `strict`, all are errors."""
        new = [each for each in findings(self._server) if each not in self._told]
        self._told.update(new)
        verdicts = self._policy.extend(self._allowed).apply(new)
        return pick_findings_to_show([finding for finding in verdicts if not finding.allowed])
