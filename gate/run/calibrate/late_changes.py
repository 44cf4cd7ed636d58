"""What DataHub changed within days of v1.7.0, and its official images may therefore have or lack.

These are a dataset's `aliases`, an assertion's `entityUrn`, `fieldPath` and run summary, and the edges to a
group's admins. Only their presence is in doubt: a wrong value differs, and so does the loss of a stated one.
"""

import copy
import json
from typing import Any

from gate.run.calibrate.scenarios import Recording, State

Rows = dict[str, Any]  # of one entity, by aspect


def without_late_changes(
    recording: Recording, moment: str, recorded: State, observed: State
) -> tuple[State, State]:
    """Copies of both states, less each late change that only one of them has."""
    recorded, observed = copy.deepcopy(recorded), copy.deepcopy(observed)
    for urn in recorded["entities"].keys() | observed["entities"].keys():
        sides = recorded["entities"].get(urn, {}), observed["entities"].get(urn, {})
        for aspect in ("aliases", "assertionRunSummary"):
            if (urn, aspect) not in recording.addressed:
                _drop_if_on_one_side(aspect, *sides)
        if moment != "second":
            _accept_own_aliases(recording, urn, *sides)
        _align_assertions(recording, urn, *sides)
        _drop_admin_edges(sides[0], recorded["edges"].get(urn, {}), observed["edges"].get(urn, {}))
    return recorded, observed


def _drop_if_on_one_side(name: str, one: dict[str, Any], other: dict[str, Any]) -> None:
    if (name in one) != (name in other):
        one.pop(name, None)
        other.pop(name, None)


def _accept_own_aliases(recording: Recording, urn: str, recorded: Rows, observed: Rows) -> None:
    """A server that makes none keeps the file's own at once, where the recorded one did so on the replay."""
    final = recording.states["second"]["entities"].get(urn, {}).get("aliases")
    seen = observed.get("aliases")
    if (urn, "aliases") in recording.addressed and final and seen and seen["value"] == final["value"]:
        recorded["aliases"] = seen


def _align_assertions(recording: Recording, urn: str, recorded: Rows, observed: Rows) -> None:
    if "assertionInfo" not in recorded or "assertionInfo" not in observed:
        return
    one, other = recorded["assertionInfo"]["value"], observed["assertionInfo"]["value"]
    records = (record for file in recording.files.values() for record in file)
    stated = json.dumps([record.get("aspect") for record in records if record.get("entityUrn") == urn])
    if "entityUrn" not in stated:
        _drop_if_on_one_side("entityUrn", one, other)
    if "fieldPath" not in stated:
        _drop_if_on_one_side("fieldPath", one.get("fieldAssertion", {}), other.get("fieldAssertion", {}))


def _drop_admin_edges(rows: Rows, recorded: dict[str, list[str]], observed: dict[str, list[str]]) -> None:
    if "corpGroupInfo" in rows and "OwnedBy" in observed:
        only_admins = set(rows["corpGroupInfo"]["value"]["admins"]).difference(recorded.get("OwnedBy", ()))
        observed["OwnedBy"] = [target for target in observed["OwnedBy"] if target not in only_admins]
