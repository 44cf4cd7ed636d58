"""Load DataHub's schema for a release: from that release's SDK the first time, and then from the cache."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gate.findings import Code
from gate.host.files import bundled_path, cache_folder
from gate.model.schema import avro
from gate.model.schema.types import Schema
from gate.model.sdk.environment import Sdk
from gate.release import MODELLED, Pairing, Release
from gate.text import sha256

if TYPE_CHECKING:
    from gate.lockfile import ImageLock

SDK_LOCK = bundled_path("locks", "schemas.json")


def load_schema(source: Sdk | str = MODELLED.version) -> Schema:
    """Load DataHub's metadata schema from an installed CLI, or for a release number such as "1.7.0"."""
    release = source.release if isinstance(source, Sdk) else Release.parse(source)
    pairing = release.pairing
    sdks = json.loads(SDK_LOCK.read_bytes())["sdks"]
    position = [sdk["version"] for sdk in sdks].index(pairing.cli)
    wheel = sdks[position]["sha256"]
    if isinstance(source, Sdk):
        description = _load_cached(source.path, wheel, pairing, partial(_describe_installed, source))
    else:
        describe = partial(_describe_release, pairing.cli, wheel)
        description = _load_cached(cache_folder(), wheel, pairing, describe)
    newer = {name: sdk["version"] for sdk in reversed(sdks[position + 1 :]) for name in sdk["adds"]}
    return Schema(description, release.version, newer)


def load_schema_for(lock: "ImageLock") -> Schema:
    """Load the schema that goes with a lock's release. This installs no CLI, and is quick once cached."""
    return load_schema(lock.release.version)


def _load_cached(
    folder: Path, wheel: str, pairing: Pairing, describe: Callable[[], dict[str, Any]]
) -> dict[str, Any]:
    """Return a schema's description from the cache in `folder`, or call `describe` and cache its result.

    The cache key covers the wheel's hash and the source of `avro.py`, so a change to either is picked up.
    Raise if the schema lacks an entity type, because every proposal of that type would be misjudged.
    """
    file = folder / f"schema-{sha256(wheel.encode() + Path(avro.__file__).read_bytes())[:16]}.json"
    with suppress(OSError, ValueError, TypeError, KeyError):  # absent or damaged
        cached = dict(json.loads(file.read_bytes()))
        if len(cached["entities"]) == pairing.entity_types:
            return cached
    from gate.host.files import replace_file  # only a cache miss pays for this import

    description = describe()
    if len(description["entities"]) != pairing.entity_types:
        raise Code.CLI_VERSION.error(
            f"the schema of acryl-datahub {pairing.cli} does not have all its entity types",
            expected=str(pairing.entity_types),
            observed=str(len(description["entities"])),
        )
    with suppress(OSError):  # the cache may be read-only
        replace_file(file, json.dumps(description, separators=(",", ":")).encode())
    return description


def _describe_installed(sdk: Sdk) -> dict[str, Any]:
    """Return the description of the schema in an installed SDK."""
    try:
        return avro.describe(sdk.schema_file)
    except (OSError, StopIteration, ValueError) as error:
        reason = str(error) or "it has no schema.avsc"
        raise Code.CLI_VERSION.error(f"cannot read DataHub's schema from {sdk.path}: {reason}") from None


def _describe_release(cli: str, wheel: str) -> dict[str, Any]:
    """Return the description of one SDK's schema, from an installed CLI if there is one, or from its wheel.

    An installed CLI saves the download. Reading the wheel needs no Python 3.10, as installing the CLI would.
    That SDK in the gate's own environment saves it too, so that a hook can run without a network.
    """
    for folder in cache_folder().glob("cli-*"):
        installed = folder.glob(f"lib/*/site-packages/acryl_datahub-{cli}.dist-info")
        if Sdk(folder).is_ready and any(installed):
            return _describe_installed(Sdk(folder))
    if file := _find_schema_beside_gate(cli):
        return avro.describe(file)
    from gate.model.sdk.releases import describe_wheel  # only a download pays for this import

    return describe_wheel(cli, wheel)


def _find_schema_beside_gate(cli: str) -> Path | None:
    """Return the schema file of this very SDK release, if an index installed it in the gate's environment.

    An SDK from a folder or a URL is passed over, since a fork may have a model of its own.
    """
    from importlib.metadata import distributions  # only a cache miss pays for this import

    for sdk in distributions(name="acryl-datahub"):
        file = Path(str(sdk.locate_file("datahub/metadata/schema.avsc")))
        if sdk.version == cli and sdk.read_text("direct_url.json") is None and file.is_file():
            return file
    return None
