"""Finds a lender, and borrows its stack."""

import os
import re
import stat
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from gate.findings import Code, GateError
from gate.host.workspace import Workspace
from gate.lockfile import ImageLock
from gate.run.real.lending.channel import Channel
from gate.run.real.lending.messages import (
    PROTOCOL,
    Answer,
    Borrow,
    Busy,
    Granted,
    Hide,
    Offer,
    Question,
    Refused,
    Return,
    Subject,
    Waiting,
)
from gate.step import Step
from gate.version import __version__

# The names of a lender's socket within its workspace. Only a shared one is looked for.
SHARED_SOCKET = "shared"
PRIVATE_SOCKET = "private"

_OFFER_SECONDS = 10
_HANG_UP_SECONDS = 10
_ANSWER_SECONDS = 180  # longer than the lender may wait for the engine
_TICK_SECONDS = 0.2  # A signal that lands on another thread would not end a longer wait.
_SILENT_WAIT_SECONDS = 3  # A reset that takes no longer is not worth a line.
_LOOPBACK_URL = re.compile(r"http://127\.0\.0\.1:\d+")
_LENDER_GONE = "the process that lends the stack has stopped"


class StackBusy(Exception):
    """Tells a borrower that yields why it cannot have the stack now."""


@dataclass(frozen=True)
class LenderAddress:
    """Says where a lender listens, and which stack it lends."""

    socket: Path
    lock: ImageLock

    @property
    def is_shared(self) -> bool:
        """Return whether the lender is a `serve --real` that lends to every process of this user."""
        return self.socket.name == SHARED_SOCKET


def find_shared_lenders() -> Iterator[LenderAddress]:
    """Yield each running `serve --real` of this user that lends its stack, and is this version of the gate.

    A lender's socket lies in its published workspace, so `clean` removes that of a killed one.
    """
    for workspace in Workspace.all():
        path = workspace.path / SHARED_SOCKET
        offer = None
        with suppress(OSError):
            is_private = stat.S_IMODE(workspace.path.stat().st_mode) == 0o700
            if is_private and path.is_socket() and workspace.is_live():
                with closing(Channel.connect(path)) as channel:
                    offer = _receive_offer(channel)
        if offer:
            yield LenderAddress(path, offer.lock)


def borrow(lender: LenderAddress, request: Borrow, on_wait: Callable[[Waiting], None]) -> "Loan":
    """Wait for the lender's stack, and return the loan. `on_wait` is told each reason for a notable wait.

    Raise GateError if the stack cannot be lent, and StackBusy if the request yields to another borrower.
    """
    try:
        channel = Channel.connect(lender.socket)
        try:
            _receive_offer(channel)
            channel.send(request)
            return Loan(channel, _wait_for_grant(channel, on_wait))
        except BaseException:
            channel.close()
            raise
    except OSError:
        raise Code.SERVER_DOWN.error(_LENDER_GONE) from None


def _receive_offer(channel: Channel) -> Offer:
    """Return a lender's first message. Raise OSError unless it comes from this version of the gate."""
    offer = channel.receive(_OFFER_SECONDS)
    if not isinstance(offer, Offer) or (offer.protocol, offer.gate_version) != (PROTOCOL, __version__):
        raise ConnectionError("it is not a lender of this version")
    return offer


def _wait_for_grant(channel: Channel, on_wait: Callable[[Waiting], None]) -> Granted:
    """Follow the lender's messages until it grants the loan, and raise if it never will."""
    began = time.monotonic()
    untold = None
    while True:
        message = channel.receive(_TICK_SECONDS)
        if isinstance(message, Granted):
            if not _LOOPBACK_URL.fullmatch(message.url):
                raise Code.TOPOLOGY.error("the lent stack is not on 127.0.0.1")
            return message
        if isinstance(message, Refused):
            raise GateError(message.findings)
        if isinstance(message, Busy):
            raise StackBusy(message.reason)
        if isinstance(message, Waiting):
            _refuse_endless_wait(message.holder)
            untold = message
        if untold and (untold.holder or time.monotonic() - began > _SILENT_WAIT_SECONDS):
            on_wait(untold)
            untold = None


def _refuse_endless_wait(holder: Borrow | None) -> None:
    """Raise a usage error if the stack is held by this process, or by one that waits for this one to end."""
    if holder and holder.pid in [os.getpid(), *(parent.pid for parent in psutil.Process().parents())]:
        raise Code.USAGE.error(
            f"the stack is lent to {holder.name}, which started this command, so it would wait for ever; "
            "use the URL in DATAHUB_GMS_URL"
        )


class Loan:
    """A `Server` that another process owns, and lends to this one until `give_back`.

    A lender that has gone counts as a server that is down, because nobody watches the containers any more.
    """

    def __init__(self, channel: Channel, granted: Granted) -> None:
        self.url = granted.url
        self.poll_seconds = granted.poll_seconds
        self.settle_seconds = granted.settle_seconds
        self.lag_is_exact = granted.lag_is_exact
        self.warnings = granted.warnings
        self.restarted_because = granted.restarted_because
        self._channel = channel
        self._asking = threading.Lock()
        self._question_count = 0

    def give_back(self, touched_urns: list[str], *, was_used: bool, idle_seconds: float = 0.0) -> None:
        """End the loan. The lender empties a stack that was used, and verifies that these URNs are gone."""
        with self._asking, closing(self._channel), suppress(OSError):
            self._channel.send(Return(was_used, touched_urns, idle_seconds))
            # The lender hangs up once the loan has ended. Until then it would name this process as the
            # holder, and the next `borrow` would take that for a wait without end.
            while self._channel.receive(_HANG_UP_SECONDS):
                pass

    def hide(self, credentials: Collection[str]) -> None:
        """Have the lender mask these tokens and cookies in any log of the services that it saves."""
        if credentials:
            with self._asking, suppress(OSError):
                self._channel.send(Hide(list(credentials)))
            self.is_lost()  # Its answer shows that the lender has read the message, before it can be stopped.

    def wanted_by(self) -> str | None:
        """Return the name of the next borrower that waits for the stack, or None."""
        name = self._ask("wanted", if_gone=None)
        return str(name) if name else None

    def trouble(self, *, health: bool = False) -> str | None:
        """Have the lender check the containers afresh, and return what is wrong with them, or None."""
        trouble = self._ask("health" if health else "trouble", if_gone=_LENDER_GONE)
        return str(trouble) if trouble else None

    def is_lost(self) -> bool:
        """Return whether the server is known to have failed for good, or the lender has gone."""
        return bool(self._ask("lost", if_gone=True))

    def is_watched(self) -> bool:
        """Return whether a failure would be noticed at once, as the lender's own end always is."""
        return bool(self._ask("watched", if_gone=True))

    def log(self) -> str:
        """Return the redacted log of GMS, or nothing if the lender has gone."""
        return str(self._ask("log", if_gone=""))

    def start(self, stage: str, step: Step) -> None:
        """Do nothing, because the lender starts the stack."""

    def diagnostics(self, step: Step) -> Iterator[tuple[str, str]]:
        """Yield the one log that a borrower can get, which is that of GMS."""
        yield "gms.log", self.log()

    def teardown(self, step: Step) -> None:
        """Do nothing, because the lender removes the stack."""

    def facts(self) -> None:
        """Return None, because only the lender knows the containers."""

    def _ask(self, subject: Subject, if_gone: str | bool | None) -> str | bool | None:
        """Return the lender's answer on a subject, or `if_gone` if it gives none."""
        with self._asking:
            self._question_count += 1
            with suppress(OSError):
                self._channel.send(Question(self._question_count, subject))
                # An earlier question may have been interrupted, and have left its answer unread.
                while isinstance(answer := self._channel.receive(_ANSWER_SECONDS), Answer):
                    if answer.number == self._question_count:
                        return answer.value
            self._channel.close()
            return if_gone
