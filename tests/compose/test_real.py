"""`serve --real` and `pytest --gms real` on the engine. Most of these tests borrow one stack."""

import os
import re
import shlex
import shutil
import signal
import sys
from types import SimpleNamespace

import psutil
import pytest

from gate.compose.topology import SYSTEM_UPDATE
from tests.compose.harness import Site, wait_until
from tests.support.pushes import PRODUCERS, assert_expected
from tests.support.sample import GMS_GATE, ROOT
from tests.support.serving import Background
from tests.support.walk_through import code_blocks
from tests.support.wire import PRESENT, V2, dataset, wire_proposal

pytestmark = pytest.mark.docker

QUERY = '{ dataProcessInstance(urn: "urn:li:dataProcessInstance:one") { state { status } } }'
ANSWER = b'{ "data":{"z": 1.50, "a":"\\u00e9\xc3\xa9"} }\r\n'  # No JSON encoder would write it so.
FAULTS = f"""
from gate.model.standin import Response
answer = Response(200, {{}}, {ANSWER!r})
server.answer(lambda request: b"dataProcessInstance(" in request.body, lambda *_: answer)
honest = server.consume
server.consume = lambda batch: honest([proposal for proposal in batch if "dropped" not in proposal.urn])
"""
MORE_TESTS = """

def test_the_next_one_sees_an_empty_catalog(datahub_gms):
    assert datahub_gms.urns() == []
    assert datahub_gms.aspects("urn:li:dataset:(urn:li:dataPlatform:postgres,orchard.daily_yield,PROD)") == {}
    assert datahub_gms.edges(CRATES, "incoming") == []


def test_a_write_that_the_server_drops(datahub_gms):
    from datahub.emitter.rest_emitter import DatahubRestEmitter, EmitMode

    dropped = Dataset(platform="postgres", name="dropped", display_name="Dropped")
    DatahubRestEmitter(datahub_gms.url).emit_mcps(dropped.as_mcps(), emit_mode=EmitMode.ASYNC)
"""
WAITING_TEST = """
import pathlib, time

def test_it(datahub_gms):
    pathlib.Path("running").touch()
    time.sleep(600)
"""


def stack_flags(site, engine, prefix="--", replaced=None):
    lock = engine.images.write_lock(site.folder / "lock.json", replaced)
    return [f"{prefix}lock={lock}", f"{prefix}upstream-compose={engine.upstream}"]


def run_manuals_test(venv, folder, site, *options):
    """Run the manual's example and two more tests, in an environment that has what the manual installs."""
    folder.mkdir(exist_ok=True)
    (folder / "test_catalog.py").write_text(code_blocks("test-a-push.md", "With pytest")[1] + MORE_TESTS)
    env = site.env | {"PYTHONPATH": f"{site.env['PYTHONPATH']}{os.pathsep}{ROOT}"}
    with Background([venv.executable("pytest"), *options], folder, env) as process:
        return process.finish()


def assert_only_the_dropped_write_failed(outcome):
    assert re.findall(r"^(?:FAILED|ERROR) \S+::(\w+)", outcome.out, re.M) == [
        "test_a_write_that_the_server_drops"
    ], outcome.text
    assert "1 failed, 2 passed" in outcome.out
    assert "error[aspect-missing]" in outcome.out


@pytest.fixture(scope="module")
def lender(engine, tmp_path_factory):
    """A `serve --real` without a command. Ctrl-C ends it after the module, and must leave nothing."""
    site = Site(tmp_path_factory.mktemp("lender"), engine, set())
    flags = stack_flags(site, engine, replaced=site.faulty_gms(FAULTS))
    try:
        with Background([*GMS_GATE, "serve", "--real", *flags], site.folder, site.env) as process:
            yield SimpleNamespace(site=site, process=process, url=process.url)
            process.press_ctrl_c()
            process.finish().assert_passed()
        assert len(site.projects) == 1, "a reset fell back to a restart"
        site.assert_nothing_left()
    finally:
        site.close()


class Borrower(Background):
    """A `serve --real` whose command, after the given one, holds the stack for the test to use."""

    def __init__(self, lender, folder, *flags, command="true"):
        script = f"{command} && echo holding $DATAHUB_GMS_URL && until test -e done; do sleep 0.05; done"
        super().__init__(
            [*GMS_GATE, "serve", "--real", *flags, "--", "sh", "-c", script], folder, lender.site.env
        )
        self._done = folder / "done"

    @property
    def url(self):
        self.wait_for("holding http")
        return re.search(r"holding (http\S+)", self.text)[1]

    def finish(self, *faults):
        self._done.touch()
        return super().finish(*faults)


@pytest.mark.xdist_group("lender")
@pytest.mark.parametrize("name", ["csv-enricher", "dbt", "emitter-script", "sdk-v2-script"])
def test_a_pushing_producer_meets_its_expectations(lender, venv, tmp_path, name):
    shutil.copytree(PRODUCERS / name, tmp_path, dirs_exist_ok=True)
    if name == "dbt":
        (tmp_path / "recipe.yml").write_text(code_blocks("test-a-push.md", "With `serve`")[1])
        command = "datahub ingest -c recipe.yml"
    else:
        command = (tmp_path / "run.txt").read_text().splitlines()[1]
    # The CLI looks for updates on other hosts, so it is confined to the front.
    confined = 'HOME="$PWD" GMS_GATE_PEER="${DATAHUB_GMS_URL#http://}"'
    command = f"{confined} {shlex.quote(str(venv.path))}/bin/{command}"
    with Borrower(lender, tmp_path, "--preload", "preload.json", command=command) as borrower:
        with borrower.client() as gms:
            assert_expected(name, gms)
        outcome = borrower.finish()
    outcome.assert_passed()
    assert "borrowed from a running `gms-gate serve --real`" in outcome.out


@pytest.mark.xdist_group("lender")
def test_a_query_that_the_stand_in_cannot_answer_comes_back_byte_for_byte(lender, gms):
    assert gms.graphql(QUERY).status == 501
    with Borrower(lender, lender.site.folder / "query", "--allow-no-writes") as borrower:
        with borrower.client() as client:
            assert client.graphql(QUERY).body == ANSWER
            assert client.graphql("{ __typename }").status == 200  # The image's own GraphQL works.
        borrower.finish().assert_passed()


@pytest.mark.xdist_group("lender")
@pytest.mark.fault("aspect-missing")
def test_a_token_that_passes_the_front_is_in_no_output(lender, tmp_path):
    token = "eyJ0ZXN0Ijoib25seSJ9.made-up"
    # The write is lost, and its value quotes the token, so that the findings have cause to show it.
    write = wire_proposal(dataset("dropped"), "datasetProperties", {"description": f"sent with {token}"})
    kept = wire_proposal(dataset("kept"), "status", PRESENT)
    with Borrower(lender, tmp_path, "--record", "sent.json") as borrower:
        with borrower.client() as client:
            client.post(kept)
            headers = V2 | {"Authorization": f"Bearer {token}"}
            batch = {"proposals": [write], "async": "true"}
            assert client.call("/aspects?action=ingestProposalBatch", headers, batch).status == 200
        outcome = borrower.finish("aspect-missing")
    outcome.assert_rejected("aspect-missing", 1)
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert any(file.name == "disagreements.json" for file in files)
    assert [file.name for file in files if token in file.read_text()] == []
    assert token not in lender.process.text
    assert "sent with [redacted]" in (tmp_path / "sent.json").read_text()
    assert "which is masked in the recording" in outcome.out


@pytest.mark.xdist_group("lender")
def test_the_manuals_test_on_a_borrowed_stack(lender, venv, tmp_path):
    outcome = run_manuals_test(venv, tmp_path, lender.site, "--gms", "real")
    assert_only_the_dropped_write_failed(outcome)
    assert "borrowed from a running `gms-gate serve --real`" in outcome.err
    assert "3 passed" in run_manuals_test(venv, tmp_path, lender.site).out  # The model keeps that write.


def test_two_xdist_workers_share_one_stack_of_the_sessions_own(site, engine, venv, tmp_path):
    flags = stack_flags(site, engine, "--gms-", site.faulty_gms(FAULTS))
    outcome = run_manuals_test(venv, tmp_path, site, "--gms", "real", "-n", "2", "-v", *flags)
    assert_only_the_dropped_write_failed(outcome)
    assert set(re.findall(r"^\[(gw\d)\]", outcome.out, re.M)) == {"gw0", "gw1"}
    assert len(site.projects) == 1
    site.assert_nothing_left()


def test_a_killed_pytest_leaves_nothing(site, engine, tmp_path):
    (tmp_path / "test_it.py").write_text(WAITING_TEST)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "test_it.py",
        "--gms=real",
        *stack_flags(site, engine, "--gms-"),
    ]
    with Background(command, tmp_path, site.env) as session:
        wait_until(lambda: (tmp_path / "running").exists() or session.process.poll() is not None, "the test")
        assert site.objects(), session.text
        os.killpg(session.process.pid, signal.SIGKILL)
    wait_until(lambda: not site.processes(), "the lender to end")
    site.assert_nothing_left()


@pytest.mark.fault("terminated")
def test_sigterm_during_the_start_leaves_nothing(site, engine, tmp_path):
    flags = stack_flags(site, engine, replaced=site.image("system-update", "exec sleep 600"))
    command = [*GMS_GATE, "serve", "--real", *flags, "--", "touch", "ran"]
    with Background(command, tmp_path, site.env) as serve:
        serve.wait_for("are healthy")
        wait_until(lambda: site.is_running(SYSTEM_UPDATE), "SystemUpdate")
        serve.process.terminate()
        outcome = serve.finish("terminated")
    outcome.assert_rejected("terminated", 143)
    assert "stores  kafka-broker, mysql, opensearch are healthy" in outcome.err
    assert not (tmp_path / "ran").exists()
    site.assert_nothing_left()


@pytest.mark.xdist_group("clean")
@pytest.mark.fault("teardown")
def test_clean_removes_what_a_killed_lender_leaves(gms_gate, site, engine, tmp_path):
    flags = stack_flags(site, engine, replaced=site.image("system-update", "exec sleep 600"))
    with Background([*GMS_GATE, "serve", "--real", *flags], tmp_path, site.env) as serve:
        serve.wait_for("are healthy")
        wait_until(lambda: site.is_running(SYSTEM_UPDATE), "SystemUpdate")
        (lender,) = psutil.Process(serve.process.pid).children()
        lender.kill()
        serve.finish("teardown").assert_rejected("teardown", 4)
    assert site.objects()
    gms_gate("clean").assert_passed()
    site.assert_nothing_left()
