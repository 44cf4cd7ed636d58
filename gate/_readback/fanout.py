"""Makes many reads over a few connections."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from dataclasses import dataclass
from typing import Generic, TypeVar

from gate._host.background import check_cancelled
from gate._readback.http import Unavailable
from gate._readback.patience import Patience
from gate._steps import Step

K = TypeVar("K")
V = TypeVar("V")

CONNECTIONS = 4
_TICK_SECONDS = 0.2


@dataclass(frozen=True)
class Attempt(Generic[K, V]):
    answers: dict[K, V]
    failure: Unavailable | None  # why the server gave no more
    cut_short: bool  # by the deadline


def read_all(
    read: Callable[[Sequence[K]], Mapping[K, V]],
    batches: Sequence[Sequence[K]],
    patience: Patience,
    step: Step,
) -> Attempt[K, V]:
    """Each answer is progress. After one failure the rest is left for the next attempt."""
    answers: dict[K, V] = {}
    queue, total = deque(batches), sum(map(len, batches))

    def work() -> None:
        try:
            while batch := _take(queue):
                answers.update(read(batch))
                patience.note_progress()
        finally:
            queue.clear()

    pool = futures.ThreadPoolExecutor(CONNECTIONS)
    try:
        workers = [pool.submit(work) for _ in range(min(CONNECTIONS, len(batches)))]
        while futures.wait(workers, _TICK_SECONDS).not_done and not patience.spent:
            check_cancelled()
            step.progress(f"read {len(answers) * 10 // total * 10}% of {total:,}")
    finally:
        queue.clear()
        pool.shutdown(wait=False)  # a worker stuck on a silent server ends with that server
    finished, failure = [worker for worker in workers if worker.done()], None
    for worker in finished:
        try:
            worker.result()
        except Unavailable as error:
            failure = error
    return Attempt(dict(answers), failure, cut_short=len(finished) < len(workers))


def _take(queue: deque[Sequence[K]]) -> Sequence[K]:
    try:
        return queue.popleft()
    except IndexError:
        return ()
