"""Says whether a missing write is late or lost, and finds the server's reason in its log."""

import re
from collections.abc import Collection

from gate._codes import Code, Finding

_DROPPED = "Invalid proposal, skipping"
_MARKERS = re.compile(f"{_DROPPED}|MCP Processor Error|mce-consumer batch exceptions|Failed to execute hook")
_CAUSE = re.compile(r"(Caused by: )?[\w.$]+(Exception|Error)\b")
_MOST_ENTRIES = 50


def log_entries(log: str) -> list[str]:
    """The last entries that mark a lost write, each with its exceptions but without stack frames."""
    entries: list[list[str]] = []
    current: list[str] = []
    for line in log.splitlines():
        if marker := _MARKERS.search(line):
            entries.append(current := [line[marker.start() :]])
        elif _CAUSE.match(line):
            current += [line] if len(current) < 4 else []
        elif re.search(r"\b(TRACE|DEBUG|INFO|WARN|ERROR)\b", line):
            current = []
    return list(dict.fromkeys("\n".join(entry) for entry in entries))[-_MOST_ENTRIES:]


def explain_missing(
    missing: Collection[tuple[str, str]], lag: int | None, log: str, effort: str
) -> dict[tuple[str, str], Finding]:
    entries = log_entries(log)
    own = {key: entry for key in missing for entry in entries if _names(entry, *key)}
    batch_errors = [entry for entry in entries if entry.startswith("MCP Processor Error")]
    culprit = next((key for key, entry in own.items() if entry in batch_errors), None)
    code, reason, output = Code.ASPECT_MISSING, "the server does not say whether it is late or lost", None
    if lag:
        code, reason = Code.WRITE_LATE, f"it is late: the consumer still has {lag:,} to process"
    elif culprit:
        reason = f"it was probably lost with the batch in which {culprit[1]} of {culprit[0]} was rejected"
    elif batch_errors:
        reason, output = "it was probably lost with a batch that the consumer rejected", batch_errors[-1]
    elif lag == 0:
        reason = "it is lost: the consumer has drained, and the log gives no reason"

    def explained(key: tuple[str, str]) -> Finding:
        where = {"urn": key[0], "aspect": key[1]}
        if key in own:
            return Code.ASPECT_MISSING.finding("it is lost: the server rejected it", output=own[key], **where)
        return code.finding(f"not stored after {effort}; {reason}", output=output, **where)

    # Culprits first: they are what someone has to mend.
    return {key: explained(key) for key in sorted(missing, key=lambda key: key not in own)}


def _names(entry: str, urn: str, aspect: str) -> bool:
    if urn not in entry:
        return False
    whole_urn, whole_aspect = re.escape(urn) + r"(?![\w.%-])", rf"\b{re.escape(aspect)}\b"
    return bool(re.search(whole_urn, entry) and re.search(whole_aspect, entry, re.IGNORECASE))
