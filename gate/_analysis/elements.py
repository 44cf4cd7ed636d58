"""Tells which element of one version of an array became which element of the next."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from typing import Any

from gate._schema.urns import PREFIX
from gate._text import compact
from gate._values import ABSENT

# A record is known by the first of these that it has, or else by its first URN.
_KEY_FIELDS = ("fieldPath", "path", "downstreams", "url", "id", "tag", "propertyUrn", "urn", "name", "key")


def key_field(element: dict[str, Any]) -> str | None:
    """The name of the field that tells a record from the others in its array, if it has one."""
    if "owner" in element:
        return "owner"
    named = next((name for name in _KEY_FIELDS if name in element), None)
    return named or min((name for name, part in element.items() if is_urn(part)), default=None)


def identity(element: Any) -> tuple[str | None, str] | None:
    """An element's key field and its key as JSON. A scalar is its own key, and some records have none."""
    if not isinstance(element, dict):
        return None, compact(element)
    field = key_field(element)
    if field == "owner":  # one owner may have several roles
        return field, compact(f"{element['owner']} as {element.get('typeUrn') or element.get('type')}")
    return (field, compact(element[field])) if field else None


def successors(old: list[Any], new: list[Any], key: Callable[[Any], Hashable] = identity) -> list[Any]:
    """For each old element, the new one that it has become, or ABSENT if it is gone.

    Equal elements are matched first, then those with equal keys. Elements without a key are matched in order.
    """
    old_texts = list(map(compact, old))
    new_by_text = {compact(element): element for element in new}
    found = {text: new_by_text[text] for text in old_texts if text in new_by_text}
    changed: dict[Hashable, deque[Any]] = defaultdict(deque)
    for text, element in new_by_text.items():
        if text not in found:
            changed[key(element)].append(element)
    for text, element in zip(old_texts, old, strict=True):
        if text not in found:
            namesakes = changed.get(key(element))
            found[text] = namesakes.popleft() if namesakes else ABSENT
    return [found[text] for text in old_texts]


def is_urn(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(PREFIX)
