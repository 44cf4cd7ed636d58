"""Changes the values in a profile's TOML text, and leaves every other line and comment as it is.

tomlkit does the editing. But it counts the comments above a table's header as the end of the table before:
it would delete them with that table, and add that table's new keys below them. So those comments are taken
out before the edit, and are put back above their headers afterwards.
"""

import difflib
import re
from collections.abc import Iterator, MutableMapping
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, InlineTable, Item, Trivia

from gate.findings import Code
from gate.host.files import parse_toml
from gate.text import compact

_Table = MutableMapping[str, Any]

_HEADER = re.compile(r"[ \t]*\[")
_COMMENT_OR_BLANK = re.compile(r"[ \t]*(#.*)?")
_END_OF_FILE = "\n"  # stands in for a header below the last comments, and can equal no line
_LONG_ARRAY_CHARACTERS = 80


def edit_profile_text(text: str, old: _Table, new: _Table) -> str:
    """Return a profile's text, which parses as `old`, edited so that it parses as `new`.

    The text's lines must end in LF. Raise if its layout does not allow the edit.
    """
    bare_text, comments = _take_out_header_comments(text)
    # A new entity reads best under a header of its own, but a header cannot stand among dotted keys.
    for use_headers in (True, False):
        with suppress(TOMLKitError, ValueError):
            document = tomlkit.parse(bare_text)
            _update_table(document, old, new, [], use_headers)
            result = _put_back_header_comments(tomlkit.dumps(document), comments)
            if compact(_drop_empty_tables(parse_toml(result.encode()))) == compact(_drop_empty_tables(new)):
                return result
    raise Code.PROFILE_INVALID.error("the profile's layout cannot be edited in place; it is unchanged")


def inline_item(value: Any, *, nested: bool = False) -> Item:
    """Convert a JSON value to a TOML item that can follow an equals sign.

    A long array that is not `nested` gets a line for each element, so that a review shows which one changed.
    """
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: inline_item(member, nested=True) for key, member in value.items()})
        return table
    if isinstance(value, list):
        elements = [inline_item(element, nested=True) for element in value]
        if not nested and sum(len(element.as_string()) for element in elements) >= _LONG_ARRAY_CHARACTERS:
            return Array(elements, Trivia(), multiline=True)  # appending them would take quadratic time
        array = tomlkit.array()
        array.extend(elements)
        return array
    item: Item = tomlkit.item(value)
    return item


def diff_by_table(before: str, after: str) -> Iterator[str]:
    """Yield the lines of a diff of two TOML texts, each change below the header of its table.

    The tables are compared one by one, because difflib would take quadratic time on a large profile.
    """
    old = _lines_by_header(before)
    new = _lines_by_header(after)
    for header in old | new:
        if old.get(header) == new.get(header):
            continue
        if header not in new:
            yield f"-{header}"
        elif header not in old:
            yield f"+{header}"
        else:
            yield f" {header}"
        diff = difflib.unified_diff(old.get(header, []), new.get(header, []), n=1, lineterm="")
        without_file_names = list(diff)[2:]
        yield from (line for line in without_file_names if not line.startswith("@@"))


def _lines_by_header(text: str) -> dict[str, list[str]]:
    """Return the lines of each table under its header line, and those before the first header under ""."""
    bare_text, _ = _take_out_header_comments(text)
    tables: dict[str, list[str]] = {"": []}
    lines = tables[""]
    for line in _split_lines(bare_text):
        if _HEADER.match(line):
            lines = tables.setdefault(line, [])
        else:
            lines.append(line)
    return tables


def _update_table(table: _Table, old: _Table, new: _Table, path: list[str], use_headers: bool) -> None:
    """Edit a tomlkit table in place from the values `old` to the values `new`, touching only what differs.

    `path` has the keys that lead to the table. With `use_headers`, a new entity gets a `[header]` of its own
    instead of an inline table.
    """
    for key, value in new.items():
        if key not in old:
            table[key] = _new_item(value, [*path, key]) if use_headers else inline_item(value)
            continue
        if compact(value) == compact(old[key]):
            continue
        is_table = isinstance(value, dict) and isinstance(old[key], dict)
        if is_table and not isinstance(table[key], InlineTable):
            _update_table(table[key], old[key], value, [*path, key], use_headers)
        elif isinstance(table[key], Array) and "values" not in path:
            _update_names(table[key], old[key], value)
        else:
            table[key] = inline_item(value)
    for key in old.keys() - new.keys():
        del table[key]


def _new_item(value: Any, path: list[str]) -> Item:
    """Convert the value of a key that is being added to a profile, at the keys `path`, to a tomlkit item.

    Each entity under `entities` becomes a table with its own `[header]`. Any other value is written inline.
    """
    if path[-1] == "entities":
        entities = tomlkit.table(is_super_table=True)
        entities.update({urn: _new_item(entry, [*path, urn]) for urn, entry in value.items()})
        return entities
    if path[-2] != "entities":
        return inline_item(value)
    entity = tomlkit.table()
    entity.add("aspects", inline_item(value["aspects"]))
    for name in ("edges", "values"):
        for key, member in value.get(name, {}).items():
            entity.add(tomlkit.key([name, key]), inline_item(member))
    return entity


def _update_names(array: Array, old: list[str], new: list[str]) -> None:
    """Edit a tomlkit array of strings in place from `old` to `new`, keeping the comments of those that stay.

    `new` must list the strings that stay in their old order, followed by those that are added.
    """
    kept = set(new)
    for index in reversed(range(len(old))):
        if old[index] not in kept:
            del array[index]
    array.extend(new[len(array) :])


def _take_out_header_comments(text: str) -> tuple[str, dict[str, list[str]]]:
    """Remove the comments and blank lines above each `[table]` header of a TOML text, and at its end.

    Return the remaining text, and the removed lines by header.
    """
    kept: list[str] = []
    comments: dict[str, list[str]] = {}
    pending: list[str] = []
    for line in _split_lines(text):
        if _COMMENT_OR_BLANK.fullmatch(line):
            pending.append(line)
            continue
        # Headers are unique, so a line that repeats one is part of a value, such as a nested array.
        if _HEADER.match(line) and line not in comments:
            comments[line] = pending
        else:
            kept += pending
        kept.append(line)
        pending = []
    comments[_END_OF_FILE] = pending
    return "\n".join(kept) + "\n", comments


def _put_back_header_comments(text: str, comments: dict[str, list[str]]) -> str:
    """Insert the saved `comments` into a TOML text again, each above the `[table]` header that is its key.

    A header that is new gets a blank line above it.
    """
    lines = [*_split_lines(text), _END_OF_FILE]
    to_restore = _move_comments_off_removed_headers(comments, set(lines))
    result: list[str] = []
    for line in lines:
        if line in to_restore:
            while result and not result[-1]:  # tomlkit added these, since the text's own were taken out
                result.pop()
            result += to_restore.pop(line)
        elif _HEADER.match(line) and line not in comments and result and result[-1]:
            result.append("")
        result.append(line)
    return "\n".join(result[:-1]) + "\n"


def _move_comments_off_removed_headers(
    comments: dict[str, list[str]], remaining: set[str]
) -> dict[str, list[str]]:
    """Return the comment lines by TOML table header, moving those of a deleted table to the next header.

    A table is deleted if its header is not in `remaining`. Its comments are kept because only a person can
    tell whether they were about that table.
    """
    moved = {}
    orphaned: list[str] = []
    for header, lines in comments.items():
        if header in remaining:
            moved[header] = orphaned + lines
            orphaned = []
        elif any(lines):
            orphaned += lines
    return moved


def _split_lines(text: str) -> list[str]:
    """Split a text at LF only. `str.splitlines` also splits at characters that TOML allows in strings."""
    return text.removesuffix("\n").split("\n")


def _drop_empty_tables(value: Any) -> Any:
    """Return a parsed profile without its empty `entities`, `edges` and `values`, which mean nothing."""
    if not isinstance(value, dict):
        return value
    members = {key: _drop_empty_tables(member) for key, member in value.items()}
    optional = ("entities", "edges", "values")
    return {key: member for key, member in members.items() if member != {} or key not in optional}
