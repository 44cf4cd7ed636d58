"""Rules about URNs that were built from the wrong text: from an unset value, or from a display name."""

import re
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote, unquote_plus

from gate.checks.advice.final_values import FinalValues, warn
from gate.checks.advice.lookalikes import UrnRoles, split_urn
from gate.findings import Code, Finding
from gate.model.schema import urns
from gate.model.schema.types import Schema

_UNSET_WORDS = ("None", "null", "undefined")  # what Python, Java and JavaScript print for an unset value
_DATASET_URN = re.compile(r"urn:li:dataset:\(urn:li:dataPlatform:[^,()]*,([^,]*),\w+\)")
_COLUMN_PREFIX = f"{urns.PREFIX}schemaField:"
# The SDK emits a bare key for each tag and term that is referred to, and that does not define it.
_TAG_OR_TERM = (f"{urns.PREFIX}tag:", f"{urns.PREFIX}glossaryTerm:")
_BUILT_IN_WITH_NAMES = ("ownershipType", "dataHubRole")
_NAME_FIELDS = ("name", "displayName", "fullName", "title")


def find_unset_values_in_names(final: FinalValues) -> Iterator[Finding]:
    """Warn of dataset URNs with `None`, `null` or `undefined` as a whole part of the dotted name.

    A dataset that the producer writes gets one warning. Any other gets one for each write that refers to it.
    """
    datasets = {}  # by each URN that is such a dataset's, or contains one
    for urn in final.referenced_urns.union(final.entities):
        if "None" in urn or "null" in urn or "undefined" in urn:  # much quicker than a pattern or a loop
            match = _DATASET_URN.search(urn)
            if match and _find_unset_word(match[1]):
                datasets[urn] = match
    reported = set()
    for urn in sorted(datasets.keys() & final.entities.keys()):  # a dataset sorts before its columns
        dataset, name = datasets[urn].group(0, 1)
        if dataset not in reported and not final.is_soft_deleted(urn):
            reported.add(dataset)
            yield final.warn_about_entity(Code.NULL_IN_NAME, urn, _describe_unset_word(name), dataset)
    for write, references in final.locate_references(datasets):
        reported_here = set()
        for steps, urn in references:
            dataset, name = datasets[urn].group(0, 1)
            if dataset not in reported and dataset not in reported_here and dataset not in write.urn:
                reported_here.add(dataset)
                yield warn(Code.NULL_IN_NAME, write, _describe_unset_word(name), steps, dataset)


def _find_unset_word(name: str) -> str | None:
    """Return the first part of a dotted name that is a programming language's word for an unset value."""
    return next((part for part in name.split(".") if part in _UNSET_WORDS), None)


def _describe_unset_word(name: str) -> str:
    """Return the message about a dataset's name that has an unset value as one of its parts."""
    word = _find_unset_word(name)
    return f"a part of the dataset's name is `{word}`, an unset value, so the URN is not the real dataset's"


def find_names_used_as_ids(final: FinalValues) -> Iterator[Finding]:
    """Warn of references to an undefined entity whose id is the name of a known entity of the same type.

    The other parts of the two URNs, such as the platform, must be equal.
    """
    meant = {}
    for entity_type, undefined in _group_undefined_by_type(final).items():
        meant.update(_match_ids_with_names(final, entity_type, undefined))
    for write, references in final.locate_references(meant):
        first_places = {urn: steps for steps, urn in reversed(references)}
        for urn, steps in first_places.items():
            if meant[urn] != write.urn:  # an entity may well be named after the one that it is made from
                message = f"the target's id is the name of {meant[urn]}, so the reference misses that entity"
                cure = f"Refer to {meant[urn]}: build the URN from the entity's id, not from its name."
                yield warn(Code.NAME_USED_AS_ID, write, message, steps, urn, cure=cure)


def _group_undefined_by_type(final: FinalValues) -> dict[str, list[str]]:
    """Return the entities other than columns that are referred to and not defined, by their type."""
    undefined_by_type = defaultdict(list)
    for urn in final.undefined_urns:
        if not urn.startswith(_COLUMN_PREFIX) and urn not in final.catalog.built_in_urns:
            undefined_by_type[urns.entity_type(urn)].append(urn)
    for urn in final.referenced_urns:
        if not urn.startswith(_TAG_OR_TERM) or urn in final.undefined_urns:
            continue
        if not final.value(urn, "tagProperties") and not final.value(urn, "glossaryTermInfo"):
            undefined_by_type[urns.entity_type(urn)].append(urn)
    return undefined_by_type


def _match_ids_with_names(final: FinalValues, entity_type: str, undefined: list[str]) -> dict[str, str]:
    """Map each undefined URN whose id is the name of a known entity of its type to that entity's URN."""
    urns_by_id_and_scope = defaultdict(list)
    for urn in undefined:
        if roles := split_urn(urn, final.schema):
            written_id, scope = _split_off_id(roles)
            for spelling in {written_id, unquote(written_id), unquote_plus(written_id)}:
                urns_by_id_and_scope[spelling, scope].append(urn)
    ids = {spelling for spelling, _ in urns_by_id_and_scope}
    meant = {}
    for known, name in sorted(_find_named(final, entity_type, ids)):
        roles = split_urn(known, final.schema)
        if not roles or final.is_soft_deleted(known):
            continue
        _, scope = _split_off_id(roles)
        for urn in urns_by_id_and_scope.pop((name, scope), []):
            if not final.find_lookalikes(urn):  # a near miss has a warning of its own
                meant[urn] = known
    return meant


def _find_named(final: FinalValues, entity_type: str, names: set[str]) -> Iterator[tuple[str, str]]:
    """Yield the URN and the name of each stored entity of one type that has one of these names."""
    catalog = final.catalog
    prefix = f"{urns.PREFIX}{entity_type}:"
    stored = catalog.urns() if entity_type in _BUILT_IN_WITH_NAMES else catalog.entities
    of_type = [urn for urn in stored if urn.startswith(prefix)]
    name_fields = _list_name_fields(final.schema, entity_type) if of_type else []
    for urn in of_type:
        rows = catalog.rows(urn)
        for aspect, field in name_fields:
            name = rows[aspect].value.get(field) if aspect in rows else None
            if type(name) is str and name in names:
                yield urn, name


def _list_name_fields(schema: Schema, entity_type: str) -> list[tuple[str, str]]:
    """Return the aspect and the field of each name that an entity of this type can have."""
    entity = schema.entities.get(entity_type)
    if not entity:
        return []
    # A user's `title` is that of a job.
    fields = [field for field in _NAME_FIELDS if (entity_type, field) != ("corpuser", "title")]
    aspects = sorted((entity.aspects - {entity.key.name}) & schema.aspects.keys())
    return [
        (name, field) for name in aspects for field in fields if field in schema.aspects[name].type.fields
    ]


def _split_off_id(roles: UrnRoles) -> tuple[str, UrnRoles]:
    """Return the part of a URN that is the entity's own id, and the parts within which it is unique."""
    if roles.rest:
        return roles.rest, roles._replace(rest="")
    return roles.name, roles._replace(name="")
