"""The requests that GMS v1.7.0 is known to answer, and the shapes that it must answer in."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote, urlencode

from gate._codes import Code, GateError
from gate._readback.http import Http, Unavailable, protocol_error

Topic = Literal["mcp", "mcl", "mcl-timeseries"]

_RESTLI_2 = {"X-RestLi-Protocol-Version": "2.0.0"}
_PAGE = 100
_MOST_ROWS = 10_000  # of edges and of points; GMS halves a larger limit without a word


@dataclass(frozen=True)
class StoredAspect:
    value: dict[str, Any]
    run_id: str | None
    last_observed: int | None


def encode(urn: str) -> str:
    """Everything, exactly once: a literal %2C travels as %252C."""
    return quote(urn, safe="", errors="surrogatepass")


class Gms:
    def __init__(self, http: Http) -> None:
        self.http = http

    def identity(self) -> tuple[object, object]:
        """The version and the commit that the server reports."""
        build = _dig(self.http.json("/config"), "versions", "acryldata/datahub")
        return _dig(build, "version"), _dig(build, "commit")

    def entity(self, urn: str, aspects: Sequence[str]) -> dict[str, StoredAspect]:
        target = f"/entitiesV2/{encode(urn)}?aspects=List({','.join(map(encode, aspects))})"
        return _aspects_of(self.http.json(target, _RESTLI_2), urn)

    def entities(self, urns: Sequence[str], aspects: Sequence[str]) -> dict[str, dict[str, StoredAspect]]:
        """The batch form, for URNs of one entity type."""
        ids, names = ",".join(map(encode, urns)), ",".join(map(encode, aspects))
        headers = _RESTLI_2 | {"X-RestLi-Method": "batch_get"}
        results = self.http.json(f"/entitiesV2?ids=List({ids})&aspects=List({names})", headers).get("results")
        if not isinstance(results, dict) or results.keys() != set(urns):
            raise protocol_error("/entitiesV2", "does not hold exactly the entities that were asked for")
        return {urn: _aspects_of(results[urn], urn) for urn in urns}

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
        rows, total = page.get("relationships"), page.get("total")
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
        try:
            answer = self.http.json(
                f"/openapi/operations/messaging/{topic}/consumer/lag?skipCache=true&detailed=true"
            )
            groups = answer["consumerGroups"].values()
            lags = [
                _dig(state, "metrics", "totalLag") for topics in groups for state in topics.values() or [None]
            ]
        except (GateError, Unavailable, KeyError, AttributeError):
            return None
        known = [lag for lag in lags if type(lag) is int]
        return sum(known) if any(known) or (lags and known == lags) else None


def _aspects_of(entity: object, urn: str) -> dict[str, StoredAspect]:
    envelopes = _dig(entity, "aspects")
    if _dig(entity, "urn") != urn or not isinstance(envelopes, dict):
        raise protocol_error("/entitiesV2", "is not the entity that was asked for", urn=urn)
    stored = {}
    for name, envelope in envelopes.items():
        if _dig(envelope, "name") != name or not isinstance(value := _dig(envelope, "value"), dict):
            raise protocol_error(
                "/entitiesV2", "holds an aspect without its name or value", urn=urn, aspect=name
            )
        system = _dig(envelope, "systemMetadata")
        stored[name] = StoredAspect(value, _dig(system, "runId"), _dig(system, "lastObserved"))
    return stored


def _dig(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
