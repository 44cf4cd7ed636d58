"""Reads users' files, within a limit."""

from pathlib import Path

from gate._codes import Code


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
