"""Edits a YAML file that people also write in. What an edit takes out is kept, as a comment."""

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
_MARKER = re.compile(r"(---|\.\.\.)(\s|$)")
_COMMENT = re.compile(r"(?<!\S)#.*\S")
# Anything else is quoted, so that a YAML 1.1 reader takes no `no` for false and no `1_000` for a number.
_PLAIN = re.compile(r"(?i)(?!(y|n|yes|no|on|off|true|false|null)$)[^\W\d][\w .,:()<>@/=-]*")


class Edit(NamedTuple):
    action: Literal["set", "replace", "append", "remove"]  # what is replaced or removed is kept
    place: Place  # in the document as it is before any edit
    value: Any = None


def edited_value(document: Mapping[str, Any], edits: Sequence[Edit]) -> Any:
    """What the edits are meant to make of the document."""
    copy = json.loads(json.dumps(document))  # in which no two places share a value
    _apply(copy, edits)
    return copy


def edited_file(data: bytes, edits: Mapping[int, Sequence[Edit]]) -> bytes:
    """Takes the edits by the first line of their document. The other documents keep their text."""
    text = decode(data)
    newline = match[0] if (match := re.search(r"\r\n?|\n", text)) else "\n"
    lines = re.split(r"\r\n?|\n", text.removesuffix(newline))
    for line in sorted(edits, reverse=True):
        end = next((at for at in range(line, len(lines)) if _MARKER.match(lines[at])), len(lines))
        document = "".join(f"{each}\n" for each in lines[line - 1 : end])
        lines[line - 1 : end] = _edited_document(document, edits[line]).removesuffix("\n").split("\n")
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    return bom + "".join(each + newline for each in lines).encode()


def new_file(document: Mapping[str, Any]) -> bytes:
    return _dumped(_quoted(document), _yaml("")).encode()


def _edited_document(text: str, edits: Sequence[Edit]) -> str:
    yaml = _yaml(text)
    document = yaml.load(text.replace(PLACEHOLDER, MASK))
    removed = _apply(document, [edit._replace(value=_quoted(edit.value)) for edit in edits])
    notes = [line for value in removed for line in _dumped(value, yaml).splitlines()]
    result = _dumped(document, yaml) + _commented([TAKEN_OUT, *notes] if notes else [])
    # ruamel.yaml drops a comment in some places, such as before an item that is taken out.
    kept = {found[at.start() :] for found in _COMMENT.findall(result) for at in re.finditer("#", found)}
    return result + "".join(f"{found}\n" for found in _COMMENT.findall(text) if found not in kept)


def _commented(lines: Sequence[str]) -> str:
    return "".join(f"# {line}".rstrip() + "\n" for line in lines)


def _apply(document: Any, edits: Sequence[Edit]) -> list[Any]:
    """Returns what it took out, each under the name of what held it."""
    removed: list[Any] = []
    removals = [edit for edit in reversed(edits) if edit.action == "remove"]  # so that no position shifts
    for action, (*route, last), value in [*(edit for edit in edits if edit.action != "remove"), *removals]:
        holder, parent, owner = None, document, "contract"
        for step in route:
            holder = parent
            parent = parent[step] if isinstance(step, int) or step in parent else parent.setdefault(step, {})
            owner = parent.get("name", owner) if isinstance(parent, Mapping) else owner
        if action in ("replace", "remove"):
            removed.insert(0, {owner: [parent[last]] if isinstance(last, int) else {last: parent[last]}})
        if action in ("set", "replace"):
            parent[last] = value
        elif action == "append":
            parent.setdefault(last, []).append(value)
        else:
            del parent[last]
            if not parent and isinstance(holder, CommentedMap):  # a comment before `[]` would break the file
                holder.ca.items.pop(route[-1], None)
                holder[route[-1]] = type(parent)()
    return removed


def _quoted(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _quoted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_quoted(item) for item in value]
    is_plain = not isinstance(value, str) or _PLAIN.fullmatch(value)
    return value if is_plain else DoubleQuotedScalarString(value)


def _dumped(value: Any, yaml: YAML) -> str:
    """The placeholder in metadata's own text is escaped, which keeps it from being filled in."""
    yaml.dump(value, stream := io.StringIO())
    return stream.getvalue().replace(PLACEHOLDER, "\\x7BENV}").replace(MASK, PLACEHOLDER)


class _DatesAsText(VersionedResolver):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        return self.DEFAULT_SCALAR_TAG if kind is ScalarNode and str(tag).endswith(":timestamp") else tag


def _yaml(text: str) -> YAML:
    """Writes in the text's own indentation."""

    def indent_before(start: str) -> int:
        nested = re.search(rf"(?m)^\w+: *(?:#.*)?\n(?: *(?:#.*)?\n)*{start}", text)
        return len(nested[1]) if nested else 2

    yaml = YAML()
    yaml.Resolver, yaml.preserve_quotes, yaml.width = _DatesAsText, True, 2**20
    offset = indent_before("( *)- ")
    yaml.indent(mapping=indent_before(r"( +)\w"), sequence=offset + 2, offset=offset)
    return yaml
