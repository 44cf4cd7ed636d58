"""Edit a YAML file that people also write in, keeping their layout and comments.

Whatever an edit takes out is kept at the end of its document, as a comment.
"""

import codecs
import io
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from gate.checks.contracts.documents import MASK, PLACEHOLDER
from gate.text import decode

Place = tuple[str | int, ...]

TAKEN_OUT = "Taken out by `gms-gate contracts export`, since the metadata no longer shows it:"
_DOCUMENT_MARKER = re.compile(r"(---|\.\.\.)(\s|$)")
_COMMENT = re.compile(r"(?<!\S)#.*\S")
# Anything else is quoted, so that a YAML 1.1 reader takes no `no` for false and no `1_000` for a number.
_PLAIN = re.compile(r"(?i)(?!(y|n|yes|no|on|off|true|false|null)$)[^\W\d][\w .,:()<>@/=-]*")


class Edit(NamedTuple):
    """Describe one change to a document. `replace` is like `set`, but keeps the old value as a comment."""

    action: Literal["set", "replace", "append", "remove"]  # `remove` keeps a comment too
    place: Place  # in the document as it is before any edit
    value: Any = None


def edit_value(document: Mapping[str, Any], edits: Sequence[Edit]) -> Any:
    """Return a deep copy of a parsed YAML document with the edits applied."""
    copy = json.loads(json.dumps(document))  # in which no two places share a value
    _apply_edits(copy, edits)
    return copy


def edit_file(data: bytes, edits: Mapping[int, Sequence[Edit]]) -> bytes:
    """Apply edits to the YAML documents in a file's bytes, and return the new bytes.

    `edits` is keyed by the number of the line on which a document starts. The other documents keep their
    text, and the file keeps its line ends and any byte order mark.
    """
    text = decode(data)
    first_line_end = re.search(r"\r\n?|\n", text)
    newline = first_line_end[0] if first_line_end else "\n"
    lines = re.split(r"\r\n?|\n", text.removesuffix(newline))
    for start in sorted(edits, reverse=True):
        end = next((at for at in range(start, len(lines)) if _DOCUMENT_MARKER.match(lines[at])), len(lines))
        document = "".join(f"{line}\n" for line in lines[start - 1 : end])
        lines[start - 1 : end] = _edit_document(document, edits[start]).removesuffix("\n").split("\n")
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    return bom + "".join(line + newline for line in lines).encode()


def dump_new_file(document: Mapping[str, Any]) -> bytes:
    """Return the YAML bytes of a new document."""
    return _dump(_quote_strings(document), _configure_yaml("")).encode()


def _edit_document(text: str, edits: Sequence[Edit]) -> str:
    """Return the text of one YAML document with the edits applied, and with no comment lost."""
    yaml = _configure_yaml(text)
    document = yaml.load(text.replace(PLACEHOLDER, MASK))
    removed = _apply_edits(document, [edit._replace(value=_quote_strings(edit.value)) for edit in edits])
    notes = [line for value in removed for line in _dump(value, yaml).splitlines()]
    result = _dump(document, yaml) + _comment_out([TAKEN_OUT, *notes] if notes else [])
    # ruamel.yaml drops a comment in some places, such as before an item that is taken out.
    kept = {found[at.start() :] for found in _COMMENT.findall(result) for at in re.finditer("#", found)}
    return result + "".join(f"{found}\n" for found in _COMMENT.findall(text) if found not in kept)


def _comment_out(lines: Sequence[str]) -> str:
    """Return the lines as YAML comments."""
    return "".join(f"# {line}".rstrip() + "\n" for line in lines)


def _apply_edits(document: Any, edits: Sequence[Edit]) -> list[Any]:
    """Apply edits to a parsed YAML document in place, and return the values that were removed or replaced.

    Each is wrapped as `{name: old value}`, with the `name` of the table or column that had it.
    """
    removed: list[Any] = []
    # Removals come last, and in reverse, so that no position shifts under a later edit.
    others = [edit for edit in edits if edit.action != "remove"]
    removals = [edit for edit in reversed(edits) if edit.action == "remove"]
    for action, (*route, last), value in others + removals:
        grandparent, parent, owner = _follow_route(document, route)
        if action in ("replace", "remove"):
            old = [parent[last]] if isinstance(last, int) else {last: parent[last]}
            removed.insert(0, {owner: old})
        if action in ("set", "replace"):
            parent[last] = value
        elif action == "append":
            parent.setdefault(last, []).append(value)
        else:
            del parent[last]
            # A comment before `[]` would break the file.
            if not parent and isinstance(grandparent, CommentedMap):
                grandparent.ca.items.pop(route[-1], None)
                grandparent[route[-1]] = type(parent)()
    return removed


def _follow_route(document: Any, route: Sequence[str | int]) -> tuple[Any, Any, str]:
    """Follow a list of keys and indices into a document, creating the mappings that are missing.

    Return the parent of the container that was reached, that container, and the `name` of the innermost
    mapping on the way that has one.
    """
    previous = None
    current = document
    name = "contract"
    for step in route:
        previous = current
        current = current[step] if isinstance(step, int) or step in current else current.setdefault(step, {})
        if isinstance(current, Mapping):
            name = current.get("name", name)
    return previous, current, name


def _quote_strings(value: Any) -> Any:
    """Return the value with each string that YAML could misread marked to be written in double quotes."""
    if isinstance(value, Mapping):
        return {key: _quote_strings(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_quote_strings(item) for item in value]
    is_plain = not isinstance(value, str) or _PLAIN.fullmatch(value)
    return value if is_plain else DoubleQuotedScalarString(value)


def _dump(value: Any, yaml: YAML) -> str:
    """Return a value as YAML text, with the contract's own `{ENV}` placeholders restored.

    An `{ENV}` that comes from the metadata's text is escaped, so that it is never filled in.
    """
    stream = io.StringIO()
    yaml.dump(value, stream)
    return stream.getvalue().replace(PLACEHOLDER, "\\x7BENV}").replace(MASK, PLACEHOLDER)


class _DatesAsText(VersionedResolver):
    """Resolve an unquoted date as a string, so that it is written back as it was."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """Return the tag that YAML gives a node, but the string tag in place of a timestamp's."""
        tag = super().resolve(kind, value, implicit)
        return self.DEFAULT_SCALAR_TAG if kind is ScalarNode and str(tag).endswith(":timestamp") else tag


def _configure_yaml(text: str) -> YAML:
    """Return a comment-preserving `ruamel.yaml.YAML` instance that indents as the given text does."""

    def indent_before(start: str) -> int:
        """Return the indent of the first line below a top-level key that matches `start`, or else 2."""
        nested = re.search(rf"(?m)^\w+: *(?:#.*)?\n(?: *(?:#.*)?\n)*{start}", text)
        return len(nested[1]) if nested else 2

    yaml = YAML()
    yaml.Resolver = _DatesAsText
    yaml.preserve_quotes = True
    yaml.width = 2**20  # never fold a line
    offset = indent_before("( *)- ")
    yaml.indent(mapping=indent_before(r"( +)\w"), sequence=offset + 2, offset=offset)
    return yaml
