"""Turns signals and the time limit into one exception, raised only where it is safe.

Inside `caught`, a signal is held back until an `interruptible` block runs. Teardown and the writing
of evidence are in no such block, so neither a first nor a second Ctrl-C can cut them short.
"""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from gate.findings import Code, Finding

_UNHANDLED = (signal.SIG_DFL, signal.default_int_handler)


class Interrupted(BaseException):
    def __init__(self, finding: Finding) -> None:
        self.findings = [finding]


class _State(threading.local):
    open = False
    pending: Finding | None = None
    raised = False
    began = 0.0
    limit = math.inf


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
        check_time()
        yield
    finally:
        _state.open = before


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """After that long, `check_time` interrupts the block. No alarm is set: the process has only one."""
    _state.began, _state.limit = time.monotonic(), seconds
    try:
        yield
    finally:
        _state.limit = math.inf


def extend_time_limit(seconds: float) -> None:
    """Allows the enclosing block at least that long in all."""
    _state.limit = max(_state.limit, seconds)


def check_time() -> None:
    if _state.open and time.monotonic() - _state.began > _state.limit:
        raise Interrupted(Code.OUT_OF_TIME.finding("the run used up its time limit"))


@contextmanager
def caught(*, spare_handlers: bool = False) -> Iterator[None]:
    """With `spare_handlers`, a signal that the program handles or ignores is left to it."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Python gives signals to the main thread alone.
        return
    reasons: dict[int, Finding] = {
        signal.SIGINT: Code.INTERRUPTED.finding("interrupted by SIGINT"),
        signal.SIGTERM: Code.TERMINATED.finding("stopped by SIGTERM"),
    }
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` means it
        reasons[signal.SIGHUP] = Code.TERMINATED.finding("the terminal was closed")

    def hold(number: int, _frame: object) -> None:
        _state.pending = _state.pending or reasons[number]
        _deliver()

    taken = [number for number in reasons if not spare_handlers or signal.getsignal(number) in _UNHANDLED]
    previous = {number: signal.signal(number, hold) for number in taken}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        _state.pending, _state.raised = None, False
