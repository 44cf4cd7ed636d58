"""A rehearsal checks a release as `check` does, and also sees what a pushing release hard-deletes."""

import sys

import pytest

from tests.checks.upgrade.releases import CRATES, TREES, dataset, named, removed
from tests.support.contracts import field, schema
from tests.support.records import proposal
from tests.support.sample import write_json

FROST = dataset("orchard.frost")
PROFILE = f"""
schema_version = 1
name = "pushing"
[producer]
command = ['{sys.executable}', "push.py", "{{gms}}"]
inputs = ["push.py"]
[variants.default]
"""
PUSH = """
import json, sys, urllib.request

def call(path, body):
    urllib.request.urlopen(urllib.request.Request(sys.argv[1] + path, json.dumps(body).encode()))

for urn in {deleted}:
    call("/entities?action=delete", dict(urn=urn))
for urn in {written}:
    value = dict(value='{{"name": "n"}}', contentType="application/json")
    write = dict(entityType="dataset", entityUrn=urn, changeType="UPSERT", aspectName="datasetProperties")
    call("/aspects?action=ingestProposal", dict(proposal=write | dict(aspect=value)))
"""


def columns(urn, *paths):
    return proposal(urn, "schemaMetadata", schema(*map(field, paths)))


def errors(outcome):
    return [
        (finding["code"], finding.get("urn"))
        for finding in outcome.summary["findings"]
        if finding["severity"] == "error"
    ]


@pytest.mark.fault("aspect-emptied")
@pytest.mark.fault("catalog-deleted")
def test_a_hollow_release_fails_before_it_is_sent(gms_gate, tmp_path):
    previous = write_json(tmp_path / "old.json", [columns(urn, "id") for urn in (TREES, CRATES, FROST)])
    hollow = write_json(tmp_path / "new.json", [columns(TREES), removed(CRATES), removed(FROST)])
    outcome = gms_gate("rehearse", "--file", hollow, "--previous", previous)
    outcome.assert_rejected("aspect-emptied", 1, "upgrade")
    assert errors(outcome) == [("catalog-deleted", None), ("aspect-emptied", TREES)]


@pytest.mark.parametrize(
    ("deleted", "written", "wanted"),
    [
        ([CRATES, FROST], [TREES], [("catalog-deleted", None)]),
        ([FROST], [TREES, CRATES, FROST], [("aspect-emptied", FROST)]),  # it comes back without its columns
        ([FROST], [TREES, CRATES], []),
    ],
)
def test_what_a_push_hard_deletes_is_gone(gms_gate, tmp_path, deleted, written, wanted):
    previous = write_json(tmp_path / "old.json", [*map(named, (TREES, CRATES, FROST)), columns(FROST, "id")])
    (tmp_path / "push.py").write_text(PUSH.format(deleted=deleted, written=written))
    (profile := tmp_path / "gms-gate.toml").write_text(PROFILE)
    outcome = gms_gate("rehearse", "--profile", profile, "--previous", previous)
    assert outcome.status == bool(wanted), outcome.text
    assert errors(outcome) == wanted, outcome.text
