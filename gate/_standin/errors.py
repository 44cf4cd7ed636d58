"""The two ways in which the server says no."""


class Invalid(Exception):
    """A URN, value or patch that GMS does not accept. What that costs depends on who finds it."""

    def __init__(self, reason: str, path: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.path = path

    def within(self, step: object) -> "Invalid":
        return Invalid(self.reason, f"/{step}{self.path}")

    def __str__(self) -> str:
        return f"{self.path} :: {self.reason}" if self.path else self.reason


class HttpError(Exception):
    """Ends a request with this status and a Rest.li error body."""

    def __init__(self, status: int, message: object) -> None:
        super().__init__(str(message))
        self.status = status


class Undefined(Invalid):
    """A value's definition is not stored, though a request that is under way may hold it."""
