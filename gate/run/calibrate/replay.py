"""Replays many recordings on one server, one send of each at a time, so that they share every wait.

Each recording has URNs of its own. But a rejected write takes its whole consumer batch with it, so a send
that may be rejected goes alone: the consumer finishes everything before it, and finishes it before the next.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from gate.findings import Code
from gate.host.waiting import Deadline
from gate.model.schema.types import Schema
from gate.profile import DEADLINES
from gate.run.calibrate.observing import ObservedEntity, RecordedEntityReader, build_state
from gate.run.calibrate.posting import EncodedFile, encode_marker
from gate.run.calibrate.recordings import Recording, State
from gate.run.readback.consumers import ConsumerLag, require_running
from gate.run.readback.gms import TOPICS, GmsClient
from gate.run.readback.http import Unavailable
from gate.run.readback.polling import Poller
from gate.server import Server
from gate.step import Step
from gate.text import rough_duration

_STALL_SECONDS = DEADLINES["relationships"]
_MARKER_PAUSES_PER_POLL = 10  # so many of these pauses make one of the server's polling intervals
_SENDS_PER_PROGRESS_LINE = 25

EncodedFiles = Mapping[tuple[str, str], EncodedFile]  # by the names of the recording and of the send


@dataclass
class ReplayOutcome:
    """What a server did with one recording: the statuses of each send, and the states that it was left in."""

    sends: dict[str, tuple[int, list[int]]] = field(default_factory=dict)
    states: dict[str, State] = field(default_factory=dict)


class Replay:
    """Posts the encoded files of recordings to one server, and reads what it stores."""

    def __init__(
        self, gms: GmsClient, server: Server, schema: Schema, files: EncodedFiles, step: Step
    ) -> None:
        self._gms = gms
        self._server = server
        self._schema = schema
        self._files = files
        self._step = step
        self._consumers = ConsumerLag(gms, server, _STALL_SECONDS, fixed=False)
        self._marker_numbers = itertools.count(1)

    def play(
        self, recordings: Sequence[Recording], goes_alone: Callable[[Recording], bool]
    ) -> dict[str, ReplayOutcome]:
        """Post each recording's files to the server, and return the statuses and what the server stored.

        The result is by the recording's name. A recording for which `goes_alone` is true is sent by itself,
        so that it shares no MCP consumer batch with another.
        """
        outcomes = {recording.name: ReplayOutcome() for recording in recordings}
        most_preloads = max(len(recording.preload) for recording in recordings)
        preload_sends = [f"preload-{number}" for number in range(1, most_preloads + 1)]
        for send in [*preload_sends, "first", "second"]:
            senders = [recording for recording in recordings if send in recording.sends]
            alone = [recording for recording in senders if goes_alone(recording)]
            together = [recording for recording in senders if not goes_alone(recording)]
            for recording in self._one_at_a_time(send, alone):
                outcomes[recording.name].sends[send] = self._post(recording, send)
            self._step.progress(f"{send}: sending the rest together")
            for recording in together:
                outcomes[recording.name].sends[send] = self._post(recording, send)
            self._wait_until_settled()
            observed = self._read_entities(
                [recording for recording in senders if recording.state_after(send)]
            )
            for recording in senders:
                if state_name := recording.state_after(send):
                    outcomes[recording.name].states[state_name] = build_state(recording, observed)
        return outcomes

    def _one_at_a_time(self, send: str, recordings: Sequence[Recording]) -> Iterator[Recording]:
        """Yield each recording for the caller to post, and wait for GMS to consume it before the next."""
        stopwatch = Deadline(0, fixed=True)
        total = len(recordings)
        for done, recording in enumerate(recordings):
            if done % _SENDS_PER_PROGRESS_LINE == 0:
                progress = f"{send}: {done:,} of {total:,} sent alone"
                if done:
                    progress += f", about {rough_duration(stopwatch.elapsed / done * (total - done))} left"
                self._step.progress(progress)
            yield recording
            self._wait_for_marker()

    def _post(self, recording: Recording, send: str) -> tuple[int, list[int]]:
        """Post a recording's file for the ingestion named `send`, and return how the requests ended.

        The result is the exit status that the DataHub CLI would have, and the HTTP statuses. If a server that
        is still running gives no answer, it is 1 and no statuses.
        """
        try:
            return self._files[recording.name, send].post(self._server, self._gms.http, run_id=send)
        except Unavailable:  # GMS may hang up on a request that it refuses for its size
            require_running(self._server)
            return 1, []

    def _wait_for_marker(self) -> None:
        """Write a new tag and wait until it is stored, which shows that all earlier writes were consumed.

        The consumer lag would show the same, but only at the consumer's next commit, up to 10 s later.
        """
        urn = f"urn:li:tag:gms-gate-marker-{next(self._marker_numbers)}"
        deadline = Deadline(_STALL_SECONDS, fixed=True)
        interval = self._server.poll_seconds / _MARKER_PAUSES_PER_POLL
        while not deadline.spent:
            with suppress(Unavailable):
                # It is posted on each attempt, because it too may be lost with a rejected batch.
                encode_marker(urn).post(self._server, self._gms.http, run_id="marker")
                deadline.pause(interval)
                if "status" in self._gms.get_entity(urn, ["status"]):
                    return
            deadline.pause(interval)
        require_running(self._server)
        raise Code.CONSUMERS_LAGGING.error(f"the consumer has stored nothing for {_STALL_SECONDS:g} s")

    def _wait_until_settled(self) -> None:
        """Wait until every consumer reports a lag of 0 and the index has refreshed, or raise.

        The consumers are drained twice, because the indexer's hooks make proposals of their own.
        """
        backlog = self._consumers.drain(TOPICS, self._step)
        if not (backlog and backlog.waiting):
            backlog = self._consumers.settle(TOPICS, self._step)
        if backlog:
            raise Code.CONSUMERS_LAGGING.error(f"{backlog}, so a loss cannot be told from a delay")

    def _read_entities(self, recordings: Sequence[Recording]) -> Mapping[str, ObservedEntity]:
        """Read from the server every entity of these recordings, and return them by URN."""
        poller = Poller(self._server, self._consumers, _STALL_SECONDS, fixed=False)
        return poller.poll(RecordedEntityReader(self._gms, self._schema, recordings), self._step).answers
