"""The interface of the server behind the fixture, and the stand-in behind that interface."""

import copy
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, Protocol

import pytest

from gate.checks.lint.stored_files import Preload
from gate.checks.push.findings import review_push
from gate.evidence.report.wording import format_findings
from gate.findings import Code, Finding, GateError
from gate.model.client.document import Document
from gate.model.sdk.schema import load_schema
from gate.model.standin import StandIn
from gate.release import MODELLED
from gate.step import pick_findings_to_show

Direction = Literal["outgoing", "incoming"]


@dataclass(frozen=True)
class Review:
    """What became of the requests since the last test ended."""

    findings: list[Finding]
    notes: list[str] = field(default_factory=list)  # sentences to show with the findings


class FixtureServer(Protocol):
    """One URL for a whole pytest session. The reads are those of `DataHubGms`, which describes them."""

    url: str

    def begin_test(self) -> None:
        """Put a catalog behind the URL that holds only the project's preloads."""

    def review(self) -> Review:
        """Wait for the queued writes, and return what became of the requests so far."""

    def end_test(self) -> Review:
        """Return the last review of the requests so far, and forget them. No write can slip between."""

    def stop(self) -> None:
        """Stop listening."""

    def preload(self, document: Document, allow: Collection[Code]) -> None: ...

    def urns(self) -> list[str]: ...

    def aspects(self, urn: str) -> dict[str, dict[str, Any]]: ...

    def points(self, urn: str, aspect: str) -> list[dict[str, Any]]: ...

    def edges(self, urn: str, direction: Direction) -> list[tuple[str, str]]: ...


class StandInForTests:
    """A `FixtureServer` that is a stand-in in this process."""

    def __init__(self, preloads: Sequence[Preload], datahub: str | None) -> None:
        self._server = StandIn(load_schema(datahub or MODELLED.version))
        self._preloads = preloads
        self.begin_test()  # This reports a faulty preload here, and only once.
        self._server.start()
        self.url = self._server.url

    def begin_test(self) -> None:
        self._server.reset()
        for document, allow in self._preloads:
            self.preload(document, allow)

    def review(self) -> Review:
        return Review(review_push(self._server))

    def end_test(self) -> Review:
        with self._server.lock:
            review = self.review()
            if not self._server.traffic.is_empty:
                self._server.reset()
        return review

    def stop(self) -> None:
        self._server.stop()

    def preload(self, document: Document, allow: Collection[Code]) -> None:
        self._server.preload(document, allow)

    def urns(self) -> list[str]:
        with self._drained():
            return sorted(self._server.gms.store.entities)

    def aspects(self, urn: str) -> dict[str, dict[str, Any]]:
        with self._drained():
            return {name: copy.deepcopy(row.value) for name, row in self._server.gms.read(urn).items()}

    def points(self, urn: str, aspect: str) -> list[dict[str, Any]]:
        with self._drained():
            return [copy.deepcopy(row.value) for row in self._server.gms.timeseries.points(urn, aspect)]

    def edges(self, urn: str, direction: Direction) -> list[tuple[str, str]]:
        with self._drained():
            graph = self._server.gms.graph
            if direction == "outgoing":
                return sorted({(edge.type, edge.target) for edge in graph.outgoing(urn)})
            return sorted({(edge.type, edge.source) for edge in graph.incoming(urn)})

    @contextmanager
    def _drained(self) -> Iterator[None]:
        """Wait for the queued writes, and let no other write in during the block."""
        with self._server.lock:
            self._server.drain()
            yield


def fail_test(findings: Sequence[Finding]) -> NoReturn:
    """Fail the current test, or its set-up, with these findings and without a traceback."""
    raise pytest.fail.Exception(format_findings(pick_findings_to_show(findings)), pytrace=False) from None


@contextmanager
def failing_on_gate_error() -> Iterator[None]:
    """Turn a GateError in the block into a failure of the current test."""
    try:
        yield
    except GateError as error:
        fail_test(error.findings)
