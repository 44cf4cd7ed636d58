"""The read requests that GMS is known to answer, and the shapes that its answers must have.

They are those of v1.7.0. Releases from v1.5.0 on have them too, except for the lag and the scroll of edges.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote, urlencode

from gate.findings import Code, GateError
from gate.model.schema import urns
from gate.run.readback.http import Http, Unavailable, protocol_error
from gate.values import value_or_none

Topic = Literal["mcp", "mcl", "mcl-timeseries"]
TOPICS: tuple[Topic, ...] = "mcp", "mcl", "mcl-timeseries"  # each feeds the next

RESTLI_2_HEADERS = {"X-RestLi-Protocol-Version": "2.0.0"}
_VERSION_WITH_OLDER_ROUTES = re.compile(r"v?1\.[56]\.")
_FIRST_PAGE_SIZE = 100
_SCROLL_PAGE_SIZE = 5_000
# The index neither returns nor counts more edges or points than this, and GMS halves a larger limit.
_MOST_ROWS = 10_000
_UNREQUESTED_RELATIONSHIP = "has a relationship that was not asked for"


@dataclass(frozen=True, slots=True)
class StoredAspect:
    """A versioned aspect or a timeseries point as GMS returned it, with two fields of its system metadata."""

    value: dict[str, Any]
    run_id: str | None
    last_observed: int | None


StoredAspects = dict[str, StoredAspect]  # the aspects of one entity, by name


def url_encode(text: str) -> str:
    """Percent-encode every reserved character exactly once, so that a literal %2C travels as %252C."""
    return quote(text, safe="", errors="surrogatepass")


class GmsClient:
    """Reads from GMS, and raises a `server-protocol` error for an answer of the wrong shape."""

    def __init__(self, http: Http) -> None:
        self.http = http
        self._reported_version: str | None = None  # None until /config has answered

    def close(self) -> None:
        """Close the open connections."""
        self.http.close()

    def get_version_and_commit(self) -> tuple[object, object]:
        """Return the version and the commit that /config reports. One that is missing is None."""
        build = value_or_none(self.http.fetch_json("/config"), "versions", "acryldata/datahub")
        version = value_or_none(build, "version")
        self._reported_version = str(version)
        return version, value_or_none(build, "commit")

    def _has_older_routes(self) -> bool:
        """Return whether the server is a release before v1.7.0. It is asked only once."""
        if self._reported_version is None:
            self.get_version_and_commit()
        return _VERSION_WITH_OLDER_ROUTES.match(str(self._reported_version)) is not None

    def get_entity(
        self, urn: str, aspects: Sequence[str] = (), *, stored_only: bool = False
    ) -> StoredAspects:
        """Return the named aspects of an entity from /entitiesV2, or all of them if none is named.

        GMS adds a key aspect that it derives from the URN, even if it has never heard of the entity. With
        `stored_only` it is told not to, so that a key aspect in the answer is one that it has stored.
        """
        route = "/entitiesV2"
        parameters = [f"aspects=List({','.join(map(url_encode, aspects))})"] if aspects else []
        if stored_only:
            parameters.append("alwaysIncludeKeyAspect=false")
        query = f"?{'&'.join(parameters)}" if parameters else ""
        entity = self.http.fetch_json(f"{route}/{url_encode(urn)}{query}", RESTLI_2_HEADERS)
        envelopes = value_or_none(entity, "aspects")
        if value_or_none(entity, "urn") != urn or not isinstance(envelopes, dict):
            raise protocol_error(route, "is not the entity that was asked for", urn=urn)
        for name, envelope in envelopes.items():
            if value_or_none(envelope, "name") != name:
                raise protocol_error(route, "has an aspect under another name", urn=urn, aspect=name)
        return _parse_aspects(envelopes, route, urn)

    def get_entities(self, entity_type: str, wanted: Mapping[str, Sequence[str]]) -> dict[str, StoredAspects]:
        """Return the wanted aspects of many entities of one type, by URN, from one batch request.

        An entity that has none of its wanted aspects is left out.
        """
        route = f"/openapi/v3/entity/{url_encode(entity_type)}/batchGet"
        query = [{"urn": urn, **{name: {} for name in names}} for urn, names in wanted.items()]
        entities = self.http.fetch_json(f"{route}?systemMetadata=true", post=query)
        if not isinstance(entities, list) or not all(_has_text(entity, "urn") for entity in entities):
            raise protocol_error(route, "is not a list of entities")
        envelopes_by_urn = {entity.pop("urn"): entity for entity in entities}
        return {urn: _parse_aspects(envelopes, route, urn) for urn, envelopes in envelopes_by_urn.items()}

    def is_searchable(self, urn: str, entity_type: str) -> bool:
        """Return whether a search among the entities of a type, filtered by this URN, finds any."""
        is_urn = {"field": "urn", "values": [urn], "condition": "EQUAL"}
        query = {"entity": entity_type, "input": "*", "filter": {"or": [{"and": [is_urn]}]}}
        page = self.http.fetch_json(
            "/entities?action=search", RESTLI_2_HEADERS, post=query | {"start": 0, "count": 1}
        )
        count = value_or_none(page, "value", "numEntities")
        if type(count) is not int:
            raise protocol_error("/entities", "is not a page of search results", urn=urn)
        return count > 0

    def get_targets_by_type(self, urn: str, relationships: Sequence[str]) -> dict[str, list[str]]:
        """Return the target URNs of an entity's outgoing edges, by relationship type, from one request.

        Raise unless they all fit on one page.
        """
        route = "/openapi/relationships/v1/"
        types = "".join(f"&relationshipTypes={url_encode(name)}" for name in relationships)
        page = self.http.fetch_json(f"{route}?urn={url_encode(urn)}&direction=OUTGOING{types}&start=0")
        rows = value_or_none(page, "entities")
        if not isinstance(rows, list) or page.get("total") != len(rows):
            raise protocol_error(route, "is not one whole page", urn=urn)
        targets: dict[str, list[str]] = {name: [] for name in relationships}
        for row in rows:
            relationship = value_or_none(row, "relationshipType")
            if relationship not in relationships or not _has_text(row, "urn"):
                raise protocol_error(route, _UNREQUESTED_RELATIONSHIP, urn=urn)
            targets[relationship].append(row["urn"])
        return targets

    def get_targets(self, urn: str, relationship: str) -> list[str]:
        """Return the target of every outgoing edge of one type, repeats included, however many there are."""
        targets, total = self._get_targets_page(urn, relationship, 0, _FIRST_PAGE_SIZE)
        if total >= _MOST_ROWS:  # the count stops there, so there may be any number more
            return self._scroll_targets(urn, relationship)
        if len(targets) < total:  # pages have no order and may overlap, so ask for all of it at once
            targets, total = self._get_targets_page(urn, relationship, 0, _MOST_ROWS)
        while len(targets) < total:
            start = len(targets)
            page, total_now = self._get_targets_page(urn, relationship, start, _MOST_ROWS - start)
            if not page or total_now != total:
                problem = f"/relationships gave {start} of {total} rows, and its next page made no progress"
                raise Unavailable(problem, Code.SERVER_PROTOCOL)
            targets += page
        if len(targets) > total:
            raise protocol_error("/relationships", f"has {len(targets)} rows but a total of {total}", urn=urn)
        return targets

    def _scroll_targets(self, urn: str, relationship: str) -> list[str]:
        """Return the target URNs of an entity's outgoing edges of one type, by OpenAPI's sorted scroll.

        This is for an entity with more edges than /relationships can return.
        """
        query: dict[str, object] = {"count": _SCROLL_PAGE_SIZE, "includeSoftDelete": "true"}
        if self._has_older_routes():
            route = f"/openapi/v3/relationship/{url_encode(urns.entity_type(urn))}/{url_encode(urn)}"
            query |= {"relationshipType[]": relationship, "direction": "OUTGOING"}
            body = None
        else:
            route = "/openapi/v3/relationship/scroll"
            query |= {"relationshipTypes": relationship}
            is_source = {"field": "urn", "values": [urn], "condition": "EQUAL"}
            body = {"sourceFilter": {"and": [{"criteria": [is_source]}]}}
        targets: list[str] = []
        scroll_ids: set[str] = set()
        while True:
            page = self.http.fetch_json(f"{route}?{urlencode(query)}", post=body)
            rows = value_or_none(page, "results")
            scroll_id = value_or_none(page, "scrollId")
            if not isinstance(rows, list) or not isinstance(scroll_id, str | None):
                raise protocol_error(route, "is not a page of relationships", urn=urn)
            for row in rows:
                source = value_or_none(row, "source", "urn")
                row_type = value_or_none(row, "relationshipType")
                target = value_or_none(row, "destination", "urn")
                if source != urn or row_type != relationship or not isinstance(target, str):
                    raise protocol_error(route, _UNREQUESTED_RELATIONSHIP, urn=urn)
                targets.append(target)
            if not rows or not scroll_id:
                return targets
            if scroll_id in scroll_ids:
                raise protocol_error(route, "leads back to an earlier page", urn=urn)
            scroll_ids.add(scroll_id)
            query["scrollId"] = scroll_id

    def _get_targets_page(self, urn: str, relationship: str, start: int, count: int) -> tuple[list[str], int]:
        """Return the targets on one page of /relationships, and the total that the page reports."""
        route = "/relationships"
        query = {"urn": urn, "direction": "OUTGOING", "types": relationship, "start": start, "count": count}
        # No protocol header is sent, because under Rest.li 2.0 this form is refused.
        page = self.http.fetch_json(f"{route}?{urlencode(query, errors='surrogatepass')}")
        rows = value_or_none(page, "relationships")
        total = value_or_none(page, "total")
        if not isinstance(rows, list) or type(total) is not int or page.get("start") != start:
            raise protocol_error(route, f"is not the page that starts at {start}", urn=urn)
        asked = f"OUTGOING {relationship}"
        for row in rows:
            if not _has_text(row, "entity"):
                raise protocol_error(route, "has a row without an entity", urn=urn)
            got = f"{row.get('direction', 'OUTGOING')} {row.get('type')}"
            if got != asked:
                raise protocol_error(route, _UNREQUESTED_RELATIONSHIP, urn=urn, expected=asked, observed=got)
        return [row["entity"] for row in rows], total

    def get_points(self, urn: str, entity_type: str, aspect: str) -> list[dict[str, Any]]:
        """Return the values of all points of a timeseries aspect, newest first."""
        return [point.value for point in self.get_stored_points(urn, entity_type, aspect)]

    def get_stored_points(self, urn: str, entity_type: str, aspect: str) -> list[StoredAspect]:
        """Return all points of a timeseries aspect with their run ids, newest first.

        The route has no pages, so a long series is read in ranges of time.
        """
        query = {"urn": urn, "entity": entity_type, "aspect": aspect, "limit": _MOST_ROWS}
        points: list[StoredAspect] = []
        end: int | None = None
        while True:
            page = self._get_points_page(query if end is None else query | {"endTimeMillis": end})
            if len(page) < _MOST_ROWS:
                return points + page
            times = [point.value.get("timestampMillis") for point in page]
            oldest = times[-1]
            if type(oldest) is not int or (end is not None and oldest > end):
                raise protocol_error("/aspects", "is not the range of points that was asked for", urn=urn)
            # The limit may have cut through the points of the oldest time, so the next page begins with them.
            newer = page[: times.index(oldest)]
            if newer:
                points += newer
                end = oldest
            else:  # the whole page has one time, so asking for that time again would never end
                points += page
                end = oldest - 1

    def _get_points_page(self, query: Mapping[str, object]) -> list[StoredAspect]:
        """Return the points that one `getTimeseriesAspectValues` request answers with."""
        answer = self.http.fetch_json(
            "/aspects?action=getTimeseriesAspectValues", RESTLI_2_HEADERS, post=query
        )
        try:
            return [_parse_point(envelope) for envelope in answer["value"]["values"]]
        except (KeyError, TypeError, AttributeError, ValueError, RecursionError):
            where = {"urn": query["urn"], "aspect": query["aspect"]}
            raise protocol_error("/aspects", "is not a list of points", **where) from None

    def get_lag(self, topic: Topic) -> int | None:
        """Return how many messages of a topic are waiting, or None if the server does not say.

        None is not the same as 0. A backlog is real even if some consumers are silent, but the lag is 0 only
        if every consumer reports 0.
        """
        try:
            groups = self._get_consumer_groups(topic)
        except (GateError, Unavailable):
            return None
        lags = list(_parse_lags(groups))
        waiting = sum(lag for lag in lags if lag)
        return None if waiting == 0 and None in lags else waiting

    def _get_consumer_groups(self, topic: Topic) -> object:
        """Return the state of each consumer group of a topic, which has the same shape on both routes."""
        query = "skipCache=true&detailed=true"
        if self._has_older_routes():
            return self.http.fetch_json(f"/openapi/operations/kafka/{topic}/consumer/offsets?{query}")
        answer = self.http.fetch_json(f"/openapi/operations/messaging/{topic}/consumer/lag?{query}")
        return value_or_none(answer, "consumerGroups")


def _has_text(value: object, key: str) -> bool:
    """Return whether a JSON value is an object that has a string under this key."""
    return isinstance(value_or_none(value, key), str)


def _parse_lags(groups: object) -> Iterator[int | None]:
    """Yield the lag of each consumer group and topic, and None for any that is empty or has no number."""
    for topics in _get_values_or_placeholder(groups):
        for state in _get_values_or_placeholder(topics):
            lag = value_or_none(state, "metrics", "totalLag")
            yield lag if type(lag) is int and lag >= 0 else None


def _get_values_or_placeholder(value: object) -> list[object]:
    """Return the values of a non-empty JSON object, and for anything else a single None."""
    return list(value.values()) if value and isinstance(value, dict) else [None]


def _parse_aspects(envelopes: Mapping[str, object], route: str, urn: str) -> StoredAspects:
    """Take an entity's aspects out of the envelopes that GMS returns them in. Raise if one has no value."""
    aspects = {}
    for name, envelope in envelopes.items():
        value = value_or_none(envelope, "value")
        if not isinstance(value, dict):
            raise protocol_error(route, "has an aspect without a value", urn=urn, aspect=name)
        aspects[name] = _attach_system_metadata(value, envelope)
    return aspects


def _parse_point(envelope: Any) -> StoredAspect:
    """Return the value and system metadata of one item of a `getTimeseriesAspectValues` response.

    The item holds the value as serialised JSON.
    """
    data = envelope["aspect"]["value"].encode("latin-1")  # Rest.li sends bytes as text, one character a byte
    value = {**json.loads(data)}  # raises a TypeError unless it is an object
    return _attach_system_metadata(value, envelope)


def _attach_system_metadata(value: dict[str, Any], envelope: object) -> StoredAspect:
    """Return the value together with the `runId` and `lastObserved` of its envelope."""
    metadata = value_or_none(envelope, "systemMetadata")
    return StoredAspect(value, value_or_none(metadata, "runId"), value_or_none(metadata, "lastObserved"))
