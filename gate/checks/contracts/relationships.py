"""Check a dataset's foreign keys against a contract's `relationships`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gate.checks.contracts.catalog import Aspect, Dataset, dataset_name_suffixes, physical_name
from gate.checks.contracts.outcomes import PASSED, RuleOutcome, failed, not_checked, worst_outcome
from gate.model.schema.urns import column_name, parts_or_none, unescape

Element = Mapping[str, Any]


class _ColumnReference(NamedTuple):
    """Name one end of a relationship by its physical table and column names, with case folded."""

    table: str
    column: str


def check_relationships(
    promised: Sequence[Element], objects: Sequence[Element], dataset: Dataset, column: str | None = None
) -> RuleOutcome:
    """Check that a contract's `relationships` are among a dataset's foreign keys; return the worst outcome.

    They are those of `column`, or of the whole table if that is None.
    """
    return worst_outcome(_check_relationship(promise, objects, dataset, column) for promise in promised)


def _check_relationship(
    promise: Element, objects: Sequence[Element], dataset: Dataset, column: str | None
) -> RuleOutcome:
    """Check that the `foreignKeys` in a dataset's schema include one relationship of a contract.

    The column pairs of a column's relationship may be spread over several keys. Those of a table's must all
    be in one composite key. The outcome is "not measured" if the dataset has no foreign keys, or if an end
    cannot be resolved.
    """
    references = _as_list(promise["to"])
    what = f"the relationship to `{', '.join(references)}`"
    keys = dataset.aspect("schemaMetadata").get("foreignKeys")
    if not keys:
        return not_checked(what, "emit `foreignKeys` in `schemaMetadata` to check it")
    targets = [_resolve_reference(reference, objects) for reference in references]
    ends = [_resolve_reference(reference, objects) for reference in _as_list(promise.get("from", []))]
    sources = [column] * len(targets) if column else [end and end.column for end in ends]
    links = {
        (source.casefold(), target)
        for source, target in zip(sources, targets, strict=False)
        if source and target
    }
    if len(links) < len(set(references)):
        return not_checked(
            what, "describe both of its ends in this contract to check it against `foreignKeys`"
        )
    stored = [_foreign_key_links(key) for key in keys]
    if column:
        stored = [set().union(*stored)]
    if any(links <= key_links for key_links in stored):
        return PASSED
    observed = ", ".join(key["name"] for key in keys)
    return failed(f"{what} is none of the dataset's foreign keys", "schemaMetadata", None, observed)


def _as_list(references: str | list[str]) -> list[str]:
    return [references] if isinstance(references, str) else references


def _resolve_reference(reference: str, objects: Sequence[Element]) -> _ColumnReference | None:
    """Resolve one end of a contract's relationship to its physical table and column names, or to None.

    `orders.id` goes by names, and may point into another contract. `schema/t1/properties/c1` goes by ids.
    """
    if "#" in reference:
        return None
    by_id = "/" in reference
    names = reference.strip("/").split("/")[1::2] if by_id else reference.split(".")
    physical = []
    siblings = objects
    for name in names:
        found = next((element for element in siblings if name in (element.get("id"), element["name"])), None)
        if found is None and by_id:
            return None
        physical.append(physical_name(found) if found else name)
        siblings = found.get("properties", ()) if found else ()
    return _ColumnReference(physical[0].casefold(), ".".join(physical[1:]).casefold())


def _foreign_key_links(key: Aspect) -> set[tuple[str, _ColumnReference]]:
    """Return a foreign key's column pairs as a set of (source column, (target table, target column)).

    Each pair is repeated for every suffix of the target's dotted name, such as `shop.orders` and `orders`.
    """
    tables = list(dataset_name_suffixes(key["foreignDataset"]))
    return {
        (_column_name_in_urn(source), _ColumnReference(table, _column_name_in_urn(target)))
        for source, target in zip(key["sourceFields"], key["foreignFields"], strict=False)
        for table in tables
    }


def _column_name_in_urn(urn: str) -> str:
    """Return the case-folded column name in a `schemaField` URN, or an empty string for any other URN."""
    _, path = parts_or_none(urn, "schemaField", 2) or ("", "")
    return column_name(unescape(path)).casefold()
