"""The file that a calibration leaves, to be attached to a report. docs/calibrate.md describes it."""

import json
import os
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from gate.findings import Code, Exit, exit_status
from gate.run.calibrate.conduct import Calibration
from gate.run.calibrate.steps import DifferingRecording
from gate.text import canonical
from gate.version import __version__

KIND, FORMAT = "gms-gate-calibration", 1


def require_writable(path: Path) -> None:
    """Asked before the work, not after it. Only an earlier calibration is written over."""
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise Code.USAGE.error(f"{path.parent} is no folder that you can write to")
    if path.exists() and not _is_calibration(path):
        raise Code.USAGE.error(f"{path} is there already, and is no calibration")


def write(calibration: Calibration, path: Path) -> None:
    differing = {each.recording.name for each in calibration.differing}
    troubled = exit_status(calibration.troubles) is not Exit.PASSED
    document = {
        "kind": KIND,
        "format": FORMAT,
        "gate_version": __version__,
        "finished_at": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "server": calibration.server,
        "stack": calibration.stack,
        "complete": calibration.alone is not None,
        "recordings": calibration.recordings,
        "differing": [_entry(each) for each in calibration.differing],
        "agreed_only_alone": [
            _entry(each) for each in calibration.together or () if each.recording.name not in differing
        ],
        "findings": [finding.to_json() for finding in calibration.troubles],
        "logs": {name: text.decode() for name, text in calibration.logs.items()} if troubled else {},
    }
    path.write_bytes(canonical(document))


def _entry(difference: DifferingRecording) -> dict[str, Any]:
    return {
        "name": difference.recording.name,
        "about": difference.recording.about,
        "steady": difference.is_steady,
        "differences": [each._asdict() for each in difference.disagreements],
        "log": difference.log,
    }


def _is_calibration(path: Path) -> bool:
    try:
        return path.is_file() and json.loads(path.read_bytes())["kind"] == KIND
    except (OSError, ValueError, LookupError, TypeError):
        return False
