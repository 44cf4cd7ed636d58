"""Which function answers which request."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from gate.model.standin import arguments
from gate.model.standin.errors import HttpError, NotModelled
from gate.model.standin.wire import Request

Handler = TypeVar("Handler", bound=Callable[..., object])

# The POSTs of DataHub's that only read. A pattern for names would take `browsePaths` for one of them.
_READING_ACTIONS = frozenset(
    """autocomplete batchGetTotalEntityCount browse describe exists filter filterExistingUrns getBrowsePaths
    getCount getEsTaskStatus getIndexSizes getLineage getTimeseriesAspectValues getTimeseriesStats
    getTotalEntityCount list listUrns query queryRange scrollAcrossEntities scrollAcrossLineage search
    searchAcrossEntities searchAcrossLineage""".split()  # noqa: SIM905
)
_READING_PATHS = re.compile(
    r"""(
        /openapi/v[23]/(entity|relationship|lineage)/scroll
      | /openapi/v3/entity/[^/]+/batchGet
      | /openapi/v2/entity/batch/[^/]+
      | /openapi/v1/trace/write/[^/]+
      | /openapi/v1/events/audit/search
      | /openapi/operations/elasticSearch/\w+/raw
      | /openapi/operations/consistency/check
      | /auth/(verifyNativeUserCredentials|getSsoSettings)
      | (/auth|/openapi/v1/tracking)/track
    )/?$""",
    re.VERBOSE,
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
    if request.headers.get("x-http-method-override", request.method) != request.method:
        raise NotModelled("the header `X-HTTP-Method-Override`", writes=may_write(request))
    for candidate in _ROUTES.get((request.method, arguments.action(request)), ()):
        if match := candidate.path.fullmatch(request.path):
            return candidate, [arguments.path_key(request, key) for key in match.groups()]
    raise NotModelled(describe(request), writes=may_write(request))


def may_write(request: Request) -> bool:
    """In doubt it does, so that a write which the client shrugs off cannot pass."""
    # Rest.li's clients send a GET whose URL would be too long as a POST with this header.
    method = request.headers.get("x-http-method-override", request.method)
    if method != "POST":
        return method not in ("GET", "HEAD", "OPTIONS")
    if action := arguments.action(request):
        return action not in _READING_ACTIONS and not _is_dry_run(request)
    return not _READING_PATHS.search(request.path)


def _is_dry_run(request: Request) -> bool:
    with suppress(HttpError):
        sent = arguments.json_body(request)
        return isinstance(sent, dict) and sent.get("dryRun") is True
    return False


def describe(request: Request) -> str:
    action = arguments.action(request)
    return f"{request.method} {request.path}{f'?action={action}' if action else ''}"
