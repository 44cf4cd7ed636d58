"""A bare client for the stand-in, and the values that its tests share."""

import http.client
import itertools
import json
import time
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from gate._standin import SETTLE_SECONDS

V2 = {"X-RestLi-Protocol-Version": "2.0.0"}
STAMP = {"time": 1, "actor": "urn:li:corpuser:unknown"}
FLOW = "urn:li:dataFlow:(Flink,harvest,PROD)"
JOB = f"urn:li:dataJob:({FLOW},sum)"
PRESENT = {"removed": False}


def dataset(name, platform="kafka"):
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},PROD)"


A, B, C = map(dataset, "abc")


def column(parent, name):
    return f"urn:li:schemaField:({parent},{name})"


def upstream(urn):
    return {"dataset": urn, "type": "TRANSFORMED"}


def lineage(*urns, **more):
    return {"upstreams": [upstream(urn) for urn in urns], **more}


def column_lineage(downstreams, upstreams):
    entry = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD", "downstreams": downstreams}
    return entry if upstreams is None else {**entry, "upstreams": upstreams}


def schema_field(path, **more):
    kind = {"type": {"com.linkedin.schema.StringType": {}}}
    return {"fieldPath": path, "type": kind, "nativeDataType": "text", **more}


def schema(*fields):
    return {
        "schemaName": "crates",
        "platform": "urn:li:dataPlatform:kafka",
        "version": 0,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": list(fields),
    }


def proposal(urn, aspect, value, change_type="UPSERT", **more):
    return {
        "entityType": urn.split(":")[2],
        "entityUrn": urn,
        "changeType": change_type,
        "aspectName": aspect,
        "aspect": {"value": json.dumps(value), "contentType": "application/json"},
        **more,
    }


def encoded(urn):
    return quote(urn, safe="")


@dataclass
class Reply:
    status: int
    body: bytes

    @property
    def json(self):
        assert self.status == 200, self.body
        return json.loads(self.body)


class Client:
    def __init__(self, server):
        self.server = server
        self.connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=30)
        self._runs = itertools.count(1)

    def call(self, target, headers=V2, document=None):
        body = None if document is None else json.dumps(document)
        self.connection.request("POST" if body else "GET", target, body, headers)
        response = self.connection.getresponse()
        return Reply(response.status, response.read())

    def post(self, *proposals, run=None):
        """One asynchronous request; each has a run id of its own unless told otherwise."""
        metadata = {"runId": run or f"run-{next(self._runs)}"}
        batch = [{"systemMetadata": metadata, **each} for each in proposals]
        return self.call(
            "/aspects?action=ingestProposalBatch", document={"proposals": batch, "async": "true"}
        )

    def ingest(self, *proposals, run=None):
        assert self.post(*proposals, run=run).json == {"value": "success"}
        self.drain()

    def lag(self, topic):
        groups = self.call(f"/openapi/operations/messaging/{topic}/consumer/lag").json["consumerGroups"]
        return sum(each["metrics"]["totalLag"] for topics in groups.values() for each in topics.values())

    def drain(self):
        deadline = time.monotonic() + 30
        for topic in ("mcp", "mcl", "mcl-timeseries"):
            while self.lag(topic):
                assert time.monotonic() < deadline, self.server.log()
                time.sleep(0.005)

    def settle(self):
        self.drain()
        time.sleep(SETTLE_SECONDS)

    def aspects(self, urn):
        return self.call(f"/entitiesV2/{encoded(urn)}?alwaysIncludeKeyAspect=false").json["aspects"]

    def value(self, urn, aspect):
        return self.aspects(urn).get(aspect, {}).get("value")

    def metadata(self, urn, aspect):
        return self.aspects(urn)[aspect]["systemMetadata"]

    def relationships(self, urn, types, direction="OUTGOING", **more):
        query = urlencode({"urn": urn, "direction": direction, "types": types, **more}, doseq=True)
        return self.call(f"/relationships?{query}", headers={})

    def targets(self, urn, types, direction="OUTGOING"):
        return sorted(
            row["entity"] for row in self.relationships(urn, types, direction).json["relationships"]
        )

    def timeseries(self, urn, aspect, **more):
        arguments = {"urn": urn, "entity": urn.split(":")[2], "aspect": aspect, **more}
        return self.call("/aspects?action=getTimeseriesAspectValues", document=arguments)

    def points(self, urn, aspect, limit=100, **more):
        values = self.timeseries(urn, aspect, limit=limit, **more).json["value"]["values"]
        return [json.loads(each["aspect"]["value"].encode("latin-1")) for each in values]
