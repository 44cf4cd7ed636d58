"""The real SDK against the stand-in: its calls one by one, and whole producers."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

from gate.checks.losses.analysis import analyse
from gate.checks.push.findings import review_push
from gate.checks.push.recording import record_push
from gate.model.client.document import parse, read
from tests.support.pushes import PRODUCERS, assert_expected, replayed, state
from tests.support.wire import confined

HERE = Path(__file__).parent


def table(name):
    return f"urn:li:dataset:(urn:li:dataPlatform:grove,farm.{name},PROD)"


def test_each_call_gives_what_it_gave_on_a_real_server(sdk, server, tmp_path):
    command = [sdk.python, HERE / "sdk/calls.py", server.url]
    done = subprocess.run(command, env=confined(tmp_path, server.url), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    recorded = json.loads((HERE / "sdk/recorded.json").read_bytes())
    # They were recorded on a server of July 2026. One of v1.7.0's day differed in these two ways.
    recorded["openapi async wait"] = "done"
    for kind, name in (("stored", "trees"), ("soft-deleted", "gone")):
        alias = {"lowercasedUrn": table(name)}
        recorded[f"get_entity_semityped, {kind}"]["aliases"] = alias
        envelope = {"name": "aliases", "type": "VERSIONED", "value": alias, "version": 0}
        recorded[f"get_entity_raw, {kind}"]["aspects"]["aliases"] = envelope
    assert results["recorded"] == recorded
    assert results["unrecorded"] == {
        "column lineage": [[table("pickers"), ["id", "id"]]],
        "schemas": {"fields": [{"fieldPath": "id", "nativeDataType": "int"}]},
        "scroll": [table("yields")],
        "edges": ["urn:li:tag:grove"],
        "lineage": [table("trees")],
        "counts": [2, ["urn:li:domain:grove"]],
        "registry": True,
        "hidden stages": ["urn:li:domain:grove"],
        "resource": [1, 1, 0],
        "tags": ["urn:li:tag:ripe", True, {"tags": []}],
        "assertion": "SUCCESS",
        "connection": [{"a": 1}, None],
        "latest version": table("yields"),
        "usage": [{"fieldPath": "id", "count": 3}],
        "references": [1, None],
    }
    assert server.unmodelled() == []
    assert b"dataHubConnection" not in record_push(server).file


@pytest.mark.parametrize("name", ["csv-enricher", "emitter-script", "sdk-v2-script"])
def test_a_producer_that_reads_what_it_changes(sdk, schema, server, tmp_path, name):
    folder = PRODUCERS / name
    server.preload(preload := read(folder / "preload.json"))
    program, *arguments = shlex.split((folder / "run.txt").read_text().splitlines()[1].format(gms=server.url))
    command = [sdk.path / "bin" / program, *arguments]
    done = subprocess.run(
        command, cwd=folder, env=confined(tmp_path, server.url), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert review_push(server) == []
    assert_expected(name, server.gms.store)
    recorded = record_push(server)
    assert analyse(parse(recorded.file, "pushed.json"), schema, preload=[preload]).findings == []
    assert state(replayed(server, recorded)) == {
        key: value for key, value in state(server.gms).items() if not key[0].startswith("urn:li:dataHub")
    }
