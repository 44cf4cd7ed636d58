"""How far a stored value may differ from the stated one, and still pass.

This is written apart from the model's hooks on purpose: a hook that loses something is not excused by itself.
"""

from collections import Counter
from typing import Any

from gate.model.schema.scalars import to_float32
from gate.model.schema.types import Aspect, Type
from gate.model.server.store import SYSTEM_ACTOR, Rewrite
from gate.text import compact
from gate.values import ABSENT, Mismatch, PathSteps, has_path, texts_at

_NUMBER_TYPES = {"int": "int", "long": "int", "float": "float", "double": "float"}
_KEPT_BY_HOOKS = ("ownerTypes", "isLatest", "domainAssociations", "domains")
HOOKS = {
    "ownership": Rewrite.OWNER_TYPES,
    "domains": Rewrite.DOMAIN_ASSOCIATIONS,
    "versionProperties": Rewrite.IS_LATEST,
    "assertionInfo": Rewrite.ASSERTION_FIELDS,
    "aliases": Rewrite.LOWERCASED_URN,
}
# What a server may fill in where it is absent. Whether v1.7.0's own commit does so could not be seen.
FILLED_IN: dict[str, tuple[PathSteps, ...]] = {
    "assertionInfo": (("entityUrn",), ("fieldAssertion", "fieldPath")),
    "aliases": (("lowercasedUrn",),),
}


def by_name(uses: Counter[Rewrite]) -> Counter[str]:
    return Counter({rewrite.value: uses[rewrite] for rewrite in Rewrite if uses[rewrite]})


def coercion(aspect_type: Type, mismatch: Mismatch) -> Rewrite | None:
    """The rewrite by which the server turns the one number into the other, if there is one."""
    steps, sent, stored = mismatch
    declared = aspect_type.at(steps) if type(sent) in (int, float) else None
    if declared is None or _NUMBER_TYPES.get(declared.kind) != type(stored).__name__:
        return None
    if sent == stored:
        return Rewrite.NUMBER_TYPE
    return Rewrite.FLOAT32 if declared.kind == "float" and to_float32(sent) == to_float32(stored) else None


def is_default(aspect_type: Type, mismatch: Mismatch) -> bool:
    """Whether one side leaves out a field to which the other gives its default."""
    steps, one, other = mismatch
    if one is not ABSENT and other is not ABSENT:
        return False
    default = aspect_type.default_at(steps)
    return default is not ABSENT and compact(default) == compact(other if one is ABSENT else one)


def is_undeclared(aspect_type: Type, mismatch: Mismatch) -> bool:
    """Whether the stored value merely lacks an unknown field, which is a finding of its own."""
    return mismatch.observed is ABSENT and aspect_type.at(mismatch.steps) is None


def is_servers_own(aspect: Aspect, path: tuple[str, ...], value: Any) -> bool:
    """Whether the server puts this value at a path by itself, so that no patch removes it for good."""
    declared = aspect.type.at(path)
    is_stamp = declared is not None and declared.short_name == "AuditStamp"
    is_hooked = path[0] in _KEPT_BY_HOOKS or path in FILLED_IN.get(aspect.name, ())
    return is_stamp or is_hooked or value == aspect.type.default_at(path)


def without_server_stamps(aspect: Aspect, value: Any, time: int | None = None) -> Any:
    """The value less the audit stamps that name the server as their actor, and if given, this time."""
    for steps, stamp in reversed(aspect.stamps.located(value)):
        is_servers = isinstance(stamp, dict) and stamp.get("actor") == SYSTEM_ACTOR
        if is_servers and time in (None, stamp.get("time")):
            value = without_path(value, steps)
    return value


def before_hook(aspect: str, value: Any, sent: Any) -> Any:
    """The value less what the aspect's write hook makes of `sent`. Applies to `sent` itself as well."""
    if not isinstance(value, dict) or not isinstance(sent, dict):
        return value
    if aspect == "ownership":
        return _without(value, "ownerTypes")
    if aspect == "versionProperties":
        return _without(value, "isLatest")
    if aspect == "domains":
        return _domains(value, sent)
    for path in FILLED_IN.get(aspect, ()):
        if has_path(value, path) and not has_path(sent, path):
            value = without_path(value, path)
    return value


def _named_domains(value: Any) -> list[str]:
    """The hook rebuilds `domains` from the associations."""
    named = texts_at(value, "domains", "*") + texts_at(value, "domainAssociations", "*", "domain")
    return list(dict.fromkeys(named))


def _domains(value: dict[str, Any], sent: dict[str, Any]) -> dict[str, Any]:
    """Both arrays as sets, less the associations that say no more than `domains` does."""
    domains, associations = value.get("domains", []), value.get("domainAssociations", [])
    if not isinstance(domains, list) or not isinstance(associations, list):
        return value
    if value is sent:
        domains = _named_domains(value)
    named = {compact(domain): domain for domain in domains}
    implied = {compact({"domain": domain}) for domain in domains}
    further = {compact(entry): entry for entry in associations if compact(entry) not in implied}
    rest = _without(value, "domainAssociations") | {"domains": [named[key] for key in sorted(named)]}
    return rest | {"domainAssociations": [further[key] for key in sorted(further)]} if further else rest


def _without(value: dict[str, Any], field: str) -> dict[str, Any]:
    return {name: item for name, item in value.items() if name != field}


def without_path(value: Any, steps: PathSteps) -> Any:
    rest = value.copy()
    if steps[1:]:
        rest[steps[0]] = without_path(value[steps[0]], steps[1:])
    else:
        del rest[steps[0]]
    return rest
