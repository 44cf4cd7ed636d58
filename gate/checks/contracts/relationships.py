"""Holds a dataset's foreign keys to a contract's `relationships`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gate.checks.contracts.catalog import Aspect, Dataset, endings, physical_name
from gate.checks.contracts.outcomes import MET, RuleOutcome, broken, unmeasured, worst
from gate.model.schema.urns import column_name, parts_or_none, unescape

Element = Mapping[str, Any]


class _End(NamedTuple):
    table: str
    column: str


def relationships(
    promised: Sequence[Element], objects: Sequence[Element], dataset: Dataset, column: str | None = None
) -> RuleOutcome:
    """Those of a column, or without one, those of the whole schema object."""
    return worst(_relationship(each, objects, dataset, column) for each in promised)


def _relationship(
    promise: Element, objects: Sequence[Element], dataset: Dataset, column: str | None
) -> RuleOutcome:
    references = _listed(promise["to"])
    what = f"the relationship to `{', '.join(references)}`"
    keys = dataset.aspect("schemaMetadata").get("foreignKeys")
    if not keys:
        return unmeasured(what, "`foreignKeys` in `schemaMetadata` would")
    targets = [_resolved(reference, objects) for reference in references]
    ends = [_resolved(reference, objects) for reference in _listed(promise.get("from", []))]
    sources = [column] * len(targets) if column else [end and end.column for end in ends]
    links = {
        (source.casefold(), target)
        for source, target in zip(sources, targets, strict=False)
        if source and target
    }
    if len(links) < len(set(references)):
        return unmeasured(what, "`foreignKeys` would, if this contract held both ends")
    stored = [_links(key) for key in keys]
    if links <= set().union(*stored) if column else any(links <= each for each in stored):
        return MET
    observed = ", ".join(key["name"] for key in keys)
    return broken(f"{what} is none of the dataset's foreign keys", "schemaMetadata", None, observed)


def _listed(references: str | list[str]) -> list[str]:
    return [references] if isinstance(references, str) else references


def _resolved(reference: str, objects: Sequence[Element]) -> _End | None:
    """`orders.id` goes by names, and may be another contract's; `schema/t1/properties/c1` goes by ids."""
    if "#" in reference:
        return None
    by_id = "/" in reference
    names = reference.strip("/").split("/")[1::2] if by_id else reference.split(".")
    physical, among = [], objects
    for name in names:
        found = next((each for each in among if name in (each.get("id"), each["name"])), None)
        if found is None and by_id:
            return None
        physical.append(physical_name(found) if found else name)
        among = found.get("properties", ()) if found else ()
    return _End(physical[0].casefold(), ".".join(physical[1:]).casefold())


def _links(key: Aspect) -> set[tuple[str, _End]]:
    """Under each name by which a contract may know the other table."""
    tables = list(endings(key["foreignDataset"]))
    return {
        (_column(source), _End(table, _column(target)))
        for source, target in zip(key["sourceFields"], key["foreignFields"], strict=False)
        for table in tables
    }


def _column(urn: str) -> str:
    _, path = parts_or_none(urn, "schemaField", 2) or ("", "")
    return column_name(unescape(path)).casefold()
