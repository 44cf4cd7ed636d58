"""Primary storage: the latest version of each aspect, as the server keeps it in SQL."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gate.model.schema.proposal import Proposal
from gate.model.server.rewrites import Rewrite

Value = dict[str, Any]

SYSTEM_ACTOR = "urn:li:corpuser:__datahub_system"
NO_RUN_ID = "no-run-id-provided"
NO_ROWS: Mapping[str, "Row"] = {}


def run_id_of(proposal: Proposal) -> str:
    return (proposal.system_metadata or {}).get("runId") or NO_RUN_ID


@dataclass(slots=True, eq=False)
class Row:
    """One aspect of one entity. Stores share rows and values, so neither is ever edited."""

    value: Value
    proposal: Proposal
    from_producer: bool  # False if the server made the value itself, in answer to `cause`
    run_id: str
    time: int  # of this write
    created: int  # the time of the last write that changed the value
    version: int = 1
    last_run_id: str = NO_RUN_ID
    earlier: "Row | None" = None  # what this write replaced
    rewrites: tuple[Rewrite, ...] = ()
    before_hooks: Value | None = None  # the value before the hooks, if they changed it
    size: int = 0  # in bytes; exact only near a limit
    searchable: bool = True  # False if the search index did not take this value
    batched_patches: tuple[
        Proposal, ...
    ] = ()  # patches before `cause`, of a long run, that have no row of their own

    @property
    def writer(self) -> Proposal | None:
        """The proposal that last wrote the aspect; None if the server did."""
        return self.proposal if self.from_producer else None

    @property
    def changed(self) -> bool:
        return self.earlier is None or self.earlier.version != self.version

    @property
    def _given_metadata(self) -> Mapping[str, Any]:
        """The server's later writes carry none of their cause's, and a generic patch drops its own."""
        is_kept = self.run_id != NO_RUN_ID or (self.from_producer and self.proposal.change_type != "PATCH")
        return (self.proposal.system_metadata or {}) if is_kept else {}

    @property
    def forces_indexing(self) -> bool:
        given = self.proposal.system_metadata
        properties = given and given.get("properties")
        if not isinstance(properties, dict) or "forceIndexing" not in properties:
            return False
        return bool(self._given_metadata) and str(properties["forceIndexing"]).lower() == "true"

    @property
    def system_metadata(self) -> Value:
        metadata = {**self._given_metadata, "runId": self.run_id, "lastRunId": self.last_run_id}
        metadata["version"] = str(self.version)
        metadata["lastObserved"] = metadata.get("lastObserved") or self.time
        if not self.changed:
            metadata["properties"] = {**(metadata.get("properties") or {}), "isNoOp": "true"}
        return metadata

    def history(self) -> Iterator["Row"]:
        """The row of each write that took effect, from this one back to the first."""
        row: Row | None = self
        while row:
            yield row
            row = row.earlier


class Store:
    def __init__(self) -> None:
        self.entities: dict[str, Mapping[str, Row]] = {}  # an entity's mapping is replaced, never edited
        # Who has ever claimed a name that must be unique. Not all still do, so readers check each.
        self.claimants: dict[Hashable, dict[str, None]] = {}

    def rows(self, urn: str) -> Mapping[str, Row]:
        return self.entities.get(urn, NO_ROWS)

    def urns(self) -> list[str]:
        return list(self.entities)

    def row(self, urn: str, aspect: str) -> Row | None:
        return self.rows(urn).get(aspect)

    def value(self, urn: str, aspect: str) -> Value | None:
        row = self.rows(urn).get(aspect)
        return row.value if row else None

    def is_removed(self, urn: str) -> bool:
        """Whether the entity is soft-deleted."""
        return bool((self.value(urn, "status") or {}).get("removed"))

    def put(self, urn: str, aspect: str, row: Row | None) -> None:
        """Replaces a row behind the server's back, or with None deletes it."""
        rows = {name: kept for name, kept in {**self.rows(urn), aspect: row}.items() if kept}
        if rows:
            self.entities[urn] = rows
        else:
            self.entities.pop(urn, None)

    def fork(self) -> "Store":
        fork = Store()
        fork.entities = self.entities.copy()
        fork.claimants = {name: urns.copy() for name, urns in self.claimants.items()}
        return fork


class Transaction(Store):
    """Writes that see each other, and reach the store together or not at all."""

    def __init__(self, store: Store) -> None:
        self._store, self.claimants = store, store.claimants
        self.staged: dict[str, dict[str, Row]] = {}

    def rows(self, urn: str) -> Mapping[str, Row]:
        return self.staged.get(urn) or self._store.rows(urn)

    def urns(self) -> list[str]:
        return list({**self._store.entities, **self.staged})

    def open(self, urn: str) -> dict[str, Row]:
        """An entity's rows, to write to."""
        rows = self.staged.get(urn)
        if rows is None:
            rows = self.staged[urn] = {**self._store.entities.get(urn, NO_ROWS)}
        return rows

    def commit(self) -> None:
        self._store.entities.update({urn: rows for urn, rows in self.staged.items() if rows})
