"""Writes down where the model and a real server disagree, as a file to attach to a report about the gate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from gate.findings import Code, Finding
from gate.host.redaction import Redactor
from gate.model.schema.proposal import Proposal
from gate.run.real import secrecy
from gate.run.real.reading import to_restli
from gate.text import canonical, plural
from gate.version import __version__

SCHEMA_VERSION = 1
_MOST_ENTRIES = 100
_MOST_WRITES = 200  # of one entry; the last ones are kept

Kind = Literal["server-lost", "server-kept", "server-refused", "edges-differ"]
_WORDS: dict[Kind, str] = {
    "server-lost": "DataHub did not keep what the model keeps",
    "server-kept": "DataHub kept what the model refuses or loses",
    "server-refused": "DataHub refused what the model accepts",
    "edges-differ": "DataHub has other edges than the model",
}


@dataclass(frozen=True)
class PushDisagreement:
    """One aspect or edge set on which the model and the server differ."""

    kind: Kind
    urn: str
    name: str  # of the aspect, or of the relationship
    writes: Sequence[Proposal]
    model: Any = None  # what the model has
    server: Any = None  # what was read back, if it was not what the writes state
    finding: Finding | None = None  # of the side that refuses or loses


def describe_disagreements(disagreements: Sequence[PushDisagreement]) -> Finding:
    """Return the one warning that stands for all disagreements, and names the first."""
    first = disagreements[0]
    places = plural(len(disagreements), "place")
    return Code.MODEL_DISAGREES.warning(
        f"the gate's model and DataHub disagree in {places}, so `check` and `serve` may misjudge this push."
        f" First, in {secrecy.name_aspect(first.urn, first.name)}, {_WORDS[first.kind]}. Please report it"
    )


def encode_disagreements(disagreements: Sequence[PushDisagreement], release: str) -> bytes:
    """Return the file, which fits schemas/disagreements.schema.json. What may be secret is only counted."""
    shown = [found for found in disagreements if not secrecy.is_secret(found.urn, found.name)][:_MOST_ENTRIES]
    document = {
        "schema_version": SCHEMA_VERSION,
        "gate_version": __version__,
        "datahub_version": release,
        "left_out": len(disagreements) - len(shown),
        "disagreements": list(map(_encode_entry, shown)),
    }
    return canonical(_redact(document, Redactor()))


def _encode_entry(disagreement: PushDisagreement) -> dict[str, Any]:
    """Convert one disagreement to JSON. Its writes are records of a metadata file, without any header."""
    writes = [
        replace(write, headers=None, system_metadata=None)
        for write in disagreement.writes[-_MOST_WRITES:]
        if not secrecy.is_secret(write.urn, write.aspect)
    ]
    finding = disagreement.finding
    return {
        "kind": disagreement.kind,
        "urn": disagreement.urn,
        "name": disagreement.name,
        "finding": finding and {"code": str(finding.code), "message": finding.message},
        "writes": list(map(to_restli, writes)),
        "model": disagreement.model,
        "server": disagreement.server,
    }


def _redact(value: Any, redactor: Redactor) -> Any:
    """Return a JSON value with whatever looks like a credential masked in each of its strings."""
    if isinstance(value, dict):
        return {key: _redact(item, redactor) for key, item in value.items()}
    if isinstance(value, list):
        return [_redact(item, redactor) for item in value]
    return redactor(value) if isinstance(value, str) else value
