"""Turns signals into one exception, raised only where it is safe.

Inside `caught`, a signal is held back until an `interruptible` block runs. Teardown and the writing
of evidence are in no such block, so neither a first nor a second Ctrl-C can cut them short.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from gate._codes import Code, Finding


class Interrupted(BaseException):
    def __init__(self, finding: Finding) -> None:
        self.findings = [finding]


class _State(threading.local):
    open = False
    pending: Finding | None = None
    raised = False


_state = _State()


def _deliver() -> None:
    if _state.open and _state.pending and not _state.raised:
        _state.raised = True
        raise Interrupted(_state.pending)


def undelivered() -> list[Finding]:
    """A signal that came when nothing could be interrupted any more."""
    return [_state.pending] if _state.pending and not _state.raised else []


@contextmanager
def interruptible(allowed: bool = True) -> Iterator[None]:
    before, _state.open = _state.open, allowed
    try:
        _deliver()
        yield
    finally:
        _state.open = before


def limit_time(seconds: float) -> None:
    """Interrupts the enclosing `caught` block after that long."""
    if threading.current_thread() is threading.main_thread():
        signal.setitimer(signal.ITIMER_REAL, seconds)


@contextmanager
def caught() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield  # Python gives signals to the main thread alone.
        return
    reasons: dict[int, Finding] = {
        signal.SIGINT: Code.INTERRUPTED.finding("interrupted by SIGINT"),
        signal.SIGTERM: Code.TERMINATED.finding("stopped by SIGTERM"),
        signal.SIGALRM: Code.OUT_OF_TIME.finding("the run used up its time limit"),
    }
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` means it
        reasons[signal.SIGHUP] = Code.TERMINATED.finding("the terminal was closed")

    def hold(number: int, _frame: object) -> None:
        _state.pending = _state.pending or reasons[number]
        _deliver()

    previous = {number: signal.signal(number, hold) for number in reasons}
    try:
        yield
    finally:
        limit_time(0)
        for number, handler in previous.items():
            signal.signal(number, handler)
        _state.pending, _state.raised = None, False
