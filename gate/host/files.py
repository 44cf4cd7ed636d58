"""Reads users' files within a limit, and replaces them whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path

from gate.findings import Code


def read_file(path: Path, limit: int, too_large: Code) -> bytes:
    """The file's bytes. A pipe will do; a path that cannot be read is the invocation's fault."""
    try:
        with path.open("rb") as file:
            if path.stat().st_size <= limit and len(data := file.read(limit + 1)) <= limit:
                return data
    except OSError as error:
        raise Code.USAGE.error(f"cannot read {path}: {error.strerror}") from None
    size = f"{limit // 2**20} MiB" if limit % 2**20 == 0 else f"{limit:,} bytes"
    raise too_large.error(f"the file is larger than the limit of {size}", file=str(path))


def require_readable(path: Path) -> None:
    """Without opening it, which would use up a pipe."""
    if not os.access(path, os.F_OK):
        raise Code.USAGE.error(f"{path} does not exist")
    if path.is_dir() or not os.access(path, os.R_OK):
        raise Code.USAGE.error(f"{path} {'is a folder, not a file' if path.is_dir() else 'may not be read'}")


def replace_file(path: Path, data: bytes) -> None:
    """A link stays a link, and a file keeps its mode."""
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
