"""What the reader makes of a server's answers, in batches and singly. Time is simulated."""

import pytest

from gate.findings import Code, GateError
from gate.model.standin import Response
from gate.run.readback.server_log import explain_missing_aspects
from tests.run.readback.rig import codes, topic
from tests.support.faulty import route
from tests.support.records import proposal

BATCH_GET, RELATED = "/openapi/v3/entity", "/openapi/relationships"
TAG, TERM = "urn:li:tag:ferry", "urn:li:glossaryTerm:ferry"
STAMP = {"time": 0, "actor": "urn:li:corpuser:a"}


def labelled(*names):
    values = {
        "globalTags": {"tags": [{"tag": TAG}]},
        "glossaryTerms": {"terms": [{"urn": TERM}], "auditStamp": STAMP},
    }
    return [proposal(topic(name), aspect, value) for name in names for aspect, value in values.items()]


LARGE = labelled(*range(99), "a%2Cb")


@pytest.fixture
def large(rig, clock):
    rig.lag_is_exact = True
    reader = rig.ingest(LARGE)
    clock.sleep(1)
    return reader


def test_a_large_file_is_read_in_batches(rig, large):
    aspects, index = large.read_aspects(rig), large.read_index(rig)
    assert len(aspects.stored) == 200
    assert aspects.findings == []
    assert aspects.replay_seen is False
    assert len(index.targets) == 200
    assert index.findings == []
    assert index.targets[topic(7), "TermedWith"] == [TERM]
    assert len(rig.asked(BATCH_GET)) == 1
    assert len(rig.asked("/entitiesV2")) == 0
    assert len(rig.asked(RELATED)) == 99
    assert len(rig.asked("/relationships")) == 2


@pytest.mark.parametrize(("records", "exact"), [(LARGE, True), (LARGE[:-1], False)], ids=["exact", "small"])
def test_no_other_file_is(rig, clock, records, exact):
    reader = rig.ingest(records, exact)
    clock.sleep(1)
    assert reader.read_aspects(rig).findings == reader.read_index(rig).findings == []
    assert rig.asked(BATCH_GET) == rig.asked(RELATED) == []


def test_a_batch_hides_no_loss(rig, large):
    rig.stand_in.change_graph(
        add=[(topic(1), "TaggedWith", "urn:li:tag:x")], remove=[(topic(2), "TermedWith", TERM)]
    )
    rig.stand_in.change_value(topic(3), "globalTags", tags=[])
    with rig.stand_in.lock:
        rig.stand_in.gms.store.put(topic(2), "glossaryTerms", None)
    aspects, index = large.read_aspects(rig), large.read_index(rig)
    assert [(str(each.code), each.urn, each.record) for each in aspects.findings] == [
        ("aspect-missing", topic(2), 5),
        ("aspect-differs", topic(3), 6),
    ]
    assert aspects.wrong == {(topic(3), "globalTags"), (topic(2), "glossaryTerms")}
    assert index.wrong == {(topic(1), "TaggedWith"), (topic(2), "TermedWith")}
    assert [(each.expected, each.observed) for each in index.findings] == [
        ("absent", "urn:li:tag:x"),
        (TERM, "absent"),
    ]
    assert len(rig.asked("/entitiesV2")) == len(rig.asked("/relationships")) - 2 == 2


@pytest.mark.parametrize(
    "answer",
    [
        Response(404),
        Response(500),
        Response.json([]),
        Response.json([7]),
        Response.json({"entities": [], "total": 0}),
    ],
    ids=str,
)
def test_a_batch_route_that_fails_raises_no_alarm(rig, large, answer):
    rig.stand_in.answer(route((BATCH_GET, RELATED)), lambda *_: answer)
    assert large.read_aspects(rig).findings == large.read_index(rig).findings == []
    assert len(rig.asked("/entitiesV2")) == 100
    assert len(rig.asked("/relationships")) == 200


@pytest.mark.parametrize(
    "spoil",
    [
        lambda page: page.update(total=3),
        lambda page: page.update(
            total=3, entities=[*page["entities"], {"relationshipType": "Other", "urn": TAG}]
        ),
        lambda page: page.update(total=3, entities=[*page["entities"], {"relationshipType": "TaggedWith"}]),
    ],
    ids=["more pages", "another type", "no target"],
)
def test_a_doubtful_page_of_edges_confirms_nothing(rig, large, spoil):
    rig.stand_in.edit(route(RELATED), spoil)
    assert large.read_index(rig).findings == []
    assert len(rig.asked("/relationships")) == 200


def test_a_replay_shows_in_the_run_ids_of_a_batch_too(rig, clock, large):
    first = large.read_aspects(rig)
    rig.send(LARGE[1:], "second")
    replayed = large.read_aspects(rig, first)
    [finding] = replayed.findings
    assert finding.code is Code.REPLAY_UNPROCESSED
    assert finding.urn == topic(0)
    assert finding.aspect == "globalTags"
    assert replayed.replay_seen is False
    assert replayed.wrong == set()
    rig.send(LARGE[:1], "second")
    assert large.read_aspects(rig, first).replay_seen


@pytest.mark.parametrize(
    ("change_type", "before", "after", "outcome"),
    [
        ("UPSERT", ("a", 1), ("b", 1), "seen"),
        ("UPSERT", ("a", 1), ("a", 2), "unprocessed"),
        ("UPSERT", (None, 1), (None, 1), "not observed"),
        ("UPSERT", ("no-run-id-provided", 1), ("no-run-id-provided", 1), "not observed"),
        ("PATCH", ("no-run-id-provided", 1), ("no-run-id-provided", 2), "seen"),
        ("PATCH", ("no-run-id-provided", 1), ("no-run-id-provided", 1), "unprocessed"),
        ("PATCH", ("a", None), ("b", None), "seen"),
        ("PATCH", (None, None), (None, None), "not observed"),
        ("CREATE", ("a", 1), ("a", 1), "not observed"),
    ],
)
def test_what_counts_as_the_sign_of_a_replay(rig, change_type, before, after, outcome):
    def stamp(entity):
        entity["aspects"]["globalTags"]["systemMetadata"] = dict(
            zip(("runId", "lastObserved"), now, strict=True)
        )

    patch = {
        "arrayPrimaryKeys": {"tags": ["tag"]},
        "patch": [{"op": "add", "path": f"/tags/{TAG}", "value": {"tag": TAG}}],
    }
    value = patch if change_type == "PATCH" else {"tags": [{"tag": TAG}]}
    reader, now = rig.ingest([proposal(topic(0), "globalTags", value, change_type)]), before
    rig.stand_in.edit(route("/entitiesV2"), stamp)
    first, now = reader.read_aspects(rig), after
    second = reader.read_aspects(rig, first)
    assert second.replay_seen == (outcome == "seen")
    assert codes(second) == ({"replay-unprocessed"} if outcome == "unprocessed" else set())


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda aspects: aspects["globalTags"].update(name="glossaryTerms"), Code.SERVER_PROTOCOL),
        (lambda aspects: aspects["globalTags"].pop("name"), Code.SERVER_PROTOCOL),
        (lambda aspects: aspects["globalTags"].update(value=[]), Code.SERVER_PROTOCOL),
        (lambda aspects: aspects.update(status={"name": "status", "value": {}}), Code.ASPECT_UNEXPECTED),
    ],
    ids=["another name", "no name", "no value", "not asked for"],
)
def test_a_right_value_in_a_wrong_envelope_is_refused(rig, spoil, code):
    rig.stand_in.edit_entity(topic(0), spoil)
    with pytest.raises(GateError) as raised:
        rig.ingest(labelled(0)).read_aspects(rig)
    assert [(each.code, each.urn) for each in raised.value.findings] == [(code, topic(0))]


def test_the_rewrites_that_were_needed_are_counted(rig):
    owners = {"owners": [{"owner": "urn:li:corpuser:a", "type": "DATAOWNER"}]}
    point = {"timestampMillis": 1, "fieldProfiles": [{"fieldPath": "a", "nullProportion": 0.123456789}]}
    reader = rig.ingest(
        [proposal(topic(0), "ownership", owners), proposal(topic(0), "datasetProfile", point)]
    )
    aspects, index = reader.read_aspects(rig), reader.read_index(rig)
    assert aspects.findings == []
    assert index.findings == []
    assert aspects.rewrites.total() == 1
    assert index.rewrites.total() == 1


# Invented, in the layout of GMS's log.
LOG = f"""\
10:00:00 [consumer] ERROR c.l.Processor - MCP Processor Error
com.linkedin.ValidationException: cannot write globalTags to {topic("b")}
 Cause: ERROR :: /tags/0/tag :: not a tag
ERROR :: /tags/1/tag :: nor is this
\tat com.linkedin.Processor.consume(Processor.java:1)
Caused by: java.lang.IllegalStateException: the root
\t... 12 more
10:00:01 [web] WARN c.l.Other - unrelated
java.lang.RuntimeException: of another entry
"""


def test_a_lost_write_is_shown_with_its_cause_ahead_of_its_bystanders():
    keys = [(topic("a"), "globalTags"), (topic("b"), "status"), (topic("b"), "globalTags")]
    culprit, *bystanders = explain_missing_aspects(keys, LOG, "a while", drained=True).values()
    assert (culprit.urn, culprit.aspect) == keys[2]
    assert culprit.output.splitlines() == ["MCP Processor Error", *LOG.splitlines()[1:4], LOG.splitlines()[5]]
    assert [(each.urn, each.aspect) for each in bystanders] == keys[:2]
    assert all(f"in which globalTags of {topic('b')} was rejected" in each.message for each in bystanders)


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (LOG, "with a batch that the consumer rejected"),
        ("WARN Invalid proposal, skipping status of urn:li:tag:ferry", "the server rejected it"),
        ("WARN Invalid proposal, skipping status of urn:li:tag:ferry.old", "the log gives no reason"),
        ("INFO stored status of urn:li:tag:ferry", "the log gives no reason"),
    ],
)
def test_the_log_accuses_only_the_write_that_it_names(log, words):
    [finding] = explain_missing_aspects([(TAG, "status")], log, "a while", drained=True).values()
    assert words in finding.message
