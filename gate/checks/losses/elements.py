"""Works out which element of one version of an array became which element of the next version."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from gate.model.schema.urns import PREFIX
from gate.text import compact

# A record is identified by the first of these fields that it has, or else by a field that contains a URN.
_KEY_FIELDS = ("fieldPath", "path", "downstreams", "url", "id", "tag", "propertyUrn", "urn", "name", "key")


def find_key_field(element: dict[str, Any]) -> str | None:
    """Return the name of the field that identifies an object within its array, or None.

    That is `owner`, or else a well-known field such as `fieldPath` or `tag`, or else one that holds a URN.
    """
    if "owner" in element:
        return "owner"
    known = next((name for name in _KEY_FIELDS if name in element), None)
    return known or min((name for name, part in element.items() if is_urn(part)), default=None)


def element_key(element: Any) -> tuple[str | None, str] | None:
    """Return the name of an array element's key field, and the key's value as JSON.

    A scalar is its own key, and has no field name. For a record without a key field the result is None.
    """
    if not isinstance(element, dict):
        return None, compact(element)
    field = find_key_field(element)
    if field == "owner":  # one owner may have several roles
        return field, compact(f"{element['owner']} as {element.get('typeUrn') or element.get('type')}")
    return (field, compact(element[field])) if field else None


class ElementMatcher:
    """An array, indexed once so that the elements of any earlier version of it can be found in it."""

    def __init__(self, array: list[Any], key: Callable[[Any], Hashable] = element_key) -> None:
        self._key = key
        self._position_by_json = {compact(element): position for position, element in enumerate(array)}
        self._positions_by_key: dict[Hashable, list[int]] = defaultdict(list)
        for position in self._position_by_json.values():
            self._positions_by_key[key(array[position])].append(position)

    def find_positions(self, earlier: list[Any]) -> list[int | None]:
        """Return the position that each element of an earlier version has now, or None if it is gone.

        Equal elements are matched first, then those with equal keys. Those without a key go by their order.
        """
        texts = list(map(compact, earlier))
        positions = {text: self._position_by_json.get(text) for text in texts}
        unchanged = set(positions.values())
        free_positions: dict[Hashable, Iterator[int]] = {}  # by key
        distinct = dict(zip(texts, earlier, strict=True))
        for text, element in distinct.items():
            if positions[text] is not None:
                continue
            key = self._key(element)
            if key not in free_positions:
                with_key = self._positions_by_key.get(key, ())
                free_positions[key] = (position for position in with_key if position not in unchanged)
            positions[text] = next(free_positions[key], None)
        return [positions[text] for text in texts]


def is_urn(value: Any) -> bool:
    """Return whether the value is a string that starts with `urn:li:`."""
    return isinstance(value, str) and value.startswith(PREFIX)
