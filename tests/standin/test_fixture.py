"""The pytest plugin, in a pytest run of its own."""

import re
import subprocess
import sys

from tests.support import ROOT

SUITE = """
import os, sys
import pytest

def test_the_plugin_loads_nothing_until_it_is_used():
    assert {name for name in sys.modules if name.startswith("gate.")} <= {"gate._version", "gate._pytest"}

@pytest.fixture
def w():
    from tests.standin import wiring
    return wiring

@pytest.fixture
def gms(datahub_gms, w):
    return w.Client(datahub_gms)

@pytest.mark.parametrize("again", range(2))
def test_it_starts_empty_and_shows_what_is_stored(datahub_gms, gms, w, again):
    import gate
    assert isinstance(datahub_gms, gate.DataHubGms)
    assert (datahub_gms.urns(), os.environ["DATAHUB_GMS_URL"]) == ([], datahub_gms.url)
    datahub_gms.preload([w.proposal(w.A, "upstreamLineage", w.lineage(w.B))])
    gms.post(w.proposal(w.B, "datasetProfile", {"timestampMillis": 1790000000000}))
    for name in "ab":
        gms.post(w.proposal(w.B, "datasetProperties", {"name": name}), run="one")
    assert datahub_gms.urns() == [w.A, w.B]
    datahub_gms.aspects(w.B)["datasetProperties"].clear()
    assert datahub_gms.aspects(w.B)["datasetProperties"] == {"name": "b"}
    assert datahub_gms.points(w.B, "datasetProfile") == [{"timestampMillis": 1790000000000}]
    assert datahub_gms.edges(w.A) == [("DownstreamOf", w.B)]

def test_the_environment_is_restored():
    assert "DATAHUB_GMS_URL" not in os.environ

def test_a_bad_preload_stores_nothing(datahub_gms, w):
    with pytest.raises(ValueError, match="wrong-type"):
        datahub_gms.preload([w.proposal(w.A, "status", w.PRESENT), w.proposal(w.B, "status", {"removed": 1})])
    assert datahub_gms.urns() == []

def test_an_allowed_loss(datahub_gms, gms, w):
    datahub_gms.allow("urn-invalid")
    gms.post(w.proposal(w.dataset("allowed (old)"), "status", w.PRESENT))
    assert [finding.code for finding in datahub_gms.findings()] == ["urn-invalid"]

def test_an_unmodelled_call(gms):
    gms.call("/nowhere")

def test_a_lost_write(gms, w):
    gms.post(w.proposal(w.dataset("tides (old)"), "status", w.PRESENT))

def test_its_own_failure(gms, w):
    gms.post(w.proposal(w.dataset("beside (old)"), "status", w.PRESENT))
    assert False

def test_a_loss_in_teardown(gms, w, request):
    request.addfinalizer(lambda: gms.post(w.proposal(w.dataset("late (old)"), "status", w.PRESENT)))
"""


def test_a_users_suite(tmp_path, monkeypatch):
    monkeypatch.delenv("DATAHUB_GMS_URL", raising=False)
    (tmp_path / "test_it.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-o", f"pythonpath={ROOT}", "--tb=short", "--assert=plain"]
    out = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert sorted(re.findall(r"^(FAILED|ERROR) test_it.py::(\w+)", out, re.M)) == [
        ("ERROR", "test_a_loss_in_teardown"),
        ("FAILED", "test_a_lost_write"),
        ("FAILED", "test_its_own_failure"),
    ], out
    assert "2 failed, 8 passed, 1 warning, 1 error" in out
    for text in ("tides (old)", "beside (old)", "late (old)", "does not model GET /nowhere"):
        assert text in out.split("short test summary")[0]
