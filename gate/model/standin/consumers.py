"""Models the part of Kafka that a client can observe: delayed delivery in order, and consumer lag."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gate.host.connections import JOIN_SECONDS
from gate.model.schema.proposal import Proposal

# A batch waits this long, so that, as on GMS, the next asynchronous request of a burst does not see it.
DELIVERY_SECONDS = 0.5


class _QueuedBatch(NamedTuple):
    batch: Sequence[Proposal]
    due: float  # when to deliver it, by `time.monotonic`


class Consumers:
    """One thread that stores and then indexes each queued batch.

    The caller must hold `lock`, except where a method says otherwise.
    """

    def __init__(
        self,
        lock: threading.Condition,
        store: Callable[[Sequence[Proposal]], None],
        index: Callable[[], None],
    ) -> None:
        # The offsets, counted in proposals.
        self.produced = 0
        self.stored = 0
        self.indexed = 0
        self.stopping = threading.Event()
        self._lock = lock
        self._store = store
        self._index = index
        self._queue: deque[_QueuedBatch] = deque()  # A batch leaves the queue once it is stored.
        self._hurried_offset = 0  # Proposals before this offset are delivered without delay.
        self._thread = threading.Thread(
            target=self._consume_until_stopped, name="stand-in consumers", daemon=True
        )

    @property
    def is_running(self) -> bool:
        """Return whether the consumer thread is alive and has not been told to stop. This needs no lock."""
        return self._thread.is_alive() and not self.stopping.is_set()

    def start(self) -> None:
        """Start the thread that stores and indexes the queued asynchronous writes."""
        self._thread.start()

    def stop(self) -> None:
        """Tell the thread to stop, and wait for it. Call this without holding the lock."""
        with self._lock:
            self.stopping.set()
            self._lock.notify_all()
        if self._thread.is_alive():
            self._thread.join(JOIN_SECONDS)

    def submit(self, batch: Sequence[Proposal]) -> None:
        """Queue a batch, to be stored after `DELIVERY_SECONDS`."""
        self._queue.append(_QueuedBatch(batch, time.monotonic() + DELIVERY_SECONDS))
        self.produced += len(batch)
        self._lock.notify_all()

    def list_queued(self) -> list[Proposal]:
        """Return the proposals that are queued and not stored yet."""
        return [proposal for queued in self._queue for proposal in queued.batch]

    def hurry(self) -> None:
        """Have every batch of writes that is queued now stored without the simulated Kafka delay."""
        if self._hurried_offset < self.produced:
            self._hurried_offset = self.produced
            self._lock.notify_all()

    def catch_up(self, stall_seconds: float) -> bool:
        """Block until every asynchronous write that is queued now is stored and indexed.

        The simulated Kafka delay is skipped. Return False if the consumers stop, or make no progress for
        `stall_seconds`.
        """
        self.hurry()
        goal = self.produced
        while self.indexed < goal:
            if self.stopping.is_set() or not self._wait_for_progress(stall_seconds):
                return False
        return True

    def _wait_for_progress(self, seconds: float) -> bool:
        """Wait until another batch is indexed or the consumers stop. Return False on a timeout."""
        before = self.indexed
        return self._lock.wait_for(lambda: self.indexed > before or self.stopping.is_set(), seconds)

    def _consume_until_stopped(self) -> None:
        """Store and index each batch as it falls due. This runs on the thread, and takes the lock itself."""
        while batch := self._wait_for_batch():
            self._store(batch)
            with self._lock:
                self._queue.popleft()
                self.stored += len(batch)
            self._index()
            with self._lock:
                self.indexed = self.stored
                self._lock.notify_all()

    def _wait_for_batch(self) -> Sequence[Proposal]:
        """Wait until the oldest queued batch's delay has passed or was cancelled, and return that batch.

        The batch stays in the queue. Once the consumers are told to stop, the result is empty.
        """
        with self._lock:
            while not self.stopping.is_set():
                if not self._queue:
                    self._lock.wait()
                    continue
                batch, due = self._queue[0]
                if self.stored < self._hurried_offset or due <= time.monotonic():
                    return batch
                self._lock.wait(due - time.monotonic())
        return ()
