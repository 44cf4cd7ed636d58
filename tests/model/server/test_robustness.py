"""Rules read payloads that nothing has checked, and values that leave out what has a default."""

import copy
import random
from contextlib import suppress
from itertools import chain

from gate.model.server.faults import Reach
from gate.model.server.registry import RULES
from gate.model.server.server import ServerModel
from gate.run.calibrate.recordings import load_recordings
from tests.model.server.replay import NOW, requests_of

ODDITIES = [None, 7, 1.5, True, "", "urn:li:tag:(", [], [None], [[]], {}, {"a": {}}]
ROUNDS = 4


def places(value):
    """Yield every container in a value, once with each of its keys or positions."""
    if not isinstance(value, dict | list):
        return
    keys = list(value) if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        yield from places(value[key])


def spoil(proposal, chance):
    """Delete a random part of a proposal's value, or replace it with something of the wrong shape."""
    proposal.value, proposal.proven = copy.deepcopy(proposal.value), False
    with suppress(IndexError):  # an empty value
        holder, key = chance.choice(list(places(proposal.value)))
        if chance.random() < 0.5:
            del holder[key]
        else:
            holder[key] = chance.choice(ODDITIES)


def ruled_writes(schema):
    """Yield each write that the real server kept and that a rule looks at, with what was stored before it."""
    for recording in load_recordings():
        if recording.outcome != "kept" or recording.name.startswith(("size.", "patch-")):
            continue
        preloaded = ServerModel(schema, lambda: NOW)
        for records in recording.preload:
            preloaded.ingest(requests_of(records, schema, "preload")[0])
        for proposal in chain(*requests_of(recording.file, schema, "first")[0]):
            if proposal.aspect in RULES and proposal.value != {"removed": False}:
                yield preloaded, proposal


def test_a_spoilt_value_gives_a_fault_or_is_stored_and_check_predicts_it(schema):
    chance, tried = random.Random(10), set()
    for preloaded, original in ruled_writes(schema):
        tried.add(original.aspect)
        for _ in range(ROUNDS):
            proposal = copy.copy(original)
            spoil(proposal, chance)
            served = preloaded.fork()
            receipt = served.accept([proposal])
            faults = receipt.faults + served.consume(receipt.queued) + served.index()
            assert all(isinstance(edge.target, str) for edge in served.graph)
            assert _stops(faults) == _stops(preloaded.fork().ingest([[proposal]])), proposal.value
    assert tried == RULES.keys()


def _stops(faults):
    """Return the reaches of the faults that certainly keep a write from being stored."""
    return {fault.reach for fault in faults if fault.certain} - {Reach.PART, Reach.INDEX}
