"""Writes the file that a calibration leaves, for attaching to a report. docs/development.md describes it."""

import json
import os
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from gate.findings import Code, Exit, exit_status
from gate.run.calibrate.calibration import Calibration, DifferingRecording
from gate.text import canonical
from gate.version import __version__

KIND = "gms-gate-calibration"
FORMAT = 2  # in format 1, `official-images` meant the reviewed lock's, and `stack` held no whole lock


def require_writable(path: Path) -> None:
    """Raise unless the file can be written. Call this before the work, so that none of it is wasted.

    The only file that may be overwritten is an earlier calibration.
    """
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise Code.USAGE.error(f"{path.parent} is not a folder that you can write to")
    if path.exists() and not _is_calibration_file(path):
        raise Code.USAGE.error(f"{path} already exists, and is not a calibration")


def write(calibration: Calibration, path: Path) -> None:
    """Write the calibration as canonical JSON. The servers' logs are included only if a step failed."""
    differing_names = {differing.recording.name for differing in calibration.differing}
    agreed_only_alone = [
        differing
        for differing in calibration.together or ()
        if differing.recording.name not in differing_names
    ]
    has_trouble = exit_status(calibration.troubles) is not Exit.PASSED
    document = {
        "kind": KIND,
        "format": FORMAT,
        "gate_version": __version__,
        "finished_at": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "server": calibration.server,
        "stack": calibration.stack,
        "complete": calibration.alone is not None,
        "recordings": calibration.recordings,
        "differing": [_build_entry(differing) for differing in calibration.differing],
        "agreed_only_alone": [_build_entry(differing) for differing in agreed_only_alone],
        "findings": [finding.to_json() for finding in calibration.troubles],
        "logs": {name: text.decode() for name, text in calibration.logs.items()} if has_trouble else {},
    }
    path.write_bytes(canonical(document))


def _build_entry(differing: DifferingRecording) -> dict[str, Any]:
    """Return the JSON object for one recording that the server did not reproduce, with its differences."""
    return {
        "name": differing.recording.name,
        "about": differing.recording.about,
        "steady": differing.is_steady,
        "differences": [disagreement._asdict() for disagreement in differing.disagreements],
        "log": differing.log,
    }


def _is_calibration_file(path: Path) -> bool:
    """Return whether a path is a JSON file that an earlier calibration wrote."""
    try:
        return path.is_file() and json.loads(path.read_bytes())["kind"] == KIND
    except (OSError, ValueError, LookupError, TypeError):
        return False
