"""Wrong invocations and unfit machines: one clear message, the right status, and never a green run."""

import os
import shutil
import tempfile
from types import SimpleNamespace

import pytest

from gate.evidence.writer import REPORT_RENDERERS
from gate.host import python
from gate.model.sdk import environment
from gate.run import artifact
from tests.support.sample import VARIANT, fault, streamt_profile, streamt_wheel


@pytest.mark.parametrize(
    ("code", "arguments", "said"),
    [
        fault("no-command", "usage", [], "required: COMMAND"),
        fault("misspelt-command", "usage", ["rehears"], "did you mean `rehearse`"),
        fault("misspelt-flag", "usage", ["rehearse", "--whel", "x"], "did you mean `--wheel`"),
        fault("an-existing-server", "usage", ["run", "--gms-url", "http://127.0.0.1:1"], "unrecognized"),
        fault(
            "misspelt-variant",
            "usage",
            ["rehearse", "--variant", "with-kafka"],
            "did you mean `with-kafka-instance`",
        ),
        fault("empty-variant", "usage", ["rehearse", "--variant", ""], "has no variant"),
        fault("empty-wheel", "usage", ["rehearse", "--wheel", ""], "path is empty"),
        fault("empty-bundle", "usage", ["verify", ""], "path is empty"),
        fault("wheel-and-file", "usage", ["rehearse", "--wheel", "a.whl", "--file", "a.json"], "not both"),
        fault("two-files", "usage", ["rehearse", "--file", "a.json", "--file", "b.json"], "given twice"),
        fault("missing-file", "usage", ["rehearse", "--file", "absent.json"], "does not exist"),
        fault("waiving-a-must", "usage", ["rehearse", "--allow", "edge-missing"], "cannot be allowed"),
        fault("misspelt-code", "usage", ["rehearse", "--allow", "overwriten"], "did you mean `overwritten`"),
        fault("preload-when-exact", "usage", ["rehearse", "--preload", __file__], "is exact"),
        fault("not-a-wheel", "wheel-count", ["rehearse", "--wheel", __file__], "does not end in .whl"),
        fault("missing-previous", "usage", ["rehearse", "--previous", "absent"], "does not exist"),
        fault("missing-edits", "usage", ["rehearse", "--edits", "absent.json"], "does not exist"),
        fault("token", "token-refused", ["run", "--token=hunter2hunter2"], "no credential"),
    ],
)
def test_a_wrong_invocation_touches_nothing(gms_gate, code, arguments, said):
    outcome = gms_gate(*arguments)
    outcome.assert_rejected(code, 2)
    assert said in outcome.text
    assert "hunter2" not in outcome.text
    assert not (outcome.evidence and any(outcome.evidence.iterdir()))


@pytest.mark.fault("usage")
def test_an_earlier_bundle_is_never_overwritten(gms_gate, tmp_path):
    (tmp_path / "summary.json").write_text("earlier")
    gms_gate("rehearse", "--evidence", tmp_path).assert_rejected("usage", 2)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("summary.json", "earlier")]


@pytest.mark.fault("python-missing")
def test_without_python_310_the_run_fails_and_says_how_to_get_it(gms_gate, no_python):
    outcome = gms_gate("rehearse")
    outcome.assert_rejected("python-missing", 3, "preflight")
    assert "uv python install 3.10" in outcome.text
    assert {step["status"] for step in outcome.summary["steps"][1:]} == {"not-run"}


@pytest.mark.parametrize(
    "place", ["python3.10", "versions/3.10.9/bin/python3.10"], ids=["path", "inactive-pyenv"]
)
def test_python_310_is_found(sdk, no_python, tmp_path, place):
    (tmp_path / "python3").write_text("#!/bin/sh\nexit 127\n")  # as a pyenv shim does
    (tmp_path / "python3").chmod(0o755)
    (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / place).symlink_to(sdk.python.resolve())
    assert python.find_python() == sdk.python.resolve()


@pytest.mark.fault("install-failed")
def test_an_index_that_is_down_is_not_blamed_on_the_wheel_and_pips_settings_count(
    gms_gate, sdk, monkeypatch, tmp_path
):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "pip.conf").write_text("[global]\nindex-url = http://user:hunter2@127.0.0.1:1/simple\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    outcome = gms_gate("generate", "--wheel", streamt_wheel(tmp_path))
    outcome.assert_rejected("install-failed", 3, "install")
    assert "127.0.0.1:1/simple" in outcome.text
    assert "hunter2" not in outcome.text


@pytest.mark.fault("machine-error")
def test_a_cache_that_cannot_be_made(gms_gate, sdk, small_file, monkeypatch):
    monkeypatch.setenv("GMS_GATE_CACHE", str(small_file / "cache"))
    gms_gate("rehearse", "--file", small_file).assert_rejected("machine-error", 3, "cli")


@pytest.mark.fault("usage")
@pytest.mark.parametrize("flag", ["--file", "--wheel"])
def test_a_subject_that_may_not_be_read(gms_gate, tmp_path, monkeypatch, flag):
    (subject := tmp_path / "subject.whl").touch()
    monkeypatch.setattr(
        os, "access", lambda path, mode, **_: (path, mode) != (subject, os.R_OK)
    )  # also for root
    gms_gate("rehearse", flag, subject).assert_rejected("usage", 2)


def test_a_moved_cache_is_not_taken_for_an_installed_cli(sdk, monkeypatch, tmp_path):
    installed = []
    (tmp_path / sdk.path.name).symlink_to(sdk.path)
    monkeypatch.setenv("GMS_GATE_CACHE", str(tmp_path))
    monkeypatch.setattr(environment, "_install", lambda sdk, key: installed.append(sdk))
    assert [environment.installed_sdk()] == installed


@pytest.mark.fault("internal-error")
def test_a_crash_of_the_gate_is_no_verdict_on_the_producer(gms_gate, small_file, monkeypatch):
    monkeypatch.setattr(artifact, "analyse", lambda *_, **__: 1 / 0)
    gms_gate("rehearse", "--file", small_file).assert_rejected("internal-error", 3, "check")


@pytest.mark.fault("out-of-time")
def test_the_whole_run_has_a_limit(gms_gate, tmp_path):
    profile = streamt_profile(tmp_path, "[deadlines]\nrun = 1.5")
    outcome = gms_gate(
        "generate", "--profile", profile, "--wheel", streamt_wheel(tmp_path, "time.sleep(600)")
    )
    outcome.assert_rejected("out-of-time", 3)
    assert outcome.summary["verdict"] == "failed"


@pytest.mark.fault("evidence-unwritable")
def test_a_pass_without_its_evidence_is_no_pass(gms_gate, tmp_path, monkeypatch, shared_transit):
    def obstruct(result):
        (tmp_path / "bundle/report.html").mkdir()
        return ""

    monkeypatch.setitem(REPORT_RENDERERS, "junit.xml", obstruct)
    outcome = gms_gate(
        "generate",
        "--wheel",
        streamt_wheel(tmp_path),
        "--variant",
        VARIANT,
        "--evidence",
        tmp_path / "bundle",
    )
    outcome.assert_rejected("evidence-unwritable", 3)
    assert outcome.summary["verdict"] == "failed"
    assert outcome.summary["exit_status"] == 3


@pytest.mark.fault("machine-error")
@pytest.mark.parametrize(
    ("free", "body"),
    [(0, "sys.exit(1)"), (2**25, "with open('/dev/full', 'w') as file: file.write('x')")],
    ids=["nothing-is-left", "the-child-complains"],
)
def test_a_full_temporary_folder_is_named_and_not_blamed_on_the_producer(
    gms_gate, tmp_path, monkeypatch, free, body
):
    if not os.access("/dev/full", os.W_OK):
        pytest.skip("there is no /dev/full")

    def usage(folder):
        return SimpleNamespace(free=free if str(folder) == tempfile.gettempdir() else 2**40)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    outcome = gms_gate("generate", "--wheel", streamt_wheel(tmp_path, body), "--variant", VARIANT)
    [found] = outcome.assert_rejected("machine-error", 3, "generate")
    assert f"the temporary folder {tempfile.gettempdir()} ran out of room" in found["message"]
    assert "TMPDIR" in found["message"]
