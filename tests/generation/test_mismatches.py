"""A mismatch with a profile names what was emitted in its place, and each cause once."""

import json
import sys
from collections import Counter

import pytest

from gate.generation.mismatches import VariantComparison
from gate.generation.replacements import describe_replacement, find_replacements
from gate.profile import ExpectedEntity, Variant
from tests.support.records import CRATES, FLOW, JOB, WEATHER, YIELD, dataset, job


def on_postgres(urn):
    return urn.replace("kafka", "postgres")


def compare(listed, emitted, **keys):
    comparison = VariantComparison(Variant("only", entities=listed, **keys))
    comparison.compare_entities(emitted)
    counts = Counter(name for entity in emitted.values() for name in entity.aspects)
    comparison.compare_counts(counts.total(), counts)
    return comparison.findings


def causes(findings):
    return [finding for finding in findings if not finding.follows]


def table(**values):
    return ExpectedEntity(["datasetProperties"], values={"datasetProperties": values})


def reader(*inputs):
    return ExpectedEntity(["dataJobInputOutput"], {"Consumes": list(inputs)})


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (dataset("a%28b%29"), dataset("a(b)"), "other escaping"),
        (dataset("a%2Cb"), dataset("a%252Cb"), "other escaping"),
        (dataset("Orders.Raw"), dataset("orders.raw"), "other letter case"),
        (CRATES, on_postgres(CRATES), "`postgres` for `kafka`"),
        (CRATES, dataset("crates", "DEV"), "`DEV` for `PROD`"),
        (CRATES, dataset("main.crates"), "`main.` added"),
        (dataset("main.crates"), CRATES, "`main.` left out"),
        (JOB, JOB.replace("harvest", "picking"), "`picking` for `harvest`"),
    ],
)
def test_a_replacement_is_found_among_others_and_described(old, new, words):
    others = [dataset("frost"), dataset("hail")]
    assert find_replacements([old, YIELD, WEATHER], [*others, new]) == {old: new}
    assert describe_replacement(old, new) == words


def test_an_entity_of_another_type_replaces_nothing():
    assert find_replacements([CRATES], [JOB, "no urn"]) == {}


@pytest.mark.parametrize("at_least", [False, True])
def test_a_replaced_entity_is_one_finding_with_the_edges_that_lead_to_it(at_least):
    new = on_postgres(CRATES)
    listed = {CRATES: table(), JOB: reader(CRATES)}
    [finding] = compare(listed, {new: table(), JOB: reader(new)}, at_least=at_least)
    assert (finding.expected, finding.observed) == (CRATES, new)


def test_a_replaced_flow_is_one_cause_for_its_jobs_and_their_values():
    def catalog(flow):
        info = ExpectedEntity(["dataJobInfo"], values={"dataJobInfo": {"flowUrn": flow}})
        return {flow: ExpectedEntity(["dataFlowInfo"]), JOB.replace(FLOW, flow): info}

    findings = compare(catalog(FLOW), catalog(FLOW.replace("harvest", "picking")))
    assert [(finding.urn, bool(finding.follows)) for finding in findings] == [(FLOW, False), (JOB, True)]


def test_a_replaced_entity_is_still_held_to_its_values():
    findings = compare({CRATES: table(name="a")}, {on_postgres(CRATES): table(name="b")})
    assert [finding.observed for finding in findings] == [on_postgres(CRATES), '"b"']


def test_one_change_to_many_urns_is_one_cause():
    listed = {dataset(f"table{number}"): table() for number in range(300)}
    findings = compare(listed, {on_postgres(urn): table() for urn in listed})
    assert [finding.observed for finding in findings] == [on_postgres(urn) for urn in sorted(listed)]
    assert len(causes(findings)) == 1


def test_two_changes_stay_two_causes():
    emitted = {on_postgres(CRATES): table(), YIELD: table(name="other")}
    assert len(causes(compare({CRATES: table(), YIELD: table(name="yield")}, emitted))) == 2


def test_without_one_clear_replacement_the_candidates_are_named():
    [finding] = compare({JOB: reader(CRATES)}, {JOB: reader(YIELD, WEATHER)}, at_least=True)
    assert finding.observed.startswith("absent; emitted but not in the profile: ")
    assert YIELD in finding.observed
    assert WEATHER in finding.observed


def test_a_dropped_aspect_is_the_cause_of_its_edges_and_counts():
    counts = {"dataJobInputOutput": 1}
    findings = compare({JOB: reader(CRATES)}, {JOB: ExpectedEntity([])}, proposals=1, counts=counts)
    assert len(findings) == 4
    assert [finding.message for finding in causes(findings)] == ["the aspects differ"]


def test_a_count_that_the_entities_do_not_explain_is_a_cause_of_its_own():
    listed = {CRATES: table(), YIELD: table()}
    findings = compare(listed, {CRATES: table()}, counts={"datasetProperties": 5})
    assert len(causes(findings)) == 2


@pytest.mark.fault("profile-mismatch")
def test_the_cure_that_a_replaced_edge_names_works(gms_gate, tmp_path, shared_transit):
    profile = tmp_path / "gms-gate.toml"
    copy = "import shutil, sys; shutil.copy('out.json', sys.argv[1])"
    profile.write_text(f"""
        schema_version = 1
        name = "copy"
        producer.command = {json.dumps([sys.executable, "-c", copy, "{output}"])}
        producer.inputs = ["out.json"]
        [variants.default]
        at_least = true
        [variants.default.entities."{JOB}"]
        aspects = ["dataJobInputOutput"]
        edges.Produces = ["{YIELD}"]
    """)
    (tmp_path / "out.json").write_text(json.dumps([job(outputs=[on_postgres(YIELD)])]))
    outcome = gms_gate("generate", "--profile", profile)
    [found] = outcome.assert_rejected("profile-mismatch", 1, "check")
    assert (found["expected"], found["observed"]) == (YIELD, on_postgres(YIELD))
    assert "`gms-gate init --update`" in outcome.text
    gms_gate("init", "--update", "--profile", profile).assert_passed()
    gms_gate("generate", "--profile", profile).assert_passed()
