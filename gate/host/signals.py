"""Turns signals and the run's time limit into one exception, which is raised only where that is safe.

Inside `catch_signals`, a signal is deferred until an `interruptible` block runs. Teardown and the writing
of evidence are in no such block, so neither a first nor a second Ctrl-C can cut them short.
"""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from gate.findings import Code, Finding

_DEFAULT_HANDLERS = (signal.SIG_DFL, signal.default_int_handler)


class Interrupted(BaseException):
    """Ends a run that got a signal or ran out of time. Its one finding says which."""

    def __init__(self, finding: Finding) -> None:
        self.findings = [finding]


class _ThreadState(threading.local):
    """Holds the current thread's deferred signal and its time limit."""

    is_interruptible = False
    pending_signal: Finding | None = None
    was_raised = False  # only the first signal interrupts, and only once
    began = 0.0
    limit_seconds = math.inf


_state = _ThreadState()


@contextmanager
def catch_signals(*, spare_handlers: bool = False) -> Iterator[None]:
    """Catch SIGINT, SIGTERM and SIGHUP in the block, and raise `Interrupted` only where that is allowed.

    A signal is held back until the code is inside `with interruptible()`. With `spare_handlers`, a signal
    that the calling program already handles or ignores is left alone.
    """
    if threading.current_thread() is not threading.main_thread():
        yield  # Python delivers signals only to the main thread
        return
    reasons: dict[int, Finding] = {
        signal.SIGINT: Code.INTERRUPTED.finding("interrupted by SIGINT"),
        signal.SIGTERM: Code.TERMINATED.finding("stopped by SIGTERM"),
    }
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # under `nohup` the user wants it ignored
        reasons[signal.SIGHUP] = Code.TERMINATED.finding("the terminal was closed")

    def on_signal(number: int, _frame: object) -> None:
        _state.pending_signal = _state.pending_signal or reasons[number]
        _raise_pending_signal()

    numbers = list(reasons)
    if spare_handlers:
        numbers = [number for number in numbers if signal.getsignal(number) in _DEFAULT_HANDLERS]
    previous_handlers = {number: signal.signal(number, on_signal) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
        _state.pending_signal = None
        _state.was_raised = False


@contextmanager
def interruptible(allowed: bool = True) -> Iterator[None]:
    """Let a caught signal or the run's time limit raise `Interrupted` inside the block.

    A signal that was held back is raised on entry. With `allowed=False`, both are held back instead.
    """
    was_interruptible = _state.is_interruptible
    try:
        _state.is_interruptible = allowed
        _raise_pending_signal()
        check_time_limit()
        yield
    finally:
        _state.is_interruptible = was_interruptible


def undelivered_signals() -> list[Finding]:
    """Return a list of the finding for a signal that was caught but never raised, or an empty list."""
    return [_state.pending_signal] if _state.pending_signal and not _state.was_raised else []


def _raise_pending_signal() -> None:
    """Raise `Interrupted` for a deferred signal, if this thread may be interrupted now."""
    if _state.is_interruptible and _state.pending_signal and not _state.was_raised:
        _state.was_raised = True
        raise Interrupted(_state.pending_signal)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Make `check_time_limit` interrupt the block once it has run for that long.

    No alarm is set, because a process has only one and the calling program may need it.
    """
    _state.began = time.monotonic()
    _state.limit_seconds = seconds
    try:
        yield
    finally:
        _state.limit_seconds = math.inf


def extend_time_limit(seconds: float) -> None:
    """Allow the enclosing `time_limit` block at least that many seconds in all."""
    _state.limit_seconds = max(_state.limit_seconds, seconds)


def check_time_limit() -> None:
    """Raise `Interrupted` if the time limit has passed and this thread may be interrupted now."""
    if _state.is_interruptible and time.monotonic() - _state.began > _state.limit_seconds:
        raise Interrupted(Code.OUT_OF_TIME.finding("the run used up its time limit"))
