"""Pairs entities that are no longer emitted with new ones that look like them, in linear time.

The pairing goes in rounds, from the strictest notion of likeness to the loosest. Each round derives keys from
the old names and from the new names, and pairs the entities that share a key.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from gate.model.schema.urns import PREFIX, entity_type, parts, unescape
from gate.text import value_sha256

_AspectLookup = Callable[[str, str], Any]  # gives an aspect's value by URN and name; empty if there is none
_Words = tuple[str, ...]

_WORD = re.compile(r"[^\W\d_]+|\d+")
_MAX_AFFIX_WORDS = 6
_MAX_WORDS = 40  # nothing is cut from the middle of a longer name
_LOCATION_PROPERTIES = ("env", "instance", "platform_instance")


class Rename(NamedTuple):
    """The URN that an entity seems to have now."""

    new_urn: str
    difference: str  # what seems to have changed, in words, such as "a suffix"


class _EntityName(NamedTuple):
    """An entity's URN, split into the parts by which it is compared."""

    urn: str
    family: tuple[str, str]  # the entity type and the platform, which no rename changes
    text: str
    words: _Words
    environment: str
    instance: _Words

    @property
    def words_without_instance(self) -> _Words:
        """Return the name's words, without those of the platform instance if they come first."""
        count = len(self.instance)
        return self.words[count:] if self.words[:count] == self.instance else self.words


_KeyFunction = Callable[[_EntityName], Iterable[object]]
_NamesByUrn = dict[str, _EntityName]


def find_renames(gone: Iterable[str], added: Iterable[str], lookup: _AspectLookup) -> dict[str, Rename]:
    """Pair the `gone` URNs with similar `added` URNs, and return the likely renames by old URN.

    Both must have the same entity type and platform. The closest matches pair first, and no URN pairs twice.
    """
    old = {urn: _parse_name(urn, lookup) for urn in sorted(gone)}
    new = {urn: _parse_name(urn, lookup) for urn in sorted(added)}
    renames = {}
    for old_keys, new_keys in _plan_rounds(old, new):
        if not old or not new:
            break
        for before, after in _take_pairs(old, new, old_keys, new_keys):
            renames[before.urn] = Rename(after.urn, _describe_difference(before, after))
    return renames


def _plan_rounds(old: _NamesByUrn, new: _NamesByUrn) -> Iterator[tuple[_KeyFunction, _KeyFunction]]:
    """Yield pairs of key functions for matching old entity names with new ones, strictest first.

    The first function is for the old names, and the second for the new. The caller removes matched names from
    both dicts before it takes the next pair.
    """
    for keys in (_key_by_text_and_environment, _key_by_words, _key_without_instance, _key_by_joined_words):
        yield keys, keys
    old_lengths = {len(name.words) for name in old.values()}
    new_lengths = {len(name.words) for name in new.values()}
    for count in range(1, _MAX_AFFIX_WORDS + 1):
        for shortened in (
            _keys_without_words(count, at_an_end=True),
            _keys_without_words(count, at_an_end=False),
        ):
            if any(length + count in new_lengths for length in old_lengths):
                yield _key_by_words, shortened
            if any(length - count in new_lengths for length in old_lengths):
                yield shortened, _key_by_words
    yield _key_by_words, _key_without_first_part
    yield _key_without_first_part, _key_by_words
    yield _key_without_first_part, _key_without_first_part


def _take_pairs(
    old: _NamesByUrn, new: _NamesByUrn, old_keys: _KeyFunction, new_keys: _KeyFunction
) -> Iterator[tuple[_EntityName, _EntityName]]:
    """Yield pairs of an old and a new entity name that share a key, an entity type and a platform.

    `old_keys` and `new_keys` give each name's keys. Each pair is removed from `old` and `new`.
    """
    keyed_old = [(name, list(old_keys(name))) for name in old.values()]
    wanted_keys = {key for _, keys in keyed_old for key in keys}
    new_urns_by_key = defaultdict(list)  # each list is a stack, with the first URN on top
    for name in reversed(new.values()):
        for key in wanted_keys.intersection(new_keys(name)):
            new_urns_by_key[name.family, key].append(name.urn)
    if not new_urns_by_key:
        return
    for name, keys in keyed_old:
        for key in keys:
            candidates = new_urns_by_key.get((name.family, key), [])
            while candidates and candidates[-1] not in new:  # already paired under another key
                candidates.pop()
            if candidates:
                yield old.pop(name.urn), new.pop(candidates.pop())
                break


def _key_by_text_and_environment(name: _EntityName) -> list[object]:
    """Return a key that matches names in one environment which differ only in letter case."""
    return [(name.text.casefold(), name.environment.casefold())]


def _key_by_words(name: _EntityName) -> list[_Words]:
    """Return a key that matches names with the same words, whatever their punctuation and environment."""
    return [name.words] if name.words else []


def _key_without_instance(name: _EntityName) -> list[_Words]:
    """Return a key that matches names which differ only in their declared platform instance."""
    return [name.words_without_instance] if name.words_without_instance else []


def _key_by_joined_words(name: _EntityName) -> list[str]:
    """Return a key that ignores the breaks between words, so that `OrderItems` matches `order_items`."""
    return ["".join(name.words)] if name.words else []


def _keys_without_words(count: int, at_an_end: bool) -> _KeyFunction:
    """Return a function that lists every way to cut `count` adjacent words from an entity's name.

    It cuts from the start or the end if `at_an_end`, and otherwise from the middle.
    """

    def keys(name: _EntityName) -> list[_Words]:
        words = name.words
        kept = len(words) - count
        if at_an_end:
            return [words[count:], words[:kept]] if kept > 0 else []
        if len(words) > _MAX_WORDS:
            return []
        return [words[:start] + words[start + count :] for start in range(1, kept)]

    return keys


def _key_without_first_part(name: _EntityName) -> list[_Words]:
    """Return, as a list of one key, the words of an entity's name after its first dot.

    That drops an undeclared platform instance or a database. The list is empty for under three dotted parts.
    """
    rest = name.text.partition(".")[2]
    return [_split_words(rest)] if "." in rest else []


def _describe_difference(old: _EntityName, new: _EntityName) -> str:
    """Say in words what distinguishes the two names of a renamed entity."""
    changes = ["the environment"] if old.environment != new.environment else []
    shorter, longer = sorted((old.words, new.words), key=len)
    if old.instance != new.instance and old.words_without_instance == new.words_without_instance:
        changes.append("the platform instance")
    elif _key_by_joined_words(old) != _key_by_joined_words(new):
        changes.append("a suffix" if longer[: len(shorter)] == shorter else "a prefix")
    elif old.text != new.text:
        changes.append("letter case" if old.text.casefold() == new.text.casefold() else "punctuation")
    return " and ".join(changes) or "the id"


def _parse_name(urn: str, lookup: _AspectLookup) -> _EntityName:
    """Split an entity's URN into the type, platform, name and environment by which renames are found.

    `lookup` gives its aspects, for the platform instance. A container or a query has an opaque id, so the
    container's properties or a hash of the query's statement serve as its name.
    """
    type_name = entity_type(urn)
    segments, environment = _flatten_urn(urn)
    location = lookup(urn, "dataPlatformInstance")
    instance: _Words = ()
    if "instance" in location:
        instance_segments, _ = _flatten_urn(location["instance"])
        instance = _split_words(instance_segments[-1])
    if type_name == "container":
        if properties := lookup(urn, "containerProperties"):
            custom = properties.get("customProperties", {})  # the container's id is a hash of these
            path = [value for key, value in sorted(custom.items()) if key not in _LOCATION_PROPERTIES]
            segments = [location.get("platform", ""), *path, properties.get("name", "")]
            environment = properties.get("env") or custom.get("env", "")
    elif type_name == "query":
        properties = lookup(urn, "queryProperties")
        if properties:
            segments = [location.get("platform", ""), value_sha256(properties["statement"]["value"])]
    platform = segments.pop(0).casefold() if len(segments) > 1 else ""
    text = "/".join(segments)
    return _EntityName(urn, (type_name, platform), text, _split_words(text), environment, instance)


def _flatten_urn(urn: str) -> tuple[list[str], str]:
    """Return the parts of a URN's key with nested URNs expanded, and apart from them its environment.

    The environment is the last part of a key that has three.
    """
    try:
        key = parts(urn)
    except ValueError:
        return [urn], ""
    environment = key.pop() if len(key) == 3 else ""
    segments = []
    for part in key:
        if part.startswith(PREFIX):
            inner_segments, inner_environment = _flatten_urn(part)
            segments += inner_segments
            environment = environment or inner_environment
        else:
            segments.append(unescape(part))
    return segments, environment


def _split_words(text: str) -> _Words:
    """Return the runs of letters and the runs of digits in a text, in lower case."""
    return tuple(_WORD.findall(text.casefold()))
