"""The edges of earlier files are read back, and the snapshot's hash covers the values."""

import pytest

from gate.model.server.graph import Edge
from gate.model.standin import StandIn
from gate.run import embedded
from tests.support.records import proposal
from tests.support.sample import NOTICES, SCANS, write_json

pytestmark = pytest.mark.usefixtures("shared_transit")

TAG = "urn:li:tag:a"


@pytest.fixture
def tagged_file(tmp_path):
    return write_json(tmp_path / "first.json", [proposal(NOTICES, "globalTags", {"tags": [{"tag": TAG}]})])


@pytest.fixture
def lose_the_edge(monkeypatch):
    def from_ingestion(number):
        class Forgetful(StandIn):
            ingestions = 0

            def consume(self, batch):
                self.ingestions += 1
                return super().consume(batch)

            def index(self):
                faults = super().index()
                if self.ingestions >= number:
                    with self.lock:
                        self.gms.graph.update(remove=[Edge(NOTICES, "TaggedWith", TAG)])
                return faults

        monkeypatch.setattr(embedded, "StandIn", Forgetful)

    return from_ingestion


@pytest.mark.fault("relationship-differs")
def test_an_edge_of_the_previous_release_is_read_again(gms_gate, small_file, tagged_file, lose_the_edge):
    lose_the_edge(2)
    outcome = gms_gate("rehearse", "--file", small_file, "--previous", tagged_file)
    outcome.assert_rejected("relationship-differs", 1, "untouched")


@pytest.mark.fault("relationship-differs")
def test_the_edges_of_a_preload_are_read(gms_gate, small_file, tagged_file, lose_the_edge):
    lose_the_edge(1)
    outcome = gms_gate("rehearse", "--file", small_file, "--preload", tagged_file)
    outcome.assert_rejected("relationship-differs", 1, "preload")


def test_the_snapshots_hash_depends_on_the_values(gms_gate, tmp_path):
    def snapshot_hash(description):
        records = [proposal(SCANS, "datasetProperties", {"description": description})]
        outcome = gms_gate("rehearse", "--file", write_json(tmp_path / f"{description}.json", records))
        outcome.assert_passed()
        return outcome.summary["variants"][0]["snapshot_sha256"]

    assert snapshot_hash("a") != snapshot_hash("b")
