"""Each rewrite that the read-back allows covers its own case, and no loss beside it."""

import copy
import random

from gate.checks.losses.expected import ExpectedAspect, PatchedAspect
from gate.values import Superset
from tests.support import records as r
from tests.support.generated import places, value_of
from tests.support.records import CRATES, STAMP, YIELD

A, B = "urn:li:domain:a", "urn:li:domain:b"
UP, DOWN = r.column(CRATES, "kilos"), r.column(YIELD, "kilos")
KILOS = r.column_edge([UP], [DOWN])
BARE = {"tag": "urn:li:tag:a"}
ATTRIBUTED = BARE | {"attribution": STAMP | {"source": "urn:li:dataHubAction:a", "sourceDetail": {}}}
MADE_BY_HOOKS = {"ownership": "ownerTypes", "versionProperties": "isLatest"}


def expected_of(analysis, name, urn=CRATES):
    return analysis.expected.aspects[urn, name]


def paths(expected, stored):
    return [difference.path for difference in expected.compare(stored).differences]


def lessened(value):
    """Every copy of a value that lacks one field, entry or element."""
    for number, _ in enumerate(places(value)):
        lesser = copy.deepcopy(value)
        container, key = list(places(lesser))[number]
        yield key, container.pop(key), lesser


def test_no_part_of_any_aspect_can_go_unseen(schema):
    seeded, unseen, tried = random.Random(2), set(), 0
    for name, aspect in sorted(schema.aspects.items()):
        value = value_of(schema, aspect.type, seeded)
        value.pop(MADE_BY_HOOKS.get(name), None)
        if len(list(places(value))) > 60:  # the long ones repeat the others' types
            continue
        facts = CRATES, name, 0, value, None, value, aspect.type
        for key, gone, stored in lessened(value):
            tried += 1
            if not paths(ExpectedAspect(*facts), stored):
                unseen.add(("whole", name, key))
            is_blank, is_regrouped = gone in ([], {}), "fineGrainedLineages" in value
            if not (is_blank or is_regrouped or paths(PatchedAspect(*facts, aspect=aspect), stored)):
                unseen.add(("patched", name, key))
    assert unseen == set()
    assert tried > 1500


def test_a_columns_type_is_a_value_although_its_record_is_empty(analysed):
    number, text = r.schema("a"), r.schema("a")
    text["aspect"]["json"]["fields"][0]["type"] = {"type": {"com.linkedin.schema.StringType": {}}}
    whole = Superset(text["aspect"]["json"])
    (mismatch,) = whole.lacks(number["aspect"]["json"], lambda _: False)
    assert mismatch.steps == ("fields", 0)
