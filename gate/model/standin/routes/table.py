"""Registers the routes, finds the one for a request, and tells writes from reads."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from gate.model.standin import arguments
from gate.model.standin.wire import HttpError, NotModelled, Request

Handler = TypeVar("Handler", bound=Callable[..., object])

# DataHub's POST requests that only read, modelled or not. They are listed in full, because a pattern for
# their names would also match a write of `browsePaths`.
_READING_ACTIONS = frozenset(
    """autocomplete batchGetTotalEntityCount browse describe exists filter filterExistingUrns getBrowsePaths
    getCount getEsTaskStatus getIndexSizes getLineage getTimeseriesAspectValues getTimeseriesStats
    getTotalEntityCount list listUrns query queryRange scrollAcrossEntities scrollAcrossLineage search
    searchAcrossEntities searchAcrossLineage""".split()  # noqa: SIM905
)
# Only these take the parameter `dryRun`.
_DRY_RUN_ACTIONS = frozenset({"deleteAll", "deleteReferences", "rollback", "truncateTimeseriesAspect"})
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
    """A registered route. `route` explains `waits`, `writes` and `when`."""

    path: re.Pattern[str]
    handler: Callable[..., object]  # takes the service, the request, and the value of each placeholder
    waits: bool
    writes: bool
    when: Callable[..., bool] | None


_ROUTES: dict[tuple[str, str | None], list[Route]] = {}  # by method and Rest.li action


def route(
    target: str, *, waits: bool = True, writes: bool = False, when: Callable[..., bool] | None = None
) -> Callable[[Handler], Handler]:
    """Return a decorator that registers a handler for a target such as `POST /aspects?action=name`.

    With `waits`, the queued writes are stored and indexed first, so that a client finds what it has written.
    With `writes`, a request that fails is reported as a refused write. With `when`, the route is only for
    the placeholders' values for which that function is true, and outranks one of the same path without it.
    """
    method, _, rest = target.partition(" ")
    path, _, action = rest.partition("?action=")
    pattern = re.compile(re.sub(r"\{\w+\}", "([^/]+)", path) + "/?")

    def register(handler: Handler) -> Handler:
        candidates = _ROUTES.setdefault((method, action or None), [])
        candidates.append(Route(pattern, handler, waits, writes, when))
        # Paths with fewer placeholders are tried first: `entity/scroll` before `entity/{type}`.
        candidates.sort(key=lambda candidate: (candidate.path.groups, not candidate.when))
        return handler

    return register


def find(request: Request) -> tuple[Route, list[str]]:
    """Return a request's route and the values of its path's placeholders, or raise NotModelled."""
    if request.headers.get("x-http-method-override", request.method) != request.method:
        raise NotModelled("the header `X-HTTP-Method-Override`", is_write=may_write(request))
    for candidate in _ROUTES.get((request.method, arguments.get_action(request)), ()):
        if match := candidate.path.fullmatch(request.path):
            values = [arguments.decode_path_segment(request, raw) for raw in match.groups()]
            if not candidate.when or candidate.when(*values):
                return candidate, values
    raise NotModelled(describe(request), is_write=may_write(request))


def may_write(request: Request) -> bool:
    """Return whether a request could change metadata on DataHub.

    An unknown request counts as a write, so that a failed write cannot pass when the client ignores it.
    """
    # Rest.li's clients send a GET whose URL would be too long as a POST with this header.
    method = request.headers.get("x-http-method-override", request.method)
    if method != "POST":
        return method not in ("GET", "HEAD", "OPTIONS")
    if action := arguments.get_action(request):
        return action not in _READING_ACTIONS and not (action in _DRY_RUN_ACTIONS and _is_dry_run(request))
    return not _READING_PATHS.search(request.path)


def _is_dry_run(request: Request) -> bool:
    """Return whether the request's body is a JSON object with `dryRun: true`."""
    with suppress(HttpError):
        sent = arguments.decode_json_body(request)
        return isinstance(sent, dict) and sent.get("dryRun") is True
    return False


def describe(request: Request) -> str:
    """Return a request's method, path and Rest.li action, for a message."""
    action = arguments.get_action(request)
    suffix = f"?action={action}" if action else ""
    return f"{request.method} {request.path}{suffix}"
