"""Runs the tests of a pytest session on DataHub itself, for `--gms real`.

A session has one stack, which every test borrows in turn. Under xdist the controller finds or starts its
lender, and gives the address to the workers.
"""

from __future__ import annotations  # pytest 6 does not export the names of all its types.

import os
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from gate.checks.lint.stored_files import Preload
from gate.cli.lender_process import LenderProcess
from gate.cli.pytest_plugin.servers import Direction, FixtureServer, Review
from gate.cli.real_stack import StackChoice, describe_stack, save_disagreements
from gate.evidence.report.console import say, show_findings
from gate.evidence.report.wording import format_findings
from gate.findings import Code, Exit, GateError, exit_status
from gate.model.client.document import Document
from gate.run.real.front import Front
from gate.run.real.gms import LoanReview, RealGms
from gate.run.real.lending import messages
from gate.run.real.lending.loan import LenderAddress
from gate.run.real.lending.messages import Borrow, Listening, Refused

_WORKER_INPUT = "gms_gate_lender"


class RealSession:
    """A pytest plugin that knows the lender of the session's stack, and stops it if it started it."""

    def __init__(self, config: pytest.Config, choice: StackChoice) -> None:
        self._choice = choice
        self._own_lender: LenderProcess | None = None
        self._lender: Listening | Refused | None = None  # its address, or why there is none
        self._name = f"pytest (process {os.getpid()})"
        # pytest captures standard error during a test, and a long wait must be seen while it lasts.
        self._terminal = open(os.dup(2), "w", errors="backslashreplace")  # noqa: PTH123, SIM115
        self._say = partial(say, file=self._terminal)
        if given := getattr(config, "workerinput", {}).get(_WORKER_INPUT):
            self._name, encoded = given
            lender = messages.decode(encoded)
            assert isinstance(lender, Listening | Refused)
            self._lender = lender

    @pytest.hookimpl(tryfirst=True)  # before xdist starts its workers
    def pytest_sessionstart(self) -> None:
        """Find a running `serve --real` to borrow from, or start a lender that waits for the first test."""
        if self._lender:
            return
        try:
            address = self._choice.find_lender()
            if address is None:
                self._own_lender = LenderProcess(self._choice, shared=False)
                address = self._own_lender.wait_for_address()
        except GateError as error:
            if exit_status(error.findings) is Exit.USAGE:
                raise pytest.UsageError(format_findings(error.findings)) from None
            self._lender = Refused(error.findings)  # Only the tests that need the server suffer.
        else:
            self._lender = Listening(str(address.socket), address.lock)
            self._say(describe_stack(address.lock, is_borrowed=address.is_shared))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """Tell an xdist worker where the lender is."""
        assert self._lender
        node.workerinput[_WORKER_INPUT] = self._name, messages.encode(self._lender)

    @pytest.hookimpl(trylast=True)  # after the last fixture's teardown, and after xdist's workers stop
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Remove the session's own stack, and fail the session if that is not proven."""
        is_clean = self._stop_own_lender()
        if not is_clean and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_unconfigure(self) -> None:
        """Remove the session's own stack if the session did not reach its end."""
        with self._terminal:
            self._stop_own_lender()

    def connect(self, preloads: Sequence[Preload]) -> FixtureServer:
        """Return the server for this process's tests. Raise GateError if the session has no lender."""
        assert self._lender
        if isinstance(self._lender, Refused):
            raise GateError(self._lender.findings)
        address = LenderAddress(Path(self._lender.socket), self._lender.lock)
        return DataHubForTests(
            address, Borrow(self._name, os.getpid()), preloads, self._say, self._choice.folder
        )

    def _stop_own_lender(self) -> bool:
        """Stop the session's own lender if it runs, show its findings, and return whether all is well."""
        lender, self._own_lender = self._own_lender, None
        if lender is None:
            return True
        self._say("")  # pytest's line of progress has no end yet.
        ended = lender.stop()
        show_findings(ended.teardown, self._terminal)
        for note in ended.notes:
            self._say(note)
        return exit_status(ended.teardown) is Exit.PASSED


class DataHubForTests:
    """A `FixtureServer` that is DataHub itself, borrowed for each test that has the fixture."""

    def __init__(
        self,
        lender: LenderAddress,
        borrower: Borrow,
        preloads: Sequence[Preload],
        say: Callable[[str], None],
        project: Path,
    ) -> None:
        self._front = Front()
        try:
            self._gms = RealGms(
                self._front, lender, borrower, preloads, say, owns_lender=not lender.is_shared
            )
        except BaseException:
            self._front.stop()
            raise
        self.url = self._front.url
        self._say = say
        self._project = project
        self._has_loan = False
        self._saved_disagreements: dict[bytes, str] = {}  # the sentence that names each file of this test

    def begin_test(self) -> None:
        self._gms.begin()
        self._has_loan = True
        for line in format_findings(self._gms.loan.warnings).splitlines():  # They are no fault of this test.
            self._say(line)

    def review(self) -> Review:
        if not self._has_loan:
            return Review(self._gms.take_refused_writes())
        return self._name_disagreements(self._gms.review())

    def end_test(self) -> Review:
        if not self._has_loan:
            return self.review()
        try:
            review = self._name_disagreements(self._gms.finish())
        finally:
            self._has_loan = False
            self._saved_disagreements.clear()
            self._gms.give_back()
        return Review(review.findings + self._gms.take_refused_writes(), review.notes)

    def stop(self) -> None:
        self._front.stop()
        self._gms.give_back()

    def preload(self, document: Document, allow: Collection[Code]) -> None:
        self._gms.preload(document, allow)

    def urns(self) -> list[str]:
        return self._gms.urns()

    def aspects(self, urn: str) -> dict[str, dict[str, Any]]:
        return self._gms.aspects(urn)

    def points(self, urn: str, aspect: str) -> list[dict[str, Any]]:
        return self._gms.points(urn, aspect)

    def edges(self, urn: str, direction: Direction) -> list[tuple[str, str]]:
        return self._gms.edges(urn, direction)

    def _name_disagreements(self, review: LoanReview) -> Review:
        """Save the file on where DataHub and the model disagree, once, and add its path to the notes."""
        data = review.disagreements
        if not data:
            return Review(review.findings, review.notes)
        if data not in self._saved_disagreements:
            self._saved_disagreements[data] = save_disagreements(data, self._project)
        return Review(review.findings, [*review.notes, self._saved_disagreements[data]])
