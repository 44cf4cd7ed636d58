"""One variant's life on its own server: start, ingest, read back, replay, read back, tear down."""

from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timezone

from gate._analysis.expected import Expected
from gate._codes import Code
from gate._engine.artifact import Artifact, Checked
from gate._engine.context import Run, Toolkit
from gate._engine.plan import Plan
from gate._engine.scorecard import Scorecard, replay_changes
from gate._readback.aspects import AspectReading
from gate._readback.cli_report import judge
from gate._readback.gms import Gms
from gate._readback.index import IndexReading
from gate._readback.reader import Reader
from gate._readback.startup import healthy_gms, identity
from gate._results import VariantResult
from gate._server import Backend, Server
from gate._steps import Step
from gate._text import plural


def step_names(plan: Plan) -> list[str]:
    """The steps that follow a backend's own stages."""
    return [
        *("health", "identity"),
        *(["preload"] if plan.preload else []),
        *("ingest", "aspects", "settle", "relationships"),
        *("replay", "replay-aspects", "replay-settle", "replay-relationships", "compare"),
        *(["contracts"] if plan.contracts else []),
        *("diagnostics", "teardown"),
    ]


@dataclass(frozen=True)
class Lifecycle:
    run: Run
    toolkit: Toolkit
    checked: Checked
    outcome: VariantResult
    scorecard: Scorecard

    def prove(self, backend: Backend) -> None:
        steps, name = self.run.steps, self.outcome.name
        server = backend.server(name)
        try:
            for stage in backend.stages:
                with steps(stage, name) as step:
                    server.start(stage, step)
            self._exercise(server)
        finally:
            with steps("diagnostics", name, shielded=True) as step:
                for file_name, text in server.diagnostics(step):
                    self.run.attach_log(name, file_name, text)
            with steps("teardown", name, shielded=True) as step:
                server.teardown(step)
            self.outcome.stack = server.facts()

    def _exercise(self, server: Server) -> None:
        steps, outcome, artifact = self.run.steps, self.outcome, self.checked.artifact
        name = outcome.name
        with steps("health", name) as step:
            size = sum(frozen.size for frozen in (artifact, *self.checked.preloads))
            gms = healthy_gms(server, step, size)
            step.summarise(server.url)
        with closing(gms):
            with steps("identity", name) as step:
                outcome.server = identity(gms, server, self.run.plan.lock.upstream, step)
                self.toolkit.cli.require_locked_version()
                step.summarise(
                    f"GMS reports {outcome.server['version']}; CLI {self.toolkit.cli.facts['version']}"
                )
            if self.checked.preloads:
                with steps("preload", name) as step:
                    self._preload(gms, server, step)

            reader = self._reader(gms, server, self.checked.expected, artifact, self.run.plan.profile.exact)
            with steps("ingest", name) as step:
                outcome.written += self._ingest(artifact, server, step, "ingest")
            first = self._read_back("", reader, None)

            outcome.signals["replay_run_ids"] = "not observed"
            with steps("replay", name) as step:
                outcome.written += self._ingest(artifact, server, step, "replay")
            second = self._read_back("replay-", reader, first[0])

        with steps("compare", name) as step:
            snapshot = self.scorecard.snapshot(*second)
            step.report(replay_changes(self.scorecard.snapshot(*first), snapshot))
            outcome.snapshot_sha256 = self.scorecard.snapshot_sha256(snapshot)
            step.summarise(f"snapshot {outcome.snapshot_sha256[:12]}")
        if self.run.plan.contracts:
            with steps("contracts", name) as step:
                self._hold_to_contracts(*second, step)

    def _ingest(self, artifact: Artifact, server: Server, step: Step, log_name: str) -> list[int]:
        """The count that the CLI reports as written, if it reports one."""
        artifact.require_unchanged()
        done = self.toolkit.cli.ingest(artifact.path, server.url, artifact.deadlines.ingest)
        self.run.attach_log(self.outcome.name, f"{log_name}.stdout.log", done.stdout)
        self.run.attach_log(self.outcome.name, f"{log_name}.stderr.log", done.stderr)
        written, findings = judge(done, artifact.analysis.records, self.toolkit.cli.facts["version"])
        if findings and (trouble := server.trouble()):
            step.report([Code.SERVER_DOWN.finding(trouble)])
        step.report(findings)
        artifact.require_unchanged()
        step.summarise(f"{written:,} of {artifact.analysis.records:,} written" if written is not None else "")
        return [] if written is None else [written]

    def _reader(
        self, gms: Gms, server: Server, expected: Expected, artifact: Artifact, exact: bool
    ) -> Reader:
        deadlines = artifact.deadlines
        return Reader(
            gms,
            server,
            expected,
            self.toolkit.schema,
            exact=exact,
            aspect_seconds=deadlines.aspects,
            index_seconds=deadlines.relationships,
        )

    def _preload(self, gms: Gms, server: Server, step: Step) -> None:
        for number, preload in enumerate(self.checked.preloads, 1):
            self._ingest(preload, server, step, f"preload-{number}")
            if not step.failed:
                step.report(
                    self._reader(gms, server, preload.analysis.expected, preload, False).settle(step).findings
                )
            if step.failed:
                return

    def _read_back(
        self, prefix: str, reader: Reader, replaying: AspectReading | None
    ) -> tuple[AspectReading, IndexReading]:
        steps, outcome = self.run.steps, self.outcome
        self.scorecard.enter(None, None)
        with steps(f"{prefix}aspects", outcome.name) as step:
            aspects = reader.aspects(step, replaying)
            step.report(aspects.findings)
            self._enter(aspects, None, step)
            if aspects.replay_seen:
                outcome.signals["replay_run_ids"] = "observed"
        with steps(f"{prefix}settle", outcome.name) as step:
            settled = reader.settle(step)
            step.report(settled.findings)
            outcome.signals["consumer_lag"] = "observed" if settled.drained else "not observed"
            self._enter(settled.aspects, None, step)
            step.summarise("consumers drained" if settled.drained else "consumer lag not observed")
        with steps(f"{prefix}relationships", outcome.name) as step:
            index = reader.index(step)
            step.report(index.findings)
            self._enter(settled.aspects, index, step)
        return settled.aspects, index

    def _enter(self, aspects: AspectReading, index: IndexReading | None, step: Step) -> None:
        self.scorecard.enter(aspects, index)
        outcome = self.outcome
        points = f", {plural(outcome.points, 'point')}" if outcome.points else ""
        step.summarise(
            plural(outcome.relationships, "edge") + points if index else plural(outcome.aspects, "aspect")
        )

    def _hold_to_contracts(self, aspects: AspectReading, index: IndexReading, step: Step) -> None:
        from gate._contracts.rules import hold_to_contracts

        values = {key: stored.value for key, stored in aspects.stored.items()}
        findings, checks = hold_to_contracts(
            self.run.plan.contracts, values, index.points, datetime.now(timezone.utc)
        )
        step.report(findings)
        self.outcome.checks += checks
        met, unmeasured = (
            sum(check.status == status for check in checks) for status in ("passed", "not-measured")
        )
        step.summarise(f"{met:,} of {plural(len(checks), 'rule')} met, {unmeasured:,} not measured")
