"""Owns a stack, and lends it to one borrower after another."""

import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from dataclasses import dataclass, field

from gate.findings import Code, Exit, Finding
from gate.host.signals import undelivered_signals
from gate.run.real.lending.channel import Channel
from gate.run.real.lending.messages import (
    PROTOCOL,
    Answer,
    Borrow,
    Busy,
    Ended,
    Granted,
    Hide,
    Offer,
    Question,
    Refused,
    Return,
    Subject,
    Waiting,
)
from gate.run.real.stack import ReusableStack
from gate.step import findings_from_error
from gate.version import __version__

_TICK_SECONDS = 0.1  # how soon a thread notices a signal, a stop or a borrower that has left
_YIELDING_WAIT_SECONDS = 10  # A borrower that yields waits this long for a reset, and not for a restart.


@dataclass(eq=False)
class _Turn:
    """One borrower's place in the queue, and then its loan."""

    request: Borrow
    granted: Granted | None = None
    returned: Return = field(default_factory=lambda: Return(was_used=False, touched_urns=[]))


class Lender:
    """Lends a stack in the order in which it is asked for, and empties it after each loan.

    The thread that calls `run` starts, resets and stops the stack. Each connection has a thread of its own.
    """

    def __init__(self, stack: ReusableStack, say: Callable[[str], None]) -> None:
        self._stack = stack
        self._say = say
        self.credentials: set[str] = set()  # those that the borrowers' requests have carried
        self._changed = threading.Condition()  # guards the fields below
        self._queue: deque[_Turn] = deque()
        self._holder: _Turn | None = None
        self._activity = "the stack is starting"  # why a borrower waits, if nobody holds the stack
        self._failure: list[Finding] = []
        self._is_stopping = False
        self._borrowers: dict[str, None] = {}  # their names, in the order of their first loans
        self._warnings: list[Finding] = []  # for the next borrower
        self._restarted_because: str | None = None  # likewise

    def run(self, listener: socket.socket, *, outlives_failure: bool) -> Ended:
        """Start the stack for the first borrower, lend it until `stop` or a signal, and then tear it down.

        A stack that fails to start or to restart ends this call. With `outlives_failure` it does not, and
        every later borrower is told why it cannot have the stack.
        """
        accepting = threading.Thread(target=self._accept, args=[listener], daemon=True)
        accepting.start()
        try:
            if self._wait_for(lambda: bool(self._queue)):
                self._note_outcome(self._stack.start())
                for note in self._stack.notes:
                    self._say(f"note: {note}")
                self._lend_until_stopped()
            if outlives_failure and self._failure:
                self._wait_for(lambda: False)
        except Exception as error:
            self._note_outcome(findings_from_error(error))
        finally:
            self.stop()
            accepting.join()  # A borrower must lose its loan before the stack begins to go.
            teardown = self._stack.stop()
        return Ended(self._failure, teardown, list(self._borrowers))

    def stop(self) -> None:
        """End the current loan and make `run` return. Any thread may call this."""
        with self._changed:
            self._is_stopping = True
            self._changed.notify_all()

    def _lend_until_stopped(self) -> None:
        """Grant one loan after another, and reset the stack as soon as each has ended."""
        while not self._failure and self._wait_for(lambda: bool(self._queue)):
            if self._stack.server.is_lost():  # It died while nobody had it.
                self._reset(())
                continue
            turn = self._grant_next_turn()
            if turn and self._wait_for(lambda: self._holder is None) and turn.returned.was_used:
                self._reset(turn.returned.touched_urns, turn.returned.idle_seconds)

    def _grant_next_turn(self) -> _Turn | None:
        """Give the stack to the first in the queue, unless it has just left, and return that turn."""
        server = self._stack.server
        with self._changed:
            if not self._queue:
                return None
            self._holder = turn = self._queue.popleft()
            timing = server.poll_seconds, server.settle_seconds, server.lag_is_exact
            turn.granted = Granted(server.url, *timing, self._warnings, self._restarted_because)
            self._warnings = []
            self._restarted_because = None
            self._activity = "the stack is being emptied"
            self._borrowers[turn.request.name] = None
            self._changed.notify_all()
        return turn

    def _reset(self, touched_urns: Collection[str], idle_seconds: float = 0.0) -> None:
        """Empty the stack, and keep what the next borrower must be told of that."""
        outcome = self._stack.reset(touched_urns, idle_seconds=idle_seconds, on_restart=self._note_restart)
        self._restarted_because = outcome.restarted_because
        self._note_outcome(outcome.findings)

    def _note_restart(self, reason: str) -> None:
        """Tell everyone who waits that the reset has turned into a restart, which takes minutes."""
        self._activity = f"the stack is restarting on new volumes, because {reason}"
        self._say(self._activity)

    def _note_outcome(self, findings: list[Finding]) -> None:
        """Keep the findings of a start or a reset: errors for every borrower, and warnings for the next."""
        with self._changed:
            for finding in findings:
                if finding.code.status in (Exit.SIGINT, Exit.SIGTERM):
                    self._is_stopping = True
                elif finding.severity == "error":
                    self._failure.append(finding)
                else:
                    self._warnings.append(finding)
            self._changed.notify_all()

    def _wait_for(self, condition: Callable[[], bool]) -> bool:
        """Wait until the condition holds and return True, or until the lender is stopped and return False."""
        with self._changed:
            while not (self._is_stopping or undelivered_signals()):
                if condition():
                    return True
                self._changed.wait(_TICK_SECONDS)
        return False

    # The methods below run on the threads of the connections.

    def _accept(self, listener: socket.socket) -> None:
        """Start a thread for each connection until the lender stops, and then wait for those threads."""
        threads: list[threading.Thread] = []
        listener.settimeout(_TICK_SECONDS)
        with listener:
            while not self._is_stopping:
                with suppress(TimeoutError, ConnectionError):
                    connection, _ = listener.accept()
                    threads = [thread for thread in threads if thread.is_alive()]
                    threads.append(threading.Thread(target=self._serve, args=[connection], daemon=True))
                    threads[-1].start()
        for thread in threads:
            thread.join()

    def _serve(self, connection: socket.socket) -> None:
        """Take one connection from the offer to the end of its loan."""
        with closing(Channel(connection)) as channel, suppress(OSError):
            channel.send(Offer(PROTOCOL, __version__, self._stack.lock))
            request = None
            while request is None and not self._is_stopping:
                request = channel.receive(_TICK_SECONDS)
            if not isinstance(request, Borrow):
                return
            turn = _Turn(request)
            try:
                if self._wait_for_turn(turn, channel):
                    self._answer_until_returned(turn, channel)
            finally:
                with self._changed:
                    if self._holder is turn:
                        self._holder = None
                    elif turn in self._queue:
                        self._queue.remove(turn)
                    self._changed.notify_all()

    def _wait_for_turn(self, turn: _Turn, channel: Channel) -> bool:
        """Queue a borrower and keep it informed. Return whether it got the stack."""
        began = time.monotonic()
        with self._changed:
            self._queue.append(turn)
            self._changed.notify_all()
        last_sent = None
        while True:
            with self._changed:
                message = self._describe_turn(turn, time.monotonic() - began)
                if message == last_sent:
                    self._changed.wait(_TICK_SECONDS)
            if message != last_sent:
                channel.send(message)
                last_sent = message
            if not isinstance(message, Waiting):
                return isinstance(message, Granted)
            if channel.receive(0):  # This raises if the borrower has left.
                return False

    def _describe_turn(self, turn: _Turn, waited_seconds: float) -> Granted | Refused | Busy | Waiting:
        """Return the message that tells a queued borrower where it stands now."""
        if self._failure:
            return Refused(list(self._failure))
        if self._is_stopping:
            return Refused(
                [
                    Code.SERVER_DOWN.finding(
                        "the process that lends the stack was stopped",
                        cure="Start `gms-gate serve --real` again, and leave it running.",
                    )
                ]
            )
        if turn.granted:
            return turn.granted
        holder = self._holder.request if self._holder else None
        if turn.request.yields:
            other = holder or self._queue[0].request
            if other is not turn.request:
                return Busy(f"the stack is lent to {other.name}")
            if waited_seconds > _YIELDING_WAIT_SECONDS:
                return Busy(self._activity)
        if holder and holder.yields:
            return Waiting(f"{holder.name} is reading back what it was sent")
        return Waiting(f"the stack is lent to {holder.name}", holder) if holder else Waiting(self._activity)

    def _answer_until_returned(self, turn: _Turn, channel: Channel) -> None:
        """Answer the holder's questions until it returns the stack, or the lender stops."""
        turn.returned = Return(was_used=True, touched_urns=[])  # A borrower that is killed says nothing.
        while not self._is_stopping:
            message = channel.receive(_TICK_SECONDS)
            if isinstance(message, Question):
                channel.send(Answer(message.number, self._answer(message.subject)))
            elif isinstance(message, Hide):
                self.credentials.update(message.credentials)
            elif isinstance(message, Return):
                turn.returned = message
                return

    def _answer(self, subject: Subject) -> str | bool | None:
        """Return what the server says on that subject or, for `wanted`, the name of the next in the queue."""
        server = self._stack.server
        if subject == "wanted":
            with self._changed:
                return self._queue[0].request.name if self._queue else None
        if subject == "lost":
            return server.is_lost()
        if subject == "watched":
            return server.is_watched()
        if subject == "log":
            return server.log()
        return server.trouble(health=subject == "health")
