"""The page, as a browser sees it."""

import re
from dataclasses import replace
from itertools import combinations

import pytest

from gate.evidence.report.html import report_html
from gate.findings import Code
from gate.result import EdgeResult, LineageChange, RunResult, StepResult
from gate.text import printable
from tests.evidence.report.results import (
    HOSTILE,
    chain,
    dataset,
    failed_at,
    failing,
    hostile,
    large,
    passing,
    upgraded,
)

pytestmark = pytest.mark.xdist_group("browser")  # so that one worker starts Chromium

UNFOLD = "document.querySelectorAll('details').forEach(e => e.open = true)"


def test_it_leads_with_the_verdict_then_findings_lineage_claims_timeline_and_provenance(browser):
    browser.show(failing())
    assert browser.each("h1, .meaning") == ["Failed", "The gate did not pass. Nothing is proven."]
    assert browser.each("section", "e.id") == ["findings", "variants", "claims", "timeline", "provenance"]
    assert "c" * 64 in browser.each("#provenance dd")
    assert browser.each(".step .time") == ["2.0 s"] * 5


def test_an_upgrade_shows_the_lineage_before_and_after(browser):
    browser.show(upgraded())
    assert browser.each("section", "e.id")[:3] == ["upgrade", "variants", "claims"]
    states = browser.each(".sides figure", "[...e.querySelectorAll('.edge')].map(g => g.classList[1]).sort()")
    assert states == [["kept", "kept", "removed"], ["added", "kept", "stale"]]
    assert browser.each("#upgrade details[open] td") == ["dataset", "globalTags", "1,200"]


def test_an_upgrade_counts_and_draws_its_column_lineage(browser):
    result = upgraded()
    columns = [f"urn:li:schemaField:({dataset(name)},id)" for name in ("kept", "orders")]
    result.variants[0].upgrade.column_lineage.append(LineageChange(*columns, "removed"))
    browser.show(result)
    assert "1 column edge before and 0 after: 1 removed" in browser.each(".results li")[0]
    assert browser.each(".sides h4")[2:] == ["column lineage before", "column lineage after"]
    assert set(columns) <= set(browser.each(".sides .entity title"))


def test_the_result_stands_above_the_limits_and_notes(browser):
    result = replace(failing(), notes=["A note."], subject=replace(failing().subject, kind="file"))
    browser.show(result)
    [outcome] = browser.each(".results li", "e.innerText.trim()")
    assert outcome == "main failed at read back: aspect-differs, edge-missing"
    assert browser.each("header a") == ["2 errors"]
    assert browser.each("header .caveat") == []
    assert browser.each("#claims .notes li") == [result.subject.caveat, "A note."]


def test_that_the_sample_ran_is_said_beside_the_verdict(browser):
    result = replace(passing(), subject=replace(passing().subject, kind="sample"))
    browser.show(result)
    assert browser.each("header .caveat") == [result.subject.caveat]


def test_a_container_has_its_name_in_the_graph_the_table_and_a_finding(browser):
    container = f"urn:li:container:{'7c' * 16}"
    result = passing(edges=[EdgeResult(dataset("orders"), "IsPartOf", container, "missing")])
    result.variants[0].names = {container: "Sales"}
    browser.show(failed_at(result, "read back", (Code.EDGE_MISSING, "no edge", {"expected": container})))
    assert browser.each(".entity text:not(.caption)") == ["orders", "Sales"]
    assert set(browser.each("td.urn b")) == {"Sales"}
    assert browser.each(".finding .name-part b") == ["Sales"]


@pytest.mark.parametrize("jobs", [0, 5], ids=["rightwards", "downwards"])
def test_no_label_covers_another_or_a_box(browser, jobs):
    crossing = [
        EdgeResult(dataset(f"topic_{number}"), kind, f"urn:li:tag:{target}", "missing")
        for number in range(2)
        for target in "ab"
        for kind in ("TaggedWith", "AVeryLongRelationshipName")
    ]
    browser.show(passing(edges=chain(jobs) + crossing))
    boxes = browser.each(".entity rect, .edge text, .edge use", "e.getBoundingClientRect().toJSON()")
    assert len(boxes) >= 20
    for one, other in combinations(boxes, 2):
        apart = one["right"] <= other["left"] or other["right"] <= one["left"]
        assert apart or one["bottom"] <= other["top"] or other["bottom"] <= one["top"]


def test_a_failure_that_is_not_the_producers_says_so_at_the_top(browser):
    browser.show(failing())
    assert browser.each(".caveat") == []
    result = failed_at(passing(), "ingest", (Code.TERMINATED, "stopped by SIGTERM", {}))
    next(step for step in result.steps if step.status == "failed").status = "interrupted"
    browser.show(result)
    assert browser.each(".caveat, .variant small") == ["The run was interrupted.", "interrupted at ingest"]


def test_the_stacks_facts_are_shown_and_an_empty_residue_is_stated(browser):
    stack = {"upstream": {"version": "v1.6.0"}, "platform": "linux/amd64", "preflight": None}
    result = replace(passing(), stack=stack | {"images": {"gms": {"amd64_digest": "sha256:1"}}})
    containers = [{"Service": "mysql", "Health": None, "ExitCode": 0}]
    result.variants[0].stack = {"containers": containers, "residue": {"volumes": []}}
    browser.show(result)
    facts = dict(zip(browser.each(".facts dt"), browser.each(".facts dd"), strict=True))
    assert facts["gms amd64 digest"] == "sha256:1"
    assert facts["containers"] == "Service mysql, ExitCode 0"
    assert facts["residue volumes"] == "none"


def test_steps_that_take_turns_are_gathered_by_variant(browser):
    result = passing()
    result.steps.insert(2, StepResult("cli"))
    browser.show(result)
    assert browser.each(".lane") == ["The whole run", "main"]
    assert browser.each(".step .time")[1] == "not run"


def test_expected_is_beside_stored_with_the_difference_marked(browser):
    browser.show(failing())
    assert browser.each(".contrast h4") == ["Expected", "Stored"]
    assert browser.each(".contrast pre") == ['"Raw payments, in EUR"', '"Raw payments in EUR"']
    assert browser.each(".contrast mark") == [","]
    assert len(set(browser.each(".contrast pre", "e.getBoundingClientRect().top"))) == 1


@pytest.mark.parametrize(
    ("command", "server", "verdict", "banner"),
    [
        ("rehearse", "stand-in", "rehearsed", True),
        ("rehearse", "none", "failed", True),
        ("run", "other-images", "rehearsed", True),
        ("run", "official-images", "conformant", False),
        ("generate", "none", "generated", False),
    ],
)
def test_a_rehearsal_is_announced_beside_the_verdict(browser, command, server, verdict, banner):
    browser.show(replace(passing(), command=command, server=server, verdict=verdict))
    [headline] = browser.each(".headline")
    assert ("Rehearsal" in headline) == banner


def test_edge_states_differ_in_line_and_in_badge_not_only_in_colour(browser):
    result = failing()
    edges = result.variants[0].edges
    edges[0] = replace(edges[0], state="unchecked")
    browser.show(result)
    assert len(set(browser.each(".edge .line", "getComputedStyle(e).strokeDasharray"))) == 4
    assert len(set(browser.each(".edge use", "e.href.baseVal"))) == 4


def test_hostile_names_stay_text(browser):
    elements = "[...new Set([...document.querySelectorAll('*')].flatMap(e => [e.localName, ...e.getAttributeNames()]))]"  # noqa: E501
    browser.show(hostile("a plain `name`"))
    harmless = browser.evaluate(elements)
    browser.show(hostile())
    assert browser.evaluate(elements) == harmless
    assert browser.each(".message") == [printable(HOSTILE)]
    assert printable(dataset(HOSTILE, HOSTILE)) in browser.each(".entity title")
    assert len(browser.seen("Network.requestWillBeSent")) == 1
    assert browser.seen("Log.entryAdded") == []
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e\uffff]", report_html(hostile()))


def test_the_policy_would_stop_markup_that_got_in(browser):
    browser.open(report_html(passing()).replace("</main>", printable(HOSTILE) + "</main>"))
    assert browser.each("script") == ["document.title='owned'"]
    assert browser.evaluate("document.title") != "owned"
    assert [failure["blockedReason"] for failure in browser.seen("Network.loadingFailed")] == ["csp"]


@pytest.mark.parametrize("width", [320, 760, 1280])
@pytest.mark.parametrize("text", [HOSTILE, "W" * 900, "雪" * 300], ids=["hostile", "long", "wide"])
def test_nothing_overflows_the_screen_or_its_box(browser, text, width):
    browser.show(hostile(text), width=width)
    browser.evaluate(UNFOLD)
    assert browser.evaluate("document.documentElement.scrollWidth") <= width
    assert min(browser.each(".entity text", "e.parentNode.width.baseVal.value - e.getBBox().width")) > 4


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_enough_contrast(browser, scheme):
    def luminance(colour):
        channels = [((int(part) / 255 + 0.055) / 1.055) ** 2.4 for part in re.findall(r"\d+", colour)]
        return 0.2126 * channels[0] + 0.7152 * channels[1] + 0.0722 * channels[2] + 0.05

    browser.show(failing(), scheme=scheme)
    paper = luminance(browser.each("body", "getComputedStyle(e).backgroundColor")[0])
    assert (paper < 0.5) == (scheme == "dark")
    for ink in map(
        luminance, browser.each("h1, h2, h4, dt, dd, summary, .note", "getComputedStyle(e).color")
    ):
        assert max(ink, paper) / min(ink, paper) >= 4.5


def test_thousands_of_entities_give_a_small_page_that_says_what_it_left_out(browser):
    result = large()
    browser.show(result)
    assert len(report_html(result)) < 300_000
    assert dataset("lost") in browser.each(".entity title")
    assert len(browser.each(".edge.missing")) == 1
    entities, edges = 6003 - len(browser.each(".lineage .entity")), 9001 - len(browser.each(".edge"))
    assert f"{entities:,} entities and {edges:,} edges" in browser.each(".left-out", "e.innerText")[0]
    assert browser.each("tbody td")[0].strip() == "missing"
    assert "8,801 more left out of this table." in browser.each(".note")


def test_a_long_chain_turns_downwards_and_needs_no_scrolling(browser):
    browser.show(passing(edges=chain(10)))
    assert len(browser.each(".edge")) == 20
    assert browser.each(".canvas", "e.scrollWidth - e.clientWidth") == [0]


def test_a_run_that_failed_before_its_first_step_has_a_page():
    assert "<h1>Failed</h1>" in report_html(RunResult("0" * 12, "run", "0.1.0", "2026-01-02T03:04:05Z"))
