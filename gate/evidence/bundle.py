"""Opens a bundle of any format, and refuses one that is not as the gate wrote it."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from gate.evidence import bundle_v1, bundle_v2
from gate.evidence.bundle_v1 import Summary as Summary
from gate.findings import Code, GateError
from gate.host.files import read_file
from gate.text import canonical, plural, sha256
from gate.volatile import Volatile

SUMMARY, RECORDS, STATEMENT, MANIFEST = "summary.json", "records.jsonl", "statement.json", "manifest.json"
IN_PROGRESS = "run-in-progress"  # there only until the bundle is complete
MAX_FILE_BYTES = 2**30

_MARKS = {SUMMARY, RECORDS, IN_PROGRESS}


class BundleFormat(Protocol):
    """One version of the format."""

    def decode_summary(self, stored: Summary) -> Summary:
        """The summary in the newest format's shape."""

    def keeps_artifacts(self, summary: Summary) -> bool:
        """Whether a run that passed must hold what its producer emitted."""

    def statement(self, summary: Summary, files: Mapping[str, str]) -> dict[str, Any]: ...


CODECS: dict[int, BundleFormat] = {1: bundle_v1, 2: bundle_v2}


def artifact_name(variant: str) -> str:
    return f"artifacts/{variant}.json"


def is_bundle(folder: Path) -> bool:
    """For a folder that might as well hold a user's own files, one of them named summary.json."""
    return (folder / IN_PROGRESS).exists() or all((folder / name).exists() for name in (SUMMARY, RECORDS))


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
        if _MARKS.intersection(files):
            folders.clear()
            yield Path(parent)


@dataclass(frozen=True)
class Bundle:
    folder: Path
    hashes: dict[str, str]  # of every file but the manifest
    version: int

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
        if version not in CODECS:
            raise damaged(folder, f"its format version is {version}, and this gate reads 1 to {max(CODECS)}")
        return cls(folder, hashes, version)

    @property
    def codec(self) -> BundleFormat:
        return CODECS[self.version]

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

    def summary(self) -> Summary:
        """In the newest format's shape. Only `verify` pays for holding it to its schema."""
        stored = self.json(SUMMARY)
        with self.as_written(SUMMARY):
            if stored["schema_version"] != self.version:
                raise damaged(self.folder, f"{SUMMARY} and {MANIFEST} are of different formats")
            return self.codec.decode_summary(stored)

    @contextmanager
    def as_written(self, name: str) -> Iterator[None]:
        """For code that takes a file's shape on trust."""
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
            raise damaged(self.folder, f"{name} is not as the gate writes it") from None


@dataclass(frozen=True)
class Emitted:
    """What a producer emitted in one run, or in several that share out its variants."""

    folder: Path
    variants: list[str]  # that were run
    files: dict[str, Path]  # of those whose file was kept
    volatile: Volatile

    def file(self, variant: str | None = None) -> Path:
        """That variant's file. The only variant needs no name."""
        if variant is None and len(self.variants) == 1:
            variant = self.variants[0]
        if variant not in self.variants:
            wanted = f"no variant `{variant}`" if variant else "several variants"
            raise Code.USAGE.error(
                f"{self.folder} holds {wanted}; name one of its files in artifacts/ instead"
                f" ({', '.join(self.variants)})"
            )
        if variant not in self.files:
            raise Code.USAGE.error(
                f"{self.folder} does not hold what `{variant}` emitted: either its run ended too early,"
                " or it is of format 1, in which only `generate` kept that"
            )
        return self.files[variant]


def emitted(folder: Path) -> Emitted:
    bundles = [Bundle.open(found) for found in find_bundles([folder])]
    variants: list[str] = []
    files, producers, volatile = {}, set(), Volatile([])
    for bundle in bundles:
        summary = bundle.summary()
        with bundle.as_written(SUMMARY):
            producers.add((summary["subject"]["sha256"], summary["profile"]["sha256"]))
            volatile = Volatile(summary["policy"]["volatile"] if summary["policy"] else [])
            for variant in (entry["name"] for entry in summary["variants"]):
                variants.append(variant)
                if (name := artifact_name(variant)) in bundle.hashes:
                    bundle.read(name)
                    files[variant] = bundle.folder / name
    if len(producers) > 1 or len(set(variants)) < len(variants):
        raise Code.USAGE.error(f"{folder} holds {plural(len(bundles), 'run')}; name the one that is meant")
    return Emitted(folder, variants, files, volatile)


def damaged(folder: Path, problem: str) -> GateError:
    return Code.BUNDLE_DAMAGED.error(problem, file=str(folder))


def _read(folder: Path, name: str) -> bytes:
    path = folder / name
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise damaged(folder, f"{name} lies outside the bundle")
    if path.is_symlink() or not path.is_file():
        raise damaged(folder, f"{name} is missing" if not path.exists() else f"{name} is not a regular file")
    try:
        return read_file(path, MAX_FILE_BYTES, Code.BUNDLE_DAMAGED)
    except GateError as error:
        raise damaged(folder, f"{name}: {error}") from None
