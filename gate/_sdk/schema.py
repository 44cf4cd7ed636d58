"""DataHub's model, read from the pinned SDK once and then from a file beside it."""

import json
import os
from contextlib import suppress
from pathlib import Path

from gate._codes import Code
from gate._host.files import replace_file
from gate._schema.types import Schema
from gate._sdk.environment import Sdk
from gate._text import sha256

_EXTRACTOR = Path(__file__).with_name("extract_model.py")


def load_schema(sdk: Sdk) -> Schema:
    cached = sdk.path / f"model-{sha256(_EXTRACTOR.read_bytes())[:16]}.json"
    with suppress(OSError, ValueError):  # absent or damaged
        return Schema(json.loads(cached.read_bytes()))
    text = _extract(sdk)
    with suppress(OSError):  # the cache may be read-only
        replace_file(cached, text.encode())
    return Schema(json.loads(text))


def _extract(sdk: Sdk) -> str:
    from gate._host import process  # `check` seldom needs it, and must start quickly

    env = {"PATH": os.defpath, "DATAHUB_TELEMETRY_ENABLED": "false", "GMS_GATE_PEER": ""}
    if not (done := process.run([sdk.python, "-I", _EXTRACTOR], env=env, seconds=120)).ok:
        message = f"reading DataHub's model from the SDK in {sdk.path} {done.outcome}"
        raise Code.CLI_VERSION.error(message, output=done.tail)
    return done.stdout
