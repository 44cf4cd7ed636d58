"""Finds settings that were meant for the gate, under a name or in a file that it does not read."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from gate.findings import Code
from gate.host.files import read_file

DEFAULT_PROFILE = Path("gms-gate.toml")

_NAMES = ("gmsgate", "datahubgmsgate")  # the command's and the package's, without their hyphens
_SHORT_NAMES = ("gate", "gms", "datahubgate", "datahubgms")  # which another tool may have too
_NAMESPACES = ("", "tool", "tools")
_SIMILAR = 0.8
_MAX_BYTES = 64 * 2**20  # as for a profile
_OTHER_FILES = ("setup.cfg", "tox.ini", "pytest.ini", DEFAULT_PROFILE.name, f".{DEFAULT_PROFILE.name}")
_SECTION = re.compile(r"^[ \t]*\[(tool[.:])?(datahub[-_])?gms[-_]?gate[].]", re.IGNORECASE | re.MULTILINE)


def misnamed_table(pyproject: dict[str, Any], keys: Collection[str]) -> str | None:
    """The name of a table that looks like the gate's and is not `tool.gms-gate`. `keys` are its settings."""
    for path, table in _tables(pyproject, ()):
        if path[:2] == ("tool", "gms-gate"):
            continue
        if _folded(path) in (namespace + name for namespace in _NAMESPACES for name in _NAMES):
            return _spelt(path)
        # Elsewhere the name may be that of a dependency, a task or an environment, so the keys decide.
        own = sum(key.replace("_", "-") in keys for key in table)
        if own and 2 * own >= len(table) and _resembles_the_name(path):
            return _spelt(path)
    return None


def refuse_settings_in_other_files(folder: Path, keys: Collection[str]) -> None:
    """Raise if a file in which other tools keep their settings has the gate's."""
    for file in (folder / name for name in _OTHER_FILES):
        if not (os.path.isfile(file) and os.access(file, os.R_OK)):  # noqa: PTH113 (never raises)
            continue
        text = read_file(file, _MAX_BYTES, Code.CONFIG_INVALID).decode("utf-8-sig", errors="replace")
        before_any_table = re.split(r"(?m)^\[", text, maxsplit=1)[0] if file.suffix == ".toml" else ""
        if _SECTION.search(text) or any(
            key in keys for key in re.findall(r"(?m)^([\w-]+) *=", before_any_table)
        ):
            message = "settings are not read from this file; move them to `[tool.gms-gate]` in pyproject.toml"
            raise Code.CONFIG_INVALID.error(message, file=str(file))


def default_profile() -> Path | None:
    """The profile in the working directory, if there is one. It is an error if only a misnamed one is."""
    if os.path.lexists(DEFAULT_PROFILE):
        return DEFAULT_PROFILE
    for file in sorted(Path().glob("*.[tT][oO][mM][lL]")):
        if _folded((file.stem,)) in _NAMES:
            raise Code.USAGE.error(
                f"the default profile is named {DEFAULT_PROFILE}; rename {file}, or give it with --profile"
            )
    return None


def _tables(table: dict[str, Any], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    for key, value in table.items():
        for inner in value if isinstance(value, list) else [value]:
            if isinstance(inner, dict):
                yield (*path, key), inner
                yield from _tables(inner, (*path, key))


def _resembles_the_name(path: tuple[str, ...]) -> bool:
    from difflib import get_close_matches  # only a table with the gate's keys pays for it

    endings = [_folded(path[start:]) for start in range(len(path))]
    if len(path) <= 3 and _folded(path).removeprefix("tool") in _SHORT_NAMES:
        return True
    return any(get_close_matches(ending, _NAMES, cutoff=_SIMILAR) for ending in endings)


def _folded(path: tuple[str, ...]) -> str:
    return re.sub("[^a-z]", "", "".join(path).lower())


def _spelt(path: tuple[str, ...]) -> str:
    return ".".join(key if re.fullmatch(r"[\w-]+", key) else f'"{key}"' for key in path)
