"""An entry survives whatever the clock made, and hides no new fault."""

import json
import shutil
import time
import uuid
from datetime import datetime, timezone
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gate.checks.lint.baseline_entries import Entry, count_findings, entries_for, match_findings
from gate.checks.losses.analysis import analyse
from gate.findings import Code
from tests.support import records as r
from tests.support.records import CRATES, WEATHER, YIELD, proposal, status, tags
from tests.support.sample import ROOT

FORMATS = ROOT / "tests/evidence/formats"


def written(pattern):
    return lambda now: datetime.fromtimestamp(now, timezone.utc).strftime(pattern)


SPELLINGS = [
    int,
    lambda now: now + 0.25,
    lambda now: now * 10**3 + now % 997,
    lambda now: now * 10**6,
    lambda now: now * 10**9,
    lambda now: str(now * 1000),
    lambda now: f"nightly-{now}",
    lambda now: datetime.fromtimestamp(now + now % 2 / 8, timezone.utc).isoformat(),
    time.ctime,
    *map(written, ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y%m%dT%H%M%SZ", "%Y%m%d%H%M%S", "%m/%d/%Y %I:%M %p"]),
    *map(written, ["%a, %d %b %Y %H:%M:%S GMT", "%B %d, %Y", "Exported on %Y-%m-%d by the mill"]),
]
MOMENTS = st.integers(1_600_000_000, 1_760_000_000).filter(lambda now: now % 86_400)


def export(now, spell):
    """Return a faulty file as a producer writes it at that time."""
    run = uuid.uuid5(uuid.NAMESPACE_OID, str(now))
    stamp = {"time": now * 1000, "actor": "urn:li:corpuser:bot"}
    return {
        "seconds": proposal(CRATES, "datasetProperties", {"lastModified": {"time": now}}),
        "time": proposal(YIELD, "status", {"removed": False, "exportedAt": spell(now)}),
        "run id": proposal(WEATHER, "status", {"removed": False, "source": {"runId": str(run), "n": 1}}),
        "run": proposal(f"urn:li:dataProcessInstance:{run.hex}", "status", {"gone": True}),
        "scratch": proposal(r.dataset(f"tmp_{written('%Y%m%d_%H%M%S')(now)}"), "status", {"gone": True}),
        "day": proposal(r.dataset("events_20240101"), "status", {"rows": 1_600_000_000}),
        "stamped": proposal(YIELD, "datasetProperties", {"name": "a", "created": stamp}),
        "blanked": proposal(YIELD, "datasetProperties", {"description": "b"}),
        "undefined": r.assignment({"string": "top"}),
    }


def changed(name, urn=None, aspect=None, value=None):
    def change(records):
        old = records[name]
        new_value = value(old["aspect"]["json"]) if value else old["aspect"]["json"]
        records[name] = proposal(urn or old["entityUrn"], aspect or old["aspectName"], new_value)

    return change


NEW_FAULTS = {
    "entity": changed("time", urn=r.dataset("other")),
    "entity of another day": changed("day", urn=r.dataset("events_20240102")),
    "aspect": changed("run", aspect="dataPlatformInstance"),
    "path": changed("seconds", value=lambda value: {"created": value["lastModified"]}),
    "unit": changed("seconds", value=lambda v: {"lastModified": {"time": v["lastModified"]["time"] * 10**6}}),
    "value": changed("time", value=lambda value: value | {"exportedAt": "never"}),
    "value beside a run id": changed("run id", value=lambda v: v | {"source": v["source"] | {"n": 2}}),
    "count that looks like a time": changed("day", value=lambda _: {"rows": 1_700_000_000}),
    "further lost value": changed("stamped", value=lambda value: value | {"qualifiedName": "b"}),
    "one more run": lambda records: records.update(
        more=records["run"] | {"entityUrn": f"urn:li:dataProcessInstance:{'0' * 32}"}
    ),
    "innocent write": lambda records: records.update(more=tags("a")),
}


@settings(max_examples=40)
@given(MOMENTS, MOMENTS, st.sampled_from(SPELLINGS), st.randoms(use_true_random=False))
def test_a_regenerated_file_is_accepted_and_any_new_fault_is_not(schema, then, now, spell, random):
    def find(records):
        ordered = [records.pop("stamped"), records.pop("blanked")]  # the second replaces the first
        for record in records.values():
            ordered.insert(random.randint(0, len(ordered)), record)
        return analyse(r.document(ordered), schema).findings

    entries = entries_for(find(export(then, spell)))
    regenerated = match_findings(find(export(now, spell)), entries)
    assert regenerated.new == []
    assert count_findings(regenerated.unused) == 0
    for name, add_fault in NEW_FAULTS.items():
        add_fault(records := export(now, spell))
        new = match_findings(find(records), entries).new
        assert name in ("unit", "path") or "error" in {finding.severity for finding in new}, name
        assert new, name


def bare_tags(*names):
    return proposal(CRATES, "globalTags", {"tags": [{"tag": name} for name in names]})


def undefined_properties(*names):
    urns = [f"urn:li:structuredProperty:{name}" for name in names]
    assignments = [{"propertyUrn": urn, "values": [{"string": "top"}]} for urn in urns]
    return proposal(CRATES, "structuredProperties", {"properties": assignments})


@pytest.mark.parametrize(
    ("accepted", "changed", "is_new"),
    [
        (bare_tags("x"), bare_tags("x", "y"), True),
        (bare_tags("x"), bare_tags("x", "x"), True),
        (bare_tags("x", "y"), bare_tags("x", "z"), True),
        (bare_tags("x", "y"), bare_tags("urn:li:tag:a", "y", "urn:li:tag:b", "x"), False),
        (r.schema("a", "a"), r.schema("a", "a", "b", "b"), True),
        (r.schema("a", "a"), r.schema("b", "a", "a", "c"), False),
        (undefined_properties("a"), undefined_properties("a", "b"), True),
    ],
)
def test_an_accepted_refusal_hides_no_further_item_that_breaks_its_rule(schema, accepted, changed, is_new):
    entries = entries_for(analyse(r.document([accepted]), schema).findings)
    assert bool(match_findings(analyse(r.document([changed]), schema).findings, entries).new) == is_new


def test_the_wording_counts_only_where_nothing_else_names_the_cause():
    def entry(code, message, **values):
        return Entry.from_finding(code.finding(message, urn=CRATES, aspect="status", **values))

    assert entry(Code.WRITE_REFUSED, "a", observed="1") == entry(Code.WRITE_REFUSED, "b", observed="1")
    assert entry(Code.UNKNOWN_ASPECT, "a") == entry(Code.UNKNOWN_ASPECT, "b")
    assert entry(Code.WRITE_REFUSED, "in record 1. So a") == entry(Code.WRITE_REFUSED, "in record 2. So b")
    assert entry(Code.WRITE_REFUSED, "a") != entry(Code.WRITE_REFUSED, "b")


@pytest.fixture(params=["v1", "v2"])
def stored(request, saved):
    """A project with a baseline of each format, whose golden file has since been regenerated."""
    shutil.copytree(FORMATS / request.param / "baseline", ".", dirs_exist_ok=True)
    golden = Path("golden.json")
    golden.write_text(golden.read_text().replace("1767225601", str(int(time.time()))))
    return json.loads(golden.read_text())


STRICT = ["golden.json", "--strict", "--baseline", "accepted.json"]


def test_a_stored_baseline_keeps_a_strict_check_green(stored, checked):
    report = checked(*STRICT)
    assert report["exit_status"] == 0
    assert {code for _, code in report["found"]} <= {"baseline-stale"}
    checked(*STRICT, "--update-baseline")
    assert checked(*STRICT)["found"] == []


def test_a_stored_baseline_hides_no_other_value(stored, saved, checked):
    saved(json.dumps(stored).replace('"why": "?"', '"why": "!"'), "golden.json")
    assert ("golden.json", "unknown-field") in checked(*STRICT)["found"]


def test_an_update_keeps_the_old_entries_of_a_file_that_it_does_not_check(stored, saved, checked):
    checked(saved([status() | {"why": 1}]), "--baseline", "accepted.json", "--update-baseline")
    assert json.loads(Path("accepted.json").read_text())["gms-gate-baseline"] == 2
    assert checked(*STRICT)["exit_status"] == 0
