"""An official CLI that fails, lies or is the wrong one. The reports are captures of the real CLI."""

import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.checks.losses.analysis import analyse
from gate.host.process import Finished
from gate.model.sdk.environment import Sdk
from gate.model.standin import Response
from gate.run import artifact
from gate.run.official_cli import check_cli_report
from tests.support.faulty import route
from tests.support.sample import fault


def captured(name):
    text = (Path(__file__).parent / "cli_reports" / f"{name}.txt").read_text()
    head, _, streams = text.partition("\n--- stdout ---\n")
    return Finished(int(head.removeprefix("exit: ")), "exited", *streams.split("--- stderr ---\n"))


@pytest.fixture
def cli_is(monkeypatch, tmp_path):
    """Puts a shell script in the place of the `datahub` executable."""

    def arrange(script):
        executable = tmp_path / "datahub"
        executable.write_text(f"#!/bin/sh\n{script}\n")
        executable.chmod(0o755)
        monkeypatch.setattr(Sdk, "executable", executable)

    return arrange


def printing(report):
    out, err = shlex.quote(report.stdout), shlex.quote(report.stderr)
    return f"printf %s {out}; printf %s {err} >&2; exit {report.status}"


TRACEBACK = "a warning\nTraceback (most recent call last):\nKeyError: 1\n"
FAILED = [
    "empty-array",
    "empty-aspect-json",
    "env-sink-sync",
    "env-sink-sync-422",
    "malformed-urn",
    "malformed-urn-with-prefix",
    "missing-file",
    "path-colon-relative",
    "progress-report",
    "server-422",
    "server-422-one-batch",
    "source-failures-30",
    "truncated-json",
    "unknown-aspect",
    "unknown-field",
    "wrong-extension",
    "wrong-field-type",
]
UNFIT = [
    "config-401",
    "config-503",
    "config-nocode-boolean",
    "connection-refused",
    "server-401",
    "server-429",
    "server-429-retry-after",
    "server-500",
    "server-hangs",
]


@pytest.mark.parametrize(
    ("code", "name"), [("ingest-failed", name) for name in FAILED] + [("server-down", name) for name in UNFIT]
)
def test_each_report_is_put_down_to_the_file_or_to_the_server(code, name):
    first, *_ = check_cli_report(captured(name), 15, "1.7.0")[1]
    assert str(first.code) == code
    assert first.severity == "error"


@pytest.mark.parametrize(
    ("code", "status", "name"),
    [fault("refused", "ingest-failed", 1, "server-422"), fault("down", "server-down", 3, "server-500")],
)
def test_a_failing_or_lying_report(rehearse, cli_is, code, status, name):
    cli_is(printing(captured(name)))
    outcome = rehearse()
    outcome.assert_rejected(code, status, "ingest")
    assert (outcome.evidence / "variants/with-kafka-instance/ingest.stderr.log").exists()


@pytest.mark.fault("aspect-missing")
@pytest.mark.parametrize("name", ["server-200-garbage", "server-500-then-200"])
def test_a_spotless_report_proves_nothing_without_the_read_back(rehearse, cli_is, name):
    cli_is(printing(captured(name)))
    rehearse(deadlines="[deadlines]\naspects = 0.2").assert_rejected("aspect-missing", 1, "aspects")


@pytest.mark.fault("ingest-failed")
@pytest.mark.parametrize(
    ("blemish", "words"),
    [({"status": 1}, "the CLI exited with 1"), ({"stderr": TRACEBACK}, "the CLI printed a traceback")],
    ids=["exit status", "traceback on stderr"],
)
def test_a_spotless_report_does_not_excuse_the_rest(rehearse, cli_is, blemish, words):
    cli_is(printing(replace(captured("success"), **blemish)))
    [finding] = rehearse().assert_rejected("ingest-failed", 1, "ingest")
    assert finding["message"] == words


@pytest.mark.fault("machine-error")
def test_a_cli_that_the_machine_stops_is_no_verdict_on_the_file(rehearse, cli_is):
    cli_is("kill -9 $$")
    rehearse().assert_rejected("machine-error", 3, "ingest")


@pytest.mark.fault("ingest-timeout")
def test_retries_that_outlast_the_deadline(rehearse, faulty_server):
    faulty_server(
        lambda server: server.answer(route("/aspects"), lambda *_: Response.error(429, "throttled"))
    )
    rehearse(deadlines="[deadlines]\ningest = 4").assert_rejected("ingest-timeout", 3, "ingest")


@pytest.mark.fault("cli-version")
def test_a_report_from_another_version(rehearse, cli_is):
    cli_is(printing(captured("success")).replace("1.7.0", "1.7.1"))
    rehearse().assert_rejected("cli-version", 3, "ingest")


@pytest.mark.fault("cli-version")
def test_an_environment_that_holds_another_version(rehearse, monkeypatch, tmp_path):
    info = tmp_path / "lib/python3.10/site-packages/acryl_datahub-1.7.1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acryl-datahub\nVersion: 1.7.1\n")
    monkeypatch.setattr("gate.run.request.installed_sdk", lambda *_: Sdk(tmp_path))
    [finding] = rehearse().assert_rejected("cli-version", 3, "cli")
    assert finding["observed"] == "1.7.1"


@pytest.mark.fault("sdk-rewrite")
def test_the_sdk_has_the_last_word_on_what_is_sent(gms_gate, sample_file, monkeypatch):
    def mistaken(*arguments, **options):
        analysis = analyse(*arguments, **options)
        analysis.proposals[0].value = analysis.proposals[0].value | {"description": "foreseen wrongly"}
        return analysis

    monkeypatch.setattr(artifact, "analyse", mistaken)
    [finding] = gms_gate("rehearse", "--file", sample_file).assert_rejected("sdk-rewrite", 1, "reconstruct")
    assert finding["path"] == "$.description"


@pytest.mark.fault("artifact-changed")
def test_an_artifact_is_read_only_and_hashed_again_afterwards(rehearse, cli_is):
    cli_is(f'ls -l "$3" >&2; chmod u+w "$3"; echo >> "$3"; {printing(captured("success"))}')
    outcome = rehearse()
    outcome.assert_rejected("artifact-changed", 1, "ingest")
    assert (
        (outcome.evidence / "variants/with-kafka-instance/ingest.stderr.log")
        .read_text()
        .startswith("-r--r--r--")
    )


@pytest.mark.parametrize(
    ("name", "words"), [("server-422", "Unable to emit"), ("wrong-field-type", "Failed to deserialize")]
)
def test_the_reports_own_reason_is_quoted_once(name, words):
    first, *_ = check_cli_report(captured(name), 15, "1.7.0")[1]
    assert first.output.count(words) == 1


@pytest.mark.parametrize(("text", "count"), [("0", 0), ("-1", None), ("15.0", None)])
def test_only_a_count_is_kept_as_written(text, count):
    stdout = captured("success").stdout.replace("written': 15", f"written': {text}")
    assert check_cli_report(Finished(0, "exited", stdout, ""), 15, "1.7.0")[0] == count


def test_a_block_that_is_no_dictionary_is_no_report():
    stdout = captured("success").stdout + "Cli report:\n[]\n"
    [finding] = check_cli_report(Finished(0, "exited", stdout, ""), 15, "1.7.0")[1]
    assert "without a complete report" in finding.message


def test_the_last_report_counts_and_not_an_interim_one():
    report = captured("progress-report")
    assert check_cli_report(report, 6500, "1.7.0") == (6500, [])
    interim = report.stdout[: report.stdout.rindex("Cli report:")]
    assert check_cli_report(Finished(0, "exited", interim, ""), 6500, "1.7.0")[1]


def test_a_record_dropped_in_silence_is_found_by_our_own_count():
    assert {
        found.expected for found in check_cli_report(captured("usage-record-dropped"), 16, "1.7.0")[1]
    } == {"16"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("'warnings': []", "'warnings': [{'message': 'an update is available'}]"),
        ("'failures': [],", ""),
        ("'pending_requests': 0", "'pending_requests': 1"),
        ("'total_records_written': 15", "'total_records_written': 15.0"),
        ("'bundled'", "'custom'"),
        ("'num_files_completed': 1", "'num_files_completed': 2"),
        ("ASYNC_BATCH", "SYNC"),
        ("produced 15 ", "produced 14 "),
        *(
            (heading, "Other report:")
            for heading in ("Cli report:", "Source (file) report:", "Sink (datahub-rest) report:")
        ),
        ("\nPipeline finished", "\nGlobal Warnings:\n['x']\nPipeline finished"),
        ("Starting", "Traceback (most recent call last):\nStarting"),
        ("finished successfully", "finished with at least 1 warnings"),
    ],
)
def test_any_one_blemish_fails_a_report(old, new):
    report = captured("success")
    assert check_cli_report(report, 15, "1.7.0") == (15, [])
    assert check_cli_report(Finished(0, "exited", report.stdout.replace(old, new), ""), 15, "1.7.0")[1]


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ({"status": 1}, "ingest-failed"),
        ({"stderr": TRACEBACK}, "ingest-failed"),
        ({"ending": "timed out"}, "ingest-timeout"),
        *(({"status": status}, "machine-error") for status in (-1, 126, 127)),
    ],
    ids=str,
)
def test_so_does_any_bad_end_of_the_process(ending, code):
    [finding] = check_cli_report(replace(captured("success"), **ending), 15, "1.7.0")[1]
    assert str(finding.code) == code


SUCCESS = captured("success").stdout


@given(st.integers(0, SUCCESS.rindex(" in ")), st.text())
def test_a_report_that_is_cut_short_never_passes_and_never_crashes(length, noise):
    assert check_cli_report(Finished(0, "exited", SUCCESS[:length] + f"\n{noise}", ""), 15, "1.7.0")[1]


@given(st.integers(0, 10**6), st.integers(0, 10**6), st.integers(0, 10**6))
def test_a_report_passes_just_when_all_three_counts_agree(source, sink, ours):
    for counts in [(source, sink, ours), (ours, sink, ours), (source, ours, ours), (ours, ours, ours)]:
        text = SUCCESS.replace("produced': 15", f"produced': {counts[0]}").replace(
            "written': 15", f"written': {counts[1]}"
        )
        report = Finished(0, "exited", text.replace("produced 15 ", f"produced {counts[1]} "), "")
        assert (check_cli_report(report, ours, "1.7.0")[1] == []) == (len(set(counts)) == 1)
