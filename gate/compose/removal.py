"""Remove a Compose project and prove by listing that it is gone, at teardown or for `gms-gate clean`."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gate.compose.docker import KINDS, Container, Docker, EngineError, Resource, retry_engine_call
from gate.compose.owner import Owner
from gate.findings import Code, Finding
from gate.host.waiting import poll
from gate.host.workspace import Workspace
from gate.progress import track
from gate.text import plural

SWEEP_SECONDS = 30
# How long the engine is watched for objects that a killed client had already asked for.
STRAGGLER_SECONDS = 5
_REMOVE_SECONDS = 60
_REMOVE_FLAGS = {"container": ("--force", "--volumes")}
_ANONYMOUS_VOLUME_NAME = re.compile(r"[0-9a-f]{64}")
_PROJECT_NAME = re.compile(r"gms-gate-([0-9a-f]{12})-\d+")
_REASONS_TO_KEEP = {
    "live": "its run is alive, or another user's",
    "unknown": "its run began on another machine or in another container, and may be alive",
}


@dataclass
class ProjectRemoval:
    """Removes the containers, networks and volumes of one Compose project, without using Compose."""

    docker: Docker
    project: str
    removed: set[Resource] = field(default_factory=set)
    _anonymous_volumes: set[str] = field(default_factory=set)
    _refusals: dict[str, str] = field(default_factory=dict)  # the engine's error for each resource id

    def note_anonymous_volumes(self, containers: Iterable[Container]) -> None:
        """Remember these containers' anonymous volumes, which have no label to show whose they are."""
        for container in containers:
            self._anonymous_volumes.update(
                name for name in container.volumes if _ANONYMOUS_VOLUME_NAME.fullmatch(name)
            )

    def sweep(self, *, stragglers: bool) -> list[Resource]:
        """Remove the Compose project's containers, networks and volumes, and return those that remain.

        Keep trying until none is left or time runs out. With `stragglers`, keep looking for a few seconds
        even if nothing is found, as the engine may still be creating some. Raise EngineError if the engine
        does not answer for too long.
        """
        watch_until = time.monotonic() + (STRAGGLER_SECONDS if stragglers else 0)

        def try_removal() -> tuple[bool, list[Resource]]:
            """Remove what is there, and return whether the sweep is finished and what remains."""
            # Read the clock first, because a listing may miss whatever is created after the listing begins.
            waited_long_enough = time.monotonic() >= watch_until
            residue = retry_engine_call(self._remove_once)
            return waited_long_enough and not residue, residue

        _, residue = poll(try_removal, lambda outcome: outcome[0], seconds=SWEEP_SECONDS, interval=0.5).last
        return residue

    def describe_residue(self, residue: Iterable[Resource]) -> list[Finding]:
        """Return a finding for each resource that remains, quoting the engine's reason."""
        return [
            Code.TEARDOWN.finding(f"the {left.kind} {left.name} remains", output=self._refusals.get(left.id))
            for left in residue
        ]

    def _remove_once(self) -> list[Resource]:
        """Try once to remove each of the project's resources, and return those that remain."""
        self.note_anonymous_volumes(self.docker.containers(self.project))
        found = self._list_resources()
        if not found:
            return []
        for resource in found:
            flags = _REMOVE_FLAGS.get(resource.kind, ())
            answer = self.docker.run(resource.kind, "rm", *flags, resource.id, seconds=_REMOVE_SECONDS)
            self._refusals[resource.id] = answer.stderr.strip()
            if answer.ending != "exited":
                break  # a stuck engine would take as long over each of the others
        left = self._list_resources()
        self.removed |= set(found) - set(left)
        return left

    def _list_resources(self) -> list[Resource]:
        return [resource for resource in self.docker.resources() if self._belongs_to_project(resource)]

    def _belongs_to_project(self, resource: Resource) -> bool:
        """Return whether a resource is the project's, by its label or, for an unlabelled volume, its name."""
        if resource.kind == "volume" and not resource.project:
            # A container that is created late makes its named volumes anew, without labels.
            return resource.name in self._anonymous_volumes or resource.name.startswith(f"{self.project}_")
        return resource.project == self.project


def group_names_by_kind(resources: Iterable[Resource]) -> dict[str, list[str]]:
    """Return the resources' sorted names under the keys `containers`, `networks` and `volumes`."""
    ordered = sorted(resources, key=lambda resource: resource.name)
    return {f"{kind}s": [resource.name for resource in ordered if resource.kind == kind] for kind in KINDS}


def clean_dead_runs(report: Callable[[str], None]) -> list[Finding]:
    """Remove the processes, Compose projects and workspaces of dead runs, and nothing else.

    Each action is passed to `report` as a line of text. Return a finding for whatever could not be done.
    """
    docker = None
    workspaces = set(Workspace.all())
    findings: list[Finding] = []
    try:
        found = Docker.find({})
        found.require_local()
        workspaces |= set(_find_user_workspaces(_find_gate_projects(found)))
        docker = found
    except EngineError as error:
        message = f"containers, networks and volumes were not looked for, so some may remain: {error}"
        findings.append(Code.ENGINE_UNAVAILABLE.finding(message))
    dead = [workspace for workspace in workspaces if not workspace.is_live()]
    dead.sort(key=lambda workspace: workspace.path)
    # Stop processes first, because a Compose client may outlive its run and go on creating containers.
    if strays := sum(workspace.stop_strays() for workspace in dead):
        report(f"stopped {plural(strays, 'stray process', 'stray processes')}")
        if docker:
            time.sleep(STRAGGLER_SECONDS)
    try:
        if docker:
            findings += _remove_dead_projects(docker, report)
    except EngineError as error:
        findings.append(
            Code.TEARDOWN.finding(
                f"cannot prove that the dead runs' projects are gone: {error}",
                cure="Start the Docker engine, then run `gms-gate clean` again.",
            )
        )
    for workspace in track(dead, "workspace"):
        workspace.remove()
        if workspace.path.exists():
            findings.append(
                Code.TEARDOWN.finding(f"the workspace {workspace.path} remains", cure="Delete that folder.")
            )
        else:
            report(f"removed the workspace {workspace.path}")
    return findings


def _find_gate_projects(docker: Docker) -> dict[str, Owner]:
    """Return the owning run of each Compose project on the engine that the gate made, by project name.

    A project counts only if the run id in its name is also that of the workspace in its owner label.
    """
    projects = {}
    for resource in docker.resources():
        name = _PROJECT_NAME.fullmatch(resource.project)
        owner = Owner.parse(resource.owner)
        if name and owner and Path(owner.workspace).name == f"gms-gate-run-{name[1]}":
            projects[resource.project] = owner
    return projects


def _find_user_workspaces(projects: dict[str, Owner]) -> Iterator[Workspace]:
    """Yield the workspaces of these projects that belong to this user, whichever TMPDIR they are in."""
    for owner in projects.values():
        path = Path(owner.workspace)
        with suppress(OSError):
            if not path.is_symlink() and path.stat().st_uid == os.getuid():
                yield Workspace(path)


def _remove_dead_projects(docker: Docker, report: Callable[[str], None]) -> Iterator[Finding]:
    """Remove each of the gate's projects whose run is dead, and yield a finding for whatever remains."""
    for project, owner in track(sorted(_find_gate_projects(docker).items()), "project"):
        state = owner.run_state()
        if state != "dead":
            report(f"left the project {project} alone: {_REASONS_TO_KEEP[state]}")
            continue
        removal = ProjectRemoval(docker, project)
        yield from removal.describe_residue(removal.sweep(stragglers=False))
        removed = group_names_by_kind(removal.removed)
        counts = (plural(len(names), kinds.removesuffix("s")) for kinds, names in removed.items())
        report(f"removed from the project {project}: {', '.join(counts)}")
