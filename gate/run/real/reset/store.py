"""What the code of both stores shares: the way to reach a store, and the way to give up."""

from collections.abc import Callable

from gate.findings import Code, GateError

# The stores publish no port, so they are reached by a shell script that runs beside them. A `RunScript`
# returns the script's standard output, and raises a GateError if the script fails.
RunScript = Callable[[str], str]


class ResetError(GateError):
    """Means that DataHub cannot be shown to be as it was after its start, and so must be restarted."""

    def __init__(self, reason: str) -> None:
        super().__init__([Code.SERVER_PROTOCOL.finding(reason)])
