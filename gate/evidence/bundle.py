"""Find and open evidence bundles of any format, and refuse those that were changed afterwards."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate.evidence.formats import BUNDLE_FORMATS, BundleFormat, Summary
from gate.findings import Code, GateError
from gate.host.files import read_file
from gate.text import canonical, plural, sha256
from gate.volatile import Volatile

SUMMARY = "summary.json"
RECORDS = "records.jsonl"
STATEMENT = "statement.json"
MANIFEST = "manifest.json"
IN_PROGRESS = "run-in-progress"  # exists only until the bundle is complete
MAX_FILE_BYTES = 2**30

_MARKER_FILES = {SUMMARY, RECORDS, IN_PROGRESS}


def artifact_name(variant: str) -> str:
    """Return the path, inside a bundle, of the metadata file that the producer emitted for a variant."""
    return f"artifacts/{variant}.json"


def is_bundle(folder: Path) -> bool:
    """Return whether a folder is a bundle, and not a user's own folder that has a summary.json."""
    return (folder / IN_PROGRESS).exists() or all((folder / name).exists() for name in (SUMMARY, RECORDS))


def find_bundles(folders: Iterable[Path]) -> list[Path]:
    """Return every bundle at or below these folders, including damaged bundles, without duplicates."""
    by_real_path: dict[Path, Path] = {}
    for folder in folders:
        if not folder.is_dir():
            raise Code.USAGE.error(f"{folder} is not a folder")
        bundles = list(_walk_for_bundles(folder))
        if not bundles:
            raise Code.USAGE.error(f"{folder} holds no evidence bundle")
        by_real_path |= {bundle.resolve(): bundle for bundle in bundles}
    return list(by_real_path.values())


def _walk_for_bundles(folder: Path) -> Iterator[Path]:
    """Yield each folder in this tree that holds a bundle, even an unfinished one, and skip its subfolders."""
    for parent, subfolders, files in os.walk(folder):
        subfolders.sort()
        if _MARKER_FILES.intersection(files):
            subfolders.clear()
            yield Path(parent)


@dataclass(frozen=True)
class Bundle:
    """Reads the files of one bundle, and checks each against its hash in the manifest."""

    folder: Path
    hashes: dict[str, str]  # by file name, for every file except the manifest
    version: int

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        """Read the manifest in a folder, and refuse it if it was edited or has an unknown format version."""
        data = _read_member(folder, MANIFEST)
        try:
            manifest = json.loads(data)
            version = manifest["schema_version"]
            hashes = {**manifest["files"]}
            intact = data == canonical({"schema_version": version, "files": hashes}) and type(version) is int
        except (ValueError, KeyError, TypeError, RecursionError):
            intact = False
        if not intact:
            raise damaged_error(folder, f"{MANIFEST} has been edited")
        if version not in BUNDLE_FORMATS:
            problem = f"its format version is {version}, and this gate reads 1 to {max(BUNDLE_FORMATS)}"
            raise damaged_error(folder, problem)
        return cls(folder, hashes, version)

    @property
    def format(self) -> BundleFormat:
        return BUNDLE_FORMATS[self.version]

    def read(self, name: str) -> bytes:
        """Return a file's bytes, after checking them against the hash in the manifest."""
        if name not in self.hashes:
            raise damaged_error(self.folder, f"{MANIFEST} does not list {name}")
        data = _read_member(self.folder, name)
        if sha256(data) != self.hashes[name]:
            raise damaged_error(self.folder, f"{name} has been edited: its hash is not the manifest's")
        return data

    def json(self, name: str) -> Any:
        """Read, check and parse one of the bundle's JSON files."""
        try:
            return json.loads(self.read(name))
        except (ValueError, RecursionError):
            raise damaged_error(self.folder, f"{name} is not JSON") from None

    def summary(self) -> Summary:
        """Return the bundle's parsed summary.json, converted to the newest format if it is of an older one.

        It is not validated against its JSON Schema here, because that is slow. Only `verify` validates it.
        """
        stored = self.json(SUMMARY)
        with self.as_written(SUMMARY):
            if stored["schema_version"] != self.version:
                raise damaged_error(self.folder, f"{SUMMARY} and {MANIFEST} are of different formats")
            return self.format.decode_summary(stored)

    @contextmanager
    def as_written(self, name: str) -> Iterator[None]:
        """Turn errors such as KeyError and TypeError in a `with` block into a `bundle-damaged` error.

        The block can then assume that the bundle's file `name` has the shape that the gate writes.
        """
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
            raise damaged_error(self.folder, f"{name} is not as the gate writes it") from None


@dataclass(frozen=True)
class EmittedFiles:
    """Lists the files that a producer emitted in one run, or in several runs that split up its variants."""

    folder: Path
    variants: list[str]  # the variants that were run
    files: dict[str, Path]  # by variant, for those whose file was kept
    volatile: Volatile

    def file(self, variant: str | None = None) -> Path:
        """Return the path of the metadata file that the producer emitted for a variant.

        The variant may be left out if only one was run. Raise a usage error if there is no such file.
        """
        if variant is None and len(self.variants) == 1:
            variant = self.variants[0]
        if variant not in self.variants:
            contents = f"no variant `{variant}`" if variant else "several variants"
            raise Code.USAGE.error(
                f"{self.folder} holds {contents}; name one of its files in artifacts/ instead"
                f" ({', '.join(self.variants)})"
            )
        if variant not in self.files:
            raise Code.USAGE.error(
                f"{self.folder} does not hold what `{variant}` emitted: either its run ended too early,"
                " or it is of format 1, in which only `generate` kept that"
            )
        return self.files[variant]


def find_emitted_files(folder: Path) -> EmittedFiles:
    """Return the paths, by variant, of the producer's metadata files in the bundles at or below a folder.

    Raise a usage error if the bundles are of different producers or profiles, or if a variant appears twice.
    """
    bundles = [Bundle.open(path) for path in find_bundles([folder])]
    variants: list[str] = []
    files = {}
    producers = set()
    volatile = Volatile([])
    for bundle in bundles:
        summary = bundle.summary()
        with bundle.as_written(SUMMARY):
            producers.add((summary["subject"]["sha256"], summary["profile"]["sha256"]))
            volatile = Volatile(summary["policy"]["volatile"] if summary["policy"] else [])
            for entry in summary["variants"]:
                variant = entry["name"]
                variants.append(variant)
                name = artifact_name(variant)
                if name in bundle.hashes:
                    bundle.read(name)  # checks its hash
                    files[variant] = bundle.folder / name
    if len(producers) > 1 or len(set(variants)) < len(variants):
        raise Code.USAGE.error(f"{folder} holds {plural(len(bundles), 'run')}; name the one that is meant")
    return EmittedFiles(folder, variants, files, volatile)


def damaged_error(folder: Path, problem: str) -> GateError:
    """Return the `bundle-damaged` error for a problem with the bundle in this folder."""
    return Code.BUNDLE_DAMAGED.error(problem, file=str(folder))


def _read_member(folder: Path, name: str) -> bytes:
    """Return the bytes of a regular file inside the bundle, refusing links and paths that lead outside it."""
    path = folder / name
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise damaged_error(folder, f"{name} lies outside the bundle")
    if path.is_symlink() or not path.is_file():
        problem = "is not a regular file" if path.exists() else "is missing"
        raise damaged_error(folder, f"{name} {problem}")
    try:
        return read_file(path, MAX_FILE_BYTES, Code.BUNDLE_DAMAGED)
    except GateError as error:
        raise damaged_error(folder, f"{name}: {error}") from None
