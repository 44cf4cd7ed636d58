"""Primary storage: the latest version of each aspect, as the server keeps it in SQL."""

import enum
from collections import ChainMap
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

from gate.model.schema.proposal import Proposal
from gate.values import find_mismatches

Value = dict[str, Any]  # the value of an aspect, as parsed JSON

SYSTEM_ACTOR = "urn:li:corpuser:__datahub_system"
NO_RUN_ID = "no-run-id-provided"
NO_ROWS: Mapping[str, "Row"] = {}


def get_run_id(proposal: Proposal) -> str:
    """Return the run id in a proposal's system metadata, or the server's placeholder if it has none."""
    return (proposal.system_metadata or {}).get("runId") or NO_RUN_ID


class Rewrite(enum.Enum):
    """Names a way in which the server stores another value than it was sent, without losing anything."""

    NUMBER_TYPE = "number-type"
    FLOAT32 = "float32"
    EARLIER_FORM = "earlier-form"
    KEY_FROM_URN = "key-from-urn"
    POINTS_MERGED = "points-merged"
    OWNER_TYPES = "owner-types"
    DOMAIN_ASSOCIATIONS = "domain-associations"
    IS_LATEST = "is-latest"
    ASSERTION_FIELDS = "assertion-fields"
    LOWERCASED_URN = "lowercased-urn"


def find_number_rewrites(sent: object, stored: object) -> tuple[Rewrite, ...]:
    """Return how a value's numbers changed when they were given the types that the schema declares."""
    if sent is stored:
        return ()
    rewrites: list[Rewrite] = []
    for _, before, after in find_mismatches(sent, stored):
        if type(before) not in (int, float):
            continue
        if before == after:
            rewrite = Rewrite.NUMBER_TYPE
        elif type(after) is float:
            rewrite = Rewrite.FLOAT32
        else:
            continue
        if rewrite not in rewrites:
            rewrites.append(rewrite)
    return tuple(rewrites)


@dataclass(slots=True, eq=False)
class Row:
    """One version of one aspect of one entity.

    Forked stores share their rows and values, so neither is ever edited once it is stored.
    """

    value: Value
    proposal: Proposal  # the proposal that wrote the row, or that made the server write it
    from_producer: bool  # False if the server made the value itself, in answer to `proposal`
    run_id: str
    time: int  # when this row was written
    created: int  # when the value last changed
    version: int = 1
    last_run_id: str = NO_RUN_ID
    earlier: "Row | None" = None  # the row that this one replaced
    rewrites: tuple[Rewrite, ...] = ()
    before_hooks: Value | None = None  # the value before the hooks ran, if they changed it
    size: int = 0  # in bytes; exact only near a limit
    searchable: bool = True  # False if the search index did not take this value
    batched_patches: tuple[Proposal, ...] = ()  # patches before `proposal` that have no row of their own

    @property
    def writer(self) -> Proposal | None:
        """Return the proposal that wrote this row, or None if the server made the value itself."""
        return self.proposal if self.from_producer else None

    @property
    def changed(self) -> bool:
        """Return whether this write created the aspect or gave it a new version."""
        return self.earlier is None or self.earlier.version != self.version

    @property
    def _sent_metadata(self) -> Mapping[str, Any]:
        """Return the `systemMetadata` of the proposal behind this row, or {} if the server drops it.

        The writes that the server makes later take none, and a generic patch drops its own.
        """
        is_kept = self.run_id != NO_RUN_ID or (self.from_producer and self.proposal.change_type != "PATCH")
        return (self.proposal.system_metadata or {}) if is_kept else {}

    @property
    def forces_indexing(self) -> bool:
        """Return whether the row's system metadata has the property `forceIndexing` set to true."""
        metadata = self.proposal.system_metadata
        properties = metadata and metadata.get("properties")
        if not isinstance(properties, dict) or "forceIndexing" not in properties:
            return False
        return bool(self._sent_metadata) and str(properties["forceIndexing"]).lower() == "true"

    @property
    def system_metadata(self) -> Value:
        """Return the system metadata that a reader gets with this row."""
        metadata = {**self._sent_metadata, "runId": self.run_id, "lastRunId": self.last_run_id}
        metadata["version"] = str(self.version)
        metadata["lastObserved"] = metadata.get("lastObserved") or self.time
        if not self.changed:
            metadata["properties"] = {**(metadata.get("properties") or {}), "isNoOp": "true"}
        return metadata

    def history(self) -> Iterator["Row"]:
        """Yield the row of each write that took effect, from this one back to the first."""
        row: Row | None = self
        while row:
            yield row
            row = row.earlier


class Store:
    """Keeps the latest row of each aspect, by URN and aspect name.

    `built_in_urns` are the entities that DataHub's start-up has created, and `load_built_in` gives the rows
    of one. Such an entity is read like any other, but joins `entities` only once it is changed.
    """

    def __init__(
        self,
        built_in_urns: Collection[str] = (),
        load_built_in: Callable[[str], Mapping[str, Row]] = lambda urn: NO_ROWS,
    ) -> None:
        self.built_in_urns = built_in_urns  # Forks share it, so a hard delete replaces it.
        self._load_built_in = load_built_in
        self.entities: dict[str, Mapping[str, Row]] = {}  # An entity's mapping is replaced, never edited.
        # The URNs whose values have ever had a key (see `registry.lookup_keys`), as an ordered set.
        # Nothing is removed, so a reader must check that the current value still has the key.
        self.urns_by_lookup_key: dict[Hashable, dict[str, None]] = {}

    def rows(self, urn: str) -> Mapping[str, Row]:
        """Return an entity's rows by aspect name. An unknown entity has none."""
        rows = self.entities.get(urn)
        if rows is not None:
            return rows
        return self._load_built_in(urn) if urn in self.built_in_urns else NO_ROWS

    def urns(self) -> list[str]:
        """Return the URN of every stored entity, including the built-in ones."""
        return list(dict.fromkeys((*self.entities, *self.built_in_urns)))

    def row(self, urn: str, aspect: str) -> Row | None:
        """Return the latest row of an aspect, or None if it is not stored."""
        return self.rows(urn).get(aspect)

    def value(self, urn: str, aspect: str) -> Value | None:
        """Return the latest value of an aspect, or None if it is not stored."""
        row = self.rows(urn).get(aspect)
        return row.value if row else None

    def is_removed(self, urn: str) -> bool:
        """Return whether the entity is soft-deleted."""
        return bool((self.value(urn, "status") or {}).get("removed"))

    def put(self, urn: str, aspect: str, row: Row | None) -> None:
        """Replace a row directly, without any rule or indexing. Passing None deletes the row."""
        rows = dict(self.rows(urn))
        if row:
            rows[aspect] = row
        else:
            rows.pop(aspect, None)
        if rows:
            self.entities[urn] = rows
        else:
            self.entities.pop(urn, None)
            if urn in self.built_in_urns:
                self.built_in_urns = frozenset(self.built_in_urns) - {urn}

    def fork(self) -> "Store":
        """Return a copy that can be written to without changing this store."""
        fork = Store(self.built_in_urns, self._load_built_in)
        fork.entities = self.entities.copy()
        fork.urns_by_lookup_key = {key: urns.copy() for key, urns in self.urns_by_lookup_key.items()}
        return fork

    def view(self) -> "Store":
        """Return, in constant time, a store that reads through to this one and keeps its writes to itself.

        It is for trying out one request: unlike a fork, it still shows an entity that was deleted from it.
        """
        view = Store(self.built_in_urns, self._load_built_in)
        view.entities = cast(Any, ChainMap({}, self.entities))
        view.urns_by_lookup_key = self.urns_by_lookup_key  # A surplus entry is harmless.
        return view


class Transaction(Store):
    """Collects writes that see each other, and that reach the store together or not at all."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.urns_by_lookup_key = store.urns_by_lookup_key
        self.staged: dict[str, dict[str, Row]] = {}

    def rows(self, urn: str) -> Mapping[str, Row]:
        """Return an entity's rows, including those that are not yet committed."""
        return self.staged.get(urn) or self._store.rows(urn)

    def urns(self) -> list[str]:
        """Return the URN of every entity, including those that are not yet committed."""
        return list(dict.fromkeys((*self._store.urns(), *self.staged)))

    def writable_rows(self, urn: str) -> dict[str, Row]:
        """Return this transaction's own copy of an entity's rows, which the caller may change."""
        rows = self.staged.get(urn)
        if rows is None:
            rows = self.staged[urn] = {**self._store.rows(urn)}
        return rows

    def commit(self) -> None:
        """Write the staged rows to the store."""
        self._store.entities.update({urn: rows for urn, rows in self.staged.items() if rows})
