"""Removes what is left of a project, and proves by listing that nothing is."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from gate.compose.docker import KINDS, Container, Docker, Resource, patiently
from gate.findings import Code, Finding
from gate.host.waiting import poll

SWEEP_SECONDS = 30
# How long the engine is watched for objects that a killed client had already asked for.
STRAGGLER_SECONDS = 5
_REMOVE_SECONDS = 60
_FLAGS = {"container": ("--force", "--volumes")}
_ANONYMOUS = re.compile(r"[0-9a-f]{64}")


@dataclass
class ProjectRemoval:
    docker: Docker
    project: str
    removed: set[Resource] = field(default_factory=set)
    _anonymous: set[str] = field(default_factory=set)
    _refusals: dict[str, str] = field(default_factory=dict)

    def remember(self, containers: Iterable[Container]) -> None:
        """A volume that an image declares has no label: only its container shows whose it is."""
        self._anonymous |= {
            name for each in containers for name in each.volumes if _ANONYMOUS.fullmatch(name)
        }

    def sweep(self, *, stragglers: bool) -> list[Resource]:
        """Returns what could not be removed. Raises EngineError when the engine stays away."""
        watch_until = time.monotonic() + (STRAGGLER_SECONDS if stragglers else 0)

        def look() -> tuple[bool, list[Resource]]:
            # The time comes first, since a listing is as old as its start.
            return time.monotonic() >= watch_until, patiently(self._pass)

        return poll(look, lambda seen: seen == (True, []), seconds=SWEEP_SECONDS, interval=0.5).last[1]

    def findings(self, residue: Iterable[Resource]) -> list[Finding]:
        return [
            Code.TEARDOWN.finding(f"the {left.kind} {left.name} remains", output=self._refusals.get(left.id))
            for left in residue
        ]

    def _pass(self) -> list[Resource]:
        self.remember(self.docker.containers(self.project))
        if not (found := self._listed()):
            return []
        for each in found:
            flags = _FLAGS.get(each.kind, ())
            answer = self.docker.run(each.kind, "rm", *flags, each.id, seconds=_REMOVE_SECONDS)
            self._refusals[each.id] = answer.stderr.strip()
            if answer.ending != "exited":
                break  # a stuck engine would take as long over each of the others
        left = self._listed()
        self.removed |= set(found) - set(left)
        return left

    def _listed(self) -> list[Resource]:
        return [each for each in self.docker.resources() if self._is_ours(each)]

    def _is_ours(self, resource: Resource) -> bool:
        if resource.kind == "volume" and not resource.project:
            # A container that is created late makes its named volumes anew, without labels.
            return resource.name in self._anonymous or resource.name.startswith(f"{self.project}_")
        return resource.project == self.project


def names_by_kind(resources: Iterable[Resource]) -> dict[str, list[str]]:
    ordered = sorted(resources, key=lambda each: each.name)
    return {f"{kind}s": [each.name for each in ordered if each.kind == kind] for kind in KINDS}
