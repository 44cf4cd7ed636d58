"""Rules about URNs that DataHub accepts, but that probably do not name the entity that was meant."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from gate.checks.advice.final_values import FinalValues, warn
from gate.checks.advice.lineage import lineage_targets
from gate.checks.advice.lookalikes import Lookalike, normalise_platform, platform_name
from gate.findings import Code, Finding
from gate.model.schema import urns
from gate.model.schema.types import Schema

_COLUMN_PREFIX = f"{urns.PREFIX}schemaField:"
_JOB_PREFIX = f"{urns.PREFIX}dataJob:"
_PLAIN_PARENT = re.compile(r"[\w:]+\(([\w:]+\([^()]*\)),")  # spares parsing most URNs of columns and jobs
# The aspects by which an entity's own producer says what it is.
_DESCRIBING_ASPECT = re.compile(
    r"(?!editable|structured)\w+(Properties|Info)|schemaMetadata|propertyDefinition"
)
_RIGHTLY_NESTED = ("urn:li:dataset:(urn:li:dataPlatform:", "urn:li:dataJob:(urn:li:dataFlow:")
_MAX_NESTED_URNS = 20  # a URN with more inside it is no slip, and would take long to parse
_NAMED_AFTER_URNS = ("dataHub", "query", "platformResource")  # entity types whose ids may contain a URN


class _NearMiss(NamedTuple):
    """An entity that does not exist, and the existing entities that look like it."""

    undefined_urn: str
    lookalikes: list[Lookalike]


def find_near_miss_references(final: FinalValues) -> Iterator[Finding]:
    """Warn of references to an undefined entity whose URN is nearly that of a defined one."""
    near_misses = {}
    for urn in final.undefined_urns:
        if near_miss := _find_near_miss(final, urn):
            near_misses[urn] = near_miss
    for write, references in final.locate_references(near_misses):
        linked = lineage_targets(final.schema.aspects[write.aspect], write.value)
        reported = {_parent_in_urn(write.urn)}  # `find_near_miss_parents` warns of this one
        for steps, urn in references:
            target, lookalikes = near_misses[urn]
            if target in linked:
                lookalikes = [other for other in lookalikes if not _may_be_copy(other, write.urn, linked)]
            if lookalikes and target not in reported:
                reported.add(target)
                message = _describe_near_miss("the target", lookalikes[0])
                yield warn(
                    Code.NEAR_MISS_TARGET,
                    write,
                    message,
                    steps,
                    target,
                    cure=f"Give the reference the same {lookalikes[0].difference} as the defined entity.",
                )


def _may_be_copy(lookalike: Lookalike, written_urn: str, linked: set[str]) -> bool:
    """Return whether an entity that resembles an undefined lineage target may be a real copy of it.

    It may if it is the written entity itself, or if it differs in its environment and is among `linked`, the
    write's lineage targets. Lineage may well lead from a dataset to a copy with nearly the same URN.
    """
    return lookalike.urn == written_urn or (lookalike.difference == "environment" and lookalike.urn in linked)


def find_near_miss_parents(final: FinalValues) -> Iterator[Finding]:
    """Warn of jobs and columns whose URNs contain an undefined flow or dataset that is nearly a known one."""
    parents = {
        urn: _parent_in_urn(urn) for urn in final.entities if urn.startswith((_COLUMN_PREFIX, _JOB_PREFIX))
    }
    near_misses = {parent: _find_near_miss(final, parent) for parent in set(parents.values())}
    for urn, parent in parents.items():
        near_miss = near_misses[parent]
        if near_miss and not final.is_soft_deleted(urn):
            target, lookalikes = near_miss
            message = _describe_near_miss(f"the {urns.entity_type(target)} in this URN", lookalikes[0])
            yield final.warn_about_entity(
                Code.NEAR_MISS_TARGET,
                urn,
                message,
                target,
                "Build this URN on the very URN that its dataset or its flow has.",
            )


def find_near_miss_entities(final: FinalValues) -> Iterator[Finding]:
    """Warn of writes that create a second entity beside the one that they were meant for.

    Two real entities may have similar URNs. So an entity is suspect only if its platform is misspelt, or if
    no aspect describes it while one describes its lookalike.
    """
    described_by_producer = {
        write.urn
        for aspect in final.aspects
        if _DESCRIBING_ASPECT.fullmatch(aspect.name)
        for write in final.writes(aspect.name)
        if write.change_type != "PATCH"  # like a tag, a patch assumes that the entity exists
    }

    @cache
    def is_described(urn: str) -> bool:
        return urn in described_by_producer or any(
            version.proposal.change_type != "PATCH"
            for aspect, row in final.catalog.rows(urn).items()
            if _DESCRIBING_ASPECT.fullmatch(aspect)
            for version in row.history()
        )

    for urn in final.entities:
        is_misspelt = _has_misspelt_platform(urn)
        if urn in described_by_producer and not is_misspelt:  # the common case, decided without a call
            continue
        if urn.startswith(_COLUMN_PREFIX) or final.is_soft_deleted(urn):
            continue
        if not is_misspelt and is_described(urn):
            continue
        for lookalike in final.find_lookalikes(urn):
            if is_misspelt and not _has_misspelt_platform(lookalike.urn):
                what = "this entity"
            elif is_described(lookalike.urn) and not is_described(urn):
                what = "nothing says what this entity is, and it"
            else:
                continue
            yield final.warn_about_entity(
                Code.NEAR_MISS_TARGET,
                urn,
                _describe_near_miss(what, lookalike),
                cure="Write to the defined entity's URN, or this write creates a second entity.",
            )
            break


def _has_misspelt_platform(urn: str) -> bool:
    """Return whether a URN names its platform otherwise than DataHub does, as `Postgres` or `pg`."""
    return "," in urn and _ends_in_misspelt_platform(urn.partition(",")[0])


@lru_cache(256)
def _ends_in_misspelt_platform(urn_start: str) -> bool:
    """Return whether a URN, cut at its first comma, ends in a platform name that is not DataHub's.

    Examples are `Postgres` and `pg`. The result is cached, since many URNs start alike.
    """
    platform = platform_name(urn_start.rpartition("(")[2])
    return platform.replace("-", "").replace("_", "") != normalise_platform(platform)


def find_doubled_prefixes(final: FinalValues) -> Iterator[Finding]:
    """Warn of URNs that were built from another URN in place of a name, as `urn:li:tag:urn:li:tag:pii`."""
    inner_urns = {}
    for urn in final.referenced_urns.union(final.entities):
        if inner := _find_urn_used_as_name(urn, final.schema):
            inner_urns[urn] = inner
    for urn in sorted(inner_urns.keys() & final.entities.keys()):
        message = f"the entity's URN has another URN, {inner_urns[urn]}, in place of a name"
        yield final.warn_about_entity(Code.URN_PREFIXED_TWICE, urn, message)
    for write, references in final.locate_references(inner_urns):
        first_places = {urn: steps for steps, urn in reversed(references) if urn not in write.urn}
        for urn, steps in first_places.items():
            message = f"this URN has another URN, {inner_urns[urn]}, in place of a name"
            yield warn(Code.URN_PREFIXED_TWICE, write, message, steps, urn)


def _find_urn_used_as_name(urn: str, schema: Schema) -> str | None:
    """Return the part of a URN that contains another URN, although the entity's key takes a plain name."""
    count = urn.count(urns.PREFIX)
    if count < 2 or (count == 2 and urn.startswith(_RIGHTLY_NESTED)) or count > _MAX_NESTED_URNS:
        return None
    entity_type = urns.entity_type(urn)
    entity = schema.entity(entity_type)
    if not entity or entity_type.startswith(_NAMED_AFTER_URNS):
        return None
    for name, part in (schema.key_of(urn) or {}).items():
        if entity.key.type.fields[name].type.kind == "urn":
            if inner := _find_urn_used_as_name(part, schema):
                return inner
        elif urns.PREFIX in part:
            return part
    return None


def _find_near_miss(final: FinalValues, urn: str) -> _NearMiss | None:
    """Return the URN of an undefined entity with the defined entities whose URNs are nearly the same.

    Return None if the entity is defined, or if none resembles it. For a column this looks at its dataset. For
    a job it looks at the job, and then at its flow.
    """
    if urn.startswith(_COLUMN_PREFIX):
        urn = _parent_in_urn(urn)
    if urn in final.defined_urns:
        return None
    for target in (urn, _parent_in_urn(urn)):
        if not target or target in final.defined_urns:
            continue
        if lookalikes := final.find_lookalikes(target):
            return _NearMiss(target, lookalikes)
    return None


def _parent_in_urn(urn: str) -> str:
    """Return the dataset in a column's URN, or the flow in a job's URN, or "" for any other URN."""
    if not urn.startswith((_COLUMN_PREFIX, _JOB_PREFIX)):
        return ""
    if plain := _PLAIN_PARENT.match(urn):
        return plain[1]
    key = urns.parts_or_none(urn, urns.entity_type(urn), 2)
    return key[0] if key else ""


def _describe_near_miss(what: str, lookalike: Lookalike) -> str:
    """Return a message that says how `what` differs from a defined entity with nearly its URN."""
    return f"{what} differs only in its {lookalike.difference} from {lookalike.urn}, which is defined"
