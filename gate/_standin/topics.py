"""The little of Kafka that can be seen from outside: ordered, late delivery, and consumer lag."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from .journal import Journal
from .shapes import Value
from .wire import JOIN_SECONDS

PARTITIONS = 3
DELIVERY_SECONDS = 0.01


class Topic:
    """The offsets of one consumer group. Batches take the partitions in turn."""

    def __init__(self, name: str, group: str) -> None:
        self._name = name
        self._group = group
        self._ends = [0] * PARTITIONS
        self._committed = [0] * PARTITIONS
        self._turn = 0
        self._lock = threading.Lock()

    def produce(self, count: int) -> Callable[[], None]:
        """Add messages to the lag. Calling the result commits them."""
        with self._lock:
            partition = self._turn = (self._turn + 1) % PARTITIONS
            self._ends[partition] += count

        def commit() -> None:
            with self._lock:
                self._committed[partition] += count

        return commit

    def lag(self, detailed: bool) -> Value:
        with self._lock:
            offsets = [(done, end - done) for done, end in zip(self._committed, self._ends, strict=True)]
        lags = sorted(lag for _, lag in offsets)
        report: Value = {
            "metrics": {
                "totalLag": sum(lags),
                "maxLag": lags[-1],
                "medianLag": lags[PARTITIONS // 2],
                "avgLag": round(sum(lags) / PARTITIONS),
            }
        }
        if detailed:
            report["partitions"] = {
                str(partition): {"offset": offset, "lag": lag}
                for partition, (offset, lag) in enumerate(offsets)
            }
        return {self._group: {self._name: report}}


class Worker:
    """Runs jobs in order on its own thread, none sooner than DELIVERY_SECONDS after it was handed in."""

    def __init__(self, name: str, stopping: threading.Event, journal: Journal) -> None:
        self._stopping = stopping
        self._journal = journal
        self._jobs: queue.SimpleQueue[tuple[float, Callable[[], None]]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name=f"stand-in {name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.put((time.monotonic() + DELIVERY_SECONDS, job))

    def catch_up(self, seconds: float) -> None:
        """Wait, but not for longer than this, until the jobs handed in so far are done."""
        done = threading.Event()
        self.submit(done.set)
        deadline = time.monotonic() + seconds
        while not (done.wait(0.05) or self._stopping.is_set() or time.monotonic() > deadline):
            pass

    def join(self) -> None:
        """End the thread. `stopping` must be set."""
        self.submit(lambda: None)
        with suppress(RuntimeError):  # It was never started.
            self._thread.join(JOIN_SECONDS)

    def _run(self) -> None:
        while True:
            due, job = self._jobs.get()
            if self._stopping.wait(max(0, due - time.monotonic())):
                return
            try:
                job()
            except Exception as error:
                self._journal.write("ERROR", f"{self._thread.name} failed: {error!r}")
