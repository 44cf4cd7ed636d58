"""No mix of change types and headers passes `check` and is then lost by a server that really drops writes."""

import random

from gate.checks.losses.ingestion import empty_server
from gate.model.client.sending import send
from tests.support.records import CRATES, add, document, patch, proposal, remove, status, tags

CHANGES = ["UPSERT"] * 4 + ["CREATE", "CREATE_ENTITY", "UPDATE"]
HEADERS = [None] * 5 + [{"If-None-Match": "*"}, {"If-Version-Match": "-1"}, {"If-Version-Match": "1"}]
PATCHES = [
    patch("globalTags", add("/tags/urn:li:tag:a", {"tag": "urn:li:tag:a"})),
    patch("domains", remove("/domainAssociations/urn:li:domain:b"), keys={"domainAssociations": ["domain"]}),
]


def writes(seeded, count):
    for _ in range(count):
        names = seeded.sample("ab", seeded.randrange(3))
        domains = proposal(CRATES, "domains", {"domains": [f"urn:li:domain:{name}" for name in names]})
        whole = seeded.choice([status(), tags(*names), domains])
        whole |= {"changeType": seeded.choice(CHANGES), "headers": seeded.choice(HEADERS)}
        yield seeded.choice(PATCHES) if seeded.random() < 0.2 else whole


def ingest(server, records):
    for request in send(document(records), server.schema).requests:
        server.consume(server.accept(request).queued)
    server.index()


def test_a_file_without_findings_is_stored_by_both_ingestions(analysed, schema):
    seeded, clean = random.Random(1), 0
    for _ in range(700):
        before, records = (
            list(writes(seeded, seeded.randrange(2))),
            list(writes(seeded, seeded.randint(1, 4))),
        )
        analysis = analysed(*records, preload=before)
        if analysis.findings:
            continue
        clean += 1
        server = empty_server(schema)
        ingest(server, before)
        for _ in range(2):
            ingest(server, records)
            for key, expected in analysis.expected.aspects.items():
                assert expected.compare(server.store.value(*key)).differences == [], (before, records)
    assert clean > 200
