"""Servers that store, or return, something other than the aspects that they were sent."""

import itertools
from dataclasses import replace

import pytest

from gate.model.standin import Response
from gate.run.embedded import EmbeddedServer
from gate.run.readback import http, polling, startup
from gate.run.readback.gms import url_encode
from tests.support.faulty import route
from tests.support.records import proposal
from tests.support.sample import BOARDINGS, FLOW, JOB, SCANS, VARIANT, fault, write_json


def stored(urn, aspect, change):
    return lambda server: server.edit_entity(urn, lambda aspects: change(aspects[aspect]["value"]))


@pytest.mark.parametrize(
    ("code", "spoil", "path", "observed"),
    [
        fault(
            "field-dropped",
            "aspect-differs",
            stored(FLOW, "dataFlowInfo", lambda v: v.pop("env")),
            "$.env",
            "absent",
        ),
        fault(
            "field-added",
            "aspect-differs",
            stored(FLOW, "dataFlowInfo", lambda v: v.update(project="p")),
            "$.project",
            '"p"',
        ),
        fault(
            "empty-array-missing",
            "aspect-differs",
            stored(SCANS, "datasetProperties", lambda v: v.pop("tags")),
            "$.tags",
            "absent",
        ),
        fault(
            "wrong-union-form",
            "aspect-differs",
            stored(JOB, "dataJobInfo", lambda v: v.update(type="flink")),
            "$.type",
            '"flink"',
        ),
        fault(
            "deprecated-array-filled",
            "aspect-differs",
            stored(JOB, "dataJobInputOutput", lambda v: v.update(inputDatasets=[SCANS])),
            "$.inputDatasets[0]",
            f'"{SCANS}"',
        ),
    ],
)
def test_a_changed_value_is_named_down_to_its_path(rehearse, faulty_server, code, spoil, path, observed):
    faulty_server(spoil)
    [finding] = rehearse().assert_rejected(code, 1, "aspects")
    assert finding["variant"] == VARIANT
    assert finding["path"] == path
    assert finding["observed"] == observed
    assert finding.keys() >= {"urn", "aspect", "expected", "advice"}


@pytest.mark.fault("aspect-differs")
def test_order_and_type_count_and_every_finding_is_listed(gms_gate, faulty_server, tmp_path):
    def spoil(aspects):
        aspects["subTypes"]["value"]["typeNames"].reverse()
        aspects["status"]["value"]["removed"] = 0
        aspects["datasetProperties"]["value"]["created"]["time"] = 1.0

    faulty_server(lambda server: server.edit_entity(SCANS, spoil))
    values = {
        "subTypes": {"typeNames": ["a", "b"]},
        "status": {"removed": False},
        "datasetProperties": {"created": {"time": 1}},
    }
    file = write_json(tmp_path / "file.json", [proposal(SCANS, *pair) for pair in values.items()])
    profile = tmp_path / "profile.toml"
    profile.write_text('schema_version = 1\nname = "short"\ndeadlines.aspects = 1')
    found = gms_gate("rehearse", "--file", file, "--profile", profile).assert_rejected(
        "aspect-differs", 1, "aspects"
    )
    assert {finding["aspect"] for finding in found} == values.keys()


def answering(response):
    return lambda server: server.answer(route("/entitiesV2"), lambda *_: response)


def editing(change):
    return lambda server: server.edit_entity(FLOW, change)


@pytest.mark.parametrize(
    ("code", "status", "spoil"),
    [
        fault(
            "unrequested",
            "aspect-unexpected",
            1,
            editing(lambda aspects: aspects.update(status={"name": "status", "value": {}})),
        ),
        fault(
            "misnamed",
            "server-protocol",
            3,
            editing(lambda aspects: aspects["dataFlowInfo"].update(name="dataJobInfo")),
        ),
        fault("refused", "read-refused", 1, answering(Response(404))),
        fault("always-500", "server-down", 3, answering(Response(500))),
    ],
)
def test_a_bad_answer_ends_the_run(rehearse, faulty_server, code, status, spoil):
    faulty_server(spoil)
    rehearse().assert_rejected(code, status, "aspects")


@pytest.mark.fault("server-protocol")
def test_a_redirect_is_not_followed(rehearse, faulty_server, listener):
    faulty_server(answering(Response(307, {"Location": listener.url})))
    rehearse().assert_rejected("server-protocol", 3, "aspects")
    assert not listener.heard()


@pytest.mark.parametrize(
    ("code", "head"),
    [
        fault("body", "server-protocol", b"Content-Length: 99999\r\n\r\n"),
        fault("headers", "server-down", b"X: "),
    ],
)
def test_a_trickling_answer_ends_with_the_deadline(rehearse, faulty_server, monkeypatch, code, head):
    def spoil(server):
        def send(connection, request, response):
            if not request.path.startswith("/entitiesV2"):
                return honest(connection, request, response)
            connection.sendall(b"HTTP/1.1 200 OK\r\n" + head)
            while not server.stopping.wait(0.05):
                connection.sendall(b" ")
            return None

        honest, server.send = server.send, send

    monkeypatch.setattr(http, "REQUEST_SECONDS", 1)
    monkeypatch.setattr(polling, "_LAST_ATTEMPT_SECONDS", 1.5)
    faulty_server(spoil)
    rehearse().assert_rejected(code, 3, "aspects")


@pytest.mark.fault("server-identity")
@pytest.mark.parametrize("change", [{"version": "v1.7.1"}, {"commit": "7f81ccbf"}], ids=["version", "commit"])
def test_another_build_is_refused_before_anything_is_sent(rehearse, faulty_server, change):
    faulty_server(
        lambda s: s.edit(
            route("/config"), lambda config: config["versions"]["acryldata/datahub"].update(change)
        )
    )
    outcome = rehearse()
    outcome.assert_rejected("server-identity", 3, "identity")
    assert outcome.summary["variants"][0]["written"] == []


@pytest.mark.fault("server-protocol")
def test_a_refused_config_is_no_verdict_on_the_file(rehearse, faulty_server):
    faulty_server(lambda server: server.answer(route("/config"), lambda *_: Response(404)))
    rehearse().assert_rejected("server-protocol", 3, "identity")


@pytest.mark.fault("aspect-missing")
def test_a_last_attempt_that_is_cut_short_hides_no_difference(rehearse, faulty_server, monkeypatch):
    monkeypatch.setattr(EmbeddedServer, "lag_is_exact", False)

    def spoil(server):
        def stall(request, response):
            server.stopping.wait(None if next(calls) else 0)
            return response

        calls = itertools.count()
        server.on_ingestion(1, lambda honest, batch: [])
        server.answer(route("/aspects"), lambda request, response: server.drain() and response)
        server.answer(route(f"/entitiesV2/{url_encode(FLOW)}"), stall)

    monkeypatch.setattr(polling, "_LAST_ATTEMPT_SECONDS", 0)
    faulty_server(spoil)
    assert len(rehearse().assert_rejected("aspect-missing", 1, "aspects")) == 15


@pytest.mark.fault("server-down")
def test_a_server_that_never_turns_healthy(rehearse, faulty_server, monkeypatch):
    monkeypatch.setattr(startup, "HEALTH_SECONDS", 0.3)
    faulty_server(lambda server: server.answer(route("/health"), lambda *_: Response(503)))
    rehearse().assert_rejected("server-down", 3, "health")


@pytest.mark.fault("aspect-missing")
def test_200_and_nothing_stored_is_called_lost_at_once(rehearse, faulty_server):
    faulty_server(lambda server: server.on_ingestion(1, lambda honest, batch: []))
    found = rehearse(deadlines="[deadlines]\naspects = 3600").assert_rejected("aspect-missing", 1, "aspects")
    assert len(found) == 15
    assert all("it is lost" in finding["message"] for finding in found)


@pytest.mark.fault("write-late")
def test_a_write_behind_a_lagging_consumer_is_called_late(rehearse, faulty_server):
    faulty_server(lambda server: server.on_ingestion(1, lambda honest, batch: server.stopping.wait() and []))
    found = rehearse().assert_rejected("write-late", 3, "aspects")
    assert "still has 15 to process" in found[0]["message"]


@pytest.mark.fault("aspect-missing")
def test_the_culprit_is_told_from_the_proposals_lost_with_it(rehearse, faulty_server):
    def spoiled(each):
        guilty = (each.urn, each.aspect) == (BOARDINGS, "dataPlatformInstance")
        return replace(each, value={"platform": "no URN"}, proven=False) if guilty else each

    def spoil(server):
        write = server.journal.write
        server.journal.write = lambda level, text, cause="": write(
            level, text, cause and f"{cause} sentinel_owner"
        )
        server.on_ingestion(1, lambda honest, batch: honest(list(map(spoiled, batch))))

    faulty_server(spoil)
    outcome = rehearse()
    (culprit,) = outcome.assert_rejected("aspect-missing", 1, "aspects")
    bystanders = culprit["consequences"]
    page = (outcome.evidence / "report.html").read_text()
    assert "This leads to 14 more findings of aspect-missing" in page
    assert culprit["urn"] == BOARDINGS
    assert culprit["aspect"] == "dataPlatformInstance"
    assert culprit["output"].startswith("MCP Processor Error")
    assert " Cause: ERROR :: $.platform" in culprit["output"]
    assert "[redacted]" in culprit["output"]
    assert len(bystanders) == 14
    assert all(
        f"dataPlatformInstance of {BOARDINGS} was rejected" in finding["message"] for finding in bystanders
    )


def first_times(count, change):
    calls = itertools.count()
    return lambda *arguments: change(*arguments) if next(calls) < count else None


def slow_to_converge(server):
    """A late aspect, a default value briefly in place, a late graph and early 5xx, all at once."""
    server.edit_entity(FLOW, first_times(3, lambda aspects: aspects.pop("dataFlowInfo")))
    server.edit_entity(
        SCANS, first_times(3, lambda aspects: aspects["dataPlatformInstance"]["value"].pop("instance"))
    )
    server.edit_page(
        JOB, "Consumes", first_times(3, lambda page: page.update(relationships=[], total=0, count=0))
    )
    for prefix, status in [("/health", 404), ("/health", 503), ("/entitiesV2", 503), ("/relationships", 503)]:
        failing = first_times(4 if status == 404 else 2, lambda status=status: Response(status))
        server.answer(route(prefix), lambda request, response, failing=failing: failing() or response)


def test_a_server_that_is_only_slow_to_converge_passes(rehearse, faulty_server, clock):
    faulty_server(lambda server: clock.pace(server) or slow_to_converge(server))
    outcome = rehearse(deadlines="")
    outcome.assert_passed("rehearsed")
    assert outcome.summary["variants"][0]["signals"] == {
        "consumer_lag": "observed",
        "replay_run_ids": "observed",
    }


def test_a_server_that_drops_idle_connections_passes(rehearse, faulty_server):
    def spoil(server):
        def send(*arguments):
            honest(*arguments)
            raise ConnectionAbortedError

        honest = server.send
        server.send = lambda *given: (honest if "user-agent" in given[1].headers else send)(*given)

    faulty_server(spoil)
    rehearse(deadlines="").assert_passed("rehearsed")


def test_no_key_aspect_no_system_metadata_and_no_lag_routes_pass_as_not_observed(rehearse, faulty_server):
    def terse(entity):
        kept = {name: aspect for name, aspect in entity["aspects"].items() if not name.endswith("Key")}
        entity["aspects"] = {name: {"name": name, "value": aspect["value"]} for name, aspect in kept.items()}

    def spoil(server):
        server.edit(route("/entitiesV2"), terse)
        server.answer(route("/openapi"), lambda *_: Response(404))

    faulty_server(spoil)
    outcome = rehearse(deadlines="")
    outcome.assert_passed("rehearsed")
    assert set(outcome.summary["variants"][0]["signals"].values()) == {"not observed"}
    assert any("run ids were not observed" in gap for gap in outcome.summary["not_claimed"])
