"""The pytest plugin, in a pytest run of its own."""

import re
import subprocess
import sys

import pytest

from tests.support.sample import ROOT

SUITE = """
import os, sys, threading, types
import pytest

def test_the_plugin_loads_nothing_until_it_is_used():
    assert "gate" not in sys.modules

@pytest.fixture
def w():
    from tests.support import wire
    return wire

@pytest.fixture
def gms(datahub_gms, w):
    return w.Client(datahub_gms)

@pytest.mark.parametrize("again", range(2))
def test_it_starts_empty_and_shows_what_is_stored(datahub_gms, gms, w, again):
    import gate
    assert isinstance(datahub_gms, gate.DataHubGms)
    assert datahub_gms.urns() == []
    assert os.environ["DATAHUB_GMS_URL"] == datahub_gms.url
    datahub_gms.preload([w.wire_proposal(w.A, "upstreamLineage", w.lineage(w.B))])
    gms.post(w.wire_proposal(w.B, "datasetProfile", {"timestampMillis": 1790000000000}))
    for name in "ab":
        gms.post(w.wire_proposal(w.B, "datasetProperties", {"name": name}), run="one", queued=False)
    assert datahub_gms.urns() == [w.A, w.B]
    datahub_gms.aspects(w.B)["datasetProperties"].clear()
    assert datahub_gms.aspects(w.B)["datasetProperties"] == {"name": "b"}
    assert datahub_gms.points(w.B, "datasetProfile") == [{"timestampMillis": 1790000000000}]
    assert datahub_gms.edges(w.A) == [("DownstreamOf", w.B)]

def test_the_environment_is_restored():
    assert "DATAHUB_GMS_URL" not in os.environ

def test_a_bad_preload_stores_nothing(datahub_gms, w):
    with pytest.raises(ValueError, match="wrong-type"):
        sound = w.wire_proposal(w.A, "status", w.PRESENT)
        datahub_gms.preload([sound, w.wire_proposal(w.B, "status", {"removed": 1})])
    assert datahub_gms.urns() == []

@pytest.mark.parametrize("nothing", [[], [{}], "empty.json", "empty"])
def test_a_preload_without_metadata(datahub_gms, nothing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.json").write_text("[]")
    (tmp_path / "empty").mkdir()
    with pytest.raises(ValueError, match="holds no metadata"):
        datahub_gms.preload(nothing)

def test_an_allowed_loss(datahub_gms, gms, w):
    datahub_gms.allow("urn-invalid")
    gms.post(w.wire_proposal(w.dataset("allowed (old)"), "status", w.PRESENT))
    assert [finding.code for finding in datahub_gms.findings()] == ["urn-invalid"]

def test_an_unmodelled_call(gms):
    gms.call("/nowhere")

def test_a_lost_write(gms, w):
    gms.post(w.wire_proposal(w.dataset("tides (old)"), "status", w.PRESENT))

def test_its_own_failure(gms, w):
    gms.post(w.wire_proposal(w.dataset("beside (old)"), "status", w.PRESENT))
    assert False

def test_a_blind_rewrite(gms, w):
    gms.post(*(w.wire_proposal(w.A, "upstreamLineage", w.lineage(urn)) for urn in (w.B, w.C)), run="one")

@pytest.fixture(scope="session")
def kept():
    kept = types.SimpleNamespace()
    yield kept
    kept.lose("session")

@pytest.fixture
def flushing(kept):
    yield
    kept.lose("teardown")

def test_a_loss_in_a_fixture_that_outlasts_it(flushing, kept, gms, w):
    kept.lose = lambda name: gms.post(w.wire_proposal(w.dataset(f"{name} (old)"), "status", w.PRESENT))

def test_a_loss_in_a_thread(datahub_gms, kept):
    threading.Timer(0.05, kept.lose, ["thread"]).start()

def test_a_loss_before_a_skip(datahub_gms, kept):
    kept.lose("skipped")
    pytest.skip()

def test_that_leaves_a_daemon(datahub_gms, kept):
    kept.go = threading.Event()
    kept.daemon = threading.Thread(target=lambda: kept.go.wait() and kept.lose("daemon"), daemon=True)
    kept.daemon.start()

def test_a_loss_without_the_fixture(kept):
    kept.go.set()
    kept.daemon.join()

@pytest.fixture
def early(kept):
    kept.lose("early")

def test_a_loss_before_the_fixture(early, datahub_gms):
    pass

def test_a_loss_at_the_end_of_the_session(datahub_gms):
    assert datahub_gms.findings() == []
"""


def run_pytest(project, suite, cwd=None):
    (project / "test_it.py").write_text(suite)
    command = [sys.executable, "-m", "pytest", "-o", f"pythonpath={ROOT}", "--tb=short", "--assert=plain"]
    return subprocess.run([*command, project], cwd=cwd or project, capture_output=True, text=True).stdout


def test_a_users_suite(tmp_path, monkeypatch):
    monkeypatch.delenv("DATAHUB_GMS_URL", raising=False)
    out = run_pytest(tmp_path, SUITE)
    assert sorted(re.findall(r"^(FAILED|ERROR) test_it.py::(\w+)", out, re.M)) == [
        ("ERROR", "test_a_loss_at_the_end_of_the_session"),
        ("ERROR", "test_a_loss_before_a_skip"),
        ("ERROR", "test_a_loss_before_the_fixture"),
        ("ERROR", "test_a_loss_in_a_fixture_that_outlasts_it"),
        ("ERROR", "test_a_loss_in_a_thread"),
        ("FAILED", "test_a_blind_rewrite"),
        ("FAILED", "test_a_loss_without_the_fixture"),
        ("FAILED", "test_a_lost_write"),
        ("FAILED", "test_its_own_failure"),
    ], out
    assert "4 failed, 15 passed, 1 skipped, 3 warnings, 5 errors" in out
    details = out.split("short test summary")[0]
    for name in ("tides", "beside", "teardown", "thread", "skipped", "daemon", "early", "session"):
        assert f"{name} (old)" in details
    assert "warning[not-modelled]: the stand-in does not model GET /nowhere" in details
    assert "`pytest --gms real` runs this test on DataHub itself" in details
    assert re.findall(r"(\w+) left a thread running", details) == ["test_that_leaves_a_daemon"]


TWO_TAGGERS = """
from tests.support import wire as w

def test_two_taggers(datahub_gms):
    for name in ("pii", "fresh"):
        tags = w.wire_proposal(w.A, "globalTags", {"tags": [{"tag": f"urn:li:tag:{name}"}]})
        w.Client(datahub_gms).post(tags, run="one", queued=False)

def test_a_bad_urn(datahub_gms):
    w.Client(datahub_gms).post(w.wire_proposal(w.dataset("tides (old)"), "status", w.PRESENT))

def test_without_the_fixture():
    pass
"""


@pytest.mark.parametrize(
    ("settings", "outcome", "shown"),
    [
        ('allow = ["urn-invalid"]', "3 passed, 1 warning", "UserWarning: warning[overwritten]"),
        ('allow = ["urn-invalid"]\nstrict = true', "1 failed, 2 passed in", "error[overwritten]"),
        ("strikt = true", "1 passed, 2 errors", "error[config-invalid]"),
    ],
)
def test_a_warning_is_shown_and_the_projects_settings_apply(tmp_path, settings, outcome, shown):
    (project := tmp_path / "project").mkdir()
    (project / "pyproject.toml").write_text(f"[tool.gms-gate]\n{settings}")
    out = run_pytest(project, TWO_TAGGERS, cwd=tmp_path)
    assert outcome in out, out
    assert shown in out, out
