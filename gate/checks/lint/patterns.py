"""The file patterns of `[tool.gms-gate]`, which read like those of .gitignore."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath


class Pattern:
    """One without a `/` inside matches a name at any depth. A folder stands for all that it holds."""

    def __init__(self, text: str, folder: Path) -> None:
        self._folder = folder.resolve()
        anywhere = () if "/" in text.rstrip("/") else ("**",)
        self._parts = (*anywhere, *PurePosixPath(text.lstrip("/")).parts)

    def matches(self, file: Path) -> bool:
        relative = os.path.relpath(file.parent.resolve() / file.name, self._folder)
        return _begins(self._parts, relative.split("/"))


def _begins(pattern: Sequence[str], names: Sequence[str]) -> bool:
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_begins(pattern[1:], names[skipped:]) for skipped in range(len(names) + 1))
    return bool(names) and fnmatchcase(names[0], pattern[0]) and _begins(pattern[1:], names[1:])
