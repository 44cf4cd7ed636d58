"""The one interface behind which Compose and the stand-in both provide a disposable GMS."""

from collections.abc import Iterator
from typing import Any, Protocol

from gate.step import Step


class Server(Protocol):
    """One GMS for one variant. Making one touches nothing, so teardown can be arranged first."""

    url: str  # set by `start`
    poll_seconds: float
    settle_seconds: float  # how long the index may still change once the consumers have drained
    lag_is_exact: bool  # so that what is wrong at a lag of 0 need not be asked for again

    def start(self, stage: str, step: Step) -> None:
        """Runs one of the backend's stages, under that stage's own deadline."""

    def trouble(self, *, health: bool = False) -> str | None:
        """Looks afresh, and says why the started server cannot be shown to be there still, if it cannot.

        With `health`, a service that fails its health check counts too, although it may yet recover.
        """

    def is_lost(self) -> bool:
        """Whether it is already known to be in trouble for good. This is cheap enough to ask at any time."""

    def is_watched(self) -> bool:
        """Whether its loss would be noticed at once. Nothing may be written to it while it would not."""

    def log(self) -> str:
        """A bounded tail of the GMS log, long enough to explain a lost write."""

    def diagnostics(self, step: Step) -> Iterator[tuple[str, str]]:
        """File names and texts for the evidence."""

    def teardown(self, step: Step) -> None:
        """Removes everything and proves it, whatever state `start` reached."""

    def facts(self) -> dict[str, Any] | None: ...
