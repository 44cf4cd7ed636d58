"""The embedded stand-in, behind the same interface as the Compose stack."""

from collections.abc import Iterator

from gate._schema.types import Schema
from gate._standin import SETTLE_SECONDS, StandIn
from gate._steps import Step
from gate._text import last_lines


class EmbeddedServer:
    url = ""
    poll_seconds = 0.05
    settle_seconds: float = SETTLE_SECONDS
    lag_is_exact = True

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._stand_in: StandIn | None = None

    def start(self, stage: str, step: Step) -> None:
        self._stand_in = StandIn(self._schema)
        self._stand_in.start()
        self.url = self._stand_in.url

    def trouble(self) -> None:
        return None

    def log(self) -> str:
        return self._stand_in.log() if self._stand_in else ""

    def diagnostics(self, step: Step) -> Iterator[tuple[str, str]]:
        yield "stand-in.log", last_lines(self.log(), 300)

    def teardown(self, step: Step) -> None:
        if self._stand_in:
            self._stand_in.stop()

    def facts(self) -> None:
        return None
