"""The one interface behind which Compose and the stand-in both provide a disposable GMS."""

from collections.abc import Iterator
from typing import Any, Protocol

from gate.step import Step

# Production recipes refer to this variable, and fail without it. The gate's servers accept any token.
TOKEN_VARIABLE = "DATAHUB_GMS_TOKEN"
DUMMY_TOKEN = "gms-gate-dummy-token"


class Server(Protocol):
    """Provides one GMS for one variant.

    Creating the object touches nothing, so that its teardown can be arranged before it starts.
    """

    url: str  # set by `start`
    poll_seconds: float  # how long to wait between two reads
    settle_seconds: float  # how long the index may still change once the consumers have drained
    lag_is_exact: bool  # if true, a mismatch that was read at a consumer lag of 0 need not be read again

    def start(self, stage: str, step: Step) -> None:
        """Run the named stage of starting the server, such as `stores` or `gms`, under its own deadline."""

    def trouble(self, *, health: bool = False) -> str | None:
        """Check the started server afresh, and return why it cannot be shown to be running, or else None.

        With `health`, a service that fails its health check is reported too, although it may yet recover.
        """

    def is_lost(self) -> bool:
        """Return whether the server is already known to have failed for good. This call is always cheap."""

    def is_watched(self) -> bool:
        """Return whether the server is being monitored now, so that its failure would be noticed at once.

        Callers should write to the server only while this is true.
        """

    def log(self) -> str:
        """Return the end of the GMS log, bounded but long enough to explain a lost write."""

    def diagnostics(self, step: Step) -> Iterator[tuple[str, str]]:
        """Yield the name and the text of each diagnostic file for the evidence."""

    def teardown(self, step: Step) -> None:
        """Remove everything that `start` created, however far it got, and verify that it is gone."""

    def facts(self) -> dict[str, Any] | None:
        """Return the Compose stack's address, container states and teardown outcome, for the bundle.

        Return None for a server without containers, such as the stand-in.
        """
