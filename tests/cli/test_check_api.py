"""`gate.check`."""

import json

import pytest

import gate
from tests.support import records as r
from tests.support.records import CRATES, proposal, status

TYPO = proposal(CRATES, "status", {"remove": True})


class SdkProposal:
    def to_obj(self):
        return TYPO


def test_paths_and_records_give_the_same_finding(saved):
    file = saved([TYPO], "out/a.json")
    for metadata in (file, str(file), [file], "out", TYPO, iter([TYPO]), SdkProposal(), [SdkProposal()]):
        (finding,) = gate.check(metadata)
        assert isinstance(finding, gate.Finding)
        assert finding.code == "unknown-field"
        assert finding.severity == "error"
        assert finding.record == 0
        assert finding.urn == CRATES
        assert finding.aspect == "status"
        assert finding.path == "$.remove"
    assert [(f.file, f.line) for f in gate.check([file, TYPO])] == [("out/a.json", 2), ("<records>", None)]


@pytest.mark.parametrize("use", [hash, str, repr, json.dumps, "{:>20}".format, lambda code: code < "urn"])
def test_a_code_behaves_as_its_plain_string(use):
    (finding,) = gate.check(TYPO)
    assert use(finding.code) == use("unknown-field")


def test_a_finding_is_built_and_shown_with_the_documented_fields():
    (finding,) = gate.check(TYPO)
    fields = {
        "code": "unknown-field",
        "severity": "error",
        "message": finding.message,
        "file": "<records>",
        "line": None,
        "record": 0,
        "urn": CRATES,
        "aspect": "status",
        "path": "$.remove",
        "expected": None,
        "observed": finding.observed,
    }
    assert finding == gate.Finding(*fields.values())
    assert repr(finding) == f"Finding({', '.join(f'{name}={value!r}' for name, value in fields.items())})"


def test_preload_and_allow():
    value = r.assignment({"string": "top"})
    assert [finding.code for finding in gate.check(value)] == ["property-undefined"]
    assert gate.check(value, preload=r.definition()) == gate.check(value, allow=["property-undefined"]) == []


def test_nothing_to_check_is_never_an_empty_list(saved):
    for nothing, code in ([], "no-records"), (".", "no-records"), ("absent.json", "usage"):
        assert [finding.code for finding in gate.check(nothing)] == [code]
    assert [finding.code for finding in gate.check([status(x={1})])] == ["file-unreadable"]


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"allow": ["wrong-type"]}, "`wrong-type`"),
        ({"allow": "overwriten"}, "`overwriten`"),
        ({"datahub": "0.9"}, "v0.9.0 is too old"),
    ],
)
def test_a_wrong_argument_raises_and_is_named(wrong, named):
    with pytest.raises(ValueError, match=named):
        gate.check(status(), **wrong)
