"""Pairs the URNs that a profile expects in vain with those that were emitted in their place."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from urllib.parse import unquote

from gate.checks.upgrade.renames import find_renames
from gate.model.schema.urns import entity_type, parts

_Keys = Callable[[str], Iterable[Hashable]]

_WORD_OR_MARK = re.compile(r"[\w-]+|.", re.DOTALL)
_MAX_DECODINGS = 3


def find_replacements(missing: Collection[str], unlisted: Collection[str]) -> dict[str, str]:
    """Return the URN that seems to stand in the place of each missing one, in linear time.

    The closest likeness pairs first: another spelling, then a similar name on the same platform, then one
    other part of the key, and last the only URN of its type that is left. No URN is paired twice.
    """
    if not missing or not unlisted:
        return {}
    pairs = _pair_by_keys(missing, unlisted, lambda urn: [_decode(urn).casefold()])

    def list_unpaired() -> tuple[set[str], set[str]]:
        return set(missing).difference(pairs), set(unlisted).difference(pairs.values())

    renames = find_renames(*list_unpaired(), lambda urn, aspect: {})
    pairs |= {urn: rename.new_urn for urn, rename in renames.items()}
    pairs |= _pair_by_keys(*list_unpaired(), _list_keys_without_one_part)
    pairs |= _pair_by_keys(*list_unpaired(), lambda urn: [entity_type(urn)])
    return pairs


def describe_replacement(expected: str, emitted: str) -> str:
    """Say how an emitted URN differs from the expected one. URNs that changed alike get the same words."""
    if _decode(expected) == _decode(emitted):
        return "other escaping"
    if _decode(expected).casefold() == _decode(emitted).casefold():
        return "other letter case"
    old, new = _WORD_OR_MARK.findall(expected), _WORD_OR_MARK.findall(emitted)
    start = _count_common_start(old, new)
    end = _count_common_start(old[start:][::-1], new[start:][::-1])
    dropped, added = ("".join(words[start : len(words) - end]) for words in (old, new))
    if dropped and added:
        return f"`{added}` for `{dropped}`"
    return f"`{added}` added" if added else f"`{dropped}` left out"


def _count_common_start(old: list[str], new: list[str]) -> int:
    """Count the words at the start of two lists that are the same in both."""
    count = 0
    while count < min(len(old), len(new)) and old[count] == new[count]:
        count += 1
    return count


def _decode(urn: str) -> str:
    """Return a URN without its percent-encoding, even if that was applied more than once."""
    for _ in range(_MAX_DECODINGS):
        urn = unquote(urn)
    return urn


def _list_keys_without_one_part(urn: str) -> list[Hashable]:
    """Return one key for each part of a URN's key, which URNs share if they differ in only that part."""
    try:
        key = parts(urn)
    except ValueError:
        return []
    return [(entity_type(urn), index, *key[:index], *key[index + 1 :]) for index in range(len(key))]


def _pair_by_keys(missing: Iterable[str], unlisted: Iterable[str], list_keys: _Keys) -> dict[str, str]:
    """Pair a missing URN with an unlisted one wherever just those two share a key."""
    sharing: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, urns in enumerate((missing, unlisted)):
        for urn in sorted(urns):
            for key in list_keys(urn):
                sharing[key][side].append(urn)
    pairs: dict[str, str] = {}
    taken = set()
    for old, new in sharing.values():
        if len(old) == len(new) == 1 and old[0] not in pairs and new[0] not in taken:
            pairs[old[0]] = new[0]
            taken.add(new[0])
    return pairs
