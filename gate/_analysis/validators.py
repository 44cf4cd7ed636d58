"""What the server's validators and write hooks refuse or discard, beyond the schema."""

from collections.abc import Iterator
from functools import cache
from ipaddress import ip_address
from typing import Any
from urllib.parse import unquote, urlsplit

from gate._analysis.patch import FINE_GRAINED
from gate._analysis.proposals import Proposal
from gate._codes import Code, Finding
from gate._schema import urns
from gate._schema.types import Aspect, Schema, Type
from gate._text import compact
from gate._values import Steps, json_path, texts_at, values_at

_COLUMNS = {"schemaMetadata": "fields", "editableSchemaMetadata": "editableSchemaFieldInfo"}
_CHART_INPUTS = ["inputs", "*", "string"]  # DatasetUrns, which Avro cannot say of a union's member
_STRICT_ASPECTS = ("assertionInfo", "assertionRunEvent", "propertyDefinition")


def validate(proposal: Proposal, rules: urns.UrnRules) -> Iterator[Finding]:
    aspect, value = rules.schema.aspects.get(proposal.aspect), proposal.stored
    if aspect is None or value is None:
        return
    if aspect.relationships:
        yield from _edge_targets(aspect, value, rules)
    if aspect.name in _COLUMNS:
        yield from _column_paths(value, _COLUMNS[aspect.name])
    if aspect.name in _STRICT_ASPECTS:
        yield from _strict_urns(aspect.type, value, rules)
    if aspect.timeseries:
        yield from _point(aspect.type, value)
    if FINE_GRAINED in value:
        yield from _column_edges(value[FINE_GRAINED])
    if aspect.name.endswith("Key"):
        yield from _key(proposal, rules.schema)
    if refusal := _refusal(aspect.name, value):
        yield Code.WRITE_REFUSED.finding(refusal[1], path=json_path((refusal[0],)))


def derived_key(urn: str, schema: Schema) -> dict[str, str] | None:
    """The key aspect that the server computes from a URN."""
    kind = urns.entity_type(urn)
    fields = entity.key.type.fields if (entity := schema.entities.get(kind)) else {}
    found = urns.parts_or_none(urn, kind, len(fields))
    return dict(zip(fields, found, strict=True)) if found else None


def _at(code: Code, message: str, steps: Steps, value: Any) -> Finding:
    return code.finding(message, path=json_path(steps), observed=compact(value))


def _edge_targets(aspect: Aspect, value: Any, rules: urns.UrnRules) -> Iterator[Finding]:
    for path, name, allowed, _ in aspect.relationships:
        urn_class = "dataset" if path == _CHART_INPUTS else None
        for steps, target in values_at(value, path):
            reason = rules.in_value(target, urn_class)
            if not reason and allowed and urns.entity_type(target) not in allowed:
                reason = f"{name} leads only to a {' or '.join(allowed)}"
            if reason:
                yield _at(Code.URN_INVALID, f"the server refuses a URN in the value: {reason}", steps, target)


def _repeats(value: Any, path: tuple[str, ...]) -> Iterator[tuple[Steps, str, Steps]]:
    seen: dict[str, Steps] = {}
    for steps, text in values_at(value, path):
        if seen.setdefault(text, steps) != steps:
            yield steps, text, seen[text]


def _column_paths(value: Any, array: str) -> Iterator[Finding]:
    path = (array, "*", "fieldPath")
    for steps, column in values_at(value, path):
        if not column:
            yield _at(
                Code.FIELD_PATH_INVALID, "the server refuses a column with an empty path", steps, column
            )
    for steps, column, first in _repeats(value, path):
        if column:
            message = f"the server refuses the column `{column}`, which is at {json_path(first)} already"
            yield _at(Code.FIELD_PATH_INVALID, message, steps, column)


@cache
def _strict_paths(declared: Type) -> list[tuple[tuple[str, ...], list[str]]]:
    found: list[tuple[tuple[str, ...], list[str]]] = []
    for name, field in declared.fields.items():
        below = field.type.present
        path, below = ((name, "*"), below.item) if below.kind == "array" else ((name,), below)
        if field.strict_urn is not None:
            found.append((path, field.strict_urn))
        found += [((*path, *rest), allowed) for rest, allowed in _strict_paths(below)]
    return found


def _strict_urns(declared: Type, value: Any, rules: urns.UrnRules) -> Iterator[Finding]:
    for path, allowed in _strict_paths(declared):
        for steps, urn in values_at(value, path):
            reason = rules.as_entity(urn)
            if not reason and urns.entity_type(urn) not in allowed:
                reason = f"only a {' or '.join(allowed)} may stand here"
            if reason:
                yield _at(Code.URN_INVALID, f"the server refuses a URN in the value: {reason}", steps, urn)


def _point(declared: Type, value: Any) -> Iterator[Finding]:
    lost = "so the indexer would lose its whole batch"
    spec = value.get("partitionSpec")
    if spec is not None and ("partition" in spec) == ("timePartition" in spec):
        message = f"a `partitionSpec` needs just one of `partition` and `timePartition`, {lost}"
        yield _at(Code.WRITE_REFUSED, message, ("partitionSpec",), spec)
    for name, field in declared.fields.items():
        if field.collection_key and field.type.present.item.kind == "record":  # the indexer skips the rest
            for steps, text, first in _repeats(value, (name, "*", field.collection_key)):
                yield _at(Code.WRITE_REFUSED, f"this repeats {json_path(first)}, {lost}", steps, text)


def _column_edges(entries: list[dict[str, Any]]) -> Iterator[Finding]:
    complete = ["upstreams" in entry and "downstreams" in entry for entry in entries]
    if False not in complete:
        return
    stop = complete.index(False)
    if any(entry.get("upstreams") and entry.get("downstreams") for entry in entries[stop:]):
        message = (
            "this entry lacks `upstreams` or `downstreams`, so the server builds no column edge after it"
        )
        yield _at(Code.VALUE_LOST, message, (FINE_GRAINED, stop), entries[stop])


def _key(proposal: Proposal, schema: Schema) -> Iterator[Finding]:
    if proposal.aspect != schema.key_aspect(urns.entity_type(proposal.urn)):
        return
    for name, part in (derived_key(proposal.urn, schema) or {}).items():
        stated = proposal.stored.get(name, part)
        if unquote(stated) != unquote(part):
            message = (
                "the server discards a key aspect and derives its own from the URN, which says otherwise"
            )
            yield Code.VALUE_LOST.warning(  # the entity is where its URN says, so no metadata goes missing
                message, path=json_path((name,)), expected=compact(stated), observed=compact(part)
            )


def _refusal(aspect: str, value: Any) -> tuple[str, str] | None:
    """The field at fault, and why."""
    if aspect == "versionProperties" and "isLatest" in value:
        return "isLatest", "the server sets `isLatest` itself, and refuses a proposal that has it"
    if aspect in ("corpUserEditableInfo", "corpGroupEditableInfo"):
        link = value.get("pictureLink", "")  # the model's own default is among the bundled assets
        if link and not link.startswith("assets/") and not _is_public_https(link):
            return "pictureLink", "the server refuses a picture that no public host serves over HTTPS"
    if aspect == "domains" and value.get("domains") and value.get("domainAssociations"):
        associated = texts_at(value, "domainAssociations", "*", "domain")
        if set(value["domains"]) != set(associated):
            return "domainAssociations", "the server refuses associations that disagree with `domains`"
    return None


def _is_public_https(link: str) -> bool:
    """As far as the text tells: the server also resolves the name."""
    try:
        address = urlsplit(link)
        host = address.hostname or ""
        if ":" in host or host.replace(".", "").isdigit():
            return address.scheme == "https" and ip_address(host).is_global
    except ValueError:
        return False
    return address.scheme == "https" and "." in host and not host.endswith(".localhost")
