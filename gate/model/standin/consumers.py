"""The little of Kafka that can be seen from outside: late delivery in order, and consumer lag."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gate.model.schema.proposal import Proposal
from gate.model.standin.wire import JOIN_SECONDS

# As on GMS, the next asynchronous request of a burst does not find this one stored.
DELIVERY_SECONDS = 0.5


class _Queued(NamedTuple):
    batch: Sequence[Proposal]
    due: float


class Consumers:
    """One thread that stores and then indexes each batch. Every method needs `lock` to be held."""

    def __init__(
        self,
        lock: threading.Condition,
        store: Callable[[Sequence[Proposal]], None],
        index: Callable[[], None],
    ) -> None:
        self.produced = self.stored = self.indexed = 0  # in proposals
        self.stopping = threading.Event()
        self._lock, self._store, self._index = lock, store, index
        self._queue: deque[_Queued] = deque()  # a batch leaves it once it is stored
        self._awaited = 0
        self._thread = threading.Thread(target=self._run, name="stand-in consumers", daemon=True)

    @property
    def is_running(self) -> bool:
        """It needs no lock."""
        return self._thread.is_alive() and not self.stopping.is_set()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Unlike the other methods, it must be called without the lock."""
        with self._lock:
            self.stopping.set()
            self._lock.notify_all()
        if self._thread.is_alive():
            self._thread.join(JOIN_SECONDS)

    def submit(self, batch: Sequence[Proposal]) -> None:
        self._queue.append(_Queued(batch, time.monotonic() + DELIVERY_SECONDS))
        self.produced += len(batch)
        self._lock.notify_all()

    def waiting(self) -> list[Proposal]:
        return [proposal for queued in self._queue for proposal in queued.batch]

    def hurry(self) -> None:
        if self._awaited < self.produced:
            self._awaited = self.produced
            self._lock.notify_all()

    def catch_up(self, patience: float) -> bool:
        """Waits for what is queued by now, and gives up after that many seconds without progress."""
        self.hurry()
        goal = self.produced
        while self.indexed < goal:
            if self.stopping.is_set() or not self._progresses(patience):
                return False
        return True

    def _progresses(self, seconds: float) -> bool:
        before = self.indexed
        return self._lock.wait_for(lambda: self.indexed > before or self.stopping.is_set(), seconds)

    def _run(self) -> None:
        while batch := self._next():
            self._store(batch)
            with self._lock:
                self._queue.popleft()
                self.stored += len(batch)
            self._index()
            with self._lock:
                self.indexed = self.stored
                self._lock.notify_all()

    def _next(self) -> Sequence[Proposal]:
        with self._lock:
            while not self.stopping.is_set():
                if not self._queue:
                    self._lock.wait()
                    continue
                batch, due = self._queue[0]
                if self.stored < self._awaited or due <= time.monotonic():
                    return batch
                self._lock.wait(due - time.monotonic())
        return ()
