"""Several files, a chain of ingestions, the limit on findings, and a push."""

import pytest

from gate.checks.losses.analysis import analyse, analyse_previous_release, analyse_push
from gate.checks.losses.ingestion import empty_server
from gate.findings import Code
from gate.model.client.document import parse
from gate.model.client.sending import send
from tests.support import records as r
from tests.support.records import CRATES, WEATHER, YIELD, codes, document, proposal, status, tag_list, tags

MISTYPED = proposal(WEATHER, "datasetProperties", {"name": 1}, "UPDATE")


def named(name, *records):
    return parse(r.file_bytes(records), name)


def test_a_finding_of_several_files_is_placed_in_its_own(schema):
    files = named("a.json", status(), tags("a")), named("b.json", status(YIELD), tags("b"), MISTYPED, [])
    overwritten, refused, unread = analyse(files, schema).findings
    assert [(f.file, f.record, f.line) for f in (overwritten, refused, unread)] == [
        ("b.json", 1, 3),
        ("b.json", 2, 4),
        ("b.json", 3, 5),
    ]
    assert "record 1 of b.json replaces the aspect of record 1 of a.json" in overwritten.message
    assert refused.message.endswith("2 other records (0-1)")


def test_an_empty_file_among_others_is_named(schema):
    (finding,) = analyse([named("a.json", status()), named("b.json")], schema).findings
    assert (finding.code, finding.file) == (Code.NO_RECORDS, "b.json")


def test_findings_past_the_limit_are_counted_and_not_built(schema, monkeypatch):
    built = []
    monkeypatch.setattr(
        "gate.checks.losses.lost_values.Loss.to_finding",
        lambda *_: built.append(1) or Code.OVERWRITTEN.finding(""),
    )
    records = [*map(tags, range(11)), *[MISTYPED] * 7, *[[]] * 5]
    analysis = analyse(document(records), schema, limit=2)
    assert sorted(codes(analysis)) == ["overwritten"] * 2 + ["record-invalid"] * 2 + ["wrong-type"] * 2
    omitted = {str(code): count for (code, _), count in analysis.omitted.items()}
    assert omitted == {"overwritten": 8, "record-invalid": 3, "wrong-type": 5}
    assert len(built) == 2


def test_one_bad_urn_is_one_finding(analysed):
    bad = r.dataset("a(b)")
    (finding,) = analysed(status(), status(bad), tags("a", urn=bad), r.schema("a", urn=bad)).findings
    assert (finding.code, finding.record) == (Code.URN_INVALID, 1)
    assert "2 later records" in finding.message


def test_a_later_ingestion_leaves_the_earlier_catalog_as_it_was(schema):
    first = analyse(document([tags("a"), r.lineage(CRATES), r.point(rowCount=1)]), schema)
    second = analyse(document([tags("b")]), schema, after=first)
    assert [analysis.catalog.value(CRATES, "globalTags") for analysis in (first, second)] == [
        tag_list("a"),
        tag_list("b"),
    ]
    writer = second.catalog.row(YIELD, "upstreamLineage").writer
    assert writer in first.proposals
    assert writer not in second.proposals
    assert second.findings == []

    untouched = second.untouched
    assert [*untouched.aspects] == [(YIELD, "upstreamLineage")]
    assert [*untouched.series] == [(CRATES, "datasetProfile")]
    assert untouched.edges[YIELD, "DownstreamOf"].targets == {CRATES}
    assert untouched.aspects[YIELD, "upstreamLineage"].replay_sign is None


def test_a_write_that_only_what_is_stored_refuses_is_an_error(schema):
    retyped = document([r.definition(valueType="urn:li:dataType:datahub.number")])
    assert analyse(retyped, schema).findings == []
    (finding,) = analyse(retyped, schema, after=analyse(document([r.definition()]), schema)).findings
    assert (finding.code, finding.severity) == (Code.WRITE_REFUSED, "error")


def test_a_write_that_only_its_replay_refuses_is_an_error(analysed):
    narrow, wide = (r.definition(cardinality=kind) for kind in ("SINGLE", "MULTIPLE"))
    refusal = analysed(narrow, *[status()] * 100, wide).findings[0]
    assert (refusal.code, refusal.severity, refusal.record) == (Code.WRITE_REFUSED, "error", 0)
    assert refusal.message.startswith("when the file is ingested again")


def test_a_creation_warns_of_the_writes_that_its_replay_takes_along(analysed):
    analysis = analysed(tags("a", change="UPDATE"), tags("a", "b", change="CREATE_ENTITY"))
    (finding,) = analysis.findings
    assert finding.severity == "warning"
    assert finding.record == 1
    assert finding.message.endswith("1 other record (0)")
    assert analysis.expected.aspects[CRATES, "globalTags"].replay_sign is None


def test_a_final_result_leaves_no_sign_of_its_replay(analysed):
    result = proposal(
        "urn:li:dataHubExecutionRequest:a", "dataHubExecutionRequestResult", {"status": "SUCCESS"}
    )
    analysis = analysed(result)
    assert analysis.findings == []
    assert [aspect.replay_sign for aspect in analysis.expected.aspects.values()] == [None]


def test_the_first_records_to_be_lost_are_the_culprits(analysed):
    first_request = [status(r.dataset(f"d{number}")) for number in range(98)]
    forwarded = proposal(CRATES, "datasetProperties", {"colour": "red"}, change="UPDATE")
    analysis = analysed([], *first_request, status(r.dataset("a(b)")), forwarded, MISTYPED, status())
    assert analysis.find_lost_records() == {0, 99, 101}


def test_a_write_that_timing_decides_is_lost_only_once_no_other_is(analysed):
    late = [*[status()] * 100, tags("a", change="CREATE_ENTITY")]
    assert analysed(*late, MISTYPED).find_lost_records() == {101}
    assert analysed(*late).find_lost_records() == {100}


def test_a_previous_release_leaves_only_what_the_server_would_take(schema):
    too_long, value = status(f"urn:li:tag:{'a' * 500}"), r.assignment({"string": "a"})
    stored = analyse_previous_release([document([too_long, value, r.definition(), status()])], schema, None)
    assert [[write.aspect for write in file.proposals] for file in stored] == [
        ["propertyDefinition", "status"],
        ["structuredProperties"],
    ]
    assert codes(analyse(document([too_long, value]), schema, after=stored[-1])) == ["urn-invalid"]


@pytest.fixture
def pushed(schema):
    """Each record is a synchronous write, and a URN a hard delete. `after_read` numbers writes."""

    def call(*steps, after_read=()):
        server, proposals, faults = empty_server(schema), [], []
        for step in steps:
            if isinstance(step, str):
                server.delete(step)
            else:
                (write,) = send(document([step]), schema).proposals
                write.record = len(proposals)
                proposals.append(write)
                faults += server.write([write]).faults + server.index()
        found = analyse_push(
            proposals, faults, server, after_read=[proposals[number] for number in after_read]
        )
        return [(str(finding.code), finding.record) for finding in found]

    return call


def test_a_push_overwrites_only_what_it_has_not_read(pushed):
    assert pushed(tags("a"), tags("b")) == [("overwritten", 1)]
    assert pushed(tags("a"), tags("b"), after_read=[1]) == []
    assert pushed(tags("a"), tags("b"), tags("c"), after_read=[1]) == [("overwritten", 2)]
    assert pushed(tags("a"), CRATES, tags("b")) == pushed(tags("a"), CRATES) == []


def test_a_push_has_its_faults_and_advice_but_no_replay(pushed):
    append = r.patch("globalTags", r.add("/tags/-", {"tag": "urn:li:tag:a"}))
    near_miss = r.lineage(r.dataset("Crates"))
    assert pushed(append, MISTYPED, near_miss) == [("wrong-type", 1), ("near-miss-target", 2)]
