"""Profiles as people write and save them."""

import os
from dataclasses import asdict

import pytest

from gate.host import inputs
from gate.profile import DEADLINES, STREAMT, Profile
from gate.run.deadlines import compute_deadlines
from tests.support.records import proposal
from tests.support.sample import SCANS, fault, streamt_profile, write_json

HEAD = 'schema_version = 1\nname = "mine"\n'


def not_toml(name, third_line):
    """Return the case of a profile that the TOML parser refuses on its third line."""
    return fault(name, "profile-invalid", HEAD + third_line, "(at line 3, column")


@pytest.mark.parametrize(
    ("code", "text", "said"),
    [
        fault(
            "misspelt-key",
            "profile-invalid",
            HEAD + "[producer]\narguements = []",
            "did you mean `arguments`",
        ),
        fault("misspelt-table", "profile-invalid", HEAD + "[varaints.a]", "did you mean `variants`"),
        fault(
            "wrong-type",
            "profile-invalid",
            HEAD + 'producer.arguments = "a b"',
            "must be an array of strings",
        ),
        fault("no-version", "profile-invalid", 'name = "mine"', "missing key `schema_version`"),
        fault("newer-version", "profile-invalid", HEAD.replace("1", "2"), "format version"),
        fault("no-variants", "profile-invalid", HEAD + "[variants]", "at least one variant"),
        fault("path-as-a-name", "profile-invalid", HEAD + '[variants."../x"]', "lower-case letters"),
        fault("newline-in-a-name", "profile-invalid", HEAD + '[variants."x\\n"]', "lower-case letters"),
        fault("not-toml", "profile-invalid", HEAD + "producer = [", "not TOML"),
        fault("nested-deeply", "profile-invalid", HEAD + "a = " + "[" * 5000 + "]" * 5000, "not TOML"),
        fault("utf-16", "profile-invalid", HEAD.encode("utf-16"), "not UTF-8: line 1"),
        fault("utf-16-without-a-bom", "profile-invalid", HEAD.encode("utf-16-le"), "(at line 1, column"),
        fault("latin-1", "profile-invalid", (HEAD + "# größe").encode("latin-1"), "line 3"),
        fault(
            "missing-input", "profile-invalid", HEAD + 'producer.inputs = ["gone"]', "`gone` does not exist"
        ),
        fault("input-outside", "profile-invalid", HEAD + 'producer.inputs = [".."]', "must lie in"),
        fault(
            "a-flag-as-a-requirement",
            "profile-invalid",
            HEAD + 'producer.requirements = ["-e ."]',
            "not a requirement",
        ),
        fault("bad-volatile-path", "profile-invalid", HEAD + 'producer.volatile = ["a[0]"]', "a[0]"),
        fault(
            "waives-a-must",
            "profile-invalid",
            HEAD + 'checks.allow = ["aspect-differs"]',
            "cannot be allowed",
        ),
        fault(
            "python-path",
            "profile-invalid",
            HEAD + 'producer.environment.PYTHONPATH = "."',
            "reserved for the gate",
        ),
        not_toml("curly-quotes", "checks.env = \u201cprod\u201d"),
        not_toml("curly-closing-quote", 'checks.env = "prod\u201d\n'),
        not_toml("curly-quote-at-the-end", 'checks.env = "prod\u201d'),
        not_toml("curly-in-an-array", 'checks.allow = ["a\u201d, "b"]'),
        not_toml("no-break-space", "exact\xa0= true"),
        not_toml("zero-width-space", "\u200bexact = true"),
        not_toml("bom-inside", "\ufeffexact = true"),
        not_toml("some-cr-line-ends", "# why\rexact = true"),
        fault("only-cr-line-ends", "profile-invalid", HEAD.replace("\n", "\r"), "(at line 1, column"),
        not_toml("windows-escape", r'producer.inputs = ["C:\Users\me"]'),
        not_toml("windows-folder", r'producer.inputs = ["in\data"]'),
        not_toml("windows-end", 'checks.contracts = "odcs\\"\n'),
        fault(
            "windows-tab",
            "profile-invalid",
            HEAD + r'producer.inputs = ["in\tags"]',
            r"`in\tags` does not exist",
        ),
        fault("windows-literal", "usage", HEAD + r"checks.preload = ['in\a.json']", r"in\a.json"),
        fault(
            "windows-drive", "profile-invalid", HEAD + 'producer.project = "C:/src"', "C:/src is not a folder"
        ),
        fault("python-as-a-number", "profile-invalid", HEAD + "producer.python = 3.10", 'such as "3.11"'),
        fault(
            "two-origins",
            "profile-invalid",
            HEAD + 'producer = {project = ".", requirement = "a"}',
            "not both",
        ),
        fault(
            "idle-python",
            "profile-invalid",
            HEAD + 'producer = {command = ["go"], python = "3.11"}',
            "no `python`",
        ),
        fault("no-project", "profile-invalid", HEAD + 'producer.project = "."', "with a pyproject.toml"),
        fault(
            "bad-requirement", "profile-invalid", HEAD + 'producer.requirement = "./a"', "not a requirement"
        ),
        fault(
            "program-no-input", "profile-invalid", HEAD + 'producer.command = ["./go"]', "list `./go` there"
        ),
        fault(
            "another-server",
            "profile-invalid",
            HEAD + 'producer = {arguments = ["{gms}"], environment.DATAHUB_GMS_URL = "http://127.0.0.1:1"}',
            "talks only to {gms}",
        ),
        fault("nan-deadline", "profile-invalid", HEAD + "deadlines.ingest = nan", "nan"),
        fault(
            "token",
            "token-refused",
            HEAD + 'exact = true\nproducer.environment.DATAHUB_GMS_TOKEN = "x"',
            "DATAHUB_GMS_TOKEN",
        ),
        fault(
            "secret", "token-refused", HEAD + 'producer.environment.DATAHUB_SECRET = "x"', "DATAHUB_SECRET"
        ),
        fault("idle-venv", "profile-invalid", HEAD + 'producer.venv = ".venv"', "needs a `command`"),
        fault(
            "venv-and-lock",
            "profile-invalid",
            HEAD + 'producer = {command = ["go"], venv = ".venv", lockfile = "uv.lock"}',
            "`venv` or `lockfile`, not both",
        ),
    ],
)
def test_a_bad_profile(gms_gate, tmp_path, code, text, said):
    profile = tmp_path / "profile.toml"
    profile.write_bytes(text if isinstance(text, bytes) else text.encode())
    outcome = gms_gate("generate", "--profile", profile)
    outcome.assert_rejected(code, 2)
    assert said in outcome.text


@pytest.mark.fault("command-missing")
def test_a_command_with_a_windows_path_is_not_found(gms_gate, tmp_path):
    profile = tmp_path / "profile.toml"
    profile.write_text(HEAD + r"producer.command = ['bin\go', '{output}']")
    outcome = gms_gate("generate", "--profile", profile)
    outcome.assert_rejected("command-missing", 1)
    assert r"`bin\go` is not on PATH" in outcome.text


@pytest.mark.fault("profile-invalid")
def test_an_input_that_cannot_be_read(gms_gate, monkeypatch):
    monkeypatch.setattr(inputs, "sha256", lambda _: os.open("", os.O_RDONLY))  # root could read any file
    gms_gate("generate").assert_rejected("profile-invalid", 2)


@pytest.mark.fault("profile-mismatch")
def test_no_allow_takes_a_proposal_out_of_an_exact_read_back(gms_gate, tmp_path):
    profile = tmp_path / "profile.toml"
    profile.write_text(HEAD + "exact = true")
    file = write_json(
        tmp_path / "f.json", [proposal(SCANS, "status", {"removed": on}) for on in (True, False)]
    )
    outcome = gms_gate("rehearse", "--file", file, "--profile", profile, "--allow", "overwritten")
    [finding] = outcome.assert_rejected("profile-mismatch", 1, "check")
    assert finding["record"] == 0


@pytest.mark.fault("profile-invalid")
def test_a_whole_folder_as_input_leaves_out_the_evidence_and_refuses_a_loop(gms_gate, tmp_path):
    profile = tmp_path / "profile.toml"
    profile.write_text(HEAD + 'producer.inputs = ["."]')
    before = Profile.read(profile).sha256
    (tmp_path / "gms-gate-evidence").mkdir()
    (tmp_path / "gms-gate-evidence/summary.json").touch()
    assert Profile.read(profile).sha256 == before
    (tmp_path / "again").symlink_to(".")
    outcome = gms_gate("generate", "--profile", profile)
    outcome.assert_rejected("profile-invalid", 2)
    assert "a link to a folder that holds it" in outcome.text


def test_a_bom_and_line_ends_change_nothing_but_an_edited_input_does(tmp_path):
    profile = streamt_profile(tmp_path)
    profile.write_bytes(profile.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert Profile.read(profile).sha256 == Profile.read(STREAMT).sha256
    (tmp_path / "project/more.yml").touch()
    assert Profile.read(profile).sha256 != Profile.read(STREAMT).sha256


def test_the_deadlines_that_the_evidence_records_are_those_that_a_run_keeps(tmp_path):
    exact = compute_deadlines(Profile.read(STREAMT), proposals=15_000)
    assert asdict(exact) == DEADLINES
    assert list(DEADLINES.values()) == [120, 120, 30, 90, 2400]
    (tmp_path / "profile.toml").write_text(HEAD + "deadlines.ingest = 7")
    assert compute_deadlines(Profile.read(tmp_path / "profile.toml"), proposals=15_000).ingest == 7
