"""The interface of the server that `serve` gives to a producer, and the stand-in behind that interface."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from gate.checks.lint.stored_files import Preload
from gate.checks.push.findings import review_push
from gate.findings import Code, Finding, GateError
from gate.model.sdk.schema import load_schema
from gate.model.standin import StandIn
from gate.model.standin.service import Service
from gate.release import MODELLED


@dataclass(frozen=True)
class PushOutcome:
    """What became of everything that was sent to the server."""

    findings: list[Finding]
    service: Service  # the model of the server, with the traffic that `--record` saves
    proposals: int
    has_changed_metadata: bool  # also by a write that the model cannot interpret
    notes: list[str] = field(default_factory=list)
    credentials: Collection[str] = ()  # the tokens and cookies that requests carried, for `--record` to mask


@dataclass(frozen=True)
class Teardown:
    """How the server ended."""

    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    was_lent: bool = False  # Another process has used it, so it has done a job even if it was sent nothing.


class ServedGms(Protocol):
    """A server for one `gms-gate serve`. Call `stop` whatever `start` did."""

    greeting: str  # tells the user of a `serve` without a command what is listening

    def start(self) -> str:
        """Make the server ready for requests, with its preloads stored, and return its URL."""

    def attend(self) -> bool:
        """Do what is due while `serve` has no command, and return whether the server can go on."""

    def review(self) -> PushOutcome:
        """Accept no more writes, and return what became of those that were sent."""

    def stop(self) -> Teardown:
        """Remove the server, and return how that went."""


class ServedStandIn:
    """A `ServedGms` that is a stand-in in this process."""

    greeting = "The stand-in is listening."

    def __init__(self, port: int, preloads: Sequence[Preload], datahub: str | None) -> None:
        self._port = port
        self._server = StandIn(load_schema(datahub or MODELLED.version), port=port)
        self._preloads = preloads

    def start(self) -> str:
        """Store the preloads, start to listen, and return the URL."""
        for document, allow in self._preloads:
            self._server.preload(document, allow)
        try:
            self._server.start()
        except OSError as error:
            raise cannot_listen_error(self._port, error) from None
        return self._server.url

    def attend(self) -> bool:
        """Return True, because the stand-in's own threads do all of its work."""
        return True

    def review(self) -> PushOutcome:
        """Close every connection, and return what DataHub would have lost."""
        self._server.hang_up()  # From here on, no write can be accepted and then left out of the report.
        findings = review_push(self._server)
        traffic = self._server.traffic
        return PushOutcome(findings, self._server, len(traffic.proposals), traffic.has_changed_metadata)

    def stop(self) -> Teardown:
        """Stop the stand-in, which cannot fail."""
        self._server.stop()
        return Teardown()


def cannot_listen_error(port: int, error: OSError) -> GateError:
    """Build the usage error for a `--port` that cannot be had."""
    return Code.USAGE.error(f"cannot listen on http://127.0.0.1:{port}: {os.strerror(error.errno or 0)}")
