"""One cause is one finding, with the cure for that cause. An allowed code is only counted."""

import json

import pytest

import gate
from tests.support import records as r
from tests.support.records import CRATES, FLOW, JOB, PROPERTY, STAMP, YIELD, dataset, proposal, status

OLD, NEW, INNER = (f"urn:li:container:{name}" for name in ("old", "new", "inner"))
RUN = "urn:li:dataProcessInstance:one"
BAD = dataset("a(b)")
DOUBLED = "urn:li:tag:urn:li:tag:pii"


def inside(urn, container):
    return proposal(urn, "container", {"container": container})


def browsed(urn, *folders):
    return proposal(urn, "browsePathsV2", {"path": [{"id": folder, "urn": folder} for folder in folders]})


def moved_container(children=2):
    """Return a container that is given a second parent, while all browse paths follow the first."""
    records = [inside(INNER, OLD), browsed(INNER, OLD), inside(INNER, NEW)]
    for number in range(children):
        records += [inside(dataset(number), INNER), browsed(dataset(number), OLD, INNER)]
    return records


def lineage(upstream, **more):
    upstreams = [{"dataset": upstream, "type": "COPY", "auditStamp": STAMP}]
    return proposal(YIELD, "upstreamLineage", {"upstreams": upstreams, **more})


def column_edge(upstream):
    ends = {"upstreams": [r.column(upstream, "id")], "downstreams": [r.column(YIELD, "id")]}
    return [{"upstreamType": "FIELD_SET", "downstreamType": "FIELD", **ends}]


def definition(**more):
    value = {
        "qualifiedName": "shelf",
        "valueType": "urn:li:dataType:datahub.string",
        "entityTypes": ["urn:li:entityType:datahub.dataset"],
    }
    return proposal(PROPERTY, "propertyDefinition", value | more)


def assignment():
    properties = [{"propertyUrn": PROPERTY, "values": [{"string": "top"}]}]
    return proposal(CRATES, "structuredProperties", {"properties": properties})


def job_info(urn):
    return proposal(urn, "dataJobInfo", {"name": "sum", "type": {"string": "COMMAND"}})


def run_relationships(**more):
    return proposal(RUN, "dataProcessInstanceRelationships", {"upstreamInstances": [], **more})


def outline(findings):
    """Return each finding's code with the codes that are folded under it."""
    return [(found["code"], [other["code"] for other in found.get("consequences", ())]) for found in findings]


@pytest.fixture
def check(gms_gate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(records, *flags, previous=None):
        (tmp_path / "new.json").write_text(json.dumps(records, indent=1))
        if previous:
            (tmp_path / "old.json").write_text(json.dumps(previous))
            flags = (*flags, "--previous", "old.json")
        return gms_gate("check", "new.json", *flags)

    return call


@pytest.fixture
def findings(check):
    return lambda records, *flags, **more: json.loads(check(records, "--json", *flags, **more).out)[
        "findings"
    ]


PAIRS = {
    "a second container": (moved_container(), "overwritten", ["browse-path-wrong"] * 3),
    "a refused browse path": (
        [status(), inside(CRATES, OLD), proposal(CRATES, "browsePathsV2", {"path": 1})],
        "wrong-type",
        ["browse-path-wrong"],
    ),
    "a refused definition": (
        [definition(version="1"), assignment()],
        "write-refused",
        ["property-undefined"],
    ),
    "an invalid URN": ([status(BAD), lineage(BAD)], "urn-invalid", ["urn-invalid"]),
    "a doubled prefix": (
        [status(DOUBLED), r.tags("urn:li:tag:pii")],
        "urn-prefixed-twice",
        ["urn-prefixed-twice"],
    ),
    "a misspelt required field": (
        [status(YIELD), proposal(CRATES, "globalTags", {"tagz": []})],
        "unknown-field",
        ["missing-field"],
    ),
    "a chain": (
        [status(), inside(CRATES, OLD), proposal(CRATES, "browsePathsV2", {"paths": []})],
        "unknown-field",
        ["browse-path-wrong", "missing-field"],
    ),
    "a second schema": (
        [r.schema("id"), r.schema("name"), lineage(CRATES, fineGrainedLineages=column_edge(CRATES))],
        "overwritten",
        ["column-not-in-schema"],
    ),
    "a misspelt table edge": (
        [r.schema("id"), lineage(dataset("CRATES"), fineGrainedLineages=column_edge(CRATES))],
        "near-miss-target",
        ["column-without-table-edge"],
    ),
    "a run that loses its parent": (
        [run_relationships(parentTemplate=JOB), run_relationships()],
        "overwritten",
        ["run-without-parent"],
    ),
}


@pytest.mark.parametrize("pair", PAIRS)
def test_consequences_are_folded_under_their_cause(findings, pair):
    records, cause, consequences = PAIRS[pair]
    assert outline(findings(records)) == [(cause, consequences)]


def test_a_path_that_fits_neither_container_is_a_finding_of_its_own(findings):
    records = [inside(INNER, OLD), browsed(INNER, "urn:li:container:third"), inside(INNER, NEW)]
    assert outline(findings(records)) == [("browse-path-wrong", []), ("overwritten", [])]


def test_the_jobs_of_a_renamed_flow_are_folded_under_it(findings):
    def release(flow):
        return [proposal(flow, "dataFlowInfo", {"name": "harvest"}), job_info(JOB.replace(FLOW, flow))]

    found = findings(release(FLOW.replace("harvest", "Harvest")), previous=release(FLOW))
    assert outline(found) == [("entity-renamed", ["entity-renamed"])]


def test_what_a_refused_record_leaves_behind_is_folded_under_it(findings):
    found = findings(
        [status(), proposal(CRATES, "globalTags", {"tags": 1})], previous=[status(), r.tags("a")]
    )
    assert outline(found) == [("wrong-type", ["aspect-left-behind"])]


def test_the_entity_of_a_dropped_column_is_folded_under_the_drop(findings):
    previous = [r.schema("id", "name"), r.tags("a", urn=r.column(CRATES, "name"))]
    assert outline(findings([r.schema("id")], previous=previous)) == [
        ("values-dropped", ["entity-left-behind"])
    ]


def test_an_allowed_cause_does_not_excuse_its_consequence(check):
    outcome = check(PAIRS["a misspelt required field"][0], "--allow", "unknown-field")
    assert outcome.status == 1
    assert "error[missing-field]" in outcome.out
    assert "next: This only follows from a finding of `unknown-field`." in outcome.out


def test_an_accepted_cause_does_not_excuse_a_new_consequence(check, findings):
    flags = "--strict", "--baseline", "baseline.json"
    assert check(moved_container(2), *flags, "--update-baseline").status == 0
    assert check(moved_container(2), *flags).status == 0
    assert outline(findings(moved_container(3), *flags)) == [("browse-path-wrong", [])]
    assert check(moved_container(3), *flags).status == 1


@pytest.mark.parametrize("form", ["full", "concise", "github", "sarif"])
def test_the_cause_says_how_many_follow_even_past_the_limit(check, form):
    out = check(moved_container(150), "--format", form).out
    assert "151 more findings of browse-path-wrong" in out
    assert out.count("browse-path-wrong") == 1


def test_the_python_api_folds_too():
    (cause,) = gate.check(moved_container(), isolated=True)
    assert [found.urn for found in cause.consequences] == [INNER, dataset(0), dataset(1)]


def test_one_mistake_in_many_records_is_one_block(check):
    records = [proposal(dataset(number), "status", {"removed": False, "x": 1}) for number in range(30)]
    lines = check([*records, proposal(CRATES, "status", {"removed": False, "y": 1})]).out.splitlines()
    headings = [line for line in lines if line.startswith("error[")]
    assert [heading[-3:] for heading in headings] == ["`x`", "`y`"]
    assert "      also  29 more like it, such as:" in lines
    assert [line.split()[-1] for line in lines if line.startswith("         -")] == list(
        map(dataset, (1, 2, 3))
    )


@pytest.mark.parametrize("form", ["full", "concise", "github"])
def test_an_allowed_code_is_only_counted(check, form):
    flags = "--allow", "overwritten", "--format", form
    records = [r.tags("a"), r.tags("b")]
    quiet = check(records, *flags).out
    assert "[overwritten]" not in quiet
    assert quiet.endswith("1 allowed\n")
    assert "allowed[overwritten]" in check(records, *flags, "--show-allowed").out


def test_json_keeps_what_is_allowed(findings):
    (found,) = findings([r.tags("a"), r.tags("b")], "--allow", "overwritten")
    assert found["allowed"]


def operation(kind):
    return proposal(
        CRATES, "operation", {"timestampMillis": 0, "lastUpdatedTimestamp": 0, "operationType": kind}
    )


CURES = {
    "Give the dataset a name": [status("urn:li:dataset:(urn:li:dataPlatform:s3,/,PROD)")],
    "as `%28`": [status(BAD)],
    "origin in capitals": [status(dataset("a", "prod"))],
    "a comma inside a name": [status(dataset("a,b"))],
    "every part of its key": [status("urn:li:dataset:(urn:li:dataPlatform:s3,a)")],
    "Shorten the entity's id": [status(dataset("a" * 600))],
    "Write the whole URN": [inside(CRATES, "sales")],
    "Correct the field's name": [proposal(CRATES, "status", {"remove": False})],
    "Correct the aspect's name": [status(), proposal(CRATES, "statuss", {"removed": False})],
    "without quotes": [status(), proposal(YIELD, "status", {"removed": "false"})],
    "as an array": [status(), proposal(CRATES, "globalTags", {"tags": {"tag": "urn:li:tag:a"}})],
    "yyyyMMddHHmmss": [definition(version="1")],
    "Define the property in DataHub first": [assignment()],
    "definitions in an ingestion of their own": [definition(), assignment()],
    "Merge the two writes": [r.tags("a"), r.tags("b")],
    "An entity has one container": moved_container(),
    "its own `timestampMillis`": [operation("INSERT"), operation("UPDATE")],
    "Begin the path with `/`": [r.patch("globalTags", r.add("tags", []))],
}


@pytest.mark.parametrize("cure", CURES)
def test_the_cure_fits_the_cause(findings, cure):
    assert cure in findings(CURES[cure])[0]["advice"]


@pytest.mark.parametrize("form", ["full", "github", "sarif"])
def test_each_format_with_advice_gives_the_cure(check, form):
    assert "Give the dataset a name" in check(CURES["Give the dataset a name"], "--format", form).out
