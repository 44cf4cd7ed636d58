"""Polls GMS until everything is stored as expected, or is known not to be.

Each attempt reads only what has not yet been seen to be as expected, over a few connections at once.
"""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent import futures
from dataclasses import dataclass, field, replace
from typing import Generic, Protocol, TypeVar

from gate.findings import Finding, GateError
from gate.host.background import check_cancelled
from gate.host.waiting import Deadline
from gate.run.readback.consumers import Backlog, ConsumerLag, require_running
from gate.run.readback.gms import Topic
from gate.run.readback.http import Unavailable
from gate.server import Server
from gate.step import Step
from gate.text import plural

_CONNECTIONS = 4
_PROGRESS_SECONDS = 0.2
# The last attempt begins this long before a fixed deadline, because no answer after the deadline counts.
_LAST_ATTEMPT_SECONDS = 1.0
# A server is called silent only if it gives no answer in an attempt that had at least this long.
_SILENCE_SECONDS = 5.0


class CheckedAnswer(Protocol):
    """The server's answer for one key, already compared with what was expected."""

    @property
    def is_as_expected(self) -> bool:
        """Return whether the answer is right, so that its key need not be read again."""


K = TypeVar("K")
V = TypeVar("V")
A = TypeVar("A", bound=CheckedAnswer, covariant=True)


class PollTarget(Protocol[K, A]):
    """A set of things to read from the server, each under a key such as a URN."""

    topics: Sequence[Topic]  # the Kafka topics whose consumers write these things
    keys: list[K]

    def split_into_batches(self, keys: Sequence[K]) -> Iterable[Sequence[K]]:
        """Group the keys into batches, each of which is passed to one call of `read`."""

    def read(self, batch: Sequence[K]) -> Mapping[K, A]:
        """Ask the server about each key of the batch. Several threads may call this at once."""


@dataclass(frozen=True)
class ReadAttempt(Generic[K, V]):
    """The outcome of reading some batches once."""

    answers: dict[K, V]
    failure: Unavailable | None  # why the server gave no more answers
    cut_short: bool  # the deadline expired before every key was answered


@dataclass
class PollState(Generic[K, A]):
    """What the attempts of one poll have learnt so far."""

    pending: list[K]  # the keys that have not been seen to be as expected
    answers: dict[K, A] = field(default_factory=dict)  # the last answer for each key
    # The consumer lag just before the oldest mismatch was read. None: the queue was empty, so it is real.
    backlog: Backlog | None = None
    failure: Unavailable | None = None  # why the server left some keys unanswered
    attempts: int = 0
    seconds: float = 0.0

    @property
    def effort(self) -> str:
        """Return words such as "3 attempts in 4.0 s", for a finding's message."""
        return f"{plural(self.attempts, 'attempt')} in {self.seconds:.1f} s"

    def mark_late_if_backlogged(self, findings: list[Finding]) -> list[Finding]:
        """Return the findings as `write-late` if a consumer had a backlog, and otherwise as they are.

        The producer is not to blame for what the server may still be working on.
        """
        return self.backlog.mark_as_late(findings) if self.backlog else findings

    def record(self, attempt: ReadAttempt[K, A], backlog: Backlog | None, seconds_allowed: float) -> None:
        """Update the poll with one round of reads: keep its answers, and drop right ones from `pending`.

        Also note `backlog`, the consumer lag from just before the round, and whether the server failed to
        answer. A round without any answer shows a silent server only if `seconds_allowed` was long enough.
        """
        self.attempts += 1
        self.answers |= attempt.answers
        self.pending = [
            key for key in self.pending if key not in self.answers or not self.answers[key].is_as_expected
        ]
        if not attempt.cut_short:
            self.backlog = backlog
            self.failure = attempt.failure
            return
        # Earlier answers stand for the keys that this attempt did not reach, and so does their backlog.
        self.backlog = backlog or self.backlog
        is_silent = not attempt.answers and seconds_allowed >= _SILENCE_SECONDS
        if is_silent or any(key not in self.answers for key in self.pending):
            self.failure = self.failure or Unavailable("GMS did not answer every read in time")
        elif attempt.answers:
            self.failure = None


@dataclass(frozen=True)
class Poller:
    """Polls one server under one deadline."""

    server: Server
    consumers: ConsumerLag
    seconds: float
    fixed: bool  # if False, `seconds` counts only the time without progress

    def poll(self, target: PollTarget[K, A], step: Step) -> PollState[K, A]:
        """Read the target's keys from GMS repeatedly until all are as expected, and return the last answers.

        Stop early if the deadline expires, a Kafka consumer has stalled, or the server is known to have
        finished its work. Wrong answers are returned too. A server that fails to answer raises a GateError.
        """
        state = PollState[K, A](target.keys)
        if not target.keys:
            return state
        backlog = self._measure_backlog(target.topics, step)
        deadline = Deadline(self.seconds, fixed=self.fixed)
        margin = min(_LAST_ATTEMPT_SECONDS, self.server.poll_seconds / 2) if self.fixed else 0
        while True:
            pending_before = len(state.pending)
            self._read_pending(target, state, backlog, deadline, step)
            if len(state.pending) < pending_before:
                deadline.note_progress()
            if not state.pending or deadline.left <= margin or self._is_waiting_pointless(state):
                break
            if state.failure:
                require_running(self.server)
                step.progress(str(state.failure))
            else:
                step.progress(f"waiting for {len(state.pending):,} of {len(target.keys):,}")
            deadline.pause(min(self.server.poll_seconds, deadline.left - margin))
            backlog = self._measure_backlog(target.topics, step)
        state.seconds = deadline.elapsed
        if state.pending:
            require_running(self.server)
        if state.failure:
            raise state.failure.code.error(f"{state.failure} ({state.effort})")
        return state

    def _measure_backlog(self, topics: Sequence[Topic], step: Step) -> Backlog | None:
        """Return the Kafka consumers' backlog, or None, after waiting for them to catch up unless `fixed`.

        Reads slow the consumers down, so it is better to wait. A fixed deadline prescribes when to read, so
        under one the lag is returned at once.
        """
        if self.fixed:
            return self.consumers.read_backlog(topics)
        return self.consumers.drain(topics, step)

    def _read_pending(
        self,
        target: PollTarget[K, A],
        state: PollState[K, A],
        backlog: Backlog | None,
        deadline: Deadline,
        step: Step,
    ) -> None:
        """Read once more each key that has not been seen to be as expected, and record the answers."""
        read_deadline = deadline if self.fixed else Deadline(self.seconds + _SILENCE_SECONDS, fixed=False)
        seconds_allowed = read_deadline.left
        batches = list(target.split_into_batches(state.pending))
        state.record(read_batches(target.read, batches, read_deadline, step), backlog, seconds_allowed)

    def _is_waiting_pointless(self, state: PollState[K, A]) -> bool:
        """Return whether a consumer has stalled, or the server is known to have finished all its work."""
        if state.backlog:
            # Without a fixed deadline, a backlog remains only where draining has already given up.
            return bool(state.backlog.waiting) and not self.fixed
        return self.server.lag_is_exact and not state.failure


def read_batches(
    read: Callable[[Sequence[K]], Mapping[K, V]],
    batches: Sequence[Sequence[K]],
    deadline: Deadline,
    step: Step,
) -> ReadAttempt[K, V]:
    """Call `read` on every batch from a few threads, until one call fails or the deadline expires.

    Each answer counts as progress. An answer that arrives after a fixed deadline is discarded.
    """
    answers: dict[K, V] = {}
    queue = deque(batches)
    total = sum(len(batch) for batch in batches)

    def read_from_queue() -> None:
        try:
            while batch := _pop_batch(queue):
                answer = read(batch)
                deadline.note_progress()
                if deadline.spent:
                    return
                answers.update(answer)
        finally:
            queue.clear()  # so that the other workers stop too

    pool = futures.ThreadPoolExecutor(_CONNECTIONS)
    try:
        workers = [pool.submit(read_from_queue) for _ in range(min(_CONNECTIONS, len(batches)))]
        while futures.wait(workers, _PROGRESS_SECONDS).not_done and not deadline.spent:
            check_cancelled()
            step.progress(f"read {len(answers) * 10 // total * 10}% of {total:,}")
    finally:
        queue.clear()
        pool.shutdown(wait=False)  # a worker that is stuck on a silent server ends when that server does

    finished_workers = [worker for worker in workers if worker.done()]
    failure = None
    for worker in finished_workers:
        try:
            worker.result()
        except Unavailable as error:
            failure = error
    in_time = dict(answers)  # a copy, because a worker that is still running may add to the original
    return ReadAttempt(in_time, failure, cut_short=len(in_time) < total and failure is None)


def _pop_batch(queue: deque[Sequence[K]]) -> Sequence[K]:
    """Take the next batch from a queue that other threads share, or return an empty one if none is left."""
    try:
        return queue.popleft()
    except IndexError:
        return ()


def add_urn_to_error(error: GateError, urn: str) -> GateError:
    """Return a copy of the error in which each finding without a URN names the one that was being read."""
    return GateError(replace(finding, urn=finding.urn or urn) for finding in error.findings)
