"""Hard deletes, and what GMS then does to the entities that refer to the deleted one."""

from collections.abc import Collection, Iterator
from typing import Any

from gate.model.schema import urns
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Path, Relationship, Type
from gate.model.server import built_in
from gate.model.server.graph import Edge
from gate.model.server.store import Value
from gate.model.standin.errors import HttpError, NotModelled
from gate.model.standin.search.filters import Conjunction, Criterion, any_of
from gate.model.standin.search.index import SearchIndex
from gate.model.standin.service import Service
from gate.model.standin.wire import to_json
from gate.values import ABSENT

_VERSIONS_KEPT = 20  # of one aspect, by the default retention policy
# GMS looks for a deleted form on these alone, although other types can have forms too.
_FORM_HOLDERS = frozenset(
    """chart container corpGroup corpuser dashboard dataFlow dataJob dataProduct dataset domain glossaryNode
    glossaryTerm mlFeature mlFeatureTable mlModel mlModelGroup mlPrimaryKey schemaField""".split()  # noqa: SIM905
)


def delete_entity(service: Service, urn: str, *, refusal: int = 500) -> int:
    """Deletes the versioned aspects and the edges, and leaves the points. Returns how many rows went."""
    gms = service.gms
    if (gms.store.value(urn, "corpUserInfo") or {}).get("system") or urn == built_in.ROOT_USER:
        raise HttpError(refusal, f"{urn} is a system user, which cannot be deleted")
    if built_in.exists(urn, service.schema):
        raise NotModelled(f"deleting the built-in entity {urn}")
    if not (rows := gms.store.rows(urn)):
        return 0  # no change is logged, so the edges to it stay
    definition = gms.store.value(urn, "propertyDefinition")
    holders = _holders_of_values(service, urn, definition) if definition else []
    gms.delete(urn)
    service.traffic.deleted += len(rows)
    for holder in holders:
        if assigned := gms.store.value(holder, "structuredProperties"):
            others = [each for each in assigned["properties"] if each["propertyUrn"] != urn]
            service.rewrite(holder, "structuredProperties", {**assigned, "properties": others})
    return sum(min(row.version, _VERSIONS_KEPT) for row in rows.values())


def _holders_of_values(service: Service, urn: str, definition: Value) -> list[str]:
    """GMS finds them by a search, so a soft-deleted entity keeps its value, as does one of another type."""
    names = (
        entity_type.rpartition(":")[2].removeprefix("datahub.") for entity_type in definition["entityTypes"]
    )
    types = {entity.name for name in names if (entity := service.schema.entity(name))}
    values = SearchIndex(service.gms).reader(
        f"structuredProperties.{urn.removeprefix('urn:li:structuredProperty:')}"
    )
    return [holder for holder in _search(service, types or service.schema.entities, []) if values(holder)]


def _search(service: Service, types: Collection[str], alternatives: list[Conjunction]) -> list[str]:
    return SearchIndex(service.gms).search(types, "*", alternatives, with_built_in=False)


def delete_searched_references(service: Service, urn: str, *, dry_run: bool) -> int:
    """Clears the references that draw no edge, and that GMS finds by a search. Returns their number."""
    changes = list(_searched_references(service, urn))
    for holder, aspect, value in () if dry_run else changes:
        _upsert(service, holder, aspect, value)
    return len(changes)


def _searched_references(service: Service, urn: str) -> Iterator[tuple[str, str, Value]]:
    """Each entity that refers to the URN, with an aspect's new value."""

    def naming_it(types: Collection[str], *fields: str) -> list[str]:
        return _search(service, types, any_of(*(Criterion(field, [urn]) for field in fields)))

    stored = service.gms.store.rows
    for file in naming_it(["dataHubFile"], "referencedByAsset"):
        yield file, "status", {"removed": True}
    if urns.entity_type(urn) == "form":
        for holder in naming_it(_FORM_HOLDERS, "incompleteForms", "completedForms"):
            yield holder, "forms", _without_form(stored(holder)["forms"].value, urn)
    if urns.entity_type(urn) == "structuredProperty":
        for form in naming_it(["form"], "structuredPropertyPromptUrns"):
            info = stored(form)["formInfo"].value
            prompts = [each for each in info["prompts"] if _property_of(each) != urn]
            yield form, "formInfo", {**info, "prompts": prompts}


def _property_of(prompt: Value) -> str | None:
    return dict(prompt.get("structuredPropertyParams", {})).get("urn")


def _without_form(forms: Value, urn: str) -> Value:
    keys = {"incompleteForms": "urn", "completedForms": "urn", "verifications": "form"}
    lists = {name: [each for each in forms.get(name, ()) if each[key] != urn] for name, key in keys.items()}
    return forms | lists


def aspects_behind(service: Service, edge: Edge) -> dict[str, list[Relationship]]:
    """The source's aspects that GMS takes for the edge's origin, each with its fields of that relationship.

    It passes over a field whose annotation does not list the type of the edge's target.
    """
    found = {}
    for name, row in service.gms.store.rows(edge.source).items():
        fields = [each for each in service.schema.aspects[name].relationships if each.name == edge.type]
        fitting = (each for each in fields if urns.entity_type(edge.target) in each.entity_types)
        if any(list(each.targets.values(row.value)) for each in fitting):
            found[name] = fields
    return found


def delete_reference(service: Service, edge: Edge) -> None:
    """Takes the edge's target out of its source. A source whose key names the target is deleted."""
    for name, fields in aspects_behind(service, edge).items():
        if not (row := service.read(edge.source, [name]).get(name)):
            continue
        value: Any = row.value
        for field in fields:
            if value is not ABSENT:
                value = _without(edge.target, value, service.schema.aspects[name].type, field.path)
        if value is not ABSENT:
            if value != row.value:
                _upsert(service, edge.source, name, value)
        elif name == service.schema.key_aspect(urns.entity_type(edge.source)):
            delete_entity(service, edge.source)
        else:
            service.gms.delete_aspect(edge.source, name)
            service.traffic.deleted += 1


def _upsert(service: Service, urn: str, aspect: str, value: Value) -> None:
    service.traffic.note_read(urn, [aspect])  # the server knows what it replaces
    service.write([Proposal(urn, urns.entity_type(urn), aspect, value=value, size=len(to_json(value)))])


def _without(urn: str, value: Any, declared: Type, path: Path) -> Any:
    """ABSENT if nothing can be left: a record goes with a field that it requires."""
    if not path:
        return ABSENT if value == urn else value
    here, step, rest = declared.present, path[0], path[1:]
    if here.kind == "array" and not rest:  # GMS removes only the first mention
        first = value.index(urn) if urn in value else len(value)
        return value[:first] + value[first + 1 :]
    if here.kind == "array":
        items = (_without(urn, item, here.item, rest) for item in value)
        return [item for item in items if item is not ABSENT]
    if here.kind != "record":
        raise NotModelled(f"deleting a reference to {urn} from a {here.kind}, at which GMS fails midway")
    if step not in value:
        return value
    field = here.fields[step]
    if (left := _without(urn, value[step], field.type, rest)) is not ABSENT:
        return {**value, step: left}
    if field.default is None or field.type.kind == "optional":
        return {name: item for name, item in value.items() if name != step}
    if rest and len(value) > 1:
        raise NotModelled(
            f"deleting a reference to {urn} with the required `{step}`, at which GMS fails midway"
        )
    return ABSENT
