"""Releases before v1.7.0 report their lag, and scroll their edges, on other routes."""

from dataclasses import replace
from urllib.parse import parse_qs, unquote

import pytest

from gate.findings import GateError
from gate.lockfile import ImageLock
from gate.model.standin import Response
from gate.run.readback.startup import verify_identity
from tests.run.readback.rig import topic
from tests.support.faulty import route
from tests.support.records import proposal

LOCKED = ImageLock.read().upstream


def report(rig, version, commit=LOCKED.commit):
    build = {"acryldata/datahub": {"version": version, "commit": commit}}
    rig.stand_in.edit(route("/config"), lambda config: config.update(versions=build))


@pytest.mark.parametrize(
    ("version", "missing"), [("v1.5.0.6", "messaging"), ("v1.6.0", "messaging"), ("v1.7.0.1", "kafka")]
)
def test_the_lag_is_read_on_the_releases_own_route(rig, clock, version, missing):
    report(rig, version)
    rig.stand_in.answer(route(f"/openapi/operations/{missing}/"), lambda *_: Response(404))
    rig.send([proposal(topic("orders"), "status", {"removed": False})])
    assert rig.gms.get_lag("mcp") == 1
    clock.sleep(1)
    assert rig.gms.get_lag("mcp") == 0
    assert len(rig.asked("/config")) == 1


def test_an_older_release_that_reports_no_group_has_no_lag_of_zero(rig):
    report(rig, "v1.6.0")
    rig.stand_in.answer(route("/openapi/operations/kafka/"), lambda *_: Response.json({}))
    assert rig.gms.get_lag("mcp") is None


def test_edges_beyond_the_count_are_scrolled_by_entity(rig):
    source = topic("a/b")

    def scroll(request, _honest):
        query = parse_qs(request.query)
        assert (request.method, query["direction"]) == ("GET", ["OUTGOING"])
        (relationship,) = query["relationshipType[]"]
        (name,) = query.get("scrollId", ["first"])
        row = {"relationshipType": relationship, "source": {"urn": source}, "destination": {"urn": name}}
        return Response.json({"results": [row], "scrollId": "second" if name == "first" else None})

    report(rig, "v1.5.0")
    rig.stand_in.edit_page(source, "DownstreamOf", lambda page: page.update(total=10_000))
    rig.stand_in.answer(
        lambda request: unquote(request.path) == f"/openapi/v3/relationship/dataset/{source}", scroll
    )
    assert rig.gms.get_targets(source, "DownstreamOf") == ["first", "second"]


def test_another_release_may_report_the_candidate_that_shares_its_commit(rig):
    report(rig, "v1.6.0rc2")
    assert verify_identity(rig.gms, rig, replace(LOCKED, version="v1.6.0"), rig)["version"] == "v1.6.0rc2"


@pytest.mark.parametrize(
    ("locked", "version", "commit"),
    [
        ("v1.6.0", "v1.6.0.1", LOCKED.commit),
        ("v1.6.0", "v1.6.0", "0" * 40),
        ("v1.6.0", None, LOCKED.commit),
        ("v1.7.0", "v1.7.0rc2", LOCKED.commit),
    ],
)
def test_any_other_build_is_refused(rig, locked, version, commit):
    report(rig, version, commit)
    with pytest.raises(GateError, match="another build"):
        verify_identity(rig.gms, rig, replace(LOCKED, version=locked), rig)
