"""What to check and how to judge it: the flags, over `[tool.gms-gate]` in pyproject.toml."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gate.checks.lint.misplaced import misnamed_table, refuse_settings_in_other_files
from gate.checks.lint.patterns import Pattern
from gate.findings import Code, GateError, SeverityPolicy, waivable_code
from gate.host.files import read_file
from gate.text import did_you_mean

_MAX_BYTES = 2**22
_PART_OF_THE_NAME = re.compile(rb"gms|gate", re.IGNORECASE)
_NAME_AS_KEY = re.compile(
    rb"gms[-_. ]?gate[\"']?[ \t]*(?:[].]|=(?!=))", re.IGNORECASE
)  # not as a requirement


@dataclass(frozen=True)
class Settings:
    paths: Sequence[Path] = ()
    exclude: Sequence[Pattern] = ()
    preload: Sequence[Path] = ()
    previous: Path | None = None
    variant: str | None = None  # of the bundle that `previous` is
    edits: Sequence[Path] = ()
    together: bool = False
    datahub: str | None = None
    policy: SeverityPolicy = field(default_factory=SeverityPolicy)
    baseline: Path | None = None
    update_baseline: bool = False
    file: Path | None = None  # the pyproject.toml that has the table
    keys: Sequence[str] = ()  # that the table sets


def configured(start: Path | None = None) -> Settings:
    """Read the nearest pyproject.toml that has the table, in the folder `start` or above it.

    Without `start` it begins in the working directory, and the paths in the result are relative to that.
    """
    for folder in _folders_upward(start):
        file = folder / "pyproject.toml"
        refuse_settings_in_other_files(folder, _READERS)
        try:
            if file.is_file() and (table := _table(file)) is not None:
                values = dict(_setting(key, value, folder) for key, value in table.items())
                per_file = [(files.matches, codes) for files, codes in values.pop("per_file_allow", ())]
                policy = SeverityPolicy(
                    frozenset(values.pop("allow", ())), values.pop("strict", False), per_file
                )
                return Settings(file=file, keys=tuple(table), policy=policy, **values)
        except ValueError as error:
            raise Code.CONFIG_INVALID.error(str(error), file=str(file)) from None
    return Settings()


def _folders_upward(start: Path | None) -> list[Path]:
    if start is None:
        return [Path(*[".."] * levels) for levels in range(len(Path.cwd().parts))]
    folder = start.resolve()
    return [folder, *folder.parents]


def _table(file: Path) -> dict[str, Any] | None:
    data = read_file(file, _MAX_BYTES, Code.CONFIG_INVALID)
    text = data.replace(b"\0", b"")  # UTF-16 is to be reported, not passed over
    if not _PART_OF_THE_NAME.search(text):
        return None
    from gate.host.files import parse_toml

    try:
        document = parse_toml(data)
    except ValueError:
        if _NAME_AS_KEY.search(text):
            raise
        return None  # someone else's file is not ours to find fault with
    if wrong := misnamed_table(document, _READERS):
        raise ValueError(f"`[{wrong}]` is not read; the table is named `[tool.gms-gate]`, with a hyphen")
    tools = document.get("tool")
    table = tools.get("gms-gate") if isinstance(tools, dict) else None
    if not isinstance(table, dict | None):
        raise ValueError("`tool.gms-gate` must be one table, written `[tool.gms-gate]`")
    return table


def _setting(key: str, value: Any, folder: Path) -> tuple[str, Any]:
    if key not in _READERS:
        raise ValueError(f"`[tool.gms-gate]` has no key `{key}`{did_you_mean(key, _READERS)}")
    try:
        return key.replace("-", "_"), _READERS[key](value, folder)
    except (ValueError, GateError) as error:
        raise ValueError(f"`{key}`: {error}") from None


def _switch(value: Any, _folder: Path) -> bool:
    if not isinstance(value, bool):
        raise ValueError("it must be `true` or `false`, without quotes")
    return value


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("it must be a string in quotes, and not an empty one")
    if re.search(r"[\\\x00-\x1f]", value):
        raise ValueError(f"{value!r} has a backslash; write paths with `/`")
    return value


def _texts(value: Any) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError('it must be a list of strings, such as ["a", "b"]')
    return list(map(_text, value))


def _paths(value: Any, folder: Path) -> list[Path]:
    return [folder / text for text in _texts(value)]


def _codes(value: Any, _folder: Path) -> list[Code]:
    return list(map(waivable_code, _texts(value)))


def _allowances(value: Any, folder: Path) -> list[tuple[Pattern, list[Code]]]:
    if not isinstance(value, dict):
        raise ValueError('it must be a table, such as { "old/*.json" = ["overwritten"] }')
    return [(Pattern(_text(files), folder), _codes(codes, folder)) for files, codes in value.items()]


_READERS: dict[str, Callable[[Any, Path], Any]] = {
    "paths": _paths,
    "exclude": lambda value, folder: [Pattern(text, folder) for text in _texts(value)],
    "preload": _paths,
    "together": _switch,
    "datahub": lambda value, _: _text(value),
    "strict": _switch,
    "allow": _codes,
    "per-file-allow": _allowances,
    "baseline": lambda value, folder: folder / _text(value),
}
