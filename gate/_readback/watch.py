"""Polls many reads at once under one deadline, and asks again only for what has not converged."""

import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent import futures
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from gate._codes import Code, GateError
from gate._host.polling import poll
from gate._readback.http import Unavailable
from gate._server import Server
from gate._steps import Step

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

CONNECTIONS = 4
_LAST_ATTEMPT_SECONDS = 5.0  # for an attempt that began just before the deadline


def _singly(keys: Sequence[K]) -> list[Sequence[K]]:
    return [[key] for key in keys]


@dataclass(frozen=True)
class Watched(Generic[K, V]):
    seen: dict[K, V]  # the last answer for every key
    effort: str


@dataclass(frozen=True)
class Watch:
    server: Server
    step: Step
    seconds: float

    def answer(self, read: Callable[[], V]) -> V:
        """One read, repeated until the server answers it."""
        return self.until([""], lambda _: {"": read()}, lambda _key, _seen: True).seen[""]

    def until(
        self,
        keys: Iterable[K],
        read: Callable[[Sequence[K]], Mapping[K, V]],
        settled: Callable[[K, V], bool],
        batches: Callable[[Sequence[K]], Iterable[Sequence[K]]] = _singly,
    ) -> Watched[K, V]:
        """Reads until every key has settled or time is up. A server that stays silent is an error."""
        pending = list(keys)
        total, seen = len(pending), dict[K, V]()
        deadline = time.monotonic() + self.seconds + _LAST_ATTEMPT_SECONDS

        def look() -> Unavailable | None:
            answers, silence, cut_short = _read_all(read, list(batches(pending)), deadline)
            seen.update(answers)
            # A long last attempt that was getting answers must not hide what the earlier ones saw.
            if cut_short and not (answers and len(seen) == total):
                silence = silence or Unavailable("GMS did not answer every read in time")
            if silence and (trouble := self.server.trouble()):
                raise Code.SERVER_DOWN.error(trouble)
            pending[:] = [key for key in pending if key not in answers or not settled(key, answers[key])]
            if pending:
                self.step.progress(str(silence or f"waiting for {len(pending):,} of {total:,}"))
            return silence

        polled = poll(look, lambda _: not pending, seconds=self.seconds, interval=self.server.poll_seconds)
        if pending and (trouble := self.server.trouble()):  # a dead store is not the producer's fault
            raise Code.SERVER_DOWN.error(trouble)
        if polled.last:
            raise polled.last.code.error(f"{polled.last} ({polled.effort})")
        return Watched(seen, polled.effort)


def _read_all(
    read: Callable[[Sequence[K]], Mapping[K, V]], batches: Sequence[Sequence[K]], deadline: float
) -> tuple[dict[K, V], Unavailable | None, bool]:
    """The answers, why the server gave no more, and whether the deadline cut the reading short."""
    answers: dict[K, V] = {}
    queue = list(reversed(batches))

    def work() -> None:
        try:
            while batch := _take(queue):
                answers.update(read(batch))
        finally:
            queue.clear()  # after one failure the rest can wait for the next attempt

    pool = futures.ThreadPoolExecutor(CONNECTIONS)
    try:
        workers = [pool.submit(work) for _ in batches[:CONNECTIONS]]
        done, late = futures.wait(workers, timeout=deadline - time.monotonic())
    finally:
        queue.clear()
        pool.shutdown(wait=False)  # a worker stuck on a silent server ends with that server
    errors = [error for worker in done if (error := worker.exception())]
    for error in errors:
        if not isinstance(error, Unavailable):
            raise error
    return (
        dict(answers),
        next((error for error in errors if isinstance(error, Unavailable)), None),
        bool(late),
    )


def _take(queue: list[Sequence[K]]) -> Sequence[K]:
    try:
        return queue.pop()
    except IndexError:
        return ()


def about(error: GateError, urn: str, aspect: str | None = None) -> GateError:
    """The same error, naming what was being read."""
    return GateError(
        replace(found, urn=found.urn or urn, aspect=found.aspect or aspect) for found in error.findings
    )
