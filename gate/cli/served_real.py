"""DataHub itself as the server of `serve --real`."""

import os
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack

from gate.checks.lint.stored_files import Preload
from gate.cli.lender_process import LenderProcess
from gate.cli.real_stack import StackChoice, describe_stack, save_disagreements
from gate.cli.served import PushOutcome, Teardown, cannot_listen_error
from gate.evidence.report.console import say
from gate.findings import Code, Finding, GateError
from gate.host.signals import interruptible
from gate.model.standin.service import Service
from gate.run.real.front import Front
from gate.run.real.gms import RealGms
from gate.run.real.lending.loan import StackBusy
from gate.run.real.lending.messages import Borrow
from gate.text import plural


def _say(text: str) -> None:
    """Print a line on standard error, since standard output is for the URL and the report."""
    say(text, file=sys.stderr)


class ServedDataHub:
    """A `ServedGms` that is DataHub itself, behind a front.

    For a command, it borrows the stack of another `serve --real` or starts one, and keeps it throughout. With
    `lends`, it starts a stack for others too, and has it only from its first request until one of them comes.
    """

    greeting = (
        "DataHub is listening. Your `pytest --gms real` and `gms-gate serve --real -- COMMAND` now borrow it."
    )

    def __init__(
        self, port: int, preloads: Sequence[Preload], choice: StackChoice, *, lends: bool, records: bool
    ) -> None:
        self._port = port
        self._preloads = preloads
        self._choice = choice
        self._lends = lends
        self._records = records
        self._name = f"`serve --real` (process {os.getpid()})"
        self._cleanup = ExitStack()
        self._lender: LenderProcess | None = None  # None while the stack is another's
        self._front: Front
        self._gms: RealGms
        self._turn_lock = threading.Lock()  # Requests begin a loan, and the main thread ends it.
        self._has_turn = False
        self._is_closed = False
        self._findings: list[Finding] = []
        self._notes: list[str] = []
        self._service: Service | None = None  # of the last loan that changed metadata, or else the last
        self._proposals = 0
        self._has_changed_metadata = False

    def start(self) -> str:
        """Borrow or start a stack, store the preloads in it, and return the URL of its front."""
        try:
            self._front = front = self._cleanup.enter_context(Front(self._port))
        except OSError as error:
            raise cannot_listen_error(self._port, error) from None
        address = None if self._lends else self._choice.find_lender()
        if address is None:
            with interruptible(False):
                self._lender = LenderProcess(self._choice, shared=self._lends)
            address = self._lender.wait_for_address()
        self._notes.append(describe_stack(address.lock, is_borrowed=self._lender is None))
        _say(self._notes[0])
        borrower = Borrow(self._name, os.getpid())
        owns_lender = self._lender is not None
        self._gms = RealGms(front, address, borrower, self._preloads, _say, owns_lender=owns_lender)
        self._cleanup.callback(self._gms.give_back)
        self._begin_turn(yields=False)
        if self._lends:
            self._end_turn()  # That loan has only shown that the stack runs, and takes the preloads.
            front.before_request = self._ask_for_turn
        return front.url

    def attend(self) -> bool:
        """Give the stack up if another process wants it, or it has failed. Return whether to go on."""
        with self._turn_lock:
            if self._has_turn and (wanted_by := self._gms.loan.wanted_by()):
                self._end_turn()
                _say(f"What was sent here has been read back, and the catalog is emptied for {wanted_by}.")
            elif self._has_turn and self._gms.loan.is_lost():
                self._end_turn()
            return self._lender is not None and self._lender.is_running and not self._is_closed

    def review(self) -> PushOutcome:
        """Accept no more writes, read back those of the current loan, and return the outcome of all loans."""
        with self._turn_lock:
            self._is_closed = True
        if self._has_turn:
            self._review_turn()
        if self._lends and self._lender and not self._lender.is_running:
            self._findings.append(Code.SERVER_DOWN.finding("the process that lends the stack has stopped"))
        assert self._service
        # Each loan repeats the warnings about the preloads.
        findings = list(dict.fromkeys(self._findings)) + self._gms.take_refused_writes()
        return PushOutcome(
            findings,
            self._service,
            self._proposals,
            self._has_changed_metadata,
            self._notes,
            self._front.credentials,
        )

    def stop(self) -> Teardown:
        """Give a borrowed stack back, or remove our own. Return how that went."""
        with self._cleanup:
            if self._lender is None:
                return Teardown()
            ended = self._lender.stop()  # before the loan ends, or it would empty the stack first
        others = [name for name in ended.borrowers if name != self._name]
        notes = [f"The stack was lent to {plural(len(others), 'command')}."] if others else []
        return Teardown([*ended.failure, *ended.teardown], notes + ended.notes, was_lent=bool(others))

    def _ask_for_turn(self) -> None:
        """Borrow the stack for a request that has arrived, unless another process has it or waits for it."""
        if self._has_turn:  # Without the lock, which is held for as long as a read-back takes.
            return
        with self._turn_lock:
            if self._has_turn or self._is_closed:
                return
            try:
                self._begin_turn(yields=True)
            except StackBusy:
                pass  # The front stays closed, and answers 503.
            except GateError as error:
                self._findings += error.findings
                self._is_closed = True

    def _begin_turn(self, *, yields: bool) -> None:
        """Borrow the stack, and open the front."""
        self._gms.begin(yields=yields)
        self._findings += self._gms.loan.warnings
        self._has_turn = True

    def _end_turn(self) -> None:
        """Review the current loan, and give the stack back."""
        self._review_turn()
        self._gms.give_back()
        self._has_turn = False

    def _review_turn(self) -> None:
        """Close the front, read back what was sent during the current loan, and keep the outcome."""
        review = self._gms.finish()
        self._findings += review.findings + review.nothing_verified
        self._has_changed_metadata |= review.has_changed_metadata
        service = self._gms.service
        if service.traffic.request_count:
            self._notes += review.notes
        if review.disagreements:
            self._notes.append(save_disagreements(review.disagreements, self._choice.folder))
        self._proposals += len(service.traffic.proposals)
        has_earlier_writes = self._service is not None and self._service.traffic.has_changed_metadata
        if service.traffic.has_changed_metadata and has_earlier_writes and self._records:
            message = "the recording leaves out what was sent before the catalog was emptied for a borrower"
            self._findings.append(Code.UNVERIFIABLE.warning(message))
        if service.traffic.has_changed_metadata or not has_earlier_writes:
            self._service = service
