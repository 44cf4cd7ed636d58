"""The edits that bring a contract in line with a dataset. A new contract is a bare one, edited."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from gate.checks.contracts.catalog import Column, Dataset, physical_name, short_name
from gate.checks.contracts.columns import logical_type, physical_type, required
from gate.checks.contracts.editing import Edit, Place
from gate.checks.contracts.native import Native, is_whole
from gate.checks.contracts.outcomes import MET
from gate.checks.contracts.team import is_owner, members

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
_WHOLE = re.compile(r"(?i)[a-z]*(int|integer|long|short|serial)\d*\b")


def owner_edits(body: Element, dataset: Dataset, now: datetime) -> Iterator[Edit]:
    if not dataset.aspect("ownership"):  # the file says nothing of owners, not that there are none
        return
    at: Place = ("team",) if isinstance(body.get("team"), list) else ("team", "members")
    for position, member in enumerate(members(body)):
        if is_owner(member, now) and not dataset.is_owned_by(member["username"]):
            yield Edit("remove", (*at, position))
    listed = {member["username"].casefold() for member in members(body)}
    for owner in dataset.owners:
        if listed.isdisjoint(dataset.catalog.names_of(owner)):
            listed.add(short_name(owner).casefold())
            yield Edit("append", at, {"username": short_name(owner), "role": "owner"})


def table_edits(table: Element, at: Place, dataset: Dataset) -> Iterator[Edit]:
    if "description" not in table and (description := dataset.aspect("datasetProperties").get("description")):
        yield Edit("set", (*at, "description"), description)
    if dataset.columns:
        columns = _Columns(dataset, at)
        yield from columns.update(table, at, "")
        yield from columns.add_the_rest()


class _Columns:
    def __init__(self, dataset: Dataset, table: Place) -> None:
        self._dataset = dataset
        self._covered: set[str] = set()
        self._homes: dict[str, Place] = {"": (*table, "properties")}  # where each column's children go

    def update(self, parent: Element, at: Place, prefix: str) -> Iterator[Edit]:
        for position, element in enumerate(parent.get("properties", ())):
            place = (*at, "properties", position)
            if not (column := self._dataset.column(prefix + physical_name(element))):
                yield Edit("remove", place)
                continue
            changes = self._changes(element, column)
            yield from _edits(element, changes, place)
            kept = {key: value for key, value in {**element, **changes}.items() if value is not None}
            self._covered.add(column.name)
            if (route := _route_to_children(kept)) and column.stored:
                self._homes[column.name] = (*place, *route)
            yield from self.update(kept, place, f"{column.name}.")
        if (items := parent.get("items")) is not None:
            column, tag = self._dataset.columns[prefix[:-1]], items.get("classification")
            if tag and not self._dataset.is_tagged(column, tag):
                yield Edit("remove", (*at, "items", "classification"))
            yield from self.update(items, (*at, "items"), prefix)

    def add_the_rest(self) -> Iterator[Edit]:
        """Each under its nearest parent that can have children, and named by the rest of its path."""
        edits: list[Edit] = []
        fresh: dict[str, dict[str, Any]] = {}
        for name, column in self._dataset.columns.items():
            if name in self._covered or column.stored is None:
                continue
            parent = name.rpartition(".")[0]
            while parent not in self._homes and parent not in fresh:
                parent = parent.rpartition(".")[0]
            element = {"name": name.removeprefix(f"{parent}.") if parent else name} | self._changes(
                {}, column
            )
            if parent in fresh:
                _children(fresh[parent]).append(element)
            else:
                edits.append(Edit("append", self._homes[parent], element))
            if _route_to_children(element):
                fresh[name] = element
        yield from edits

    def _changes(self, element: Element, column: Column) -> dict[str, Any]:
        """New values by key; None takes the key out. A promise that holds is left as it is written."""
        dataset, changes = self._dataset, dict[str, Any]()
        if column.stored:
            changes = self._type_changes(element, column)
            if "description" not in element and column.stored.get("description"):
                changes["description"] = column.stored["description"]
            is_required = required(True, column, dataset) == MET
            if element.get("required", False) != is_required:
                changes["required"] = is_required
        if element.get("primaryKey", False) != (column.name in dataset.key):
            changes["primaryKey"] = column.name in dataset.key
        tag = element.get("classification")
        if not dataset.is_tagged(column, tag) if tag else column.tags:
            changes["classification"] = min(map(short_name, column.tags), default=None)
        return changes

    def _type_changes(self, element: Element, column: Column) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        logical, physical = element.get("logicalType"), element.get("physicalType")
        if logical:
            stale = logical_type(logical, column, self._dataset).status == "failed"
        else:
            stale = not element.keys() & {"logicalTypeOptions", "properties", "items"}
        if stale and ((live := _logical_type(column)) or logical):
            changes["logicalType"] = live
            changes |= {key: None for key in ("logicalTypeOptions", "properties", "items") if key in element}
        if column.native_type and not (physical and physical_type(physical, column, self._dataset) == MET):
            changes["physicalType"] = column.native_type
        return changes


def _logical_type(column: Column) -> str | None:
    if column.kind in ("Date", "Time") and Native.parse(column.native_type).logical == "time":
        return "time"
    whole = column.kind == "Number" and _WHOLE.match(column.native_type) and is_whole(column.native_type)
    return "integer" if whole else _LOGICAL_TYPES.get(column.kind or "")


def _edits(element: Element, changes: Mapping[str, Any], at: Place) -> Iterator[Edit]:
    for key, value in changes.items():
        is_theirs = key == "classification" and key in element  # a person's judgement, not a column's fact
        yield Edit("remove" if value is None else "replace" if is_theirs else "set", (*at, key), value)


def _route_to_children(element: Element) -> tuple[str, ...]:
    """Empty for a type to which the standard allows no children."""
    if element.get("logicalType") == "array":
        return ("items", *route) if (route := _route_to_children(element.get("items", {}))) else ()
    return ("properties",) if element.get("logicalType", "object") == "object" else ()


def _children(element: dict[str, Any]) -> list[Any]:
    if element.get("logicalType") == "array":
        element = element.setdefault("items", {"logicalType": "object"})
    children: list[Any] = element.setdefault("properties", [])
    return children
