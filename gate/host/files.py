"""Finds the gate's bundled data and its cache, and reads and replaces the user's files.

The noxfile imports this module, so its top may import only what Nox itself installs.
"""

import os
import secrets
import shutil
import sys
from pathlib import Path
from typing import Any

import platformdirs

from gate.findings import Code
from gate.text import decode, read_within_limit

_PACKAGE = Path(__file__).resolve().parents[1]


def bundled_path(*parts: str) -> Path:
    """Return a path in compose/, fixtures/, locks/ or schemas/, in an installed package or a checkout."""
    installed = _PACKAGE / "_data"
    root = installed if installed.is_dir() else _PACKAGE.parent
    return root.joinpath(*parts)


def cache_folder() -> Path:
    """Return the gate's cache folder, which GMS_GATE_CACHE may name, and create it if it is missing."""
    chosen = os.environ.get("GMS_GATE_CACHE")
    folder = Path(chosen).resolve() if chosen else platformdirs.user_cache_path("datahub-gms-gate")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def read_file(path: Path, limit: int, too_large: Code) -> bytes:
    """Return the bytes of a file or a pipe, or raise the code `too_large` if there are more than `limit`.

    A path that cannot be read is a usage error.
    """
    try:
        data = read_within_limit(path, limit)
    except OSError as error:
        raise Code.USAGE.error(f"cannot read {path}: {error.strerror}") from None
    if data is None:
        size = f"{limit // 2**20} MiB" if limit % 2**20 == 0 else f"{limit:,} bytes"
        raise too_large.error(f"the file is larger than the limit of {size}", file=str(path))
    return data


def require_readable(path: Path) -> None:
    """Raise a usage error unless a path can be read as a file. Opening it to find out would use up a pipe."""
    if not os.access(path, os.F_OK):
        raise Code.USAGE.error(f"{path} does not exist")
    if path.is_dir():
        raise Code.USAGE.error(f"{path} is a folder, not a file")
    if not os.access(path, os.R_OK):
        raise Code.USAGE.error(f"{path} may not be read")


def replace_file(path: Path, data: bytes) -> None:
    """Write a file whole or not at all. A symbolic link stays a link, and an existing file keeps its mode."""
    path = path.resolve()
    staged = path.with_name(f".gms-gate-{secrets.token_hex(6)}.tmp")
    try:
        with staged.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, staged)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def parse_toml(data: bytes) -> dict[str, Any]:
    """Parse TOML in UTF-8, or raise a ValueError with the parser's own message and the line."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        # Without a final newline, an error on the last line would be reported without its line number.
        return tomllib.loads(decode(data) + "\n")
    except RecursionError:
        raise ValueError("its values nest too deeply") from None
