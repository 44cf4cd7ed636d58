"""Helpers for the tests that run a whole push against the stand-in."""

import json
from pathlib import Path

from gate.model.client.document import parse
from gate.model.client.sending import send

PRODUCERS = Path(__file__).with_name("pushing")


def assert_expected(name, store):
    """Assert that the store has each value that the producer's expect.tsv lists."""
    for line in (PRODUCERS / name / "expect.tsv").read_text().splitlines():
        urn, aspect, text = line.split("\t")
        assert text in json.dumps(store.value(urn, aspect)), line


def state(gms):
    """Return every stored value and every list of points, by URN and aspect."""
    aspects = {
        (urn, name): row.value for urn, rows in gms.store.entities.items() for name, row in rows.items()
    }
    series = {key: [row.value for row in gms.timeseries.points(*key)] for key in gms.timeseries.series}
    return aspects | {key: points for key, points in series.items() if points}


def replayed(server, recorded):
    """Return a model with the server's preload, after two ingestions of the recording."""
    gms = server.preloaded.fork()
    files = [recorded.file, recorded.file]
    if recorded.first:
        files.insert(0, recorded.first)
    for data in files:
        assert gms.ingest(send(parse(data, "pushed.json"), gms.schema).requests) == []
    return gms
