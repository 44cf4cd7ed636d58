"""Turns the files, folders and globs that a user names into the metadata files to read."""

import glob
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gate.findings import Code, Finding
from gate.model.client.document import Document, load, parse
from gate.model.client.recognition import begins_with_a_record, parse_if_metadata

STDIN = Path("-")
_JSON = (".json", ".json.gz")
_JSON_LINES = (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz")
# An export may be saved under any name by mistake, but nobody means to ingest a backup or a template.
_BACKUPS = ("~", ".bak", ".backup", ".orig", ".old", ".save")
_TEMPLATES = (".j2", ".jinja", ".jinja2", ".tmpl", ".tpl", ".template", ".in", ".example", ".sample", ".dist")
_YAML = (".yml", ".yaml")  # another tool's input, which may look like JSON
_IGNORED_FOLDERS = {"node_modules", "site-packages", "__pycache__", "gms-gate-evidence"}
_GZIP_RATIO = 20


class InputFile(NamedTuple):
    """A file to read metadata from. It may also stand for standard input, or for records in memory."""

    path: Path
    named: bool = True  # False for a file that a folder or a glob led to, which may be unrelated
    records: Sequence[object] | None = None  # set for records in memory

    @property
    def name(self) -> str:
        """The name that findings give this file."""
        return "<stdin>" if self.path == STDIN else str(self.path)

    @property
    def real_path(self) -> str:
        """The path with every link resolved, which is the same however the file was reached."""
        return os.path.realpath(self.path)

    @property
    def estimated_size(self) -> int:
        """A guess at the bytes of JSON in the file, once it is unpacked."""
        size = self.path.stat().st_size if _is_file(self.path) else 0
        return size * _GZIP_RATIO if self.path.suffix == ".gz" else size

    def read(self) -> Document | None:
        """Parse the file. Return None if the user did not name it and it is not metadata."""
        if self.records is not None:
            return Document.of(self.records, self.name)
        if self.path == STDIN and (not sys.stdin or sys.stdin.isatty()):
            raise Code.USAGE.error("`-` stands for standard input, and nothing is piped there")
        if self.named:
            return parse(*load(self.path))
        if not self.path.name.lower().endswith(_JSON):
            return parse(*load(self.path)) if _looks_like_metadata(self.path) else None
        if os.access(self.path, os.F_OK) and not _is_file(self.path):
            return None  # a pipe or a device, which may never end
        return parse_if_metadata(*load(self.path))


class Pattern:
    """A file pattern of `[tool.gms-gate]`, relative to `folder`. It reads much like a line of .gitignore.

    A pattern with no `/` inside matches a name at any depth. A folder stands for everything in it.
    """

    def __init__(self, text: str, folder: Path) -> None:
        self._folder = folder.resolve()
        any_depth = () if "/" in text.rstrip("/") else ("**",)
        self._parts = (*any_depth, *PurePosixPath(text.lstrip("/")).parts)

    def matches(self, file: Path) -> bool:
        """Return whether the pattern matches this file, or a folder above it."""
        relative = os.path.relpath(file.parent.resolve() / file.name, self._folder)
        return _matches_start(self._parts, relative.split("/"))


def _matches_start(pattern: Sequence[str], names: Sequence[str]) -> bool:
    """Return whether the parts of a pattern match the first names of a path."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches_start(pattern[1:], names[skipped:]) for skipped in range(len(names) + 1))
    return bool(names) and fnmatchcase(names[0], pattern[0]) and _matches_start(pattern[1:], names[1:])


class Selection:
    """The files that the paths of one `check` lead to, and which path led to which."""

    def __init__(self, paths: Sequence[Path], exclude: Sequence[Pattern], *, as_found: bool = False) -> None:
        """Search the paths. With `as_found`, a named file may be excluded or unrelated too."""
        if as_found:
            paths = [path for path in paths if not any(pattern.matches(path) for pattern in exclude)]
        self.paths = paths
        self._files_by_path = {path: find_files([path], exclude) for path in paths}
        if as_found:
            for files in self._files_by_path.values():
                files[:] = [file._replace(named=False) if _is_file(file.path) else file for file in files]
        self._exclude = exclude
        self.files = _without_duplicates(file for files in self._files_by_path.values() for file in files)

    @property
    def groups(self) -> list[list[InputFile]]:
        """Return the files that were found, as one list for each path on the command line."""
        return list(self._files_by_path.values())

    def report_empty_paths(self, files_read: Collection[str]) -> list[Finding]:
        """Return an error for each path on the command line under which no metadata file was read.

        `files_read` has the resolved paths of the files that were read.
        """
        remark = ", once `exclude` is applied" if self._exclude else ""
        return [
            Code.NO_RECORDS.finding(
                f"there is no metadata file in {path}{remark}",
                cure="Correct the path, or `exclude`, so that it leads to the producer's files.",
            )
            for path, files in self._files_by_path.items()
            if not any(file.real_path in files_read for file in files)
        ]


def find_files(paths: Iterable[Path], exclude: Sequence[Pattern] = ()) -> list[InputFile]:
    """Return each file that these files, folders and globs lead to, once.

    The paths keep their order, and the files of a folder are sorted by name.
    """
    return _without_duplicates(file for path in paths for file in _expand(path, exclude))


def find_files_apart_from(path: Path, others: Iterable[Sequence[InputFile]]) -> list[InputFile]:
    """Return the files at a file, folder or glob, without those that the command also got by a narrower path.

    `others` has the files of each other path of the command. One of those lists is left out if it is a proper
    subset of the files found, unless nothing would remain. Without this, a folder of releases that also
    contains the release to be checked would have that release compared with itself.
    """
    found = {file.real_path: file for file in find_files([path])}
    taken: set[str] = set()
    for files in others:
        real_paths = {file.real_path for file in files}
        if real_paths < found.keys():
            taken |= real_paths
    left = [file for real_path, file in found.items() if real_path not in taken]
    # If nothing is left, the same files were given twice on purpose.
    return left or list(found.values())


def search_scope(path: Path) -> Callable[[Path], bool]:
    """Return a test of whether a search of this folder or glob would look at a given file."""
    if _is_glob(path):
        return Pattern(f"/{os.path.relpath(path)}", Path()).matches
    root = path.resolve() if is_folder(path) else None
    return lambda file: root in file.parents


def is_folder(path: Path) -> bool:
    return path != STDIN and os.path.isdir(path)  # noqa: PTH112 (never raises)


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (never raises)


def _looks_like_metadata(path: Path) -> bool:
    """Return whether this is a regular file that begins with a proposal or a snapshot."""
    return _is_file(path) and begins_with_a_record(path)


def _is_glob(path: Path) -> bool:
    """Return whether the path has a wildcard, and is not the literal name of something that exists."""
    return any(mark in str(path) for mark in "*?[") and not os.path.lexists(path)


def _without_duplicates(files: Iterable[InputFile]) -> list[InputFile]:
    """Drop the files that resolve to the same path as an earlier one, keeping the order.

    If a file was both found by a search and named by the user, the named one is kept.
    """
    found: dict[str, InputFile] = {}
    for file in files:
        first = found.setdefault(file.real_path, file)
        if file.named and not first.named:
            found[file.real_path] = file
    return list(found.values())


def _expand(path: Path, exclude: Sequence[Pattern]) -> list[InputFile]:
    """Return the files that one file, folder or glob leads to.

    A glob without a match is returned as it is, and is later reported as a path that does not exist.
    """
    if is_folder(path):
        return [InputFile(file, named=False) for file in _search_folder(path, exclude, set())]
    matches = sorted(glob.glob(str(path), recursive=True)) if _is_glob(path) else ()  # noqa: PTH207 (any root)
    if not matches:
        return [InputFile(path)]
    found = []
    for match in map(Path, matches):
        if not any(pattern.matches(match) for pattern in exclude):
            found += _expand(match, exclude) if is_folder(match) else [InputFile(match, named=False)]
    return found


def _search_folder(folder: Path, exclude: Sequence[Pattern], visited: set[Path]) -> Iterator[Path]:
    """Yield the files in and below a folder that may be metadata, sorted by name."""
    visited.add(folder.resolve())  # links may lead in a circle
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        raise Code.USAGE.error(f"cannot search {folder}: {error.strerror}") from None
    for entry in entries:
        path = folder / entry.name
        if any(pattern.matches(path) for pattern in exclude):
            continue
        if is_folder(path):
            if not _is_ignored_folder(path) and path.resolve() not in visited:
                yield from _search_folder(path, exclude, visited)
        elif _may_be_metadata(path):
            yield path


def _may_be_metadata(file: Path) -> bool:
    """Return whether a folder search should pick up this file, by its name or else by how it begins.

    JSON and JSON Lines files are picked up, and backups, templates and YAML are not. A hidden JSON file, or
    one with another suffix, must begin with a proposal or a snapshot. Each file that is picked up is later
    checked or listed as skipped; the others go unmentioned.
    """
    name = file.name.lower()
    if name.startswith("."):  # the CLI ingests a hidden file, but most belong to editors and other tools
        return name.endswith(_JSON) and _looks_like_metadata(file)
    if name.endswith(_JSON + _JSON_LINES):
        return True
    if name.endswith(_BACKUPS + _TEMPLATES + _YAML):
        return False
    # A broken link without a suffix may have led to a folder of exports.
    is_broken_link = not file.suffix and not os.access(file, os.F_OK)
    return is_broken_link or _looks_like_metadata(file)


def _is_ignored_folder(folder: Path) -> bool:
    """Return whether a search skips this folder: it is hidden, a tool's own, or a virtual environment."""
    if folder.name.startswith(".") or folder.name in _IGNORED_FOLDERS:
        return True
    return os.access(folder / "pyvenv.cfg", os.F_OK)
