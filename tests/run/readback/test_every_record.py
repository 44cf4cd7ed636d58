"""Whichever record of a mixed file a server mishandles, and in whichever ingestion, the run fails for it."""

import json
import random
from dataclasses import dataclass, replace

import pytest

from gate.model.server.graph import derive_edges
from tests.run.readback.rig import topic
from tests.support.records import proposal
from tests.support.sample import write_json

SEED = 1917
NOON = 1_700_000_000_000
STAMP = {"time": NOON, "actor": "urn:li:corpuser:etl"}


@dataclass(frozen=True)
class Case:
    """One record, and how to tell it from the others once it is on the server."""

    record: dict
    altered: object  # gives a value as a careless server would store it; None for a key, which has no freedom
    has_edges: bool = False
    # A server that ignores a repeated key or creation does what DataHub does, so nothing can tell them apart.
    shows_a_replay: bool = True

    @property
    def key(self):
        return self.record["entityUrn"], self.record["aspectName"]

    @property
    def time(self):
        value = self.record["aspect"]["json"]
        return value.get("timestampMillis") if isinstance(value, dict) else None

    def is_sent_as(self, write):
        return (write.urn, write.aspect) == self.key and self.time in (None, _time_of(write.value))


def _time_of(value):
    return value.get("timestampMillis") if isinstance(value, dict) else None


def with_a_further_column_tag(stored):
    [column] = stored["editableSchemaFieldInfo"]
    tags = [*column["globalTags"]["tags"], {"tag": "urn:li:tag:never-stated"}]
    return stored | {"editableSchemaFieldInfo": [column | {"globalTags": {"tags": tags}}]}


def with_full_confidence(stored):
    [entry] = stored["fineGrainedLineages"]
    return stored | {"fineGrainedLineages": [entry | {"confidenceScore": 1.0}]}


def mixed_file(seed):
    """Returns what is stored beforehand, and the cases by name in the file's order."""
    dice = random.Random(seed)

    def word():
        return "".join(dice.choices("abcdefghé_", k=6))

    source, target, patched, pruned, measured = (topic(word()) for _ in range(5))
    kept, added, removed, alone = (f"urn:li:tag:{word()}" for _ in range(4))
    job = f"urn:li:dataJob:(urn:li:dataFlow:(flink,{word()},PROD),{word()})"
    column_edge = {
        "upstreamType": "FIELD_SET",
        "upstreams": [f"urn:li:schemaField:({source},id)"],
        "downstreamType": "FIELD",
        "downstreams": [f"urn:li:schemaField:({target},id)"],
    }
    lineage = {"upstreams": [{"dataset": source, "type": "COPY"}], "fineGrainedLineages": [column_edge]}
    ports = {"inputDatasets": [], "outputDatasets": [], "inputDatasetEdges": [{"destinationUrn": source}]}
    incident = {
        "type": "OPERATIONAL",
        "entities": [source],
        "status": {"state": "ACTIVE", "lastUpdated": STAMP},
        "created": STAMP,
    }
    generic = {
        "arrayPrimaryKeys": {"terms": ["urn"]},
        "patch": [
            {"op": "add", "path": "/terms/urn:li:glossaryTerm:t", "value": {"urn": "urn:li:glossaryTerm:t"}},
            {"op": "add", "path": "/auditStamp", "value": STAMP},
        ],
    }

    column_tag = {"op": "add", "path": f"/editableSchemaFieldInfo/id/globalTags/tags/{added}"}
    column_tag["value"] = {"tag": added}
    columns = f"urn:li:schemaField:({patched},id)/NONE/urn:li:schemaField:({source},id)"
    column_pair = {"op": "add", "path": f"/fineGrainedLineages/COPY/{columns}"}
    column_pair["value"] = {"confidenceScore": 0.3}

    def point(offset):
        value = {"timestampMillis": NOON + offset, "rowCount": dice.randrange(1, 10**6)}
        return Case(proposal(measured, "datasetProfile", value), lambda stored: stored | {"rowCount": 0})

    def patch(urn, verb, tag):
        operation = {"op": verb, "path": f"/tags/{tag}", "value": {"tag": tag}}
        return proposal(urn, "globalTags", [operation], "PATCH")

    cases = {
        "a key alone": Case(
            proposal(alone, "tagKey", {"name": alone.rpartition(":")[2]}), None, shows_a_replay=False
        ),
        "an upsert": Case(
            proposal(source, "datasetProperties", {"description": word()}),
            lambda stored: stored | {"description": ""},
        ),
        "a creation": Case(
            proposal(target, "subTypes", {"typeNames": [word()]}, "CREATE")
            | {"headers": {"If-None-Match": "*"}},
            lambda stored: {"typeNames": []},
            shows_a_replay=False,
        ),
        "a point": point(0),
        "another point": point(1),
        "a patch that adds": Case(
            patch(patched, "add", added),
            lambda stored: {"tags": [*stored["tags"], {"tag": "urn:li:tag:never-stated"}]},
            has_edges=True,
        ),
        "a patch that removes": Case(patch(pruned, "remove", removed), lambda stored: {"tags": []}),
        "a generic patch": Case(
            proposal(patched, "glossaryTerms", generic, "PATCH"),
            lambda stored: stored | {"terms": [{"urn": "urn:li:glossaryTerm:other"}]},
            has_edges=True,
        ),
        "a patch of a column's tags": Case(
            proposal(patched, "editableSchemaMetadata", [column_tag], "PATCH"),
            with_a_further_column_tag,
        ),
        "a patch of one field": Case(
            proposal(
                patched, "datasetProperties", [{"op": "add", "path": "/name", "value": word()}], "PATCH"
            ),
            lambda stored: stored | {"description": "never stated"},
        ),
        "a patch of column lineage": Case(
            proposal(patched, "upstreamLineage", [column_pair], "PATCH"),
            with_full_confidence,
        ),
        "table and column lineage": Case(
            proposal(target, "upstreamLineage", lineage),
            lambda stored: stored | {"fineGrainedLineages": []},
            has_edges=True,
        ),
        "a job's inputs": Case(
            proposal(job, "dataJobInputOutput", ports),
            lambda stored: stored | {"inputDatasets": [source]},
            has_edges=True,
        ),
        "an incident": Case(
            proposal(f"urn:li:incident:{word()}", "incidentInfo", incident),
            lambda stored: stored | {"type": "FRESHNESS"},
            has_edges=True,
        ),
    }
    tags = {"tags": [{"tag": kept}, {"tag": removed}]}
    stored_first = [proposal(urn, "globalTags", tags) for urn in (patched, pruned)]
    stored_first.append(point(-1).record)  # which no replay of the file writes again
    return stored_first, dict(dice.sample(list(cases.items()), len(cases)))


STORED_FIRST, CASES = mixed_file(SEED)


def ignore(server, case, is_its_turn):
    """The record is answered with 200, and goes nowhere."""
    honest = server.write

    def write(request, *arguments, **options):
        if is_its_turn(server.ingestions + 1):
            request = [each for each in request if not case.is_sent_as(each)]
        honest(request, *arguments, **options)

    server.write = write


def erase(server, case):
    if case.time:
        assert server.gms.timeseries.delete(*case.key, case.time, case.time) == 1
    else:
        assert server.gms.store.row(*case.key)
        server.gms.store.put(*case.key, None)


def alter(server, case):
    if case.time:
        [point] = server.gms.timeseries.points(*case.key, case.time, case.time)
        point.value = case.altered(point.value)
    else:
        row = server.gms.store.row(*case.key)
        server.gms.store.put(*case.key, replace(row, value=case.altered(row.value)))


def lose_its_last_edge(server, case):
    urn, name = case.key
    edges = derive_edges(urn, server.schema.aspects[name], server.gms.store.value(urn, name))
    server.gms.graph.update(remove=edges[-1:])


def faults():
    for name, case in CASES.items():
        for ingestion in (1, 2):
            can_happen = {
                ignore: ingestion == 1 or case.shows_a_replay,
                erase: ingestion == 2,  # in the first, it leaves what `ignore` leaves
                alter: case.altered is not None,
                lose_its_last_edge: case.has_edges,
            }
            for fault in filter(can_happen.get, can_happen):
                yield pytest.param(case, fault, ingestion, id=f"{name}-{fault.__name__}-{ingestion}")


@pytest.fixture
def rehearse_mixed(gms_gate, tmp_path):
    file = write_json(tmp_path / "mixed.json", [case.record for case in CASES.values()])
    preload = write_json(tmp_path / "stored.json", STORED_FIRST)
    return lambda: gms_gate("rehearse", "--file", file, "--preload", preload)


@pytest.mark.usefixtures("shared_transit")
def test_an_honest_server_passes(rehearse_mixed):
    rehearse_mixed().assert_passed("rehearsed")


@pytest.mark.parametrize(("case", "fault", "ingestion"), list(faults()))
def test_a_server_that_mishandles_one_record_fails(rehearse_mixed, faulty_server, case, fault, ingestion):
    number = ingestion + 1  # the preload is the server's first

    def spoil(server):
        def act():
            with server.lock:
                fault(server, case)

        if fault is ignore:
            ignore(server, case, lambda current: current == number)
        else:
            server.after_indexing(number, act)

    faulty_server(spoil)
    outcome = rehearse_mixed()
    assert outcome.status == 1, outcome.text
    errors = [finding for finding in outcome.summary["findings"] if finding["severity"] == "error"]
    assert {finding["step"].startswith("replay") for finding in errors} == {ingestion == 2}, outcome.text
    assert all(case.key[0] in json.dumps(finding, ensure_ascii=False) for finding in errors), outcome.text
