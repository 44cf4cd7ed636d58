"""Makes many reads over a few connections."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from dataclasses import dataclass
from typing import Generic, TypeVar

from gate.host.background import check_cancelled
from gate.host.waiting import Deadline
from gate.run.readback.http import Unavailable
from gate.step import Step

K = TypeVar("K")
V = TypeVar("V")

CONNECTIONS = 4
_TICK_SECONDS = 0.2


@dataclass(frozen=True)
class ReadAttempt(Generic[K, V]):
    answers: dict[K, V]
    failure: Unavailable | None  # why the server gave no more
    cut_short: bool  # by the deadline


def read_all(
    read: Callable[[Sequence[K]], Mapping[K, V]],
    batches: Sequence[Sequence[K]],
    patience: Deadline,
    step: Step,
) -> ReadAttempt[K, V]:
    """Reads every batch, until one read fails or the patience runs out.

    Each answer counts as progress. One that comes after a fixed deadline is not taken.
    """
    answers: dict[K, V] = {}
    queue, total = deque(batches), sum(map(len, batches))

    def work() -> None:
        try:
            while batch := _take(queue):
                answer = read(batch)
                patience.note_progress()
                if patience.spent:
                    return
                answers.update(answer)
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
    taken = dict(answers)  # a worker that is still running may add to the original
    return ReadAttempt(taken, failure, cut_short=len(taken) < total and failure is None)


def _take(queue: deque[Sequence[K]]) -> Sequence[K]:
    try:
        return queue.popleft()
    except IndexError:
        return ()
