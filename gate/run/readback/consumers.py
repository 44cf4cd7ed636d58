"""Follows GMS's consumers, which store and index a write long after it was answered with 200."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gate.findings import Code, Finding
from gate.host.waiting import Deadline, sleep
from gate.run.readback.gms import GmsClient, Topic
from gate.server import Server
from gate.step import Step
from gate.text import rough_duration

# In polling intervals. A lag is first reported at the consumer's first commit.
_FIRST_REPORT = 15
_LONGEST_PAUSE = 5  # each question opens a Kafka consumer in GMS, and is logged at length
# Without a reported lag a pause is all there is, so it is a longer one.
_BLIND_FACTOR = 4


@dataclass(frozen=True)
class Backlog:
    """Why the server cannot be said to have finished."""

    topic: Topic
    waiting: int | None  # None where the server does not say

    def __str__(self) -> str:
        if self.waiting is None:
            return f"the {self.topic} consumer does not report its lag"
        return f"the {self.topic} consumer still has {self.waiting:,} to process"

    def excuse(self, findings: Iterable[Finding]) -> list[Finding]:
        """The same findings as the machine's fault: what is wrong now may yet come right."""
        return [
            replace(found, code=Code.WRITE_LATE, message=f"{found.message}; it may only be late, as {self}")
            for found in findings
        ]


class ConsumerLag:
    def __init__(self, gms: GmsClient, server: Server, seconds: float, *, fixed: bool) -> None:
        self._gms, self._server, self._seconds, self._fixed = gms, server, seconds, fixed
        self._mute: set[Topic] = set()  # waited for in vain once

    def backlog(self, topics: Sequence[Topic]) -> Backlog | None:
        """As it is now. Each topic feeds the next, so they are asked in order."""
        return _worst([Backlog(topic, self._gms.lag(topic)) for topic in topics])

    def drain(self, topics: Sequence[Topic], step: Step) -> Backlog | None:
        """Waits for each topic in turn, and gives up on one that stalls."""
        patience, outcomes = Deadline(self._seconds, fixed=self._fixed), []
        for topic in topics:
            outcomes.append(outcome := Backlog(topic, self._follow(topic, patience, step)))
            if outcome.waiting:
                break
        return _worst(outcomes)

    def settle(self, topics: Sequence[Topic], step: Step) -> Backlog | None:
        """Drains them, and waits until the index shows what they did."""
        backlog = self.drain(topics, step)
        step.progress("waiting for the index to refresh")
        sleep(self._server.settle_seconds * (_BLIND_FACTOR if backlog else 1))
        return backlog

    def _follow(self, topic: Topic, patience: Deadline, step: Step) -> int | None:
        """The last lag that was reported, if any was."""
        interval = self._server.poll_seconds
        first_report = Deadline(0 if topic in self._mute else _FIRST_REPORT * interval, fixed=True)
        pace, waiting = _Pace(), None
        while (lag := self._gms.lag(topic)) != 0:
            if lag is None:  # after a backlog this is a hiccup of the route, and only a reported 0 ends it
                require_running(self._server)
            elif lag != waiting:  # a lag also grows when another partition makes its first report
                patience.note_progress()
                pace.note(lag, patience.elapsed)
                waiting = lag
            if waiting is None and first_report.spent:
                self._mute.add(topic)
                return None
            if patience.spent:
                require_running(self._server)
                return waiting
            left = pace.seconds_left
            step.progress(
                str(Backlog(topic, waiting)) + (f", about {rough_duration(left)} left" if left else "")
            )
            patience.pause(min(max(left / 4, interval), _LONGEST_PAUSE * interval))
        patience.note_progress()
        return 0


class _Pace:
    """Estimates the time left from how fast a lag has fallen since its peak."""

    def __init__(self) -> None:
        self._peak, self._peak_at = 0, 0.0
        self.seconds_left = 0.0  # 0 until it is known

    def note(self, lag: int, now: float) -> None:
        if lag >= self._peak:
            self._peak, self._peak_at, self.seconds_left = lag, now, 0.0
        else:
            self.seconds_left = lag * (now - self._peak_at) / (self._peak - lag)


def require_running(server: Server) -> None:
    """A dead service is neither slow nor the producer's fault."""
    if trouble := server.trouble():
        raise Code.SERVER_DOWN.error(trouble)


def _worst(backlogs: Sequence[Backlog]) -> Backlog | None:
    counted = [each for each in backlogs if each.waiting]
    unreported = [each for each in backlogs if each.waiting is None]
    return next(iter(counted + unreported), None)
