"""Rules about entities that are stored, but that browsing does not show where they belong."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from gate.checks.advice.final_values import FinalValues, warn
from gate.findings import Code, Finding
from gate.model.schema import urns
from gate.model.schema.finder import Finder
from gate.model.schema.types import Relationship
from gate.text import shorten

# A relationship leads to a parent if its name, or the name of one of its fields, matches this.
_TO_PARENT = re.compile(r"PartOf|ChildOf|^parent")
_RUN_RELATIONSHIPS = "dataProcessInstanceRelationships"
_BROWSE_PATH_ENTRIES = Finder([("path", "*")])


def find_parent_cycles(final: FinalValues) -> Iterator[Finding]:
    """Warn of entities that are their own parents or ancestors, once for each cycle."""
    for aspect in final.aspects:
        for relationship in aspect.relationships:
            if any(_TO_PARENT.search(name) for name in (relationship.name, *relationship.path)):
                yield from _warn_of_cycles(final, aspect.name, relationship)


def _warn_of_cycles(final: FinalValues, aspect: str, relationship: Relationship) -> Iterator[Finding]:
    """Yield a warning for each cycle of entities that are each other's parents by `relationship`.

    It is about the alphabetically first entity whose `aspect` the producer writes. With none, there is no
    warning.
    """

    def parents_of(urn: str) -> list[str]:
        targets = relationship.targets.values(final.value(urn, aspect))
        return [target for target in targets if type(target) is str]

    # Only a parent can be on a cycle, and few entities are parents.
    parents = {parent for write in final.writes(aspect) for parent in parents_of(write.urn)}
    for cycle in _search_cycles(sorted(parents), parents_of):
        writes = (final.last_write(urn, aspect) for urn in sorted(cycle))
        write = next((write for write in writes if write), None)
        if write is None:
            continue
        position = cycle.index(write.urn)
        ancestors = cycle[position + 1 :] + cycle[:position]
        message = "the entity is its own parent"
        if ancestors:
            message = f"the entity is its own ancestor, through {shorten(', '.join(ancestors), 600)}"
        parent = ancestors[0] if ancestors else write.urn
        steps = next(steps for steps, urn in relationship.targets.located(write.value) if urn == parent)
        yield warn(Code.PARENT_CYCLE, write, message, steps, parent)


def _search_cycles(starts: Iterable[str], parents_of: Callable[[str], list[str]]) -> Iterator[list[str]]:
    """Yield the cycles that a depth-first search finds, each as a list of URNs from child to parent.

    No entity is in two of the cycles, which keeps the search linear.
    """
    done: set[str] = set()
    for start in starts:
        if start in done:
            continue
        trail = {start: parents_of(start)}  # a stack of entities, each with the parents still to try
        while trail:
            urn, untried = trail.popitem()
            if not untried:
                done.add(urn)
                continue
            trail[urn] = untried
            parent = untried.pop()
            if parent in trail:
                cycle = [trail.popitem()[0]]
                while cycle[-1] != parent:
                    cycle.append(trail.popitem()[0])
                done.update(cycle)
                yield cycle[::-1]
            elif parent not in done:
                trail[parent] = parents_of(parent)


def find_wrong_browse_paths(final: FinalValues) -> Iterator[Finding]:
    """Warn of browse paths that repeat a folder, or that do not follow the entity's containers."""
    container_writes = {write.urn: write for write in final.writes("container")}
    path_writes = {write.urn: write for write in final.writes("browsePathsV2")}
    for urn, write in (container_writes | path_writes).items():
        entity = final.schema.entity(urns.entity_type(urn))
        if not entity or "browsePathsV2" not in entity.aspects:
            continue
        folders = list(map(_folder_id, _BROWSE_PATH_ENTRIES.values(final.value(urn, "browsePathsV2"))))
        repeated = _find_repeated_urn([urn, *folders]) if urn in path_writes else None
        if repeated:
            message = f"the browse path shows {repeated} as a folder inside itself"
            yield warn(
                Code.BROWSE_PATH_WRONG,
                write,
                message,
                ("path",),
                repeated,
                cure="List only the entity's ancestors in the path, each once.",
            )
        elif container := _find_misplaced_container(final, urn, folders):
            if urn in path_writes:
                fault = "is out of order at" if container in folders else "lacks"
                message = f"the browse path {fault} {container}, which contains the entity"
                yield warn(Code.BROWSE_PATH_WRONG, write, message, ("path",), container)
            else:
                message = f"no `browsePathsV2` leads through {container}, so the entity is browsed outside it"
                yield warn(
                    Code.BROWSE_PATH_WRONG,
                    write,
                    message,
                    ("container",),
                    container,
                    cure="Emit `container` with the entity's first write, or emit `browsePathsV2` too.",
                )


def _folder_id(entry: object) -> str:
    """Return the URN of a browse path's entry, or else its id."""
    return str(entry.get("urn") or entry.get("id")) if isinstance(entry, dict) else ""


def _find_repeated_urn(folders: list[str]) -> str | None:
    """Return the first URN that occurs twice among the folders. A plain name may rightly occur twice."""
    if len(set(folders)) == len(folders):
        return None
    counts = Counter(folder for folder in folders if folder.startswith(urns.PREFIX))
    return next((folder for folder, count in counts.items() if count > 1), None)


def _find_misplaced_container(final: FinalValues, urn: str, folders: list[str]) -> str | None:
    """Return the innermost container of an entity that its browse path lacks, or has out of order."""
    positions = {folder: position for position, folder in enumerate(folders)}
    visited = {urn}
    inner_position = len(folders)
    while True:
        container = final.value(urn, "container").get("container")
        if type(container) is not str or container in visited:  # a cycle has a warning of its own
            return None
        if container not in positions or positions[container] >= inner_position:
            return container
        visited.add(container)
        inner_position = positions[container]
        urn = container


def find_runs_without_parent(final: FinalValues) -> Iterator[Finding]:
    """Warn of `dataProcessInstance` runs with no parent and no container, which no job or flow lists.

    A run with nothing but events gets no warning: an event may end a run that an earlier file began.
    """
    writes = (*final.writes("dataProcessInstanceProperties"), *final.writes(_RUN_RELATIONSHIPS))
    distinct_runs = dict.fromkeys(write.urn for write in writes)
    for urn in distinct_runs:
        has_parent = final.value(urn, _RUN_RELATIONSHIPS).keys() & {"parentTemplate", "parentInstance"}
        if not has_parent and not final.value(urn, "container"):
            message = "the run has no `parentTemplate` and no container, so no job or flow lists it"
            yield final.warn_about_entity(Code.RUN_WITHOUT_PARENT, urn, message)
