"""Spreads files over the machine's cores."""

import os
import signal
import threading
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from gate.findings import Code

Result = TypeVar("Result")

_WORTH_SHARING = 2**20  # bytes beside the largest file; less is done before the workers would have started
_BYTES_AT_ONCE = 2**28  # no more than one file of the largest size takes

_work: Callable[[int], Any]  # a worker inherits it, and with it the schema and the preloads


def spread(work: Callable[[int], Result], sizes: Sequence[int]) -> list[Result]:
    """Calls `work` with the index of each size, and gives the results in that order."""
    largest_first = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
    fitting = sum(total <= _BYTES_AT_ONCE for total in accumulate(sizes[index] for index in largest_first))
    workers = min(_cores(), fitting)
    if workers < 2 or sum(sizes) - max(sizes) < _WORTH_SHARING:
        return [work(index) for index in range(len(sizes))]
    results = dict(zip(largest_first, _in_workers(work, largest_first, workers), strict=True))
    return [results[index] for index in range(len(sizes))]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _in_workers(work: Callable[[int], Result], indices: Sequence[int], workers: int) -> list[Result]:
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _begin, (work,)) as pool:
        try:
            futures = [pool.submit(_call, index) for index in indices]
            return [future.result() for future in futures]
        except BrokenProcessPool:
            message = "a process that checked a file was killed, probably for lack of memory"
            raise Code.MACHINE_ERROR.error(message) from None
        except BaseException:  # the pool would finish every file first
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise


def _begin(work: Callable[[int], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers it
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """One that is killed cannot stop its workers, which would wait for ever."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _call(index: int) -> Any:
    return _work(index)
