"""Forms: their prompts, and their assignment by a filter."""

from collections.abc import Hashable, Iterator

from gate._gms.faults import Breach
from gate._gms.registry import Change, Effect, Write, claims, follows, vets
from gate._gms.search import matching
from gate._gms.store import SYSTEM_ACTOR, Store, Value
from gate._schema.types import Schema


@claims("formInfo")
def prompt_ids(value: Value) -> list[Hashable]:
    return [("prompt", prompt["id"]) for prompt in value.get("prompts", ())]


@vets("formInfo")
def prompts_are_unique(write: Write) -> None:
    places: dict[Hashable, int] = {}
    for index, name in enumerate(prompt_ids(write.value)):
        holder = "this form" if places.setdefault(name, index) != index else write.rival(name)
        if holder:
            message = f"{holder} has a prompt of this id already; an id must be unique among all forms"
            raise Breach(message, ("prompts", index, "id"), write.value["prompts"][index]["id"])


@follows("dynamicFormAssignment")
def assign_to_matches(change: Change, store: Store, schema: Schema) -> Iterator[Effect]:
    if not (form := store.value(change.urn, "formInfo")):
        return
    stamp = {"actor": SYSTEM_ACTOR, "time": change.row.time}
    prompts = [{"id": prompt["id"], "lastModified": stamp} for prompt in form.get("prompts", ())]
    assignment = {"urn": change.urn, "completedPrompts": [], "incompletePrompts": prompts}
    for urn in matching(change.row.value["filter"], store, schema):
        forms = store.value(urn, "forms") or {"incompleteForms": [], "completedForms": []}
        if all(each["urn"] != change.urn for each in forms["incompleteForms"] + forms["completedForms"]):
            yield Effect(urn, "forms", {**forms, "incompleteForms": [*forms["incompleteForms"], assignment]})
