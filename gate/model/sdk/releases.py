"""The hash-pinned SDK wheels in locks/schemas.json, from which other releases' schemas are read.

To add a release, give it an entry with its version and its wheel's hash, in order, and run
`python -m gate.model.sdk.releases`. That works out which names each release adds to the one before it.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from gate.findings import Code
from gate.host.files import bundled_path
from gate.host.installer import run_uv
from gate.model.schema import avro
from gate.model.schema.types import Schema
from gate.text import canonical


def describe_wheel(version: str, sha256: str) -> dict[str, Any]:
    """The wheel is unpacked without its dependencies, and none of its code runs."""
    with tempfile.TemporaryDirectory(prefix="gms-gate-") as name:
        folder = Path(name)
        (folder / "requirements.txt").write_text(f"acryl-datahub=={version} --hash=sha256:{sha256}\n")
        flags = ["--no-deps", "--only-binary=:all:", "--require-hashes", "--python", sys.executable]
        done = run_uv("pip", "install", *flags, "--target", "sdk", "-r", "requirements.txt", cwd=folder)
        if not done.ok:
            message = f"fetching acryl-datahub {version} for its schema, the installer {done.outcome}"
            raise Code.INSTALL_FAILED.error(message, output=done.tail)
        return avro.describe(folder / "sdk" / "datahub" / "metadata" / "schema.avsc")


def additions(earlier: Schema, later: Schema) -> list[str]:
    """Less the members of what is new itself, which no file could have under the earlier release."""
    known = set(earlier.names())
    owners = {"", *(name.rpartition(".")[0] for name in known)}
    return sorted(name for name in set(later.names()) - known if name.rpartition(".")[0] in owners)


def main() -> None:
    file = bundled_path("locks", "schemas.json")
    lock, earlier = json.loads(file.read_bytes()), None
    for sdk in lock["sdks"]:
        schema = Schema(describe_wheel(sdk["version"], sdk["sha256"]))
        sdk["adds"] = additions(earlier, schema) if earlier else []
        earlier = schema
    file.write_bytes(canonical(lock))


if __name__ == "__main__":
    main()
