import json
from dataclasses import dataclass
from pathlib import Path

import hypothesis
import pytest

from gate._cli import main
from gate._sdk.environment import installed_sdk

ROOT = Path(__file__).parents[1]

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Other people's files, which are kept beside the checkout and never in it."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("other people's files are not in ../shared")
    return folder


@pytest.fixture(scope="session")
def sdk():
    return installed_sdk()


@pytest.fixture(autouse=True)
def _outside_github(monkeypatch):
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT"):
        monkeypatch.delenv(name, raising=False)


@dataclass
class Outcome:
    """What one call of the real entry point did."""

    status: int
    out: str
    err: str
    evidence: Path | None
    declared_faults: set

    @property
    def text(self):
        return self.out + self.err

    @property
    def summary(self):
        return json.loads((self.evidence / "summary.json").read_bytes())

    def assert_passed(self, verdict=None):
        assert self.status == 0, self.text
        if verdict:
            assert self.summary["verdict"] == verdict

    def assert_rejected(self, code, status, step=None):
        """Returns the findings with that code, for a command that leaves evidence and so has steps."""
        assert code in self.declared_faults, f"mark this test with fault({code!r})"
        assert f"error[{code}]" in self.text, self.text
        assert self.status == status, self.text
        assert code == "internal-error" or "internal-error" not in self.text, self.text
        if step is None:
            return []
        summary = self.summary
        assert (summary["verdict"], summary["exit_status"]) == ("failed", status)
        found = [finding for finding in summary["findings"] if finding["code"] == code]
        assert step in {finding["step"] for finding in found}, self.text
        return found


@pytest.fixture
def gms_gate(request, tmp_path_factory, capfd):
    """Calls `gms-gate ARGS` in this process; a command that leaves evidence gets a new folder for it."""

    def call(*arguments):
        arguments = [str(argument) for argument in arguments]
        evidence = None
        if "--evidence" in arguments:
            evidence = Path(arguments[arguments.index("--evidence") + 1])
        elif arguments and arguments[0] in ("run", "rehearse", "generate"):
            evidence = tmp_path_factory.mktemp("evidence")
            arguments += ["--evidence", str(evidence)]
        capfd.readouterr()
        status = main(arguments)
        out, err = capfd.readouterr()
        return Outcome(
            status, out, err, evidence, {mark.args[0] for mark in request.node.iter_markers("fault")}
        )

    return call
