"""Forms: their prompts, and their assignment by a filter."""

from collections.abc import Hashable, Iterator

from gate.model.schema import urns
from gate.model.schema.types import Schema
from gate.model.server.faults import Breach
from gate.model.server.patch.parts import values_of_array
from gate.model.server.registry import ChangeLogEntry, Effect, Write, claims, follows, vets
from gate.model.server.store import SYSTEM_ACTOR, Store, Value

# The entity types among which the server looks for a filter's matches.
_ASSIGNABLE = frozenset(
    {
        *("chart", "container", "dashboard", "dataFlow", "dataJob", "dataProduct", "dataset"),
        *("corpGroup", "corpuser", "domain", "glossaryNode", "glossaryTerm"),
        *("mlFeature", "mlFeatureTable", "mlModel", "mlModelGroup", "mlPrimaryKey"),
    }
)


@claims("formInfo")
def prompt_ids(value: Value) -> set[Hashable]:
    return {("prompt", prompt["id"]) for prompt in value.get("prompts", ())}


@vets("formInfo", parts=values_of_array("prompts"))
def prompts_are_unique(write: Write) -> None:
    seen = set()
    for index, name in enumerate(prompt["id"] for prompt in write.value.get("prompts", ())):
        holder = "this form" if name in seen else write.rival(("prompt", name))
        seen.add(name)
        if holder:
            message = f"{holder} has a prompt of this id already; an id must be unique among all forms"
            raise Breach(message, ("prompts", index, "id"), name)


@follows("dynamicFormAssignment")
def assign_to_matches(change: ChangeLogEntry, store: Store, schema: Schema) -> Iterator[Effect]:
    if not (form := store.value(change.urn, "formInfo")):
        return
    stamp = {"actor": SYSTEM_ACTOR, "time": change.row.time}
    prompts = [{"id": prompt["id"], "lastModified": stamp} for prompt in form.get("prompts", ())]
    assignment = {"urn": change.urn, "completedPrompts": [], "incompletePrompts": prompts}
    for urn in _matching(change.row.value["filter"], store, schema):
        forms = store.value(urn, "forms") or {"incompleteForms": [], "completedForms": []}
        if all(each["urn"] != change.urn for each in forms["incompleteForms"] + forms["completedForms"]):
            yield Effect(urn, "forms", {**forms, "incompleteForms": [*forms["incompleteForms"], assignment]})


def _matching(search_filter: Value, store: Store, schema: Schema) -> list[str]:
    """Less the soft-deleted entities. A filter that is not modelled matches nothing."""
    from gate.model.server.search.criteria import (
        compile_criterion,  # seldom needed, and `check` must start quickly
    )
    from gate.model.server.search.fields import Fields

    clauses = [clause["and"] for clause in search_filter.get("or", ())] or [search_filter.get("criteria", ())]
    reader = Fields(store, schema, NotImplementedError).reader
    try:
        tests = [
            [compile_criterion(each, reader, NotImplementedError) for each in clause] for clause in clauses
        ]
        assignable = (urn for urn in store.urns() if urns.entity_type(urn) in _ASSIGNABLE)
        present = (urn for urn in assignable if not store.is_removed(urn))
        return [urn for urn in present if any(all(test(urn) for test in clause) for clause in tests)]
    except NotImplementedError:
        return []
