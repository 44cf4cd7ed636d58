"""Keeps the secrets in a push, such as recipes and connections, out of findings and reports."""

import re
from dataclasses import replace

from gate.findings import Finding
from gate.host.redaction import MASK, Redactor
from gate.model.schema import urns
from gate.model.standin.wire import Request
from gate.text import shorten

# The entity types that hold a recipe, a run's log, or a credential.
_SECRET_TYPES = """
    dataHubAccessToken dataHubAction dataHubConnection dataHubExecutionRequest dataHubIngestionSource
    dataHubSecret globalSettings inviteToken""".split()  # noqa: SIM905
_SECRET_ASPECTS = ("corpUserCredentials", "datahubIngestionCheckpoint")
_SECRET_WORDS = re.compile(
    rb"secret|token|passw|credential|connection|recipe|ingestionsource|executionrequest|globalsettings"
    rb"|datahubaction|ingestioncheckpoint|api.?key|/auth/",
    re.IGNORECASE,
)
_ENTRY_START = re.compile(r"^(?=\[?\d{4}-\d\d-\d\d[ T]\d\d:)", re.MULTILINE)
# A log has such words for other reasons too: in a stack's frames, and when it tells of a network connection.
_LOG_ROUTINE = re.compile(r"^[ \t]+at [\w.$/<>]+\(.*|\b[Cc]onnections?(?= [a-z])", re.MULTILINE)
_WITHHELD_ENTRY = "[an entry is withheld, because it may quote a secret]\n"
_MAX_REASON_LENGTH = 1000
_WITHHELD = "its details are withheld, because this kind of aspect may hold secrets"


def is_secret(urn: str | None, aspect: str | None) -> bool:
    """Return whether an aspect's value may hold a secret, by its entity's type or its own name."""
    return urns.entity_type(urn or "") in _SECRET_TYPES or aspect in _SECRET_ASPECTS


def may_hold_secrets(request: Request) -> bool:
    """Return whether a request has any word that goes with a secret. An error about it may quote that."""
    target = f"{request.path}?{request.query}".encode(errors="replace")
    return bool(_SECRET_WORDS.search(target) or _SECRET_WORDS.search(request.body))


def quote_reason(request: Request, reason: str | None) -> str | None:
    """Return the server's message about a request in a form fit to show, or None if it may hold a secret."""
    if not reason or may_hold_secrets(request):
        return None
    return shorten(Redactor()(reason), _MAX_REASON_LENGTH)


def withhold_log_entries(log: str) -> str:
    """Return a service's log without the entries that have a word which goes with a secret.

    DataHub logs a failed GraphQL request with its result, and a proposal or a document that it refuses.
    """
    kept = []
    for entry in _ENTRY_START.split(log):
        is_safe = not _SECRET_WORDS.search(_LOG_ROUTINE.sub("", entry).encode(errors="replace"))
        kept.append(entry if is_safe else _WITHHELD_ENTRY)
    return "".join(kept)


def name_aspect(urn: str, aspect: str) -> str:
    """Name an entity's aspect for a message."""
    return f"`{aspect}` of {_mask_urn(urn)}"


def withhold(finding: Finding) -> Finding:
    """Return the finding as it is or, if it is about an aspect that may hold secrets, without any value."""
    if not is_secret(finding.urn, finding.aspect):
        return finding
    return replace(
        finding,
        message=f"a write has this fault; {_WITHHELD}",
        urn=finding.urn and _mask_urn(finding.urn),
        path=None,
        expected=None,
        observed=None,
        output=None,
    )


def _mask_urn(urn: str) -> str:
    """Return a URN as it is, unless it is that of an invitation, whose id is the secret."""
    return urns.join("inviteToken", MASK) if urns.entity_type(urn) == "inviteToken" else urn
