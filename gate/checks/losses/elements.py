"""Tells which element of one version of an array became which element of the next."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from gate.model.schema.urns import PREFIX
from gate.text import compact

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


class Successors:
    """An array in which to look up what the elements of its earlier versions have become. It is read once."""

    def __init__(self, array: list[Any], key: Callable[[Any], Hashable] = identity) -> None:
        self._key = key
        self._by_text = {compact(element): place for place, element in enumerate(array)}
        self._by_key: dict[Hashable, list[int]] = defaultdict(list)
        for place in self._by_text.values():
            self._by_key[key(array[place])].append(place)

    def places_of(self, earlier: list[Any]) -> list[int | None]:
        """Where each earlier element is now, or None if it is gone.

        Equal elements are matched first, then those with equal keys. Those without a key go by their order.
        """
        texts = list(map(compact, earlier))
        found = {text: self._by_text.get(text) for text in texts}
        unchanged = set(found.values())
        candidates: dict[Hashable, Iterator[int]] = {}
        for text, element in dict(zip(texts, earlier, strict=True)).items():
            if found[text] is None:
                key = self._key(element)
                if key not in candidates:
                    candidates[key] = (place for place in self._by_key.get(key, ()) if place not in unchanged)
                found[text] = next(candidates[key], None)
        return [found[text] for text in texts]


def is_urn(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(PREFIX)
