"""Reads the project's settings: the table `[tool.gms-gate]` in pyproject.toml.

Each entry point reads them once, adds its flags, and hands each part of the gate only the values it uses.
The values are checked by hand, because importing jsonschema would slow the start of every `check`.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gate.checks.lint.input_files import Pattern
from gate.checks.lint.misplaced import find_misnamed_table, refuse_settings_in_other_files
from gate.finding_policy import SeverityPolicy
from gate.findings import Code, GateError, waivable_code
from gate.host.files import read_file
from gate.text import did_you_mean

_MAX_BYTES = 2**22
_PART_OF_THE_NAME = re.compile(rb"gms|gate", re.IGNORECASE)
# The gate's name as a table or a key, and not as a requirement such as `gms-gate==1.0`.
_NAME_AS_KEY = re.compile(rb"gms[-_. ]?gate[\"']?[ \t]*(?:[].]|=(?!=))", re.IGNORECASE)


@dataclass(frozen=True)
class ProjectSettings:
    """The values of `[tool.gms-gate]`. The defaults stand for a project without it, and for `--isolated`."""

    paths: Sequence[Path] = ()
    exclude: Sequence[Pattern] = ()
    preload: Sequence[Path] = ()
    together: bool = False
    datahub: str | None = None
    gms: str = "stand-in"  # the server behind the pytest fixture
    lock: Path | None = None
    upstream_compose: Path | None = None
    baseline: Path | None = None
    policy: SeverityPolicy = field(default_factory=SeverityPolicy)  # `allow`, `per-file-allow` and `strict`
    file: Path | None = None  # the pyproject.toml that has the table
    keys: Sequence[str] = ()  # the keys that the table sets


def read_project_settings(start: Path | None = None) -> ProjectSettings:
    """Return the `[tool.gms-gate]` settings of the nearest pyproject.toml that has them, or the defaults.

    The search goes upwards from the folder `start`. Without `start` it begins in the working directory, and
    the paths in the result are relative to that.
    """
    for folder in _folders_upward(start):
        file = folder / "pyproject.toml"
        refuse_settings_in_other_files(folder, _READERS)
        try:
            table = _read_table(file) if file.is_file() else None
            if table is not None:
                return _parse_settings(table, file)
        except ValueError as error:
            raise Code.CONFIG_INVALID.error(str(error), file=str(file)) from None
    return ProjectSettings()


def _folders_upward(start: Path | None) -> list[Path]:
    """Return `start` and each folder above it. For None, return `.`, `..`, `../..` and so on."""
    if start is None:
        return [Path(*[".."] * levels) for levels in range(len(Path.cwd().parts))]
    folder = start.resolve()
    return [folder, *folder.parents]


def _read_table(file: Path) -> dict[str, Any] | None:
    """Return `[tool.gms-gate]` of a pyproject.toml, or None. Raise ValueError if it is broken or misnamed."""
    data = read_file(file, _MAX_BYTES, Code.CONFIG_INVALID)
    searchable = data.replace(b"\0", b"")  # settings in a UTF-16 file must be reported, not overlooked
    if not _PART_OF_THE_NAME.search(searchable):
        return None
    from gate.host.files import parse_toml  # only a file that mentions the gate pays for it

    try:
        document = parse_toml(data)
    except ValueError:
        if _NAME_AS_KEY.search(searchable):
            raise
        return None  # a broken file without settings for the gate is not the gate's concern
    if misnamed := find_misnamed_table(document, _READERS):
        raise ValueError(f"`[{misnamed}]` is not read; the table is named `[tool.gms-gate]`, with a hyphen")
    tools = document.get("tool")
    table = tools.get("gms-gate") if isinstance(tools, dict) else None
    if not isinstance(table, dict | None):
        raise ValueError("`tool.gms-gate` must be one table, written `[tool.gms-gate]`")
    return table


def _parse_settings(table: dict[str, Any], file: Path) -> ProjectSettings:
    """Check and convert each value of the table. Raise ValueError for an unknown key or a wrong value."""
    values = {}
    for key, value in table.items():
        if key not in _READERS:
            raise ValueError(f"`[tool.gms-gate]` has no key `{key}`{did_you_mean(key, _READERS)}")
        try:
            values[key] = _READERS[key](value, file.parent)
        except (ValueError, GateError) as error:
            raise ValueError(f"`{key}`: {error}") from None
    policy = SeverityPolicy(
        allow=frozenset(values.pop("allow", ())),
        strict=values.pop("strict", False),
        per_file_allow=values.pop("per-file-allow", ()),
    )
    values["upstream_compose"] = values.pop("upstream-compose", None)
    return ProjectSettings(**values, policy=policy, file=file, keys=tuple(table))


def _require_boolean(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("it must be `true` or `false`, without quotes")
    return value


def _require_string(value: Any) -> str:
    """Return the value if it is a string that is not empty and has no backslash or control character."""
    if not isinstance(value, str) or not value:
        raise ValueError("it must be a string in quotes, and not an empty one")
    if re.search(r"[\\\x00-\x1f]", value):
        raise ValueError(f"{value!r} has a backslash; write paths with `/`")
    return value


def _require_strings(value: Any) -> list[str]:
    """Return the value if it is a list of strings, each of which `_require_string` accepts."""
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError('it must be a list of strings, such as ["a", "b"]')
    return [_require_string(item) for item in value]


def _parse_path(value: Any, folder: Path) -> Path:
    """Turn a string into a path, starting from the folder of pyproject.toml."""
    return folder / _require_string(value)


def _parse_server(value: Any, _folder: Path) -> str:
    """Return the value if it names a server for the pytest fixture."""
    if value not in ("real", "stand-in"):
        raise ValueError('it must be "real" or "stand-in"')
    return str(value)


def _parse_paths(value: Any, folder: Path) -> list[Path]:
    """Turn a list of strings into paths, starting from the folder of pyproject.toml."""
    return [folder / text for text in _require_strings(value)]


def _parse_codes(value: Any) -> list[Code]:
    """Turn a list of strings into finding codes, and raise for any that `--allow` would not accept."""
    return [waivable_code(name) for name in _require_strings(value)]


def _parse_per_file_allow(value: Any, folder: Path) -> list[tuple[Callable[[Path], bool], list[Code]]]:
    """Parse the `per-file-allow` table into pairs of a path test and the finding codes allowed there."""
    if not isinstance(value, dict):
        raise ValueError('it must be a table, such as { "old/*.json" = ["overwritten"] }')
    return [
        (Pattern(_require_string(pattern), folder).matches, _parse_codes(codes))
        for pattern, codes in value.items()
    ]


# Every key of the table. Its reader gets the value and the folder of pyproject.toml.
_READERS: dict[str, Callable[[Any, Path], Any]] = {
    "paths": _parse_paths,
    "exclude": lambda value, folder: [Pattern(text, folder) for text in _require_strings(value)],
    "preload": _parse_paths,
    "together": lambda value, _: _require_boolean(value),
    "datahub": lambda value, _: _require_string(value),
    "strict": lambda value, _: _require_boolean(value),
    "allow": lambda value, _: _parse_codes(value),
    "per-file-allow": _parse_per_file_allow,
    "baseline": _parse_path,
    "gms": _parse_server,
    "lock": _parse_path,
    "upstream-compose": _parse_path,
}
