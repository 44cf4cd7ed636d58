"""`gms-gate serve --real` through the real entry point, with a stand-in in the place of the Compose stack."""

import json
import re
import tempfile
from pathlib import Path

import psutil
import pytest

from gate.checks.lint.settings import read_project_settings
from gate.cli.real_stack import StackChoice
from gate.host.waiting import wait_until
from gate.lockfile import IMAGE_LOCK
from tests.support.lent_stand_in import lender_variables
from tests.support.sample import GMS_GATE, write_json
from tests.support.serving import Background, posting, pushing
from tests.support.wire import PRESENT, A, B, dataset, wire_proposal

DROPS = """
honest = server.consume
server.consume = lambda batch: honest([proposal for proposal in batch if "dropped" not in proposal.urn])
"""
WRITE = pushing(wire_proposal(A, "status", PRESENT))


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Makes every lender of this test lend a stand-in, which first runs the given source."""

    def prepare(source=""):
        for name, value in lender_variables(tmp_path, source).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
        monkeypatch.chdir(tmp_path)

    return prepare


def serve(folder, *arguments):
    return Background([*GMS_GATE, "serve", "--real", *arguments], folder, {})


def test_a_command_gets_a_stack_of_its_own_with_all_of_serves_flags(gms_gate, machine, tmp_path):
    machine()
    preload = write_json(tmp_path / "before.json", [wire_proposal(B, "status", PRESENT)])
    outcome = gms_gate(
        "serve", "--real", "--json", "--strict", "--preload", preload, "--record=sent.json", *WRITE
    )
    outcome.assert_passed()
    report = json.loads(outcome.out)
    assert report["findings"] == []
    assert report["notes"][0] == "The server is DataHub v1.7.0."
    assert [record["entityUrn"] for record in json.loads(Path("sent.json").read_bytes())] == [A]
    assert list((tmp_path / "tmp").iterdir()) == []


@pytest.mark.fault("aspect-missing")
def test_a_dropped_write_fails_it_and_leaves_a_file_for_a_report(gms_gate, machine):
    machine(DROPS)
    outcome = gms_gate("serve", "--real", *pushing(wire_proposal(dataset("dropped"), "status", PRESENT)))
    outcome.assert_rejected("aspect-missing", 1)
    (file,) = re.findall(r"to attach to a report: (.+)", outcome.out)
    assert dataset("dropped") in Path(file).read_text()


@pytest.mark.fault("teardown")
@pytest.mark.parametrize("has_started", [True, False])
def test_a_failed_teardown_decides_the_exit_status(gms_gate, machine, has_started):
    machine(f"""
        stack.start_findings = [] if {has_started} else [Code.STORE_UNHEALTHY.finding("mysql exited with 1")]
        stack.stop_findings = [Code.TEARDOWN.finding("a volume remains")]
        stack.logs = {{"gms.log": b"one", "mysql.log": b"two"}}
    """)
    outcome = gms_gate("serve", "--real", *WRITE)
    outcome.assert_rejected("teardown", 4)
    assert outcome.text.count("mysql exited with 1") == (0 if has_started else 1)
    (folder,) = re.findall(r"The logs of the services: (.+)", outcome.text)
    assert Path(folder, "mysql.log").read_text() == "two"


def test_the_saved_logs_mask_a_token_that_the_server_has_logged(machine, tmp_path):
    machine("""
        stack.stop_findings = [Code.TEARDOWN.finding("a volume remains")]
        stack.logs = {"gms.log": b"cannot parse made-up-token"}
    """)
    with serve(tmp_path / "lender") as lender, lender.client() as gms:
        gms.call("/config", {"Authorization": "Bearer made-up-token"})
        lender.press_ctrl_c()
        lender.finish()
    (log,) = tmp_path.glob("lender/gms-gate-evidence/*/gms.log")
    assert log.read_text() == "cannot parse [redacted]"


@pytest.mark.fault("preflight")
@pytest.mark.parametrize("command", [[], ["--", "/bin/sh", "-c", ": > ran"]])
def test_without_an_engine_it_exits_3_and_runs_nothing(gms_gate, tmp_path, monkeypatch, command):
    for name in ("PATH", "TMPDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    outcome = gms_gate("serve", "--real", *command)
    outcome.assert_rejected("preflight", 3)
    assert outcome.out == ""
    assert list(tmp_path.iterdir()) == []


@pytest.mark.fault("usage")
def test_a_wrong_invocation_starts_nothing(gms_gate, tmp_path, monkeypatch, listener):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    for flags in (
        ["--datahub", "1.7.0"],
        ["--lock", IMAGE_LOCK],
        ["--upstream-compose", IMAGE_LOCK],
        ["--real", "--datahub", ""],
        ["--real", "--datahub", "1.4.0"],
        ["--real", "--port", listener.port],
    ):
        gms_gate("serve", *flags, "--", "touch", tmp_path / "ran").assert_rejected("usage", 2)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.fault("wrong-type")
def test_a_faulty_preload_is_refused_before_the_stack_starts(gms_gate, machine, tmp_path):
    machine('stack.start_findings = [Code.PREFLIGHT.finding("it was started")]')
    preload = write_json(tmp_path / "before.json", [wire_proposal(B, "status", {"removed": "no"})])
    outcome = gms_gate("serve", "--real", "--preload", preload, *WRITE)
    outcome.assert_rejected("wrong-type", 1)
    assert "it was started" not in outcome.text


def test_a_flag_for_the_release_or_the_lock_sets_the_projects_stack_aside(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[tool.gms-gate]\ndatahub = "1.6.0"\nlock = "a.json"\nupstream-compose = "a.yml"'
    )
    project = read_project_settings(tmp_path)
    from_settings = StackChoice("1.6.0", tmp_path / "a.json", tmp_path / "a.yml", tmp_path)
    assert StackChoice.merge(None, None, None, project, tmp_path) == from_settings
    from_flag = StackChoice("1.7.0", None, None, tmp_path)
    assert StackChoice.merge("1.7.0", None, None, project, tmp_path) == from_flag


@pytest.mark.fault("unknown-aspect")
def test_the_stand_in_has_the_schema_of_the_projects_release(gms_gate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").write_text('[tool.gms-gate]\ndatahub = "1.6.0"')
    newer = write_json(tmp_path / "newer.json", [wire_proposal(B, "aliases", {"lowercasedUrn": B})])
    gms_gate("serve", "--preload", newer, *WRITE).assert_rejected("unknown-aspect", 1)


@pytest.mark.fault("no-records")
def test_a_lender_that_only_lent_passes_and_lends_only_its_own_stack(gms_gate, machine, tmp_path):
    machine()
    document = json.loads(IMAGE_LOCK.read_bytes())
    document["images"]["kafka"] |= {"repository": "127.0.0.1:1/kafka", "digest": f"sha256:{'0' * 64}"}
    lock = write_json(tmp_path / "lock.json", document)
    with serve(tmp_path / "lender", "--lock", lock) as lender:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+", lender.url)
        outcome = gms_gate("serve", "--real", *WRITE)
        outcome.assert_passed()
        assert "not known to be DataHub's official ones, borrowed from a running" in outcome.out
        gms_gate("serve", "--real", "--", "true").assert_rejected("no-records", 1)
        assert StackChoice("1.7.0", lock, None, tmp_path).find_lender()
        assert StackChoice(None, IMAGE_LOCK, None, tmp_path).find_lender() is None
        assert StackChoice("1.6.0", None, None, tmp_path).find_lender() is None
        lender.press_ctrl_c()
        ended = lender.finish()
    ended.assert_passed()
    assert "The stack was lent to 1 command." in ended.out
    assert list((tmp_path / "tmp").iterdir()) == []


def test_a_lenders_own_url_takes_turns_with_its_borrowers(machine, tmp_path):
    machine(DROPS)
    preload = write_json(tmp_path / "before.json", [wire_proposal(B, "status", PRESENT)])
    holding = "echo holding; until test -e done; do sleep 0.05; done"
    with serve(tmp_path / "lender", "--preload", preload) as lender, lender.client() as gms:
        gms.post(wire_proposal(dataset("dropped"), "status", PRESENT))
        gms.post(wire_proposal(A, "status", PRESENT), queued=False)
        with serve(tmp_path / "borrower", "--", "sh", "-c", holding) as borrower:
            borrower.wait_for("holding")
            lender.wait_for("the catalog is emptied for `serve --real`")
            assert gms.post(wire_proposal(dataset("retried"), "status", PRESENT), run="one").status == 503
            assert gms.call("/entities?action=delete", document={"urn": A}).status == 503
            with serve(tmp_path / "next", *WRITE) as waiting:
                waiting.wait_for(
                    f"waiting: the stack is lent to `serve --real` (process {borrower.process.pid})"
                )
                (tmp_path / "borrower/done").touch()
                waiting.finish().assert_passed()
        assert gms.post(wire_proposal(dataset("retried"), "status", PRESENT), run="one").status == 200
        assert gms.value(A, "status") is None
        assert gms.value(B, "status") == PRESENT
        lender.press_ctrl_c()
        outcome = lender.finish("aspect-missing")
    outcome.assert_rejected("aspect-missing", 1)
    assert re.findall(r"error\[write-refused\]: (.+) reached no server", outcome.out) == [
        "POST /entities?action=delete"
    ]


@pytest.mark.fault("server-down")
def test_a_lender_that_is_killed_during_a_loan_fails_the_borrower(gms_gate, machine, tmp_path):
    machine()
    with serve(tmp_path / "lender") as lender:
        lender.wait_for("is listening")
        (owner,) = psutil.Process(lender.process.pid).children()
        _, *write = WRITE
        script = f'"$@" && kill -9 {owner.pid} && sleep 0.2'
        gms_gate("serve", "--real", "--", "sh", "-c", script, "sh", *write).assert_rejected("server-down", 3)
        lender.finish("teardown").assert_rejected("teardown", 4)
    assert StackChoice(None, None, None, tmp_path).find_lender() is None


def test_a_killed_serve_leaves_nothing(machine, tmp_path):
    machine()
    with serve(tmp_path / "lender") as lender:
        lender.wait_for("is listening")
        lender.process.kill()
    assert wait_until(lambda: not any((tmp_path / "tmp").iterdir()), 60)


@pytest.mark.fault("unverifiable")
def test_a_push_of_which_nothing_can_be_verified_does_not_pass(gms_gate, machine):
    machine("""
        from gate.model.standin import Response
        planted = Response.json({"data": {"plant": 1}})
        server.answer(lambda request: b"plant" in request.body, lambda *_: planted)
    """)
    outcome = gms_gate("serve", "--real", *posting("/api/graphql", {"query": "mutation { plant }"}))
    outcome.assert_rejected("unverifiable", 1)
    assert "no-records" not in outcome.text


def test_a_borrower_with_another_tmpdir_says_how_long_the_server_has_been_idle(
    gms_gate, machine, tmp_path, monkeypatch
):
    machine("""
        honest = stack.reset

        def reset(urns, idle_seconds, on_restart):
            print("idle:", {0: "unknown", float("inf"): "always"}.get(idle_seconds, "lately"), flush=True)
            return honest(urns)

        stack.reset = reset
    """)
    with serve(tmp_path / "lender") as lender:
        lender.wait_for("is listening")
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
        gms_gate("serve", "--real", *posting("/entities?action=exists", {"urn": A}))
        gms_gate("serve", "--real", *posting("/openapi/v1/tracking/track", {"type": "PageViewEvent"}))
        gms_gate("serve", "--real", *posting("/an/unknown/route", {}))
        gms_gate("serve", "--real", *WRITE).assert_passed()
        lender.wait_for("lately")
        assert re.findall(r"idle: (\w+)", lender.text) == ["always", "unknown", "unknown", "lately"]
