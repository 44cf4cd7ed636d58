"""Rollbacks, and OpenAPI's deletes of one aspect, as the read-back of a real server judges them."""

import pytest

from tests.support import records as r
from tests.support.judged import Judged
from tests.support.records import CRATES, YIELD
from tests.support.wire import encoded


@pytest.fixture
def judged(schema):
    with Judged(schema) as judged:
        yield judged


def send_two_runs(judged):
    judged.send(r.tags("a"), run="one", queued=False)
    judged.send(r.tags("a", "b"), r.point(), r.tags("a", urn=YIELD), run="two", queued=False)
    assert judged.codes() == []


def roll_back(judged, **more):
    asked = {"runId": "two", "dryRun": False, **more}
    assert judged.client.call("/runs?action=rollback", document=asked).status == 200


@pytest.mark.parametrize("safe", [True, False])
def test_a_rollback_is_no_loss(judged, safe):
    send_two_runs(judged)
    roll_back(judged, safe=safe)
    assert judged.codes() == []


def test_what_was_rolled_back_must_be_gone(judged):
    send_two_runs(judged)
    judged.real.answer_once({"value": {}})
    roll_back(judged)
    errors = {(found.urn, found.aspect) for found in judged.review().findings if found.severity == "error"}
    assert errors >= {(CRATES, "globalTags"), (CRATES, "datasetProfile"), (YIELD, "globalTags")}


@pytest.mark.parametrize(("version", "codes"), [("v3", []), ("v2", ["value-lost"])])
def test_a_deleted_aspect_is_a_loss_only_if_its_entity_goes_with_it(judged, version, codes):
    judged.send(r.tags("a"), r.status(), queued=False)
    path = f"/openapi/{version}/entity/dataset/{encoded(CRATES)}/globaltags"
    assert judged.client.call(path, method="DELETE").status == 200
    assert judged.codes() == codes
