"""Reads and writes the baseline: the findings that a repository has accepted, so that only new ones fail."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gate.checks.lint.input_files import search_scope
from gate.findings import Code, Exit, Finding, GateError
from gate.host.files import read_file, replace_file
from gate.host.redaction import Redactor
from gate.text import decode, plural, value_sha256

FORMAT = 1
_FORMAT_KEY = "gms-gate-baseline"
_STDIN_KEY = "-"
_MAX_BYTES = 256 * 2**20
_ARRAY_INDEX = re.compile(r"\[\d+\]")
_POSITION = re.compile(r"\b(records?|line|column) [\d,]*\d")
_OF_SEVERAL_RECORDS = re.compile(r"\(here and in [\d,]+ more records?\)$")
_redact = Redactor()


class Entry(NamedTuple):
    """What identifies a finding in its file. It has no line, record number or array index, as these move."""

    code: str
    urn: str
    aspect: str
    path: str
    digest: str  # of the values, which may be long or confidential

    @classmethod
    def from_finding(cls, finding: Finding) -> "Entry":
        """Return a finding's key in a baseline: its code, URN, aspect, path and a hash of values.

        Line numbers and array indices are left out. Stored baselines depend on every detail of this. A
        finding with neither `expected` nor `observed` is known by the first sentence of its message. To
        reword that sentence makes its stored entries stale, and changes its fingerprint in SARIF.
        """
        if _OF_SEVERAL_RECORDS.search(finding.message):  # it is placed at whichever record comes first
            return cls(str(finding.code), "", "", "", value_sha256([finding.message])[:12])
        values = [finding.expected, finding.observed]
        if not any(values):  # the first sentence is the cause; the rest depends on the records around it
            values = [_POSITION.sub(r"\1", finding.message.partition(". ")[0])]
        if finding.severity == "warning":  # to accept a risk is not to accept the certain loss
            values.append("warning")
        urn = _redact(finding.urn or "")
        path = _ARRAY_INDEX.sub("[*]", finding.path or "")
        return cls(str(finding.code), urn, finding.aspect or "", path, value_sha256(values)[:12])


Entries = Counter[Entry]


def entries_for(findings: Iterable[Finding]) -> Entries:
    """Return a Counter of the baseline entries that would suppress these findings.

    Only faults of the metadata get one. A path that cannot be read is never accepted: nothing was checked.
    """
    return Counter(Entry.from_finding(finding) for finding in findings if finding.code.status is Exit.WRONG)


def remove_accepted(findings: Iterable[Finding], accepted: Entries) -> tuple[list[Finding], Entries]:
    """Match findings to the baseline entries `accepted`; return the unmatched findings and unused entries.

    An entry suppresses only as many findings as its count.
    """
    if not accepted:
        return list(findings), Counter()
    new = []
    unused = accepted.copy()
    for finding in findings:
        entry = Entry.from_finding(finding)
        if unused[entry]:
            unused[entry] -= 1
        else:
            new.append(finding)
    return new, +unused  # the plus sign drops the counts of zero


def open_baseline(path: Path | None, *, update: bool) -> "Baseline | None":
    """Read the baseline at `path`, if one is set. A file that does not exist yet is an empty baseline."""
    if path is None:
        if update:
            raise Code.USAGE.error("`--update-baseline` needs a file; name one with `--baseline`")
        return None
    if not path.exists():
        return Baseline(path, {}, update)
    return Baseline(path, _read_for_update(path) if update else _read(path), update)


@dataclass
class Baseline:
    """A baseline file with its entries."""

    path: Path
    files: dict[str, Entries]  # by `key`
    is_updating: bool  # this check is to accept today's findings and rewrite the file

    def key(self, file: Path) -> str:
        """Return the name under which the baseline lists a file: its path from the baseline's folder."""
        if str(file) == _STDIN_KEY:
            return _STDIN_KEY
        # A link keeps its own name: where it leads may differ from one checkout to the next.
        return os.path.relpath(file.parent.resolve() / file.name, self.path.parent.resolve())

    def entries_of_file(self, file: Path) -> Entries:
        """Return the entries that accept findings in this file."""
        return self.files.get(self.key(file), Counter())

    def existing_files(self) -> list[Path]:
        """Return the files that have entries and still exist, relative to the working directory."""
        files = (self._path_of(key) for key in self.files if key != _STDIN_KEY)
        return [Path(os.path.relpath(file)) for file in files if file.exists()]

    def find_missing_files(self, checked: Iterable[Path], searched: Iterable[Path]) -> list[str]:
        """Return the baseline's files that lie in the `searched` folders and globs but are not in `checked`.

        These have usually been deleted or excluded. Each is given by its path from the baseline's folder.
        """
        scopes = [search_scope(path) for path in searched]
        unchecked = self.files.keys() - map(self.key, checked) - {_STDIN_KEY}
        return sorted(key for key in unchecked if any(covers(self._path_of(key)) for covers in scopes))

    def warn_of_stale(self, unused: Mapping[str, Entries]) -> Iterator[Finding]:
        """Yield a `baseline-stale` warning for each entry in `unused`, whose finding no longer occurs."""
        for key, entries in unused.items():
            for entry, count in entries.items():
                findings = f"{plural(count, 'finding')} of {entry.code}"
                yield Code.BASELINE_STALE.warning(
                    f"the baseline accepts {findings} that {key} no longer has",
                    file=str(self.path),
                    urn=entry.urn or None,
                    aspect=entry.aspect or None,
                    path=entry.path or None,
                )

    def update(self, checked: Mapping[str, Entries]) -> None:
        """Replace the entries of the checked files, and save the baseline.

        Files that were not checked this time keep their entries for as long as they exist.
        """
        kept = {
            key: entries
            for key, entries in self.files.items()
            if key == _STDIN_KEY or self._path_of(key).exists()
        }
        self.files = {key: entries for key, entries in (kept | dict(checked)).items() if entries}
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(self.path, _serialise(self.files).encode())
        except OSError as error:
            raise Code.USAGE.error(f"cannot write the baseline {self.path}: {error.strerror}") from None

    def _path_of(self, key: str) -> Path:
        """Return the absolute path of the file that the baseline lists under this key."""
        return Path(os.path.normpath(self.path.parent.resolve() / key))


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
        if not re.search(rf'"{_FORMAT_KEY}":\s*{FORMAT}\b'.encode(), data):
            message = f"{path} is no baseline of format {FORMAT}, and is left as it is; name another file"
            raise Code.USAGE.error(message) from None
    return {}


def _parse_document(document: Any) -> dict[str, Entries]:
    """Return each file's entries from a baseline's JSON, or raise ValueError if it has the wrong shape."""
    if not isinstance(document, dict) or _FORMAT_KEY not in document:
        raise ValueError("the file is no baseline")
    if document[_FORMAT_KEY] != FORMAT:
        raise ValueError(f"its format is {document[_FORMAT_KEY]}, and this release reads format {FORMAT}")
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
