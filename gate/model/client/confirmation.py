"""Compare what the real SDK would send for a file with what the gate predicts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import msgspec

from gate.findings import Code, Finding
from gate.model.client.document import Document
from gate.model.schema.proposal import NotJson, Proposal, parse_payload
from gate.text import plural
from gate.values import ABSENT, find_differences

Sent = str | list[list[Any]]  # for one record: the reason why the SDK refuses it, or its proposals

_ENVELOPE = ("entityUrn", "entityType", "aspectName", "changeType")
_canonical = msgspec.json.Encoder(order="sorted").encode


def compare_with_sdk(sent: list[Sent], document: Document, proposals: Iterable[Proposal]) -> list[Finding]:
    """Compare what the real SDK would send for a file (`sent`) with the gate's prediction (`proposals`).

    Return an `sdk-rewrite` finding for each difference, and for each item of the file that the SDK refuses.
    """
    predicted = defaultdict(list)
    for proposal in proposals:
        predicted[proposal.record].append(proposal)
    return [
        replace(finding, file=document.name, record=number, line=document.line(number))
        for number, actual in zip(range(document.count), sent, strict=True)
        for finding in _compare_record(predicted[number], actual)
    ]


def _compare_record(predicted: list[Proposal], sent: Sent) -> Iterator[Finding]:
    """Yield a finding wherever the SDK's proposals for one record differ from the predicted ones."""
    if isinstance(sent, str):
        yield Code.SDK_REWRITE.finding("the pinned SDK refuses the record", output=sent)
    elif len(sent) != len(predicted):
        message = f"the pinned SDK makes {plural(len(sent), 'proposal')} of the record, not {len(predicted)}"
        yield Code.SDK_REWRITE.finding(message)
    else:
        for proposal, (*envelope, text) in zip(predicted, sent, strict=True):
            expected = [proposal.urn, proposal.entity_type, proposal.aspect, proposal.change_type]
            if expected != envelope:
                named = (dict(zip(_ENVELOPE, side, strict=True)) for side in (expected, envelope))
                yield from _report_differences(proposal, "proposal", *named)
            value = ABSENT if text is None else parse_payload(text)
            if not _is_surely_same(proposal.value, value):
                yield from _report_differences(proposal, "value", proposal.value, value)


def _is_surely_same(expected: Any, actual: Any) -> bool:
    """Compare two payloads quickly. False may also mean that they could not be compared this way."""
    if isinstance(expected, NotJson) and isinstance(actual, NotJson):
        return True
    try:
        return _canonical(expected) == _canonical(actual)
    except (TypeError, UnicodeError):  # no payload, or half a surrogate pair
        return False


def _report_differences(proposal: Proposal, what: str, expected: Any, actual: Any) -> Iterator[Finding]:
    """Yield an `sdk-rewrite` finding for each difference between predicted JSON and the real SDK's.

    `what` names the compared part of the proposal in the message.
    """
    message = f"the pinned SDK would send another {what}"
    for change in find_differences(expected, actual):
        yield Code.SDK_REWRITE.finding(message, urn=proposal.urn, aspect=proposal.aspect, **vars(change))
