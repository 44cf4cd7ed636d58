"""Makes a TOML text say something else, and leaves every other line and comment as it is."""

import re
from collections.abc import MutableMapping
from typing import Any

import tomlkit
from tomlkit.items import Array, InlineTable

from gate._codes import Code
from gate._formats.toml import parse_toml
from gate._producer.draft import toml_value
from gate._text import compact

# To tomlkit the lines above a header end the table before it: they would go with that table, and its new keys
# would come after them. So they are set aside during the edit, under a numbered comment on their header.
_MARK = " #\ue000{}"
_HEADER = re.compile(r"[ \t]*\[")
_NO_VALUE = re.compile(r"[ \t]*(#.*)?")
_MARKED = re.compile(r"(.*) #\ue000(\d+)")


def edited(text: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    """`old` is what the text says now. Its lines end in LF."""
    marked, aside = _set_aside(text)
    document = tomlkit.parse(marked)
    _change(document, old, new, [])
    result = _put_back(tomlkit.dumps(document), aside)
    if compact(_pruned(parse_toml(result.encode()))) != compact(_pruned(new)):
        raise Code.PROFILE_INVALID.error("the profile's layout cannot be edited in place; it is unchanged")
    return result


def _change(
    table: MutableMapping[str, Any], old: dict[str, Any], new: dict[str, Any], path: list[str]
) -> None:
    for key, value in new.items():
        if key not in old:
            _add(table, key, value, path)
        elif compact(value) == compact(old[key]):
            continue
        elif isinstance(value, dict) and isinstance(old[key], dict):
            _change(table[key], old[key], value, [*path, key])
        elif isinstance(table[key], Array) and "values" not in path:
            _change_names(table[key], old[key], value)
        else:
            table[key] = _inline(value)
    for key in old.keys() - new.keys():
        del table[key]


def _add(table: MutableMapping[str, Any], key: str, value: Any, path: list[str]) -> None:
    if isinstance(table, InlineTable) or "entities" not in (key, *path[-1:]):
        table[key] = _inline(value)
    elif key == "entities":
        table[key] = tomlkit.table(is_super_table=True)
        _change(table[key], {}, value, [*path, key])
    else:
        entity = tomlkit.table()
        entity["aspects"] = _inline(value["aspects"])
        for name in ("edges", "values"):
            for inner, item in value.get(name, {}).items():
                entity.add(tomlkit.key([name, inner]), _inline(item))
        table[key] = entity


def _change_names(array: Array, old: list[str], new: list[str]) -> None:
    """Element by element, since each may have a comment. The new ones come last."""
    kept = set(new)
    for index in reversed(range(len(old))):
        if old[index] not in kept:
            del array[index]
    array.extend(new[len(array) :])


def _inline(value: Any) -> Any:
    return tomlkit.value(toml_value(value))


def _set_aside(text: str) -> tuple[str, list[list[str]]]:
    lines: list[str] = []
    aside: list[list[str]] = []
    pending: list[str] = []
    for line in text.removesuffix("\n").split("\n"):
        if _NO_VALUE.fullmatch(line):
            pending.append(line)
            continue
        if _HEADER.match(line):
            lines.append(line + _MARK.format(len(aside)))
            aside.append(pending)
        else:
            lines += [*pending, line]
        pending = []
    return "\n".join(lines) + "\n", [*aside, pending]


def _put_back(text: str, aside: list[list[str]]) -> str:
    """The comments above a table that is gone stay too: only a person can tell what they were about."""
    lines: list[str] = []
    done = 0

    def restore(number: int) -> None:
        nonlocal done
        while lines and not lines[-1]:  # tomlkit's, since the text's own are aside
            lines.pop()
        lines.extend(line for gone in aside[done:number] if any(gone) for line in gone)
        lines.extend(aside[number])
        done = max(done, number + 1)

    for line in text.removesuffix("\n").split("\n"):
        if marked := _MARKED.fullmatch(line):
            restore(int(marked[2]))
        elif _HEADER.match(line) and lines and lines[-1]:
            lines.append("")
        lines.append(marked[1] if marked else line)
    restore(len(aside) - 1)
    return "\n".join(lines) + "\n"


def _pruned(value: Any) -> Any:
    """An empty table of entities or edges says what none does."""
    if not isinstance(value, dict):
        return value
    pruned = {key: _pruned(item) for key, item in value.items()}
    return {
        key: item for key, item in pruned.items() if item != {} or key not in ("entities", "edges", "values")
    }
