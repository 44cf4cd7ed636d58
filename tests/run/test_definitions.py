"""A push can wait for a definition before it sends a value. Its file needs a step to do the same."""

import json
import sys

from tests.support.records import proposal
from tests.support.sample import SCANS, write_json

PROPERTY = "urn:li:structuredProperty:shelf"
DEFINITION = {
    "qualifiedName": "shelf",
    "valueType": "urn:li:dataType:datahub.string",
    "entityTypes": ["urn:li:entityType:datahub.dataset"],
}
PUSH = """
import json, sys, urllib.request
for record in json.load(open("records.json")):
    record["aspect"] = {"value": json.dumps(record["aspect"]["json"]), "contentType": "application/json"}
    body = json.dumps({"proposal": record, "async": "false"}).encode()
    urllib.request.urlopen(sys.argv[1] + "/aspects?action=ingestProposal", body)
"""
PROFILE = f"""
schema_version = 1
name = "pushing"
producer.command = ['{sys.executable}', "push.py", "{{gms}}"]
producer.inputs = ["push.py", "records.json"]
"""


def test_a_pushs_definitions_are_stored_after_the_previous_release_and_before_its_values(gms_gate, tmp_path):
    definition = proposal(PROPERTY, "propertyDefinition", DEFINITION)
    value = {"properties": [{"propertyUrn": PROPERTY, "values": [{"string": "top"}]}]}
    write_json(tmp_path / "records.json", [definition, proposal(SCANS, "structuredProperties", value)])
    previous = write_json(tmp_path / "previous.json", [proposal(SCANS, "status", {"removed": False})])
    (tmp_path / "push.py").write_text(PUSH)
    (tmp_path / "profile.toml").write_text(PROFILE)

    outcome = gms_gate("rehearse", "--profile", tmp_path / "profile.toml", "--previous", previous)
    outcome.assert_passed("rehearsed")
    assert "previous definitions ingest" in " ".join(step["name"] for step in outcome.summary["steps"])
    assert json.loads((outcome.evidence / "variants/default/definitions.json").read_bytes()) == [definition]
    gms_gate("verify", outcome.evidence).assert_passed()
