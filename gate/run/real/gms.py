"""DataHub itself at one URL, for `serve --real` and the pytest fixture: a front, a loan and its review."""

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from gate.checks.lint.stored_files import Preload
from gate.finding_policy import SeverityPolicy
from gate.findings import Code, Exit, Finding, GateError
from gate.host.redaction import Redactor
from gate.model.client.document import Document
from gate.model.sdk.schema import load_schema_for
from gate.model.standin import routes
from gate.model.standin.service import Service
from gate.model.standin.wire import Request
from gate.result import RunReport, StepResult
from gate.run.real.calls import may_write
from gate.run.real.front import Exchange, Front
from gate.run.real.lending.loan import LenderAddress, Loan, borrow
from gate.run.real.lending.messages import Borrow, Waiting
from gate.run.real.push import PushReview, RealPush
from gate.run.real.replay import PushReplay
from gate.step import Step, redact

_PROGRESS_SECONDS = 10
_BETWEEN_LOANS = "this address is closed between two tests, and while another process has the stack"
# What these routes do is no write of metadata, and yet it may reach OpenSearch.
_INDEXING_ROUTES = re.compile(r"/track/?$|/operations/")


@dataclass(frozen=True)
class LoanReview:
    """What became of the requests of one loan. It holds none of the credentials that they carried."""

    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    disagreements: bytes | None = None  # where DataHub and the model differ, as a file to attach to a report
    nothing_verified: list[Finding] = field(default_factory=list)  # an error if no write could be verified
    has_changed_metadata: bool = False


class RealGms:
    """A URL that leads to an empty DataHub from `begin` to `finish`, and answers 503 between two such loans.

    One thread at a time may call the methods.
    """

    def __init__(
        self,
        front: Front,
        lender: LenderAddress,
        borrower: Borrow,
        preloads: Sequence[Preload],
        say: Callable[[str], None],
        *,
        owns_lender: bool,
    ) -> None:
        self.url = front.url
        self._front = front
        self._lender = lender
        self._borrower = borrower
        self._preloads = preloads
        self._say = say
        self._owns_lender = owns_lender  # Our own lender shows its progress on our terminal itself.
        self._schema = load_schema_for(lender.lock)
        self._loan: Loan | None = None
        self._push: RealPush | None = None
        self._was_used = False
        self._may_have_indexed = False
        self._is_finished = False
        self._last_reviewed: PushReview | None = None
        self._trouble: str | None = None  # what was wrong with the server after that review
        self._refused_writes: dict[int, Finding] = {}  # by the fingerprint of the request
        self._told_waits: set[str] = set()
        front.close(_BETWEEN_LOANS)
        if owns_lender:
            self._check_preloads()

    @property
    def loan(self) -> Loan:
        """Return the current loan."""
        assert self._loan, "`begin` comes first"
        return self._loan

    @property
    def service(self) -> Service:
        """Return the model of the server, which has been sent the requests up to the last review."""
        assert self._push, "`begin` comes first"
        return self._push.service

    def begin(self, *, yields: bool = False) -> None:
        """Wait for the stack, store the preloads in it, and let requests through.

        With `yields`, raise StackBusy rather than wait for another borrower.
        """
        request = Borrow(self._borrower.name, self._borrower.pid, yields)
        self._loan = loan = borrow(self._lender, request, self._tell_of_wait)
        try:
            if loan.restarted_because and not self._owns_lender:
                self._say(f"the stack was restarted on new volumes, because {loan.restarted_because}")
            self._push = RealPush(loan, self._schema, rules_apply=self._lender.lock.has_modelled_rules)
            for document, allow in self._preloads:
                self.preload(document, allow)
            self._front.open(loan.url)
        except BaseException:
            self.give_back()
            raise

    def preload(self, document: Document, allow: Collection[Code] = ()) -> None:
        """Store a metadata file on the server and verify it, or raise GateError."""
        push = self._follow_requests()
        self._was_used = True
        push.preload(document, allow)

    def review(self) -> LoanReview:
        """Wait for the consumers, read back what was sent during this loan, and return the outcome."""
        self.loan.hide(self._front.credentials)
        try:
            push = self._follow_requests()
            step = Step(StepResult("read-back"), _SlowProgress(self._say), Redactor(), SeverityPolicy(), {})
            reviewed = push.review(step)
            review = LoanReview(
                reviewed.findings,
                reviewed.notes,
                reviewed.disagreements,
                reviewed.require_verified(),
                push.has_changed_metadata,
            )
        except GateError as error:
            reviewed = PushReview(error.findings)
            review = LoanReview(error.findings)
        # Asking the engine takes a while, so it is not asked twice about one read-back.
        if reviewed is not self._last_reviewed or self.loan.is_lost():
            has_failed = any(finding.severity == "error" for finding in review.findings)
            self._trouble = self.loan.trouble(health=has_failed)
            self._last_reviewed = reviewed
        return self._redact(_blame_server(review, self._trouble) if self._trouble else review)

    def finish(self) -> LoanReview:
        """Let the requests in flight end, admit no more, and return the loan's last review."""
        self._front.close(_BETWEEN_LOANS)
        review = self.review()
        self._is_finished = True
        return review

    def give_back(self) -> None:
        """End the current loan, if there is one, and forget it. Only `finish` checks what was sent."""
        self._front.close(_BETWEEN_LOANS)
        loan, push = self._loan, self._push
        touched_urns: list[str] = []
        was_used = True  # Without a last review, requests may have passed that nobody has looked at.
        idle_seconds = 0.0
        if push and self._is_finished:
            with suppress(GateError):  # The review has reported that requests were lost.
                touched_urns = sorted(push.touched_urns)
                was_used = self._was_used
                idle_seconds = 0.0 if self._may_have_indexed else push.idle_seconds
        self._loan = self._push = self._last_reviewed = self._trouble = None
        self._was_used = self._may_have_indexed = self._is_finished = False
        if loan:
            loan.hide(self._front.credentials)
            loan.give_back(touched_urns, was_used=was_used, idle_seconds=idle_seconds)
        if push:
            push.close()

    def take_refused_writes(self) -> list[Finding]:
        """Return and forget an error for each write that got 503 between loans, and was not resent."""
        if self._is_finished or not self._loan:
            # What is left was malformed or cut off before the front could refuse it.
            for exchange in self._sort_out_refusals(self._front.take_exchanges()):
                if may_write(exchange.request):
                    self._note_refused_write(exchange)
        refused = list(dict.fromkeys(self._refused_writes.values()))
        self._refused_writes.clear()
        return self._redact(LoanReview(refused)).findings

    def urns(self) -> list[str]:
        """Return the URN of every entity that is stored and was not at the start-up, sorted."""
        return self._follow_requests().urns()

    def aspects(self, urn: str) -> dict[str, dict[str, Any]]:
        """Return an entity's stored aspects as JSON, by name."""
        return self._follow_requests().aspects(urn)

    def points(self, urn: str, aspect: str) -> list[dict[str, Any]]:
        """Return the stored values of an entity's timeseries aspect as JSON, newest first."""
        return self._follow_requests().points(urn, aspect)

    def edges(self, urn: str, direction: Literal["outgoing", "incoming"]) -> list[tuple[str, str]]:
        """Return an entity's edges, as sorted pairs of a type and the other end's URN."""
        return self._follow_requests().edges(urn, direction)

    def _check_preloads(self) -> None:
        """Raise GateError for a fault in the preloads now, before minutes are spent on starting a stack."""
        replay = PushReplay(self._schema, rules_apply=self._lender.lock.has_modelled_rules)
        for document, allow in self._preloads:
            replay.add_preload(document, allow)

    def _follow_requests(self) -> RealPush:
        """Hand the requests that have passed the front to the push, and return that."""
        if self._push is None:
            raise Code.USAGE.error("the stack has been given back, so it can no longer be read or filled")
        self._push.add(self._sort_out_refusals(self._front.take_exchanges()))
        return self._push

    def _sort_out_refusals(self, exchanges: Iterable[Exchange]) -> Iterator[Exchange]:
        """Yield the exchanges of a loan. Keep a finding for each write that met the closed front instead."""
        for exchange in exchanges:
            request = exchange.request
            if exchange.refusal != _BETWEEN_LOANS:
                self._was_used = True
                self._may_have_indexed |= bool(_INDEXING_ROUTES.search(request.path))
                if self._refused_writes:  # The SDK retries after a 503, and then nothing is lost.
                    self._refused_writes.pop(_fingerprint(request), None)
                yield exchange
            elif may_write(request):
                self._note_refused_write(exchange)

    def _note_refused_write(self, exchange: Exchange) -> None:
        """Keep the finding for a write that arrived between two loans."""
        message = f"{routes.describe(exchange.request)} reached no server: {exchange.refusal}"
        self._refused_writes[_fingerprint(exchange.request)] = Code.WRITE_REFUSED.finding(message)

    def _tell_of_wait(self, waiting: Waiting) -> None:
        """Say once why this borrower waits, unless it is for its own session, or its own lender shows it."""
        is_news = waiting.holder.name != self._borrower.name if waiting.holder else not self._owns_lender
        if is_news and waiting.reason not in self._told_waits:
            self._told_waits.add(waiting.reason)
            self._say(f"waiting: {waiting.reason}")

    def _redact(self, review: LoanReview) -> LoanReview:
        """Return the review without the tokens and cookies that have passed through the front."""
        if not (review.findings or review.disagreements):
            return review
        redactor = Redactor(self._front.credentials)
        findings = [redact(finding, redactor) for finding in review.findings]
        review = replace(review, findings=findings, notes=list(map(redactor, review.notes)))
        if review.disagreements:
            review = replace(review, disagreements=redactor(review.disagreements.decode()).encode())
        return review


def _blame_server(review: LoanReview, trouble: str) -> LoanReview:
    """Return a review that begins with `server-down`. What was read from such a server says nothing more."""
    kept = [
        finding
        for finding in review.findings
        if finding.code.status is not Exit.WRONG and finding.code is not Code.SERVER_DOWN
    ]
    return LoanReview([Code.SERVER_DOWN.finding(trouble), *kept])


def _fingerprint(request: Request) -> int:
    """Return a number that is the same for a request and its retry."""
    return hash((request.method, request.path, request.query, request.body))


class _SlowProgress:
    """An `Observer` that tells of a read-back only when it takes long."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._last_said = time.monotonic()

    def progress(self, step: StepResult, text: str) -> None:
        """Say what the step is doing, if it has been silent for a while."""
        if time.monotonic() - self._last_said > _PROGRESS_SECONDS:
            self._last_said = time.monotonic()
            self._say(f"{step.title}: {text}")

    def started(self, step: StepResult) -> None:
        """Do nothing."""

    def finished(self, step: StepResult, findings: Sequence[Finding]) -> None:
        """Do nothing."""

    def concluded(self, report: RunReport) -> None:
        """Do nothing."""
