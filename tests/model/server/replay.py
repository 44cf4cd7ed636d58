"""Plays a recording on the model, as the CLI played it on the real server."""

from collections import defaultdict

from gate.model.client.document import Document
from gate.model.client.sending import send
from gate.model.server.server import ServerModel

NOW = 1_790_000_000_000


def requests_of(records, schema, run_id):
    """Return the requests that the CLI makes of some records, and whether the CLI itself fails on any."""
    sending = send(Document.of(records), schema)
    for proposal in sending.proposals:
        proposal.system_metadata = {**(proposal.system_metadata or {}), "runId": run_id}
    if sending.aborted_at is not None:
        return [], True
    return sending.requests, sending.written < len(records)


def replay(recording, schema):
    """Play a recording, and return the statuses of each send, the states after them, and their faults."""
    gms = ServerModel(schema, lambda: NOW)
    sends, states, faults = {}, {}, {}
    for name, records in recording.files.items():
        requests, failed = requests_of(records, schema, name)
        receipts = [gms.accept(request) for request in requests]  # the CLI is quicker than the consumer
        faults[name] = []
        for receipt in receipts:
            faults[name] += receipt.faults + gms.consume(receipt.queued)
        faults[name] += gms.index()
        statuses = [receipt.status for receipt in receipts]
        sends[name] = int(failed or set(statuses) != {200}), statuses
        if state := recording.state_after(name):
            states[state] = state_of(gms)
    return sends, states, faults


def state_of(gms):
    """Return the entities, edges and points of the model, in the form that a recording has."""
    entities = {
        urn: {name: {"value": row.value, **row.system_metadata} for name, row in gms.read(urn).items()}
        for urn in gms.store.entities
    }
    edges, points = defaultdict(lambda: defaultdict(list)), defaultdict(dict)
    for edge in gms.graph:
        edges[edge.source][edge.type].append(edge.target)
    for urn, aspect in gms.timeseries.series:
        points[urn][aspect] = [point.value for point in gms.timeseries.points(urn, aspect)]
    return {"entities": entities, "edges": edges, "points": points}
