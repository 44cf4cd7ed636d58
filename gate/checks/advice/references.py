"""URNs that DataHub takes, but that probably do not name the entity that was meant."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from gate.checks.advice.lineage import lineage_targets
from gate.checks.advice.lookalikes import Twin, platform_name, usual_platform
from gate.checks.advice.subject import FinalValues, about
from gate.findings import Code, Finding
from gate.model.schema import urns
from gate.model.schema.types import Schema

_COLUMN, _JOB = f"{urns.PREFIX}schemaField:", f"{urns.PREFIX}dataJob:"
_USUAL_HOLDER = re.compile(r"[\w:]+\(([\w:]+\([^()]*\)),")
# The aspects by which an entity's own producer says what it is.
_DESCRIBING = re.compile(r"(?!editable|structured)\w+(Properties|Info)|schemaMetadata|propertyDefinition")
_RIGHTLY_NESTED = ("urn:li:dataset:(urn:li:dataPlatform:", "urn:li:dataJob:(urn:li:dataFlow:")
_DEEPEST = 20  # URNs in one; more is no slip, and would take long to take apart
_NAMED_AFTER_URNS = ("dataHub", "query", "platformResource")  # entity types whose ids may well hold one


def near_misses(subject: FinalValues) -> Iterator[Finding]:
    """References to an undefined entity that is nearly a defined one."""
    missed = {urn: miss for urn in subject.named - subject.defined if (miss := _missed(subject, urn))}
    for write, located in subject.naming(missed):
        linked = lineage_targets(subject.schema.aspects[write.aspect], write.value)
        seen = {_holder(write.urn)}  # which the entity itself is warned of
        for steps, urn in located:
            target, twins = missed[urn]
            if target in linked:
                twins = [twin for twin in twins if not _is_copy(twin, write.urn, linked)]
            if twins and target not in seen:
                seen.add(target)
                yield about(Code.NEAR_MISS_TARGET, write, _differs("the target", twins[0]), steps, target)


def _is_copy(twin: Twin, holder: str, linked: set[str]) -> bool:
    """Lineage may well lead from a dataset to one that is nearly it, directly or through a job."""
    return twin.urn == holder or (twin.difference == "environment" and twin.urn in linked)


def misplaced_parts(subject: FinalValues) -> Iterator[Finding]:
    """Jobs and columns whose own URNs name such a flow or dataset."""
    holders = {urn: _holder(urn) for urn in subject.entities if urn.startswith((_COLUMN, _JOB))}
    missed = {holder: _missed(subject, holder) for holder in set(holders.values())}
    for urn, holder in holders.items():
        if (miss := missed[holder]) and not subject.is_removed(urn):
            target, twins = miss
            message = _differs(f"the {urns.entity_type(target)} in this URN", twins[0])
            yield subject.about_entity(Code.NEAR_MISS_TARGET, urn, message, target)


def mistaken_entities(subject: FinalValues) -> Iterator[Finding]:
    """Writes that make a second entity beside the one that they were meant for."""
    described = {
        write.urn
        for aspect in subject.aspects
        if _DESCRIBING.fullmatch(aspect.name)
        for write in subject.writes(aspect.name)
        if write.change_type != "PATCH"  # which presupposes the entity, as a tag does
    }

    @cache
    def is_described(urn: str) -> bool:
        return urn in described or any(
            version.proposal.change_type != "PATCH"
            for aspect, row in subject.catalog.rows(urn).items()
            if _DESCRIBING.fullmatch(aspect)
            for version in row.history()
        )

    for urn in subject.entities:
        is_odd = _has_odd_platform(urn)  # two real entities may be alike in every other way
        if (urn in described and not is_odd) or urn.startswith(_COLUMN) or subject.is_removed(urn):
            continue
        for twin in subject.twins(urn) if is_odd or not is_described(urn) else ():
            if is_odd and not _has_odd_platform(twin.urn):
                what = "this entity"
            elif is_described(twin.urn) and not is_described(urn):
                what = "nothing says what this entity is, and it"
            else:
                continue
            yield subject.about_entity(Code.NEAR_MISS_TARGET, urn, _differs(what, twin))
            break


def _has_odd_platform(urn: str) -> bool:
    return "," in urn and _is_odd(urn.partition(",")[0])


@lru_cache(256)
def _is_odd(head: str) -> bool:
    platform = platform_name(head.rpartition("(")[2])
    return platform.replace("-", "").replace("_", "") != usual_platform(platform)


def doubled_prefixes(subject: FinalValues) -> Iterator[Finding]:
    wrapped = {
        urn: inner
        for urn in subject.named.union(subject.entities)
        if (inner := _wrapped(urn, subject.schema))
    }
    for urn in sorted(wrapped.keys() & subject.entities.keys()):
        message = f"the entity's URN has another URN, {wrapped[urn]}, in place of a name"
        yield subject.about_entity(Code.URN_PREFIXED_TWICE, urn, message)
    for write, located in subject.naming(wrapped):
        for urn, steps in {urn: steps for steps, urn in reversed(located) if urn not in write.urn}.items():
            message = f"this URN has another URN, {wrapped[urn]}, in place of a name"
            yield about(Code.URN_PREFIXED_TWICE, write, message, steps, urn)


def _wrapped(urn: str, schema: Schema) -> str | None:
    """The part that holds a URN where the key takes a plain name."""
    count = urn.count(urns.PREFIX)
    if count < 2 or (count == 2 and urn.startswith(_RIGHTLY_NESTED)) or count > _DEEPEST:
        return None
    kind = urns.entity_type(urn)
    if kind.startswith(_NAMED_AFTER_URNS) or not (entity := schema.entity(kind)):
        return None
    for name, part in (schema.key_of(urn) or {}).items():
        if entity.key.type.fields[name].type.kind == "urn":
            if inner := _wrapped(part, schema):
                return inner
        elif urns.PREFIX in part:
            return part
    return None


def _missed(subject: FinalValues, urn: str) -> tuple[str, list[Twin]] | None:
    """The undefined entity that a URN names, or names a part of, if others are nearly that one."""
    if urn.startswith(_COLUMN):
        urn = _holder(urn)
    for target in (urn, _holder(urn)) if urn not in subject.defined else ():
        if target and target not in subject.defined and (twins := subject.twins(target)):
            return target, twins
    return None


def _holder(urn: str) -> str:
    """The dataset of a column, or the flow of a job."""
    if not urn.startswith((_COLUMN, _JOB)):
        return ""
    if usual := _USUAL_HOLDER.match(urn):
        return usual[1]
    found = urns.parts_or_none(urn, urns.entity_type(urn), 2)
    return found[0] if found else ""


def _differs(what: str, twin: Twin) -> str:
    return f"{what} differs only in its {twin.difference} from {twin.urn}, which is defined"
