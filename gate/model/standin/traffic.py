"""What the stand-in's clients have done, and what came of it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from gate.findings import Finding
from gate.model.schema.proposal import Proposal
from gate.model.server.faults import Fault
from gate.model.server.store import run_id_of

# The entity types in which the official CLI reports on its own run.
RUN_REPORT_TYPES = ("dataHubIngestionSource", "dataHubExecutionRequest")
_CHECKPOINT = "datahubIngestionCheckpoint"


class Traffic:
    def __init__(self) -> None:
        self.proposals: list[Proposal] = []
        self.faults: list[Fault] = []
        self.informed: set[Proposal] = set()  # writes that replace a value on purpose
        self.in_sequence: set[int] = set()  # the records of synchronous ones that may well do so
        self.unmodelled: Counter[str] = Counter()
        self.mishaps: list[Finding] = []  # of requests that never became proposals
        self.traces: dict[str, list[Proposal]] = {}  # the writes of each request, by its trace id
        self.trace_ids: dict[Proposal, str] = {}
        self.answered = 0  # requests of any kind
        self.deleted = 0  # aspects and points that were hard-deleted
        self._requests = 0
        self._read: set[tuple[str, str]] = set()
        self._latest: dict[tuple[str, str], Proposal] = {}
        self._failures: set[object] = set()

    def note_read(self, urn: str, aspects: Iterable[str]) -> None:
        self._read.update((urn, aspect) for aspect in aspects)

    def number(self, request: Sequence[Proposal]) -> None:
        for record, proposal in enumerate(request, len(self.proposals)):
            proposal.record, proposal.request = record, self._requests
        self._requests += 1

    def note_write(self, request: Sequence[Proposal], trace_id: str, *, queued: bool) -> None:
        self.proposals += request
        self.traces.setdefault(trace_id, []).extend(request)
        self.trace_ids.update(dict.fromkeys(request, trace_id))
        for proposal in request:
            key = proposal.urn, proposal.aspect
            if earlier := self._latest.get(key):
                if key in self._read or run_id_of(earlier) != run_id_of(proposal) or _is_progress(proposal):
                    self.informed.add(proposal)
                elif not queued and earlier.request != proposal.request:
                    self.in_sequence.add(proposal.record)
            self._latest[key] = proposal
            if queued:  # a sink buffers, so what was read before this write says nothing of it
                self._read.discard(key)

    @property
    def is_empty(self) -> bool:
        return not (self.proposals or self.deleted or self.mishaps or self.unmodelled)

    @property
    def has_changed_metadata(self) -> bool:
        """Whether a client wrote or deleted more than the CLI's own reports and checkpoints."""
        checkpoints = {each.urn for each in self.proposals if each.aspect == _CHECKPOINT}
        reports = {each.urn for each in self.proposals if _is_of_a_cli_run(each)}
        bookkeeping = checkpoints | reports
        return bool(self.deleted) or any(each.urn not in bookkeeping for each in self.proposals)

    def is_retry(self, request: Sequence[Proposal], refusal: Fault) -> bool:
        """The SDK repeats a request that got a 500, and its faults are told once."""
        writes = [(each.urn, each.aspect, run_id_of(each), each.value) for each in request]
        failure = refusal.message, hash(repr(writes))
        known = failure in self._failures
        self._failures.add(failure)
        return known


def _is_of_a_cli_run(proposal: Proposal) -> bool:
    if proposal.aspect == "dataHubExecutionRequestInput" and isinstance(proposal.value, dict):
        source = proposal.value.get("source")
        return isinstance(source, dict) and source.get("type") == "CLI_INGESTION_SOURCE"
    return proposal.urn.startswith("urn:li:dataHubIngestionSource:cli-")


def _is_progress(proposal: Proposal) -> bool:
    """A soft delete, or a report on an ingestion, is there to replace the one before."""
    return proposal.aspect == "status" or proposal.entity_type in RUN_REPORT_TYPES
