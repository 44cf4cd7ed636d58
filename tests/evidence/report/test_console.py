"""How the console shows a finding."""

import io

from gate.evidence.report.console import say, show_findings
from gate.findings import Code
from gate.step import MAX_FINDINGS_PER_STEP, pick_findings_to_show


def shown(*findings):
    show_findings(findings, file := io.StringIO())
    return file.getvalue()


def test_a_finding_says_where_what_and_what_next():
    where = {
        "variant": "main",
        "step": "aspects",
        "urn": "urn:li:tag:a",
        "aspect": "status",
        "path": "$.removed",
    }
    assert shown(Code.ASPECT_DIFFERS.finding("it differs", expected="false", observed="0", **where)) == (
        "error[aspect-differs]: it differs\n"
        "   variant  main\n"
        "      step  aspects\n"
        "       urn  urn:li:tag:a\n"
        "    aspect  status\n"
        "      path  $.removed\n"
        "  expected  false\n"
        "  observed  0\n"
        "next: Emit the value in the form that DataHub stores.\n"
    )


def test_a_producers_text_stays_text():
    text = shown(
        Code.URN_INVALID.finding("[red]:key:\x1b[2J\n::error::x ##[group]", output="::stop-commands::y")
    )
    assert "[red]:key:\\x1b[2J\\n::error::x ##\\[group]" in text
    assert not any(line.lstrip().startswith("::") for line in text.splitlines())


def test_a_flood_of_one_finding_hides_no_other():
    flood = [
        Code.NEAR_MISS_TARGET.warning("w"),
        *[Code.UNKNOWN_FIELD.finding("f")] * 999,
        Code.TEARDOWN.finding("t"),
    ]
    kept = pick_findings_to_show(flood)
    assert len(kept) == MAX_FINDINGS_PER_STEP + 2
    assert {finding.code for finding in kept} == {finding.code for finding in flood}
    assert "199 more like it" in shown(*kept)


def test_the_causes_of_one_code_are_limited():
    causes = [
        Code.UNKNOWN_FIELD.finding("f", urn="urn:li:tag:a", path=f"$.f{number}") for number in range(25)
    ]
    assert "and 5 more of unknown-field" in shown(*causes)


def test_a_remark_on_the_machine_asks_for_nothing():
    assert shown(Code.PREFLIGHT.warning("an old engine")) == "warning[preflight]: an old engine\n"


def test_a_closed_output_is_no_error(monkeypatch):
    monkeypatch.setattr("sys.stdout", None)
    assert say("nobody listens") is None
