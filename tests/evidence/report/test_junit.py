from dataclasses import replace
from xml.etree import ElementTree

import pytest

from gate.evidence.report.junit import junit_xml
from gate.findings import Code
from gate.result import Check
from gate.text import printable
from tests.evidence.report.results import HOSTILE, failed_at, failing, hostile, passing


def parsed(result):
    return ElementTree.fromstring(junit_xml(result).encode())


def outcomes(result):
    return {
        case.get("name"): next((part.tag for part in case if part.tag != "system-out"), "passed")
        for case in parsed(result).iter("testcase")
    }


def test_a_pass_is_green_and_names_its_command():
    assert set(outcomes(passing()).values()) == {"passed"}
    assert [suite.get("name") for suite in parsed(passing())] == [
        "gms-gate rehearse",
        "gms-gate rehearse: main",
    ]


def test_a_failed_step_holds_its_findings_and_later_steps_are_skipped():
    result = failed_at(passing(), "ingest", (Code.INGEST_FAILED, "8 of 9 written", {"expected": "9"}))
    assert outcomes(result) == {
        "install": "passed",
        "start": "passed",
        "ingest": "failure",
        "read back": "skipped",
        "teardown": "passed",
        "verdict": "failure",
    }
    root = parsed(result)
    assert [root.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["6", "2", "0", "1"]
    failure = root.find(".//testcase[@name='ingest']/failure")
    assert failure.attrib == {"message": "8 of 9 written", "type": "ingest-failed"}
    assert "expected  9" in failure.text
    assert Code.INGEST_FAILED.advice in failure.text


@pytest.mark.parametrize("code", [Code.SERVER_DOWN, Code.INTERRUPTED, Code.TEARDOWN])
def test_what_is_not_the_producers_fault_is_an_error(code):
    assert outcomes(failed_at(passing(), "start", (code, "gone", {})))["start"] == "error"


@pytest.mark.parametrize(
    "changes",
    [
        {"verdict": "failed"},
        {"verdict": "failed", "steps": [], "variants": []},
        {"findings": [Code.EVIDENCE_UNWRITABLE.finding("the disk is full")]},
    ],
)
def test_a_failure_outside_every_step_is_still_red(changes):
    assert outcomes(replace(passing(), **changes))["verdict"] == "error"


@pytest.mark.parametrize(
    ("result", "status", "outcome"),
    [
        (passing, "passed", "passed"),
        (passing, "not-measured", "skipped"),
        (passing, "failed", "skipped"),
        (failing, "failed", "failure"),
        (failing, "not-run", "skipped"),
    ],
)
def test_each_contract_rule_is_a_case(result, status, outcome):
    result = result()
    result.variants[0].checks.append(Check("contract", "urn:li:x:y", "freshness", status, ""))
    assert outcomes(result)["contract: freshness of urn:li:x:y"] == outcome


def test_hostile_names_stay_text():
    root = parsed(hostile())
    assert root.find(".//testcase[@name='read back']/failure").get("message") == printable(HOSTILE)
    assert [part.tag for part in root.iter()] == [part.tag for part in parsed(hostile("plain")).iter()]
