"""The parts that all variants of a run share, and that are slow enough to prepare in the background."""

import sysconfig
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Generic, TypeVar

from gate.compose.backend import ComposeBackend
from gate.host.background import run_in_background, wait_for_result
from gate.host.redaction import Redactor
from gate.host.workspace import Workspace
from gate.model.schema.types import Schema
from gate.model.sdk.schema import load_schema
from gate.run.official_cli import OfficialCli
from gate.run.plan import Plan

T = TypeVar("T")


class SlowPart(Generic[T]):
    """A value that is computed once: in the background after `start`, or else by the first `get`."""

    def __init__(self, compute: Callable[[], T], cleanup: ExitStack) -> None:
        self._compute = compute
        self._cleanup = cleanup
        self._future: Future[T] | None = None

    def start(self) -> None:
        """Start to compute the value in a thread, which is cancelled when the run ends."""
        # Before Python 3.12, a thread sees no configuration variables while another is loading them for the
        # first time, and uv then fails to find its own executable. So they are loaded before any thread runs.
        sysconfig.get_config_vars()
        self._future = self._cleanup.enter_context(run_in_background(self._compute))

    def get(self, while_waiting: Callable[[], None] = lambda: None) -> T:
        """Return the value, or raise what computing it raised. Call `while_waiting` often during a wait."""
        if self._future is None:
            value = self._compute()
            self._future = Future()
            self._future.set_result(value)
        return wait_for_result(self._future, while_waiting)


@dataclass(frozen=True)
class Toolkit:
    """The two things that come from the pinned SDK: the official CLI and DataHub's metadata model."""

    cli: OfficialCli
    schema: Schema


def install_toolkit(plan: Plan, workspace: Workspace) -> Toolkit:
    """Install the pinned SDK unless it is cached, verify its version, and load its metadata model."""
    sdk = plan.environments.for_cli(plan.release)
    return Toolkit(OfficialCli.verified(sdk, workspace), load_schema(sdk))


class ComposePart:
    """A run's use of Docker Compose: the backend that creates each variant's stack, and the image pulls."""

    def __init__(self, plan: Plan, workspace: Workspace, redactor: Redactor, cleanup: ExitStack) -> None:
        self._plan = plan
        self._workspace = workspace
        self._redactor = redactor
        self.backend_if_used: ComposeBackend | None = None  # None until a step asks for `backend`
        self.images = SlowPart(self._pull_images, cleanup)  # its value is a summary for the console
        self.pull_progress = "starting"  # kept here, because the pulls begin before the step that shows it

    @property
    def backend(self) -> ComposeBackend:
        """Return the Compose backend, and create it on first use."""
        if self.backend_if_used is None:
            self.backend_if_used = ComposeBackend(
                self._plan.lock, self._plan.upstream_compose, self._workspace, self._redactor
            )
        return self.backend_if_used

    def _pull_images(self) -> str:
        """Get the Compose file and the locked images ready, and return a summary of what was done."""
        return self.backend.bootstrap(self._record_progress)

    def _record_progress(self, text: str) -> None:
        self.pull_progress = text
