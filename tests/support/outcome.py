"""The result of one call of the command, with the assertions that tests make of it."""

import json
from dataclasses import dataclass
from pathlib import Path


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
