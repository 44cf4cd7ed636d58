"""Reads until what is stored is right, or is known not to be. It asks again only for what is not."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic, Protocol, TypeVar

from gate.findings import Finding, GateError
from gate.host.waiting import Deadline
from gate.run.readback.consumers import Backlog, ConsumerLag, require_running
from gate.run.readback.fanout import ReadAttempt, read_all
from gate.run.readback.gms import Topic
from gate.run.readback.http import Unavailable
from gate.server import Server
from gate.step import Step
from gate.text import plural

# The last attempt begins this long before the deadline, since no answer after it counts.
_LAST_ATTEMPT_SECONDS = 1.0
# A server is called silent only if it gives no answer in an attempt that had at least this long.
_SILENCE_SECONDS = 5.0


class Sighting(Protocol):
    @property
    def is_right(self) -> bool: ...


K = TypeVar("K")
V = TypeVar("V", bound=Sighting, covariant=True)


class Readable(Protocol[K, V]):
    """Something to read back, in parts."""

    topics: Sequence[Topic]  # whose consumers write it
    keys: list[K]

    def batches(self, keys: Sequence[K]) -> Iterable[Sequence[K]]: ...
    def read(self, batch: Sequence[K]) -> Mapping[K, V]: ...


@dataclass
class Watched(Generic[K, V]):
    pending: list[K]  # not seen to be right
    seen: dict[K, V] = field(default_factory=dict)  # the last answer for each key
    backlog: Backlog | None = None  # from before the oldest wrong answer; without one, they are final
    failure: Unavailable | None = None
    attempts: int = 0
    seconds: float = 0.0

    @property
    def effort(self) -> str:
        return f"{plural(self.attempts, 'attempt')} in {self.seconds:.1f} s"

    def blamed(self, findings: list[Finding]) -> list[Finding]:
        """The producer is not to blame for what the server may still be working on."""
        return self.backlog.excuse(findings) if self.backlog else findings

    def add(self, attempt: ReadAttempt[K, V], backlog: Backlog | None, seconds_given: float) -> None:
        self.attempts += 1
        self.seen |= attempt.answers
        self.pending = [key for key in self.pending if key not in self.seen or not self.seen[key].is_right]
        # An attempt that the deadline cuts short leaves the earlier answers standing, if there are any.
        self.backlog = backlog or (self.backlog if attempt.cut_short else None)
        if not attempt.cut_short:
            self.failure = attempt.failure
            return
        is_silent = not attempt.answers and seconds_given >= _SILENCE_SECONDS
        if is_silent or any(key not in self.seen for key in self.pending):
            self.failure = self.failure or Unavailable("GMS did not answer every read in time")
        elif attempt.answers:
            self.failure = None


@dataclass(frozen=True)
class Watch:
    server: Server
    consumers: ConsumerLag
    seconds: float
    fixed: bool  # the deadline holds whatever progress is made

    def until_right(self, subject: Readable[K, V], step: Step) -> Watched[K, V]:
        """A server that stays silent is an error."""
        watched = Watched[K, V](subject.keys)
        if not subject.keys:
            return watched
        # Reads slow the consumers down, so they wait, unless the specification says when to make them.
        look = self.consumers.backlog if self.fixed else partial(self.consumers.drain, step=step)
        backlog = look(subject.topics)
        patience = Deadline(self.seconds, fixed=self.fixed)
        margin = min(_LAST_ATTEMPT_SECONDS, self.server.poll_seconds / 2) if self.fixed else 0
        while True:
            wrong = len(watched.pending)
            self._attempt(subject, watched, backlog, patience, step)
            if len(watched.pending) < wrong:
                patience.note_progress()
            if not watched.pending or patience.left <= margin or self._is_hopeless(watched):
                break
            if watched.failure:
                require_running(self.server)
            step.progress(
                str(watched.failure or f"waiting for {len(watched.pending):,} of {len(subject.keys):,}")
            )
            patience.pause(min(self.server.poll_seconds, patience.left - margin))
            backlog = look(subject.topics)
        watched.seconds = patience.elapsed
        if watched.pending:
            require_running(self.server)
        if watched.failure:
            raise watched.failure.code.error(f"{watched.failure} ({watched.effort})")
        return watched

    def _attempt(
        self,
        subject: Readable[K, V],
        watched: Watched[K, V],
        backlog: Backlog | None,
        patience: Deadline,
        step: Step,
    ) -> None:
        """Reads once more whatever has not been seen to be right."""
        allowance = patience if self.fixed else Deadline(self.seconds + _SILENCE_SECONDS, fixed=False)
        seconds_given = allowance.left
        attempt = read_all(subject.read, list(subject.batches(watched.pending)), allowance, step)
        watched.add(attempt, backlog, seconds_given)

    def _is_hopeless(self, watched: Watched[K, V]) -> bool:
        if watched.backlog:
            return bool(watched.backlog.waiting) and not self.fixed  # draining gave up on it
        return self.server.lag_is_exact and not watched.failure


def about(error: GateError, urn: str) -> GateError:
    """The same error, naming what was being read."""
    return GateError(replace(found, urn=found.urn or urn) for found in error.findings)
