import copy
import json

import pytest

from gate._codes import GateError
from gate._gms.faults import Reach
from gate._recordings.agreement import BY_CHANCE, differences
from gate._recordings.scenarios import load
from tests.gms.replay import replay

RECORDINGS = {recording.name: recording for recording in load()}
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
        if found := differences(recording, sends, states):
            differing[name] = str(found[0])
        reaches = {fault.reach for fault in faults["first"]} - {Reach.PART, Reach.INDEX}
        wrongly_refused += [name] if reaches and recording.outcome == "kept" else []
    assert differing.keys() == {name for name in KNOWN if name.startswith(f"{topic}.")}, differing
    assert wrongly_refused == []


def test_no_two_recordings_share_a_name():
    assert len(RECORDINGS) == len(load()) >= 872
    assert KNOWN.keys() <= RECORDINGS.keys()


def _observed(name, schema):
    sends, states, _ = replay(RECORDINGS[name], schema)
    return sends, json.loads(json.dumps(states))


def _subjects(name, sends, states):
    return [
        f"{each.moment}: {each.subject.partition(' of urn')[0]}"
        for each in differences(RECORDINGS[name], sends, states)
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
    assert len(differences(RECORDINGS["edge.upstreams"], {}, {})) == 4


def test_what_a_later_server_adds_is_tolerated(schema):
    sends, states = _observed("assertion.no-entity-urn", schema)
    rows = _entity(states["first"], "assertionInfo")
    rows["assertionInfo"]["value"]["entityUrn"] = "urn:li:dataset:(urn:li:dataPlatform:kafka,a,PROD)"
    rows["assertionRunSummary"] = {"value": {}}
    assert _subjects("assertion.no-entity-urn", sends, states) == []


@pytest.mark.parametrize(
    ("text", "said"),
    [('{"format": 2}\n', "it has format 2"), ('{"format": 1}\n{"name": "a"}', "no recordings")],
)
def test_a_file_of_another_format_is_refused(tmp_path, text, said):
    (tmp_path / "topic.jsonl").write_text(text)
    with pytest.raises(GateError, match=said):
        load(tmp_path)
