"""Defines how far a stored value may differ from the stated one, and still pass.

This is written apart from the model's hooks on purpose. If the hooks themselves defined what is allowed, a
hook that loses something would always pass.
"""

from collections import Counter
from typing import Any

from gate.model.schema.scalars import to_float32
from gate.model.schema.types import Aspect, Type
from gate.model.server.store import SYSTEM_ACTOR, Rewrite
from gate.text import compact
from gate.values import ABSENT, Mismatch, PathSteps, has_path, texts_at

_PYTHON_NUMBER_TYPES = {"int": int, "long": int, "float": float, "double": float}
_MAINTAINED_BY_HOOKS = ("ownerTypes", "isLatest", "domainAssociations", "domains")
# The aspects that one of DataHub's mutation hooks changes, each with the rewrite under which that is counted.
HOOKS = {
    "ownership": Rewrite.OWNER_TYPES,
    "domains": Rewrite.DOMAIN_ASSOCIATIONS,
    "versionProperties": Rewrite.IS_LATEST,
    "assertionInfo": Rewrite.ASSERTION_FIELDS,
    "aliases": Rewrite.LOWERCASED_URN,
}
# The fields that a server may fill in where they are absent. It is not known if v1.7.0's own commit does so.
FILLED_IN: dict[str, tuple[PathSteps, ...]] = {
    "assertionInfo": (("entityUrn",), ("fieldAssertion", "fieldPath")),
    "aliases": (("lowercasedUrn",),),
}


def count_by_name(uses: Counter[Rewrite]) -> Counter[str]:
    """Return the nonzero counts in `uses`, keyed by each `Rewrite` member's string value."""
    return Counter({rewrite.value: uses[rewrite] for rewrite in Rewrite if uses[rewrite]})


def find_number_rewrite(aspect_type: Type, mismatch: Mismatch) -> Rewrite | None:
    """Return the harmless conversion that explains why a sent and a stored number differ, or None.

    It is `NUMBER_TYPE` for an equal number in the schema's type, as 1.0 for 1, or `FLOAT32` for rounding.
    """
    steps, sent, stored = mismatch
    declared = aspect_type.at(steps) if type(sent) in (int, float) else None
    if declared is None or _PYTHON_NUMBER_TYPES.get(declared.kind) is not type(stored):
        return None
    if sent == stored:
        return Rewrite.NUMBER_TYPE
    return Rewrite.FLOAT32 if declared.kind == "float" and to_float32(sent) == to_float32(stored) else None


def is_omitted_default(aspect_type: Type, mismatch: Mismatch) -> bool:
    """Return whether one side of the mismatch leaves out a field to which the other gives its default."""
    steps, one, other = mismatch
    if one is not ABSENT and other is not ABSENT:
        return False
    default = aspect_type.default_at(steps)
    return default is not ABSENT and compact(default) == compact(other if one is ABSENT else one)


def is_missing_unknown_field(aspect_type: Type, mismatch: Mismatch) -> bool:
    """Return whether the stored value merely lacks a field outside the schema, which has its own finding."""
    return mismatch.observed is ABSENT and aspect_type.at(mismatch.steps) is None


def is_restored_by_server(aspect: Aspect, path: tuple[str, ...], value: Any) -> bool:
    """Return whether the server would put this value back at `path` after a patch removed it.

    It does so for audit stamps, schema defaults, and the fields that it derives, such as `ownerTypes`.
    """
    declared = aspect.type.at(path)
    is_stamp = declared is not None and declared.short_name == "AuditStamp"
    is_set_by_hook = path[0] in _MAINTAINED_BY_HOOKS or path in FILLED_IN.get(aspect.name, ())
    return is_stamp or is_set_by_hook or value == aspect.type.default_at(path)


def without_server_stamps(aspect: Aspect, value: Any, time: int | None = None) -> Any:
    """Return the value without the server's own audit stamps. With `time`, only those of that time go."""
    for steps, stamp in reversed(aspect.stamps.located(value)):
        is_by_server = isinstance(stamp, dict) and stamp.get("actor") == SYSTEM_ACTOR
        if is_by_server and time in (None, stamp.get("time")):
            value = without_path(value, steps)
    return value


def without_hook_fields(aspect: str, value: Any, sent: Any) -> Any:
    """Return the value without the fields that the server derives from `sent`, such as `ownerTypes`.

    To compare a stored value with the sent one, apply this to both, with the same `sent`.
    """
    if not isinstance(value, dict) or not isinstance(sent, dict):
        return value
    if aspect == "ownership":
        return _without_field(value, "ownerTypes")
    if aspect == "versionProperties":
        return _without_field(value, "isLatest")
    if aspect == "domains":
        return _normalise_domains(value, sent)
    for path in FILLED_IN.get(aspect, ()):
        if has_path(value, path) and not has_path(sent, path):
            value = without_path(value, path)
    return value


def _normalise_domains(value: dict[str, Any], sent: dict[str, Any]) -> dict[str, Any]:
    """Return a `domains` aspect with `domains` and `domainAssociations` sorted and free of repeats.

    Associations that only name a listed domain are dropped. If `value` is the `sent` value itself, the
    domains of its associations are first added to `domains`, as the server does.
    """
    domains = value.get("domains", [])
    associations = value.get("domainAssociations", [])
    if not isinstance(domains, list) or not isinstance(associations, list):
        return value
    if value is sent:  # the hook rebuilds `domains` from the associations
        domains = texts_at(value, "domains", "*") + texts_at(value, "domainAssociations", "*", "domain")
    bare_associations = {compact({"domain": domain}) for domain in domains}
    informative = [entry for entry in associations if compact(entry) not in bare_associations]
    normalised = _without_field(value, "domainAssociations") | {"domains": sorted_distinct(domains)}
    if informative:
        normalised["domainAssociations"] = sorted_distinct(informative)
    return normalised


def sorted_distinct(elements: list[Any]) -> list[Any]:
    """Return the distinct elements, sorted by their JSON text."""
    by_json = {compact(element): element for element in elements}
    return [by_json[text] for text in sorted(by_json)]


def _without_field(value: dict[str, Any], field: str) -> dict[str, Any]:
    """Return a copy of the value without one top-level field."""
    return {name: item for name, item in value.items() if name != field}


def without_path(value: Any, steps: PathSteps) -> Any:
    """Return a copy of the value from which the part at `steps` is deleted. The part must exist."""
    rest = value.copy()
    if len(steps) > 1:
        rest[steps[0]] = without_path(value[steps[0]], steps[1:])
    else:
        del rest[steps[0]]
    return rest
