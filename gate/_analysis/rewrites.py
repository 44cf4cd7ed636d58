"""The known rewrites: every way in which what is stored may differ from the file, and still pass."""

import enum
import math
import struct
from collections import Counter
from typing import Any

from gate._schema.types import Type
from gate._text import compact
from gate._values import ABSENT, Mismatch, texts_at


class Rewrite(enum.Enum):
    # By the CLI
    DEFAULT_FILLED = "default-filled"
    NULL_DROPPED = "null-dropped"
    UNION_NAMESPACE = "union-namespace"
    UNION_FORM = "union-form"
    ENTITY_TYPE_CASE = "entity-type-case"
    # By the server
    NUMBER_TYPE = "number-type"
    FLOAT32 = "float32"
    EARLIER_FORM = "earlier-form"
    KEY_FROM_URN = "key-from-urn"
    POINTS_MERGED = "points-merged"
    OWNER_TYPES = "owner-types"
    DOMAIN_ASSOCIATIONS = "domain-associations"
    IS_LATEST = "is-latest"
    ASSERTION_FIELDS = "assertion-fields"


_NUMBER_TYPES = {"int": "int", "long": "int", "float": "float", "double": "float"}
HOOKS = {
    "ownership": Rewrite.OWNER_TYPES,
    "domains": Rewrite.DOMAIN_ASSOCIATIONS,
    "versionProperties": Rewrite.IS_LATEST,
    "assertionInfo": Rewrite.ASSERTION_FIELDS,
}


def by_name(uses: Counter[Rewrite]) -> Counter[str]:
    return Counter({rewrite.value: uses[rewrite] for rewrite in Rewrite if uses[rewrite]})


def float32(number: float) -> float:
    try:
        return float(struct.unpack("f", struct.pack("f", float(number)))[0])
    except OverflowError:
        return math.inf


def coercion(aspect_type: Type, mismatch: Mismatch) -> Rewrite | None:
    """The rewrite by which the server turns the one number into the other, if there is one."""
    steps, sent, stored = mismatch
    declared = aspect_type.at(steps) if type(sent) in (int, float) else None
    if declared is None or _NUMBER_TYPES.get(declared.kind) != type(stored).__name__:
        return None
    if sent == stored:
        return Rewrite.NUMBER_TYPE
    return Rewrite.FLOAT32 if declared.kind == "float" and float32(sent) == float32(stored) else None


def is_default(aspect_type: Type, mismatch: Mismatch) -> bool:
    """Whether one side leaves out a field to which the other gives its default."""
    steps, one, other = mismatch
    if one is not ABSENT and other is not ABSENT:
        return False
    default = aspect_type.default_at(steps)
    return default is not ABSENT and compact(default) == compact(other if one is ABSENT else one)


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
    if aspect == "assertionInfo":
        value = value if "entityUrn" in sent else _without(value, "entityUrn")
        if isinstance(value.get("fieldAssertion"), dict) and not texts_at(
            sent, "fieldAssertion", "fieldPath"
        ):
            return value | {"fieldAssertion": _without(value["fieldAssertion"], "fieldPath")}
    return value


def stored_domains(value: Any) -> list[str]:
    """The hook rebuilds `domains` from the associations."""
    named = texts_at(value, "domains", "*") + texts_at(value, "domainAssociations", "*", "domain")
    return list(dict.fromkeys(named))


def _domains(value: dict[str, Any], sent: dict[str, Any]) -> dict[str, Any]:
    """Both arrays as sets, less the associations that say no more than `domains` does."""
    domains, associations = value.get("domains", []), value.get("domainAssociations", [])
    if not isinstance(domains, list) or not isinstance(associations, list):
        return value
    if value is sent:
        domains = stored_domains(value)
    named = {compact(domain): domain for domain in domains}
    implied = {compact({"domain": domain}) for domain in domains}
    further = {compact(entry): entry for entry in associations if compact(entry) not in implied}
    rest = _without(value, "domainAssociations") | {"domains": [named[key] for key in sorted(named)]}
    return rest | {"domainAssociations": [further[key] for key in sorted(further)]} if further else rest


def _without(value: dict[str, Any], field: str) -> dict[str, Any]:
    return {name: item for name, item in value.items() if name != field}
