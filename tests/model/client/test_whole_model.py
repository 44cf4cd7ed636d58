"""A value of every aspect, and every form of write, goes through the official CLI and is read back."""

import json
import random
import subprocess
from functools import reduce
from operator import getitem
from pathlib import Path

from gate.model.client.rebuild import REWRITES
from gate.model.server.store import Rewrite
from gate.values import values_at
from tests.support import records as r
from tests.support.generated import ENV, urn_of, value_of
from tests.support.patches import ADD_PAIR, BY_SOURCE, DOWN, UP, A, B, add_tag, owner
from tests.support.records import CRATES, YIELD, add, patch, point, proposal, remove, tags

# Invented values of these break a validator, or meet what the server writes itself.
BEYOND_THE_GENERATOR = {
    *("assertionRunEvent", "corpGroupEditableInfo", "corpUserEditableInfo", "datasetUpstreamLineage"),
    *("domains", "propertyDefinition", "status", "structuredProperties", "versionSetProperties"),
    *("dataHubPolicyInfo", "mlModelQuantitativeAnalyses", "structuredPropertySettings", "versionProperties"),
    "serviceDefinition",
}
TERM = "urn:li:glossaryTerm:a"
DOMAINS = proposal(CRATES, "domains", {"domains": [A]})
NAMED = proposal(CRATES, "datasetProperties", {"name": "a"})
AVRO_SCHEMA = r.schema()["aspect"]["json"] | {"platformSchema": {f"{r.AVRO}schema.Schemaless": {}}}
HISTORIES = [
    [r.snapshot(("schema.SchemaMetadata", AVRO_SCHEMA))],
    [tags("a", "b"), patch("globalTags", add_tag("c"), remove("/tags/urn:li:tag:a"))],
    [tags("a"), patch("globalTags", add_tag("c", "/tags//"), remove("/tags//urn:li:tag:a"), keys=BY_SOURCE)],
    [
        r.lineage(CRATES, columns=[r.column_edge([UP, f"{UP[:-1]}2)"], [DOWN])]),
        patch("upstreamLineage", ADD_PAIR, urn=YIELD),
    ],
    [DOMAINS, patch("domains", add(f"/domains/{B}", B), remove(f"/domains/{A}"))],
    [patch("ownership", add("/owners/urn:li:corpuser:a/CUSTOM", owner("a")))],
    [
        patch("datasetProperties", add("/name", "a")),
        proposal(CRATES, "datasetProperties", {"name": "a", "uri": None}),
    ],
    [
        patch(
            "editableSchemaMetadata",
            add(f"/editableSchemaFieldInfo/a/glossaryTerms/terms/{TERM}", {"urn": TERM}),
        )
    ],
    [patch("globalTags", step) for step in (remove("/tags"), add("/tags", []), add_tag("a"))],
    [NAMED, NAMED | {"changeType": "UPDATE"}],
    [NAMED, *[r.status()] * 100, NAMED | {"changeType": "UPDATE"}],  # in two batches, the first form stays
    [tags("a", change="CREATE"), tags("b"), tags("a", "b")],
    [r.snapshot(("common.GlobalTags", r.tag_list("a"))), r.status(entityType="DATASET")],
    [r.snapshot(("dataset.DatasetProperties", {"name": {"string": "a"}}))],
    [
        point(rowCount=1),
        point(fieldProfiles=[{"fieldPath": "é🍎", "nullProportion": 1 / 3, "uniqueProportion": 1}]),
    ],
]
OTHERS = [
    DOMAINS,
    point(fieldProfiles=[{"fieldPath": "é🍎", "nullProportion": 1 / 3, "uniqueProportion": 1}]),
    r.status(r.WEATHER, change="CREATE_ENTITY"),
    proposal(r.WEATHER, "browsePathsV2", {"path": []}, "CREATE"),
    r.job(inputDatasetEdges=[{"destinationUrn": r.dataset("a", "prod")}]),
    r.status(r.column(r.dataset("a", "prod"), "b")),
    proposal(
        r.dataset("a%2Cb"),
        "datasetKey",
        {"platform": "urn:li:dataPlatform:kafka", "name": "a,b", "origin": "PROD", "shelf": "top"},
    ),
    proposal(
        "urn:li:assertion:a",
        "assertionInfo",
        {"type": "CUSTOM", "customAssertion": {"type": "a", "entity": CRATES}},
    ),
]


def acceptable(schema, aspect, seeded):
    value = value_of(schema, aspect.type, seeded)
    for rule in aspect.relationships:
        for steps, _ in list(values_at(value, rule.path)):
            reduce(getitem, steps[:-1], value)[steps[-1]] = urn_of(schema, rule.entity_types[0])
    return {name: item for name, item in value.items() if name not in ("isLatest", "partitionSpec")}


def test_every_aspect_and_form_of_write_is_stored_as_foreseen(gms_gate, schema, tmp_path):
    seeded, records = random.Random(5), list(OTHERS)
    holders = {
        name: kind for kind, entity in schema.entities.items() for name in entity.aspects - {entity.key.name}
    }
    for name in sorted(holders.keys() - BEYOND_THE_GENERATOR):
        value = acceptable(schema, schema.aspects[name], seeded)
        records.append(r.as_text(proposal(urn_of(schema, holders[name]), name, value)))
    for number, history in enumerate(HISTORIES):  # each on datasets of its own
        records += json.loads(json.dumps(history).replace("kafka,", f"kafka,h{number}_"))
    (tmp_path / "metadata.json").write_bytes(r.file_bytes(records))

    outcome = gms_gate("rehearse", "--file", tmp_path / "metadata.json")

    outcome.assert_passed("rehearsed")
    (variant,) = outcome.summary["variants"]
    assert variant["aspects"] > 180
    assert variant["relationships"] > 80
    # A generated version would not fit its set, and generated values leave the server no field to fill in.
    assert {*variant["rewrites"], "is-latest", "assertion-fields", "lowercased-urn"} == {
        *REWRITES,
        *(rewrite.value for rewrite in Rewrite),
    }


def test_whatever_the_sdks_patch_builders_write_is_understood(sdk, analysed):
    script = Path(__file__).with_name("sdk_patches.py")
    made = subprocess.run([sdk.python, "-I", script], env=ENV, capture_output=True, check=True, timeout=120)
    analysis = analysed(*json.loads(made.stdout))
    assert analysis.findings == []
    assert len(analysis.expected.aspects) == 15
    stated = {(edges.type, len(edges.targets)) for edges in analysis.expected.edges.values()}
    assert {("Consumes", 1), ("Produces", 1), ("DownstreamOf", 2), ("AssociatedWith", 1)} <= stated
