"""Read YAML into the JSON values that the standard describes, and remember the line of each key.

ruamel.yaml parses the text into nodes, and this module builds the values. The library's own round-trip loader
cannot do that part: it sets no limit on what aliases expand to, turns an anchor that contains itself into
null, and gives dates, tagged values and keys that JSON does not have.
"""

import math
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
# YAML would read the placeholder as a mapping, so it is replaced by this mask before parsing. The mask has
# the same length, and is plain text wherever it stands: random private-use characters that no file holds.
MASK = "".join(chr(0xE000 + secrets.randbelow(0x1900)) for _ in PLACEHOLDER)

_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = {f"{_TAG}{name}" for name in ("str", "timestamp", "value", "merge")}  # JSON has no dates
_VALUE_TAGS = {f"{_TAG}{name}" for name in ("int", "float", "bool", "null")}


class MalformedYaml(Exception):
    """Signal that a file is not YAML, or holds something that JSON cannot, on this line if one is known."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Section(dict[str, Any]):
    """Hold a YAML mapping together with the line on which it starts and the line of each key."""

    def __init__(self, line: int) -> None:
        super().__init__()
        self.line = line
        self.lines: dict[str, int] = {}

    def line_of(self, key: str) -> int:
        """Return the line of a key, or the mapping's own line if it lacks the key."""
        return self.lines.get(key, self.line)


def read_documents(text: str, env: str) -> list[Any]:
    """Return the value of each YAML document in the text, with `env` in place of each `{ENV}`.

    An empty document gives None.
    """
    room = MAX_BYTES - len(text.encode())
    if room < 0:
        raise MalformedYaml(f"the file is larger than the limit of {MAX_BYTES:,} bytes")
    yaml = YAML(typ="safe", pure=True)
    with _translate_yaml_errors(text):
        nodes = list(yaml.compose_all(text.replace(PLACEHOLDER, MASK)))
        builder = _ValueBuilder(yaml, env, room)
        return [builder.build(node, 0) for node in nodes]


@contextmanager
def _translate_yaml_errors(text: str) -> Iterator[None]:
    """Turn the parser's errors into `MalformedYaml`, with the parser's own message and the line."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as for an anchor's name used twice, which YAML permits
            yield
    except RecursionError:
        raise MalformedYaml(f"values nest more than {MAX_DEPTH} deep") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise MalformedYaml(f"YAML does not allow the character U+{error.character:04X}", line) from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(part for part in (error.context, error.problem) if part)
        raise MalformedYaml(f"the file is not YAML: {problem}", mark and mark.line + 1) from None
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:  # a directive or an escape
        raise MalformedYaml(f"the file is not YAML: {shorten(str(error), 200)}") from None


class _ValueBuilder:
    """Build JSON values from YAML nodes, within the limits on depth and size.

    An anchored value is built once, and each alias of it is charged against `room`, the bytes still allowed.
    """

    def __init__(self, yaml: YAML, env: str, room: int) -> None:
        self._yaml = yaml
        self._env = env
        self._room = room
        # Each anchored node's value, expanded size and height; None while it is still being built.
        self._anchored: dict[Node, tuple[Any, int, int] | None] = {}
        self._deepest = 0  # the greatest depth reached in the innermost anchor being built

    def build(self, node: Node, depth: int) -> Any:
        """Convert a YAML node to a Python value. An anchored node is built once for all its aliases."""
        if node in self._anchored:
            return self._expand_alias(node, depth)
        if node.anchor is None:
            return self._build_by_tag(node, depth)
        self._anchored[node] = None
        room_before = self._room
        deepest_before = self._deepest
        self._deepest = depth
        value = self._build_by_tag(node, depth)
        size = node.end_mark.index - node.start_mark.index + room_before - self._room
        self._anchored[node] = value, size, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _expand_alias(self, node: Node, depth: int) -> Any:
        """Return the Python value that was already built for the anchor to which a YAML alias refers.

        Raise `MalformedYaml` if the anchor contains itself, or if expanding it makes the file too large or
        too deeply nested.
        """
        built = self._anchored[node]
        if built is None:
            raise MalformedYaml(f"the anchor `{node.anchor}` contains itself", _line(node))
        value, size, height = built
        self._room -= size
        if self._room < 0:
            raise MalformedYaml(f"its aliases expand past the limit of {MAX_BYTES:,} bytes", _line(node))
        self._check_depth(depth + height, node)
        return value

    def _check_depth(self, depth: int, node: Node) -> None:
        """Track the deepest YAML nesting so far, and raise `MalformedYaml` if `depth` exceeds `MAX_DEPTH`."""
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise MalformedYaml(f"values nest more than {MAX_DEPTH} deep", _line(node))

    def _build_by_tag(self, node: Node, depth: int) -> Any:
        """Build a mapping, a list or a scalar according to the node's tag, and refuse any other tag."""
        self._check_depth(depth, node)
        if isinstance(node, MappingNode) and node.tag == f"{_TAG}map":
            return self._build_section(node, depth + 1)
        if isinstance(node, SequenceNode) and node.tag == f"{_TAG}seq":
            return [self.build(item, depth + 1) for item in node.value]
        if isinstance(node, ScalarNode) and node.tag in _TEXT_TAGS:
            return node.value.replace(MASK, self._env)
        if isinstance(node, ScalarNode) and node.tag in _VALUE_TAGS:
            return self._build_scalar(node)
        raise MalformedYaml(f"the tag `{str(node.tag).replace(_TAG, '!!')}` has no place here", _line(node))

    def _build_scalar(self, node: ScalarNode) -> object:
        """Build a number, a boolean or null, and refuse one that JSON cannot hold, such as `.nan`."""
        try:
            value = self._yaml.constructor.construct_object(node)
            if value is None or math.isfinite(value):
                return value
        except (ValueError, LookupError, OverflowError):
            pass
        raise MalformedYaml(f"`{shorten(node.value, 40)}` is no value that JSON can hold", _line(node))

    def _build_section(self, node: MappingNode, depth: int) -> Section:
        """Build a mapping, refusing a repeated key. Keys merged in with `<<` yield to the mapping's own."""
        section = Section(_line(node))
        merged = []
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise MalformedYaml("a key must be text; quote a value that starts with `{`", _line(key))
            if key.tag == f"{_TAG}merge":
                built = self.build(value, depth)
                merged += built if isinstance(built, list) else [built]
                continue
            name = key.value.replace(MASK, PLACEHOLDER)
            if name in section:
                message = f"the key `{shorten(name, 80)}` is already on line {section.lines[name]}"
                raise MalformedYaml(message, _line(key))
            section[name] = self.build(value, depth)
            section.lines[name] = _line(key)
        for other in merged:
            if not isinstance(other, Section):
                raise MalformedYaml("`<<` merges only mappings", section.line)
            for name, item in other.items():
                section.setdefault(name, item)
                section.lines.setdefault(name, other.lines[name])
        return section


def _line(node: Node) -> int:
    """Return the line on which a node starts, counted from 1."""
    return int(node.start_mark.line) + 1
