"""Reads fixtures/recordings, whose format docs/model.md describes."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from gate.findings import Code
from gate.host.files import bundled_path

FORMAT = 1
_REPEATED = re.compile(r"<<(\w)\*(\d+)>>")
_NEW_ROW = {"lastRunId": "no-run-id-provided", "version": "1"}

Records = list[Any]
# `entities` by URN and aspect, each with `value`, `runId`, `lastRunId` and `version`; the targets of
# `edges` by source and type; the values of `points` by URN and aspect. A run id is the name of its send.
State = dict[str, dict[str, dict[str, Any]]]


class Send(NamedTuple):
    exit: int  # of the CLI
    statuses: list[int]  # of its requests


@dataclass(frozen=True)
class Recording:
    """Its files and states are unpacked when they are first asked for; a few hold megabytes."""

    name: str
    about: str
    outcome: Literal["kept", "lost", "refused"]
    verdict: Literal["pass", "fail", "either"]
    steady: bool
    sends: dict[str, Send]  # `preload-1` and so on, `first`, `second`
    line: str

    @cached_property
    def _unpacked(self) -> dict[str, Any]:
        unpacked: dict[str, Any] = json.loads(_REPEATED.sub(lambda run: run[1] * int(run[2]), self.line))
        return unpacked

    @property
    def preload(self) -> list[Records]:
        return list(self._unpacked.get("preload", ()))

    @property
    def file(self) -> Records:
        return list(self._unpacked["file"])

    @property
    def files(self) -> dict[str, Records]:
        """What each send ingests, in order."""
        return dict(zip(self.sends, [*self.preload, self.file, self.file], strict=True))

    @cached_property
    def states(self) -> dict[str, State]:
        """`preloaded` if anything was, `first` and `second`."""
        state: State = {"entities": {}, "edges": {}, "points": {}}
        states = {}
        for name, changes in self._unpacked["states"].items():
            entities = _changed(state["entities"], changes.get("entities", {}))
            state = states[name] = {**state, **changes, "entities": entities}
        return states

    def state_after(self, send: str) -> str | None:
        """The name of the state that was read after a send, if one was."""
        if send in self.states:
            return send
        return "preloaded" if send == f"preload-{len(self.preload)}" else None

    @cached_property
    def addressed(self) -> set[tuple[str, str]]:
        """The URN and aspect name of each proposal; a snapshot's aspects are not named."""
        return {pair for records in self.files.values() for record in records for pair in _addressed(record)}

    @cached_property
    def urns(self) -> list[str]:
        """Whatever a replay has to read: those that the files write to, valid or not, and those recorded."""
        recorded = {urn for state in self.states.values() for part in state.values() for urn in part}
        return sorted(recorded | {urn for urn, _ in self.addressed})


def load(folder: Path | None = None) -> list[Recording]:
    """Every recording, by topic and name."""
    files = sorted((folder or bundled_path("fixtures", "recordings")).glob("*.jsonl"))
    return [recording for file in files for recording in _read(file)]


def _read(file: Path) -> Iterator[Recording]:
    try:
        header, *lines = file.read_text(encoding="utf-8-sig").strip().split("\n")
        if (found := json.loads(header)["format"]) != FORMAT:
            raise Code.USAGE.error(f"it has format {found}, and this gate reads {FORMAT}", file=str(file))
        for line in filter(str.strip, lines):
            fields = json.loads(line)
            sends = {name: Send(*send) for name, send in fields["sends"].items()}
            described = {name: fields[name] for name in ("name", "about", "outcome", "verdict")}
            yield Recording(**described, steady=fields.get("steady", True), sends=sends, line=line)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise Code.USAGE.error(f"these are no recordings: {error!r}", file=str(file)) from None


def _changed(entities: dict[str, dict[str, Any]], changes: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """A state is stored as what differs from the one before; null takes an aspect or a field away."""
    entities = dict(entities)
    for urn, changed_rows in changes.items():
        rows = dict(entities.get(urn, {}))
        for aspect, change in changed_rows.items():
            rows[aspect] = change and _without_nulls({**rows.get(aspect, _NEW_ROW), **change})
        entities[urn] = _without_nulls(rows)
    return {urn: rows for urn, rows in entities.items() if rows}


def _without_nulls(mapping: dict[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in mapping.items() if item is not None}


def _addressed(record: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if "entityUrn" in record:
        yield record["entityUrn"], record.get("aspectName", "")
    for snapshot in record.get("proposedSnapshot", {}).values():
        yield snapshot["urn"], ""
