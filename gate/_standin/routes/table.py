"""Which function answers which request."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from gate._standin import arguments
from gate._standin.errors import NotModelled
from gate._standin.wire import Request

Handler = TypeVar("Handler", bound=Callable[..., object])

# The first word of a Rest.li action, or of a path's last step, that only reads.
_READING = re.compile(
    r"(autocomplete|batchGet|browse|describe|exists|filter|get|list|query|scroll|search)(?![a-z])"
)


class Route(NamedTuple):
    path: re.Pattern[str]
    handler: Callable[..., object]  # takes the service, the request and the path's keys
    waits: bool  # for the consumers, so that a client finds what it has written
    writes: bool


_ROUTES: dict[tuple[str, str | None], list[Route]] = {}  # by method and Rest.li action


def route(target: str, *, waits: bool = True, writes: bool = False) -> Callable[[Handler], Handler]:
    """Registers a handler for a target such as `POST /aspects?action=name`. It gives JSON or a Response."""
    method, _, rest = target.partition(" ")
    path, _, action = rest.partition("?action=")
    pattern = re.compile(re.sub(r"\{\w+\}", "([^/]+)", path) + "/?")

    def register(handler: Handler) -> Handler:
        rivals = _ROUTES.setdefault((method, action or None), [])
        rivals.append(Route(pattern, handler, waits, writes))
        rivals.sort(key=lambda each: each.path.groups)  # `entity/scroll` comes before `entity/{type}`
        return handler

    return register


def find(request: Request) -> tuple[Route, list[str]]:
    for candidate in _ROUTES.get((request.method, arguments.action(request)), ()):
        if match := candidate.path.fullmatch(request.path):
            return candidate, [arguments.path_key(request, key) for key in match.groups()]
    raise NotModelled(describe(request), writes=may_write(request))


def may_write(request: Request) -> bool:
    """In doubt it does, so that a write which the client shrugs off cannot pass."""
    if request.method == "POST":
        return not _READING.match(arguments.action(request) or request.path.rpartition("/")[2])
    return request.method not in ("GET", "HEAD", "OPTIONS")


def describe(request: Request) -> str:
    action = arguments.action(request)
    return f"{request.method} {request.path}{f'?action={action}' if action else ''}"
