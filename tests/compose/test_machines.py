"""A run on another architecture, as far as this engine can play one.

The engine is taken for an arm64 one, and the images are labelled arm64 although they hold this machine's
programs. Their lock is taken for the reviewed one. Everything else is a real run.
"""

import json
import xml.etree.ElementTree as ET

import pytest

from gate import lockfile, run_gate
from gate.compose import preflight
from tests.compose.harness import write_proposal
from tests.compose.standin_images import SCRIPTS

pytestmark = pytest.mark.docker

WHERE = "DataHub v1.7.0 on linux/arm64"


def test_a_clean_pass_on_arm64_is_compatible_and_every_view_says_where(
    gms_gate, site, engine, monkeypatch, capfd
):
    arm64 = {"architecture": "arm64", "listed_as": "arm64"}
    images = {role: engine.images.push(role, script, **arm64) for role, script in SCRIPTS.items()}
    lock = engine.images.write_lock(site.folder / "lock.json", images)
    monkeypatch.setattr(preflight, "_PLATFORMS", {"x86_64": "linux/arm64"})
    monkeypatch.setattr(lockfile, "IMAGE_LOCK", lock)
    for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT"):
        monkeypatch.setenv(name, str(site.folder / name))

    outcome = run_gate(
        file=write_proposal(site.folder), lock=lock, upstream_compose=engine.upstream, evidence=site.evidence
    )

    last_line = f"compatible: Every variant passed on the official images of {WHERE}."
    assert capfd.readouterr().out.splitlines()[-1] == last_line
    assert (outcome.verdict, outcome.datahub, outcome.platform) == ("compatible", "v1.7.0", "linux/arm64")
    summary = json.loads((site.evidence / "summary.json").read_bytes())
    assert summary["findings"] == []
    assert summary["stack"]["lock"] == json.loads(lock.read_bytes())
    assert "quickstart stack on linux/arm64" in summary["claims"][0]
    steps = [step["name"] for step in summary["steps"]]
    assert steps.index("consumers") == steps.index("ingest") - 1
    assert WHERE in (site.evidence / "report.html").read_text()
    assert ET.parse(site.evidence / "junit.xml").getroot().get("name") == f"gms-gate run ({WHERE})"
    assert (
        (site.folder / "GITHUB_STEP_SUMMARY").read_text().startswith(f"## gms-gate run: compatible ({WHERE})")
    )
    outputs = (site.folder / "GITHUB_OUTPUT").read_text().split()
    assert outputs == ["verdict=compatible", "datahub=v1.7.0", "platform=linux/arm64"]
    assert gms_gate("verify", "--require=compatible", site.evidence).out.splitlines()[-1] == last_line
    assert f"compatible ({WHERE})" in gms_gate("diff", site.evidence, site.evidence).out
    site.assert_nothing_left()
