"""Checks what a proposal's change type and headers demand of the stored aspect.

The change types are CREATE and CREATE_ENTITY. The headers are `If-Version-Match`, `If-Modified-Since`,
`If-Unmodified-Since` and `If-None-Match`.
"""

import re
from datetime import datetime

from gate.model.schema import urns
from gate.model.schema.proposal import Proposal
from gate.model.server.faults import Reach, RuleViolation
from gate.model.server.patch.payload import is_generic
from gate.model.server.registry import Write
from gate.model.server.store import Transaction

CREATE_CHANGE_TYPES = ("CREATE", "CREATE_ENTITY")
_INSTANT = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{0,9}))?(Z|[+-]\d\d:\d\d)", re.ASCII | re.I)
_PRECONDITION_FAILED = 412
_HEADERS = frozenset({"if-version-match", "if-modified-since", "if-unmodified-since"})


def has_precondition_header(proposal: Proposal) -> bool:
    """Return whether a proposal sends a version or time precondition, even one that the server ignores."""
    return not _HEADERS.isdisjoint(proposal.headers or ())


def has_precondition(proposal: Proposal) -> bool:
    """Return whether a proposal has a precondition that the server tests. A generic patch has none."""
    if not has_precondition_header(proposal):
        return False
    return not (proposal.change_type == "PATCH" and is_generic(proposal.value))


def check_does_not_exist(write: Write) -> None:
    """Reject a CREATE whose aspect, or a CREATE_ENTITY whose entity, was stored before its batch."""
    proposal = write.proposal
    if proposal.change_type == "CREATE":
        row = write.store.row(write.urn, proposal.aspect)
        when = "the aspect is stored" if row and row.from_producer else "the server has added its own default"
    else:
        row = write.store.row(write.urn, write.schema.key_aspect(urns.entity_type(write.urn)))
        when = "the entity is stored"
        if row and row.proposal is proposal and isinstance(write.store, Transaction):
            return  # This very write has made the key.
    if row:
        only_if_absent = (proposal.headers or {}).get("if-none-match") == "*"
        message = f"a {proposal.change_type} has no effect once {when}; write an UPSERT"
        raise RuleViolation(
            message,
            warning_only=only_if_absent,
            silent=only_if_absent,
            cure="Send an UPSERT if this value is to replace the stored one.",
        )


def check_precondition_headers(write: Write) -> None:
    """Reject a write if the stored aspect's version or time of change is not what its headers demand."""
    proposal = write.proposal
    headers = proposal.headers or {}
    old = None if proposal.change_type in CREATE_CHANGE_TYPES else write.store.row(write.urn, proposal.aspect)
    modified_since = _parse_time_header("if-modified-since", headers.get("if-modified-since"))
    unmodified_since = _parse_time_header("if-unmodified-since", headers.get("if-unmodified-since"))
    version = str(old.version) if old else "-1"
    expected_version = headers.get("if-version-match", version)
    if expected_version != version:
        failure = f"`If-Version-Match` expects version {expected_version}, and the aspect is at {version}"
    elif modified_since is not None and (old is None or old.created <= modified_since):
        failure = "the aspect has not changed since the time in `If-Modified-Since`"
    elif unmodified_since is not None and old and old.created > unmodified_since:
        failure = "the aspect has changed since the time in `If-Unmodified-Since`"
    else:
        return
    raise RuleViolation(
        f"{failure}; drop the header, or bring it up to date",
        status=_PRECONDITION_FAILED,
        cure="Drop the precondition header, or bring it up to date.",
    )


def _parse_time_header(name: str, text: str | None) -> int | None:
    """Return a header's time in milliseconds, or None if it is absent. A malformed time loses the batch."""
    if text is None:
        return None
    match = _INSTANT.fullmatch(text)
    if match:
        whole_seconds, fraction, zone = match.groups("")
        try:
            moment = datetime.fromisoformat(whole_seconds + zone.upper().replace("Z", "+00:00"))
            return int(moment.timestamp()) * 1000 + int(fraction.ljust(3, "0")[:3])
        except ValueError:
            pass  # It has the form of a time, but no such time exists.
    message = f"`{name.title()}` is not a time; write it as 2024-02-29T10:00:00Z"
    raise RuleViolation(
        message,
        observed=text,
        status=500,
        reach=Reach.BATCH,
        cure="Write the header's time in ISO 8601, in UTC.",
    )
