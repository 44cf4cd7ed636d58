"""Entities that are stored, and that browsing does not find where they belong."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from gate.checks.advice.subject import FinalValues, about
from gate.findings import Code, Finding
from gate.model.schema import urns
from gate.model.schema.finder import Finder
from gate.model.schema.types import Relationship
from gate.text import shorten

_UPWARDS = re.compile(r"PartOf|ChildOf|^parent")  # in a relationship's name, or in its field's
_RELATIONSHIPS = "dataProcessInstanceRelationships"
_ENTRIES = Finder([("path", "*")])


def cycles(subject: FinalValues) -> Iterator[Finding]:
    for aspect in subject.aspects:
        for rule in aspect.relationships:
            if any(map(_UPWARDS.search, (rule.name, *rule.path))):
                yield from _cycles_of(subject, aspect.name, rule)


def _cycles_of(subject: FinalValues, aspect: str, rule: Relationship) -> Iterator[Finding]:
    def parents(urn: str) -> list[str]:
        return [each for each in rule.targets.values(subject.value(urn, aspect)) if type(each) is str]

    # Only what is a parent can be on a loop, and few entities are.
    starts = {each for write in subject.writes(aspect) for each in parents(write.urn)}
    for loop in _loops(sorted(starts), parents):
        if writes := list(filter(None, (subject.write(urn, aspect) for urn in sorted(loop)))):
            at = loop.index(writes[0].urn)
            others = loop[at + 1 :] + loop[:at]
            message = "the entity is its own parent"
            if others:
                message = f"the entity is its own ancestor, through {shorten(', '.join(others), 600)}"
            parent = (others or loop)[0]
            steps = next(steps for steps, urn in rule.targets.located(writes[0].value) if urn == parent)
            yield about(Code.PARENT_CYCLE, writes[0], message, steps, parent)


def _loops(starts: Iterable[str], parents: Callable[[str], list[str]]) -> Iterator[list[str]]:
    """A depth-first search. No entity is on two of the loops that it gives, which keeps it linear."""
    done: set[str] = set()
    for start in starts:
        trail = {} if start in done else {start: parents(start)}  # each with the parents still to try
        while trail:
            urn, untried = trail.popitem()
            if not untried:
                done.add(urn)
                continue
            trail[urn] = untried
            if (parent := untried.pop()) in trail:
                loop = [trail.popitem()[0]]
                while loop[-1] != parent:
                    loop.append(trail.popitem()[0])
                done.update(loop)
                yield loop[::-1]
            elif parent not in done:
                trail[parent] = parents(parent)


def browse_paths(subject: FinalValues) -> Iterator[Finding]:
    paths = {write.urn: write for write in subject.writes("browsePathsV2")}
    for urn, write in ({write.urn: write for write in subject.writes("container")} | paths).items():
        entity = subject.schema.entity(urns.entity_type(urn))
        if not entity or "browsePathsV2" not in entity.aspects:
            continue
        folders = list(map(_folder, _ENTRIES.values(subject.value(urn, "browsePathsV2"))))
        if urn in paths and (twice := _repeated([urn, *folders])):
            message = f"the browse path shows {twice} as a folder inside itself"
            yield about(Code.BROWSE_PATH_WRONG, write, message, ("path",), twice)
        elif astray := _astray(subject, urn, folders):
            if urn in paths:
                fault = "is out of order at" if astray in folders else "lacks"
                message = f"the browse path {fault} {astray}, which the entity is in"
                yield about(Code.BROWSE_PATH_WRONG, write, message, ("path",), astray)
            else:
                message = f"no `browsePathsV2` leads through {astray}, so the entity is browsed outside it"
                yield about(Code.BROWSE_PATH_WRONG, write, message, ("container",), astray)


def _folder(entry: object) -> str:
    return str(entry.get("urn") or entry.get("id")) if isinstance(entry, dict) else ""


def _repeated(folders: list[str]) -> str | None:
    """A plain name may well come twice."""
    if len(set(folders)) == len(folders):
        return None
    counted = Counter(folder for folder in folders if folder.startswith(urns.PREFIX))
    return next((folder for folder, count in counted.items() if count > 1), None)


def _astray(subject: FinalValues, urn: str, folders: list[str]) -> str | None:
    """The innermost container around an entity that its path does not have in its place."""
    places = {folder: place for place, folder in enumerate(folders)}
    passed, before = {urn}, len(folders)
    while type(container := subject.value(urn, "container").get("container")) is str:
        if container in passed:  # a loop, which is a finding of its own
            break
        if places.get(container, before) >= before:
            return container
        passed.add(urn := container)
        before = places[container]
    return None


def orphaned_runs(subject: FinalValues) -> Iterator[Finding]:
    """An event alone is no orphan: it may end a run that an earlier file began."""
    writes = (*subject.writes("dataProcessInstanceProperties"), *subject.writes(_RELATIONSHIPS))
    for urn in dict.fromkeys(write.urn for write in writes):
        related = subject.value(urn, _RELATIONSHIPS)
        if not (related.keys() & {"parentTemplate", "parentInstance"} or subject.value(urn, "container")):
            message = "the run has no `parentTemplate` and no container, so no job or flow lists it"
            yield subject.about_entity(Code.RUN_WITHOUT_PARENT, urn, message)
