"""Finds and removes what dead runs left behind, and nothing else."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from gate.compose import removal
from gate.compose.docker import Docker, EngineError
from gate.compose.owner import Owner
from gate.findings import Code, Finding
from gate.host.workspace import Workspace
from gate.text import plural

Tell = Callable[[str], None]

_PROJECT = re.compile(r"gms-gate-([0-9a-f]{12})-\d+")
_LEFT_ALONE = {
    "live": "its run is alive, or another user's",
    "unknown": "its run began on another machine or in another container, and may be alive",
}


def clean(tell: Tell) -> list[Finding]:
    """Says what it does, and returns what it could not do."""
    docker, workspaces = None, set(Workspace.all())
    findings: list[Finding] = []
    try:
        found = Docker.find({})
        found.require_local()
        workspaces |= set(_own_workspaces(_projects(found)))
        docker = found
    except EngineError as error:
        message = f"containers, networks and volumes were not looked for, so some may remain: {error}"
        findings.append(Code.ENGINE_UNAVAILABLE.finding(message))
    dead = sorted((each for each in workspaces if not each.is_live()), key=lambda each: each.path)
    # First, since a Compose client may have outlived its run and still be creating containers.
    if strays := sum(workspace.stop_strays() for workspace in dead):
        tell(f"stopped {plural(strays, 'stray process', 'stray processes')}")
        time.sleep(removal.STRAGGLER_SECONDS if docker else 0)
    try:
        findings += _remove_projects(docker, tell) if docker else []
    except EngineError as error:
        findings.append(Code.TEARDOWN.finding(f"cannot prove that the dead runs' projects are gone: {error}"))
    for workspace in dead:
        workspace.remove()
        if workspace.path.exists():
            findings.append(Code.TEARDOWN.finding(f"the workspace {workspace.path} remains"))
        else:
            tell(f"removed the workspace {workspace.path}")
    return findings


def _projects(docker: Docker) -> dict[str, Owner]:
    """Those whose name and owner label agree, as only the gate's own do."""
    projects = {}
    for resource in docker.resources():
        name, owner = _PROJECT.fullmatch(resource.project), Owner.parse(resource.owner)
        if name and owner and Path(owner.workspace).name == f"gms-gate-run-{name[1]}":
            projects[resource.project] = owner
    return projects


def _own_workspaces(projects: dict[str, Owner]) -> Iterator[Workspace]:
    """Finds this user's runs under any TMPDIR."""
    for path in (Path(owner.workspace) for owner in projects.values()):
        with suppress(OSError):
            if not path.is_symlink() and path.stat().st_uid == os.getuid():
                yield Workspace(path)


def _remove_projects(docker: Docker, tell: Tell) -> Iterator[Finding]:
    for project, owner in sorted(_projects(docker).items()):
        if (fate := owner.fate()) != "dead":
            tell(f"left the project {project} alone: {_LEFT_ALONE[fate]}")
            continue
        job = removal.ProjectRemoval(docker, project)
        yield from job.findings(job.sweep(stragglers=False))
        removed = removal.names_by_kind(job.removed)
        counts = (plural(len(names), kinds.removesuffix("s")) for kinds, names in removed.items())
        tell(f"removed from the project {project}: {', '.join(counts)}")
