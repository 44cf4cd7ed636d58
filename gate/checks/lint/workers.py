"""Spreads the files of a check over the machine's cores, in forked worker processes."""

import os
import signal
import threading
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from gate.findings import Code
from gate.progress import track

Result = TypeVar("Result")

# With fewer bytes than this beside the largest file, the work is done before the workers would have started.
_MIN_BYTES_TO_SHARE = 2**20
# The files in work at one time take no more memory than one file of the largest allowed size.
_MAX_BYTES_AT_ONCE = 2**28

_work: Callable[[int], Any]  # a worker inherits it, and with it the schema and the preloads


def map_in_parallel(work: Callable[[int], Result], sizes: Sequence[int]) -> list[Result]:
    """Call `work` with the index of each file, and return the results in that order.

    `sizes` has the bytes of each file, which decide how many workers are started, if any.
    """
    largest_first = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
    running_totals = accumulate(sizes[index] for index in largest_first)
    fitting_at_once = sum(total <= _MAX_BYTES_AT_ONCE for total in running_totals)
    workers = min(_count_cores(), fitting_at_once)
    if workers < 2 or sum(sizes) - max(sizes) < _MIN_BYTES_TO_SHARE:
        return [work(index) for index in track(range(len(sizes)), "file")]
    results = dict(zip(largest_first, _map_in_workers(work, largest_first, workers), strict=True))
    return [results[index] for index in range(len(sizes))]


def _count_cores() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _map_in_workers(work: Callable[[int], Result], indices: Sequence[int], workers: int) -> list[Result]:
    """Call `work` with each index in a pool of forked processes, and return the results in that order."""
    import multiprocessing  # slow to import, and a small check has no use for it
    from concurrent.futures import as_completed
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    earlier_children = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _set_up_worker, (work,)) as pool:
        try:
            futures = [pool.submit(_do_work, index) for index in indices]
            finishing = as_completed(futures)
            for _ in track(futures, "file"):
                if next(finishing).exception():
                    break
            return [future.result() for future in futures]
        except BrokenProcessPool:
            message = "a process that checked a file was killed, probably for lack of memory"
            raise Code.MACHINE_ERROR.error(message) from None
        except BaseException:  # left alone, the pool would finish every file first
            for worker in set(multiprocessing.active_children()) - earlier_children:
                worker.kill()
            raise


def _set_up_worker(work: Callable[[int], Any]) -> None:
    """Prepare a new worker: store its function, reset its signals, and tie its life to its parent's."""
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """End this worker when its parent ends. A killed parent cannot stop it, and it would wait for ever."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _do_work(index: int) -> Any:
    """Call the function that this worker inherited. That one is a closure, so it cannot be pickled."""
    return _work(index)
