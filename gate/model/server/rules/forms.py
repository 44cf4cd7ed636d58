"""Rules about forms: unique prompt ids, and the assignment of a form to the entities that match a filter.

A filter matches nothing in the model if it names a field that the schema does not mark as searchable, or if
it compares a hierarchy.
"""

from collections.abc import Hashable, Iterator

from gate.model.schema import urns
from gate.model.schema.types import Schema
from gate.model.server.faults import RuleViolation
from gate.model.server.patch.payload import extract_from_array
from gate.model.server.registry import ChangeLogEntry, SideEffect, Write, lookup_keys, on_index, on_request
from gate.model.server.store import SYSTEM_ACTOR, Store, Value

# The entity types among which the server looks for a filter's matches.
_ASSIGNABLE_TYPES = frozenset(
    {
        *("chart", "container", "dashboard", "dataFlow", "dataJob", "dataProduct", "dataset"),
        *("corpGroup", "corpuser", "domain", "glossaryNode", "glossaryTerm"),
        *("mlFeature", "mlFeatureTable", "mlModel", "mlModelGroup", "mlPrimaryKey"),
    }
)


@lookup_keys("formInfo")
def list_prompt_keys(form: Value) -> set[Hashable]:
    """Return a key for the id of each of a form's prompts."""
    return {("prompt", prompt["id"]) for prompt in form.get("prompts", ())}


@on_request("formInfo", patch_parts=extract_from_array("prompts"))
def check_prompt_ids_are_unique(write: Write) -> None:
    """Refuse a form with a prompt id that it repeats, or that another stored form has."""
    seen = set()
    for index, prompt in enumerate(write.value.get("prompts", ())):
        prompt_id = prompt["id"]
        owner = "this form" if prompt_id in seen else write.find_other_entity_with_key(("prompt", prompt_id))
        seen.add(prompt_id)
        if owner:
            message = f"{owner} has a prompt of this id already; an id must be unique among all forms"
            raise RuleViolation(
                message,
                ("prompts", index, "id"),
                prompt_id,
                cure="Give the prompt an id that no form has, such as one with the form's name.",
            )


@on_index("dynamicFormAssignment")
def assign_form_to_matches(change: ChangeLogEntry, store: Store, schema: Schema) -> Iterator[SideEffect]:
    """Yield a new `forms` aspect for each entity that matches a form's filter and lacks the form."""
    form = store.value(change.urn, "formInfo")
    if not form:
        return
    stamp = {"actor": SYSTEM_ACTOR, "time": change.row.time}
    prompts = [{"id": prompt["id"], "lastModified": stamp} for prompt in form.get("prompts", ())]
    assignment = {"urn": change.urn, "completedPrompts": [], "incompletePrompts": prompts}
    for urn in _find_matching_entities(change.row.value["filter"], store, schema):
        forms = store.value(urn, "forms") or {"incompleteForms": [], "completedForms": []}
        incomplete = forms["incompleteForms"]
        if all(assigned["urn"] != change.urn for assigned in incomplete + forms["completedForms"]):
            yield SideEffect(urn, "forms", {**forms, "incompleteForms": [*incomplete, assignment]})


def _find_matching_entities(search_filter: Value, store: Store, schema: Schema) -> list[str]:
    """Return the entities that match a filter and are not soft-deleted, or none if it is not modelled."""
    # This is seldom needed, and `check` must start quickly.
    from gate.model.server.search import SearchFields, compile_criterion

    clauses = [clause["and"] for clause in search_filter.get("or", ())] or [search_filter.get("criteria", ())]
    get_reader = SearchFields(store, schema, NotImplementedError).reader
    candidates = [
        urn
        for urn in store.urns()
        if urns.entity_type(urn) in _ASSIGNABLE_TYPES and not store.is_removed(urn)
    ]
    try:
        compiled_clauses = [
            [compile_criterion(criterion, get_reader, NotImplementedError) for criterion in clause]
            for clause in clauses
        ]
        return [
            urn for urn in candidates if any(all(test(urn) for test in tests) for tests in compiled_clauses)
        ]
    except NotImplementedError:
        return []
