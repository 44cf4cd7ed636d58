"""Replays what a real GMS did on the model, and tests the comparison that says whether the two agree."""

import copy
import json

import pytest

from gate.findings import GateError
from gate.model.server.faults import Reach
from gate.run.calibrate.agreement import BY_CHANCE, find_disagreements
from gate.run.calibrate.recordings import load_recordings
from tests.model.server.replay import replay

RECORDINGS = {recording.name: recording for recording in load_recordings()}
TOPICS = sorted({name.partition(".")[0] for name in RECORDINGS})
KNOWN = BY_CHANCE | {
    "size.text-17m": "the CLI sends an empty request first, and gives up on the batch after the refusal",
}


@pytest.mark.parametrize("topic", TOPICS)
def test_the_model_does_what_was_recorded(topic, schema):
    differing, wrongly_refused = {}, []
    for name in (name for name in RECORDINGS if name.startswith(f"{topic}.")):
        recording = copy.copy(RECORDINGS[name])  # so that what it unpacks is not kept
        sends, states, faults = replay(recording, schema)
        if recording.steady and (found := find_disagreements(recording, sends, states)):
            differing[name] = str(found[0])
        reaches = {fault.reach for fault in faults["first"] if not fault.silent} - {Reach.PART, Reach.INDEX}
        wrongly_refused += [name] if reaches and recording.outcome == "kept" else []
    assert differing.keys() == {name for name in KNOWN if name.startswith(f"{topic}.")}, differing
    assert wrongly_refused == []


def test_no_two_recordings_share_a_name():
    assert len(RECORDINGS) == len(load_recordings()) >= 1181
    assert KNOWN.keys() <= RECORDINGS.keys()


def _observed(name, schema):
    sends, states, _ = replay(RECORDINGS[name], schema)
    return sends, json.loads(json.dumps(states))


def _subjects(name, sends, states, lenient=False):
    return [
        f"{difference.moment}: {difference.subject.partition(' of urn')[0]}"
        for difference in find_disagreements(RECORDINGS[name], sends, states, lenient=lenient)
    ]


def _entity(state, aspect):
    return next(rows for rows in state["entities"].values() if aspect in rows)


def test_each_kind_of_disagreement_is_found(schema):
    sends, states = _observed("edge.upstreams", schema)
    sends["first"] = 1, [422]
    _entity(states["first"], "upstreamLineage")["upstreamLineage"]["value"]["upstreams"][0]["auditStamp"][
        "time"
    ] *= 1.0
    del _entity(states["first"], "datasetKey")["datasetKey"]
    _entity(states["second"], "upstreamLineage")["upstreamLineage"]["runId"] = "first"
    (targets,) = (edges["DownstreamOf"] for edges in states["second"]["edges"].values())
    targets.append(targets[0])
    states["second"]["points"] = {"urn:li:tag:a": {"operation": [{}]}}
    assert _subjects("edge.upstreams", sends, states) == [
        "first: exit status and HTTP statuses",
        "first: datasetKey",
        "first: $.upstreams[0].auditStamp.time in upstreamLineage",
        "second: the run id in upstreamLineage",
        "second: DownstreamOf edges",
        "second: operation points",
    ]
    assert len(find_disagreements(RECORDINGS["edge.upstreams"], {}, {})) == 4


def _rows(states, aspect):
    return [rows for state in states.values() for rows in state["entities"].values() if aspect in rows]


def _lack_aliases(states):
    for rows in _rows(states, "aliases"):
        del rows["aliases"]


def _keep_own_aliases(states):
    first, second = _rows(states, "aliases")
    first["aliases"] = second["aliases"]


def _misspell_aliases(states):
    _rows(states, "aliases")[0]["aliases"]["value"]["lowercasedUrn"] += "s"


def _lack_assertion_fields(states):
    for rows in _rows(states, "assertionInfo"):
        del rows["assertionInfo"]["value"]["entityUrn"]
        rows["assertionInfo"]["value"].get("fieldAssertion", {}).pop("fieldPath", None)


def _misplace_assertion(states):
    _rows(states, "assertionInfo")[0]["assertionInfo"]["value"]["entityUrn"] += "s"


def _summarise_runs(states):
    _rows(states, "assertionInfo")[0]["assertionRunSummary"] = {"value": {}}


def _draw_edges_to(field):
    def change(states):
        for state in states.values():
            for urn, rows in state["entities"].items():
                if "corpGroupInfo" in rows:
                    targets = state["edges"].setdefault(urn, {}).setdefault("OwnedBy", [])
                    targets += rows["corpGroupInfo"]["value"][field]

    return change


@pytest.mark.parametrize(
    ("name", "change", "is_tolerated"),
    [
        ("edge.upstreams", _lack_aliases, True),
        ("edge.upstreams", _misspell_aliases, False),
        ("addition.own-alias", _keep_own_aliases, True),
        ("addition.own-alias", _lack_aliases, False),
        ("assertion.no-field-path", _lack_assertion_fields, True),
        ("assertion.no-field-path", _misplace_assertion, False),
        ("assertion.other-entity-urn", _lack_assertion_fields, False),
        ("assertion.no-entity-urn", _summarise_runs, True),
        ("model.all-of-corpGroup", _draw_edges_to("admins"), True),
        ("model.all-of-corpGroup", _draw_edges_to("members"), False),
    ],
)
def test_images_may_differ_only_in_whether_they_have_a_late_change(schema, name, change, is_tolerated):
    sends, states = _observed(name, schema)
    change(states)
    assert _subjects(name, sends, states)
    assert (_subjects(name, sends, states, lenient=True) == []) == is_tolerated


@pytest.mark.parametrize(
    ("text", "said"),
    [('{"format": 2}\n', "it has format 2"), ('{"format": 1}\n{"name": "a"}', "no recordings")],
)
def test_a_file_of_another_format_is_refused(tmp_path, text, said):
    (tmp_path / "topic.jsonl").write_text(text)
    with pytest.raises(GateError, match=said):
        load_recordings(tmp_path)
