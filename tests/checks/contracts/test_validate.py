import codecs
import copy
import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft201909Validator

from gate.checks.contracts import standard
from gate.checks.contracts.documents import read_documents
from gate.checks.contracts.loading import bound_urns, load_contracts, parse_file
from gate.findings import GateError
from tests.support.contracts import HEAD, URN, contract

ORDERS = f"""{HEAD}contractCreatedTs: 2026-01-05T09:30:00Z
team:
  members:
    - username: zoë@example.com
      role: owner
      dateIn: 2025-02-01
schema:
  - name: orders
    properties:
      - name: order_id
        required: true
    quality:
      - type: library
        metric: rowCount
        mustBeGreaterOrEqualTo: 1000
"""
TABLE = f"{HEAD}schema:\n  - name: t\n"
COLUMN = f"{TABLE}    properties:\n      - name: c\n"
BOMB = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 10)}]\n" for n in range(12))
STAIRS = "".join(f"a{n}: &a{n} {'[' * 20}{f'*a{n - 1}' if n else ''}{']' * 20}\n" for n in range(9))


def problems(text, env=None):
    data = text if isinstance(text, bytes) else text.encode()
    return [(finding.line, finding.message) for finding in parse_file(Path("c.yaml"), data, env).findings]


def test_the_schema_is_that_of_3_1_0():
    assert standard.load_json_schema()["properties"]["apiVersion"]["enum"][0] == "v3.1.0"


@pytest.mark.fault("contract-invalid")
def test_a_bad_file_is_named_with_its_line_and_the_batch_goes_on(gms_gate, tmp_path):
    (tmp_path / "b.odcs.yaml").write_text(ORDERS, encoding="utf-8")
    gms_gate("contracts", "validate", tmp_path).assert_passed()

    (tmp_path / "a.yml").write_text(ORDERS.replace("metric:", "rule:"), encoding="utf-8")
    outcome = gms_gate("contracts", "validate", tmp_path)
    outcome.assert_rejected("contract-invalid", 1)
    assert outcome.out.splitlines() == [
        "error[contract-invalid]: `rule` is now `metric` in ODCS 3.1.0",
        f"      file  {tmp_path}/a.yml:19",
        "next: Correct the contract against ODCS 3.1.0.",
        f"FAIL  {tmp_path}/a.yml: 1 error",
        f"  ok  {tmp_path}/b.odcs.yaml: orders",
        "1 of 2 files valid",
    ]


def test_a_published_contract_has_just_its_one_fault():
    file = os.environ.get("GMS_GATE_ODCS_EXAMPLE")
    if not file:
        pytest.skip("GMS_GATE_ODCS_EXAMPLE does not name the contract, which is not ours to ship")
    example = Path(file).read_text(encoding="utf-8")
    assert problems(example) == [(33, "`rule` is now `metric` in ODCS 3.1.0")]
    assert problems(example.replace("rule:", "metric:")) == []


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + ORDERS.encode(),
        ORDERS.replace("\n", "\r\n").encode(),
        ORDERS.replace("\n", "\r").encode(),
        ORDERS.rstrip().encode(),
        f"%YAML 1.2\n---\n{ORDERS}...\n".encode(),
        f"# about\n---\n{ORDERS}---\n".encode(),
    ],
    ids=["bom", "crlf", "cr", "no-final-newline", "directive", "empty-document"],
)
def test_a_file_means_the_same_however_it_was_saved(saved):
    [clean], file = read_documents(ORDERS, ""), parse_file(Path("c.yaml"), saved, None)
    assert file.findings == []
    assert [parsed.body for parsed in file.contracts] == [clean]
    assert clean["team"]["members"][0]["dateIn"] == "2025-02-01"


FAULTS = {
    "unquoted-version": (
        HEAD.replace("1.0.0", "1.0"),
        4,
        "`version` must be text, not 1.0; put it in quotes",
    ),
    "no-status": (HEAD.replace("status: active\n", ""), 1, "the contract has no `status`"),
    "typo": (f"{COLUMN}        requird: true\n", 10, "no key of ODCS 3.1.0; did you mean `required`?"),
    "top-typo": (f"{HEAD}shema: []\n", 6, "`shema` is no key of ODCS 3.1.0; did you mean `schema`?"),
    "yes": (
        f"{COLUMN}        required: yes\n",
        10,
        'properties[0].required` must be true or false, not "yes"',
    ),
    "enum": (f"{COLUMN}        logicalType: text\n", 10, "must be one of string, date,"),
    "children": (
        f"{COLUMN}        logicalType: string\n        items: {{}}\n",
        11,
        "does not go with the type",
    ),
    "option": (
        f"{COLUMN}        logicalTypeOptions: {{minLength: 1}}\n",
        10,
        "no option of this `logicalType`",
    ),
    "deep": (f"{COLUMN}        items:\n          properties:\n            - id: x\n", 12, "has no `name`"),
    "member": (f"{HEAD}team:\n  - role: owner\n", 7, "`team[0]` has no `username`"),
    "team": (f"{HEAD}team: finance\n", 6, "`team` has none of the forms"),
    "rule-alone": (f"{TABLE}    quality:\n      - rule: rowCount\n", 9, "`rule` is now `metric`"),
    "no-operator": (f"{TABLE}    quality:\n      - metric: rowCount\n", 9, "exactly one comparison"),
    "operand": (f"{TABLE}    quality:\n      - {{metric: rowCount, mustBeLessThan: x}}\n", 9, "be a number"),
    "server": (f"{HEAD}servers:\n  - {{server: s, type: kafka}}\n", 7, "`servers[0]` has no `host`"),
    "binding": (f"{HEAD}customProperties:\n  - property: datahubUrn\n    value: t\n", 8, "a dataset's URN"),
    "twice": (f"{HEAD}id: again\n", 6, "the key `id` is already on line 3"),
    "tab": (f"{HEAD}team:\n\tname: x\n", 7, "found character '\\t' that cannot start any token"),
    "inner-tab": (f"{HEAD}name:\tx\n", 6, "found character '\\t' that cannot start any token"),
    "pasted": (HEAD.replace("id: ", "id:\xa0"), 4, "could not find expected ':'"),
    "fence": (f"```yaml\n{HEAD}```\n", 1, "found character '`' that cannot start any token"),
    "control": (f"{HEAD}name: a\x1b[2J\n", 6, "U+001B"),
    "tag": (f"{HEAD}name: !!python/name:os.getcwd\n", 6, "the tag `!!python/name:os.getcwd`"),
    "nan": (f"{HEAD}price: {{priceAmount: .nan}}\n", 6, "no value that JSON can hold"),
    "template": (f"{HEAD}name: {{{{ name }}}}\n", 6, "a key must be text"),
    "loop": (f"{HEAD}tags: &a [*a]\n", 6, "contains itself"),
    "bomb": (BOMB, 5, "aliases expand past the limit of 2,000,000 bytes"),
    "stairs": (STAIRS, 5, "nest more than 100 deep"),
    "abyss": ("- " * 3000, None, "nest more than 100 deep"),
    "other-yaml": ("site_name: docs\n", 1, "this is no ODCS contract"),
    "second-document": (f"{HEAD}---\n{HEAD}name: 7\n", 12, "`name` must be text"),
    "empty": ("# nothing\n", None, "the file is empty"),
    "utf-16": (HEAD.encode("utf-16"), None, "not UTF-8: line 1"),
    "latin-1": (ORDERS.encode("latin-1"), None, "line 9 holds the byte 0xeb"),
}


@pytest.mark.parametrize(("text", "line", "words"), FAULTS.values(), ids=FAULTS)
def test_one_fault_gets_one_message(text, line, words):
    [found] = problems(text)
    assert found[0] == line
    assert words in found[1]


def test_anchors_and_merges_are_followed():
    text = (
        f"{TABLE}    properties:\n      - &key {{name: a, required: true}}\n      - {{<<: *key, name: b}}\n"
    )
    assert read_documents(text, "")[0]["schema"][0]["properties"][1] == {"name": "b", "required": True}


def test_deep_nesting_costs_the_validator_no_more_than_width():
    column = {"name": "leaf", "required": "no"}
    for _ in range(40):  # the validator alone would take 3**40 steps
        column = {"name": "level", "logicalType": "object", "properties": [column]}
    [(_, message)] = problems(json.dumps(contract(column)))
    assert message.endswith('.required` must be true or false, not "no"')


def _places(value, at=()):
    yield at
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _places(value[key], (*at, key))


RICH = contract(
    {"name": "a", "logicalType": "array", "items": {"logicalType": "object", "properties": [{"name": "b"}]}},
    {"name": "c", "logicalType": "string", "quality": [{"metric": "nullValues", "mustBe": 0}]},
    table={"quality": [{"type": "sql", "query": "q", "mustBeBetween": [1, 2]}]},
    team={"members": [{"username": "u"}]},
    slaProperties=[{"property": "latency", "value": 1}],
)
KEYS = ["name", "properties", "items", "quality", "logicalType", "rule", "metric", "type", "mustBe", "other"]
VALUES = [None, 1, "object", "array", "sql", "rowCount", [], {}, [{}], [{"name": "n"}], {"name": "n"}]


@given(st.sampled_from(list(_places(RICH))[1:]), st.sampled_from(KEYS), st.sampled_from(VALUES))
def test_validating_in_parts_agrees_with_the_whole_schema(place, key, value):
    parent = body = copy.deepcopy(RICH)
    for step in place[:-1]:
        parent = parent[step]
    if isinstance(parent[place[-1]], dict):
        parent[place[-1]][key] = value
    else:
        parent[place[-1]] = value
    [document] = read_documents(json.dumps(body), "")
    assert (standard.find_problems(document) == []) == Draft201909Validator(
        standard.load_json_schema()
    ).is_valid(body)


@given(st.text(min_size=1) | st.sampled_from(["x\nstatus: retired", "a: b", '" #', "*a", "1", "{ENV}"]))
def test_the_environment_is_data(env):
    text = "a: {ENV}\nb: [x-{ENV}, '{ENV}']\nc: {ENV}_raw # {ENV}\n"
    assert read_documents(text, env) == [{"a": env, "b": [f"x-{env}", env], "c": f"{env}_raw"}]


def test_a_run_needs_the_environment_and_validation_does_not(gms_gate, tmp_path):
    (tmp_path / "c.yaml").write_text(json.dumps(contract()).replace("PROD", "{ENV}"))
    gms_gate("contracts", "validate", tmp_path).assert_passed()
    assert bound_urns(load_contracts(tmp_path, "PROD")[0].body) == [URN]
    with pytest.raises(GateError, match="--env NAME"):
        load_contracts(tmp_path, None)


def test_every_problem_of_every_file_is_reported(tmp_path):
    (tmp_path / "big.yaml").write_text(HEAD.ljust(2_000_001, "#"))
    (tmp_path / "dangling.yaml").symlink_to("nowhere")
    (tmp_path / "first.yaml").write_text(HEAD.ljust(2_000_000, "#"))
    os.mkfifo(tmp_path / "pipe.yaml")
    (tmp_path / "second.yaml").write_text(HEAD)
    with pytest.raises(GateError) as caught:
        load_contracts(tmp_path, None)
    assert {Path(finding.file).stem: finding.message for finding in caught.value.findings} == {
        "big": "the file is larger than the limit of 2,000,000 bytes",
        "dangling": "this is not a regular file, or a link to one",
        "pipe": "this is not a regular file, or a link to one",
        "second": f"{tmp_path}/first.yaml:1 has the same `id` and `version`."
        " ODCS allows that, but the gate cannot tell the two apart when it applies them",
    }


@pytest.mark.fault("contract-repeated")
def test_a_repeated_id_is_valid_but_cannot_be_gated(gms_gate, saved):
    saved(HEAD, "contracts/first.yaml")
    saved(HEAD, "contracts/second.yaml")
    validated = gms_gate("contracts", "validate", "contracts")
    assert validated.status == 0
    assert "warning[contract-repeated]" in validated.text
    assert "2 of 2 files valid" in validated.text
    gated = gms_gate("rehearse", "--file", saved("[]"), "--contracts", "contracts")
    gated.assert_rejected("contract-repeated", 1)


def test_which_files_are_contracts(tmp_path):
    names = ["a.yml", "b.YAML", "deep/c.odcs.yaml", "README.md", "._a.yml", ".github/ci.yml", "a.yml~"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(HEAD.replace("orders", name))
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    assert [loaded.id for loaded in load_contracts(tmp_path, None)] == names[:3]


@pytest.mark.fault("usage")
@pytest.mark.parametrize(("name", "words"), [("", "holds no contract"), ("absent", "No such file")])
def test_no_contract_is_no_pass(gms_gate, tmp_path, name, words):
    outcome = gms_gate("contracts", "validate", tmp_path / name)
    outcome.assert_rejected("usage", 2)
    assert words in outcome.err


@pytest.mark.parametrize("written", ["dateOut: 12/31/2030", "dateIn: 31.01.2020", "dateIn: 2026-13-01"])
def test_a_date_that_cannot_be_read_excuses_no_owner(written):
    [(line, message)] = problems(f"{HEAD}team:\n- username: a\n  role: owner\n  {written}\n")
    assert line == 9
    assert "must be a date like 2026-03-01" in message
    assert problems(f"{HEAD}team:\n- username: a\n  role: reader\n  {written}\n") == []
