"""Every answer with the status 501 says how to go on."""

import ast
import json
from pathlib import Path

import pytest

import gate.model.standin
from gate.checks.push.findings import review_push
from gate.findings import Code
from tests.support.wire import V2

MUTATION = {"query": "mutation Own { addOwner }"}


def names_both_ways_on(text):
    return "gms-gate serve --real" in text and "pytest --gms real" in text


@pytest.mark.parametrize(
    ("target", "headers", "document"),
    [
        ("/entities?action=browse", V2, {}),
        ("/entitiesV2/urn:li:tag:a?colour=red", V2, None),
        ("/entitiesV2", {"X-HTTP-Method-Override": "GET"}, {}),
        ("/config", {"Accept": "application/x-pson"}, None),
        ("/aspects?action=ingestProposal", {"Content-Encoding": "gzip"}, {}),
        ("/openapi/v2/timeline/v1/urn:li:tag:a", V2, None),
        ("/openapi/v3/entity/tag?query=" + "ripe+" * 500, V2, None),
        ("/openapi/openlineage/api/v1/lineage", V2, {}),
        ("/api/graphql", V2, {"query": "{ __schema { types { name } } }"}),
        ("/api/graphql", V2, MUTATION),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_advice_is_in_each_member_that_a_client_shows(gms, target, headers, document):
    reply = gms.call(target, headers, document)
    answer = json.loads(reply.body)
    assert reply.status == 501
    assert names_both_ways_on(answer["message"])
    assert names_both_ways_on(answer["error"])


def test_an_answer_without_a_body_has_the_advice_in_a_header(gms):
    reply = gms.call("/openapi/v2/timeline", method="HEAD")
    assert reply.status == 501
    assert names_both_ways_on(reply.headers["X-GMS-Gate-Advice"])


def test_graphqls_error_names_the_operation(gms):
    (error,) = json.loads(gms.graphql("query Who { me { corpUser { urn } } }").body)["errors"]
    assert "`query Who { me }`" in error["message"]
    assert names_both_ways_on(error["message"])


def test_the_findings_give_the_advice_and_keep_the_sentence_that_baselines_digest(server, gms):
    gms.call("/entities?action=batchIngest", document={})
    refused, not_modelled = review_push(server)
    call = "POST /entities?action=batchIngest"
    cause = f"the stand-in does not model {call}"
    assert refused.message.partition(". ")[0] == f"{call} was refused with HTTP 501: {cause}"
    assert names_both_ways_on(refused.message)
    assert not_modelled.message == f"{cause}; it answered 1 call with HTTP 501"
    assert names_both_ways_on(Code.NOT_MODELLED.advice)


def test_no_501_goes_past_the_one_place_that_adds_the_advice():
    files = Path(gate.model.standin.__file__).parents[1].rglob("*.py")
    uses = [
        file.name
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant) and node.value == 501
    ]
    assert set(uses) == {"wire.py", "server.py"}  # `NotModelled`, and the response that is made from it
    assert uses.count("wire.py") == 1
