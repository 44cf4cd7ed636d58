"""DataHub's schema for a release: read from that release's SDK once, and then from the cache."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from gate.findings import Code
from gate.host.files import bundled_path, cache_folder
from gate.model.schema import avro
from gate.model.schema.types import Schema
from gate.model.sdk.environment import Sdk
from gate.text import sha256

PINNED = "1.7.0"
RELEASES = (PINNED, "1.6.0", "1.5.0")  # of the server, whose SDKs have the same numbers
SDK_LOCK = bundled_path("locks", "schemas.json")


def load_schema(source: Sdk | str = PINNED) -> Schema:
    """From the pinned CLI's environment, or for one of the `RELEASES`."""
    if not isinstance(source, Sdk) and source not in RELEASES:
        raise Code.USAGE.error(f"there is no schema for DataHub {source}; choose from {', '.join(RELEASES)}")
    release = PINNED if isinstance(source, Sdk) else source
    sdks = json.loads(SDK_LOCK.read_bytes())["sdks"]
    position = [sdk["version"] for sdk in sdks].index(release)
    wheel = sdks[position]["sha256"]
    if isinstance(source, Sdk):
        description = _cached(source.path, wheel, partial(_from_environment, source))
    else:
        description = _cached(cache_folder(), wheel, partial(_from_anywhere, release, wheel))
    newer = {name: sdk["version"] for sdk in reversed(sdks[position + 1 :]) for name in sdk["adds"]}
    return Schema(description, release, newer)


def _cached(folder: Path, wheel: str, describe: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    file = folder / f"schema-{sha256(wheel.encode() + Path(avro.__file__).read_bytes())[:16]}.json"
    with suppress(OSError, ValueError, TypeError):  # absent or damaged
        return dict(json.loads(file.read_bytes()))
    from gate.host.files import replace_file

    description = describe()
    with suppress(OSError):  # the cache may be read-only
        replace_file(file, json.dumps(description, separators=(",", ":")).encode())
    return description


def _from_environment(sdk: Sdk) -> dict[str, Any]:
    try:
        return avro.describe(sdk.schema_file)
    except (OSError, StopIteration, ValueError) as error:
        reason = str(error) or "it has no schema.avsc"
        raise Code.CLI_VERSION.error(f"cannot read DataHub's schema from {sdk.path}: {reason}") from None


def _from_anywhere(release: str, wheel: str) -> dict[str, Any]:
    """An installed CLI of that release saves the download. The wheel alone needs no Python 3.10."""
    for folder in cache_folder().glob("cli-*"):
        if Sdk(folder).is_ready and any(
            folder.glob(f"lib/*/site-packages/acryl_datahub-{release}.dist-info")
        ):
            return _from_environment(Sdk(folder))
    from gate.model.sdk.releases import describe_wheel

    return describe_wheel(release, wheel)
