"""Do what a run needs once for all its variants: preflight, DataHub's Compose file and the images."""

import functools
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from gate.compose import images, preflight, upstream
from gate.compose.locks.release_lock import find_images
from gate.compose.locks.resolve import GITHUB_RAW
from gate.compose.locks.sources import Sources
from gate.compose.owner import Owner
from gate.compose.project import Tools
from gate.compose.server import ComposeServer
from gate.compose.topology import StackSettings, generate_secrets
from gate.evidence.target import is_official, is_official_repository
from gate.findings import Finding, GateError
from gate.host.background import run_in_background
from gate.host.redaction import Redactor
from gate.host.waiting import poll
from gate.host.workspace import Workspace
from gate.lockfile import ImageLock
from gate.step import Step
from gate.text import plural


class ComposeBackend:
    """Prepares Docker for a run, and then makes one `ComposeServer` for each variant."""

    stages: Sequence[str] = ("topology", "stores", "system-update", "gms")

    def __init__(
        self, lock: ImageLock, upstream_compose: Path | None, workspace: Workspace, redactor: Redactor
    ) -> None:
        self._lock = lock
        self._given_compose_file = upstream_compose
        self._workspace = workspace
        self._redactor = redactor
        # Compose reads a copy, so that it reads exactly what was checked and finds no .env file beside it.
        self._upstream_file = workspace.path / "stack" / "upstream.yml"
        self._preflight: preflight.PreflightResult | None = None
        self._compose_downloaded = False
        self._compose_tags: dict[str, str] = {}  # by role: the tag that DataHub's Compose file gives
        self._local_images: dict[str, images.LocalImage] = {}
        self._project_numbers = itertools.count(1)

    def preflight(self, step: Step) -> None:
        """Find Docker and Compose, and report to the step whatever makes this machine unfit."""
        self._preflight = checked = preflight.run_preflight(self._lock, self._workspace)
        step.report(checked.findings)
        if checked.machine and checked.compose_version:
            step.summarise(f"{checked.machine.engine_name}, Compose {checked.compose_version}")

    def bootstrap(self, progress: Callable[[str], None]) -> str:
        """Get DataHub's Compose file and the locked images, and return a one-line summary."""
        progress("getting the upstream Compose file")
        data, source = upstream.load_compose_file(self._lock.upstream, self._given_compose_file)
        # A mirror's file counts no more than a given one: only GitHub's own is known to be DataHub's.
        from_github = source == "downloaded" and Sources.from_environment().github_raw == GITHUB_RAW
        self._compose_downloaded = from_github or bool(upstream.read_cached_file(self._lock.upstream))
        if not self._lock.official:
            with suppress(ValueError):  # such a file is no release's own, and the policy judges it later
                named = find_images(data, self._lock.release)
                self._compose_tags = {role: tag for role, (_, tag) in named.items()}
        self._upstream_file.parent.mkdir(exist_ok=True)
        self._upstream_file.write_bytes(data)
        self._pull_images(progress)
        pulled = sum(image.pulled for image in self._local_images.values())
        count = plural(len(self._local_images), "image")
        return f"Compose file {source}; {count} by digest, {pulled} pulled"

    @property
    def kind(self) -> Literal["other-images", "official-images"]:
        """Return whether the images are shown to be DataHub's own. Read this only after `bootstrap`."""
        return "official-images" if is_official(self.facts()) else "other-images"

    @property
    def notes(self) -> list[str]:
        """Return what a user should know about the engine, though it is no fault of this run."""
        checked = self._preflight
        return list(preflight.describe_engine_limits(checked.machine)) if checked and checked.machine else []

    @property
    def warnings(self) -> list[Finding]:
        """Return warnings for the images for which Docker shows another amd64 manifest than the lock names.

        Read this only after `bootstrap` has succeeded.
        """
        return list(images.warn_of_other_manifests(self._lock.images, self._local_images))

    def server(self, variant: str, *, reusable: bool = False) -> ComposeServer:
        """Return a server that is not yet started, with a project name and secrets of its own.

        A `reusable` one is set up so that its stores can be restored while it runs.
        """
        # Numbered, not named after the variant: a container's name has to fit in one DNS label.
        project = f"gms-gate-{self._workspace.id}-{next(self._project_numbers)}"
        owner = Owner.for_workspace(self._workspace.path)
        secrets = generate_secrets(self._redactor, self._lock.release)
        settings = StackSettings(project, owner.label, self._lock, secrets, self._platform, reusable)
        return ComposeServer(self._tools, settings, self._upstream_file, self._redactor)

    def facts(self) -> dict[str, Any]:
        """Return what the evidence records about the lock, the machine and the images, as far as is known."""
        checked = self._preflight
        image_facts = {role: asdict(image) for role, image in self._lock.images.items()}
        for role, local in dict(self._local_images).items():  # a copy, as the pulls may still be running
            image_facts[role] |= local.facts
        for role, tag in self._compose_tags.items():
            image_facts[role]["compose_tag"] = tag
        return {
            "lock_sha256": self._lock.sha256,
            "lock": self._lock.document,
            "reviewed": self._lock.official,
            "platform": checked.machine.platform if checked and checked.machine else None,
            "compose_downloaded": self._compose_downloaded,
            "preflight": asdict(checked.machine) if checked and checked.machine else None,
            "compose_version": checked.compose_version if checked else None,
            "upstream": {
                key: getattr(self._lock.upstream, key) for key in ("version", "commit", "compose_sha256")
            },
            "images": image_facts,
        }

    @property
    def _tools(self) -> Tools:
        assert self._preflight and self._preflight.tools, "preflight comes first, and must have passed"  # noqa: PT018
        return self._preflight.tools

    @property
    def _platform(self) -> str:
        machine = self._preflight and self._preflight.machine
        assert machine and machine.platform, "preflight comes first, and must have passed"  # noqa: PT018
        return machine.platform

    def _pull_images(self, progress: Callable[[str], None]) -> None:
        """Pull all the missing images at the same time, and raise one error that lists every failure."""

        def pull_image(role: str) -> None:
            image = self._lock.images[role]
            local = images.ensure_image(self._tools.docker, image, self._platform)
            has_known_digests = self._lock.official or self._lock.resolved
            if not has_known_digests and is_official_repository(role, image.repository):
                local = images.confirm_origin(self._tools.docker, image, self._platform, local)
            self._local_images[role] = local

        def report_pending() -> list[str]:
            """Report the roles whose pull has not finished as progress, and return them."""
            if roles := [role for role, pull in pulls.items() if not pull.done()]:
                progress(f"pulling {', '.join(roles)}")
            return roles

        with ExitStack() as stack:
            pulls: dict[str, Future[None]] = {
                role: stack.enter_context(run_in_background(functools.partial(pull_image, role)))
                for role in self._lock.images
            }
            # Each pull has its own deadline. This thread polls instead of blocking, so it can be cancelled.
            poll(report_pending, lambda roles: not roles, seconds=float("inf"), interval=0.1)
        findings = []
        for pull in pulls.values():
            try:
                pull.result()
            except GateError as error:
                findings += error.findings
        if findings:
            raise GateError(findings)
