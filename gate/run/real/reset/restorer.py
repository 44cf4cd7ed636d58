"""Takes a copy of a started DataHub, and restores it while GMS keeps running."""

from collections.abc import Callable, Collection
from typing import TypeVar

from gate.host.background import run_in_background, wait_for_result
from gate.host.waiting import Deadline, poll
from gate.model.schema.types import Schema
from gate.model.schema.urns import entity_type
from gate.run.readback.consumers import ConsumerLag
from gate.run.readback.gms import TOPICS, GmsClient
from gate.run.real.reset.database import Database
from gate.run.real.reset.indices import SearchIndices
from gate.run.real.reset.leftovers import LeftoverFinder
from gate.run.real.reset.store import ResetError
from gate.server import Server
from gate.step import Step
from gate.text import plural

A = TypeVar("A")
B = TypeVar("B")

# GMS buffers its writes to OpenSearch for up to 1 s, which no lag shows and no setting shortens.
FLUSH_SECONDS = 1.1
_ATTEMPTS = 3
_STALL_SECONDS = 60
# A small backlog is gone within this time, so the lag is read more often than for a large one.
_SMALL_BACKLOG_SECONDS = 2.0
_SMALL_BACKLOG_INTERVAL = 0.1
# The entity types that leave something outside the stores, which only a restart removes.
_KEPT_OUTSIDE_THE_STORES = {
    "lifecycleStageType": "GMS's search remembers lifecycle stages for five minutes",
    "dataHubFile": "GMS keeps uploaded files in its own container",
}


class Restorer:
    """Restores one running DataHub. No client may write to it during a call."""

    def __init__(
        self, server: Server, gms: GmsClient, schema: Schema, database: Database, indices: SearchIndices
    ) -> None:
        self._server = server
        self._database = database
        self._indices = indices
        self._consumers = ConsumerLag(gms, server, _STALL_SECONDS, fixed=False)
        self._leftovers = LeftoverFinder(gms, schema)

    def take_copy(self, step: Step) -> None:
        """Copy both stores as DataHub's start-up left them. Raise ResetError if they keep changing."""
        for _ in range(_ATTEMPTS):
            flush = self._wait_for_consumers(step)
            urns, index_count = _call_both(self._database.take_copy, self._indices.take_copy)
            in_database, in_indices = self._compare_stores(flush)
            differences = in_database + in_indices
            if not differences:
                self._leftovers.note_built_in(urns, step)
                entities = plural(len(urns), "entity", "entities")
                step.summarise(f"{entities} and {plural(index_count, 'index', 'indices')}")
                return
        raise ResetError(f"DataHub kept writing after its start: {differences[0]}")

    def restore(self, touched_urns: Collection[str], step: Step, idle_seconds: float = 0.0) -> None:
        """Restore both stores from the copy, and raise ResetError if anything of the last user is left.

        The database shows which entities have changed, so `touched_urns` may be incomplete or empty.
        If the consumers are known to have been idle for `idle_seconds`, that much of GMS's flush is over.
        """
        is_idle = idle_seconds > 0 and self._consumers.read_backlog(TOPICS) is None
        flush = self._expect_flush(idle_seconds) if is_idle else self._wait_for_consumers(step)
        if is_idle and flush.spent and not touched_urns and not any(self._compare_stores(flush)):
            return  # The last user has only read.
        stored_urns: set[str] = set()
        must_wait = False
        for attempt in range(_ATTEMPTS):
            if must_wait:
                flush = self._wait_for_consumers(step)
            stored_urns |= _call_both(self._database.restore, self._indices.restore)[0]
            if is_idle and not stored_urns.issubset(touched_urns):
                # The last user did not know of all writes, so it cannot say when they ended.
                is_idle = False
                flush = self._wait_for_consumers(step)
            _require_kept_in_stores({*stored_urns, *touched_urns})
            # GMS is asked while the flush is awaited anyway. If that brings a late write, all is done again.
            in_gms = self._leftovers.find(stored_urns, touched_urns, step)
            in_database, in_indices = self._compare_stores(flush)
            problems = in_gms + in_database + in_indices
            if not problems:
                return
            # The awaited flush explains a first difference in the indices. Anything else may be a new write.
            must_wait = attempt > 0 or bool(in_database)
        more = f" (and {len(problems) - 1:,} more)" if len(problems) > 1 else ""
        raise ResetError(f"{problems[0]}{more}")

    def _wait_for_consumers(self, step: Step) -> Deadline:
        """Wait for a lag of 0, and return the time by which GMS will have flushed what it has indexed."""
        quick = poll(
            # Twice over, because a later consumer's hooks can give an earlier one new work.
            lambda: self._consumers.read_backlog(TOPICS * 2),
            lambda backlog: backlog is None or backlog.waiting is None,
            seconds=_SMALL_BACKLOG_SECONDS,
            interval=_SMALL_BACKLOG_INTERVAL,
        )
        # Where GMS does not report a lag, `settle` makes up for that with a long pause.
        backlog = quick.last and self._consumers.settle(TOPICS, step)
        if backlog and backlog.waiting:
            raise ResetError(str(backlog))
        return self._expect_flush(idle_seconds=0)

    def _expect_flush(self, idle_seconds: float) -> Deadline:
        """Return the time by which GMS will have flushed, if its consumers have been idle for that long."""
        return Deadline(max(0, min(FLUSH_SECONDS, self._server.settle_seconds) - idle_seconds), fixed=True)

    def _compare_stores(self, flush: Deadline) -> tuple[list[str], list[str]]:
        """Wait for the flush, and return how the database and how the indices differ from their copies."""
        flush.pause(flush.left)
        return _call_both(self._database.find_differences, self._indices.find_differences)


def _require_kept_in_stores(urns: Collection[str]) -> None:
    """Raise ResetError if one of the entities leaves something that restoring the stores does not remove."""
    for urn in sorted(urns):
        if reason := _KEPT_OUTSIDE_THE_STORES.get(entity_type(urn)):
            raise ResetError(f"{urn} was written, and {reason}")


def _call_both(first: Callable[[], A], second: Callable[[], B]) -> tuple[A, B]:
    """Call two functions at the same time, and return both results."""
    with run_in_background(first) as future:
        second_result = second()
        return wait_for_result(future), second_result
