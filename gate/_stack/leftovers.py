"""Finds and removes what dead runs left behind, and nothing else."""

import re
from collections.abc import Callable

from gate._codes import Code, Finding
from gate._host.workspace import Workspace
from gate._stack.docker import Docker, EngineError
from gate._stack.owner import Owner
from gate._stack.removal import Removal, names_by_kind
from gate._text import plural

_PROJECT = re.compile(r"gms-gate-[0-9a-f]{12}-\d+")
_LEFT_ALONE = {
    "live": "its run is alive, or another user's",
    "unknown": "its run began on another machine or in another container, and may be alive",
}


def clean(tell: Callable[[str], None]) -> list[Finding]:
    """Says what it does, and returns what it could not do."""
    dead = [workspace for workspace in Workspace.all() if not workspace.is_live()]
    # First, since a Compose client may have outlived its run and still be creating containers.
    strays = sum(workspace.stop_strays() for workspace in dead)
    if strays:
        tell(f"stopped {plural(strays, 'stray process', 'stray processes')}")
    findings = _clean_engine(tell, stragglers=strays > 0)
    for workspace in dead:
        workspace.remove()
        if workspace.path.exists():
            findings.append(Code.TEARDOWN.finding(f"the workspace {workspace.path} remains"))
        else:
            tell(f"removed the workspace {workspace.path}")
    return findings


def _clean_engine(tell: Callable[[str], None], *, stragglers: bool) -> list[Finding]:
    try:
        docker = Docker.find({})
        docker.require_local()
        owners = {each.project: each.owner for each in docker.resources() if each.owner}
    except EngineError as error:
        tell(f"containers, networks and volumes were not looked for: {error}")
        return []
    findings = []
    for project, label in sorted(owners.items()):
        if not (_PROJECT.fullmatch(project) and (owner := Owner.parse(label))):
            continue
        if (fate := owner.fate()) != "dead":
            tell(f"left the project {project} alone: {_LEFT_ALONE[fate]}")
            continue
        removal = Removal(docker, project)
        try:
            findings += removal.findings(removal.sweep(stragglers=stragglers))
        except EngineError as error:
            findings.append(Code.TEARDOWN.finding(f"cannot prove that {project} is gone: {error}"))
        counts = (plural(len(names), kinds[:-1]) for kinds, names in names_by_kind(removal.removed).items())
        tell(f"removed from the project {project}: {', '.join(counts)}")
    return findings
