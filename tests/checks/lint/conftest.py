import json
from pathlib import Path

import pytest

from tests.support.records import file_bytes


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Writes records, bytes or text into a project folder, which is the current one."""
    monkeypatch.chdir(tmp_path)

    def save(content, name="metadata.json"):
        data = content.encode() if isinstance(content, str) else content
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data if isinstance(data, bytes) else file_bytes(data))
        return Path(name)

    return save


@pytest.fixture
def checked(gms_gate):
    """The report of `check --json`."""

    def check(*arguments):
        outcome = gms_gate("check", "--json", *arguments)
        assert outcome.out, outcome.err
        report = json.loads(outcome.out)
        assert report["exit_status"] == outcome.status
        report["names"] = [file["file"] for file in report["files"]]
        report["found"] = [(finding.get("file"), finding["code"]) for finding in report["findings"]]
        return report

    return check
