"""Finds in the GMS log why a write was lost, and tells the culprit from what was lost with it."""

import re
from collections.abc import Collection, Iterator

from gate.findings import Code, Finding
from gate.host.java_logs import find_log_entries
from gate.values import AspectKey

_BATCH_LOST, _UNINDEXED = "MCP Processor Error", "Failed to execute hook"
_MARKERS = re.compile(f"Invalid proposal, skipping|mce-consumer batch exceptions|{_BATCH_LOST}|{_UNINDEXED}")
_MOST_ENTRIES = 50


def explain_missing(
    missing: Collection[AspectKey], log: str, effort: str, *, final: bool
) -> dict[AspectKey, Finding]:
    """Culprits come first: they are what someone has to mend. `final` says that nothing is queued."""
    losses = logged_losses(log)[-_MOST_ENTRIES:]
    own = {key: entry for key in missing for entry in losses if _names(entry, *key)}
    lost_batches = [entry for entry in losses if entry.startswith(_BATCH_LOST)]
    culprits = [key for key, entry in own.items() if entry in lost_batches]
    message, output = f"not stored after {effort}", None
    if culprits:
        urn, aspect = culprits[0]
        message += f"; it was probably lost with the batch in which {aspect} of {urn} was rejected"
    elif lost_batches:
        message += "; it was probably lost with a batch that the consumer rejected"
        output = lost_batches[-1]
    elif final:
        message += "; it is lost: the consumer has drained, and the log gives no reason"

    def finding(key: AspectKey, text: str, quoted: str | None) -> Finding:
        return Code.ASPECT_MISSING.finding(text, urn=key[0], aspect=key[1], output=quoted)

    rejected = {key: finding(key, "not stored: the server rejected it", entry) for key, entry in own.items()}
    return rejected | {key: finding(key, message, output) for key in missing if key not in own}


def explain_unindexed(code: Code, log: str) -> Iterator[Finding]:
    if errors := [entry for entry in logged_losses(log) if entry.startswith(_UNINDEXED)]:
        yield code.finding("the indexer reports errors", output="\n".join(errors[-3:]))


def logged_losses(log: str) -> list[str]:
    """The entries that mark a lost write, from their marker on."""
    marked = [
        entry[marker.start() :]
        for entry in find_log_entries(log, _MARKERS)
        if (marker := _MARKERS.search(entry))
    ]
    return list(dict.fromkeys(marked))


def _names(entry: str, urn: str, aspect: str) -> bool:
    if urn not in entry:
        return False
    whole_urn, whole_aspect = re.escape(urn) + r"(?![\w.%-])", rf"\b{re.escape(aspect)}\b"
    return bool(re.search(whole_urn, entry) and re.search(whole_aspect, entry, re.IGNORECASE))
