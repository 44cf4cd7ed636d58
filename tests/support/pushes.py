"""What the tests of whole pushes share."""

import json
from pathlib import Path

from gate.model.client.document import parse
from gate.model.client.sending import send

PRODUCERS = Path(__file__).with_name("pushing")


def assert_expected(name, store):
    for line in (PRODUCERS / name / "expect.tsv").read_text().splitlines():
        urn, aspect, text = line.split("\t")
        assert text in json.dumps(store.value(urn, aspect)), line


def state(gms):
    aspects = {
        (urn, name): row.value for urn, rows in gms.store.entities.items() for name, row in rows.items()
    }
    series = {key: [row.value for row in gms.timeseries.points(*key)] for key in gms.timeseries.series}
    return aspects | {key: points for key, points in series.items() if points}


def replayed(server, recorded):
    """A server with the same preload, after two ingestions of the recording."""
    gms = server.preloaded.fork()
    for data in filter(None, (recorded.first, recorded.file, recorded.file)):
        assert gms.ingest(send(parse(data, "pushed.json"), gms.schema).requests) == []
    return gms
