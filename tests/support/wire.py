"""A bare client for the stand-in, and the values that its tests share."""

import http.client
import itertools
import json
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from gate.checks.push.findings import build_push_environment
from gate.host.workspace import Workspace
from gate.run.official_cli import offline_environment
from tests.support.records import as_text, proposal

V2 = {"X-RestLi-Protocol-Version": "2.0.0"}
STAMP = {"time": 1, "actor": "urn:li:corpuser:unknown"}
FLOW = "urn:li:dataFlow:(Flink,harvest,PROD)"
JOB = f"urn:li:dataJob:({FLOW},sum)"
PRESENT = {"removed": False}
GRADE, SIZE = "urn:li:structuredProperty:orchard.grade", "urn:li:structuredProperty:orchard.size"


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


def definition(urn, **more):
    value = {
        "qualifiedName": urn.rpartition(":")[2],
        "valueType": "urn:li:dataType:datahub.string",
        "entityTypes": ["urn:li:entityType:datahub.dataset"],
        "cardinality": "SINGLE",
        "immutable": False,
    }
    return wire_proposal(urn, "propertyDefinition", value | more)


def property_values(urn, *properties):
    values = [{"propertyUrn": property_urn, "values": [{"string": "A"}]} for property_urn in properties]
    return wire_proposal(urn, "structuredProperties", {"properties": values})


def encoded(urn):
    return quote(urn, safe="")


def confined(folder, url):
    """Return an environment in which a program that uses the SDK can reach only this server."""
    peer = {"GMS_GATE_PEER": url.removeprefix("http://")}
    return offline_environment(Workspace(folder)) | build_push_environment(url) | peer


@dataclass
class Reply:
    status: int
    body: bytes
    headers: dict

    @property
    def json(self):
        assert self.status in (200, 202), self.body
        return json.loads(self.body)


class Client:
    """Sends requests to a stand-in over one kept-alive connection."""

    def __init__(self, server):
        self.server = server
        self.connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=30)
        self._runs = itertools.count(1)

    def call(self, target, headers=V2, document=None, method=None):
        body = None if document is None else json.dumps(document)
        self.connection.request(method or ("POST" if body else "GET"), target, body, headers)
        response = self.connection.getresponse()
        return Reply(response.status, response.read(), response.headers)

    def post(self, *proposals, run=None, queued=True):
        """Send the proposals in one request, which has a run id of its own unless `run` gives one."""
        metadata = {"runId": run or f"run-{next(self._runs)}"}
        batch = [{"systemMetadata": metadata, **record} for record in proposals]
        return self.call(
            "/aspects?action=ingestProposalBatch", document={"proposals": batch, "async": str(queued).lower()}
        )

    def ingest(self, *proposals, run=None):
        """Send the proposals asynchronously, and wait until they are stored and indexed."""
        assert self.post(*proposals, run=run).json == {"value": "success"}
        assert self.server.drain()

    def lag(self, topic):
        groups = self.call(f"/openapi/operations/messaging/{topic}/consumer/lag").json["consumerGroups"]
        return sum(report["metrics"]["totalLag"] for topics in groups.values() for report in topics.values())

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
        return [json.loads(point["aspect"]["value"].encode("latin-1")) for point in values]

    def search(self, *criteria, entity="dataset"):
        asked = {"entity": entity, "input": "*", "start": 0, "count": 100}
        if criteria:
            asked["filter"] = {"or": [{"and": criteria}]}
        reply = self.call("/entities?action=search", document=asked)
        return (
            [result["entity"] for result in reply.json["value"]["entities"]]
            if reply.status == 200
            else reply.status
        )

    def graphql(self, query, **variables):
        return self.call("/api/graphql", document={"query": query, "variables": variables})


def wire_proposal(*arguments, **envelope):
    """Build a proposal as it is posted, with its value as text."""
    return as_text(proposal(*arguments, **envelope))
