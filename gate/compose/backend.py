"""What a run does once for all its variants: preflight, the upstream file and the images."""

import functools
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from gate.compose import images, preflight, upstream
from gate.compose.compose import Tools
from gate.compose.owner import Owner
from gate.compose.server import ComposeServer
from gate.compose.topology import StackSettings, new_secrets
from gate.findings import Finding, GateError
from gate.host.background import run_in_background
from gate.host.redaction import Redactor
from gate.host.waiting import poll
from gate.host.workspace import Workspace
from gate.lockfile import ImageLock
from gate.step import Step
from gate.text import plural


class ComposeBackend:
    stages: Sequence[str] = ("topology", "stores", "system-update", "gms")

    def __init__(
        self, lock: ImageLock, upstream_compose: Path | None, workspace: Workspace, redactor: Redactor
    ) -> None:
        self.kind: Literal["stand-in", "other-images", "official-images"]
        self.kind = "official-images" if lock.official else "other-images"
        self._lock, self._given, self._workspace, self._redactor = lock, upstream_compose, workspace, redactor
        # A copy: what was checked is what Compose reads, and no .env lies beside it.
        self._upstream_file = workspace.path / "stack" / "upstream.yml"
        self._survey: preflight.Survey | None = None
        self._source: upstream.Source | None = None
        self._held: dict[str, images.LocalImage] = {}
        self._numbers = itertools.count(1)

    def preflight(self, step: Step) -> None:
        self._survey = survey = preflight.survey(self._lock, self._workspace)
        step.report(survey.findings)
        if survey.machine and survey.compose_version:
            step.summarise(f"Engine {survey.machine.engine_version}, Compose {survey.compose_version}")

    def bootstrap(self, progress: Callable[[str], None]) -> str:
        progress("getting the upstream Compose file")
        data, self._source = upstream.compose_file(self._lock.upstream, self._given)
        self._upstream_file.parent.mkdir(exist_ok=True)
        self._upstream_file.write_bytes(data)
        self._obtain_images(progress)
        pulled = sum(held.pulled for held in self._held.values())
        return f"Compose file {self._source}; {plural(len(self._held), 'image')} by digest, {pulled} pulled"

    @property
    def warnings(self) -> list[Finding]:
        """Of a bootstrap that has passed."""
        return list(images.unconfirmed(self._lock.images, self._held))

    def server(self, variant: str) -> ComposeServer:
        # Numbered, not named after the variant: a container's name has to fit in one DNS label.
        project = f"gms-gate-{self._workspace.id}-{next(self._numbers)}"
        plan = StackSettings(
            project, Owner.of(self._workspace.path).label, self._lock, new_secrets(self._redactor)
        )
        return ComposeServer(self._tools, plan, self._upstream_file, self._redactor)

    def facts(self) -> dict[str, Any]:
        survey, held = self._survey, dict(self._held)
        return {
            "lock_sha256": self._lock.sha256,
            "preflight": asdict(survey.machine) if survey and survey.machine else None,
            "compose_version": survey.compose_version if survey else None,
            "upstream": {
                key: getattr(self._lock.upstream, key) for key in ("version", "commit", "compose_sha256")
            },
            "images": {
                role: asdict(image) | (held[role].facts if role in held else {})
                for role, image in self._lock.images.items()
            },
        }

    @property
    def _tools(self) -> Tools:
        assert self._survey and self._survey.tools, "preflight comes first, and must have passed"  # noqa: PT018
        return self._survey.tools

    def _obtain_images(self, progress: Callable[[str], None]) -> None:
        """All at once, and every failure is reported."""

        def obtain(role: str) -> None:
            self._held[role] = images.obtain(self._tools.docker, self._lock.images[role])

        def pending() -> list[str]:
            if roles := [role for role, pull in pulls.items() if not pull.done()]:
                progress(f"pulling {', '.join(roles)}")
            return roles

        with ExitStack() as stack:
            pulls: dict[str, Future[None]] = {
                role: stack.enter_context(run_in_background(functools.partial(obtain, role)))
                for role in self._lock.images
            }
            # Each pull has its own deadline. Polling is what lets this thread be cancelled.
            poll(pending, lambda roles: not roles, seconds=float("inf"), interval=0.1)
        findings = []
        for pull in pulls.values():
            try:
                pull.result()
            except GateError as error:
                findings += error.findings
        if findings:
            raise GateError(findings)
