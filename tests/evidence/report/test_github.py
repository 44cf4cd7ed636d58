import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gate.evidence.report import markdown
from gate.evidence.report.console import ConsoleObserver
from gate.evidence.report.github import GitHubObserver, render_step_summary
from gate.findings import Code
from gate.result import StepResult
from gate.text import printable
from tests.evidence.report.results import HOSTILE, failed_at, failing, hostile, passing, upgraded

GFM = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture
def log(capsys):
    """The lines that one failed step leaves in the log."""
    observer = GitHubObserver(ConsoleObserver())

    def run(findings, variant="main", progress="waiting"):
        step = StepResult("read back", variant, "failed", seconds=2)
        observer.started(step)
        observer.progress(step, progress)
        observer.progress(step, progress)
        observer.finished(step, findings)
        return capsys.readouterr().out.splitlines()

    return run


def commands(lines):
    return [match[1] for line in lines if (match := re.match(r"\s*::(\w+)", line))]


def test_the_fold_closes_before_the_error(log):
    assert log([Code.EDGE_MISSING.finding("100% gone", urn="urn:li:x:y")]) == [
        "::group::main: read back",
        "waiting",
        "::endgroup::",
        "FAIL    2.0 s  main: read back",
        "error[edge-missing]: 100% gone",
        "       urn  urn:li:x:y",
        f"next: {Code.EDGE_MISSING.advice}",
        "::error title=edge-missing in main%3A read back::error[edge-missing]: 100%25 gone"
        f"%0A       urn  urn:li:x:y%0Anext: {Code.EDGE_MISSING.advice}",
    ]


@pytest.mark.parametrize("text", [HOSTILE, "::stop-commands::x", " ::warning::x", "a,file=b::c"])
def test_outside_text_cannot_issue_a_command(log, text):
    lines = log(hostile(text).findings, variant=text, progress=text)
    assert commands(lines) == ["group", "endgroup", "error"]
    assert "##[" not in "".join(lines)
    assert re.match("::error title=[^:,]+::error", lines[-1])


def test_a_flood_of_one_code_leaves_an_annotation_for_another(log):
    lines = log([Code.EDGE_MISSING.finding("gone")] * 50 + [Code.EDGE_EXTRA.finding("stale")])
    assert commands(lines).count("error") == 10
    assert any(line.startswith("::error title=edge-extra") for line in lines)
    assert commands(log([Code.UNVERIFIABLE.warning("a patch")]))[-1] == "warning"


def test_only_a_file_of_the_checkout_gets_its_annotation_pinned(log, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    (folder := tmp_path / "etl").mkdir()
    monkeypatch.chdir(folder)
    (folder / "a,b.json").touch()
    lines = log([Code.WRONG_TYPE.finding("no", file="a,b.json", line=7)])
    assert ",file=etl/a%2Cb.json,line=7::" in lines[-1]
    for elsewhere in (__file__, "generated.json"):
        assert ",file=" not in log([Code.WRONG_TYPE.finding("no", file=elsewhere, line=7)])[-1]


def test_the_summary_of_a_rehearsal_warns():
    assert render_step_summary(passing()).startswith(
        "## gms-gate rehearse: rehearsed\n\n"
        "> [!WARNING]\n> Everything passed against a stand-in. Nothing is proven about DataHub itself.\n\n"
        "| Variant | Outcome | Counts |\n| --- | --- | --- |\n"
        "| `main` | passed | `9 proposals written twice; 9 aspects and 4 edges read back` |\n"
    )


def test_the_summary_of_a_failure_shows_findings_outside_any_fold():
    visible = render_step_summary(failing()).partition("<details>")[0]
    assert "> [!CAUTION]" in visible
    assert 'expected  "Raw payments, in EUR"\n  observed  "Raw payments in EUR"' in visible


def test_outside_text_reaches_the_summary_only_as_code():
    def without_code(result):
        return re.sub(r"(?s)<code.*?</code>", "", GFM.render(render_step_summary(result)))

    assert without_code(hostile()) == without_code(hostile("plain"))


@given(st.text("`|\\ a*<&\n", min_size=1).filter(str.strip))
def test_a_cell_holds_exactly_its_text(text):
    tokens = GFM.parse(markdown.table(["one", "two"], [[markdown.code(text), "next"]]))
    cells = [[part.content for part in token.children] for token in tokens if token.type == "inline"]
    assert cells[2:] == [[printable(text)], ["next"]]


def test_the_summary_stays_under_githubs_limit_and_counts_what_it_left_out():
    details = {"output": "\x00" * 6000, "urn": "雪" * 2000}
    codes = list(Code)[:8]  # five findings of each would take 1.4 MB
    result = failed_at(
        passing(), "ingest", *[(code, "雪" * 2000 + cause, details) for cause in "abcdef" for code in codes]
    )
    summary = render_step_summary(result)
    assert len(summary.encode()) < 2**20
    assert f"{len(result.findings) - summary.count('error[')} further findings left out" in summary


def test_the_summary_has_the_lineage_before_and_after_an_upgrade():
    part = render_step_summary(upgraded()).partition("### Upgrade")[2].partition("<details>")[0]
    assert "3 lineage edges before and 3 after: 1 stale, 1 removed, 1 added." in part
    rows = [line.strip("| ").split(" | ") for line in part.splitlines() if line.startswith("| `")]
    assert [row[2:] for row in rows] == [
        ["there", "**stays**, though no longer emitted"],
        ["there", "removed"],
        ["absent", "added"],
        ["1,200"],
    ]
    assert "Upgrade" not in render_step_summary(passing())
