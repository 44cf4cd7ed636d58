"""Versioned entities and their version sets."""

import re
from collections.abc import Hashable
from operator import itemgetter

from gate.findings import Code
from gate.model.schema import urns
from gate.model.server.faults import Breach, Reach
from gate.model.server.registry import Write, admits, claims, hooks, vets
from gate.model.server.rewrites import Rewrite
from gate.model.server.store import Value

_VERSION, _SET = "versionProperties", "versionSetProperties"
_GENERATED, _GENERATED_ID = "ALPHANUMERIC_GENERATED_BY_DATAHUB", re.compile("[A-Z]{8}")


def _scheme(value: Value) -> str:
    return str(value.get("versioningScheme", "LEXICOGRAPHIC_STRING"))


@vets(_VERSION)
def latest_is_not_preset(write: Write) -> None:
    if "isLatest" in write.value and write.proposal.change_type != "CREATE_ENTITY":
        raise Breach(
            "the server sets `isLatest` itself; leave it out", ("isLatest",), write.value["isLatest"]
        )


@hooks(_VERSION)
def highest_becomes_latest(write: Write) -> None:
    """It sees only what earlier batches stored, and acts before the version itself is judged."""
    version = write.value
    if "versionTag" not in version["version"]:
        raise Breach("a version needs a label; add `versionTag`", ("version",), status=500)
    if reason := write.schema.urns.as_entity(version["versionSet"]):
        message = f"the server cannot create this version set, whose URN is invalid: {reason}"
        raise Breach(message, ("versionSet",), version["versionSet"], code=Code.URN_INVALID, status=500)
    latest = (write.store.value(version["versionSet"], _SET) or {}).get("latest")
    former = write.store.value(latest, _VERSION) if latest else None
    if latest == write.urn or (former and former["sortId"] >= version["sortId"]):
        return
    write.rewrite({**version, "isLatest": True}, Rewrite.IS_LATEST)
    write.cause(version["versionSet"], _SET, {"latest": write.urn, "versioningScheme": _scheme(version)})
    if latest and former:
        write.cause(latest, _VERSION, {**former, "isLatest": False})


@admits(_VERSION)
def fits_its_set(write: Write) -> None:
    version, kind = write.value, urns.entity_type(write.urn)
    if (wanted := (write.schema.key_of(version["versionSet"]) or {}).get("entityType")) != kind:
        message = f"the version set is one of {wanted}s; end its URN in `{kind}`"
        raise Breach(message, ("versionSet",), version["versionSet"])
    if not (version_set := write.store.value(version["versionSet"], _SET)):
        return
    if _scheme(version) != _scheme(version_set):
        message = f"the version set's scheme is {_scheme(version_set)}; state the same"
        raise Breach(message, ("versioningScheme",), _scheme(version))
    if _scheme(version) == _GENERATED and not _GENERATED_ID.fullmatch(version["sortId"]):
        raise Breach("in this scheme a sort id is eight capital letters", ("sortId",), version["sortId"])


@claims(_VERSION)
def sort_id_and_label(value: Value) -> list[Hashable]:
    return [
        ("sort id", value["versionSet"], value["sortId"]),
        ("label", value["versionSet"], value["version"]["versionTag"]),
    ]


@admits(_VERSION)
def is_unique_in_its_set(write: Write) -> None:
    """The server looks only at the match with the highest sort id, which may be the version's own."""
    sort_id, label = sort_id_and_label(write.value)
    matches = [
        (stored["sortId"], urn, what, steps)
        for name, what, steps in (
            (sort_id, "sort id", ("sortId",)),
            (label, "label", ("version", "versionTag")),
        )
        for urn, stored in write.holders(name)
    ]
    if not matches:
        return
    _, urn, what, steps = max(sorted(matches, key=itemgetter(1)), key=itemgetter(0))  # ties go by URN
    if urn != write.urn:
        raise Breach(f"{urn} has this {what} in the same version set; give each version its own", steps)


@vets(_SET)
def scheme_stays(write: Write) -> None:
    stored = write.store.value(write.urn, _SET)
    if stored and _scheme(stored) != _scheme(write.value):
        message = f"a version set keeps its scheme, {_scheme(stored)}; start a new set instead"
        raise Breach(message, ("versioningScheme",), _scheme(write.value))


@hooks(_SET)
def mark_the_latest(write: Write) -> None:
    """A version that was never marked either way stays so."""
    latest, former = write.value["latest"], (write.old or {}).get("latest")
    if not (version := write.store.value(latest, _VERSION)):
        return  # and `latest_is_a_version` loses the batch
    if former not in (None, latest) and (superseded := write.store.value(former, _VERSION)):
        write.cause(former, _VERSION, {**superseded, "isLatest": False})
    if version.get("isLatest") is False:
        write.cause(latest, _VERSION, {**version, "isLatest": True})


@admits(_SET)
def latest_is_a_version(write: Write) -> None:
    if not write.store.row(latest := write.value["latest"], _VERSION):
        message = f"{latest} has no stored version yet; leave this aspect out, as the server writes it itself"
        raise Breach(message, ("latest",), latest, status=500, reach=Reach.BATCH)
