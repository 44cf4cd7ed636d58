"""`[tool.gms-gate]` in pyproject.toml."""

import codecs
from pathlib import Path

import pytest

import gate
from gate.checks.lint.input_files import Pattern
from gate.checks.lint.settings import read_project_settings
from gate.finding_policy import SeverityPolicy
from gate.findings import Code, Exit
from tests.support import records as r
from tests.support.records import CRATES, proposal, status, tags

OVERWRITES = [tags("a"), tags("b")]
WARNS = [r.point(1_767_225_600)]
PROJECT = """
[tool.gms-gate]
paths = ["out", "more/*_golden.json"]
exclude = ["broken"]
strict = true
allow = ["unknown-field"]

[tool.gms-gate.per-file-allow]
"out/old/*.json" = ["overwritten"]
"""


@pytest.fixture
def project(saved):
    saved(PROJECT, "pyproject.toml")
    saved(OVERWRITES, "out/old/a.json")
    saved([*OVERWRITES, proposal(CRATES, "status", {"remove": True})], "out/new.json")
    saved(OVERWRITES, "out/broken/a.json")
    saved(WARNS, "more/a_golden.json")
    saved(WARNS, "more/other.json")
    saved("{}", "more/settings_golden.json")


def test_a_bare_check_follows_the_project(project, checked):
    report = checked()
    assert report["names"] == ["out/new.json", "out/old/a.json", "more/a_golden.json"]
    assert report["totals"] == {
        "overwritten": {"error": 1, "allowed": 1},
        "unknown-field": {"allowed": 1},
        "time-in-seconds": {"error": 1},
    }


def test_it_holds_in_a_folder_below_past_another_pyproject(project, saved, checked, monkeypatch):
    totals = checked()["totals"]
    saved("[tool.ruff\n# needs datahub-gms-gate", "out/old/pyproject.toml")
    monkeypatch.chdir("out/old")
    assert checked()["totals"] == totals
    assert checked("a.json")["totals"] == {"overwritten": {"allowed": 1}}


def test_flags_add_to_it_or_set_it_aside(project, checked):
    assert checked("--allow", "overwritten", "out")["exit_status"] == 0
    assert checked("out/broken/a.json")["exit_status"] == 1
    assert checked("--isolated", "more")["totals"] == {"time-in-seconds": {"warning": 2}}


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + b'[tool.gms-gate]\r\npaths = ["."]\r\n',
        b'[tool]\ngms-gate = { paths = ["."] }',
        b'tool."gms-gate".paths = ["."]',
    ],
)
def test_any_way_to_write_the_table(saved, checked, data):
    saved(data, "pyproject.toml")
    saved([status()])
    assert checked()["names"] == ["metadata.json"]


@pytest.mark.fault("config-invalid")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('path = ["."]', "did you mean `paths`?"),
        ('paths = "."', "`paths`: it must be a list"),
        ("paths = ['out\\a']", "write paths with `/`"),
        ('strict = "yes"', "`true` or `false`"),
        ('allow = ["overwriten"]', "did you mean `overwritten`?"),
        ('per-file-allow = { "a.json" = ["wrong-type"] }', "cannot be allowed"),
        ("datahub = 1.6", "a string in quotes"),
        ("strict = yes", "line 2"),
        ("paths = [\u201cout\u201d]", "line 2"),
        ("[tool.gms_gate]", "with a hyphen"),
    ],
)
def test_a_wrong_setting_is_named(saved, gms_gate, line, message):
    saved(f"[tool.gms-gate]\n{line}\n", "pyproject.toml")
    outcome = gms_gate("check", saved([status()]))
    outcome.assert_rejected("config-invalid", 2)
    assert message in outcome.err


def test_no_path_or_a_glob_without_a_match_is_no_pass(saved, gms_gate):
    assert "set `paths`" in gms_gate("check").err
    saved('[tool.gms-gate]\npaths = ["*.json"]', "pyproject.toml")
    assert gms_gate("check").status == 2


@pytest.mark.parametrize(
    ("pattern", "matches"),
    {
        "*.json": True,
        "dbt": True,
        "dbt/": True,
        "./tests/": True,
        "tests/*/a.json": True,
        "tests/**/a.json": True,
        "**/dbt/*": True,
        "tests/*.json": False,
        "/dbt": False,
        "dbt/a.json": False,
        "test": False,
    }.items(),
)
def test_patterns(tmp_path, pattern, matches):
    assert Pattern(pattern, tmp_path).matches(tmp_path / Path("tests/dbt/a.json")) is matches


def test_the_search_can_begin_in_another_folder(saved):
    saved("[tool.gms-gate]\nstrict = true\npreload = ['seed.json']", "project/pyproject.toml")
    saved("", "project/tests/test_export.py")
    settings = read_project_settings(Path("project/tests"))
    assert settings.policy.strict is True
    assert settings.preload == [Path("project/seed.json").resolve()]
    assert not read_project_settings().policy.strict


@pytest.mark.fault("config-invalid")
@pytest.mark.parametrize(
    "header",
    [
        "[tool.datahub-gms-gate]",
        "[tool.datahub_gms_gate]",
        "[tool.gmsgate]",
        "[tool.GMS-Gate]",
        "[tool.gms.gate]",
        "[tool.gsm-gate]",
        "[tool.gms-gat]",
        "[tool.gate]",
        "[tool.datahub-gate]",
        "[tool.datahub.gms-gate]",
        "[tools.gms-gate]",
        "[gms-gate]",
        '["tool.gms-gate"]',
        "[[tool.gms-gate]]",
        "[project.tool.gms-gate]",
        "[tool.pytest.gms-gate]",
        "[tool.gms-gate]\n[tool.datahub-gms-gate]",
    ],
)
def test_a_misnamed_table_is_refused_with_the_right_name(saved, gms_gate, header):
    saved(f"{header}\nstrict = true\n", "pyproject.toml")
    for command in (["check"], ["rehearse", "--file"], ["contracts", "export", "--out", "contracts"]):
        outcome = gms_gate(*command, saved([status()]))
        outcome.assert_rejected("config-invalid", 2)
        assert "`[tool.gms-gate]`" in outcome.err.splitlines()[0]
    with pytest.raises(ValueError, match=r"\[tool\.gms-gate\]"):
        gate.check(status())


@pytest.mark.fault("config-invalid")
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("setup.cfg", "[gms-gate]\nstrict = true"),
        ("tox.ini", "[tool:gms_gate]\nstrict = true"),
        ("gms-gate.toml", "strict = true"),
        (".gms-gate.toml", "[tool.gms-gate]\nstrict = true"),
    ],
)
def test_settings_in_another_file_are_refused(saved, gms_gate, name, text):
    saved(text, name)
    outcome = gms_gate("check", saved([status()]))
    outcome.assert_rejected("config-invalid", 2)
    assert "`[tool.gms-gate]` in pyproject.toml" in outcome.err


def test_other_uses_of_the_name_are_no_settings(saved, gms_gate):
    saved("[testenv:gms-gate]\ncommands = gms-gate check", "tox.ini")
    others = """
        [project.scripts]
        gms-gate = "mine:main"
        [dependency-groups]
        gms-gate = ["datahub-gms-gate==1.0"]
        [tool.uv.sources]
        datahub-gms-gate = { path = "../gate" }
        [tool.poetry.group.gms-gate.dependencies]
        datahub-gms-gate = { version = "*" }
        [tool.hatch.envs.gms-gate]
        dependencies = ["datahub-gms-gate"]
        [tool.mypy]
        strict = true
        [tool.interrogate]
        exclude = ["tests"]
        [tool.gate]
        threshold = 3
    """
    saved(others, "pyproject.toml")
    gms_gate("check", saved([status()])).assert_passed()


def test_the_python_api_follows_the_project(project):
    findings = [
        (found.file, found.code, found.severity) for found in gate.check(["out", "more/a_golden.json"])
    ]
    assert findings == [
        ("out/new.json", "overwritten", "error"),
        ("more/a_golden.json", "time-in-seconds", "error"),
    ]
    assert [finding.severity for finding in gate.check(WARNS, isolated=True)] == ["warning"]


def test_check_says_that_it_takes_no_policy_from_the_profile(saved, checked):
    saved('schema_version = 1\nname = "own"\n[checks]\nstrict = true', "gms-gate.toml")
    (note,) = checked(saved(WARNS))["notes"]
    assert "gms-gate.toml" in note
    assert "`strict`" in note


@pytest.mark.fault("not-searchable")
def test_strict_promotes_a_text_that_is_not_searchable_and_a_waiver_sets_it_aside(saved, gms_gate):
    file = saved([proposal(CRATES, "datasetProperties", {"description": "x" * 40_000})])
    gms_gate("check", file).assert_passed()
    gms_gate("check", "--strict", file).assert_rejected("not-searchable", 1)
    gms_gate("check", "--strict", "--allow", "not-searchable", file).assert_passed()


def test_strict_promotes_every_warning_but_a_remark_on_the_machine():
    findings = SeverityPolicy(strict=True).apply(code.warning("") for code in Code)
    spared = {finding.code for finding in findings if finding.severity == "warning"}
    assert {Code.PREFLIGHT, Code.IMAGE_MISMATCH} <= spared
    assert [code for code in spared if code.status is Exit.WRONG] == []
