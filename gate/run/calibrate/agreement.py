"""Compares a server with a recording: its answers, its aspects, its edges and its timeseries points."""

import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gate.run.calibrate.recordings import Recording, State
from gate.text import compact, shorten
from gate.values import ABSENT, find_mismatches, json_path

# Recordings that no server can be expected to repeat, and why.
BY_CHANCE = {
    "doubt-version.older-raised": "the real server left out the version's replay, for no known cause",
    "entity-urn.column-length-501": "the real consumer took the bystander in a batch of its own, once",
    "model.all-of-dataset": "the real consumer took the request's last records in a batch of their own",
}

_SERVER_TIME_PLACEHOLDER = "<time:"  # how a recording begins a value that was the real server's clock
_SHOWN_CHARACTERS = 300

_Rows = dict[str, Any]  # the rows of one entity, by aspect name


class Disagreement(NamedTuple):
    """One difference between a recording and a server. The field names are keys of the calibration file."""

    moment: str  # the name of a send, or of a state
    subject: str  # what differs
    recorded: str
    observed: str

    def __str__(self) -> str:
        return f"{self.moment}: {self.subject}: recorded {self.recorded}, observed {self.observed}"


def find_disagreements(
    recording: Recording,
    sends: Mapping[str, tuple[int, Sequence[int]]],
    states: Mapping[str, State],
    *,
    lenient: bool = False,
) -> list[Disagreement]:
    """Return every difference between a recording of a real GMS and another server's behaviour.

    Both were given the same files. `sends` has the CLI's exit status and the HTTP statuses of each ingestion,
    and `states` has what the server then stored, with its own timestamps. An ingestion or a state that is
    left out counts as a difference. If `lenient`, the server may have or lack the features that DataHub
    changed within days of v1.7.0.
    """
    disagreements = []
    for name, send in recording.sends.items():
        observed_send = [sends[name][0], list(sends[name][1])] if name in sends else ABSENT
        if observed_send != list(send):
            subject = "exit status and HTTP statuses"
            disagreements.append(
                Disagreement(name, subject, _format_value(send), _format_value(observed_send))
            )
    for name, recorded in recording.states.items():
        if name not in states:
            disagreements.append(Disagreement(name, "the state", "present", "absent"))
            continue
        observed = states[name]
        pair = _remove_late_changes(recording, name, recorded, observed) if lenient else (recorded, observed)
        for subject, in_recording, on_server in _compare_states(*pair, is_replay=name == "second"):
            disagreements.append(
                Disagreement(name, subject, _format_value(in_recording), _format_value(on_server))
            )
    return disagreements


def _compare_states(recorded: State, observed: State, *, is_replay: bool) -> Iterator[tuple[str, Any, Any]]:
    """Yield each aspect value, set of edges or timeseries that differs between two servers' contents.

    Each difference is a description, the recorded value and the observed value.
    """
    for urn, aspect, recorded_row, observed_row in _pair_up(recorded["entities"], observed["entities"]):
        yield from _compare_rows(f"{aspect} of {urn}", recorded_row, observed_row, is_replay=is_replay)
    for part in ("edges", "points"):
        for urn, name, recorded_items, observed_items in _pair_up(recorded[part], observed[part]):
            in_recording = sorted(recorded_items or (), key=compact)
            on_server = sorted(observed_items or (), key=compact)
            if compact(in_recording) != compact(on_server):
                yield f"{name} {part} of {urn}", in_recording, on_server


def _compare_rows(
    label: str, recorded: dict[str, Any] | None, observed: dict[str, Any] | None, *, is_replay: bool
) -> Iterator[tuple[str, Any, Any]]:
    """Yield each difference between the recorded and the observed copy of one stored aspect.

    A copy is None if that server lacks the aspect. Any integer matches a recorded placeholder for the
    server's clock. With `is_replay`, both or neither must also carry the second ingestion's run id.
    """
    if recorded is None or observed is None:
        yield label, recorded["value"] if recorded else ABSENT, observed["value"] if observed else ABSENT
        return
    recorded_value = _sort_unordered_arrays(recorded["value"])
    observed_value = _sort_unordered_arrays(observed["value"])
    for path, in_recording, on_server in find_mismatches(recorded_value, observed_value):
        is_placeholder = isinstance(in_recording, str) and in_recording.startswith(_SERVER_TIME_PLACEHOLDER)
        if not (is_placeholder and type(on_server) is int):
            yield f"{json_path(path)} in {label}", in_recording, on_server
    # The run id matters, because the read-back knows by it that a replay has arrived.
    if is_replay and (recorded.get("runId") == "second") != (observed.get("runId") == "second"):
        yield f"the run id in {label}", recorded.get("runId", ABSENT), observed.get("runId", ABSENT)


def _pair_up(recorded: Mapping[str, Any], observed: Mapping[str, Any]) -> Iterator[tuple[str, str, Any, Any]]:
    """Join two mappings of the form `{urn: {name: item}}`, keeping the keys that either one has.

    Yield `(urn, name, recorded item, observed item)` in sorted order, with None for an absent item.
    """
    for urn in sorted(recorded.keys() | observed.keys()):
        recorded_items = recorded.get(urn, {})
        observed_items = observed.get(urn, {})
        for name in sorted(recorded_items.keys() | observed_items.keys()):
            yield urn, name, recorded_items.get(name), observed_items.get(name)


def _sort_unordered_arrays(value: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of an aspect in which the arrays that GMS builds from a hash table are sorted."""
    value = dict(value)
    if "ownerTypes" in value:
        value["ownerTypes"] = {kind: sorted(owners) for kind, owners in value["ownerTypes"].items()}
    if "fineGrainedLineages" in value:
        value["fineGrainedLineages"] = [
            {**entry, "upstreams": sorted(entry["upstreams"])} if "upstreams" in entry else entry
            for entry in value["fineGrainedLineages"]
        ]
    return value


def _format_value(value: Any) -> str:
    """Return a value as shortened JSON, or the word "absent"."""
    return "absent" if value is ABSENT else shorten(compact(value), _SHOWN_CHARACTERS)


def _remove_late_changes(
    recording: Recording, moment: str, recorded: State, observed: State
) -> tuple[State, State]:
    """Return copies of two servers' contents without the differences that v1.7.0 builds may show.

    DataHub changed some things within days of v1.7.0, so its official images may have or lack them: a
    dataset's `aliases`, an assertion's `entityUrn`, `fieldPath` and run summary, and the edges to a group's
    admins. Each is dropped if only one side has it. A wrong value still differs, and so does the loss of a
    value that an ingested file contains.
    """
    recorded = copy.deepcopy(recorded)
    observed = copy.deepcopy(observed)
    for urn in recorded["entities"].keys() | observed["entities"].keys():
        recorded_rows = recorded["entities"].get(urn, {})
        observed_rows = observed["entities"].get(urn, {})
        for aspect in ("aliases", "assertionRunSummary"):
            if (urn, aspect) not in recording.addressed:
                _drop_unless_on_both_sides(aspect, recorded_rows, observed_rows)
        if moment != "second":
            _accept_early_aliases(recording, urn, recorded_rows, observed_rows)
        _drop_derived_assertion_fields(recording, urn, recorded_rows, observed_rows)
        _drop_admin_edges(recorded_rows, recorded["edges"].get(urn, {}), observed["edges"].get(urn, {}))
    return recorded, observed


def _drop_unless_on_both_sides(key: str, recorded: dict[str, Any], observed: dict[str, Any]) -> None:
    """Remove a key from whichever dictionary has it, if the other does not."""
    if (key in recorded) != (key in observed):
        recorded.pop(key, None)
        observed.pop(key, None)


def _accept_early_aliases(recording: Recording, urn: str, recorded: _Rows, observed: _Rows) -> None:
    """Copy an entity's observed `aliases` aspect into `recorded`, if it only arrived one ingestion early.

    That is so if a file writes the aspect, and the observed value is the one that the recording has after its
    second ingestion. A server that derives no aliases keeps the file's own at once, whereas the recorded one
    did so only on the replay.
    """
    final = recording.states["second"]["entities"].get(urn, {}).get("aliases")
    seen = observed.get("aliases")
    if (urn, "aliases") in recording.addressed and final and seen and seen["value"] == final["value"]:
        recorded["aliases"] = seen


def _drop_derived_assertion_fields(recording: Recording, urn: str, recorded: _Rows, observed: _Rows) -> None:
    """Remove `entityUrn` and `fieldPath` from an `assertionInfo` aspect if only one server stored them.

    A field stays if the recording's files give it, because then the server did not derive it.
    """
    if "assertionInfo" not in recorded or "assertionInfo" not in observed:
        return
    recorded_info = recorded["assertionInfo"]["value"]
    observed_info = observed["assertionInfo"]["value"]
    records = (record for file in recording.files.values() for record in file)
    sent_text = json.dumps([record.get("aspect") for record in records if record.get("entityUrn") == urn])
    if "entityUrn" not in sent_text:
        _drop_unless_on_both_sides("entityUrn", recorded_info, observed_info)
    if "fieldPath" not in sent_text:
        _drop_unless_on_both_sides(
            "fieldPath", recorded_info.get("fieldAssertion", {}), observed_info.get("fieldAssertion", {})
        )


def _drop_admin_edges(
    recorded_rows: _Rows, recorded_edges: dict[str, list[str]], observed_edges: dict[str, list[str]]
) -> None:
    """Remove the observed `OwnedBy` edges from a group to its admins that the recording does not have."""
    if "corpGroupInfo" in recorded_rows and "OwnedBy" in observed_edges:
        admins = set(recorded_rows["corpGroupInfo"]["value"]["admins"])
        unrecorded = admins.difference(recorded_edges.get("OwnedBy", ()))
        observed_edges["OwnedBy"] = [
            target for target in observed_edges["OwnedBy"] if target not in unrecorded
        ]
