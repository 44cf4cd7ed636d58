"""No history of patches passes `check` and then fails against the stand-in."""

import random
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

from gate.checks.losses.analysis import analyse
from gate.model.client.document import Document
from gate.model.client.sending import send
from gate.model.standin import StandIn
from gate.run.readback.gms import GmsClient
from gate.run.readback.http import Http
from gate.run.readback.reader import Reader
from tests.support.histories import History

QUIET_STEP = SimpleNamespace(progress=lambda text: None)


def passing_histories(schema, seed, count):
    """Each as what is stored before and the file itself, and how many did not pass."""
    seeded, passing, failing = random.Random(seed), [], Counter()
    for number in range(count):
        history = History(number, seeded)
        before = [history.whole()] if seeded.random() < 0.4 else []
        records = history.records(seeded.choice([1, 2, 3, 4, 12]))
        findings = analyse(Document.of(records), schema, preload=[Document.of(before)]).findings
        if errors := [str(finding.code) for finding in findings if finding.severity == "error"]:
            failing[errors[0]] += 1
        else:
            passing.append((before, records))
    return passing, failing


def ingest(stand_in, documents, run_id):
    for document in documents:
        for request in send(document, stand_in.schema).requests:
            for proposal in request:
                proposal.system_metadata = {"runId": run_id}
            with stand_in.lock:
                stand_in.write(request, queued=True)
    assert stand_in.drain()


def rehearse(schema, histories):
    """The findings of both read-backs, and what each found stored."""
    preload = Document.of([record for before, _ in histories for record in before])
    documents = [Document.of(records) for _, records in histories]
    expected = analyse(documents, schema, preload=[preload]).expected
    findings, snapshots, earlier = [], [], None
    with StandIn(schema) as stand_in, closing(GmsClient(Http(stand_in.url, 2**26))) as gms:
        server = SimpleNamespace(poll_seconds=0, settle_seconds=0, lag_is_exact=True, log=stand_in.log)
        server.trouble = lambda: None
        reader = Reader(gms, server, expected, schema, exact=False, aspect_seconds=5, index_seconds=5)
        ingest(stand_in, [preload], "preload")
        for run_id in ("first", "second"):
            ingest(stand_in, documents, run_id)
            earlier, index = reader.read_aspects(QUIET_STEP, earlier), reader.read_index(QUIET_STEP)
            findings += earlier.findings + index.findings
            state = {
                key: expected.aspects[key].stable(stored.value) for key, stored in earlier.stored.items()
            }
            snapshots.append(
                state | {key: set(rows) - expected.edges[key].optional for key, rows in index.targets.items()}
            )
        findings += [fault.finding() for fault in stand_in.faults()]
    assert len(expected.aspects) == len(histories)
    return findings, snapshots


def test_a_history_that_passes_is_read_back_twice_alike(schema):
    passing, failing = passing_histories(schema, seed=1, count=500)
    findings, (first, second) = rehearse(schema, passing)
    assert findings == []
    assert first == second
    assert len(passing) > 180
    assert failing.keys() >= {"overwritten", "unverifiable", "value-lost", "write-refused"}
