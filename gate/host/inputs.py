"""Hashes and copies the input files that a profile hands to its producer, and keeps evidence apart."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from gate.findings import Code
from gate.text import sha256

MAX_FILES = 10_000
EVIDENCE_ROOT = "gms-gate-evidence"
# The evidence is among these because, under `inputs = ["."]`, every run would change the profile's hash.
_IGNORED_NAMES = {".git", "__pycache__", ".DS_Store", EVIDENCE_ROOT}


def make_evidence_root(project: Path) -> Path:
    """Return a project's default folder of evidence. If it is new, make it so that git ignores it."""
    root = project / EVIDENCE_ROOT
    with suppress(OSError):  # it exists already, or the caller will report why it cannot be written
        root.mkdir()
        (root / ".gitignore").write_text("*\n")
    return root


def input_hashes(folder: Path, inputs: Sequence[str]) -> dict[str, str]:
    """Return the SHA-256 of each input file, by its path relative to `folder`."""
    hashes: dict[str, str] = {}
    for entry in inputs:
        for file in _walk_files(folder / entry):
            if len(hashes) == MAX_FILES:
                raise Code.PROFILE_INVALID.error(f"the profile's inputs hold more than {MAX_FILES:,} files")
            hashes[file.relative_to(folder).as_posix()] = sha256(file.read_bytes())
    return hashes


def copy_inputs(folder: Path, inputs: Sequence[str], destination: Path) -> None:
    """Copy the inputs from `folder` to `destination`. Each copy keeps its mode, but can be written to."""
    for entry in inputs:
        if (folder / entry).is_dir():
            (destination / entry).mkdir(parents=True, exist_ok=True)
        for file in _walk_files(folder / entry):
            copy = destination / file.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
            copy.chmod(file.stat().st_mode & 0o777 | 0o600)


def _walk_files(path: Path) -> Iterator[Path]:
    """Yield a file, or every file below a folder in a fixed order. Raise for a broken or circular link."""
    if path.is_file():
        yield path
        return
    for parent, folders, names in os.walk(path, onerror=_refuse_unreadable_folder, followlinks=True):
        ancestors = [ancestor for ancestor in Path(parent).parents if ancestor.is_relative_to(path)]
        if any(ancestor.samefile(parent) for ancestor in ancestors):
            raise Code.PROFILE_INVALID.error(f"the input {parent} is a link to a folder that holds it")
        folders[:] = sorted(set(folders) - _IGNORED_NAMES)
        for name in sorted(set(names) - _IGNORED_NAMES):
            file = Path(parent, name)
            if file.is_file():
                yield file
            elif not file.exists() and not name.startswith("."):  # an editor's lock is a hidden broken link
                raise Code.PROFILE_INVALID.error(
                    f"the input {file} is a link to something that does not exist"
                )


def _refuse_unreadable_folder(error: OSError) -> NoReturn:
    """Raise for a folder that cannot be read. If it were skipped, the producer would silently emit less."""
    raise Code.PROFILE_INVALID.error(f"cannot read the input {error.filename}: {error.strerror}")
