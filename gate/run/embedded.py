"""The stand-in that a rehearsal runs in its own process, behind the same interface as the Compose stack."""

from collections.abc import Iterator

from gate.findings import Code
from gate.model.client.document import Document
from gate.model.schema.types import Schema
from gate.model.standin import SETTLE_SECONDS, StandIn
from gate.step import Step
from gate.text import last_lines

_CRASH_CODES = Code.INTERNAL_ERROR, Code.MACHINE_ERROR
_LOG_LINES_IN_EVIDENCE = 300


class EmbeddedServer:
    """A `Server` that is a stand-in on threads of this process."""

    url = ""
    poll_seconds = 0.05
    settle_seconds: float = SETTLE_SECONDS
    lag_is_exact = True

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._stand_in: StandIn | None = None

    def start(self, stage: str, step: Step) -> None:
        """Start the stand-in on a free port. Unlike a Compose stack, it starts in a single stage."""
        stand_in = StandIn(self._schema)
        try:
            stand_in.start()
        except BaseException:
            stand_in.stop()
            raise
        self._stand_in = stand_in
        self.url = stand_in.url

    def preload(self, document: Document) -> None:
        """Store a metadata file without the CLI, and whatever its faults, which its own check reports."""
        assert self._stand_in
        self._stand_in.preload(document, allow=list(Code))

    def trouble(self, *, health: bool = False) -> str | None:
        """Return a message if the started stand-in has stopped or crashed, and otherwise None.

        A crash counts even if the stand-in still runs, or the producer would be blamed for the lost write.
        """
        if self._stand_in is None:
            return None
        for finding in self._stand_in.traffic.mishaps:
            if finding.code in _CRASH_CODES:
                return f"the embedded stand-in failed: {finding.message}"
        return None if self._stand_in.is_running else "the embedded stand-in has stopped"

    def is_lost(self) -> bool:
        """Return whether the started stand-in has stopped or crashed."""
        return self.trouble() is not None

    def is_watched(self) -> bool:
        """Return True, because the gate always notices at once if a stand-in in its own process stops."""
        return True

    def log(self) -> str:
        """Return the stand-in's log, which is empty if it never started."""
        return self._stand_in.log() if self._stand_in else ""

    def diagnostics(self, step: Step) -> Iterator[tuple[str, str]]:
        """Yield the one file that the stand-in adds to the evidence: the end of its log."""
        yield "stand-in.log", last_lines(self.log(), _LOG_LINES_IN_EVIDENCE)

    def teardown(self, step: Step) -> None:
        """Stop the stand-in, if it started."""
        if self._stand_in:
            self._stand_in.stop()

    def facts(self) -> None:
        """Return None, because a stand-in has no containers for the evidence to describe."""
