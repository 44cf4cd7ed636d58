"""Follows GMS's Kafka consumers, which store and index a write long after it was answered with 200."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gate.findings import Code, Finding
from gate.host.waiting import Deadline, sleep
from gate.run.readback.gms import GmsClient, Topic
from gate.server import Server
from gate.step import Step
from gate.text import rough_duration

# How many polling intervals to wait for a first report. GMS reports no lag before a consumer's first commit.
_FIRST_REPORT_INTERVALS = 15
# The longest pause between two requests for the lag. Each opens a Kafka consumer, and GMS logs it at length.
_LONGEST_PAUSE_INTERVALS = 5
# Without a reported lag of 0, a pause is the only way to let the index catch up, so it is this much longer.
_UNDRAINED_SETTLE_FACTOR = 4


@dataclass(frozen=True)
class Backlog:
    """A consumer that may not have finished, because it has messages waiting or does not report its lag."""

    topic: Topic
    waiting: int | None  # None if the server does not report the lag

    def __str__(self) -> str:
        if self.waiting is None:
            return f"the {self.topic} consumer does not report its lag"
        return f"the {self.topic} consumer still has {self.waiting:,} to process"

    def mark_as_late(self, findings: Iterable[Finding]) -> list[Finding]:
        """Return copies of the findings with the code `write-late` and this backlog in their messages.

        That code blames the machine and not the producer, because the consumer may yet store what is missing.
        """
        return [
            replace(
                finding,
                code=Code.WRITE_LATE,
                message=f"{finding.message}; it may only be late, as {self}",
                cure=None,
            )
            for finding in findings
        ]


class ConsumerLag:
    """Reads the lag of one server's consumers, and waits for it to reach 0.

    A wait lasts `seconds`: in all if `fixed`, and otherwise since the lag last changed.
    """

    def __init__(self, gms: GmsClient, server: Server, seconds: float, *, fixed: bool) -> None:
        self._gms = gms
        self._server = server
        self._seconds = seconds
        self._fixed = fixed
        self._unreported_topics: set[Topic] = set()  # their first report is not waited for a second time

    def read_backlog(self, topics: Sequence[Topic]) -> Backlog | None:
        """Return the first Kafka topic that has unconsumed messages now, with their number.

        Failing that, return the first whose lag GMS does not report, or None if every lag is 0. Each topic
        feeds the next, so they are asked in order.
        """
        return _pick_backlog([Backlog(topic, self._gms.get_lag(topic)) for topic in topics])

    def drain(self, topics: Sequence[Topic], step: Step) -> Backlog | None:
        """Wait for each topic's lag to reach 0, give up at one that stalls, and return any backlog left."""
        deadline = Deadline(self._seconds, fixed=self._fixed)
        backlogs = []
        for topic in topics:
            waiting = self._wait_for_topic(topic, deadline, step)
            backlogs.append(Backlog(topic, waiting))
            if waiting:
                break
        return _pick_backlog(backlogs)

    def settle(self, topics: Sequence[Topic], step: Step) -> Backlog | None:
        """Wait for the Kafka topics' lag to reach 0, and then sleep to let the search index refresh.

        Return the backlog that is left, or None if there is none. With a backlog, the sleep is longer.
        """
        backlog = self.drain(topics, step)
        step.progress("waiting for the index to refresh")
        sleep(self._server.settle_seconds * (_UNDRAINED_SETTLE_FACTOR if backlog else 1))
        return backlog

    def _wait_for_topic(self, topic: Topic, deadline: Deadline, step: Step) -> int | None:
        """Poll one Kafka topic's consumer lag until it is 0 or the deadline expires, and return the last lag.

        Return None if GMS never reports a lag. Its first report is waited for only briefly, and once per
        topic.
        """
        interval = self._server.poll_seconds
        first_report_seconds = 0 if topic in self._unreported_topics else _FIRST_REPORT_INTERVALS * interval
        first_report = Deadline(first_report_seconds, fixed=True)
        estimate = _TimeLeftEstimate()
        waiting = None
        while (lag := self._gms.get_lag(topic)) != 0:
            if lag is None:
                # After a backlog this is a passing failure of the route: only a reported 0 ends the wait.
                require_running(self._server)
            elif lag != waiting:
                # Any change is progress: a lag also grows when another partition makes its first report.
                deadline.note_progress()
                estimate.update(lag, deadline.elapsed)
                waiting = lag
            if waiting is None and first_report.spent:
                self._unreported_topics.add(topic)
                return None
            if deadline.spent:
                require_running(self._server)
                return waiting
            seconds_left = estimate.seconds_left
            time_left = f", about {rough_duration(seconds_left)} left" if seconds_left else ""
            step.progress(f"{Backlog(topic, waiting)}{time_left}")
            deadline.pause(min(max(seconds_left / 4, interval), _LONGEST_PAUSE_INTERVALS * interval))
        deadline.note_progress()
        return 0


class _TimeLeftEstimate:
    """Estimates the time left from how fast a lag has fallen since its peak."""

    def __init__(self) -> None:
        self._peak_lag = 0
        self._peak_time = 0.0
        self.seconds_left = 0.0  # 0 until it is known

    def update(self, lag: int, now: float) -> None:
        """Estimate `seconds_left` until the consumer lag is 0, from how fast it has fallen since its peak.

        A lag at or above the peak resets the estimate to 0, which means unknown.
        """
        if lag >= self._peak_lag:
            self._peak_lag = lag
            self._peak_time = now
            self.seconds_left = 0.0
        else:
            self.seconds_left = lag * (now - self._peak_time) / (self._peak_lag - lag)


def require_running(server: Server) -> None:
    """Raise `server-down` if the server has died, which is neither slowness nor the producer's fault."""
    if trouble := server.trouble():
        raise Code.SERVER_DOWN.error(trouble)


def _pick_backlog(backlogs: Sequence[Backlog]) -> Backlog | None:
    """Return the first backlog with messages waiting, or else the first without a reported lag, if any."""
    for backlog in backlogs:
        if backlog.waiting:
            return backlog
    for backlog in backlogs:
        if backlog.waiting is None:
            return backlog
    return None
