"""Rules about versioned entities and their version sets: `isLatest`, schemes, unique labels and sort ids."""

import re
from collections.abc import Hashable
from typing import NamedTuple

from gate.findings import Code
from gate.model.schema import urns
from gate.model.server.faults import Reach, RuleViolation
from gate.model.server.registry import Write, before_store, lookup_keys, on_consume, on_request
from gate.model.server.store import Rewrite, Value
from gate.values import PathSteps

_VERSION = "versionProperties"
_SET = "versionSetProperties"
_GENERATED_SCHEME = "ALPHANUMERIC_GENERATED_BY_DATAHUB"
_GENERATED_SORT_ID = re.compile("[A-Z]{8}")


class _Match(NamedTuple):
    """A stored version that has the same sort id or label as the version that is written."""

    urn: str
    sort_id: str
    shared: str  # "sort id" or "label"
    steps: PathSteps  # where the shared field is in the value


def _get_scheme(value: Value) -> str:
    """Return the versioning scheme of a version or a version set, or the default if it names none."""
    return str(value.get("versioningScheme", "LEXICOGRAPHIC_STRING"))


@on_request(_VERSION)
def check_is_latest_is_not_set(write: Write) -> None:
    """Refuse a version that sets `isLatest` itself, unless the write is a CREATE_ENTITY."""
    if "isLatest" in write.value and write.proposal.change_type != "CREATE_ENTITY":
        message = "the server sets `isLatest` itself; leave it out"
        raise RuleViolation(message, ("isLatest",), write.value["isLatest"], cure="Leave `isLatest` out.")


@on_consume(_VERSION)
def promote_highest_version(write: Write) -> None:
    """Make a version the latest of its set if its sort id is higher than that of the current latest.

    The hook sees only what earlier batches stored, and acts before the version itself is validated. A version
    without a label, or with an invalid version set, loses the batch.
    """
    version = write.value
    set_urn = version["versionSet"]
    if "versionTag" not in version["version"]:
        raise RuleViolation(
            "a version needs a label; add `versionTag`",
            ("version",),
            status=500,
            cure="Give the version a `versionTag`.",
        )
    urn_problem = write.schema.urns.as_entity(set_urn)
    if urn_problem:
        message = f"the server cannot create this version set, whose URN is invalid: {urn_problem}"
        raise RuleViolation(
            message, ("versionSet",), set_urn, code=Code.URN_INVALID, status=500, cure=urn_problem.cure
        )
    latest_urn = (write.store.value(set_urn, _SET) or {}).get("latest")
    latest = write.store.value(latest_urn, _VERSION) if latest_urn else None
    if latest_urn == write.urn or (latest and latest["sortId"] >= version["sortId"]):
        return
    write.rewrite({**version, "isLatest": True}, Rewrite.IS_LATEST)
    write.add_side_effect(set_urn, _SET, {"latest": write.urn, "versioningScheme": _get_scheme(version)})
    if latest_urn and latest:
        write.add_side_effect(latest_urn, _VERSION, {**latest, "isLatest": False})


@before_store(_VERSION)
def check_version_fits_its_set(write: Write) -> None:
    """Reject a version whose entity type, scheme or form of sort id is not that of its version set."""
    version = write.value
    set_urn = version["versionSet"]
    entity_type = urns.entity_type(write.urn)
    set_type = (write.schema.key_of(set_urn) or {}).get("entityType")
    if set_type != entity_type:
        message = f"the version set is for the entity type `{set_type}`; end its URN in `{entity_type}`"
        raise RuleViolation(
            message, ("versionSet",), set_urn, cure="End the version set's URN in this entity's type."
        )
    version_set = write.store.value(set_urn, _SET)
    if not version_set:
        return
    scheme = _get_scheme(version)
    if scheme != _get_scheme(version_set):
        message = f"the version set's scheme is {_get_scheme(version_set)}; state the same"
        raise RuleViolation(
            message, ("versioningScheme",), scheme, cure="State the version set's own `versioningScheme`."
        )
    if scheme == _GENERATED_SCHEME and not _GENERATED_SORT_ID.fullmatch(version["sortId"]):
        message = "in this scheme a sort id is eight capital letters"
        raise RuleViolation(
            message, ("sortId",), version["sortId"], cure="Write `sortId` as eight capital letters."
        )


@lookup_keys(_VERSION)
def list_sort_id_and_label_keys(version: Value) -> list[Hashable]:
    """Return a key for a version's sort id and a key for its label, each within its version set."""
    return [
        ("sort id", version["versionSet"], version["sortId"]),
        ("label", version["versionSet"], version["version"]["versionTag"]),
    ]


@before_store(_VERSION)
def check_version_is_unique_in_its_set(write: Write) -> None:
    """Reject a version whose sort id or label another version of its set has.

    The server looks only at the match with the highest sort id, which may be the version itself.
    """
    sort_id_key, label_key = list_sort_id_and_label_keys(write.value)
    matches = [
        _Match(urn, stored["sortId"], "sort id", ("sortId",))
        for urn, stored in write.find_entities_with_key(sort_id_key)
    ]
    matches += [
        _Match(urn, stored["sortId"], "label", ("version", "versionTag"))
        for urn, stored in write.find_entities_with_key(label_key)
    ]
    if not matches:
        return
    matches.sort(key=lambda match: match.urn)  # Of equal sort ids, the first URN wins.
    highest = max(matches, key=lambda match: match.sort_id)
    if highest.urn != write.urn:
        message = (
            f"{highest.urn} has this {highest.shared} in the same version set; give each version its own"
        )
        raise RuleViolation(
            message, highest.steps, cure="Give each version of the set its own label and `sortId`."
        )


@on_request(_SET)
def check_scheme_is_unchanged(write: Write) -> None:
    """Refuse to change the versioning scheme of a stored version set."""
    stored = write.store.value(write.urn, _SET)
    if stored and _get_scheme(stored) != _get_scheme(write.value):
        message = f"a version set keeps its scheme, {_get_scheme(stored)}; start a new set instead"
        raise RuleViolation(
            message,
            ("versioningScheme",),
            _get_scheme(write.value),
            cure="Keep the scheme, or start a new version set.",
        )


@on_consume(_SET)
def move_is_latest_flag(write: Write) -> None:
    """Clear `isLatest` on a set's former latest version, and set it on the new one.

    A new latest version that has never had the flag, true or false, stays without it.
    """
    new_urn = write.value["latest"]
    old_urn = (write.old or {}).get("latest")
    new_latest = write.store.value(new_urn, _VERSION)
    if not new_latest:
        return  # `check_latest_is_a_version` then loses the batch.
    if old_urn is not None and old_urn != new_urn:
        old_latest = write.store.value(old_urn, _VERSION)
        if old_latest:
            write.add_side_effect(old_urn, _VERSION, {**old_latest, "isLatest": False})
    if new_latest.get("isLatest") is False:
        write.add_side_effect(new_urn, _VERSION, {**new_latest, "isLatest": True})


@before_store(_SET)
def check_latest_is_a_version(write: Write) -> None:
    """Fail the whole batch if a version set names a latest version that is not stored."""
    latest = write.value["latest"]
    if not write.store.row(latest, _VERSION):
        message = f"{latest} has no stored version yet; leave this aspect out, as the server writes it itself"
        raise RuleViolation(
            message,
            ("latest",),
            latest,
            status=500,
            reach=Reach.BATCH,
            cure="Leave `versionSetProperties` out.",
        )
