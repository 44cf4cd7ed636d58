"""Opens a bundle, and refuses one that is not as the gate wrote it."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate._codes import Code, GateError
from gate._host.files import read_file
from gate._text import canonical, sha256

SCHEMA_VERSION = 1
SUMMARY, RECORDS, STATEMENT, MANIFEST = "summary.json", "records.jsonl", "statement.json", "manifest.json"
IN_PROGRESS = "run-in-progress"  # there only until the bundle is complete
MAX_FILE_BYTES = 2**30


def find_bundles(folders: Iterable[Path]) -> list[Path]:
    """Each folder that is a bundle, or else the bundles below it. A damaged one is found too."""
    found: dict[Path, Path] = {}
    for folder in folders:
        if not folder.is_dir():
            raise Code.USAGE.error(f"{folder} is not a folder")
        if not (bundles := list(_bundles_below(folder))):
            raise Code.USAGE.error(f"{folder} holds no evidence bundle")
        found |= {bundle.resolve(): bundle for bundle in bundles}
    return list(found.values())


def _bundles_below(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders.sort()
        if {SUMMARY, RECORDS, IN_PROGRESS}.intersection(files):
            folders.clear()
            yield Path(parent)


@dataclass(frozen=True)
class Bundle:
    folder: Path
    hashes: dict[str, str]  # of every file but the manifest

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        data = _read(folder, MANIFEST)
        try:
            manifest = json.loads(data)
            version, hashes = manifest["schema_version"], {**manifest["files"]}
            intact = data == canonical({"schema_version": version, "files": hashes}) and type(version) is int
        except (ValueError, KeyError, TypeError, RecursionError):
            intact = False
        if not intact:
            raise damaged(folder, f"{MANIFEST} has been edited")
        if version != SCHEMA_VERSION:
            raise damaged(folder, f"its format version is {version}, and this gate reads {SCHEMA_VERSION}")
        return cls(folder, hashes)

    def read(self, name: str) -> bytes:
        """A file's bytes, which are those that the manifest lists."""
        if name not in self.hashes:
            raise damaged(self.folder, f"{MANIFEST} does not list {name}")
        if sha256(data := _read(self.folder, name)) != self.hashes[name]:
            raise damaged(self.folder, f"{name} has been edited: its hash is not the manifest's")
        return data

    def json(self, name: str) -> Any:
        try:
            return json.loads(self.read(name))
        except (ValueError, RecursionError):
            raise damaged(self.folder, f"{name} is not JSON") from None


def damaged(folder: Path, problem: str) -> GateError:
    return Code.BUNDLE_DAMAGED.error(problem, file=str(folder))


def _read(folder: Path, name: str) -> bytes:
    path = folder / name
    if path.is_symlink() or not path.is_file():
        raise damaged(folder, f"{name} is missing" if not path.exists() else f"{name} is not a regular file")
    try:
        return read_file(path, MAX_FILE_BYTES, Code.BUNDLE_DAMAGED)
    except GateError as error:
        raise damaged(folder, f"{name}: {error}") from None
