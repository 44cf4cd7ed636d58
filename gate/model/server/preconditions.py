"""What a proposal's change type and headers demand of the stored aspect."""

import re
from datetime import datetime

from gate.model.schema import urns
from gate.model.schema.proposal import Proposal
from gate.model.server.faults import Breach, Reach
from gate.model.server.patch import is_generic
from gate.model.server.registry import Write
from gate.model.server.store import Transaction

CREATIONS = ("CREATE", "CREATE_ENTITY")
_INSTANT = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{0,9}))?(Z|[+-]\d\d:\d\d)", re.ASCII | re.I)
_PRECONDITION_FAILED = 412
_HEADERS = frozenset({"if-version-match", "if-modified-since", "if-unmodified-since"})


def states_precondition(proposal: Proposal) -> bool:
    return not _HEADERS.isdisjoint(proposal.headers or ())


def has_precondition(proposal: Proposal) -> bool:
    """One that the server heeds: it drops the headers of a generic patch."""
    return states_precondition(proposal) and not (
        proposal.change_type == "PATCH" and is_generic(proposal.value)
    )


def is_new(write: Write) -> None:
    """A creation is held against what was stored before its batch."""
    proposal = write.proposal
    if proposal.change_type == "CREATE":
        row = write.store.row(write.urn, proposal.aspect)
        when = "the aspect is stored" if row and row.from_producer else "the server has added its own default"
    else:
        row = write.store.row(write.urn, write.schema.key_aspect(urns.entity_type(write.urn)))
        when = "the entity is stored"
        if row and row.proposal is proposal and isinstance(write.store, Transaction):
            return  # this very write has made the key
    if row:
        if_absent = (proposal.headers or {}).get("if-none-match") == "*"
        message = f"a {proposal.change_type} has no effect once {when}; write an UPSERT"
        raise Breach(message, warning_only=if_absent, silent=if_absent)


def meets_headers(write: Write) -> None:
    proposal, headers = write.proposal, write.proposal.headers or {}
    old = None if proposal.change_type in CREATIONS else write.store.row(write.urn, proposal.aspect)
    since, until = (
        _instant(headers.get(name), name) for name in ("if-modified-since", "if-unmodified-since")
    )
    version = str(old.version) if old else "-1"
    if (expected := headers.get("if-version-match", version)) != version:
        failure = f"`If-Version-Match` expects version {expected}, and the aspect is at {version}"
    elif since is not None and (old is None or old.created <= since):
        failure = "the aspect has not changed since the time in `If-Modified-Since`"
    elif until is not None and old and old.created > until:
        failure = "the aspect has changed since the time in `If-Unmodified-Since`"
    else:
        return
    raise Breach(f"{failure}; drop the header, or bring it up to date", status=_PRECONDITION_FAILED)


def _instant(text: str | None, header: str) -> int | None:
    """In milliseconds."""
    if text is None:
        return None
    try:
        if match := _INSTANT.fullmatch(text):
            moment = datetime.fromisoformat(match[1] + match[3].upper().replace("Z", "+00:00"))
            return int(moment.timestamp()) * 1000 + int((match[2] or "").ljust(3, "0")[:3])
    except ValueError:
        pass
    message = f"`{header.title()}` is no time; write it as 2024-02-29T10:00:00Z"
    raise Breach(message, observed=text, status=500, reach=Reach.BATCH)
