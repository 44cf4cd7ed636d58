"""`pytest --gms real` in a pytest run of its own, with a stand-in in the place of the Compose stack."""

import re
import sys

import pytest

from tests.support.lent_stand_in import lender_variables
from tests.support.sample import ROOT, write_json
from tests.support.serving import Background
from tests.support.wire import PRESENT, C, wire_proposal

MARKED = """
import pytest

@pytest.mark.datahub_real
def test_marked():
    pass
"""
SUITE = """
import types
import pytest
from tests.support import wire as w

kept = types.SimpleNamespace()

@pytest.mark.parametrize("again", range(2))
def test_it_starts_with_the_preloads_alone(datahub_gms, again):
    assert datahub_gms.urns() == [w.C]
    datahub_gms.preload([w.wire_proposal(w.A, "upstreamLineage", w.lineage(w.B))])
    kept.client = w.Client(datahub_gms)
    kept.client.post(w.wire_proposal(w.B, "datasetProfile", {"timestampMillis": 1790000000000}))
    kept.client.post(w.wire_proposal(w.B, "datasetProperties", {"name": "b"}))
    assert datahub_gms.urns() == [w.A, w.B, w.C]
    assert datahub_gms.aspects(w.B)["datasetProperties"] == {"name": "b"}
    assert datahub_gms.points(w.B, "datasetProfile") == [{"timestampMillis": 1790000000000}]
    assert datahub_gms.edges(w.A) == [("DownstreamOf", w.B)]
    assert datahub_gms.findings() == []

def test_a_bad_preload(datahub_gms):
    with pytest.raises(ValueError, match="wrong-type"):
        datahub_gms.preload([w.wire_proposal(w.B, "status", {"removed": 1})])

def test_a_dropped_write(datahub_gms):
    kept.client.post(w.wire_proposal(w.dataset("dropped"), "status", w.PRESENT))

@pytest.fixture
def flushing(datahub_gms):
    yield
    kept.client.post(w.wire_proposal(w.dataset("dropped late"), "status", w.PRESENT))

def test_a_dropped_write_in_a_teardown(flushing):
    pass

def test_a_read_between_loans():
    assert kept.client.graphql("{ me }").status == 503

def test_a_write_between_loans():
    kept.client.post(w.wire_proposal(w.A, "status", w.PRESENT))

def test_that_loses_its_server(datahub_gms):
    kept.client.post(w.wire_proposal(w.dataset("fatal"), "status", w.PRESENT))

def test_the_next_one_is_not_blamed(datahub_gms):
    assert datahub_gms.urns() == [w.C]
"""
TWO_WITH_THE_FIXTURE = """
def test_one(datahub_gms): pass
def test_two(datahub_gms): pass
def test_without(): pass
"""


@pytest.fixture
def run_pytest(tmp_path):
    """Runs pytest on a suite. Its lender lends a stand-in, which first runs `lender`."""

    def run(suite, *options, settings=None, conftest="", lender=""):
        (tmp_path / "test_it.py").write_text(suite)
        (tmp_path / "conftest.py").write_text(conftest)
        (tmp_path / "pyproject.toml").write_text(f"[tool.gms-gate]\n{settings}" if settings else "")
        command = [sys.executable, "-m", "pytest", "-o", f"pythonpath={ROOT}", "--strict-markers", "-rsfE"]
        with Background([*command, *options], tmp_path, lender_variables(tmp_path, lender)) as process:
            return process.finish()

    return run


def test_a_users_suite(run_pytest, tmp_path):
    write_json(tmp_path / "before.json", [wire_proposal(C, "status", PRESENT)])
    lender = """
        honest = server.consume
        server.consume = lambda batch: honest([write for write in batch if "dropped" not in write.urn])

        def die(request, response):
            stack.problem = "mysql exited with 137"
            return response

        server.answer(lambda request: b"fatal" in request.body, die)
    """
    outcome = run_pytest(MARKED + SUITE, settings='gms = "real"\npreload = ["before.json"]', lender=lender)
    assert sorted(re.findall(r"^(FAILED|ERROR) test_it.py::(\w+)", outcome.out, re.M)) == [
        ("ERROR", "test_a_dropped_write_in_a_teardown"),
        ("FAILED", "test_a_dropped_write"),
        ("FAILED", "test_a_write_between_loans"),
        ("FAILED", "test_that_loses_its_server"),
    ], outcome.text
    assert "3 failed, 7 passed, 1 error" in outcome.out
    assert "error[server-down]: mysql exited with 137" in outcome.out
    assert "error[write-refused]: POST /aspects?action=ingestProposalBatch reached no server" in outcome.out
    assert "the stack is restarting on new volumes, because mysql exited with 137" in outcome.err
    file = re.search(r"to attach to a report: (.+)", outcome.out)[1]
    assert "dropped" in (tmp_path / file).read_text()
    assert list((tmp_path / "tmp").glob("gms-gate-*")) == []


def test_the_option_outranks_the_setting_and_a_marked_test_is_skipped_with_the_reason(run_pytest):
    outcome = run_pytest(MARKED, "--gms", "stand-in", settings='gms = "real"')
    assert "1 skipped" in outcome.out
    assert "needs DataHub itself: run pytest with `--gms real`" in outcome.out


def test_the_stand_in_can_be_chosen_over_a_stack_in_addopts(run_pytest):
    addopts = '[tool.pytest.ini_options]\naddopts = "--gms real --datahub 1.7.0 --gms-lock=absent.json"'
    outcome = run_pytest(MARKED + TWO_WITH_THE_FIXTURE, "--gms", "stand-in", settings=addopts)
    assert "3 passed, 1 skipped" in outcome.out, outcome.text


def test_it_needs_none_of_the_type_names_that_pytest_6_lacks(run_pytest):
    forgets = "import pytest\ndel pytest.Config, pytest.Parser"
    outcome = run_pytest(TWO_WITH_THE_FIXTURE, "--gms", "real", conftest=forgets)
    assert "3 passed" in outcome.out, outcome.text


def test_a_stack_that_does_not_start_is_an_error_in_each_test_that_needs_it(run_pytest):
    lender = 'stack.start_findings = [Code.STORE_UNHEALTHY.finding("mysql exited with 1")]'
    outcome = run_pytest(TWO_WITH_THE_FIXTURE, "--gms=real", lender=lender)
    assert "1 passed, 2 errors" in outcome.out
    assert len(re.findall(r"^error\[store-unhealthy\]: mysql exited with 1", outcome.out, re.M)) == 2


def test_a_failed_teardown_fails_the_session(run_pytest):
    lender = 'stack.stop_findings = [Code.TEARDOWN.finding("a volume remains")]'
    outcome = run_pytest(TWO_WITH_THE_FIXTURE, "--gms", "real", "--datahub", "1.7.0", lender=lender)
    assert "3 passed" in outcome.out
    assert outcome.status == 1
    assert "error[teardown]: a volume remains" in outcome.err


def test_ctrl_c_removes_the_stack_before_pytest_ends(run_pytest, tmp_path):
    suite = "import os, time\ndef test_it(datahub_gms):\n    os.killpg(0, 2)\n    time.sleep(600)"
    outcome = run_pytest(suite, "--gms", "real")
    assert outcome.status == pytest.ExitCode.INTERRUPTED
    assert list((tmp_path / "tmp").glob("gms-gate-*")) == []


@pytest.mark.parametrize(
    ("options", "settings", "message"),
    [
        (["--datahub", "1.6.0"], None, "so they need `--gms real`"),
        (["--gms", "real", "--gms-lock=absent.json"], None, "error[lock-invalid]"),
        ([], 'gms = "rael"', "error[config-invalid]"),
    ],
)
def test_a_wrong_choice_is_a_usage_error(run_pytest, options, settings, message):
    outcome = run_pytest(MARKED, *options, settings=settings)
    assert outcome.status == pytest.ExitCode.USAGE_ERROR
    assert message in outcome.err


def test_a_project_keeps_its_own_options_of_the_same_names(run_pytest, tmp_path):
    adds = 'def pytest_addoption(parser):\n    parser.addoption("{}")\n'
    (late := tmp_path / "loaded_late").mkdir()
    (late / "conftest.py").write_text(adds.format("--gms"))
    (late / "test_late.py").write_text("def test_late(): pass")
    suite = 'def test_it(pytestconfig):\n    assert pytestconfig.getoption("datahub") == "staging"'
    outcome = run_pytest(suite, "--datahub", "staging", conftest=adds.format("--datahub"))
    assert "2 passed" in outcome.out, outcome.text
