import pytest

import gate
from tests.support.records import CRATES, JOB, STAMP, proposal


def policy(**fields):
    value = {"displayName": "p", "description": "", "type": "METADATA", "state": "ACTIVE", "privileges": []}
    return proposal("urn:li:dataHubPolicy:p", "dataHubPolicyInfo", value | {"actors": {}} | fields)


def user(status):
    return proposal("urn:li:corpuser:picker", "corpUserStatus", {"status": status, "lastModified": STAMP})


def job(language):
    transforms = [
        {"queryStatement": {"value": "x", "language": name}} for name in ("SQL", language, language)
    ]
    return proposal(JOB, "dataTransformLogic", {"transforms": transforms})


def assertion(aggregation):
    check = {"dataset": CRATES, "scope": "DATASET_COLUMN", "operator": "NOT_NULL", "aggregation": aggregation}
    return proposal("urn:li:assertion:a", "assertionInfo", {"type": "DATASET", "datasetAssertion": check})


def view(condition):
    criterion = {"field": "domains", "values": [], "condition": condition}
    definition = {"entityTypes": ["dataset"], "filter": {"or": [{"and": [criterion]}]}}
    value = {"name": "v", "type": "GLOBAL", "definition": definition, "created": STAMP, "lastModified": STAMP}
    return proposal("urn:li:dataHubView:v", "dataHubViewInfo", value)


@pytest.mark.parametrize(
    ("build", "unreadable", "readable"),
    [
        (lambda state: policy(state=state), "active", "DRAFT"),
        (lambda state: policy(state=state), "", "INACTIVE"),
        (lambda kind: policy(type=kind), "DATA", "PLATFORM"),
        (user, "PROVISIONED", "SUSPENDED"),
        (job, "UNKNOWN", "SQL"),
        (assertion, "UNIQUE_PROPORTION", "UNIQUE_PROPOTION"),
        (view, "IS_NULL", "EXISTS"),
    ],
)
def test_a_value_that_graphql_lacks_gets_a_cure_that_it_has(build, unreadable, readable):
    (finding,) = gate.check(build(unreadable))
    assert (finding.code, finding.observed) == ("graphql-unreadable", f'"{unreadable}"')
    assert f"`{readable}`" in finding.advice
    assert gate.check(build(readable)) == []
