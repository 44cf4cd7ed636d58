"""`gate.check`."""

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
        assert (finding.code, finding.severity, finding.record) == ("unknown-field", "error", 0)
        assert (finding.urn, finding.aspect, finding.path) == (CRATES, "status", "$.remove")
    assert [(f.file, f.line) for f in gate.check([file, TYPO])] == [("out/a.json", 2), ("<records>", None)]


def test_preload_and_allow():
    value = r.assignment({"string": "top"})
    assert [finding.code for finding in gate.check(value)] == ["property-undefined"]
    assert gate.check(value, preload=r.definition()) == gate.check(value, allow=["property-undefined"]) == []


def test_nothing_to_check_is_never_an_empty_list(saved):
    for nothing, code in ([], "no-records"), (".", "no-records"), ("absent.json", "usage"):
        assert [finding.code for finding in gate.check(nothing)] == [code]
    assert [finding.code for finding in gate.check([status(x={1})])] == ["file-unreadable"]


@pytest.mark.parametrize("wrong", [{"allow": ["wrong-type"]}, {"allow": "overwriten"}, {"datahub": "0.9"}])
def test_a_wrong_argument_raises(wrong):
    with pytest.raises(ValueError, match="`"):
        gate.check(status(), **wrong)
