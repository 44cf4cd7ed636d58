"""Have the pinned SDK itself confirm what the gate predicts that the CLI sends."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

from gate.findings import Code
from gate.host import process
from gate.model.client.confirmation import Sent
from gate.model.sdk.environment import Sdk

_SCRIPT = Path(__file__).with_name("rebuild_records.py")


def rebuild_with_sdk(sdk: Sdk, file: Path, *, env: Mapping[str, str], seconds: float) -> list[Sent]:
    """Run the real SDK on a file, and return what it would send for each record."""
    with tempfile.TemporaryDirectory(dir=env.get("TMPDIR")) as folder:
        done = process.run([sdk.python, "-I", _SCRIPT, file, folder], env=env, seconds=seconds)
        if not done.ok:
            code = Code.OUT_OF_TIME if done.ending == "timed out" else Code.MACHINE_ERROR
            raise code.error(f"the pinned SDK {done.outcome} while reading the file", output=done.tail)
        return [sent for share in sorted(Path(folder).iterdir()) for sent in json.loads(share.read_bytes())]
