"""Has the pinned SDK itself confirm what the gate expects the CLI to send."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from gate.findings import Code, Finding
from gate.host import process
from gate.model.client.document import Document
from gate.model.schema.proposal import NotJson, Proposal, parse_payload
from gate.model.sdk.environment import Sdk
from gate.text import plural
from gate.values import ABSENT, find_differences

Sent = str | list[list[Any]]  # of one record: why the SDK refuses it, or its proposals

_SCRIPT = Path(__file__).with_name("rebuild_records.py")
_ENVELOPE = ("entityUrn", "entityType", "aspectName", "changeType")
_canonical = msgspec.json.Encoder(order="sorted").encode


def rebuild(sdk: Sdk, file: Path, *, env: Mapping[str, str], seconds: float) -> list[Sent]:
    with tempfile.TemporaryDirectory(dir=env.get("TMPDIR")) as folder:
        done = process.run([sdk.python, "-I", _SCRIPT, file, folder], env=env, seconds=seconds)
        if not done.ok:
            code = Code.OUT_OF_TIME if done.ending == "timed out" else Code.MACHINE_ERROR
            raise code.error(f"the pinned SDK {done.outcome} while reading the file", output=done.tail)
        return [sent for share in sorted(Path(folder).iterdir()) for sent in json.loads(share.read_bytes())]


def transit_findings(sent: list[Sent], document: Document, proposals: Iterable[Proposal]) -> list[Finding]:
    """An `sdk-rewrite` wherever the SDK refuses a record, or would send other than these proposals."""
    foreseen = defaultdict(list)
    for proposal in proposals:
        foreseen[proposal.record].append(proposal)
    return [
        replace(finding, file=document.name, record=number, line=document.line(number))
        for number, actual in zip(range(document.count), sent, strict=True)
        for finding in _disagreements(foreseen[number], actual)
    ]


def _disagreements(foreseen: list[Proposal], sent: Sent) -> Iterator[Finding]:
    if isinstance(sent, str):
        yield Code.SDK_REWRITE.finding("the pinned SDK refuses the record", output=sent)
    elif len(sent) != len(foreseen):
        message = f"the pinned SDK makes {plural(len(sent), 'proposal')} of the record, not {len(foreseen)}"
        yield Code.SDK_REWRITE.finding(message)
    else:
        for proposal, (*envelope, text) in zip(foreseen, sent, strict=True):
            ours = [proposal.urn, proposal.entity_type, proposal.aspect, proposal.change_type]
            if ours != envelope:
                named = (dict(zip(_ENVELOPE, side, strict=True)) for side in (ours, envelope))
                yield from _changes(proposal, "proposal", *named)
            value = ABSENT if text is None else parse_payload(text)
            if not _surely_same(proposal.value, value):
                yield from _changes(proposal, "value", proposal.value, value)


def _surely_same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, NotJson) and isinstance(theirs, NotJson):
        return True
    try:
        return _canonical(ours) == _canonical(theirs)
    except (TypeError, UnicodeError):  # no payload, or half a surrogate pair
        return False


def _changes(proposal: Proposal, what: str, ours: Any, theirs: Any) -> Iterator[Finding]:
    message = f"the pinned SDK would send another {what}"
    for change in find_differences(ours, theirs):
        yield Code.SDK_REWRITE.finding(message, urn=proposal.urn, aspect=proposal.aspect, **vars(change))
