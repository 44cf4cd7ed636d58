"""The object that the `datahub_gms` fixture gives to a test."""

from typing import Any, Literal

from gate.checks.lint.baseline_use import BaselineUse, pair_with_tolerated_codes
from gate.checks.lint.stored_files import PRELOAD, no_metadata_error
from gate.cli.check_api import Metadata, read_preloads
from gate.cli.pytest_plugin.servers import FixtureServer, fail_test, failing_on_gate_error
from gate.evidence.report.wording import format_findings
from gate.finding_policy import SeverityPolicy
from gate.findings import Code, Exit, Finding, GateError, exit_status, waivable_code
from gate.step import pick_findings_to_show


class DataHubGms:
    """DataHub's server, or a stand-in for it. Each read first waits for the writes that are still queued."""

    def __init__(
        self, server: FixtureServer, allowed: set[Code], baseline: BaselineUse, datahub: str | None
    ) -> None:
        self._server = server
        self._baseline = baseline
        self._datahub = datahub
        self._allowed = allowed  # shared with the plugin, which reads it after the test

    def __repr__(self) -> str:
        return f"<DataHubGms {self.url}>"

    @property
    def url(self) -> str:
        """Return the server's base URL, for an emitter or a client of DataHub's SDK."""
        return self._server.url

    def preload(self, metadata: Metadata) -> None:
        """Store metadata on the server as the test's initial state: files, folders, dicts or SDK proposals.

        Raise ValueError if DataHub would lose any of it, or if there is no metadata in it.
        """
        try:
            stored = read_preloads(metadata)
            if not stored.documents:
                raise no_metadata_error(PRELOAD)
            policy = SeverityPolicy(frozenset(self._allowed))
            for document, codes in pair_with_tolerated_codes(stored, policy, self._baseline, self._datahub):
                self._server.preload(document, codes)
        except GateError as error:
            if exit_status(error.findings) is Exit.UNFIT:  # The metadata is not at fault.
                fail_test(error.findings)
            raise ValueError(format_findings(pick_findings_to_show(error.findings))) from None

    def allow(self, *codes: str) -> None:
        """Let this test pass in spite of findings with these codes."""
        try:
            self._allowed.update(map(waivable_code, codes))
        except GateError as error:
            raise ValueError(str(error)) from None

    def urns(self) -> list[str]:
        """Return the URN of every stored entity, sorted."""
        with failing_on_gate_error():
            return self._server.urns()

    def aspects(self, urn: str) -> dict[str, dict[str, Any]]:
        """Return an entity's aspects as JSON, by name, including those that the server added."""
        with failing_on_gate_error():
            return self._server.aspects(str(urn))

    def points(self, urn: str, aspect: str) -> list[dict[str, Any]]:
        """Return the stored values of an entity's timeseries aspect as JSON, newest first."""
        with failing_on_gate_error():
            return self._server.points(str(urn), aspect)

    def edges(
        self, urn: str, direction: Literal["outgoing", "incoming"] = "outgoing"
    ) -> list[tuple[str, str]]:
        """Return an entity's outgoing or incoming edges, as sorted pairs of a type and the other end's URN.

        The type is a relationship's name, such as `DownstreamOf`.
        """
        if direction not in ("outgoing", "incoming"):
            raise ValueError(f"the direction is `outgoing` or `incoming`, not `{direction}`")
        with failing_on_gate_error():
            return self._server.edges(str(urn), direction)

    def findings(self) -> list[Finding]:
        """Return the errors and warnings for what was sent so far, also if allowed or accepted."""
        return self._server.review().findings
