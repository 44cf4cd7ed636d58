"""Whether a server agrees with a recording: in its answers, its values, its edges and its points."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gate.run.calibrate.late_changes import without_late_changes
from gate.run.calibrate.scenarios import Recording, State
from gate.text import compact, shorten
from gate.values import ABSENT, find_mismatches, json_path

# Recordings that no server can be expected to repeat, and why.
BY_CHANCE = {
    "doubt-version.older-raised": "the real server left out the version's replay, for no known cause",
    "entity-urn.column-length-501": "the real consumer took the bystander in a batch of its own, once",
    "model.all-of-dataset": "the real consumer took the request's last records in a batch of their own",
}

_SERVER_TIME = "<time:"
_SHOWN_CHARACTERS = 300


class Disagreement(NamedTuple):
    moment: str  # the name of a send, or of a state
    subject: str
    recorded: str
    observed: str

    def __str__(self) -> str:
        return f"{self.moment}: {self.subject}: recorded {self.recorded}, observed {self.observed}"


def differences(
    recording: Recording,
    sends: Mapping[str, tuple[int, Sequence[int]]],
    states: Mapping[str, State],
    *,
    lenient: bool = False,
) -> list[Disagreement]:
    """`sends` holds exit and HTTP statuses, and `states` the server's own times. What is left out differs.

    If `lenient`, the server may differ in what DataHub changed within days of v1.7.0.
    """
    found = []
    for name, send in recording.sends.items():
        observed = [sends[name][0], list(sends[name][1])] if name in sends else ABSENT
        if observed != list(send):
            found.append(Disagreement(name, "exit status and HTTP statuses", _shown(send), _shown(observed)))
    for name, recorded in recording.states.items():
        if name not in states:
            found.append(Disagreement(name, "the state", "present", "absent"))
            continue
        pair = recorded, states[name]
        if lenient:
            pair = without_late_changes(recording, name, *pair)
        for subject, one, other in _compare(*pair, name == "second"):
            found.append(Disagreement(name, subject, _shown(one), _shown(other)))
    return found


def _compare(recorded: State, observed: State, is_replay: bool) -> Iterator[tuple[str, Any, Any]]:
    for urn, aspect, row, seen in _paired(recorded["entities"], observed["entities"]):
        if row is None or seen is None:
            yield f"{aspect} of {urn}", row["value"] if row else ABSENT, seen["value"] if seen else ABSENT
            continue
        for steps, one, other in find_mismatches(_ordered(row["value"]), _ordered(seen["value"])):
            is_time = isinstance(one, str) and one.startswith(_SERVER_TIME) and type(other) is int
            if not is_time:
                yield f"{json_path(steps)} in {aspect} of {urn}", one, other
        # The read-back knows that a replay has arrived by its run id.
        if is_replay and (row.get("runId") == "second") != (seen.get("runId") == "second"):
            yield f"the run id in {aspect} of {urn}", row.get("runId", ABSENT), seen.get("runId", ABSENT)
    for part in ("edges", "points"):
        for urn, name, *sides in _paired(recorded[part], observed[part]):
            one, other = (sorted(side or (), key=compact) for side in sides)
            if compact(one) != compact(other):
                yield f"{name} {part} of {urn}", one, other


def _paired(one: Mapping[str, Any], other: Mapping[str, Any]) -> Iterator[tuple[str, str, Any, Any]]:
    for urn in sorted(one.keys() | other.keys()):
        these, those = one.get(urn, {}), other.get(urn, {})
        for name in sorted(these.keys() | those.keys()):
            yield urn, name, these.get(name), those.get(name)


def _ordered(value: dict[str, Any]) -> dict[str, Any]:
    """With the arrays sorted that come out of a hash table."""
    value = dict(value)
    if "ownerTypes" in value:
        value["ownerTypes"] = {kind: sorted(owners) for kind, owners in value["ownerTypes"].items()}
    if "fineGrainedLineages" in value:
        value["fineGrainedLineages"] = [
            {**entry, "upstreams": sorted(entry["upstreams"])} if "upstreams" in entry else entry
            for entry in value["fineGrainedLineages"]
        ]
    return value


def _shown(value: Any) -> str:
    return "absent" if value is ABSENT else shorten(compact(value), _SHOWN_CHARACTERS)
