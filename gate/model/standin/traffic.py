"""Records what the stand-in's clients have read and written, and what went wrong with it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from gate.findings import Finding
from gate.model.schema.proposal import Proposal
from gate.model.server.faults import Fault
from gate.model.server.store import Row, get_run_id
from gate.values import AspectKey

# The entity types in which an ingestion reports on its own run.
RUN_REPORT_TYPES = frozenset({"dataHubIngestionSource", "dataHubExecutionRequest"})
_CHECKPOINT_ASPECT = "datahubIngestionCheckpoint"


class Traffic:
    """All requests since the stand-in was last reset. A push's findings and recording are made from it."""

    def __init__(self) -> None:
        self.proposals: list[Proposal] = []
        self.faults: list[Fault] = []
        # Failures that have no proposal: unreadable writes, refused mutations, and the stand-in's crashes.
        self.mishaps: list[Finding] = []
        self.unmodelled: Counter[str] = Counter()  # how often each HTTP 501 message was sent
        # Writes that replace an earlier one on purpose, so that what they leave out is no loss.
        self.intended_overwrites: set[Proposal] = set()
        # The record numbers of synchronous writes that replace an earlier request's, perhaps on purpose.
        self.sequential_overwrites: set[int] = set()
        self.writes_by_trace_id: dict[str, list[Proposal]] = {}
        self.trace_ids: dict[Proposal, str] = {}
        self.request_count = 0  # requests of any kind
        # What was ever hard-deleted or rolled back. The store says what, if anything, has taken its place.
        self.removed_aspects: set[AspectKey] = set()
        self.removed_points: list[tuple[AspectKey, Row]] = []
        self._write_request_count = 0
        self._read_aspects: set[AspectKey] = set()
        self._latest_writes: dict[AspectKey, Proposal] = {}
        self._failures: set[object] = set()

    @property
    def deleted_count(self) -> int:
        """Return the number of aspects and points that were hard-deleted or rolled back."""
        return len(self.removed_aspects) + len(self.removed_points)

    @property
    def is_empty(self) -> bool:
        """Return whether no client has written, deleted, or sent a failed write or an unmodelled request."""
        return not (self.proposals or self.deleted_count or self.mishaps or self.unmodelled)

    @property
    def has_changed_metadata(self) -> bool:
        """Return whether a client wrote or deleted more than the CLI's own run reports and checkpoints."""
        bookkeeping_urns = {
            proposal.urn
            for proposal in self.proposals
            if proposal.aspect == _CHECKPOINT_ASPECT or _is_cli_run_report(proposal)
        }
        if self.deleted_count:
            return True
        return any(proposal.urn not in bookkeeping_urns for proposal in self.proposals)

    def record_read(self, urn: str, aspects: Iterable[str]) -> None:
        """Remember that a client read these aspects, so that overwriting one later counts as deliberate."""
        self._read_aspects.update((urn, aspect) for aspect in aspects)

    def assign_numbers(self, request: Sequence[Proposal]) -> None:
        """Number a write request's proposals: set each one's `record` and `request`.

        `record` is its position among all proposals received, and `request` that of its request among all
        writes.
        """
        for record, proposal in enumerate(request, len(self.proposals)):
            proposal.record = record
            proposal.request = self._write_request_count
        self._write_request_count += 1

    def record_write(self, request: Sequence[Proposal], trace_id: str, *, queued: bool) -> None:
        """Remember a request's proposals and trace id, and note which overwrite an aspect on purpose.

        An overwrite is intended if the aspect was read first, the run id differs, or it is a `status` or an
        ingestion's run report. Any other synchronous overwrite of an earlier request's write is noted as
        sequential.
        """
        self.proposals += request
        self.writes_by_trace_id.setdefault(trace_id, []).extend(request)
        for proposal in request:
            self.trace_ids[proposal] = trace_id
            key = proposal.urn, proposal.aspect
            if earlier := self._latest_writes.get(key):
                if (
                    key in self._read_aspects
                    or get_run_id(earlier) != get_run_id(proposal)
                    or _is_status_or_run_report(proposal)
                ):
                    self.intended_overwrites.add(proposal)
                elif not queued and earlier.request != proposal.request:
                    self.sequential_overwrites.add(proposal.record)
            self._latest_writes[key] = proposal
            if queued:
                # A sink buffers its writes, so an earlier read does not show that the sender knew this one.
                self._read_aspects.discard(key)

    def remember_failure(self, request: Sequence[Proposal], refusal: Fault) -> bool:
        """Remember that a write request was refused, and return whether that is the first time.

        A retry, with the same proposals and the same refusal message, gives False.
        """
        writes = [(write.urn, write.aspect, get_run_id(write), write.value) for write in request]
        failure = refusal.message, hash(repr(writes))
        is_new = failure not in self._failures
        self._failures.add(failure)
        return is_new


def _is_cli_run_report(proposal: Proposal) -> bool:
    """Return whether a proposal is part of the report that the DataHub CLI writes about its own run.

    That is any aspect of a `cli-` ingestion source, or the input of an execution request from such a source.
    """
    if proposal.aspect == "dataHubExecutionRequestInput" and isinstance(proposal.value, dict):
        source = proposal.value.get("source")
        return isinstance(source, dict) and source.get("type") == "CLI_INGESTION_SOURCE"
    return proposal.urn.startswith("urn:li:dataHubIngestionSource:cli-")


def _is_status_or_run_report(proposal: Proposal) -> bool:
    """Return whether a proposal writes `status`, an ingestion source or an execution request.

    Such a write exists to replace the one before.
    """
    return proposal.aspect == "status" or proposal.entity_type in RUN_REPORT_TYPES
