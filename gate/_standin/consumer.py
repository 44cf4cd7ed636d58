"""The consumer stage: what becomes of proposals after their request was answered."""

from . import urns
from .defaults import default_aspects
from .errors import Invalid
from .hooks import HOOKS, Write, without_repeated_fields
from .journal import Journal
from .model import Model
from .patches import coalesce, is_generic, patched
from .proposals import WRITES, Proposal
from .shapes import Value
from .side_effects import side_effects
from .store import NO_RUN_ID, Change, Row, Store, Transaction, now
from .validators import Validators

# GMS tries a patch of these in the request too.
_TRIED_EARLY = ("globalTags", "schemaMetadata", "editableSchemaMetadata", "dataProductProperties")


class Writer:
    def __init__(self, model: Model, store: Store, journal: Journal) -> None:
        self._model = model
        self._store = store
        self._journal = journal
        self._validators = Validators(model, store)

    def vet(self, proposals: list[Proposal]) -> None:
        """The checks that can refuse a whole request. They see only what is already stored."""
        for proposal in coalesce(proposals):
            try:
                if proposal.change_type in WRITES:
                    self._validators.check(proposal.aspect, proposal.payload)
                elif proposal.change_type == "PATCH" and proposal.aspect.name in _TRIED_EARLY:
                    self._proposed_value(proposal, self._store.row(proposal.urn, proposal.aspect.name))
            except Invalid as error:
                raise type(error)(f"Failed to validate the {proposal}: {error}") from None

    def write(self, group: list[Proposal]) -> list[Change]:
        """Store a write group whole, or raise Invalid and store none of it."""
        transaction = Transaction(self._store)
        carried = {(proposal.urn, proposal.aspect.name) for proposal in group}
        for proposal in coalesce(group):
            if not self._meets_preconditions(proposal, transaction):
                continue
            if proposal.change_type != "UPDATE":
                self._create_entity(proposal.urn, proposal.system_metadata, carried, transaction)
            try:
                self._write_aspect(proposal, transaction)
            except Invalid as error:
                raise Invalid(f"Failed to apply the {proposal}: {error}") from None
        for urn, name, value, cause in side_effects(transaction):
            if aspect := self._model.key_of(urn)[0].aspects.get(name):
                self._create_entity(urn, cause.system_metadata, set(), transaction)
                transaction.write(urn, aspect, value, cause.system_metadata)
        transaction.commit()
        return transaction.changes

    def _meets_preconditions(self, proposal: Proposal, transaction: Transaction) -> bool:
        row = transaction.row(proposal.urn, proposal.aspect.name)
        version = row.system_metadata.get("version", "1") if row else "-1"
        if proposal.headers.get("if-version-match", version) != version:
            refusal = f"expected version {proposal.headers['if-version-match']}, actual version {version}"
        elif proposal.change_type == "CREATE" and row:
            refusal = "the aspect already exists"
        elif proposal.change_type == "CREATE_ENTITY" and self._predates_the_run(proposal):
            refusal = "the entity key already exists"
        else:
            return True
        if "if-version-match" in proposal.headers or proposal.headers.get("if-none-match") != "*":
            self._journal.write("WARN", f"mce-consumer batch exceptions: {proposal}: {refusal}")
        return False

    def _predates_the_run(self, proposal: Proposal) -> bool:
        # GMS asks whether the entity predates the write group, whose bounds are a matter of timing.
        key = self._store.row(proposal.urn, proposal.entity_type.key.name)
        run_id = proposal.system_metadata["runId"]
        return key is not None and (run_id == NO_RUN_ID or key.system_metadata.get("runId") != run_id)

    def _create_entity(
        self, urn: str, metadata: Value, carried: set[tuple[str, str]], transaction: Transaction
    ) -> None:
        entity_type = self._model.entity_type(urns.split(urn)[0])
        if transaction.row(urn, entity_type.key.name):
            return
        _, key = self._model.key_of(urn)
        transaction.write(urn, entity_type.key, key, metadata)
        for name, value in default_aspects(urn, entity_type, key):
            if name in entity_type.aspects and (urn, name) not in carried and not transaction.row(urn, name):
                transaction.write(urn, entity_type.aspects[name], value, metadata)

    def _write_aspect(self, proposal: Proposal, transaction: Transaction) -> None:
        urn, aspect, metadata = proposal.urn, proposal.aspect, proposal.system_metadata
        is_patch = proposal.change_type == "PATCH"
        if not is_patch and proposal.change_type not in WRITES:
            raise Invalid(f"ChangeType not supported: {proposal.change_type}")
        if aspect is proposal.entity_type.key:
            return  # The stored key is derived from the URN.
        if is_patch and is_generic(proposal.payload):
            metadata = {"runId": NO_RUN_ID, "lastRunId": NO_RUN_ID, "lastObserved": now()}
        old = transaction.row(urn, aspect.name)
        value = self._proposed_value(proposal, old)
        # Compared before the hooks run, so an aspect that they rewrite gets a new version on every replay.
        if old and aspect.record.same(value, old.value):
            transaction.touch(urn, aspect, old, metadata)
            return
        if hook := HOOKS.get(aspect.name):
            value = hook(Write(value, old.value if old else {}, is_patch, self._store))
        transaction.write(urn, aspect, value, metadata)

    def _proposed_value(self, proposal: Proposal, old: Row | None) -> Value:
        aspect, is_patch = proposal.aspect, proposal.change_type == "PATCH"
        if is_patch:
            value = self._model.conform(
                aspect, patched(aspect.name, old.value if old else None, proposal.payload)
            )
            value = without_repeated_fields(aspect.name, value)
        else:
            value = self._model.conform(aspect, proposal.payload)
        self._validators.check(aspect, value, is_patched=is_patch)
        return value
