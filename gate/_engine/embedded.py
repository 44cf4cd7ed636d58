"""The embedded stand-in, behind the same interface as the Compose stack."""

from collections.abc import Iterator

from gate._engine.preparing import Toolkit
from gate._sdk.schema import load_schema
from gate._standin import SETTLE_SECONDS, StandIn
from gate._steps import Step
from gate._text import last_lines


class EmbeddedServer:
    url = ""
    poll_seconds = 0.05
    settle_seconds: float = SETTLE_SECONDS
    lag_is_exact = True

    def __init__(self, toolkit: Toolkit) -> None:
        self._sdk = toolkit.cli.sdk
        self._stand_in: StandIn | None = None

    def start(self, stage: str, step: Step) -> None:
        self._stand_in = StandIn(load_schema(self._sdk))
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
