"""Answers that GMS does not give, and how each is told from a late one. Time is simulated."""

from dataclasses import replace
from urllib.parse import parse_qs, urlencode

import pytest

from gate.findings import GateError
from gate.model.standin import Response
from tests.run.readback.rig import codes, topic
from tests.support.faulty import route
from tests.support.records import proposal
from tests.support.sample import JOB

POINT = {"timestampMillis": 1_700_000_000_000, "rowCount": 7, "messageId": "caf\u00e9 \u2603"}


def job(*inputs):
    return proposal(
        JOB, "dataJobInputOutput", {"inputDatasets": list(map(topic, inputs)), "outputDatasets": []}
    )


@pytest.fixture
def reader(rig, clock):
    rig.lag_is_exact = True
    reader = rig.ingest([job("a"), proposal(topic("a"), "datasetProfile", POINT)])
    clock.sleep(1)
    return reader


def assert_refused(read, rig):
    """Assert that a read raises an error with exactly one finding, and return that finding."""
    with pytest.raises(GateError) as raised:
        read(rig)
    [finding] = raised.value.findings
    return finding


def test_the_honest_answers_pass(rig, reader):
    index = reader.read_index(rig)
    assert reader.read_aspects(rig).findings == index.findings == []
    assert index.targets[JOB, "Consumes"] == [topic("a")]
    assert index.points[topic("a"), "datasetProfile"][0]["messageId"] == POINT["messageId"]


@pytest.mark.parametrize(
    ("answer", "code", "words"),
    [
        *((Response(status), "read-refused", str(status)) for status in (400, 414, 431)),
        (Response.error(404, "no such thing"), "read-refused", "404: no such thing"),
        (Response(422, body=b"<p>private</p>"), "read-refused", "422"),
        (Response(401), "server-protocol", "401"),
        (Response(307, {"Location": "/health"}), "server-protocol", "redirects are not followed"),
        (Response(500), "server-down", "/entitiesV2 answered 500 (16 attempts in 30.0 s)"),
        (Response(200, body=b'{"private": '), "server-protocol", "not valid JSON"),
        (Response(200, body=b'{"private": NaN}'), "server-protocol", "NaN"),
        (Response(200, body=b'{"aspects": {"a": 1, "a": 2}}'), "server-protocol", "`a` more than once"),
        (Response(200, body=b" " * (2**24 + 1)), "server-protocol", "larger than"),
        (Response.json([]), "server-protocol", "not the entity"),
        (Response.json({"urn": topic("b"), "aspects": {}}), "server-protocol", "not the entity"),
        (Response.json({"urn": JOB, "aspects": []}), "server-protocol", "not the entity"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_about_an_entity(rig, reader, answer, code, words):
    rig.stand_in.answer(route("/entitiesV2"), lambda *_: answer)
    finding = assert_refused(reader.read_aspects, rig)
    assert str(finding.code) == code
    assert finding.urn == (None if code == "server-down" else JOB)
    assert words in finding.message
    assert "private" not in str(finding)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda page: page["relationships"][0].update(type="Produces"), "OUTGOING Produces"),
        (lambda page: page["relationships"][0].update(direction="INCOMING"), "INCOMING"),
        (lambda page: page["relationships"][0].pop("entity"), "without an entity"),
        (lambda page: page.update(total=2), "no progress"),
        (lambda page: page.update(total=0), "1 rows but a total of 0"),
        (lambda page: page.update(total="1"), "not the page"),
        (lambda page: page.update(start=5), "not the page"),
        (lambda page: page.pop("relationships"), "not the page"),
    ],
)
def test_a_bad_page_of_edges(rig, reader, change, words):
    rig.stand_in.edit_page(JOB, "Consumes", change)
    finding = assert_refused(reader.read_index, rig)
    assert str(finding.code) == "server-protocol"
    assert words in str(finding)


def test_pages_that_disagree_on_the_total_are_not_put_together(rig, reader):
    def edit(page):
        row = {"type": "Consumes", "entity": topic(page["start"])}
        page.update(relationships=[row], total=2 + page["start"])

    rig.stand_in.edit_page(JOB, "Consumes", edit)
    assert "gave 1 of 2 rows" in assert_refused(reader.read_index, rig).message


def test_a_bad_list_of_points(rig, reader):
    rig.stand_in.edit(route("/aspects"), lambda answer: answer["value"]["values"][0].pop("aspect"))
    finding = assert_refused(reader.read_index, rig)
    assert str(finding.code) == "server-protocol"
    assert finding.urn == topic("a")
    assert finding.aspect == "datasetProfile"


@pytest.mark.parametrize("page_size", [40, 10_000])
def test_many_edges_are_read_to_the_end(rig, page_size):
    def respond(request):
        if request.path == "/relationships":
            query = parse_qs(request.query)
            query["count"] = min(int(query["count"][0]), page_size)
            request = replace(request, query=urlencode(query, doseq=True))
        return honest(request)

    honest, rig.stand_in.respond = rig.stand_in.respond, respond
    index = rig.ingest([job(*range(250))]).read_index(rig)
    assert index.findings == []
    assert len(index.targets[JOB, "Consumes"]) == 250


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda rows: [], "edge-missing"),
        (lambda rows: rows * 2, "edge-duplicate"),
        (lambda rows: [*rows, {"type": "Consumes", "entity": topic("b")}], "edge-extra"),
    ],
)
def test_each_way_in_which_an_edge_set_can_be_wrong(rig, reader, change, code):
    def edit(page):
        rows = change(page["relationships"])
        page.update(relationships=rows, total=len(rows))

    rig.stand_in.edit_page(JOB, "Consumes", edit)
    index = reader.read_index(rig)
    assert codes(index) == {code}
    assert index.wrong == {(JOB, "Consumes")}
    assert index.findings[0].urn == JOB


def test_a_lost_point_is_shown_after_what_the_indexer_logged(rig, reader):
    rig.stand_in.journal.write("ERROR", "Failed to execute hook: the disk is full")
    rig.stand_in.edit(route("/aspects"), lambda answer: answer["value"].update(values=[]))
    index = reader.read_index(rig)
    reason, point = index.findings
    assert codes(index) == {"point-differs"}
    assert index.wrong == {(topic("a"), "datasetProfile")}
    assert reason.output == "Failed to execute hook: the disk is full"
    assert point.record == 1
    assert point.observed == "absent"
