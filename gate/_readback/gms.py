"""The requests that GMS v1.7.0 is known to answer, and the shapes that it must answer in."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote, urlencode

from gate._codes import Code, GateError
from gate._readback.http import Http, Unavailable, protocol_error

Topic = Literal["mcp", "mcl", "mcl-timeseries"]
TOPICS: tuple[Topic, ...] = "mcp", "mcl", "mcl-timeseries"  # each feeds the next

_RESTLI_2 = {"X-RestLi-Protocol-Version": "2.0.0"}
_PAGE = 100
_MOST_ROWS = 10_000  # of edges and of points; GMS halves a larger limit without a word


@dataclass(frozen=True, slots=True)
class StoredAspect:
    value: dict[str, Any]
    run_id: str | None
    last_observed: int | None


Entity = dict[str, StoredAspect]  # by the aspect's name


def encode(urn: str) -> str:
    """Everything, exactly once: a literal %2C travels as %252C."""
    return quote(urn, safe="", errors="surrogatepass")


class Gms:
    def __init__(self, http: Http) -> None:
        self.http = http

    def close(self) -> None:
        self.http.close()

    def identity(self) -> tuple[object, object]:
        """The version and the commit that the server reports."""
        build = _dig(self.http.json("/config"), "versions", "acryldata/datahub")
        return _dig(build, "version"), _dig(build, "commit")

    def entity(self, urn: str, aspects: Sequence[str] = ()) -> Entity:
        """Those aspects, or all that are stored."""
        query = f"?aspects=List({','.join(map(encode, aspects))})" if aspects else ""
        entity = self.http.json(f"/entitiesV2/{encode(urn)}{query}", _RESTLI_2)
        envelopes = _dig(entity, "aspects")
        if _dig(entity, "urn") != urn or not isinstance(envelopes, dict):
            raise protocol_error("/entitiesV2", "is not the entity that was asked for", urn=urn)
        for name, envelope in envelopes.items():
            if _dig(envelope, "name") != name:
                raise protocol_error(
                    "/entitiesV2", "holds an aspect under another name", urn=urn, aspect=name
                )
        return _opened(envelopes, "/entitiesV2", urn)

    def entities(self, entity_type: str, wanted: Mapping[str, Sequence[str]]) -> dict[str, Entity]:
        """Aspects of many entities of one type. An entity that has none of them is left out."""
        route = f"/openapi/v3/entity/{encode(entity_type)}/batchGet"
        query = [{"urn": urn, **{name: {} for name in names}} for urn, names in wanted.items()]
        answer = self.http.json(f"{route}?systemMetadata=true", post=query)
        if not isinstance(answer, list) or not all(isinstance(_dig(each, "urn"), str) for each in answer):
            raise protocol_error(route, "is not a list of entities")
        envelopes = {entity.pop("urn"): entity for entity in answer}
        return {urn: _opened(envelopes[urn], route, urn) for urn in envelopes}

    def related(self, urn: str, relationships: Sequence[str]) -> dict[str, list[str]]:
        """The rows of several outgoing relationship types, if they fit on one page."""
        route = "/openapi/relationships/v1/"
        types = "".join(f"&relationshipTypes={encode(each)}" for each in relationships)
        page = self.http.json(f"{route}?urn={encode(urn)}&direction=OUTGOING{types}&start=0")
        rows = _dig(page, "entities")
        if not isinstance(rows, list) or page.get("total") != len(rows):
            raise protocol_error(route, "is not one whole page", urn=urn)
        targets: dict[str, list[str]] = {each: [] for each in relationships}
        for row in rows:
            if _dig(row, "relationshipType") not in relationships or not isinstance(row.get("urn"), str):
                raise protocol_error(route, "holds a relationship that was not asked for", urn=urn)
            targets[row["relationshipType"]].append(row["urn"])
        return targets

    def targets(self, urn: str, relationship: str) -> list[str]:
        """Every row of one outgoing relationship type, repeats included."""
        rows, total = self._page(urn, relationship, 0, _PAGE)
        if len(rows) < total:  # pages have no order and may overlap, so ask for all of it at once
            rows, total = self._page(urn, relationship, 0, _MOST_ROWS)
        while len(rows) < total:
            page, total_now = self._page(urn, relationship, len(rows), _MOST_ROWS - len(rows))
            if not page or total_now != total or total > _MOST_ROWS:
                problem = (
                    f"/relationships gave {len(rows)} of {total} rows, and its next page made no progress"
                )
                raise Unavailable(problem, Code.SERVER_PROTOCOL)
            rows += page
        if len(rows) > total:
            raise protocol_error("/relationships", f"holds {len(rows)} rows but a total of {total}", urn=urn)
        return rows

    def _page(self, urn: str, relationship: str, start: int, count: int) -> tuple[list[str], int]:
        # No protocol header here: under Rest.li 2.0 this form is refused.
        query = {"urn": urn, "direction": "OUTGOING", "types": relationship, "start": start, "count": count}
        page = self.http.json(f"/relationships?{urlencode(query, errors='surrogatepass')}")
        rows, total = _dig(page, "relationships"), _dig(page, "total")
        if not isinstance(rows, list) or type(total) is not int or page.get("start") != start:
            raise protocol_error("/relationships", f"is not the page that starts at {start}", urn=urn)
        for row in rows:
            if not isinstance(_dig(row, "entity"), str):
                raise protocol_error("/relationships", "holds a row without an entity", urn=urn)
            asked, got = f"OUTGOING {relationship}", f"{row.get('direction', 'OUTGOING')} {row.get('type')}"
            if got != asked:
                problem = "holds a relationship that was not asked for"
                raise protocol_error("/relationships", problem, urn=urn, expected=asked, observed=got)
        return [row["entity"] for row in rows], total

    def points(self, urn: str, entity_type: str, aspect: str) -> list[dict[str, Any]]:
        query = {"urn": urn, "entity": entity_type, "aspect": aspect, "limit": _MOST_ROWS}
        answer = self.http.json("/aspects?action=getTimeseriesAspectValues", _RESTLI_2, post=query)
        try:
            # Rest.li sends bytes as text, one character a byte.
            texts = [point["aspect"]["value"].encode("latin-1") for point in answer["value"]["values"]]
            return [{**json.loads(text)} for text in texts]
        except (KeyError, TypeError, AttributeError, ValueError, RecursionError):
            raise protocol_error("/aspects", "is not a list of points", urn=urn, aspect=aspect) from None

    def lag(self, topic: Topic) -> int | None:
        """How many messages wait. None where the server does not say, which is not the same as 0."""
        route = f"/openapi/operations/messaging/{topic}/consumer/lag"
        try:
            groups = _dig(self.http.json(f"{route}?skipCache=true&detailed=true"), "consumerGroups")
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
            lag = _dig(state, "metrics", "totalLag")
            yield lag if type(lag) is int and lag >= 0 else None


def _members(value: object) -> list[object]:
    return list(value.values()) if value and isinstance(value, dict) else [None]


def _opened(envelopes: Mapping[str, object], route: str, urn: str) -> Entity:
    entity = {}
    for name, envelope in envelopes.items():
        if not isinstance(value := _dig(envelope, "value"), dict):
            raise protocol_error(route, "holds an aspect without a value", urn=urn, aspect=name)
        system = _dig(envelope, "systemMetadata")
        entity[name] = StoredAspect(value, _dig(system, "runId"), _dig(system, "lastObserved"))
    return entity


def _dig(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
