"""The ways in which a request ends without its answer."""


class HttpError(Exception):
    writes = False  # whether the request is a write, on a route that also takes reads

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class NotModelled(HttpError):
    """DataHub would answer, and the stand-in cannot know what. It must never guess."""

    def __init__(self, what: str, *, writes: bool = False) -> None:
        super().__init__(501, f"the stand-in does not model {what}")
        self.writes = writes
