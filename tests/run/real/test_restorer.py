"""What makes a reset pass, try again or give up. A stand-in plays GMS, and its two stores are scripted."""

import math
from contextlib import closing
from types import SimpleNamespace

import pytest

from gate.finding_policy import SeverityPolicy
from gate.findings import GateError
from gate.host import waiting
from gate.host.redaction import Redactor
from gate.model.standin import Response, StandIn
from gate.result import StepResult
from gate.run.readback.gms import GmsClient
from gate.run.readback.http import Http
from gate.run.real.reset import restorer as restorer_module
from gate.run.real.reset.leftovers import MOST_ENTITIES_READ
from gate.run.real.reset.restorer import FLUSH_SECONDS, Restorer
from gate.run.real.stack import SilentObserver
from gate.step import Step
from tests.support.faulty import Faulty, SimulatedTime, route
from tests.support.wire import PRESENT, A, B, Client, dataset, lineage, wire_proposal

ROOT_USER = "urn:li:corpuser:datahub"
TAG = "urn:li:tag:ripe"
LAG = route("/openapi/operations/messaging/mcl/")


class Store:
    """Each comparison gives the next of `differences`, and later ones give none."""

    def __init__(self, copy, on_restore=lambda: None):
        self.take_copy = lambda: copy
        self.on_restore = on_restore
        self.changed_urns = set()
        self.differences = []
        self.restores = 0
        self.compared_at = []

    def restore(self):
        self.restores += 1
        self.on_restore()
        return self.changed_urns

    def find_differences(self):
        self.compared_at.append(waiting.clock.now())
        return [self.differences.pop(0)] if self.differences else []


class Rig:
    def __init__(self, gms, client, schema):
        self.gms = gms
        self.client = Client(gms)
        self.database = Store({ROOT_USER}, on_restore=gms.reset)
        self.indices = Store(1)
        server = SimpleNamespace(poll_seconds=2, settle_seconds=3, trouble=lambda: None)
        self.restorer = Restorer(server, client, schema, self.database, self.indices)
        self.step = Step(StepResult("reset"), SilentObserver(), Redactor(), SeverityPolicy(), {})

    def reset(self, *touched_urns, idle_seconds=0):
        """Returns why the stack would be restarted, or None."""
        try:
            self.restorer.restore(touched_urns, self.step, idle_seconds)
        except GateError as error:
            return str(error)
        return None

    def remember(self, path):
        """Makes one route of GMS go on answering from what is stored now, as a cache would."""
        stale = StandIn(self.gms.schema)
        stale.gms = self.gms.gms
        self.gms.answer(
            lambda request: f"{request.path}/".startswith(f"{path}/"),
            lambda request, honest: stale.respond(request),
        )


@pytest.fixture
def rig(schema, monkeypatch):
    monkeypatch.setattr(waiting, "clock", SimulatedTime())
    monkeypatch.setattr(restorer_module, "_SMALL_BACKLOG_SECONDS", 0)
    with Faulty(schema) as gms, closing(GmsClient(Http(gms.url, 2**20))) as client:
        rig = Rig(gms, client, schema)
        rig.restorer.take_copy(rig.step)
        yield rig
        rig.client.connection.close()


def write_everything(rig):
    profile = {"timestampMillis": 1, "rowCount": 1}
    rig.client.ingest(
        wire_proposal(A, "upstreamLineage", lineage(B)), wire_proposal(A, "datasetProfile", profile)
    )


def test_a_reset_that_leaves_nothing_passes_at_the_first_attempt(rig):
    write_everything(rig)
    assert rig.reset(A, ROOT_USER) is None
    assert (rig.database.restores, rig.indices.restores) == (1, 1)


def test_the_stores_are_compared_only_after_gms_has_flushed(rig):
    began = waiting.clock.now()
    rig.reset()
    assert rig.indices.compared_at[-1] - began == pytest.approx(FLUSH_SECONDS)


@pytest.mark.parametrize(
    ("idle_seconds", "stored", "waited"),
    [(0.5, {A}, FLUSH_SECONDS - 0.5), (2, {A}, 0), (2, {A, B}, FLUSH_SECONDS)],
)
def test_the_time_since_the_last_write_counts_unless_a_write_is_unknown(rig, idle_seconds, stored, waited):
    rig.database.changed_urns = stored
    began = waiting.clock.now()
    assert rig.reset(A, idle_seconds=idle_seconds) is None
    assert rig.indices.compared_at[-1] - began == pytest.approx(waited)


def test_the_time_since_the_last_write_does_not_count_if_there_is_a_lag(rig):
    lags = [{"consumerGroups": {"group": {"topic": {"metrics": {"totalLag": 1}}}}}]
    rig.gms.answer(LAG, lambda request, honest: Response.json(lags.pop()) if lags else honest)
    began = waiting.clock.now()
    rig.reset(A, idle_seconds=2)
    assert rig.indices.compared_at[-1] - began == pytest.approx(FLUSH_SECONDS)


@pytest.mark.parametrize(("differences", "restores"), [([], 0), (["a query has stored something"], 1)])
def test_after_reads_alone_the_stores_are_restored_only_if_they_differ(rig, differences, restores):
    rig.database.differences = differences
    assert rig.reset(idle_seconds=math.inf) is None
    assert rig.database.restores == restores


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("/entitiesV2", f"GMS still returns aspects of {A}"),
        ("/entities", f"GMS's search still finds {A}"),
        ("/openapi/relationships", f"GMS still returns edges of {A}"),
        ("/aspects", f"GMS still returns points of the aspect datasetProfile of {A}"),
    ],
)
def test_whatever_gms_still_remembers_fails_the_reset(rig, path, reason):
    write_everything(rig)
    rig.remember(path)
    assert rig.reset(A) == reason


def test_an_entity_that_nobody_named_is_found_through_the_database(rig):
    write_everything(rig)
    rig.remember("/entitiesV2")
    rig.database.changed_urns = {A}
    assert rig.reset() == f"GMS still returns aspects of {A}"


def test_an_edit_to_a_built_in_entity_must_be_undone(rig):
    rig.client.ingest(wire_proposal(ROOT_USER, "corpUserInfo", {"active": False}))
    rig.remember("/entitiesV2")
    assert rig.reset(ROOT_USER) == f"GMS still returns the changes to the built-in {ROOT_USER}"


def test_of_many_entities_some_of_each_type_are_read(rig):
    rig.client.ingest(wire_proposal(TAG, "status", PRESENT))
    rig.remember("/entitiesV2")
    read = set()
    rig.gms.answer(route("/entitiesV2"), lambda request, honest: read.add(request.path) or honest)
    assert rig.reset(*map(dataset, range(1000)), TAG) == f"GMS still returns aspects of {TAG}"
    assert len(read) == MOST_ENTITIES_READ


def test_a_urn_that_gms_cannot_read_counts_only_if_the_database_had_it(rig):
    assert rig.reset("no URN", "urn:li:unheardOf:a", "urn:li:dataset:(cut,short") is None
    rig.gms.answer(route("/entitiesV2"), lambda request, honest: Response.error(500, "broken"))
    rig.database.changed_urns = {A}
    assert rig.reset() == "/entitiesV2 answered 500: broken"


def test_a_write_that_was_flushed_late_is_undone_without_a_second_wait(rig):
    rig.indices.differences = ["late"]
    assert rig.reset() is None
    assert rig.indices.restores == 2
    assert rig.indices.compared_at[-1] == rig.indices.compared_at[-2]


def test_a_late_write_to_the_database_is_given_its_own_flush(rig):
    rig.database.differences = ["late"]
    assert rig.reset() is None
    assert rig.indices.compared_at[-1] - rig.indices.compared_at[-2] == pytest.approx(FLUSH_SECONDS)


@pytest.mark.parametrize("store", ["database", "indices"])
def test_a_store_that_keeps_differing_fails_the_reset(rig, store):
    getattr(rig, store).differences = ["first", "second", "third"]
    assert rig.reset() == "third"


def test_nothing_is_restored_while_a_consumer_is_stuck(rig):
    stuck = {"consumerGroups": {"group": {"topic": {"metrics": {"totalLag": 7}}}}}
    rig.gms.answer(LAG, lambda request, honest: Response.json(stuck))
    assert rig.reset() == "the mcl consumer still has 7 to process"
    assert rig.database.restores == 0


def test_a_lag_that_is_not_reported_is_made_up_for_by_a_long_pause(rig):
    rig.gms.answer(LAG, lambda request, honest: Response.json({"consumerGroups": {}}))
    rig.reset()
    began = waiting.clock.now()
    assert rig.reset() is None
    assert waiting.clock.now() - began > 10


@pytest.mark.parametrize("urn", ["urn:li:lifecycleStageType:RIPE", "urn:li:dataHubFile:a"])
def test_what_gms_keeps_outside_its_stores_takes_a_restart(rig, urn):
    rig.database.changed_urns = {urn}
    assert rig.reset().startswith(f"{urn} was written, and GMS")


def test_the_copy_is_taken_again_until_start_up_has_stopped_writing(rig):
    rig.indices.differences = ["first", "second"]
    rig.restorer.take_copy(rig.step)
    rig.indices.differences = ["first", "second", "third"]
    with pytest.raises(GateError, match="DataHub kept writing after its start: third"):
        rig.restorer.take_copy(rig.step)
