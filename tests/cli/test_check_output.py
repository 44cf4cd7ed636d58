"""The output formats of `check`."""

import gzip
import json
import re
from pathlib import Path

import pytest

from gate.checks.lint import report
from gate.cli import sarif
from gate.cli.commands import check
from tests.support import records as r
from tests.support.records import CRATES, proposal, status, tags

TYPO = proposal(CRATES, "status", {"remove": True})
TOTALS = [
    "      2  error    unknown-field",
    "      1  warning  time-in-seconds",
    "      1  allowed  overwritten",
    "FAIL  3 files checked: 2 errors in 2 files, 1 warning, 1 allowed; 1 other JSON file skipped",
]


@pytest.fixture
def printed(saved, gms_gate):
    saved([TYPO, r.point(1_767_225_600)], "out/a b,c.json")
    saved([tags("a"), tags("b"), TYPO], "out/d.json")
    saved([status()], "out/clean.json")
    saved("{}", "out/other.json")

    def run(*flags):
        outcome = gms_gate("check", "--allow", "overwritten", *flags, "out")
        assert outcome.status == 1
        return outcome.out

    return run


@pytest.mark.parametrize("form", ["full", "concise", "github"])
def test_text_ends_with_totals_and_the_way_to_a_baseline(printed, form):
    *lines, note = printed("--format", form).splitlines()
    assert lines[-4:] == TOTALS
    assert "--update-baseline" in note
    assert not any("clean.json" in line for line in lines)


def test_concise_is_one_line_a_finding(printed):
    lines = printed("--format", "concise").splitlines()
    assert len(lines) == 3 + 1 + len(TOTALS) + 1  # findings, the skipped file, totals and a note
    assert lines[0] == (
        "out/a b,c.json:2: error[unknown-field] Status has no field `remove`; did you mean `removed`? "
        f"({CRATES} status $.remove)"
    )


def test_github_annotates_errors_first_and_nothing_that_is_allowed(printed):
    assert re.findall("^::(.+?)::", printed("--format", "github"), re.M) == [
        "error title=unknown-field,file=out/a b%2Cc.json,line=2",
        "error title=unknown-field,file=out/d.json,line=4",
        "warning title=time-in-seconds,file=out/a b%2Cc.json,line=3",
    ]


@pytest.fixture
def flood(saved):
    """A file with a warning, then 30 errors of one code and one of another."""
    typos = (proposal(r.dataset(number), "status", {f"x{number}": 1}) for number in range(30))
    return saved([r.point(1_767_225_600), *typos, r.schema("")])


def test_github_gets_ten_errors_and_is_told_of_the_rest(gms_gate, flood):
    out = gms_gate("check", "--format=github", flood).out
    assert re.findall(r"^::(\w+)", out, re.M) == ["error"] * 10 + ["warning", "notice"]
    assert "::error title=field-path-invalid" in out
    assert "::Not annotated: 21 errors," in out
    assert len(re.findall(r"^metadata.json:\d+: error", out, re.M)) == 21


@pytest.mark.parametrize("limit", [("MAX_RESULTS", 5), ("MAX_GZIPPED_BYTES", 2000)])
def test_sarif_keeps_within_githubs_limits_and_says_so(gms_gate, flood, monkeypatch, limit):
    monkeypatch.setattr(sarif, *limit)
    outcome = gms_gate("check", "--format=sarif", flood)
    (run,) = json.loads(outcome.out)["runs"]
    assert len(run["results"]) <= sarif.MAX_RESULTS
    assert len(gzip.compress(outcome.out.encode())) <= sarif.MAX_GZIPPED_BYTES
    assert {result["ruleId"] for result in run["results"]} == {"unknown-field", "field-path-invalid"}
    assert run["properties"]["findingsOmitted"] == 32 - len(run["results"])
    assert f"has {len(run['results'])} of 32 findings" in outcome.err


def test_sarif_places_a_finding_that_names_no_file(gms_gate, saved):
    saved("{}", "out/other.json")
    (run,) = json.loads(gms_gate("check", "--format=sarif", "out").out)["runs"]
    (result,) = run["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"] == {"uri": "pyproject.toml"}


def test_sarif_places_and_describes_each_finding(printed):
    text = printed("--format", "sarif", "--sarif", "reports/check.sarif")
    assert Path("reports/check.sarif").read_text() == text
    (run,) = json.loads(text)["runs"]
    rules, seen = run["tool"]["driver"]["rules"], []
    for result in run["results"]:
        place = result["locations"][0]["physicalLocation"]
        assert rules[result["ruleIndex"]]["id"] == result["ruleId"]
        seen.append((place["artifactLocation"]["uri"], place["region"]["startLine"], result["level"]))
    assert seen == [
        ("out/a%20b%2Cc.json", 2, "error"),
        ("out/d.json", 4, "error"),
        ("out/a%20b%2Cc.json", 3, "warning"),
    ]
    assert run["properties"]["findingsAllowed"] == 1
    assert all(". Next: " in result["message"]["text"] for result in run["results"])
    assert all(rule["fullDescription"]["text"] and rule["help"]["text"] for rule in rules)


def test_sarif_never_overwrites_metadata(saved, gms_gate):
    before = saved([status()]).read_bytes()
    assert gms_gate("check", "--sarif", "metadata.json", saved([status()], "b.json")).status == 2
    assert Path("metadata.json").read_bytes() == before


@pytest.mark.parametrize("flags", [[], ["--together"]])
def test_past_the_limit_findings_are_counted(saved, gms_gate, checked, monkeypatch, flags):
    for module in (check, report):
        monkeypatch.setattr(module, "FINDINGS_LIMIT", 30)
    flood = saved([*(proposal(r.dataset(n), "status", {"x": 1}) for n in range(100)), r.schema("")])
    found = checked(*flags, flood)
    assert found["totals"] == {"unknown-field": {"error": 100}, "field-path-invalid": {"error": 1}}
    assert len(found["findings"]) == 31
    assert found["findings_omitted"] == 70
    assert found["files"][0]["errors"] == 101
    assert checked(*flags, "--allow", "unknown-field", flood)["totals"]["unknown-field"] == {"allowed": 100}
    assert "and 70 more of unknown-field after the 30 above" in gms_gate("check", *flags, flood).out
    assert "70 further findings left out" in gms_gate("check", *flags, "--format=concise", flood).out
    (run,) = json.loads(gms_gate("check", *flags, "--format=sarif", flood).out)["runs"]
    assert len(run["results"]) == 31
    assert run["properties"]["findingsOmitted"] == 70


@pytest.mark.parametrize("form", ["full", "concise", "github", "json", "sarif"])
def test_the_files_text_steers_neither_terminal_nor_runner(saved, gms_gate, form):
    file = saved([proposal(CRATES, "status", {"\x1b[2J\ud800\n::stop-commands::x": 1})], "::a\n.json")
    outcome = gms_gate("check", "--format", form, file)
    assert outcome.status == 1
    assert "\x1b" not in outcome.out
    assert set(re.findall(r"^\s*::(\w+)", outcome.out, re.M)) == ({"error"} if form == "github" else set())
