"""`[tool.gms-gate]` in pyproject.toml."""

import codecs
from pathlib import Path

import pytest

from gate._lint.patterns import Pattern
from gate._lint.settings import configured
from tests.analysis import records as r
from tests.analysis.records import proposal, status, tags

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
    saved([*OVERWRITES, proposal("status", {"remove": True})], "out/new.json")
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
        ("paths = [\u201cout\u201d]", "curly quote"),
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
    settings = configured(Path("project/tests"))
    assert (settings.strict, settings.preload) == (True, [Path("project/seed.json").resolve()])
    assert not configured().strict
