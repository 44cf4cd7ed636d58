"""Reads the recordings of a real GMS in fixtures/recordings. docs/development.md describes their format."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from gate.findings import Code
from gate.host.files import bundled_path
from gate.values import AspectKey

FORMAT = 1
_REPEATED_CHARACTER = re.compile(r"<<(\w)\*(\d+)>>")  # <<x*500>> stands for 500 times x
_DEFAULTS_OF_A_NEW_ROW = {"lastRunId": "no-run-id-provided", "version": "1"}

Records = list[Any]
# What a server has stored at one moment, in three parts. A run id in it is the name of a send.
#   `entities`: by URN and aspect name, a row with `value`, `runId`, `lastRunId` and `version`
#   `edges`: by source URN and relationship type, the targets
#   `points`: by URN and aspect name, the values of the points
State = dict[str, dict[str, dict[str, Any]]]


class Send(NamedTuple):
    """The recorded outcome of one ingestion by the official CLI."""

    exit: int  # the CLI's exit status
    statuses: list[int]  # the HTTP status of each of its requests


@dataclass(frozen=True)
class Recording:
    """One experiment on a real GMS: the files that were ingested, and what the server stored after each.

    The files and states are parsed from `line` only when first asked for, because a few take megabytes.
    """

    name: str
    about: str
    outcome: Literal["kept", "lost", "refused"]
    verdict: Literal["pass", "fail", "either"]
    steady: bool  # False if the real servers that it was recorded on did not all behave alike
    sends: dict[str, Send]  # named `preload-1` and so on, then `first` and `second`
    line: str

    @cached_property
    def _fields(self) -> dict[str, Any]:
        """Return the recording's parsed JSON, with shorthands such as `<<x*500>>` expanded to 500 x's."""
        text = _REPEATED_CHARACTER.sub(lambda match: match[1] * int(match[2]), self.line)
        fields: dict[str, Any] = json.loads(text)
        return fields

    @property
    def preload(self) -> list[Records]:
        """Return the records of each file that was ingested before the file under test."""
        return list(self._fields.get("preload", ()))

    @property
    def file(self) -> Records:
        """Return the records of the file under test, which was ingested twice."""
        return list(self._fields["file"])

    @property
    def files(self) -> dict[str, Records]:
        """Return the metadata records of each ingestion, in order: `preload-1` and so on, `first`, `second`.

        The last two are the same file, which was ingested twice.
        """
        return dict(zip(self.sends, [*self.preload, self.file, self.file], strict=True))

    @cached_property
    def states(self) -> dict[str, State]:
        """Return the aspects, edges and points that the recorded server had stored at each moment.

        The moments are `preloaded` if anything was, and then `first` and `second`, after the two ingestions
        of the file under test. The recording keeps only each moment's changes, which are added up here.
        """
        state: State = {"entities": {}, "edges": {}, "points": {}}
        states = {}
        for name, changes in self._fields["states"].items():
            entities = _apply_entity_changes(state["entities"], changes.get("entities", {}))
            state = {**state, **changes, "entities": entities}
            states[name] = state
        return states

    def state_after(self, send: str) -> str | None:
        """Return the key in `states` of what the server had stored after the ingestion named `send`.

        Return None if nothing was recorded then, as after any preload but the last.
        """
        if send in self.states:
            return send
        return "preloaded" if send == f"preload-{len(self.preload)}" else None

    @cached_property
    def addressed(self) -> set[AspectKey]:
        """Return the URN and aspect name of each record in the files. For a snapshot, the name is empty."""
        keys: set[AspectKey] = set()
        for records in self.files.values():
            for record in records:
                keys.update(_find_written_keys(record))
        return keys

    @cached_property
    def urns(self) -> list[str]:
        """Return every URN that is in a recorded state or that the files write to, valid or not."""
        recorded = {urn for state in self.states.values() for part in state.values() for urn in part}
        return sorted(recorded | {urn for urn, _ in self.addressed})


def load_recordings(folder: Path | None = None) -> list[Recording]:
    """Return every recording in a folder, by default the bundled one, in the order of topics and names."""
    files = sorted((folder or bundled_path("fixtures", "recordings")).glob("*.jsonl"))
    return [recording for file in files for recording in _read_recordings_file(file)]


def _read_recordings_file(file: Path) -> Iterator[Recording]:
    """Yield the recordings of one JSON Lines file, after checking the format number on its first line."""
    try:
        header, *lines = file.read_text(encoding="utf-8-sig").strip().split("\n")
        file_format = json.loads(header)["format"]
        if file_format != FORMAT:
            message = f"it has format {file_format}, and this gate reads {FORMAT}"
            raise Code.USAGE.error(message, file=str(file))
        for line in lines:
            if line.strip():
                yield _parse_recording(line)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise Code.USAGE.error(f"these are no recordings: {error!r}", file=str(file)) from None


def _parse_recording(line: str) -> Recording:
    """Parse one JSON line into a `Recording`, which keeps its files and states as text until needed."""
    fields = json.loads(line)
    sends = {name: Send(*send) for name, send in fields["sends"].items()}
    return Recording(
        name=fields["name"],
        about=fields["about"],
        outcome=fields["outcome"],
        verdict=fields["verdict"],
        steady=fields.get("steady", True),
        sends=sends,
        line=line,
    )


def _apply_entity_changes(
    entities: dict[str, dict[str, Any]], changes: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """Return a copy of `{urn: {aspect name: fields}}` with changes of the same shape merged in.

    A null among the changes removes an aspect, or one of its fields, such as `runId`. An entity that has no
    aspect left is dropped.
    """
    entities = dict(entities)
    for urn, changed_rows in changes.items():
        rows = dict(entities.get(urn, {}))
        for aspect, change in changed_rows.items():
            if change:
                rows[aspect] = _drop_nulls({**rows.get(aspect, _DEFAULTS_OF_A_NEW_ROW), **change})
            else:
                rows[aspect] = change
        entities[urn] = _drop_nulls(rows)
    return {urn: rows for urn, rows in entities.items() if rows}


def _drop_nulls(mapping: dict[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in mapping.items() if item is not None}


def _find_written_keys(record: dict[str, Any]) -> Iterator[AspectKey]:
    """Yield the URN and aspect name that a proposal writes, or a snapshot's URN with an empty name."""
    if "entityUrn" in record:
        yield record["entityUrn"], record.get("aspectName", "")
    for snapshot in record.get("proposedSnapshot", {}).values():
        yield snapshot["urn"], ""
