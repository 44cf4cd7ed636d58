"""Owners, domains and policies."""

from gate.findings import Code
from gate.model.schema.finder import Finder
from gate.model.server.faults import Breach
from gate.model.server.patch.parts import nested_values
from gate.model.server.registry import Write, hooks, vets
from gate.model.server.rewrites import Rewrite
from gate.model.server.store import Value

_POLICY_FIELDS = (
    "CONTAINER",
    "DATA_PLATFORM_INSTANCE",
    "DOMAIN",
    "GLOSSARY",
    "GROUP_MEMBERSHIP",
    "OWNER",
    "RESOURCE_TYPE",
    "RESOURCE_URN",
    "TAG",
    "TYPE",
    "URN",
)
_CRITERIA = Finder(
    ("resources", name, "criteria", "*", "field") for name in ("filter", "privilegeConstraints")
)


@hooks("ownership")
def owners_by_type(write: Write) -> None:
    by_type: dict[str, dict[str, None]] = {}
    for owner in write.value["owners"]:
        type_urn = owner.get("typeUrn") or f"urn:li:ownershipType:__system__{owner['type'].lower()}"
        by_type.setdefault(type_urn.replace(".", "%2E"), {})[owner["owner"]] = None
    if by_type:
        owner_types = {type_urn: sorted(owners) for type_urn, owners in by_type.items()}
        write.rewrite({**write.value, "ownerTypes": owner_types}, Rewrite.OWNER_TYPES)


@hooks("domains")
def domains_follow_associations(write: Write) -> None:
    """Whichever of the two arrays has changed decides the other."""
    domains, associations = write.value["domains"], write.value.get("domainAssociations")
    old = write.old or {"domains": []}
    stored = old.get("domainAssociations", [])
    if associations is None or (domains != old["domains"] and associations == stored):
        wanted, kept = dict.fromkeys(domains), {each["domain"] for each in stored}
        erased = associations and not domains
        associations = [each for each in stored if each["domain"] in wanted]
        associations += [{"domain": urn} for urn in wanted if urn not in kept]
        if erased:
            _warn_of_empty_domains(write, "erases the stored ones")
    elif domains != old["domains"] and domains and set(domains) != {each["domain"] for each in associations}:
        message = (
            "`domains` and `domainAssociations` both change, to different domains; state the same in both"
        )
        if write.proposal.change_type == "PATCH":
            message = (
                "with this patch one batch changes both `domains` and `domainAssociations`, to different "
                "domains; list them all in one UPSERT instead"
            )
        raise Breach(message, ("domainAssociations",))
    elif associations and not domains:
        _warn_of_empty_domains(write, "is stored, and erased when it is ingested again")
    associations = sorted(associations, key=_is_propagated)
    ordered = list(dict.fromkeys(each["domain"] for each in associations))
    write.rewrite({"domains": ordered, "domainAssociations": associations}, Rewrite.DOMAIN_ASSOCIATIONS)


def _warn_of_empty_domains(write: Write, fate: str) -> None:
    if write.proposal.change_type not in ("PATCH", "CREATE", "CREATE_ENTITY"):
        message = f"with associations but an empty `domains`, the value {fate}; list the domains there too"
        write.lose(Breach(message, ("domains",), [], code=Code.VALUE_LOST))


def _is_propagated(association: Value) -> bool:
    detail: str = association.get("attribution", {}).get("sourceDetail", {}).get("propagated", "")
    return detail.lower() == "true"


@vets("dataHubPolicyInfo", parts=nested_values)
def filters_name_known_fields(write: Write) -> None:
    for steps, field in _CRITERIA.located(write.value):
        if field not in _POLICY_FIELDS:
            raise Breach(f"a policy filters only by {', '.join(_POLICY_FIELDS)}, in upper case", steps, field)
