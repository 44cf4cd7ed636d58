"""Makes a TOML text say something else, and leaves every other line and comment as it is."""

import difflib
import re
from collections.abc import Iterator, MutableMapping
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, InlineTable

from gate.findings import Code
from gate.generation.draft import toml_value
from gate.host.files import parse_toml
from gate.text import compact

Table = MutableMapping[str, Any]

# To tomlkit the lines above a header end the table before it: they would go with that table, and its new keys
# would come after them. So they are set aside during the edit, under a numbered comment on their header.
_MARK = " #\ue000{}"
_HEADER = re.compile(r"[ \t]*\[")
_NO_VALUE = re.compile(r"[ \t]*(#.*)?")
_MARKED = re.compile(r"(.*) #\ue000(\d+)")


def edited(text: str, old: Table, new: Table) -> str:
    """`old` is what the text says now. Its lines end in LF."""
    marked, aside = _set_aside(text)
    # A new entity reads best under a header of its own, which cannot stand among dotted keys.
    for headers in (True, False):
        with suppress(TOMLKitError, ValueError):
            document = tomlkit.parse(marked)
            _change(document, old, new, [], headers)
            result = _put_back(tomlkit.dumps(document), aside)
            if compact(_pruned(parse_toml(result.encode()))) == compact(_pruned(new)):
                return result
    raise Code.PROFILE_INVALID.error("the profile's layout cannot be edited in place; it is unchanged")


def changed_lines(before: str, after: str) -> Iterator[str]:
    """A diff, table by table: over a whole large profile, difflib would take quadratic time."""
    old, new = _tables(before), _tables(after)
    for header in old | new:
        if old.get(header) == new.get(header):
            continue
        sign = "-" if header not in new else "+" if header not in old else " "
        yield sign + header
        lines = difflib.unified_diff(old.get(header, []), new.get(header, []), n=1, lineterm="")
        yield from (line for line in list(lines)[2:] if not line.startswith("@@"))


def _tables(text: str) -> dict[str, list[str]]:
    tables: dict[str, list[str]] = {"": []}
    lines = tables[""]
    for line in _set_aside(text)[0].split("\n")[:-1]:
        if marked := _MARKED.fullmatch(line):
            lines = tables.setdefault(marked[1], [])
        else:
            lines.append(line)
    return tables


def _change(table: Table, old: Table, new: Table, path: list[str], headers: bool) -> None:
    for key, value in new.items():
        if key not in old:
            table[key] = _new_item(value, [*path, key]) if headers else _inline(value)
        elif compact(value) == compact(old[key]):
            continue
        elif (
            isinstance(value, dict) and isinstance(old[key], dict) and not isinstance(table[key], InlineTable)
        ):
            _change(table[key], old[key], value, [*path, key], headers)
        elif isinstance(table[key], Array) and "values" not in path:
            _change_names(table[key], old[key], value)
        else:
            table[key] = _inline(value)
    for key in old.keys() - new.keys():
        del table[key]


def _new_item(value: Any, path: list[str]) -> Any:
    if path[-1] == "entities":
        entities = tomlkit.table(is_super_table=True)
        entities.update({urn: _new_item(entry, [*path, urn]) for urn, entry in value.items()})
        return entities
    if path[-2] != "entities":
        return _inline(value)
    entity = tomlkit.table().add("aspects", _inline(value["aspects"]))
    for name in ("edges", "values"):
        for key, item in value.get(name, {}).items():
            entity.add(tomlkit.key([name, key]), _inline(item))
    return entity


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
