"""Turns the paths that a user names into metadata files."""

import glob
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gate.checks.lint.patterns import Pattern
from gate.findings import Code
from gate.model.client.document import Document, load, parse
from gate.model.client.recognition import begins_with_a_record, parse_if_metadata

STDIN = Path("-")
_JSON = (".json", ".json.gz")
_JSON_LINES = (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz")
# An export may be saved under any name by mistake, but nobody means to ingest a backup or a template.
_BACKUPS = ("~", ".bak", ".backup", ".orig", ".old", ".save")
_TEMPLATES = (".j2", ".jinja", ".jinja2", ".tmpl", ".tpl", ".template", ".in", ".example", ".sample", ".dist")
_YAML = (".yml", ".yaml")  # another tool's input, which may look like JSON
_FOREIGN_FOLDERS = {"node_modules", "site-packages", "__pycache__", "gms-gate-evidence"}
_GZIP_RATIO = 20


class InputFile(NamedTuple):
    path: Path
    named: bool = True  # a file that was only met in a folder, or by a glob, may be unrelated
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
        size = self.path.stat().st_size if _is_file(self.path) else 0
        return size * _GZIP_RATIO if self.path.suffix == ".gz" else size

    def read(self) -> Document | None:
        """None for a file in a folder that is not metadata."""
        if self.records is not None:
            return Document.of(self.records, self.name)
        if self.path == STDIN and (not sys.stdin or sys.stdin.isatty()):
            raise Code.USAGE.error("`-` stands for standard input, and nothing is piped there")
        if self.named:
            return parse(*load(self.path))
        if not self.path.name.lower().endswith(_JSON):
            return parse(*load(self.path)) if _begins_with_a_record(self.path) else None
        if os.access(self.path, os.F_OK) and not _is_file(self.path):
            return None  # a pipe or a device, which may never end
        return parse_if_metadata(*load(self.path))


def find(paths: Iterable[Path], exclude: Sequence[Pattern] = ()) -> list[InputFile]:
    """Each file once, in the order given; a folder's files in the order of their names."""
    return distinct(source for path in paths for source in _expand(path, exclude))


def find_apart(path: Path, others: Iterable[Sequence[InputFile]]) -> list[InputFile]:
    """What `path` leads to, less the files that a narrower path gives another part in the run.

    `others` has the files of each other path. A folder of releases that also holds the one to be checked
    would otherwise have that release compared with itself.
    """
    found = {source.identity: source for source in find([path])}
    groups = ({source.identity for source in sources} for sources in others)
    taken = {identity for group in groups if group < found.keys() for identity in group}
    # If nothing would be left, the same files were given twice on purpose.
    return [source for identity, source in found.items() if identity not in taken] or list(found.values())


def distinct(sources: Iterable[InputFile]) -> list[InputFile]:
    """Each file once. It counts as named if any mention of it is."""
    found: dict[str, InputFile] = {}
    for source in sources:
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


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (never raises)


def _begins_with_a_record(path: Path) -> bool:
    return _is_file(path) and begins_with_a_record(path)


def _is_glob(path: Path) -> bool:
    return any(mark in str(path) for mark in "*?[") and not os.path.lexists(path)


def _expand(path: Path, exclude: Sequence[Pattern]) -> list[InputFile]:
    """A glob without a match stays as it is, and is reported as a path that does not exist."""
    if is_folder(path):
        return [InputFile(file, named=False) for file in _search(path, exclude, set())]
    matches = sorted(glob.glob(str(path), recursive=True)) if _is_glob(path) else ()  # noqa: PTH207 (any root)
    found = []
    for match in map(Path, matches):
        if not any(pattern.matches(match) for pattern in exclude):
            found += _expand(match, exclude) if is_folder(match) else [InputFile(match, named=False)]
    return found if matches else [InputFile(path)]


def _search(folder: Path, exclude: Sequence[Pattern], seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())  # links may lead in a circle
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
            if not _is_foreign(path) and path.resolve() not in seen:
                yield from _search(path, exclude, seen)
        elif _is_candidate(path):
            yield path


def _is_candidate(file: Path) -> bool:
    """Whether a file in a folder is to be checked, or else named as skipped."""
    name = file.name.lower()
    if name.startswith("."):  # the CLI ingests a hidden file, but most belong to editors and other tools
        return name.endswith(_JSON) and _begins_with_a_record(file)
    if name.endswith(_JSON + _JSON_LINES):
        return True
    if name.endswith(_BACKUPS + _TEMPLATES + _YAML):
        return False
    is_broken_link = not file.suffix and not os.access(
        file, os.F_OK
    )  # it may have led to a folder of exports
    return is_broken_link or _begins_with_a_record(file)


def _is_foreign(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in _FOREIGN_FOLDERS:
        return True
    return os.access(folder / "pyvenv.cfg", os.F_OK)
