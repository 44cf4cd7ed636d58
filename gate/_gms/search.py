"""Which entities a search filter matches, by the fields that the schema marks as searchable."""

from collections.abc import Callable
from functools import cache

from gate._gms.store import Store, Value
from gate._schema import urns
from gate._schema.finder import Finder
from gate._schema.types import Aspect, Schema

_CONDITIONS: dict[str, Callable[[str, str], bool]] = {
    "EQUAL": str.__eq__,
    "IN": str.__eq__,
    "IEQUAL": lambda held, wanted: held.lower() == wanted.lower(),
    "CONTAIN": lambda held, wanted: wanted.lower() in held.lower(),
    "START_WITH": lambda held, wanted: held.lower().startswith(wanted.lower()),
    "END_WITH": lambda held, wanted: held.lower().endswith(wanted.lower()),
}


def matching(search_filter: Value, store: Store, schema: Schema) -> list[str]:
    """Less the soft-deleted ones. A comparison of numbers or of a hierarchy matches nothing."""
    groups = [group["and"] for group in search_filter.get("or", ())] or [search_filter.get("criteria", ())]
    return [
        urn
        for urn in store.urns()
        if not store.is_removed(urn)
        and any(all(_meets(criterion, urn, store, schema) for criterion in group) for group in groups)
    ]


def _meets(criterion: Value, urn: str, store: Store, schema: Schema) -> bool:
    held = _values(criterion["field"].removesuffix(".keyword"), urn, store, schema)
    wanted = criterion.get("values") or [criterion.get("value", "")]
    condition = criterion.get("condition", "EQUAL")
    if condition in ("EXISTS", "IS_NULL"):
        met = bool(held) == (condition == "EXISTS")
    elif test := _CONDITIONS.get(condition):
        met = any(test(one, other) for one in held for other in wanted)
    else:
        return False
    return not met if criterion.get("negated") else met


def _values(field: str, urn: str, store: Store, schema: Schema) -> list[str]:
    if field == "urn":
        return [urn]
    if field == "_entityType":
        return [spelling(urns.entity_type(urn)) for spelling in (str, str.lower, str.upper)]
    return [
        str(found).lower() if isinstance(found, bool) else str(found)
        for name, row in store.rows(urn).items()
        if row.searchable
        for found in _finder(schema.aspects[name], field).values(row.value)
    ]


@cache
def _finder(aspect: Aspect, field: str) -> Finder:
    return Finder(
        path
        for path, annotation in aspect.annotated("Searchable").items()
        if field == annotation.get("fieldName", next(step for step in reversed(path) if step != "*"))
    )
