"""The files that a profile hands to its producer."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from gate.findings import Code
from gate.text import sha256

MAX_FILES = 10_000
EVIDENCE_ROOT = "gms-gate-evidence"  # under `inputs = ["."]` every run would change the profile's hash
_CLUTTER = {".git", "__pycache__", ".DS_Store", EVIDENCE_ROOT}


def input_hashes(folder: Path, inputs: Sequence[str]) -> dict[str, str]:
    """Each input file's path below `folder`, and its SHA-256."""
    hashes: dict[str, str] = {}
    for file in (file for entry in inputs for file in _files(folder / entry)):
        if len(hashes) == MAX_FILES:
            raise Code.PROFILE_INVALID.error(f"the profile's inputs hold more than {MAX_FILES:,} files")
        hashes[file.relative_to(folder).as_posix()] = sha256(file.read_bytes())
    return hashes


def copy_inputs(folder: Path, inputs: Sequence[str], destination: Path) -> None:
    for entry in inputs:
        if (folder / entry).is_dir():
            (destination / entry).mkdir(parents=True, exist_ok=True)
        for file in _files(folder / entry):
            copy = destination / file.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
            copy.chmod(file.stat().st_mode & 0o777 | 0o600)


def _files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
        return
    for parent, folders, names in os.walk(path, onerror=_refuse, followlinks=True):
        if any(above.samefile(parent) for above in Path(parent).parents if above.is_relative_to(path)):
            raise Code.PROFILE_INVALID.error(f"the input {parent} is a link to a folder that holds it")
        folders[:] = sorted(set(folders) - _CLUTTER)
        for file in (Path(parent, name) for name in sorted(set(names) - _CLUTTER)):
            if file.is_file():
                yield file
            elif not file.exists() and not file.name.startswith("."):  # an editor's lock is such a link
                raise Code.PROFILE_INVALID.error(
                    f"the input {file} is a link to something that does not exist"
                )


def _refuse(error: OSError) -> NoReturn:
    """Without a folder that cannot be read, the producer would emit less, and nobody would know."""
    raise Code.PROFILE_INVALID.error(f"cannot read the input {error.filename}: {error.strerror}")
