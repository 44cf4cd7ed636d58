"""How long the gate waits for a slow, stalled or silent consumer, and whom it blames. Time is simulated."""

import itertools
import re
from types import SimpleNamespace

import pytest

from gate.findings import Code, GateError
from gate.model.standin import Response
from gate.run.readback.consumers import Backlog
from gate.run.readback.polling import PollState, ReadAttempt
from gate.run.readback.startup import STALL_SECONDS
from gate.run.steps.serving import wait_for_consumers
from tests.run.readback.rig import codes, topic
from tests.support.faulty import route
from tests.support.records import proposal
from tests.support.sample import write_json

LAG = "/openapi/operations"
PLATFORM = {"platform": "urn:li:dataPlatform:kafka"}
INSTANCE = PLATFORM | {"instance": "urn:li:dataPlatformInstance:(urn:li:dataPlatform:kafka,main)"}
TAGS = {"tags": [{"tag": "urn:li:tag:ferry"}]}


def tagged(count):
    return [proposal(topic(number), "globalTags", TAGS) for number in range(count)]


def instances_last(count):
    """Until its own arrives, each topic shows the `dataPlatformInstance` that the server makes up."""
    urns = [topic(number) for number in range(count // 2)]
    pairs = ("status", {"removed": False}), ("dataPlatformInstance", INSTANCE)
    return [proposal(urn, aspect, value) for aspect, value in pairs for urn in urns]


def report_lags(server, topic_name, lags):
    """That consumer reports these lags and then the last for ever. None is a report without a number."""
    lags = itertools.chain(lags, itertools.repeat(lags[-1]))

    def respond(*_):
        return Response.json({"consumerGroups": {"g": {"t": {"metrics": {"totalLag": next(lags)}}}}})

    server.answer(route(f"{LAG}/messaging/{topic_name}/"), respond)


def test_6000_proposals_pass_through_a_slow_but_steady_server(
    gms_gate, faulty_server, clock, tmp_path, monkeypatch
):
    reads_under_lag = []

    def spoil(server):
        def is_early_read(request):
            is_read = "entit" in request.path
            return is_read and server.consumers.stored < server.consumers.produced

        clock.pace(server)
        server.answer(is_early_read, lambda request, response: reads_under_lag.append(request) or response)

    clock.rate = 20
    faulty_server(spoil)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")  # which shows all progress
    outcome = gms_gate("rehearse", "--file", write_json(tmp_path / "large.json", instances_last(6000)))
    outcome.assert_passed("rehearsed")
    assert outcome.summary["variants"][0]["aspects"] == 6000
    assert 2 * 300 <= clock.time < 2 * 320  # each ingestion takes 300 s; a fixed deadline gave it 167
    assert reads_under_lag == []
    assert re.search(r"the mcp consumer still has [34],\d00 to process, about 3 min left", outcome.out)


@pytest.mark.fault("write-late")
def test_a_stalled_server_is_the_machines_fault(gms_gate, faulty_server, clock, tmp_path):
    def spoil(server):
        def stall(honest, batch):
            clock.rate = 0
            return honest(batch)

        clock.pace(server)
        server.on_ingestion(3, stall)

    clock.rate = 50
    faulty_server(spoil)
    outcome = gms_gate("rehearse", "--file", write_json(tmp_path / "f.json", instances_last(400)))
    late = outcome.assert_rejected("write-late", 3, "aspects")
    assert late == outcome.summary["findings"]
    assert re.search("the mcp consumer still has [12]00 to process", late[0]["message"])
    assert 90 <= clock.time < 120


def test_a_lag_may_stand_still_for_just_under_the_longer_deadline(rig, clock):
    clock.rate = 1 / 85
    assert codes(rig.trickle(tagged(2)).read_aspects(rig)) == set()
    assert clock.time > 170
    assert len(rig.asked(LAG)) < 60


def test_the_time_left_follows_from_the_pace_since_the_peak(rig, clock):
    report_lags(rig.stand_in, "mcp", [50, 1000, 990, 950, 950, 10, 0])
    rig.ingest(tagged(1)).read_aspects(rig)
    assert [line.partition("has ")[2] for line in rig.said if "consumer" in line] == [
        "50 to process",
        "1,000 to process",
        "990 to process, about 3 min left",
        *["950 to process, about 4 min left"] * 2,
        "10 to process, about 0 s left",
    ]
    assert clock.time == 2 + 2 + 3 * 10 + 2  # seldom while much is left, and soon when little is


@pytest.mark.parametrize(("exact", "seconds"), [(True, 10), (False, 100)])
def test_a_profile_that_raises_either_deadline_lets_a_lag_stand_longer(rig, clock, exact, seconds):
    report_lags(rig.stand_in, "mcl", [1])
    [finding] = rig.reader([], exact, aspect_seconds=100, index_seconds=10).settle(rig).findings
    assert finding.code is Code.CONSUMERS_LAGGING
    assert clock.time == seconds + 20


@pytest.mark.parametrize(("ends_at", "found"), [(29.9, set()), (30.1, {"write-late"})])
def test_an_answer_counts_only_if_it_comes_before_a_fixed_deadline(rig, clock, ends_at, found):
    def slowly(request, response):
        clock.time = ends_at
        return response

    clock.rate = 1 / 27
    rig.stand_in.answer(lambda request: "/entitiesV2" in request.path and clock.time > 27, slowly)
    assert codes(rig.ingest(tagged(1), exact=True).read_aspects(rig)) == found


def test_a_value_that_is_stored_a_second_before_a_fixed_deadline_is_seen(rig, clock):
    clock.rate = 1 / 28.9
    assert codes(rig.ingest(tagged(1), exact=True).read_aspects(rig)) == set()


def test_a_server_that_falls_silent_before_a_fixed_deadline_is_to_blame(rig, clock):
    def never(request, response):
        clock.time = 30
        rig.stand_in.stopping.wait()
        return response

    clock.rate = 1 / 16
    rig.stand_in.answer(lambda request: "/entitiesV2" in request.path and clock.time > 15, never)
    with pytest.raises(GateError, match="did not answer every read in time"):
        rig.ingest(tagged(1), exact=True).read_aspects(rig)


def test_an_attempt_that_is_cut_short_leaves_the_earlier_answers_and_their_backlog():
    wrong, busy = SimpleNamespace(is_as_expected=False), Backlog("mcp", 1)
    state = PollState(["a", "b"])
    state.record(ReadAttempt({"a": wrong}, None, cut_short=True), busy, 30)
    assert state.failure  # nothing is known of b
    state.record(ReadAttempt({"a": wrong, "b": wrong}, None, cut_short=False), busy, 30)
    state.record(ReadAttempt({"a": wrong}, None, cut_short=True), None, 30)
    assert state.failure is None
    assert state.backlog == busy
    state.record(ReadAttempt({"a": wrong, "b": wrong}, None, cut_short=False), None, 30)
    assert state.failure is None
    assert state.backlog is None
    state.record(ReadAttempt({}, None, cut_short=True), None, 1)
    assert state.failure is None  # the attempt was too brief to say anything of the server
    state.record(ReadAttempt({}, None, cut_short=True), None, 30)
    assert state.failure  # the server has fallen silent


def test_an_exact_profile_keeps_the_specifications_deadlines(rig, clock):
    clock.rate = 1 / 32
    reader = rig.trickle(tagged(5), exact=True)
    report_lags(rig.stand_in, "mcl", [0])
    settled = reader.settle(rig)
    lagging, *late = settled.findings
    assert lagging.code is Code.CONSUMERS_LAGGING
    assert lagging.message == "the mcp consumer still has 3 to process after 90 s"
    assert {finding.code for finding in late} == {Code.WRITE_LATE}
    assert settled.drained is False
    assert clock.time == 90 + 20 + 29


def test_an_exact_profile_reads_every_two_seconds_from_the_start(rig, clock):
    clock.rate = 0
    reading = rig.ingest(tagged(1), exact=True).read_aspects(rig)
    assert codes(reading) == {"write-late"}
    assert clock.time == 29
    assert len(rig.asked("/entitiesV2")) == 16
    assert reading.findings[0].message == (
        "not stored after 16 attempts in 29.0 s; "
        "it may only be late, as the mcp consumer still has 1 to process"
    )


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    ("consumer", "lag", "blames"),
    [
        ("mcp", 0, ["aspect-differs", "relationship-differs"]),
        ("mcp", 7, ["write-late", "write-late"]),
        ("mcp", None, ["write-late", "write-late"]),
        ("mcl", 7, ["aspect-differs", "write-late"]),
        ("mcl", None, ["aspect-differs", "write-late"]),
    ],
)
def test_the_producer_is_blamed_only_at_a_reported_lag_of_0(rig, clock, exact, consumer, lag, blames):
    reader = rig.ingest(tagged(1), exact)
    clock.sleep(1)
    rig.stand_in.change_graph(remove=[(topic(0), "TaggedWith", "urn:li:tag:ferry")])
    rig.stand_in.change_value(topic(0), "globalTags", tags=[])
    report_lags(rig.stand_in, consumer, [lag])
    assert [*codes(reader.read_aspects(rig)), *codes(reader.read_index(rig))] == blames


def test_a_lag_that_ends_just_after_the_last_read_blames_nobody(rig, clock):
    clock.rate = 0
    report_lags(rig.stand_in, "mcp", [1] * 16 + [0])
    assert codes(rig.ingest(tagged(1), exact=True).read_aspects(rig)) == {"write-late"}


def test_a_first_report_is_waited_for_and_a_hiccup_is_no_end(rig, clock):
    report_lags(rig.stand_in, "mcp", [None] * 10 + [5] + [None] * 20 + [0])
    assert rig.ingest(tagged(1)).settle(rig).drained
    assert clock.time == 31 * 2 + 5


def test_a_lag_that_is_never_reported_is_waited_for_once(rig, clock):
    report_lags(rig.stand_in, "mcp", [None])
    settled = rig.ingest(tagged(1)).settle(rig)
    assert settled.drained is False
    assert settled.findings == []
    assert clock.time == 30 + 20


def test_without_a_lag_what_arrives_counts_as_progress(rig, clock):
    clock.rate = 1 / 16
    report_lags(rig.stand_in, "mcp", [None])
    assert codes(rig.trickle(tagged(5)).read_aspects(rig)) == set()
    assert clock.time == 80


def test_a_real_lag_of_0_is_no_proof_so_the_deadline_is_waited_out(rig, clock):
    clock.rate = 1 / 28
    report_lags(rig.stand_in, "mcp", [0])
    assert codes(rig.ingest(tagged(1)).read_aspects(rig)) == set()


@pytest.mark.parametrize("exact", [True, False])
def test_a_loss_on_the_stand_in_ends_at_once(rig, clock, exact):
    rig.lag_is_exact = True
    reader = rig.reader(tagged(1), exact)
    assert codes(reader.read_aspects(rig)) == {"aspect-missing"}
    assert codes(reader.read_index(rig)) == {"relationship-differs"}
    assert clock.time == 0


@pytest.mark.parametrize("lags", [[0], [3], [3, None]], ids=str)
def test_a_dead_service_is_neither_slow_nor_the_producers_fault(rig, lags):
    rig.dead = "mysql exited with 137"
    report_lags(rig.stand_in, "mcp", lags)
    with pytest.raises(GateError, match=rig.dead) as raised:
        rig.reader(tagged(1)).read_aspects(rig)
    assert raised.value.findings[0].code is Code.SERVER_DOWN


def test_points_wait_for_their_own_consumer(rig):
    report_lags(rig.stand_in, "mcl-timeseries", [4])
    assert rig.ingest(tagged(1)).settle(rig).drained
    point = proposal(topic(0), "datasetProfile", {"timestampMillis": 1_700_000_000_000})
    assert codes(rig.ingest([point]).settle(rig)) == {"consumers-lagging"}


@pytest.mark.parametrize(
    ("groups", "lag"),
    [
        ({"a": {"t": {"metrics": {"totalLag": 0}}}}, 0),
        ({"a": {"t": {"metrics": {"totalLag": 2}}, "u": {"metrics": {"totalLag": 3}}}, "b": {}}, 5),
        ({"a": {"t": {"metrics": {"totalLag": 0}}}, "b": {}}, None),
        ({"a": {"t": {"metrics": {"totalLag": 0}}, "u": {"metrics": None}}}, None),
        ({"a": {"t": {"metrics": {"totalLag": False}}}}, None),
        ({"a": {"t": {"metrics": {"totalLag": -1}}}}, None),
        ({}, None),
        ([0], None),
    ],
)
def test_a_lag_is_0_only_if_every_consumer_says_so(rig, groups, lag):
    rig.stand_in.answer(route(LAG), lambda *_: Response.json({"consumerGroups": groups}))
    assert rig.gms.get_lag("mcp") == lag


@pytest.mark.parametrize(
    ("lags", "said", "seconds", "errors"),
    [
        ([0], "every lag is 0", 0, []),
        ([None, None, 40, 40, None, 0], "every lag is 0", 10, []),
        ([None], "the mcl consumer does not report its lag", 30, []),
        ([7], "the mcl consumer still has 7 to process", STALL_SECONDS, [Code.CONSUMERS_LAGGING]),
    ],
    ids=["idle", "before and after the first commit", "silent", "stalled"],
)
def test_the_backlog_of_the_start_up_is_waited_for(rig, clock, lags, said, seconds, errors):
    report_lags(rig.stand_in, "mcl", lags)
    findings = []
    step = SimpleNamespace(progress=rig.progress, summarise=rig.said.append, report=findings.extend)
    wait_for_consumers(SimpleNamespace(gms=rig.gms, server=rig), step)
    assert rig.said[-1] == said
    assert clock.time == seconds
    assert [finding.code for finding in findings if finding.severity == "error"] == errors
