"""Hard deletes, and what GMS then does to the entities that refer to the deleted one."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gate.model.schema import urns
from gate.model.schema.types import Path, Relationship, Type
from gate.model.server import built_in
from gate.model.server.graph import Edge
from gate.model.server.store import Row, Value
from gate.model.standin.search.filters import Conjunction, Criterion, any_of
from gate.model.standin.search.index import SearchIndex
from gate.model.standin.service import Service, build_upsert
from gate.model.standin.wire import HttpError, NotModelled
from gate.values import ABSENT

_VERSIONS_KEPT = 20  # for each aspect, by the default retention policy
# GMS looks for a deleted form on these types alone, although other types can have forms too.
_TYPES_SEARCHED_FOR_FORMS = frozenset(
    """chart container corpGroup corpuser dashboard dataFlow dataJob dataProduct dataset domain glossaryNode
    glossaryTerm mlFeature mlFeatureTable mlModel mlModelGroup mlPrimaryKey schemaField""".split()  # noqa: SIM905
)
# Each list of the `forms` aspect, and the field in which its entries name their form.
_FORM_LISTS = {"incompleteForms": "urn", "completedForms": "urn", "verifications": "form"}


def find_protection(service: Service, urn: str) -> str | None:
    """Return why GMS refuses to delete this entity or any of its aspects, or None if it does not refuse."""
    if (service.gms.store.value(urn, "corpUserInfo") or {}).get("system"):
        return f"{urn} is a system user, which cannot be deleted"
    if urn in built_in.SYSTEM_POLICIES:
        return f"{urn} is a system policy, which cannot be deleted"
    return None


def delete_entity(service: Service, urn: str, *, refusal_status: int = 500) -> int:
    """Delete an entity's versioned aspects and edges, and return the number of database rows deleted.

    Its timeseries points stay. Deleting a structured property also removes its values from other entities.
    """
    if protection := find_protection(service, urn):
        raise HttpError(refusal_status, protection)
    rows = service.gms.store.rows(urn)
    if not rows:
        return 0  # GMS logs no change, so the edges to the entity stay.
    with _removing_property_values(service, urn):
        service.gms.delete(urn)
        service.traffic.removed_aspects.update((urn, name) for name in rows)
    return sum(min(row.version, _VERSIONS_KEPT) for row in rows.values())


def delete_aspect(service: Service, urn: str, aspect: str, *, refusal_status: int = 500) -> None:
    """Delete every version of a versioned aspect, if it is stored. Deleting the key deletes the entity."""
    if protection := find_protection(service, urn):
        raise HttpError(refusal_status, protection)
    if not service.gms.store.row(urn, aspect):
        return
    if aspect == service.schema.key_aspect(urns.entity_type(urn)):
        delete_entity(service, urn)
        return
    with _removing_property_values(service, urn):
        service.gms.delete_aspect(urn, aspect)
        service.traffic.removed_aspects.add((urn, aspect))


def delete_points(service: Service, urn: str, aspect: str, points: Sequence[Row]) -> int:
    """Delete these stored points of an entity's timeseries aspect, and return their number."""
    for point in points:
        service.gms.timeseries.delete_point(urn, aspect, point)
        service.traffic.removed_points.append(((urn, aspect), point))
    return len(points)


@contextmanager
def _removing_property_values(service: Service, urn: str) -> Iterator[None]:
    """Take a structured property's values off all entities, if the block deletes its definition."""
    store = service.gms.store
    definition = store.value(urn, "propertyDefinition")
    with_values = _find_entities_with_property(service, urn, definition) if definition else []
    yield
    if store.row(urn, "propertyDefinition"):
        return
    for entity in with_values:
        if assigned := store.value(entity, "structuredProperties"):
            others = [entry for entry in assigned["properties"] if entry["propertyUrn"] != urn]
            service.write_unvalidated(entity, "structuredProperties", {**assigned, "properties": others})


def _find_entities_with_property(service: Service, property_urn: str, definition: Value) -> list[str]:
    """Return the entities that have a value of this structured property.

    GMS finds them by a search, so it misses soft-deleted ones, and types that the definition does not list.
    """
    types = set()
    for type_urn in definition["entityTypes"]:
        name = type_urn.rpartition(":")[2].removeprefix("datahub.")
        if entity_type := service.schema.entity(name):
            types.add(entity_type.name)
    property_id = property_urn.removeprefix("urn:li:structuredProperty:")
    read_values = SearchIndex(service.gms).build_reader(f"structuredProperties.{property_id}")
    return [urn for urn in _search(service, types or service.schema.entities, []) if read_values(urn)]


def _search(service: Service, types: Collection[str], alternatives: list[Conjunction]) -> list[str]:
    """Return the entities of these types that match the filter."""
    return SearchIndex(service.gms).search(types, "*", alternatives, with_unlisted=False)


def delete_searched_references(service: Service, urn: str, *, dry_run: bool) -> int:
    """Remove the references to a deleted URN that GMS finds by a search, and return their number.

    These have no edge in the graph: files attached to the entity, assignments of a form, and forms' prompts
    for a structured property. With `dry_run` they are only counted.
    """
    updates = list(_plan_searched_updates(service, urn))
    if not dry_run:
        for entity, aspect, value in updates:
            upsert(service, entity, aspect, value)
    return len(updates)


def _plan_searched_updates(service: Service, urn: str) -> Iterator[tuple[str, str, Value]]:
    """Yield the writes (entity URN, aspect name, new value) that clean up after a deleted URN.

    Each file attached to it is soft-deleted. A form is taken out of each entity's `forms` aspect, and a
    structured property out of each form's prompts.
    """

    def find_referrers(types: Collection[str], *fields: str) -> list[str]:
        """Return the entities of these types that have the URN in any of these search fields."""
        return _search(service, types, any_of(*(Criterion(field, [urn]) for field in fields)))

    store = service.gms.store
    for file in find_referrers(["dataHubFile"], "referencedByAsset"):
        yield file, "status", {"removed": True}
    if urns.entity_type(urn) == "form":
        for entity in find_referrers(_TYPES_SEARCHED_FOR_FORMS, "incompleteForms", "completedForms"):
            yield entity, "forms", _remove_form(store.rows(entity)["forms"].value, urn)
    if urns.entity_type(urn) == "structuredProperty":
        for form in find_referrers(["form"], "structuredPropertyPromptUrns"):
            info = store.rows(form)["formInfo"].value
            prompts = [prompt for prompt in info["prompts"] if _get_prompted_property(prompt) != urn]
            yield form, "formInfo", {**info, "prompts": prompts}


def _get_prompted_property(prompt: Value) -> str | None:
    """Return the URN of the structured property that a form's prompt asks for, if any."""
    return dict(prompt.get("structuredPropertyParams", {})).get("urn")


def _remove_form(forms: Value, form_urn: str) -> Value:
    """Return a copy of a `forms` aspect without the entries of this form."""
    remaining = dict(forms)
    for name, urn_field in _FORM_LISTS.items():
        remaining[name] = [entry for entry in forms.get(name, ()) if entry[urn_field] != form_urn]
    return remaining


def find_aspects_behind_edge(service: Service, edge: Edge) -> dict[str, list[Relationship]]:
    """Return the aspects of an edge's source entity from which GMS assumes that the edge came.

    Each aspect's name maps to its fields whose `@Relationship` has the edge's type. An aspect counts only if
    one of those fields has a value and is annotated with the target's entity type.
    """
    found = {}
    for name, row in service.gms.store.rows(edge.source).items():
        fields = [field for field in service.schema.aspects[name].relationships if field.name == edge.type]
        fitting = (field for field in fields if urns.entity_type(edge.target) in field.entity_types)
        if any(list(field.targets.values(row.value)) for field in fitting):
            found[name] = fields
    return found


def delete_reference(service: Service, edge: Edge) -> None:
    """Remove the URN that a graph edge points to from the aspects of the entity that it starts from.

    An aspect that cannot do without the URN is deleted. If that is the key aspect, so is the whole entity.
    """
    for name, fields in find_aspects_behind_edge(service, edge).items():
        row = service.read(edge.source, [name]).get(name)
        if not row:
            continue
        value: Any = row.value
        for field in fields:
            if value is not ABSENT:
                value = _remove_urn(edge.target, value, service.schema.aspects[name].type, field.path)
        if value is not ABSENT:
            if value != row.value:
                upsert(service, edge.source, name, value)
        else:
            delete_aspect(service, edge.source, name)


def upsert(service: Service, urn: str, aspect: str, value: Value) -> None:
    """Write an aspect synchronously on the server's own behalf."""
    service.traffic.record_read(urn, [aspect])  # The server knows what it replaces, so that is no loss.
    service.write([build_upsert(urn, aspect, value)])


def _remove_urn(urn: str, value: Any, declared: Type, path: Path) -> Any:
    """Return a copy of an aspect's value, or of a part of one, without the URN at this path of fields.

    An object that loses a required field is removed too. If that is `value` itself, return ABSENT.
    """
    if not path:
        return ABSENT if value == urn else value
    value_type = declared.present
    step, rest = path[0], path[1:]
    if value_type.kind == "array" and not rest:  # GMS removes only the first mention.
        first = value.index(urn) if urn in value else len(value)
        return value[:first] + value[first + 1 :]
    if value_type.kind == "array":
        items = (_remove_urn(urn, item, value_type.item, rest) for item in value)
        return [item for item in items if item is not ABSENT]
    if value_type.kind != "record":
        raise NotModelled(
            f"deleting a reference to {urn} from a {value_type.kind}, at which GMS fails midway"
        )
    if step not in value:
        return value
    field = value_type.fields[step]
    remainder = _remove_urn(urn, value[step], field.type, rest)
    if remainder is not ABSENT:
        return {**value, step: remainder}
    if field.default is None or field.type.kind == "optional":
        return {name: item for name, item in value.items() if name != step}
    if rest and len(value) > 1:
        raise NotModelled(
            f"deleting a reference to {urn} with the required `{step}`, at which GMS fails midway"
        )
    return ABSENT
