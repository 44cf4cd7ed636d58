"""Ordinary inputs on which a careless gate says yes, each beside a control."""

import json
import sys

import pytest

import gate
from tests.support.faulty import route
from tests.support.records import proposal
from tests.support.sample import write_json

ORDERS = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.orders,PROD)"
NAME = proposal(ORDERS, "datasetProperties", {"name": "orders"})
REMOVED = proposal(ORDERS, "status", {"removed": True})
TAG = proposal("urn:li:tag:pii", "tagKey", {"name": "pii"})
OWNED = proposal(ORDERS, "ownership", {"owners": [{"owner": "urn:li:corpuser:finance", "type": "DATAOWNER"}]})
CONDITIONAL = {"headers": {"If-Unmodified-Since": "2999-01-01T00:00:00Z"}}

CONTRACT = f"""apiVersion: v3.1.0
kind: DataContract
id: orders
version: 1.0.0
status: active
customProperties:
  - property: datahubUrn
    value: {ORDERS}
"""
TEAM = "team:\n  members:\n    - username: finance\n      role: owner\n"
ROWS = "schema:\n  - name: orders\n    quality:\n      - metric: rowCount\n        mustBeGreaterThan: 10\n"


@pytest.fixture
def saved(tmp_path):
    return lambda name, *records: write_json(tmp_path / f"{name}.json", records)


@pytest.fixture
def contracts(tmp_path):
    def folder(extra=""):
        (tmp_path / "contracts").mkdir()
        (tmp_path / "contracts/orders.yaml").write_text(CONTRACT + extra)
        return tmp_path / "contracts"

    return folder


def losing(aspect):
    def spoil(server):
        honest = server.consume
        server.consume = lambda batch: honest([each for each in batch if each.aspect != aspect])

    return spoil


@pytest.mark.fault("aspect-missing")
def test_control_a_lost_ordinary_aspect_fails(gms_gate, faulty_server, saved):
    faulty_server(losing("datasetProperties"))
    gms_gate("rehearse", "--file", saved("f", NAME, TAG)).assert_rejected("aspect-missing", 1, "aspects")


@pytest.mark.fault("aspect-missing")
def test_a_lost_entity_that_has_only_a_key(gms_gate, faulty_server, saved):
    faulty_server(losing("tagKey"))
    outcome = gms_gate("rehearse", "--file", saved("f", NAME, TAG))
    [finding] = outcome.assert_rejected("aspect-missing", 1, "aspects")
    assert finding["urn"] == "urn:li:tag:pii"
    assert finding["aspect"] == "tagKey"


@pytest.mark.fault("aspect-missing")
def test_a_lost_key_among_many_that_are_read_in_batches(gms_gate, faulty_server, saved):
    def spoil(server):
        honest = server.consume
        server.consume = lambda batch: honest([each for each in batch if each.urn != "urn:li:tag:7"])

    faulty_server(spoil)
    keys = [proposal(f"urn:li:tag:{number}", "tagKey", {"name": str(number)}) for number in range(250)]
    outcome = gms_gate("rehearse", "--file", saved("f", *keys))
    [finding] = outcome.assert_rejected("aspect-missing", 1, "aspects")
    assert finding["urn"] == "urn:li:tag:7"


@pytest.mark.fault("aspect-missing")
def test_a_server_that_stores_nothing(gms_gate, faulty_server, saved):
    faulty_server(losing("tagKey"))
    outcome = gms_gate("rehearse", "--strict", "--file", saved("f", TAG))
    outcome.assert_rejected("aspect-missing", 1, "aspects")


@pytest.mark.fault("aspect-missing")
def test_a_key_that_the_honest_server_drops(gms_gate, saved):
    overlong = proposal("urn:li:tag:" + "x" * 600, "tagKey", {"name": "x" * 600})
    outcome = gms_gate("rehearse", "--allow", "urn-invalid", "--file", saved("f", NAME, overlong))
    outcome.assert_rejected("aspect-missing", 1, "aspects")


@pytest.mark.fault("contract-broken")
def test_control_a_contract_on_a_dataset_that_the_subject_removes(gms_gate, saved, contracts):
    outcome = gms_gate(
        "rehearse", "--file", saved("f", NAME, REMOVED), "--contracts", contracts(), "--strict"
    )
    outcome.assert_rejected("contract-broken", 1, "contracts")


@pytest.mark.fault("contract-broken")
def test_a_contract_on_a_dataset_that_people_removed(gms_gate, saved, contracts):
    upgrade = "--previous", saved("old", NAME), "--edits", saved("edits", REMOVED)
    outcome = gms_gate(
        "rehearse", "--file", saved("f", NAME), *upgrade, "--contracts", contracts(), "--strict"
    )
    outcome.assert_rejected("contract-broken", 1, "contracts")


@pytest.mark.fault("contract-broken")
def test_a_contract_sees_a_write_that_the_read_back_leaves_out(gms_gate, saved, contracts):
    file = saved("f", NAME, REMOVED | CONDITIONAL)
    outcome = gms_gate("rehearse", "--file", file, "--allow", "unverifiable", "--contracts", contracts())
    outcome.assert_rejected("contract-broken", 1, "contracts")


def test_a_contract_whose_owner_was_preloaded(gms_gate, saved, contracts):
    preload = "--preload", saved("owners", OWNED)
    gms_gate("rehearse", "--file", saved("f", NAME), *preload, "--contracts", contracts(TEAM)).assert_passed()


@pytest.mark.fault("contract-broken")
def test_a_contract_is_measured_by_a_preloaded_point(gms_gate, saved, contracts):
    profile = proposal(ORDERS, "datasetProfile", {"timestampMillis": 1_700_000_000_000, "rowCount": 3})
    preload = "--preload", saved("profile", profile)
    outcome = gms_gate("rehearse", "--file", saved("f", NAME), *preload, "--contracts", contracts(ROWS))
    outcome.assert_rejected("contract-broken", 1, "contracts")


@pytest.mark.fault("contract-unbound")
def test_a_contract_on_a_dataset_that_only_the_previous_release_wrote(gms_gate, saved, contracts):
    previous = "--previous", saved("old", NAME, TAG)
    waiver = "--allow", "entity-left-behind"
    outcome = gms_gate("rehearse", "--file", saved("f", TAG), *previous, *waiver, "--contracts", contracts())
    outcome.assert_rejected("contract-unbound", 1, "contracts")


def test_a_previous_release_that_is_no_metadata(gms_gate, saved, tmp_path):
    other = write_json(tmp_path / "package.json", {"name": "web", "version": "1.0.0"})
    outcome = gms_gate("rehearse", "--file", saved("f", NAME), "--previous", other, "--strict")
    assert outcome.status == 2, outcome.text


@pytest.fixture
def second_generation(tmp_path):
    """Makes the profile of a producer that runs these lines in its second generation only."""

    def profile(*lines, volatile="systemMetadata"):
        script = [
            "import json, os, sys",
            f"records = [{NAME!r}]",
            "if os.environ['PYTHONHASHSEED'] == '2':",
            *(f"    {line}" for line in lines),
            "json.dump(records, open(sys.argv[1], 'w'))",
        ]
        (tmp_path / "export.py").write_text("\n".join(script))
        (tmp_path / "p.toml").write_text(
            f'schema_version = 1\nname = "p"\n[producer]\ninputs = ["export.py"]\nvolatile = ["{volatile}"]\n'
            f'command = [{json.dumps(sys.executable)}, "export.py", "{{output}}"]\n'
        )
        return tmp_path / "p.toml"

    return profile


@pytest.mark.fault("wrong-type")
@pytest.mark.fault("unknown-field")
def test_a_second_generation_that_is_broken(gms_gate, second_generation):
    profile = second_generation(
        f"records.append({proposal(ORDERS, 'status', {'removed': 'no'})!r})",
        "records[0]['aspect']['json']['descripton'] = 'lost'",
    )
    outcome = gms_gate("rehearse", "--profile", profile, "--strict")
    outcome.assert_rejected("wrong-type", 1, "check")
    [finding] = outcome.assert_rejected("unknown-field", 1, "check")
    assert finding["message"].startswith("in the second run only")


@pytest.mark.fault("time-in-seconds")
def test_a_volatile_path_excuses_a_difference_but_not_a_fault(gms_gate, second_generation):
    line = "records[0]['aspect']['json']['created'] = {'time': 1_700_000_000}"
    profile = second_generation(line, volatile="datasetProperties.created")
    gms_gate("generate", "--profile", profile, "--strict").assert_rejected("time-in-seconds", 1, "check")


@pytest.mark.fault("aspect-emptied")
def test_a_second_generation_that_empties_what_the_previous_release_stated(
    gms_gate, second_generation, saved
):
    line = "records[0]['aspect']['json']['name'] = ''"
    profile = second_generation(line, volatile="datasetProperties.name")
    outcome = gms_gate("rehearse", "--profile", profile, "--previous", saved("old", NAME))
    [finding] = outcome.assert_rejected("aspect-emptied", 1, "upgrade")
    assert finding["message"].startswith("in the second run only")


def test_a_second_generation_that_only_changes_a_volatile_value(gms_gate, second_generation, saved):
    profile = second_generation(
        "records[0]['aspect']['json']['name'] = 'x'", volatile="datasetProperties.name"
    )
    gms_gate("rehearse", "--profile", profile, "--previous", saved("old", NAME)).assert_passed()


@pytest.mark.fault("nothing-verified")
def test_a_run_that_reads_nothing_back(gms_gate, saved):
    outcome = gms_gate("rehearse", "--file", saved("f", NAME | CONDITIONAL), "--allow", "unverifiable")
    outcome.assert_rejected("nothing-verified", 1, "check")


def test_an_empty_list_of_wheels(tmp_path):
    with pytest.raises(gate.GateFailed) as failure:
        gate.run_gate("generate", wheel=list(tmp_path.glob("*.whl")), evidence=tmp_path / "e")
    assert failure.value.exit_status == 2


@pytest.mark.fault("server-down")
def test_an_answer_after_an_exact_deadline(rehearse, faulty_server):
    def spoil(server):
        delays = [4]

        def once_late(request, response):
            if delays:
                server.stopping.wait(delays.pop())
            return response

        server.answer(route("/entitiesV2"), once_late)

    faulty_server(spoil)
    rehearse(deadlines="[deadlines]\naspects = 1").assert_rejected("server-down", 3, "aspects")
