"""Findings that a repository has accepted, so that only new ones fail it."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gate.checks.lint.sources import covers
from gate.findings import Code, Exit, Finding, GateError
from gate.host.files import read_file, replace_file
from gate.host.redaction import Redactor
from gate.text import decode, plural, value_sha256

FORMAT = 1
_KIND = "gms-gate-baseline"
_MAX_BYTES = 256 * 2**20
_INDEX = re.compile(r"\[\d+\]")
_POSITION = re.compile(r"\b(records?|line|column) [\d,]*\d")
_SUMMARY = re.compile(r"\(here and in [\d,]+ more records?\)$")
_redacted = Redactor()


class Entry(NamedTuple):
    """What identifies a finding in its file: no line, record number or array index."""

    code: str
    urn: str
    aspect: str
    path: str
    digest: str  # of the values, which may be long or confidential

    @classmethod
    def of(cls, finding: Finding) -> "Entry":
        values = [finding.expected, finding.observed]
        if not any(values):  # the first sentence is the cause; the rest depends on the records around it
            values = [_POSITION.sub(r"\1", finding.message.partition(". ")[0])]
        if _SUMMARY.search(finding.message):  # it stands at whichever of its records comes first
            return cls(str(finding.code), "", "", "", value_sha256([finding.message])[:12])
        if finding.severity == "warning":  # to accept a risk is not to accept the certain loss
            values.append("warning")
        urn, path = _redacted(finding.urn or ""), _INDEX.sub("[*]", finding.path or "")
        return cls(str(finding.code), urn, finding.aspect or "", path, value_sha256(values)[:12])


Entries = Counter[Entry]


def entries_of(findings: Iterable[Finding]) -> Entries:
    """A path that cannot be read is no finding to accept: nothing was checked."""
    return Counter(Entry.of(finding) for finding in findings if finding.code.status is Exit.WRONG)


def sift(findings: Iterable[Finding], accepted: Entries) -> tuple[list[Finding], Entries]:
    """The new findings, and the entries that no finding used."""
    new, unused = [], accepted.copy()
    for finding in findings:
        if accepted and unused[entry := Entry.of(finding)]:
            unused[entry] -= 1
        else:
            new.append(finding)
    return new, +unused


@dataclass
class Baseline:
    path: Path
    files: dict[str, Entries]  # by their paths from the baseline's folder

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        try:
            text = decode(read_file(path, _MAX_BYTES, Code.BASELINE_INVALID))
            return cls(path, _files(json.loads(text)))
        except json.JSONDecodeError as error:
            conflict = re.search(r"^<{7} ", error.doc, re.MULTILINE)
            cause = "it holds a merge conflict" if conflict else f"it is not JSON at line {error.lineno}"
        except (ValueError, RecursionError) as error:
            cause = str(error)
        raise Code.BASELINE_INVALID.error(f"cannot use the baseline: {cause}", file=str(path))

    @classmethod
    def read_to_update(cls, path: Path) -> "Baseline":
        """A damaged baseline is begun afresh. Any other file, or a later format, is never overwritten."""
        if not path.exists() or not (data := read_file(path, _MAX_BYTES, Code.BASELINE_INVALID)).strip():
            return cls(path, {})
        try:
            return cls.read(path)
        except GateError:
            if not re.search(rf'"{_KIND}":\s*{FORMAT}\b'.encode(), data):
                message = f"{path} is no baseline of format {FORMAT}, and is left as it is; name another file"
                raise Code.USAGE.error(message) from None
        return cls(path, {})

    def key(self, file: Path) -> str:
        if str(file) == "-":
            return "-"
        # A link keeps its own name: where it leads may differ from one checkout to the next.
        return os.path.relpath(file.parent.resolve() / file.name, self.path.parent.resolve())

    def accepted(self, file: Path) -> Entries:
        return self.files.get(self.key(file), Counter())

    def existing_files(self) -> list[Path]:
        """The files that have entries and are still there, relative to the working directory."""
        files = (self._locate(key) for key in self.files if key != "-")
        return [Path(os.path.relpath(file)) for file in files if file.exists()]

    def unchecked(self, checked: Iterable[Path], searched: Iterable[Path]) -> list[str]:
        """Files with entries that a search of these folders and globs no longer finds."""
        searches = list(map(covers, searched))
        left = self.files.keys() - map(self.key, checked) - {"-"}
        return sorted(key for key in left if any(search(self._locate(key)) for search in searches))

    def stale(self, unused: Mapping[str, Entries]) -> Iterator[Finding]:
        for key, entries in unused.items():
            for entry, count in entries.items():
                were = f"{plural(count, 'finding')} of {entry.code}"
                yield Code.BASELINE_STALE.warning(
                    f"the baseline accepts {were} that {key} no longer has",
                    file=str(self.path),
                    urn=entry.urn or None,
                    aspect=entry.aspect or None,
                    path=entry.path or None,
                )

    def update(self, found: Mapping[str, Entries]) -> None:
        """Files that were not checked this time keep their entries for as long as they exist."""
        kept = {key: each for key, each in self.files.items() if key == "-" or self._locate(key).exists()}
        self.files = {key: entries for key, entries in (kept | dict(found)).items() if entries}
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(self.path, _text(self.files).encode())
        except OSError as error:
            raise Code.USAGE.error(f"cannot write the baseline {self.path}: {error.strerror}") from None

    def _locate(self, key: str) -> Path:
        return Path(os.path.normpath(self.path.parent.resolve() / key))


def _files(document: Any) -> dict[str, Entries]:
    if not isinstance(document, dict) or _KIND not in document:
        raise ValueError("the file is no baseline")
    if document[_KIND] != FORMAT:
        raise ValueError(f"its format is {document[_KIND]}, and this release reads format {FORMAT}")
    if not isinstance(files := document.get("files"), dict):
        raise ValueError("it has no `files`")
    return {key: _entries(key, rows) for key, rows in files.items()}


def _entries(key: str, rows: Any) -> Entries:
    entries: Entries = Counter()
    try:
        for row in rows:
            entry, count = Entry._make(row.get(name, "") for name in Entry._fields), row.get("count", 1)
            if not all(isinstance(text, str) for text in entry) or type(count) is not int or count < 1:
                raise TypeError
            entries[entry] += count
    except (AttributeError, TypeError):
        raise ValueError(f"an entry of {key} is damaged") from None
    return entries


def _text(files: Mapping[str, Entries]) -> str:
    """Sorted, and one entry a line, so that a change reads well in a review and merges."""
    blocks = []
    for key, entries in sorted(files.items()):
        rows = [entry._asdict() | {"count": count} for entry, count in sorted(entries.items())]
        lines = ",\n".join(f"      {json.dumps({k: v for k, v in row.items() if v})}" for row in rows)
        blocks.append(f"\n    {json.dumps(key)}: [\n{lines}\n    ]")
    return f'{{\n  "{_KIND}": {FORMAT},\n  "files": {{{",".join(blocks)}\n  }}\n}}\n'
