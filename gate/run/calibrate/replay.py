"""Plays many recordings on one server, a send of each at a time, so that they share every wait.

Each has URNs of its own. But a rejected write takes its consumer batch with it, so a send that may
be rejected goes alone: the consumer has finished with everything before it, and with it before the next.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from gate.findings import Code
from gate.host.waiting import Deadline
from gate.model.schema.types import Schema
from gate.run.calibrate.observing import Holdings, ObservedEntity, state_of
from gate.run.calibrate.posting import Encoded, marker
from gate.run.calibrate.scenarios import Recording, State
from gate.run.readback.consumers import ConsumerLag, require_running
from gate.run.readback.deadlines import Deadlines
from gate.run.readback.gms import TOPICS, GmsClient
from gate.run.readback.http import Unavailable
from gate.run.readback.watch import Watch
from gate.server import Server
from gate.step import Step
from gate.text import rough_duration

_STALL_SECONDS = Deadlines().relationships
_MARKER_LOOKS = 10  # to one of the server's polling intervals
_NEWS_EVERY = 25  # sends

Files = Mapping[tuple[str, str], Encoded]  # by recording and send


@dataclass
class Played:
    sends: dict[str, tuple[int, list[int]]] = field(default_factory=dict)
    states: dict[str, State] = field(default_factory=dict)


class Replay:
    def __init__(self, gms: GmsClient, server: Server, schema: Schema, files: Files, step: Step) -> None:
        self._gms, self._server, self._schema, self._files, self._step = gms, server, schema, files, step
        self._consumers = ConsumerLag(gms, server, _STALL_SECONDS, fixed=False)
        self._markers = (f"urn:li:tag:gms-gate-marker-{number}" for number in itertools.count(1))

    def play(
        self, recordings: Sequence[Recording], goes_alone: Callable[[Recording], bool]
    ) -> dict[str, Played]:
        played = {recording.name: Played() for recording in recordings}
        preloads = max(len(recording.preload) for recording in recordings)
        for send in [*(f"preload-{number + 1}" for number in range(preloads)), "first", "second"]:
            senders = [recording for recording in recordings if send in recording.sends]
            for recording in self._kept_apart(send, list(filter(goes_alone, senders))):
                played[recording.name].sends[send] = self._post(recording, send)
            self._step.progress(f"{send}: sending the rest together")
            for recording in itertools.filterfalse(goes_alone, senders):
                played[recording.name].sends[send] = self._post(recording, send)
            self._settle()
            held = self._read([recording for recording in senders if recording.state_after(send)])
            for recording in senders:
                if state := recording.state_after(send):
                    played[recording.name].states[state] = state_of(recording, held)
        return played

    def _kept_apart(self, send: str, recordings: Sequence[Recording]) -> Iterator[Recording]:
        """Gives each in turn, when the consumer is past whatever was sent for the one before."""
        watch = Deadline(0, fixed=True)
        for done, recording in enumerate(recordings):
            if done % _NEWS_EVERY == 0:
                left = (
                    f", about {rough_duration(watch.elapsed / done * (len(recordings) - done))} left"
                    if done
                    else ""
                )
                self._step.progress(f"{send}: {done:,} of {len(recordings):,} sent alone{left}")
            yield recording
            self._await_marker()

    def _post(self, recording: Recording, send: str) -> tuple[int, list[int]]:
        try:
            return self._files[recording.name, send].post(self._server, self._gms.http, send)
        except Unavailable:  # GMS may hang up on a request that it refuses for its size
            require_running(self._server)
            return 1, []

    def _await_marker(self) -> None:
        """A lag would show the same, but only at the consumer's next commit, up to 10 s later."""
        urn, patience = next(self._markers), Deadline(_STALL_SECONDS, fixed=True)
        while not patience.spent:
            with suppress(Unavailable):
                # Each time: it may be lost with the batch too.
                marker(urn).post(self._server, self._gms.http, "marker")
                patience.pause(self._server.poll_seconds / _MARKER_LOOKS)
                if "status" in self._gms.entity(urn, ["status"]):
                    return
            patience.pause(self._server.poll_seconds / _MARKER_LOOKS)
        require_running(self._server)
        raise Code.CONSUMERS_LAGGING.error(f"the consumer has stored nothing for {_STALL_SECONDS:g} s")

    def _settle(self) -> None:
        """Twice, since the indexer's hooks make proposals of their own."""
        backlog = self._consumers.drain(TOPICS, self._step)
        if not (backlog and backlog.waiting):
            backlog = self._consumers.settle(TOPICS, self._step)
        if backlog:
            raise Code.CONSUMERS_LAGGING.error(f"{backlog}, so a loss cannot be told from a delay")

    def _read(self, recordings: Sequence[Recording]) -> Mapping[str, ObservedEntity]:
        watch = Watch(self._server, self._consumers, _STALL_SECONDS, fixed=False)
        return watch.until_right(Holdings(self._gms, self._schema, recordings), self._step).seen
