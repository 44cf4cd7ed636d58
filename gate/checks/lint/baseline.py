"""Reads and writes the baseline: the findings that a repository has accepted, so that only new ones fail.

Its entries stand in sections. A file's section is named by its path. That of a command or a test, whose
metadata is in no file, has a name in angle brackets. baseline_entries.py says what an entry is.
"""

import fcntl
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gate.checks.lint.baseline_entries import BYSTANDER, Entries, Entry, count_findings
from gate.checks.lint.input_files import search_scope
from gate.findings import Code, Finding, GateError
from gate.host.files import read_file, replace_file
from gate.text import decode, plural

FORMAT = 2
_FORMAT_KEY = "gms-gate-baseline"
_STDIN_KEY = "-"
_MAX_BYTES = 256 * 2**20


def is_file_key(key: str) -> bool:
    """Return whether a name is that of a file, and not of standard input, a command or a test."""
    return key != _STDIN_KEY and not key.startswith("<")


def open_baseline(flag: Path | None, setting: Path | None, *, update: bool = False) -> "Baseline | None":
    """Read the baseline that a flag names or else the project's settings, if either does.

    A file that does not exist yet is an empty baseline, unless the flag names it and it is not to be written.
    """
    path = flag or setting
    if path is None:
        if update:
            raise Code.USAGE.error("`--update-baseline` needs a file; name one with `--baseline`")
        return None
    if path.exists():
        return Baseline(path, _read_for_update(path) if update else _read(path), update)
    if flag and not update:
        raise Code.BASELINE_INVALID.error(f"there is no baseline at {flag}")
    return Baseline(path, {}, update)


@dataclass
class Baseline:
    """A baseline file with its entries."""

    path: Path
    files: dict[str, Entries]  # the sections, by their names
    is_updating: bool  # this command is to accept today's findings and rewrite the file
    _merged: dict[bool, Entries] = field(default_factory=dict)  # what `_merge_sections` has returned

    def key(self, file: Path) -> str:
        """Return the name under which the baseline lists a file: its path from the baseline's folder."""
        if str(file) == _STDIN_KEY:
            return _STDIN_KEY
        # A link keeps its own name: where it leads may differ from one checkout to the next.
        key = os.path.relpath(file.parent.resolve() / file.name, self.path.parent.resolve())
        return key if is_file_key(key) else f"./{key}"

    def entries_of_file(self, file: Path) -> Entries:
        """Return the entries in this file's section."""
        return self.files.get(self.key(file), Counter())

    def entries_that_apply(self, file: Path | None) -> Entries:
        """Return the entries that accept findings in a file or, for None, in metadata that has no file.

        A file has its own, and metadata without one has those of every file. Both have the entries of the
        commands and tests, except in an update, which must not rely on what it may be about to replace.
        """
        if file is None or str(file) == _STDIN_KEY:
            entries = self._merge_sections(of_files=True) | self.files.get(_STDIN_KEY, Counter())
        else:
            entries = self.entries_of_file(file)
        return entries if self.is_updating else entries | self._merge_sections(of_files=False)

    def existing_files(self) -> list[Path]:
        """Return the files that have entries and still exist, relative to the working directory."""
        files = map(self._path_of, filter(is_file_key, self.files))
        return [Path(os.path.relpath(file)) for file in files if file.exists()]

    def find_missing_files(self, checked: Iterable[Path], searched: Iterable[Path]) -> list[str]:
        """Return the baseline's files that lie in the `searched` folders and globs but are not in `checked`.

        These have usually been deleted or excluded. Each is given by its path from the baseline's folder.
        """
        scopes = [search_scope(path) for path in searched]
        unchecked = filter(is_file_key, self.files.keys() - map(self.key, checked))
        return sorted(key for key in unchecked if any(covers(self._path_of(key)) for covers in scopes))

    def warn_of_stale(self, unused: Mapping[str, Entries], *, of_format_1: bool) -> Iterator[Finding]:
        """Yield a `baseline-stale` warning for each entry of one format in `unused`."""
        for key, entries in unused.items():
            for entry, count in entries.items():
                if entry.code == BYSTANDER or entry.is_of_format_1 != of_format_1:
                    continue
                findings = f"{plural(count, 'finding')} of {entry.code}"
                yield Code.BASELINE_STALE.warning(
                    f"the baseline accepts {findings} that {key} no longer has",
                    file=str(self.path),
                    urn=entry.urn or None,
                    aspect=entry.aspect or None,
                    path=entry.path or None,
                )

    def update(self, sections: Mapping[str, Entries]) -> None:
        """Replace these sections, and save the baseline.

        The others stay as they are on disk, where another process may have changed them meanwhile. Only the
        section of a file that no longer exists is dropped.
        """
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with _locking_folder(self.path.resolve().parent):
                stored = _read_for_update(self.path) if self.path.exists() else {}
                kept = {
                    key: entries
                    for key, entries in stored.items()
                    if not is_file_key(key) or self._path_of(key).exists()
                }
                self.files = {key: entries for key, entries in (kept | dict(sections)).items() if entries}
                self._merged.clear()
                replace_file(self.path, _serialise(self.files).encode())
        except OSError as error:
            raise Code.USAGE.error(f"cannot write the baseline {self.path}: {error.strerror}") from None

    def describe_size(self) -> str:
        """Return the note for the end of an update."""
        return f"{self.path} now accepts {plural(sum(map(count_findings, self.files.values())), 'finding')}."

    def _merge_sections(self, *, of_files: bool) -> Entries:
        """Return the entries of all files, or of all commands and tests, each with its highest count.

        A sum would let a fault that two files have once occur twice in one ingestion.
        """
        if of_files not in self._merged:
            merged: Entries = Counter()
            for key, entries in self.files.items():
                if key != _STDIN_KEY and is_file_key(key) == of_files:
                    for entry, count in entries.items():
                        merged[entry] = max(merged[entry], count)
            self._merged[of_files] = merged
        return self._merged[of_files]

    def _path_of(self, key: str) -> Path:
        """Return the absolute path of the file that the baseline lists under this key."""
        return Path(os.path.normpath(self.path.parent.resolve() / key))


@contextmanager
def _locking_folder(folder: Path) -> Iterator[None]:
    """Keep other processes, such as the workers of pytest-xdist, from updating a baseline in this folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _read(path: Path) -> dict[str, Entries]:
    """Return the entries in a baseline file, or raise `baseline-invalid` with the cause."""
    try:
        text = decode(read_file(path, _MAX_BYTES, Code.BASELINE_INVALID))
        return _parse_document(json.loads(text))
    except json.JSONDecodeError as error:
        has_conflict = re.search(r"^<{7} ", error.doc, re.MULTILINE)
        cause = "it holds a merge conflict" if has_conflict else f"it is not JSON at line {error.lineno}"
    except (ValueError, RecursionError) as error:
        cause = str(error)
    raise Code.BASELINE_INVALID.error(f"cannot use the baseline: {cause}", file=str(path))


def _read_for_update(path: Path) -> dict[str, Entries]:
    """Return the entries in a baseline file that is about to be rewritten, or none if it is damaged.

    Any other file, and a baseline of a later format, is a usage error, so that it is never overwritten.
    """
    data = read_file(path, _MAX_BYTES, Code.BASELINE_INVALID)
    if not data.strip():
        return {}
    try:
        return _read(path)
    except GateError:
        if not re.search(rf'"{_FORMAT_KEY}":\s*[1-{FORMAT}]\b'.encode(), data):
            message = f"{path} is no baseline of format 1 or 2, and is left as it is; name another file"
            raise Code.USAGE.error(message) from None
    return {}


def _parse_document(document: Any) -> dict[str, Entries]:
    """Return each section's entries from a baseline's JSON, or raise ValueError if it has the wrong shape."""
    if not isinstance(document, dict) or _FORMAT_KEY not in document:
        raise ValueError("the file is no baseline")
    if document[_FORMAT_KEY] not in (1, FORMAT):
        raise ValueError(f"its format is {document[_FORMAT_KEY]}, and this release reads formats 1 and 2")
    files = document.get("files")
    if not isinstance(files, dict):
        raise ValueError("it has no `files`")
    return {key: _parse_entries(key, rows) for key, rows in files.items()}


def _parse_entries(key: str, rows: Any) -> Entries:
    """Return the entries in one file's JSON rows, or raise ValueError if a row has the wrong shape."""
    entries: Entries = Counter()
    try:
        for row in rows:
            entry = Entry._make(row.get(name, "") for name in Entry._fields)
            count = row.get("count", 1)
            if not all(isinstance(text, str) for text in entry) or type(count) is not int or count < 1:
                raise TypeError
            entries[entry] += count
    except (AttributeError, TypeError):
        raise ValueError(f"an entry of {key} is damaged") from None
    return entries


def _serialise(files: Mapping[str, Entries]) -> str:
    """Return the baseline as JSON, sorted and with one entry a line, so that it reviews and merges well."""
    blocks = []
    for key, entries in sorted(files.items()):
        lines = []
        for entry, count in sorted(entries.items()):
            row = {name: text for name, text in entry._asdict().items() if text}
            lines.append("      " + json.dumps(row | {"count": count}))
        rows = ",\n".join(lines)
        blocks.append(f"\n    {json.dumps(key)}: [\n{rows}\n    ]")
    return f'{{\n  "{_FORMAT_KEY}": {FORMAT},\n  "files": {{{",".join(blocks)}\n  }}\n}}\n'
