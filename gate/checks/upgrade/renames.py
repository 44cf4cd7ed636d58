"""Pairs entities that are no longer emitted with new ones that look like them, in linear time."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from gate.model.schema.urns import PREFIX, entity_type, parts, unescape
from gate.text import value_sha256

Lookup = Callable[[str, str], Any]  # an aspect's value by URN and name; empty if there is none
Words = tuple[str, ...]

_WORD = re.compile(r"[^\W\d_]+|\d+")
_LONGEST_AFFIX = 6  # in words
_MOST_WORDS = 40  # nothing is cut from the middle of a longer name
_PLACE_PROPERTIES = ("env", "instance", "platform_instance")


class Rename(NamedTuple):
    new: str
    how: str  # what seems to have changed


class _Name(NamedTuple):
    urn: str
    family: tuple[str, str]  # entity type and platform
    text: str
    words: Words
    environment: str
    instance: Words

    @property
    def own_words(self) -> Words:
        words = self.words
        return words[len(self.instance) :] if words[: len(self.instance)] == self.instance else words


def renames(gone: Iterable[str], fresh: Iterable[str], lookup: Lookup) -> dict[str, Rename]:
    """The likest pairs are taken first, and each entity is in one pair at most."""
    old, new = ({urn: _name(urn, lookup) for urn in sorted(urns)} for urns in (gone, fresh))
    found = {}
    for old_keys, new_keys in _rounds(old, new):
        if not old or not new:
            break
        for before, after in _pairs(old, new, old_keys, new_keys):
            found[before.urn] = Rename(after.urn, _how(before, after))
    return found


Keys = Callable[[_Name], Iterable[object]]


def _pairs(
    old: dict[str, _Name], new: dict[str, _Name], old_keys: Keys, new_keys: Keys
) -> Iterator[tuple[_Name, _Name]]:
    """Takes each pair out of `old` and `new`."""
    wanted = [(name, list(old_keys(name))) for name in old.values()]
    sought = {key for _, keys in wanted for key in keys}
    waiting = defaultdict(list)
    for name in reversed(new.values()):
        for key in sought.intersection(new_keys(name)):
            waiting[name.family, key].append(name.urn)
    for name, keys in wanted if waiting else ():
        for key in keys:
            namesakes = waiting.get((name.family, key), [])
            while namesakes and namesakes[-1] not in new:
                namesakes.pop()
            if namesakes:
                yield old.pop(name.urn), new.pop(namesakes.pop())
                break


def _in_its_environment(name: _Name) -> list[object]:
    return [(name.text.casefold(), name.environment.casefold())]


def _whole(name: _Name) -> list[Words]:
    return [name.words] if name.words else []


def _without_instance(name: _Name) -> list[Words]:
    return [name.own_words] if name.own_words else []


def _run_together(name: _Name) -> list[str]:
    """`OrderItems` and `order_items` are alike."""
    return ["".join(name.words)] if name.words else []


def _shortened(count: int, at_an_end: bool) -> Keys:
    """The name less one run of that many words."""

    def keys(name: _Name) -> list[Words]:
        words, kept = name.words, len(name.words) - count
        if at_an_end:
            return [words[count:], words[:kept]] if kept > 0 else []
        starts = range(1, kept) if len(words) <= _MOST_WORDS else ()
        return [words[:start] + words[start + count :] for start in starts]

    return keys


def _without_first_part(name: _Name) -> list[Words]:
    """A platform instance or a database that nothing declares. Two parts must be left to go by."""
    rest = name.text.partition(".")[2]
    return [_words(rest)] if "." in rest else []


def _rounds(old: dict[str, _Name], new: dict[str, _Name]) -> Iterator[tuple[Keys, Keys]]:
    """The keys of each side, from the likest match to the least. Both sides shrink between rounds."""
    for keys in (_in_its_environment, _whole, _without_instance, _run_together):
        yield keys, keys
    old_lengths, new_lengths = ({len(name.words) for name in side.values()} for side in (old, new))
    for count in range(1, _LONGEST_AFFIX + 1):
        for shortened in (_shortened(count, at_an_end=True), _shortened(count, at_an_end=False)):
            if any(length + count in new_lengths for length in old_lengths):
                yield _whole, shortened
            if any(length - count in new_lengths for length in old_lengths):
                yield shortened, _whole
    yield _whole, _without_first_part
    yield _without_first_part, _whole
    yield _without_first_part, _without_first_part


def _how(old: _Name, new: _Name) -> str:
    changes = ["the environment"] if old.environment != new.environment else []
    shorter, longer = sorted((old.words, new.words), key=len)
    if old.instance != new.instance and old.own_words == new.own_words:
        changes.append("the platform instance")
    elif _run_together(old) != _run_together(new):
        changes.append("a suffix" if longer[: len(shorter)] == shorter else "a prefix")
    elif old.text != new.text:
        changes.append("letter case" if old.text.casefold() == new.text.casefold() else "punctuation")
    return " and ".join(changes) or "the id"


def _name(urn: str, lookup: Lookup) -> _Name:
    kind, (leaves, environment) = entity_type(urn), _leaves(urn)
    placed = lookup(urn, "dataPlatformInstance")
    instance = _words(_leaves(placed["instance"])[0][-1]) if "instance" in placed else ()
    if kind == "container" and (properties := lookup(urn, "containerProperties")):
        custom = properties.get("customProperties", {})  # what its opaque id is a hash of
        path = [value for key, value in sorted(custom.items()) if key not in _PLACE_PROPERTIES]
        leaves = [placed.get("platform", ""), *path, properties.get("name", "")]
        environment = properties.get("env") or custom.get("env", "")
    elif kind == "query" and (properties := lookup(urn, "queryProperties")):
        leaves = [placed.get("platform", ""), value_sha256(properties["statement"]["value"])]
    platform = leaves.pop(0).casefold() if len(leaves) > 1 else ""
    text = "/".join(leaves)
    return _Name(urn, (kind, platform), text, _words(text), environment, instance)


def _leaves(urn: str) -> tuple[list[str], str]:
    """The key's parts, with those of the URNs in it, and its environment: the last of three parts."""
    try:
        key = parts(urn)
    except ValueError:
        return [urn], ""
    leaves, environment = [], key.pop() if len(key) == 3 else ""
    for part in key:
        inner, inner_environment = _leaves(part) if part.startswith(PREFIX) else ([unescape(part)], "")
        leaves += inner
        environment = environment or inner_environment
    return leaves, environment


def _words(text: str) -> Words:
    return tuple(_WORD.findall(text.casefold()))
