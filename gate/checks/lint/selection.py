"""The files that one `check` is about, and the paths that turn out to lead to no metadata."""

from collections.abc import Collection, Sequence
from pathlib import Path

from gate.checks.lint.patterns import Pattern
from gate.checks.lint.sources import InputFile, distinct, find
from gate.findings import Code, Finding


class Selection:
    def __init__(self, paths: Sequence[Path], exclude: Sequence[Pattern]) -> None:
        self._by_path = {path: find([path], exclude) for path in paths}
        self._exclude = exclude
        self.sources = distinct(source for sources in self._by_path.values() for source in sources)

    @property
    def groups(self) -> list[list[InputFile]]:
        """The files of each path."""
        return list(self._by_path.values())

    def empty_paths(self, read: Collection[str]) -> list[Finding]:
        """An error for each folder or glob that leads to none of the files that were read, by real path."""
        rest = ", once `exclude` is applied" if self._exclude else ""
        return [
            Code.NO_RECORDS.finding(f"there is no metadata file in {path}{rest}")
            for path, sources in self._by_path.items()
            if not any(source.identity in read for source in sources)
        ]
