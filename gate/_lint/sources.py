"""Turns the paths that a user names into metadata files."""

import glob
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gate._codes import Code
from gate._files.document import Document, load, parse, parse_if_metadata
from gate._lint.patterns import Pattern

STDIN = Path("-")
_SUFFIXES = (".json", ".json.gz")
_FOREIGN_FOLDERS = {"node_modules", "site-packages", "__pycache__", "gms-gate-evidence"}
_GZIP_RATIO = 20


class Source(NamedTuple):
    path: Path
    named: bool = True  # a file that was only met in a folder, or by a glob, may be any JSON
    records: Sequence[object] | None = None  # that are in no file

    @property
    def name(self) -> str:
        return "<stdin>" if self.path == STDIN else str(self.path)

    @property
    def identity(self) -> str:
        return os.path.realpath(self.path)

    @property
    def size(self) -> int:
        """A guess at the bytes of JSON."""
        size = self.path.stat().st_size if os.path.isfile(self.path) else 0  # noqa: PTH113 (never raises)
        return size * _GZIP_RATIO if self.path.suffix == ".gz" else size

    def read(self) -> Document | None:
        """None for a file in a folder that is not metadata."""
        if self.records is not None:
            return Document.of(self.records, self.name)
        if self.path == STDIN and (not sys.stdin or sys.stdin.isatty()):
            raise Code.USAGE.error("`-` stands for standard input, and nothing is piped there")
        return (parse if self.named else parse_if_metadata)(*load(self.path))


def find(paths: Iterable[Path], exclude: Sequence[Pattern] = ()) -> list[Source]:
    """Each file once, in the order given; a folder's files in the order of their names."""
    found: dict[str, Source] = {}
    for path in paths:
        for source in _expand(path, exclude):
            if not found.setdefault(source.identity, source).named and source.named:
                found[source.identity] = source
    return list(found.values())


def covers(path: Path) -> Callable[[Path], bool]:
    """Whether a search of this folder or glob would look at a file."""
    if _is_glob(path):
        return Pattern(f"/{os.path.relpath(path)}", Path()).matches
    root = path.resolve() if is_folder(path) else None
    return lambda file: root in file.parents


def is_folder(path: Path) -> bool:
    return path != STDIN and os.path.isdir(path)  # noqa: PTH112 (never raises)


def read_release(path: Path, variant: str | None = None) -> list[Document]:
    """What an earlier release wrote: a file, the metadata in a folder, or a file in an evidence bundle."""
    from gate._formats.bundle import emitted, is_bundle

    if path.suffix == ".whl":
        raise Code.USAGE.error(f"{path} is a wheel, which only `rehearse` and `run` can run")
    if is_folder(path) and is_bundle(path):
        path = emitted(path).file(variant)
    if not (documents := [document for source in find([path]) if (document := source.read())]):
        raise Code.USAGE.error(f"{path} holds no metadata file")
    return documents


def _is_glob(path: Path) -> bool:
    return any(mark in str(path) for mark in "*?[") and not os.path.lexists(path)


def _expand(path: Path, exclude: Sequence[Pattern]) -> list[Source]:
    """A glob without a match stays as it is, and is reported as a path that does not exist."""
    if is_folder(path):
        return [Source(file, named=False) for file in _search(path, exclude, set())]
    matches = sorted(glob.glob(str(path), recursive=True)) if _is_glob(path) else ()  # noqa: PTH207 (any root)
    found = []
    for match in map(Path, matches):
        if not any(pattern.matches(match) for pattern in exclude):
            found += _expand(match, exclude) if is_folder(match) else [Source(match, named=False)]
    return found if matches else [Source(path)]


def _search(folder: Path, exclude: Sequence[Pattern], seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())  # links may lead in a circle
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        raise Code.USAGE.error(f"cannot search {folder}: {error.strerror}") from None
    for entry in entries:
        path = folder / entry.name
        if entry.name.startswith(".") or any(pattern.matches(path) for pattern in exclude):
            continue
        if is_folder(path):
            if not _is_foreign(path) and path.resolve() not in seen:
                yield from _search(path, exclude, seen)
        elif entry.name.lower().endswith(_SUFFIXES) and (entry.is_symlink() or entry.is_file()):
            yield path


def _is_foreign(folder: Path) -> bool:
    return folder.name in _FOREIGN_FOLDERS or os.access(folder / "pyvenv.cfg", os.F_OK)
