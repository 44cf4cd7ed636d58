"""The requests that GMS v1.7.0 is known to answer, and the shapes that it must answer in."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote, urlencode

from gate.findings import Code, GateError
from gate.run.readback.http import Http, Unavailable, protocol_error
from gate.values import value_or_none

Topic = Literal["mcp", "mcl", "mcl-timeseries"]
TOPICS: tuple[Topic, ...] = "mcp", "mcl", "mcl-timeseries"  # each feeds the next

_RESTLI_2 = {"X-RestLi-Protocol-Version": "2.0.0"}
_PAGE = 100
# Of edges and of points. The index neither returns nor counts more, and GMS halves a larger limit.
_MOST_ROWS = 10_000
_SCROLL_PAGE = 5_000


@dataclass(frozen=True, slots=True)
class StoredAspect:
    value: dict[str, Any]
    run_id: str | None
    last_observed: int | None


Entity = dict[str, StoredAspect]  # by the aspect's name


def encode(urn: str) -> str:
    """Everything, exactly once: a literal %2C travels as %252C."""
    return quote(urn, safe="", errors="surrogatepass")


class GmsClient:
    def __init__(self, http: Http) -> None:
        self.http = http

    def close(self) -> None:
        self.http.close()

    def identity(self) -> tuple[object, object]:
        """The version and the commit that the server reports."""
        build = value_or_none(self.http.json("/config"), "versions", "acryldata/datahub")
        return value_or_none(build, "version"), value_or_none(build, "commit")

    def entity(self, urn: str, aspects: Sequence[str] = (), *, stored_only: bool = False) -> Entity:
        """Reads those aspects of an entity, or all of them.

        GMS adds a key aspect that it works out from the URN, even if it has never heard of the entity.
        With `stored_only` it is told not to, so that a key in the answer is one that it holds.
        """
        parameters = [f"aspects=List({','.join(map(encode, aspects))})"] if aspects else []
        if stored_only:
            parameters.append("alwaysIncludeKeyAspect=false")
        query = f"?{'&'.join(parameters)}" if parameters else ""
        entity = self.http.json(f"/entitiesV2/{encode(urn)}{query}", _RESTLI_2)
        envelopes = value_or_none(entity, "aspects")
        if value_or_none(entity, "urn") != urn or not isinstance(envelopes, dict):
            raise protocol_error("/entitiesV2", "is not the entity that was asked for", urn=urn)
        for name, envelope in envelopes.items():
            if value_or_none(envelope, "name") != name:
                raise protocol_error(
                    "/entitiesV2", "holds an aspect under another name", urn=urn, aspect=name
                )
        return _opened(envelopes, "/entitiesV2", urn)

    def entities(self, entity_type: str, wanted: Mapping[str, Sequence[str]]) -> dict[str, Entity]:
        """Aspects of many entities of one type. An entity that has none of them is left out."""
        route = f"/openapi/v3/entity/{encode(entity_type)}/batchGet"
        query = [{"urn": urn, **{name: {} for name in names}} for urn, names in wanted.items()]
        answer = self.http.json(f"{route}?systemMetadata=true", post=query)
        if not isinstance(answer, list) or not all(
            isinstance(value_or_none(each, "urn"), str) for each in answer
        ):
            raise protocol_error(route, "is not a list of entities")
        envelopes = {entity.pop("urn"): entity for entity in answer}
        return {urn: _opened(envelopes[urn], route, urn) for urn in envelopes}

    def related(self, urn: str, relationships: Sequence[str]) -> dict[str, list[str]]:
        """The rows of several outgoing relationship types, if they fit on one page."""
        route = "/openapi/relationships/v1/"
        types = "".join(f"&relationshipTypes={encode(each)}" for each in relationships)
        page = self.http.json(f"{route}?urn={encode(urn)}&direction=OUTGOING{types}&start=0")
        rows = value_or_none(page, "entities")
        if not isinstance(rows, list) or page.get("total") != len(rows):
            raise protocol_error(route, "is not one whole page", urn=urn)
        targets: dict[str, list[str]] = {each: [] for each in relationships}
        for row in rows:
            if value_or_none(row, "relationshipType") not in relationships or not isinstance(
                row.get("urn"), str
            ):
                raise protocol_error(route, "holds a relationship that was not asked for", urn=urn)
            targets[row["relationshipType"]].append(row["urn"])
        return targets

    def targets(self, urn: str, relationship: str) -> list[str]:
        """Every row of one outgoing relationship type, repeats included."""
        rows, total = self._page(urn, relationship, 0, _PAGE)
        if total >= _MOST_ROWS:  # the count stops there, so there may be any number more
            return self._scrolled_targets(urn, relationship)
        if len(rows) < total:  # pages have no order and may overlap, so ask for all of it at once
            rows, total = self._page(urn, relationship, 0, _MOST_ROWS)
        while len(rows) < total:
            page, total_now = self._page(urn, relationship, len(rows), _MOST_ROWS - len(rows))
            if not page or total_now != total:
                problem = (
                    f"/relationships gave {len(rows)} of {total} rows, and its next page made no progress"
                )
                raise Unavailable(problem, Code.SERVER_PROTOCOL)
            rows += page
        if len(rows) > total:
            raise protocol_error("/relationships", f"holds {len(rows)} rows but a total of {total}", urn=urn)
        return rows

    def _scrolled_targets(self, urn: str, relationship: str) -> list[str]:
        """Reads an edge set that is too large for /relationships, through OpenAPI's sorted scroll."""
        route = "/openapi/v3/relationship/scroll"
        query = {"relationshipTypes": relationship, "count": _SCROLL_PAGE, "includeSoftDelete": "true"}
        is_source = {"field": "urn", "values": [urn], "condition": "EQUAL"}
        body = {"sourceFilter": {"and": [{"criteria": [is_source]}]}}
        targets: list[str] = []
        scroll_ids: set[str] = set()
        while True:
            page = self.http.json(f"{route}?{urlencode(query)}", post=body)
            rows, scroll_id = value_or_none(page, "results"), value_or_none(page, "scrollId")
            if not isinstance(rows, list) or not isinstance(scroll_id, str | None):
                raise protocol_error(route, "is not a page of relationships", urn=urn)
            for row in rows:
                is_asked = (value_or_none(row, "source", "urn"), value_or_none(row, "relationshipType")) == (
                    urn,
                    relationship,
                )
                target = value_or_none(row, "destination", "urn")
                if not is_asked or not isinstance(target, str):
                    raise protocol_error(route, "holds a relationship that was not asked for", urn=urn)
                targets.append(target)
            if not rows or not scroll_id:
                return targets
            if scroll_id in scroll_ids:
                raise protocol_error(route, "leads back to an earlier page", urn=urn)
            scroll_ids.add(scroll_id)
            query["scrollId"] = scroll_id

    def _page(self, urn: str, relationship: str, start: int, count: int) -> tuple[list[str], int]:
        # No protocol header here: under Rest.li 2.0 this form is refused.
        query = {"urn": urn, "direction": "OUTGOING", "types": relationship, "start": start, "count": count}
        page = self.http.json(f"/relationships?{urlencode(query, errors='surrogatepass')}")
        rows, total = value_or_none(page, "relationships"), value_or_none(page, "total")
        if not isinstance(rows, list) or type(total) is not int or page.get("start") != start:
            raise protocol_error("/relationships", f"is not the page that starts at {start}", urn=urn)
        for row in rows:
            if not isinstance(value_or_none(row, "entity"), str):
                raise protocol_error("/relationships", "holds a row without an entity", urn=urn)
            asked, got = f"OUTGOING {relationship}", f"{row.get('direction', 'OUTGOING')} {row.get('type')}"
            if got != asked:
                problem = "holds a relationship that was not asked for"
                raise protocol_error("/relationships", problem, urn=urn, expected=asked, observed=got)
        return [row["entity"] for row in rows], total

    def points(self, urn: str, entity_type: str, aspect: str) -> list[dict[str, Any]]:
        """Reads the values of a timeseries aspect, newest first."""
        return [point.value for point in self.stored_points(urn, entity_type, aspect)]

    def stored_points(self, urn: str, entity_type: str, aspect: str) -> list[StoredAspect]:
        """Reads a whole series, newest first. The route has no pages, so a long one is read by time."""
        query = {"urn": urn, "entity": entity_type, "aspect": aspect, "limit": _MOST_ROWS}
        points: list[StoredAspect] = []
        end: int | None = None
        while True:
            page = self._points_page(query if end is None else query | {"endTimeMillis": end})
            if len(page) < _MOST_ROWS:
                return points + page
            times = [point.value.get("timestampMillis") for point in page]
            oldest = times[-1]
            if type(oldest) is not int or (end is not None and oldest > end):
                raise protocol_error("/aspects", "is not the range of points that was asked for", urn=urn)
            # The limit may have cut through the points of the oldest time, so the next page begins with them.
            newer = page[: times.index(oldest)]
            points += newer or page
            end = oldest if newer else oldest - 1

    def _points_page(self, query: Mapping[str, object]) -> list[StoredAspect]:
        answer = self.http.json("/aspects?action=getTimeseriesAspectValues", _RESTLI_2, post=query)
        try:
            return [_point(envelope) for envelope in answer["value"]["values"]]
        except (KeyError, TypeError, AttributeError, ValueError, RecursionError):
            where = {"urn": query["urn"], "aspect": query["aspect"]}
            raise protocol_error("/aspects", "is not a list of points", **where) from None

    def lag(self, topic: Topic) -> int | None:
        """How many messages wait. None where the server does not say, which is not the same as 0."""
        route = f"/openapi/operations/messaging/{topic}/consumer/lag"
        try:
            groups = value_or_none(self.http.json(f"{route}?skipCache=true&detailed=true"), "consumerGroups")
        except (GateError, Unavailable):
            return None
        reports = list(_reported_lags(groups))
        waiting = sum(lag for lag in reports if lag)
        # A backlog is real whoever else is silent, but 0 needs every consumer's word.
        return None if waiting == 0 and None in reports else waiting


def _reported_lags(groups: object) -> Iterator[int | None]:
    """One for each consumer group and topic, and None for whatever is empty or holds no number."""
    for topics in _members(groups):
        for state in _members(topics):
            lag = value_or_none(state, "metrics", "totalLag")
            yield lag if type(lag) is int and lag >= 0 else None


def _members(value: object) -> list[object]:
    return list(value.values()) if value and isinstance(value, dict) else [None]


def _opened(envelopes: Mapping[str, object], route: str, urn: str) -> Entity:
    entity = {}
    for name, envelope in envelopes.items():
        if not isinstance(value := value_or_none(envelope, "value"), dict):
            raise protocol_error(route, "holds an aspect without a value", urn=urn, aspect=name)
        entity[name] = _stored(value, envelope)
    return entity


def _point(envelope: Any) -> StoredAspect:
    text = envelope["aspect"]["value"].encode("latin-1")  # Rest.li sends bytes as text, one character a byte
    return _stored({**json.loads(text)}, envelope)


def _stored(value: dict[str, Any], envelope: object) -> StoredAspect:
    system = value_or_none(envelope, "systemMetadata")
    return StoredAspect(value, value_or_none(system, "runId"), value_or_none(system, "lastObserved"))
