import pytest

import gate
from tests.support import records as r
from tests.support.records import CRATES, FLOW, STAMP, proposal
from tests.support.sample import write_json


def codes(records, **options):
    return [finding.code for finding in gate.check(records, **options)]


USES_OF_A_DATASET = {
    "entity": lambda urn: [r.status(urn), r.tags("ripe", urn=urn), r.lineage(urn)],
    "snapshot": lambda urn: [r.snapshot(("common.Status", {"removed": False}), urn=urn)],
    "upstream": lambda urn: [r.lineage(urn, columns=[r.column_edge([r.column(urn, "kilos")], [])])],
    "patch": lambda urn: [
        r.patch("upstreamLineage", r.add(f"/upstreams/{urn}", {"dataset": urn, "type": "COPY"}))
    ],
    "columns": lambda urn: [r.tags("ripe", urn=r.column(urn, path)) for path in ("kilos", "grams")],
    "subject": lambda urn: [
        proposal("urn:li:query:q", "querySubjects", {"subjects": [{"entity": r.column(urn, "kilos")}]})
    ],
}


@pytest.mark.parametrize("records", USES_OF_A_DATASET.values(), ids=USES_OF_A_DATASET)
def test_an_unset_value_in_any_dataset_urn_is_one_warning(records):
    assert codes(records(r.dataset("farm.None.lots"))) == ["null-in-name"]
    assert codes(records(r.dataset("farm.west.lots"))) == []


@pytest.mark.parametrize("name", ["null.lots", "farm.undefined", "None"])
def test_each_word_for_an_unset_value(name):
    assert codes(r.status(r.dataset(name))) == ["null-in-name"]


@pytest.mark.parametrize("name", ["farm.null_counts", "Nonesuch.lots", "farm.none", "dev/null"])
def test_a_name_may_contain_such_a_word(name):
    assert codes(r.status(r.dataset(name))) == []


def test_a_column_may_be_called_null():
    assert codes(r.tags("ripe", urn=r.column(CRATES, "size.null"))) == []


def test_soft_deleting_the_misnamed_dataset_is_no_fault():
    assert codes(proposal(r.dataset("None.lots"), "status", {"removed": True})) == []


def owned_by(owner, **fields):
    return proposal(CRATES, "ownership", {"owners": [{"owner": owner, "type": "CUSTOM"} | fields]})


def with_term(urn):
    return proposal(CRATES, "glossaryTerms", {"terms": [{"urn": urn}], "auditStamp": STAMP})


TERM_INFO = {"name": "Late Crop", "definition": "", "termSource": "INTERNAL"}
TERM = proposal("urn:li:glossaryTerm:id1", "glossaryTermInfo", TERM_INFO)
GROUP_INFO = {"displayName": "Late Crop", "admins": [], "members": [], "groups": []}
NAMED = {
    "term": (TERM, with_term),
    "tag": (
        proposal("urn:li:tag:id1", "tagProperties", {"name": "Late Crop"}),
        lambda urn: r.patch("globalTags", r.add(f"/tags/{urn}", {"tag": urn})),
    ),
    "group": (proposal("urn:li:corpGroup:id1", "corpGroupInfo", GROUP_INFO), owned_by),
    "user": (
        proposal("urn:li:corpuser:id1", "corpUserInfo", {"active": True, "fullName": "Late Crop"}),
        owned_by,
    ),
    "dataset": (proposal(r.dataset("id1"), "datasetProperties", {"name": "Late Crop"}), r.lineage),
    "job": (
        proposal(
            f"urn:li:dataJob:({FLOW},id1)", "dataJobInfo", {"name": "Late Crop", "type": {"string": "SQL"}}
        ),
        lambda urn: r.job(inputDatajobs=[urn]),
    ),
}


@pytest.mark.parametrize(("definition", "refer_to"), NAMED.values(), ids=NAMED)
def test_any_entity_referred_to_by_its_name(definition, refer_to):
    urn = definition["entityUrn"]
    (finding,) = gate.check([definition, refer_to(urn.replace("id1", "Late Crop"))])
    assert finding.code == "name-used-as-id"
    assert finding.advice.startswith(f"Refer to {urn}:")
    assert codes([definition, refer_to(urn)]) == []
    assert codes([definition, refer_to(urn.replace("id1", "Early Crop"))]) == []


@pytest.mark.parametrize("spelling", ["Late%20Crop", "Late+Crop"])
def test_the_name_may_be_escaped_and_the_entity_preloaded(tmp_path, spelling):
    stored = write_json(tmp_path / "terms.json", [TERM])
    assert codes(with_term(f"urn:li:glossaryTerm:{spelling}"), preload=[stored]) == ["name-used-as-id"]


def test_a_bare_key_does_not_define_a_term_and_a_definition_does():
    urn = "urn:li:glossaryTerm:Late Crop"
    key = proposal(urn, "glossaryTermKey", {"name": "Late Crop"})
    assert codes([TERM, key, with_term(urn)]) == ["name-used-as-id"]
    assert codes([TERM, proposal(urn, "glossaryTermInfo", TERM_INFO), with_term(urn)]) == []


def test_a_built_in_ownership_type_referred_to_by_its_name():
    record = owned_by("urn:li:corpuser:picker", typeUrn="urn:li:ownershipType:Technical Owner")
    assert codes(record) == ["name-used-as-id"]


def test_a_namesake_of_another_type_or_environment_or_a_deleted_one_is_not_meant():
    assert codes([TERM, r.tags("Late Crop")]) == []
    assert codes([NAMED["dataset"][0], r.lineage(r.dataset("Late Crop", "DEV"))]) == []
    deleted = proposal(TERM["entityUrn"], "status", {"removed": True})
    assert codes([TERM, deleted, with_term("urn:li:glossaryTerm:Late Crop")]) == []
