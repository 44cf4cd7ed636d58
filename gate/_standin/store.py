"""Primary storage: the latest version of each aspect, as GMS keeps it in SQL."""

import threading
import time
from typing import Any, NamedTuple

from .model import Aspect
from .shapes import Value

SYSTEM_ACTOR = "urn:li:corpuser:__datahub_system"
NO_RUN_ID = "no-run-id-provided"


def now() -> int:
    return time.time_ns() // 1_000_000


def stamp() -> Value:
    return {"actor": SYSTEM_ACTOR, "time": now()}


class Row(NamedTuple):
    """Readers share rows without a lock, so a row is replaced and never edited."""

    value: Value
    system_metadata: Value
    created: Value


class Change(NamedTuple):
    """An entry of the change log, which feeds the indexes."""

    urn: str
    aspect: Aspect
    old: Any
    new: Any
    system_metadata: Value


class Store:
    def __init__(self) -> None:
        self.entities: dict[str, dict[str, Row]] = {}
        self._lock = threading.Lock()

    def rows(self, urn: str) -> dict[str, Row]:
        return self.entities.get(urn, {})

    def row(self, urn: str, aspect: str) -> Row | None:
        return self.rows(urn).get(aspect)

    def value(self, urn: str, aspect: str) -> Value | None:
        row = self.row(urn, aspect)
        return row.value if row else None

    def put(self, urn: str, aspect: str, row: Row | None) -> None:
        """Replace a row, or with None delete it."""
        with self._lock:
            rows = {**self.rows(urn), aspect: row}
            self.entities[urn] = {name: kept for name, kept in rows.items() if kept}


class Transaction:
    """Writes that see each other, and reach the store together or not at all."""

    def __init__(self, store: Store) -> None:
        self.changes: list[Change] = []
        self._store = store
        self._staged: dict[tuple[str, str], Row | None] = {}

    def row(self, urn: str, aspect: str) -> Row | None:
        return self._staged.get((urn, aspect), self._store.row(urn, aspect))

    def value(self, urn: str, aspect: str) -> Value | None:
        row = self.row(urn, aspect)
        return row.value if row else None

    def write(self, urn: str, aspect: Aspect, value: Value, system_metadata: Value) -> None:
        """Store a new version."""
        old = self.row(urn, aspect.name)
        metadata = {**system_metadata, "version": "1"}
        if old:
            metadata["version"] = str(int(old.system_metadata.get("version", 1)) + 1)
            metadata["lastRunId"] = old.system_metadata.get("runId", NO_RUN_ID)
        self._staged[urn, aspect.name] = Row(value, metadata, stamp())
        self.changes.append(Change(urn, aspect, old and old.value, value, metadata))

    def touch(self, urn: str, aspect: Aspect, old: Row, system_metadata: Value) -> None:
        """Record a write that changes nothing: it renews the run id, and only lineage is indexed again."""
        properties = {**old.system_metadata.get("properties", {}), "isNoOp": "true"}
        if trace_id := system_metadata.get("properties", {}).get("telemetryTraceId"):
            properties["telemetryTraceId"] = trace_id
        metadata = {
            **old.system_metadata,
            "runId": system_metadata["runId"],
            "lastRunId": old.system_metadata.get("runId", NO_RUN_ID),
            "lastObserved": system_metadata["lastObserved"],
            "properties": properties,
        }
        self._staged[urn, aspect.name] = Row(old.value, metadata, old.created)
        if aspect.has_lineage:
            self.changes.append(Change(urn, aspect, old.value, old.value, metadata))

    def commit(self) -> None:
        for (urn, aspect), row in self._staged.items():
            self._store.put(urn, aspect, row)
