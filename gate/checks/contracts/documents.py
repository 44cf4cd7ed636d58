"""Reads YAML as the JSON values that the standard describes, each with its line."""

import math
import re
import secrets
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from gate.text import shorten

MAX_BYTES = 2_000_000
MAX_DEPTH = 100

PLACEHOLDER = "{ENV}"
# To YAML the placeholder is a mapping. It is parsed under a mask that is plain text wherever it stands:
# as many private-use characters, drawn by chance so that no file holds them.
MASK = "".join(chr(0xE000 + secrets.randbelow(0x1900)) for _ in PLACEHOLDER)

_STRAY_SPACE = re.compile(r"(?m)(?:^ *-?|:)[\xa0\u2000-\u200b\u202f\u3000]")  # as pasted from a web page
_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = {f"{_TAG}{name}" for name in ("str", "timestamp", "value", "merge")}  # JSON has no dates
_VALUE_TAGS = {f"{_TAG}{name}" for name in ("int", "float", "bool", "null")}


class Malformed(Exception):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Section(dict[str, Any]):
    """A mapping that knows where it and each of its keys stand."""

    def __init__(self, line: int) -> None:
        super().__init__()
        self.line = line
        self.lines: dict[str, int] = {}

    def line_of(self, key: str) -> int:
        return self.lines.get(key, self.line)


def read_documents(text: str, env: str) -> list[Any]:
    """Each document of the text; an empty one is None."""
    if (room := MAX_BYTES - len(text.encode())) < 0:
        raise Malformed(f"the file is larger than the limit of {MAX_BYTES:,} bytes")
    yaml = YAML(typ="safe", pure=True)
    with _in_plain_words(text):
        nodes = list(yaml.compose_all(text.replace(PLACEHOLDER, MASK)))
        builder = _Builder(yaml, env, room)
        return [builder.build(node, 0) for node in nodes]


@contextmanager
def _in_plain_words(text: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as for an anchor's name used twice, which YAML permits
            yield
    except RecursionError:
        raise Malformed(f"values nest more than {MAX_DEPTH} deep") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Malformed(f"YAML does not allow the character U+{error.character:04X}", line) from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(part for part in (error.context, error.problem) if part)
        if "character '\\t'" in problem:
            problem = "it has a tab where YAML takes only spaces"
        elif "character '`'" in problem:
            problem = "it has a backtick outside quotes, as a Markdown fence does"
        elif stray := _STRAY_SPACE.search(text):
            line = text.count("\n", 0, stray.start()) + 1
            problem += f"; line {line} has the unusual space U+{ord(stray[0][-1]):04X}"
        raise Malformed(f"the file is not YAML: {problem}", mark and mark.line + 1) from None
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:  # a directive or an escape
        raise Malformed(f"the file is not YAML: {shorten(str(error), 200)}") from None


class _Builder:
    """Builds an aliased value once, and charges each further use of it against the size limit."""

    def __init__(self, yaml: YAML, env: str, room: int) -> None:
        self._yaml, self._env, self._room = yaml, env, room
        self._anchored: dict[Node, tuple[Any, int, int] | None] = {}  # value, size and height
        self._deepest = 0

    def build(self, node: Node, depth: int) -> Any:
        if node in self._anchored:
            return self._again(node, depth)
        if node.anchor is None:
            return self._value(node, depth)
        self._anchored[node] = None
        room, deepest, self._deepest = self._room, self._deepest, depth
        value = self._value(node, depth)
        size = node.end_mark.index - node.start_mark.index + room - self._room
        self._anchored[node] = value, size, self._deepest - depth
        self._deepest = max(self._deepest, deepest)
        return value

    def _again(self, node: Node, depth: int) -> Any:
        if (built := self._anchored[node]) is None:
            raise Malformed(f"the anchor `{node.anchor}` contains itself", _line(node))
        value, size, height = built
        self._room -= size
        if self._room < 0:
            raise Malformed(f"its aliases expand past the limit of {MAX_BYTES:,} bytes", _line(node))
        self._reach(depth + height, node)
        return value

    def _reach(self, depth: int, node: Node) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise Malformed(f"values nest more than {MAX_DEPTH} deep", _line(node))

    def _value(self, node: Node, depth: int) -> Any:
        self._reach(depth, node)
        if isinstance(node, MappingNode) and node.tag == f"{_TAG}map":
            return self._section(node, depth + 1)
        if isinstance(node, SequenceNode) and node.tag == f"{_TAG}seq":
            return [self.build(item, depth + 1) for item in node.value]
        if isinstance(node, ScalarNode) and node.tag in _TEXT_TAGS:
            return node.value.replace(MASK, self._env)
        if isinstance(node, ScalarNode) and node.tag in _VALUE_TAGS:
            return self._scalar(node)
        raise Malformed(f"the tag `{str(node.tag).replace(_TAG, '!!')}` has no place here", _line(node))

    def _scalar(self, node: ScalarNode) -> object:
        try:
            value = self._yaml.constructor.construct_object(node)
            if value is None or math.isfinite(value):
                return value
        except (ValueError, LookupError, OverflowError):
            pass
        raise Malformed(f"`{shorten(node.value, 40)}` is no value that JSON can hold", _line(node))

    def _section(self, node: MappingNode, depth: int) -> Section:
        section, merged = Section(_line(node)), []
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise Malformed("a key must be text; quote a value that starts with `{`", _line(key))
            if key.tag == f"{_TAG}merge":
                built = self.build(value, depth)
                merged += built if isinstance(built, list) else [built]
                continue
            name = key.value.replace(MASK, PLACEHOLDER)
            if name in section:
                message = f"the key `{shorten(name, 80)}` is already on line {section.lines[name]}"
                raise Malformed(message, _line(key))
            section[name], section.lines[name] = self.build(value, depth), _line(key)
        for other in merged:
            if not isinstance(other, Section):
                raise Malformed("`<<` merges only mappings", section.line)
            for name in (name for name in other if name not in section):
                section[name], section.lines[name] = other[name], other.lines[name]
        return section


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1
