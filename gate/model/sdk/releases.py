"""Read the schemas of other releases from the hash-pinned SDK wheels in locks/schemas.json.

To add a release, give it an entry with its version and its wheel's hash, in order, and run `python -m
gate.model.sdk.releases`. That works out which names each release adds to the one before it.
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
from gate.progress import doing
from gate.text import canonical


def describe_wheel(version: str, sha256: str) -> dict[str, Any]:
    """Download one release of the SDK, and return its Avro schema as the dict that `Schema` is built from.

    The wheel is unpacked without its dependencies, and none of its code runs.
    """
    activity = f"downloading acryl-datahub {version} for its schema, only once"
    with doing(activity), tempfile.TemporaryDirectory(prefix="gms-gate-") as name:
        folder = Path(name)
        (folder / "requirements.txt").write_text(f"acryl-datahub=={version} --hash=sha256:{sha256}\n")
        flags = ["--no-deps", "--only-binary=:all:", "--require-hashes", "--python", sys.executable]
        done = run_uv("pip", "install", *flags, "--target", "sdk", "-r", "requirements.txt", cwd=folder)
        if not done.ok:
            message = f"fetching acryl-datahub {version} for its schema, the installer {done.outcome}"
            raise Code.INSTALL_FAILED.error(message, output=done.tail)
        return avro.describe(folder / "sdk" / "datahub" / "metadata" / "schema.avsc")


def find_added_names(earlier: Schema, later: Schema) -> list[str]:
    """Return the sorted names of the types, fields and so on that the later schema adds to the earlier.

    The members of a type that is itself new are left out: a file is reported for that type before any of
    them.
    """
    known = set(earlier.names())
    owners = {"", *(name.rpartition(".")[0] for name in known)}
    return sorted(name for name in set(later.names()) - known if name.rpartition(".")[0] in owners)


def main() -> None:
    """Update locks/schemas.json with the names that each release's schema adds to the release before it."""
    file = bundled_path("locks", "schemas.json")
    lock = json.loads(file.read_bytes())
    earlier = None
    for sdk in lock["sdks"]:
        schema = Schema(describe_wheel(sdk["version"], sdk["sha256"]))
        sdk["adds"] = find_added_names(earlier, schema) if earlier else []
        earlier = schema
    file.write_bytes(canonical(lock))


if __name__ == "__main__":
    main()
