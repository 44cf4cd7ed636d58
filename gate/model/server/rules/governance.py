"""Rules about owners, domains and policies."""

from gate.findings import Code
from gate.model.schema.finder import Finder
from gate.model.server.faults import RuleViolation
from gate.model.server.patch.payload import extract_nested_values
from gate.model.server.registry import Write, on_consume, on_request
from gate.model.server.store import Rewrite, Value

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
_POLICY_FIELD_FINDER = Finder(
    ("resources", name, "criteria", "*", "field") for name in ("filter", "privilegeConstraints")
)


@on_consume("ownership")
def fill_in_owner_types(write: Write) -> None:
    """Set `ownerTypes` to the owners' URNs, grouped by their ownership type."""
    owners_by_type: dict[str, set[str]] = {}
    for owner in write.value["owners"]:
        type_urn = owner.get("typeUrn") or f"urn:li:ownershipType:__system__{owner['type'].lower()}"
        owners_by_type.setdefault(type_urn.replace(".", "%2E"), set()).add(owner["owner"])
    if owners_by_type:
        owner_types = {type_urn: sorted(owners) for type_urn, owners in owners_by_type.items()}
        write.rewrite({**write.value, "ownerTypes": owner_types}, Rewrite.OWNER_TYPES)


@on_consume("domains")
def sync_domains_with_associations(write: Write) -> None:
    """Make `domains` and `domainAssociations` agree: whichever of the two has changed decides the other.

    If both change, to different domains, the batch is lost.
    """
    domains = write.value["domains"]
    associations = write.value.get("domainAssociations")
    old = write.old or {"domains": []}
    old_associations = old.get("domainAssociations", [])
    domains_changed = domains != old["domains"]
    if associations is None or (domains_changed and associations == old_associations):
        if associations and not domains:
            _report_empty_domains(write, "erases the stored ones")
        associations = _build_associations(domains, old_associations)
    elif domains_changed and domains and set(domains) != set(_list_domains(associations)):
        message = (
            "`domains` and `domainAssociations` both change, to different domains; state the same in both"
        )
        if write.proposal.change_type == "PATCH":
            message = (
                "with this patch one batch changes both `domains` and `domainAssociations`, to different "
                "domains; list them all in one UPSERT instead"
            )
        raise RuleViolation(message, ("domainAssociations",), cure="List all the domains in one UPSERT.")
    elif associations and not domains:
        _report_empty_domains(write, "is stored, and erased when it is ingested again")
    associations = sorted(associations, key=_is_propagated)
    synced = {"domains": _list_domains(associations), "domainAssociations": associations}
    write.rewrite(synced, Rewrite.DOMAIN_ASSOCIATIONS)


def _build_associations(domains: list[str], old_associations: list[Value]) -> list[Value]:
    """Return the old associations of these domains, followed by a bare one for each domain that has none."""
    unique_domains = dict.fromkeys(domains)
    kept = [association for association in old_associations if association["domain"] in unique_domains]
    associated = {association["domain"] for association in kept}
    return kept + [{"domain": urn} for urn in unique_domains if urn not in associated]


def _list_domains(associations: list[Value]) -> list[str]:
    """Return the domains that some associations name, in order and without duplicates."""
    return list(dict.fromkeys(association["domain"] for association in associations))


def _report_empty_domains(write: Write, outcome: str) -> None:
    """Report as lost a `domains` aspect that has `domainAssociations` but an empty `domains` list.

    `outcome` says what becomes of it. Nothing is reported for a PATCH, a CREATE or a CREATE_ENTITY.
    """
    if write.proposal.change_type not in ("PATCH", "CREATE", "CREATE_ENTITY"):
        message = f"with associations but an empty `domains`, the value {outcome}; list the domains there too"
        write.report_loss(
            RuleViolation(
                message,
                ("domains",),
                [],
                code=Code.VALUE_LOST,
                cure="List each associated domain in `domains` too.",
            )
        )


def _is_propagated(association: Value) -> bool:
    """Return whether a domain association's attribution marks it as propagated from another entity."""
    detail: str = association.get("attribution", {}).get("sourceDetail", {}).get("propagated", "")
    return detail.lower() == "true"


@on_request("dataHubPolicyInfo", patch_parts=extract_nested_values)
def check_policy_filter_fields(write: Write) -> None:
    """Refuse a policy that filters by a field which the server does not know."""
    for steps, field in _POLICY_FIELD_FINDER.located(write.value):
        if field not in _POLICY_FIELDS:
            message = f"a policy filters only by {', '.join(_POLICY_FIELDS)}, in upper case"
            raise RuleViolation(message, steps, field, cure="Filter the policy by one of those fields.")
