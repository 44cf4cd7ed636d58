"""Copies DataHub's OpenSearch indices after start-up, and restores those that have changed since.

Search documents, edges, timeseries points, system metadata and usage events each have indices of their own.
All are treated alike.
"""

import json
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote

from gate.run.real.reset.store import ResetError, RunScript
from gate.text import shorten

URL = "http://search:9200"  # as the container's own health check has it
# OpenSearch and its plugins keep their own records in these, and write to them at any time.
_FOREIGN_PREFIXES = ".", "top_queries-", "security-auditlog-"
_MOST_DOCUMENTS = 10_000  # what one search returns. DataHub's start-up writes far fewer
# After more writes than this, an index is made anew, which takes the same time however much it holds.
_MOST_UNDONE = 2_000
# OpenSearch sets these itself, and refuses them in a new index.
_GENERATED_SETTINGS = "uuid", "creation_date", "provided_name", "version", "history", "resize"
_DEFINITION_FIELDS = "state", "mapping_version", "settings_version", "aliases_version"
_CURL = (
    "curl --silent --show-error --globoff --header Expect: --header 'Content-Type: application/json'"
    r" --write-out '\n%{http_code}\n'"
)


class _Call(NamedTuple):
    """One HTTP request to OpenSearch. Its body has a line of JSON for each of `lines`."""

    method: str
    target: str
    lines: Sequence[object] = ()


_READ_MARKS = (
    _Call(
        "GET",
        "/_cluster/state/metadata?filter_path="
        + ",".join(f"metadata.indices.*.{name}" for name in _DEFINITION_FIELDS),
    ),
    _Call("GET", "/_stats/docs?level=shards&filter_path=indices.*.uuid,indices.*.shards.*.seq_no.max_seq_no"),
)


class _Mark(NamedTuple):
    """The counters of one index. While they stand still, nothing in the index has changed."""

    definition: tuple[object, ...]  # moves with the mapping, the settings, the aliases or the index's id
    writes: int  # moves with each write or deletion, without waiting for a refresh


@dataclass
class _Index:
    """Everything that one index holds."""

    definition: dict[str, Any]  # its aliases, mappings and settings, as the body that creates it
    documents: dict[str, Any] = field(default_factory=dict)  # by id


class SearchIndices:
    """DataHub's indices in OpenSearch. Their copy is kept in this process."""

    def __init__(self, run_script: RunScript, url: str = URL) -> None:
        self._run_script = run_script
        self._url = url
        self._copy: dict[str, _Index] = {}
        self._clean_marks: dict[str, _Mark] = {}  # of each index, when it was last seen to equal its copy

    def take_copy(self) -> int:
        """Copy every index, and return how many there are."""
        # The marks are read first, so that a write during the copy shows as a difference.
        self._clean_marks = self._read_marks()
        if not self._clean_marks:
            raise ResetError("OpenSearch has no index")
        self._copy = _parse_indices(self._send(_read_indices(self._clean_marks)))
        return len(self._copy)

    def restore(self) -> None:
        """Delete the new indices, and give those that have changed their copy's definition and documents.

        The restored ones are then read again. Any that is unlike its copy goes on to count as a difference.
        """
        marks = self._read_marks()
        changed = [name for name in self._copy if marks.get(name) != self._clean_marks[name]]
        calls = [_Call("DELETE", _path([name])) for name in marks if name not in self._copy]
        if not changed:
            self._send(calls)
            return
        calls += self._empty_indices(changed, marks)
        calls += self._refill_indices(changed)
        answers = self._send([*calls, *_READ_MARKS, *_read_indices(changed)])[len(calls) :]
        marks = _parse_marks(answers[: len(_READ_MARKS)])
        for name, index in _parse_indices(answers[len(_READ_MARKS) :]).items():
            if index == self._copy[name]:
                self._clean_marks[name] = marks[name]

    def find_differences(self) -> list[str]:
        """Return a sentence for each index that is new, missing, or not known to equal its copy."""
        marks = self._read_marks()
        differences = [f"OpenSearch has the new index {name}" for name in marks if name not in self._copy]
        for name, clean_mark in self._clean_marks.items():
            if marks.get(name) != clean_mark:
                differences.append(f"OpenSearch's index {name} is not as it was after start-up")
        return differences

    def _empty_indices(self, names: Sequence[str], marks: dict[str, _Mark]) -> list[_Call]:
        """Return the calls that leave these indices with their copy's definition, and with no document."""
        calls = []
        kept = []
        for name in names:
            mark = marks.get(name)
            clean = self._clean_marks[name]
            if mark and mark.definition == clean.definition and mark.writes - clean.writes <= _MOST_UNDONE:
                kept.append(name)
            else:  # no field can be taken out of a mapping
                calls.append(_Call("DELETE", f"{_path([name])}?ignore_unavailable=true"))
                calls.append(_Call("PUT", _path([name]), [self._copy[name].definition]))
        if kept:
            everything: dict[str, Any] = {"query": {"match_all": {}}}
            calls.append(_Call("POST", f"{_path(kept)}/_refresh"))
            calls.append(_Call("POST", f"{_path(kept)}/_delete_by_query?conflicts=proceed", [everything]))
        return calls

    def _refill_indices(self, names: Sequence[str]) -> list[_Call]:
        """Return the call that indexes the copied documents of these indices, if they had any."""
        lines = []
        for name in names:
            for document_id, source in self._copy[name].documents.items():
                lines += [{"index": {"_index": name, "_id": document_id}}, source]
        return [_Call("POST", "/_bulk?filter_path=errors", lines)] if lines else []

    def _read_marks(self) -> dict[str, _Mark]:
        return _parse_marks(self._send(_READ_MARKS))

    def _send(self, calls: Sequence[_Call]) -> list[Any]:
        """Make the calls in order, all from one script, and return their answers. Raise if any failed."""
        if not calls:
            return []
        script = ["set -e"]
        for call in calls:
            command = f"{_CURL} --request {call.method} {shlex.quote(self._url + call.target)}"
            if call.lines:
                # A line of JSON has no line break and cannot equal the closing word, so data stays data.
                script.append(f"{command} --data-binary @- <<'END_OF_BODY'")
                script += [*map(json.dumps, call.lines), "END_OF_BODY"]
            else:
                script.append(command)
        printed = self._run_script("\n".join([*script, ""])).split("\n")[:-1]
        if len(printed) != 2 * len(calls):
            raise ResetError("OpenSearch did not give one answer to each request")
        answers = []
        for call, body, status in zip(calls, printed[::2], printed[1::2], strict=True):
            if status != "200":
                request = shorten(f"{call.method} {call.target}", 200)
                raise ResetError(f"OpenSearch answered {request} with {status}: {shorten(body, 300)}")
            answers.append(json.loads(body))
        return answers


def _path(names: Collection[str]) -> str:
    """Return the path that names these indices."""
    return "/" + ",".join(quote(name, safe="") for name in names)


def _read_indices(names: Collection[str]) -> list[_Call]:
    """Return the calls whose answers `_parse_indices` takes."""
    # A request line may have only 4 kB, which the names of all of DataHub's indices can exceed.
    groups = [list(names)[start : start + 40] for start in range(0, len(names), 40)]
    calls = []
    for path in map(_path, groups):
        calls.append(_Call("POST", f"{path}/_refresh"))
        calls.append(_Call("GET", path))
        calls.append(_Call("GET", f"{path}/_search?size={_MOST_DOCUMENTS}&track_total_hits=true"))
    return calls


def _parse_indices(answers: Sequence[Any]) -> dict[str, _Index]:
    """Return the indices that the answers to `_read_indices` describe, by name."""
    indices = {}
    for refreshed, definitions, found in zip(answers[::3], answers[1::3], answers[2::3], strict=True):
        hits = found["hits"]["hits"]
        has_failed = refreshed["_shards"]["failed"] or found["_shards"]["failed"]
        if has_failed or len(hits) != found["hits"]["total"]["value"]:
            raise ResetError("OpenSearch did not return all of its documents")
        for name, definition in definitions.items():
            for setting in _GENERATED_SETTINGS:
                definition["settings"]["index"].pop(setting, None)
            indices[name] = _Index(definition)
        for hit in hits:
            indices[hit["_index"]].documents[hit["_id"]] = hit["_source"]
    return indices


def _parse_marks(answers: Sequence[Any]) -> dict[str, _Mark]:
    """Return the mark of each of DataHub's indices, from the answers to `_READ_MARKS`."""
    state, statistics = answers
    marks = {}
    for name, metadata in state.get("metadata", {}).get("indices", {}).items():
        if name.startswith(_FOREIGN_PREFIXES):
            continue
        counters = statistics.get("indices", {}).get(name, {})  # a closed index has none
        shards = counters.get("shards", {}).values()
        marks[name] = _Mark(
            definition=(counters.get("uuid"), *(metadata[key] for key in _DEFINITION_FIELDS)),
            writes=sum(copy["seq_no"]["max_seq_no"] for copies in shards for copy in copies),
        )
    return marks
