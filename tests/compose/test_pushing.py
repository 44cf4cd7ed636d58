"""A real producer that reads and pushes, under `run`. tests/run/real has the faults, without Docker."""

import json
import shutil

import pytest

from gate.evidence.bundle import find_emitted_files
from gate.model.sdk.environment import installed_sdk
from tests.support.pushes import PRODUCERS

pytestmark = pytest.mark.docker

PROFILE = """
schema_version = 1
name = "emitter-script"
checks.preload = ["preload.json"]
producer.command = ['{python}', "push.py", "{{gms}}"]
producer.inputs = ["push.py"]
"""


def test_the_producer_itself_pushes_to_the_stack_twice(gms_gate, site, tmp_path):
    folder = shutil.copytree(PRODUCERS / "emitter-script", tmp_path / "producer")
    (folder / "profile.toml").write_text(PROFILE.format(python=installed_sdk().python))

    outcome = gms_gate("run", "--profile", folder / "profile.toml", *site.arguments(subject=False))

    outcome.assert_passed("rehearsed")
    steps = " ".join(step["name"] for step in outcome.summary["steps"])
    assert "preload front push read-back second-push second-read-back check compare diagnostics" in steps
    (variant,) = outcome.summary["variants"]
    assert variant["push"]["writes"][0] >= 5
    assert variant["push"]["writes"][1] == variant["push"]["writes"][0]
    assert variant["written"] == []
    assert variant["unverified"] == 0
    records = json.loads(find_emitted_files(outcome.evidence).file().read_bytes())
    sent = {(record["entityUrn"], record["aspectName"]): json.dumps(record["aspect"]) for record in records}
    assert variant["aspects"] == len(sent)
    for line in (folder / "expect.tsv").read_text().splitlines():
        urn, aspect, text = line.split("\t")
        assert text in sent[urn, aspect]
    gms_gate("verify", outcome.evidence).assert_passed()
    site.assert_nothing_left()
