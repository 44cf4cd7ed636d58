"""The embedded stand-in, behind the same interface as the Compose stack."""

from collections.abc import Iterator

from gate.findings import Code
from gate.model.schema.types import Schema
from gate.model.standin import SETTLE_SECONDS, StandIn
from gate.step import Step
from gate.text import last_lines

_CRASHES = Code.INTERNAL_ERROR, Code.MACHINE_ERROR


class EmbeddedServer:
    url = ""
    poll_seconds = 0.05
    settle_seconds: float = SETTLE_SECONDS
    lag_is_exact = True

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._stand_in: StandIn | None = None

    def start(self, stage: str, step: Step) -> None:
        stand_in = StandIn(self._schema)
        try:
            stand_in.start()
        except BaseException:
            stand_in.stop()
            raise
        self._stand_in, self.url = stand_in, stand_in.url

    def trouble(self, *, health: bool = False) -> str | None:
        """A crash counts too: the write that it lost would otherwise be put down to the producer."""
        if self._stand_in is None:
            return None
        for mishap in self._stand_in.traffic.mishaps:
            if mishap.code in _CRASHES:
                return f"the embedded stand-in failed: {mishap.message}"
        return None if self._stand_in.is_running else "the embedded stand-in has stopped"

    def is_lost(self) -> bool:
        return self.trouble() is not None

    def is_watched(self) -> bool:
        return True

    def log(self) -> str:
        return self._stand_in.log() if self._stand_in else ""

    def diagnostics(self, step: Step) -> Iterator[tuple[str, str]]:
        yield "stand-in.log", last_lines(self.log(), 300)

    def teardown(self, step: Step) -> None:
        if self._stand_in:
            self._stand_in.stop()

    def facts(self) -> None:
        return None
