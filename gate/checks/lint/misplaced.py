"""Finds settings that were meant for the gate, under a name or in a file that it does not read.

To ignore them would be to pass what `strict` was meant to fail.
"""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from gate.findings import Code
from gate.host.files import read_file

DEFAULT_PROFILE = Path("gms-gate.toml")

_NAMES = ("gmsgate", "datahubgmsgate")  # the command's and the package's, without their hyphens
_SHORT_NAMES = ("gate", "gms", "datahubgate", "datahubgms")  # another tool may have these too
_NAMESPACES = ("", "tool", "tools")
_MIN_SIMILARITY = 0.8
_MAX_BYTES = 64 * 2**20  # as for a profile
_OTHER_FILES = ("setup.cfg", "tox.ini", "pytest.ini", DEFAULT_PROFILE.name, f".{DEFAULT_PROFILE.name}")
_SECTION = re.compile(r"^[ \t]*\[(tool[.:])?(datahub[-_])?gms[-_]?gate[].]", re.IGNORECASE | re.MULTILINE)

_TablePath = tuple[str, ...]


def find_misnamed_table(pyproject: dict[str, Any], setting_keys: Collection[str]) -> str | None:
    """Return the name of a table that looks like the gate's but is not `tool.gms-gate`, if there is one."""
    for path, table in _walk_tables(pyproject, ()):
        if path[:2] == ("tool", "gms-gate"):
            continue
        if _letters_only(path) in (namespace + name for namespace in _NAMESPACES for name in _NAMES):
            return _table_name(path)
        # Elsewhere the name may be that of a dependency, a task or an environment, so the keys decide.
        known = sum(key.replace("_", "-") in setting_keys for key in table)
        is_mostly_settings = known > 0 and 2 * known >= len(table)
        if is_mostly_settings and _resembles_gate_name(path):
            return _table_name(path)
    return None


def refuse_settings_in_other_files(folder: Path, setting_keys: Collection[str]) -> None:
    """Raise `config-invalid` if setup.cfg, tox.ini or the like in this folder has the gate's settings."""
    for name in _OTHER_FILES:
        file = folder / name
        if not (os.path.isfile(file) and os.access(file, os.R_OK)):  # noqa: PTH113 (never raises)
            continue
        text = read_file(file, _MAX_BYTES, Code.CONFIG_INVALID).decode("utf-8-sig", errors="replace")
        before_any_table = re.split(r"(?m)^\[", text, maxsplit=1)[0] if file.suffix == ".toml" else ""
        top_level_keys = re.findall(r"(?m)^([\w-]+) *=", before_any_table)
        if _SECTION.search(text) or any(key in setting_keys for key in top_level_keys):
            message = "settings are not read from this file; move them to `[tool.gms-gate]` in pyproject.toml"
            raise Code.CONFIG_INVALID.error(message, file=str(file))


def find_default_profile() -> Path | None:
    """Return the path of gms-gate.toml in the working directory, or None if there is none.

    Raise a usage error if there is only a file of nearly that name, such as gms_gate.toml.
    """
    if os.path.lexists(DEFAULT_PROFILE):
        return DEFAULT_PROFILE
    for file in sorted(Path().glob("*.[tT][oO][mM][lL]")):
        if _letters_only((file.stem,)) in _NAMES:
            raise Code.USAGE.error(
                f"the default profile is named {DEFAULT_PROFILE}; rename {file}, or give it with --profile"
            )
    return None


def _walk_tables(table: dict[str, Any], path: _TablePath) -> Iterator[tuple[_TablePath, dict[str, Any]]]:
    """Yield every table below this one with its path, including those in arrays of tables."""
    for key, value in table.items():
        items = value if isinstance(value, list) else [value]
        for item in items:
            if isinstance(item, dict):
                yield (*path, key), item
                yield from _walk_tables(item, (*path, key))


def _resembles_gate_name(path: _TablePath) -> bool:
    """Return whether a TOML table's name looks like a misspelt or shortened `gms-gate`.

    `tool.gate` and `tool.gms-gaet` are examples.
    """
    from difflib import get_close_matches  # only a table with the gate's keys pays for it

    if len(path) <= 3 and _letters_only(path).removeprefix("tool") in _SHORT_NAMES:
        return True
    endings = [_letters_only(path[start:]) for start in range(len(path))]
    return any(get_close_matches(ending, _NAMES, cutoff=_MIN_SIMILARITY) for ending in endings)


def _letters_only(names: tuple[str, ...]) -> str:
    """Join the names in lower case, and drop everything but letters."""
    return re.sub("[^a-z]", "", "".join(names).lower())


def _table_name(path: _TablePath) -> str:
    """Return a table's path as TOML writes it, with quotes around each key that needs them."""
    return ".".join(key if re.fullmatch(r"[\w-]+", key) else f'"{key}"' for key in path)
