"""A rule about nested columns that come before their parents, which DataHub's page then shows apart."""

from collections.abc import Iterator
from functools import lru_cache

from gate.checks.advice.final_values import FinalValues, warn
from gate.findings import Code, Finding
from gate.model.schema import urns
from gate.model.schema.finder import Finder
from gate.model.schema.proposal import Proposal

# The aspects whose columns the page shows as a tree.
_PATHS_BY_ASPECT = {
    "schemaMetadata": Finder([("fields", "*", "fieldPath")]),
    "inputFields": Finder([("fields", "*", "schemaField", "fieldPath")]),
}


def find_columns_before_parents(final: FinalValues) -> Iterator[Finding]:
    """Warn of a list of columns in which a nested one comes before its parent, once for each list.

    The page nests a column only under one that came earlier. A column whose parent is absent is left alone.
    """
    for aspect, finder in _PATHS_BY_ASPECT.items():
        for write in final.writes(aspect):
            paths = finder.values(write.value)
            if any(type(path) is str and "." in path for path in paths) and _has_late_parent(paths):
                yield from _warn_of_first_early_column(write, finder)


def _has_late_parent(paths: list[object]) -> bool:
    """Return whether the parent of some column comes after it. This is quicker than to say where."""
    parents = set()
    for path in paths:
        if type(path) is str:
            if path in parents:
                return True
            parents.add(_parent_path(path))
    return False


def _warn_of_first_early_column(write: Proposal, finder: Finder) -> Iterator[Finding]:
    """Yield a warning about the first column that comes before its parent, if both are of one dataset."""
    columns = [
        (steps, _dataset_of_input(write.value["fields"][steps[1]]), path)
        for steps, path in finder.located(write.value)
        if type(path) is str
    ]
    still_to_come = {(dataset, path) for _, dataset, path in columns}
    for steps, dataset, path in columns:
        still_to_come.discard((dataset, path))
        parent = _parent_path(path)
        if parent and (dataset, parent) in still_to_come:
            message = (
                f"the column comes before its parent `{urns.column_name(parent)}`, "
                "so DataHub shows it outside that column"
            )
            yield warn(Code.COLUMN_BEFORE_PARENT, write, message, steps, path)
            return


def _dataset_of_input(field: dict[str, object]) -> str:
    """Return the dataset from which an entry of `inputFields` comes, or "" for a column of a schema."""
    key = urns.parts_or_none(str(field.get("schemaFieldUrn")), "schemaField", 2)
    return key[0] if key else ""


@lru_cache(4096)
def _parent_path(path: str) -> str | None:
    """Return the v1 or v2 path under which DataHub's page nests a column, or None if there is none.

    That is the path up to the previous name. A member of a union belongs under the union, whose path is the
    member's without the member's type.
    """
    *outer, name = path.split(".")
    if outer[-2:-1] == ["[type=union]"]:
        return ".".join([*outer[:-1], name])
    while outer and outer[-1][:1] in ("[", ""):
        outer.pop()
    return ".".join(outer) or None
