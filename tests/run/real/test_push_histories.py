"""Random pushes: a faultless server gets the findings of `serve`, and no dropped write goes unnoticed."""

import random

import pytest

from gate.checks.losses.patch_paths import explain_unverifiable
from gate.checks.push.findings import review_push
from tests.support.histories import History
from tests.support.judged import Judged


def make_histories(seed, count, true_keys=False):
    seeded = random.Random(seed)
    return [
        History(number, seeded, true_keys=true_keys).records(seeded.choice([1, 2, 3, 5]))
        for number in range(count)
    ]


def push_all(judged, histories):
    """Send each write in a request of its own, a whole history either synchronously or not."""
    for number, records in enumerate(histories):
        for record in records:
            judged.send(record, queued=number % 2 == 0)


def summarise(findings):
    return {(found.urn, str(found.code), found.severity) for found in findings if found.urn}


def test_a_faultless_server_gets_the_findings_of_serve(schema):
    histories = make_histories(seed=1, count=150)
    with Judged(schema) as judged:
        push_all(judged, histories)
        served = summarise(review_push(judged.real))
        review = judged.review()
    real = summarise(review.findings)
    assert len(served) > 30
    assert real - served == set()
    assert review.disagreements is None
    # The only errors that go are those about a lost write which a later one has replaced or repeated.
    sizes = {records[0]["entityUrn"]: len(records) for records in histories}
    assert [gone for gone in served - real if sizes[gone[0]] == 1 or gone[2] != "error"] == []
    assert len(served - real) < len(served) / 4


@pytest.mark.parametrize("rules_apply", [True, False])
def test_dropping_any_one_effective_write_is_an_error(schema, rules_apply):
    # A patch whose path has other keys than its value may withdraw a statement and yet leave it stored.
    histories = make_histories(seed=2, count=120, true_keys=True)
    seeded = random.Random(3)
    doomed = {records[0]["entityUrn"]: seeded.randrange(len(records)) for records in histories}
    with Judged(schema, rules_apply) as sound, Judged(schema, rules_apply) as lossy:
        lossy.real.drops = lambda write: is_dropping
        for number, records in enumerate(histories):
            for position, record in enumerate(records):
                is_dropping = doomed[record["entityUrn"]] == position
                for judged in (sound, lossy):
                    judged.send(record, queued=number % 2 == 0)
        faulty = {found.urn for found in sound.review().findings if found.severity == "error"}
        unverified = {
            write.urn
            for write in sound.push.service.traffic.proposals
            if explain_unverifiable(schema.aspects[write.aspect], write)
        }
        failing = {found.urn for found in lossy.review().findings if found.severity == "error"}
        changed = {
            urn
            for urn, aspect in ((records[0]["entityUrn"], records[0]["aspectName"]) for records in histories)
            if content(sound.real, urn, aspect) != content(lossy.real, urn, aspect)
        }
    assert len(changed - faulty) > 20
    assert changed - faulty - unverified - failing == set()


def content(server, urn, aspect):
    """Return the leaves of a stored aspect, without the server's stamps and whatever their order."""

    def leaves(value, path):
        if isinstance(value, dict):
            return {
                leaf for key, item in value.items() if key != "time" for leaf in leaves(item, (*path, key))
            }
        if isinstance(value, list):
            return {leaf for item in value for leaf in leaves(item, path)}
        return {(path, value)}

    return leaves(server.gms.store.value(urn, aspect) or {}, ())
