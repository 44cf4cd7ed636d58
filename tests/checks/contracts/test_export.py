import codecs
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from gate.checks.contracts.catalog import ContractCatalog
from gate.checks.contracts.export import export
from gate.checks.contracts.loading import bound_urns, load_contracts
from gate.checks.contracts.rules import check_contracts
from gate.checks.losses.analysis import analyse
from gate.model.client.document import parse
from gate.model.sdk.schema import load_schema
from tests.support.contracts import HEAD, NOW, OTHER, URN, field, owned, records, schema, tagged
from tests.support.sample import write_json

WRITTEN = f"""\
# yaml-language-server: $schema=odcs.json
---
{HEAD}contractCreatedTs: 2026-01-05T09:30:00Z
price: {{priceAmount: 9.50, priceCurrency: 'EUR'}}  # agreed in May
team:
- username: finance
  role: owner
schema:
- name: orders
  properties:
  # the key
  - name: id
    logicalType: integer
    physicalType: INT
    required: true  # always
    description: Ours, in {{ENV}}.
  # going soon
  - name: legacy
    businessName: Old code  # ask finance
  # money
  - name: amount
    logicalType: number
    physicalType: real
customProperties:
- property: datahubUrn
  value: urn:li:dataset:(urn:li:dataPlatform:postgres,shop.orders,{{ENV}})
"""
ID = field("id", "Number", "int", description="Theirs.")
LEGACY = field("legacy", "Null", "", nullable=True)
AMOUNT = field("amount", "Number", "REAL", nullable=True)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "contracts").mkdir()
    return folder


@pytest.fixture
def run_export(gms_gate, tmp_path, folder):
    def run(*fields, more=(), **aspects):
        aspects |= {"schemaMetadata": schema(*fields)} if fields else {}
        file = write_json(tmp_path / "metadata.json", [*records(**aspects), *more])
        return gms_gate("contracts", "export", file, "--out", folder, "--env", "PROD")

    return run


def contents(folder):
    return {file.name: (file.read_bytes(), file.stat().st_ino) for file in folder.iterdir()}


def assert_exports_faithfully(catalog, folder):
    export(catalog, folder, None, NOW)
    findings, checks = check_contracts(load_contracts(folder, None), catalog, NOW)
    assert [finding for finding in findings if finding.severity == "error"] == []
    before = contents(folder)
    assert {draft.state for draft in export(catalog, folder, None, NOW)} == {"unchanged"}
    assert contents(folder) == before
    return findings, checks


def test_a_new_contract(run_export, folder):
    fields = (ID | {"isPartOfKey": True}, field("lines", "Array", "array", nullable=True))
    sku = field("lines.no", tags=["pii"], description="Made in {ENV}: yes")
    run_export(*fields, sku, ownership=owned("corpGroup:finance")).assert_passed()
    assert (
        (folder / "postgres.shop.orders.prod.odcs.yaml").read_text()
        == f"""\
apiVersion: v3.1.0
kind: DataContract
id: postgres.shop.orders.prod
name: shop.orders
version: "1.0.0"
status: draft
customProperties:
  - property: datahubUrn
    value: {URN}
team:
  members:
    - username: finance
      role: owner
schema:
  - name: orders
    properties:
      - name: id
        logicalType: integer
        physicalType: int
        description: Theirs.
        required: true
        primaryKey: true
      - name: lines
        logicalType: array
        physicalType: array
        items:
          logicalType: object
          properties:
            - name: "no"
              logicalType: string
              physicalType: text
              description: "Made in \\x7BENV}}: yes"
              required: true
              classification: pii
"""
    )


def test_a_contract_that_holds_is_not_touched(run_export, folder):
    (folder / "ours.yml").write_text(WRITTEN.replace("id: orders", "id:    orders"))
    before = contents(folder)
    outcome = run_export(ID, LEGACY, AMOUNT, ownership=owned("corpGroup:finance"))
    assert outcome.status == 0
    assert outcome.text == f"unchanged  {folder}/ours.yml\n"
    assert contents(folder) == before


@pytest.mark.parametrize(("start", "newline"), [(b"", "\n"), (codecs.BOM_UTF8, "\r\n")])
def test_a_change_touches_only_its_own_line(run_export, folder, tmp_path, start, newline):
    text = f"{WRITTEN}---\n{HEAD.replace('orders', '   another')}".replace("\n", newline)
    (real := tmp_path / "real.yaml").write_bytes(start + text.encode())
    real.chmod(0o640)
    (folder / "ours.yml").symlink_to(real)
    run_export(ID | {"nullable": True}, LEGACY, AMOUNT).assert_passed()
    assert real.read_bytes() == start + text.replace("true  # always", "false # always").encode()
    assert real.stat().st_mode & 0o777 == 0o640
    assert [*contents(folder)] == ["ours.yml"]


def test_what_the_metadata_no_longer_shows_is_kept_as_a_comment(run_export, folder):
    (file := folder / "ours.yml").write_text(WRITTEN)
    outcome = run_export(ID, AMOUNT, field("note"), ownership=owned("corpuser:etl"))
    assert outcome.status == 0
    assert outcome.text == f"  updated  {file}\n"
    [merged] = load_contracts(folder, "PROD")
    assert [entry["name"] for entry in merged.objects[0]["properties"]] == ["id", "amount", "note"]
    assert merged.body["team"] == [{"username": "etl", "role": "owner"}]
    text = file.read_text()
    assert [
        line for line in WRITTEN.splitlines() if " ".join(line.split()) not in " ".join(text.split())
    ] == []


def test_and_so_is_a_classification_that_another_tag_replaces(run_export, folder):
    (file := folder / "ours.yml").write_text(WRITTEN.replace("real\n", "real\n    classification: secret\n"))
    run_export(ID, LEGACY, AMOUNT | {"globalTags": tagged("Gold")}).assert_passed()
    assert "    classification: Gold\n" in file.read_text()
    assert file.read_text().endswith("# amount:\n#   classification: secret\n")


def test_a_file_that_is_silent_on_columns_and_owners_takes_none_out(run_export, folder):
    (folder / "ours.yml").write_text(WRITTEN)
    outcome = run_export(status={"removed": False})
    assert outcome.status == 0
    assert (folder / "ours.yml").read_text() == WRITTEN
    assert "warning[contract-broken]: orders: `finance` is not an owner" in outcome.out


SHARED_COLUMNS = f"""{HEAD}schema:
  - name: orders
    properties: &columns [{{name: id}}]
    customProperties: [{{property: datahubUrn, value: "{URN}"}}]
  - name: archive
    properties: *columns
"""


@pytest.mark.fault("contract-invalid")
@pytest.mark.parametrize(("text", "words"), [(f"{HEAD}- [", "is not YAML"), (SHARED_COLUMNS, "anchors")])
def test_nothing_is_written_beside_a_file_that_cannot_be_merged(run_export, folder, text, words):
    (folder / "ours.yml").write_text(text)
    before = contents(folder)
    outcome = run_export(ID, more=records(OTHER, status={"removed": False}))
    outcome.assert_rejected("contract-invalid", 1)
    assert words in outcome.err
    assert contents(folder) == before


@pytest.mark.fault("contract-invalid")
def test_a_contract_too_large_to_read_again_is_not_written(run_export, folder, monkeypatch):
    monkeypatch.setattr("gate.checks.contracts.documents.MAX_BYTES", 1000)
    run_export(ID | {"description": "x" * 1000}).assert_rejected("contract-invalid", 1)
    assert contents(folder) == {}


@pytest.mark.fault("wrong-type")
def test_a_file_that_fails_its_checks_is_not_exported(run_export, folder):
    run_export(ID | {"nullable": "no"}).assert_rejected("wrong-type", 1)
    assert contents(folder) == {}


@pytest.mark.fault("machine-error")
def test_a_failed_write_leaves_the_old_file(run_export, folder, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (folder / "ours.yml").write_text(WRITTEN)
    before = contents(folder)
    monkeypatch.setattr("os.fsync", full)
    run_export(ID).assert_rejected("machine-error", 3)
    assert contents(folder) == before


def test_names_collide_with_no_file_and_stay_in_the_folder(folder):
    (ours := folder / "postgres.a-b.prod.odcs.yaml").write_text(HEAD)
    urns = [
        URN.replace("shop.orders", name) for name in ("a/b", "A/B", "a b", "../../x", "é" * 40, "y" * 400)
    ]
    export(ContractCatalog({(urn, "status"): {} for urn in urns}, {}), folder, None, NOW)
    assert ours.read_text() == HEAD
    assert len({name.lower() for name in contents(folder)}) == len(urns) + 1
    assert {urn for entry in load_contracts(folder, None) for urn in bound_urns(entry.body)} == set(urns)


_TEXT = st.text(max_size=6) | st.sampled_from(["{ENV}", "no", "1.0", "a: b #c", "2026-01-01", "x\n y\n", "~"])
_FIELDS = st.builds(
    field,
    st.lists(st.sampled_from(["a", "A", "b"]), min_size=1, max_size=3).map(".".join) | _TEXT.filter(bool),
    st.sampled_from(["String", "Number", "Record", "Array", "Map", "Union", "Null", "Bytes", "Time"]),
    _TEXT | st.sampled_from(["int", "double"]),
    st.lists(st.sampled_from(["pii", "a%2Cb", "Gold"]), max_size=2),
    nullable=st.booleans(),
    isPartOfKey=st.booleans(),
    description=_TEXT,
)
_SCHEMAS = st.lists(_FIELDS, min_size=1, max_size=6, unique_by=lambda entry: entry["fieldPath"])
_OWNERS = st.lists(st.sampled_from(["corpuser:a", "corpGroup:a", "corpuser:b%40c"]), unique=True)


def annotate(file):
    """Puts a comment above and beside every line."""
    lines = file.read_text(encoding="utf-8").splitlines()
    text = "".join(f"# above {n}.\n{line}  # beside {n}.\n" for n, line in enumerate(lines))
    file.write_text(text, encoding="utf-8")
    return [f"# {side} {n}." for side in ("above", "beside") for n in range(len(lines))]


@settings(max_examples=30, phases=[Phase.explicit, Phase.generate])  # shrinking takes minutes
@example([([ID | {"description": "\ue000ENV\ue000"}], [])])
@example([([ID, field("a", "Record"), field("a.b")], ["corpuser:a"]), ([field("a", "Record")], [])])
@given(st.lists(st.tuples(_SCHEMAS, _OWNERS), min_size=2, max_size=2))
def test_any_dataset_exported_over_any_other_passes_keeps_comments_and_then_rests(datasets):
    with tempfile.TemporaryDirectory() as folder:
        for fields, owners in datasets:
            comments = [comment for file in Path(folder).iterdir() for comment in annotate(file)]
            catalog = ContractCatalog(
                {(URN, "schemaMetadata"): schema(*fields), (URN, "ownership"): owned(*owners)}, {}
            )
            _, checks = assert_exports_faithfully(catalog, Path(folder))
            [text] = (file.read_text(encoding="utf-8") for file in Path(folder).iterdir())
            assert [comment for comment in comments if comment not in text] == []
            promised = {check.name.partition("/column/")[2] for check in checks}
            found = {catalog.datasets[URN].column(name).name for name in promised if name}
            assert found >= {entry["fieldPath"] for entry in fields}


@pytest.mark.parametrize("name", ["kafka", "iceberg-profile", "dbt-patch-lineage", "patch-complex", "looker"])
def test_real_connectors_output_meets_its_own_export_in_full(corpus, sdk, folder, name):
    data = (corpus / f"{name}.json").read_bytes()
    catalog = ContractCatalog.foreseen(analyse(parse(data, name), load_schema(sdk)).expected)
    findings, checks = assert_exports_faithfully(catalog, folder)
    assert findings == []
    assert {check.urn for check in checks} == catalog.datasets.keys()
    assert all(json.dumps(urn).encode() in data for urn in catalog.datasets)
