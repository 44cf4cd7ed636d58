"""What a step is handed: the plan, the named parts of the run, and the values of earlier steps.

A step that is taken once gets the `Run`. A step that is taken for each variant gets that variant's
`VariantRun`, which has everything that the `Run` has, and the variant's own parts as well.
"""

from collections import ChainMap
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from gate.checks.lint.baseline_use import BaselineUse
from gate.checks.losses.expected import Expected
from gate.finding_policy import SeverityPolicy
from gate.host.redaction import Redactor
from gate.host.venv import Venv
from gate.host.workspace import Workspace
from gate.model.schema.types import Schema
from gate.profile import Variant
from gate.run.artifact import Artifact, ArtifactFactory
from gate.run.deadlines import Deadlines
from gate.run.embedded import EmbeddedServer
from gate.run.initial_files import InitialFilesLoader
from gate.run.official_cli import OfficialCli
from gate.run.parts import ComposePart, SlowPart, Toolkit, install_toolkit
from gate.run.plan import Plan
from gate.run.readback.gms import GmsClient
from gate.run.readback.reader import Reader
from gate.server import Server
from gate.step import Step

if TYPE_CHECKING:
    from gate.run.real.producer import ProducerPush

T = TypeVar("T")


@dataclass(eq=False)
class Run:
    """The state of a whole run. There is one of each of its parts, however many variants there are."""

    plan: Plan
    workspace: Workspace
    redactor: Redactor
    cleanup: ExitStack  # closed after the last step, whatever happened
    toolkit: SlowPart[Toolkit]
    producer_environment: SlowPart[Venv]  # the empty environment that the producer is installed into
    compose: ComposePart
    step_values: ChainMap[Callable[..., Any], Any]  # by the step's function; only the runner writes here
    notes: list[str]  # what the steps have to say of input that they took by default, or left out

    @property
    def cli(self) -> OfficialCli:
        """Return the official CLI, after waiting for its installation if need be."""
        return self.toolkit.get().cli

    @property
    def schema(self) -> Schema:
        """Return DataHub's metadata model, after waiting for the SDK's installation if need be."""
        return self.toolkit.get().schema

    @property
    def policy(self) -> SeverityPolicy:
        """Return the policy for a finding that names no file."""
        return self.plan.policy

    @cached_property
    def baseline(self) -> BaselineUse:
        """Return the use of the baseline for the findings that belong to no variant."""
        return BaselineUse(self.plan.baseline, self.plan.policy)

    def __getitem__(self, step: Callable[[Any, Step], T]) -> T:
        """Return the value of an earlier step, which must have returned one."""
        return cast(T, self.step_values[step])

    def get(self, step: Callable[[Any, Step], T]) -> T | None:
        """Return what an earlier step's function returned, or None if it was not run or raised."""
        return cast(T | None, self.step_values.get(step))

    def for_variant(self, variant: Variant) -> "VariantRun":
        """Return a `VariantRun` that shares this run's plan, workspace, tools and earlier step results.

        The results of the variant's own steps are kept apart, so that other variants do not see them.
        """
        return VariantRun(
            plan=self.plan,
            workspace=self.workspace,
            redactor=self.redactor,
            cleanup=self.cleanup,
            toolkit=self.toolkit,
            producer_environment=self.producer_environment,
            compose=self.compose,
            step_values=self.step_values.new_child(),
            notes=self.notes,
            variant=variant,
        )


def create_run(plan: Plan, workspace: Workspace, redactor: Redactor, cleanup: ExitStack) -> Run:
    """Return the `Run` object that the steps of a new run share.

    The DataHub CLI, the producer's virtual environment and Docker Compose are set up only when a step starts
    them or asks for them.
    """

    def create_producer_environment() -> Venv:
        version = plan.profile.producer.python
        return plan.environments.for_producer(version, otherwise=workspace.path / "producer")

    return Run(
        plan=plan,
        workspace=workspace,
        redactor=redactor,
        cleanup=cleanup,
        toolkit=SlowPart(lambda: install_toolkit(plan, workspace), cleanup),
        producer_environment=SlowPart(create_producer_environment, cleanup),
        compose=ComposePart(plan, workspace, redactor, cleanup),
        step_values=ChainMap(),
        notes=[],
    )


@dataclass(eq=False)
class VariantRun(Run):
    """One variant's view of a run. The parts that are defined here belong to that variant alone."""

    variant: Variant
    server_if_used: Server | None = field(default=None, init=False)  # None until a step asks for `server`
    reported_server_troubles: set[str] = field(default_factory=set, init=False)  # each is reported once
    push: "ProducerPush | None" = field(default=None, init=False)  # None until the `front` step
    # Set once clients can reach the server, since its logs may then quote their secrets.
    log_filter: Callable[[str], str] | None = field(default=None, init=False)
    _gms: GmsClient | None = field(default=None, init=False)
    _reader: Reader | None = field(default=None, init=False)

    @property
    def ready_files(self) -> list[Path]:
        """Return this variant's share of the files that `--file` leads to. With a producer there are none."""
        return self.plan.ready.by_variant.get(self.variant.name, []) if self.plan.ready else []

    @property
    def policy(self) -> SeverityPolicy:
        """Return the policy for a finding that names no file, which is that of the variant's only file."""
        files = self.ready_files
        return self.plan.policy_by_file[str(files[0])] if len(files) == 1 else self.plan.policy

    @property
    def uses_front(self) -> bool:
        """Return whether the producer is given DataHub itself as its server, and not a stand-in."""
        plan = self.plan
        return plan.uses_compose and plan.file is None and plan.profile.pushes(self.variant)

    @property
    def gates_push(self) -> bool:
        """Return whether the producer's own writes to DataHub are gated, and not a file that the CLI sends.

        That holds for a producer that uses the front, until it turns out only to read and to write a file.
        """
        return self.uses_front and not (self.push and self.push.wrote_file)

    @cached_property
    def baseline(self) -> BaselineUse:
        """Return this variant's use of the baseline. A step passes it the faults that it may accept."""
        generated = () if self.plan.file else (f"{self.variant.name}.json",)
        return BaselineUse(self.plan.baseline, self.plan.policy, unnamed=generated)

    @cached_property
    def artifacts(self) -> ArtifactFactory:
        """Return the factory that makes read-only copies of this variant's files for the official CLI."""
        plan = self.plan
        return ArtifactFactory(
            plan.profile,
            self.variant,
            self.workspace,
            self.toolkit,
            self.cleanup,
            plan.lock.has_modelled_rules,
            self.baseline,
        )

    @cached_property
    def initial_files(self) -> InitialFilesLoader:
        """Return the loader of the files that this variant's server stores before the file under test."""
        return InitialFilesLoader(self.plan, self.variant, self.artifacts, self.toolkit)

    @property
    def server(self) -> Server:
        """Return this variant's server, and create the object on first use.

        Creating it starts nothing, so there is a server to tear down however early its start fails.
        """
        if self.server_if_used is None:
            self.server_if_used = self._create_server()
        return self.server_if_used

    @property
    def gms(self) -> GmsClient:
        """Return the HTTP client of this variant's server."""
        assert self._gms, "the `health` step connects to the server"
        return self._gms

    def connect(self, gms: GmsClient) -> None:
        """Set `gms` to the client of the healthy server."""
        self._gms = gms

    def get_reader(self, subject: Artifact) -> Reader:
        """Return the reader that reads the file under test back from the server. Both ingestions share it."""
        if self._reader is None:
            self._reader = self.create_reader(subject.expected, subject.deadlines)
        return self._reader

    def create_reader(self, expected: Expected, deadlines: Deadlines) -> Reader:
        """Return a new reader that compares what this variant's server has stored with `expected`."""
        return Reader(
            self.gms,
            self.server,
            expected,
            self.schema,
            exact=self.plan.profile.exact,
            aspect_seconds=deadlines.aspects,
            index_seconds=deadlines.relationships,
        )

    def _create_server(self) -> Server:
        """Return an unstarted server: a Compose stack for `run`, and otherwise an embedded stand-in."""
        if not self.plan.uses_compose:
            return EmbeddedServer(self.schema)
        stack = self.compose.backend.server(self.variant.name)
        # The watching thread would outlive a run that never reached its teardown.
        self.cleanup.callback(stack.stop_watching)
        return stack
