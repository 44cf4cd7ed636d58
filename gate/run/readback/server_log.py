"""Finds in the GMS log why a write was lost, and tells a rejected write from those lost with its batch."""

import re
from collections.abc import Collection, Iterator

from gate.findings import Code, Finding, FindingKey
from gate.host.java_logs import find_log_entries
from gate.values import AspectKey

_BATCH_LOST = "MCP Processor Error"
_INDEXING_FAILED = "Failed to execute hook"
_LOSS_MARKERS = re.compile(
    f"Invalid proposal, skipping|mce-consumer batch exceptions|{_BATCH_LOST}|{_INDEXING_FAILED}"
)
_MOST_ENTRIES_SEARCHED = 50
_MOST_INDEXER_ERRORS_SHOWN = 3


def explain_missing_aspects(
    missing: Collection[AspectKey], log: str, effort: str, *, drained: bool
) -> dict[AspectKey, Finding]:
    """Return an `aspect-missing` finding for each missing aspect, with the cause that the log suggests.

    Aspects that the log names as rejected come first, because they are what someone has to fix. `effort`
    says how long the gate waited, and `drained` that the consumer has nothing queued.
    """
    losses = find_logged_losses(log)[-_MOST_ENTRIES_SEARCHED:]
    rejections = {key: entry for key in missing for entry in losses if _mentions_aspect(entry, *key)}
    lost_batches = [entry for entry in losses if entry.startswith(_BATCH_LOST)]
    culprits = [key for key, entry in rejections.items() if entry in lost_batches]

    message = f"not stored after {effort}"
    output = None
    cause: FindingKey | None = None
    cure = "Read the GMS log in the evidence. If it gives no reason, suspect the server."
    if culprits:
        urn, aspect = culprits[0]
        message += f"; it was probably lost with the batch in which {aspect} of {urn} was rejected"
        cause = Code.ASPECT_MISSING, urn, aspect, None
        cure = "Mend the rejected write; this one needs no change."
    elif lost_batches:
        message += "; it was probably lost with a batch that the consumer rejected"
        output = lost_batches[-1]
        cure = "Find the write of the batch that the quoted error is about, and mend it."
    elif drained:
        message += "; it is lost: the consumer has drained, and the log gives no reason"

    findings = {}
    for (urn, aspect), entry in rejections.items():
        findings[urn, aspect] = Code.ASPECT_MISSING.finding(
            "not stored: the server rejected it",
            urn=urn,
            aspect=aspect,
            output=entry,
            cure="Mend what the server's log names, quoted above.",
        )
    for urn, aspect in missing:
        if (urn, aspect) not in rejections:
            findings[urn, aspect] = Code.ASPECT_MISSING.finding(
                message, urn=urn, aspect=aspect, output=output, cure=cure, follows=cause
            )
    return findings


def find_indexer_errors(code: Code, log: str) -> Iterator[Finding]:
    """Yield one finding of that code that quotes the indexer's last errors, if the log has any."""
    errors = [entry for entry in find_logged_losses(log) if entry.startswith(_INDEXING_FAILED)]
    if errors:
        yield code.finding(
            "the indexer reports errors", output="\n".join(errors[-_MOST_INDEXER_ERRORS_SHOWN:])
        )


def find_logged_losses(log: str) -> list[str]:
    """Return the distinct entries of a GMS log that report a rejected or unindexed write.

    Each is cut to begin at the phrase that identifies it, such as "MCP Processor Error".
    """
    losses = []
    for entry in find_log_entries(log, _LOSS_MARKERS):
        if marker := _LOSS_MARKERS.search(entry):
            losses.append(entry[marker.start() :])
    distinct_losses = dict.fromkeys(losses)
    return list(distinct_losses)


def _mentions_aspect(entry: str, urn: str, aspect: str) -> bool:
    """Return whether a log entry contains both this URN and this aspect name, each as a whole word."""
    if urn not in entry:
        return False
    whole_urn = re.escape(urn) + r"(?![\w.%-])"
    whole_aspect = rf"\b{re.escape(aspect)}\b"
    return bool(re.search(whole_urn, entry) and re.search(whole_aspect, entry, re.IGNORECASE))
