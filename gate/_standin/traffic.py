"""What the stand-in's clients have done, and what came of it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from gate._codes import Finding
from gate._gms.faults import Fault
from gate._schema.proposal import Proposal


class Traffic:
    def __init__(self) -> None:
        self.proposals: list[Proposal] = []
        self.faults: list[Fault] = []
        self.informed: set[Proposal] = set()  # writes that replace a value on purpose
        self.unmodelled: Counter[str] = Counter()
        self.mishaps: list[Finding] = []  # of requests that never became proposals
        self.traces: dict[str, Sequence[Proposal]] = {}
        self._requests = 0
        self._read: set[tuple[str, str]] = set()
        self._runs: dict[tuple[str, str], object] = {}  # which run last wrote each aspect
        self._failures: set[object] = set()

    def note_read(self, urn: str, aspects: Iterable[str]) -> None:
        self._read.update((urn, aspect) for aspect in aspects)

    def number(self, request: Sequence[Proposal]) -> None:
        for record, proposal in enumerate(request, len(self.proposals)):
            proposal.record, proposal.request = record, self._requests
        self._requests += 1

    def note_write(self, request: Sequence[Proposal]) -> None:
        """A sender that has read an aspect means to replace it, and so does a new run of a pipeline."""
        self.proposals += request
        for proposal in request:
            key, run = (proposal.urn, proposal.aspect), (proposal.system_metadata or {}).get("runId")
            if key in self._read or self._runs.get(key, run) != run:
                self.informed.add(proposal)
            self._runs[key] = run

    def is_retry(self, request: Sequence[Proposal], refusal: Fault) -> bool:
        """The SDK repeats a request that got a 500, and its faults are told once."""
        failure = refusal.message, *((proposal.urn, proposal.aspect) for proposal in request)
        known = failure in self._failures
        self._failures.add(failure)
        return known
