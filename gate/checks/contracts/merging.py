"""Plan the edits that bring a contract in line with a dataset. A new contract is a bare one, edited so."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from gate.checks.contracts.catalog import Column, Dataset, physical_name, short_name
from gate.checks.contracts.columns import check_logical_type, check_physical_type, check_required
from gate.checks.contracts.editing import Edit, Place
from gate.checks.contracts.native_types import NativeType, holds_only_integers
from gate.checks.contracts.outcomes import PASSED
from gate.checks.contracts.team import is_current_owner, list_members

Element = Mapping[str, Any]

_LOGICAL_TYPES = {
    "String": "string",
    "Enum": "string",
    "Number": "number",
    "Boolean": "boolean",
    "Date": "date",
    "Time": "timestamp",
    "Record": "object",
    "Map": "object",
    "Array": "array",
}
_INTEGER_NAME = re.compile(r"(?i)[a-z]*(int|integer|long|short|serial)\d*\b")


def plan_owner_edits(body: Element, dataset: Dataset, now: datetime) -> Iterator[Edit]:
    """Yield the edits that make the owners in a contract's `team` match the dataset's `ownership` aspect.

    A current owner who does not own the dataset is removed, and an owner of the dataset who is not in the
    team is added. Nothing changes if the dataset lacks the aspect.
    """
    if not dataset.aspect("ownership"):  # the file says nothing of owners, not that there are none
        return
    at: Place = ("team",) if isinstance(body.get("team"), list) else ("team", "members")
    for position, member in enumerate(list_members(body)):
        if is_current_owner(member, now) and not dataset.is_owned_by(member["username"]):
            yield Edit("remove", (*at, position))
    listed = {member["username"].casefold() for member in list_members(body)}
    for owner in dataset.owners:
        if listed.isdisjoint(dataset.catalog.names_of(owner)):
            listed.add(short_name(owner).casefold())
            yield Edit("append", at, {"username": short_name(owner), "role": "owner"})


def plan_table_edits(table: Element, at: Place, dataset: Dataset) -> Iterator[Edit]:
    """Yield the edits that make the columns of a contract's table match the dataset's columns.

    A table without a description gets the dataset's. `at` is the path of keys to the table in the contract.
    """
    description = dataset.aspect("datasetProperties").get("description")
    if description and "description" not in table:
        yield Edit("set", (*at, "description"), description)
    if dataset.columns:
        columns = _ColumnMerger(dataset, at)
        yield from columns.update_existing(table, at, "")
        yield from columns.add_missing()


class _ColumnMerger:
    """Plan the edits to one schema object's properties: update those it has, then add the others."""

    def __init__(self, dataset: Dataset, table: Place) -> None:
        self._dataset = dataset
        self._covered: set[str] = set()  # the columns that the contract already has
        self._child_lists: dict[str, Place] = {"": (*table, "properties")}  # where each column's children go

    def update_existing(self, parent: Element, at: Place, prefix: str) -> Iterator[Edit]:
        """Yield edits that update each contract column below `parent`, or remove it if the dataset lacks it.

        `at` is the path of keys to `parent`. `prefix` is the parent's column name and a dot, or is empty for
        the table itself.
        """
        for position, element in enumerate(parent.get("properties", ())):
            place = (*at, "properties", position)
            column = self._dataset.column(prefix + physical_name(element))
            if not column:
                yield Edit("remove", place)
                continue
            changes = self._find_changes(element, column)
            yield from _changes_to_edits(element, changes, place)
            kept = {key: value for key, value in {**element, **changes}.items() if value is not None}
            self._covered.add(column.name)
            route = _route_to_children(kept)
            if route and column.stored:
                self._child_lists[column.name] = (*place, *route)
            yield from self.update_existing(kept, place, f"{column.name}.")
        items = parent.get("items")
        if items is not None:
            column = self._dataset.columns[prefix[:-1]]
            tag = items.get("classification")
            if tag and not self._dataset.is_tagged(column, tag):
                yield Edit("remove", (*at, "items", "classification"))
            yield from self.update_existing(items, (*at, "items"), prefix)

    def add_missing(self) -> Iterator[Edit]:
        """Yield edits that add each column that the contract lacks.

        A column goes under its nearest parent that can have children, and is named by the rest of its path.
        """
        edits: list[Edit] = []
        new_parents: dict[str, dict[str, Any]] = {}
        for name, column in self._dataset.columns.items():
            if name in self._covered or column.stored is None:
                continue
            parent = name.rpartition(".")[0]
            while parent not in self._child_lists and parent not in new_parents:
                parent = parent.rpartition(".")[0]
            own_name = name.removeprefix(f"{parent}.") if parent else name
            element = {"name": own_name} | self._find_changes({}, column)
            if parent in new_parents:
                _ensure_children(new_parents[parent]).append(element)
            else:
                edits.append(Edit("append", self._child_lists[parent], element))
            if _route_to_children(element):
                new_parents[name] = element
        yield from edits  # only now, since a new parent gains its children after its edit is made

    def _find_changes(self, element: Element, column: Column) -> dict[str, Any]:
        """Return the keys to change in a contract's column, `element`, so that it matches the dataset's.

        They are among the types, `description`, `required`, `primaryKey` and `classification`. A value of
        None removes the key. What the dataset's column already satisfies is left as it is written.
        """
        dataset = self._dataset
        changes: dict[str, Any] = {}
        if column.stored:
            changes = self._find_type_changes(element, column)
            if "description" not in element and column.stored.get("description"):
                changes["description"] = column.stored["description"]
            is_required = check_required(True, column, dataset) == PASSED
            if element.get("required", False) != is_required:
                changes["required"] = is_required
        if element.get("primaryKey", False) != (column.name in dataset.key):
            changes["primaryKey"] = column.name in dataset.key
        tag = element.get("classification")
        is_outdated = not dataset.is_tagged(column, tag) if tag else bool(column.tags)
        if is_outdated:
            changes["classification"] = min(map(short_name, column.tags), default=None)
        return changes

    def _find_type_changes(self, element: Element, column: Column) -> dict[str, Any]:
        """Return the new `logicalType` and `physicalType` of a property, where they are missing or wrong.

        A new logical type also removes the options and children that belonged to the old one.
        """
        changes: dict[str, Any] = {}
        logical = element.get("logicalType")
        physical = element.get("physicalType")
        if logical:
            stale = check_logical_type(logical, column, self._dataset).status == "failed"
        else:
            stale = not element.keys() & {"logicalTypeOptions", "properties", "items"}
        actual = _infer_logical_type(column)
        if stale and (actual or logical):
            changes["logicalType"] = actual
            changes |= {key: None for key in ("logicalTypeOptions", "properties", "items") if key in element}
        if column.native_type and not (
            physical and check_physical_type(physical, column, self._dataset) == PASSED
        ):
            changes["physicalType"] = column.native_type
        return changes


def _infer_logical_type(column: Column) -> str | None:
    """Return the ODCS `logicalType` for a column's DataHub type, or None if there is no equivalent."""
    if column.kind in ("Date", "Time") and NativeType.parse(column.native_type).logical == "time":
        return "time"
    whole = (
        column.kind == "Number"
        and _INTEGER_NAME.match(column.native_type)
        and holds_only_integers(column.native_type)
    )
    return "integer" if whole else _LOGICAL_TYPES.get(column.kind or "")


def _changes_to_edits(element: Element, changes: Mapping[str, Any], at: Place) -> Iterator[Edit]:
    """Turn the new values for a contract column's keys into edits at the path `at`. None removes a key."""
    for key, value in changes.items():
        if value is None:
            yield Edit("remove", (*at, key))
        elif key == "classification" and key in element:  # a person's judgement, so keep it as a comment
            yield Edit("replace", (*at, key), value)
        else:
            yield Edit("set", (*at, key), value)


def _route_to_children(element: Element) -> tuple[str, ...]:
    """Return the keys under which a contract's column lists its nested columns.

    They are `("properties",)` for an object, `("items", "properties")` for an array of objects, and `()` for
    a type that cannot have nested columns.
    """
    if element.get("logicalType") == "array":
        route = _route_to_children(element.get("items", {}))
        return ("items", *route) if route else ()
    return ("properties",) if element.get("logicalType", "object") == "object" else ()


def _ensure_children(element: dict[str, Any]) -> list[Any]:
    """Return the `properties` list of a contract's column, or of its `items`, creating it if absent."""
    if element.get("logicalType") == "array":
        element = element.setdefault("items", {"logicalType": "object"})
    children: list[Any] = element.setdefault("properties", [])
    return children
