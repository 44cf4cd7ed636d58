"""The verdict that a summary's contents justify. A run and `verify` both ask here."""

from collections.abc import Collection, Mapping
from typing import Any

from gate._results import Verdict

Summary = Mapping[str, Any]

_OFFLINE_STEPS = {"check", "reconstruct"}
_ROUND = ("aspects", "settle", "relationships")
_LIVE_STEPS = {
    *_OFFLINE_STEPS,
    "health",
    "identity",
    "ingest",
    "replay",
    "compare",
    "diagnostics",
    "teardown",
}
_LIVE_STEPS |= {*_ROUND, *(f"replay-{name}" for name in _ROUND)}
_STEPS = {
    "generate": _OFFLINE_STEPS,
    "rehearse": _LIVE_STEPS,
    "run": {*_LIVE_STEPS, "topology", "stores", "system-update", "gms"},
}


def variant_passed(summary: Summary, variant: Mapping[str, Any]) -> bool:
    """Nothing that was not checked counts: each step must be there, and must have passed."""
    statuses = {
        step["name"]: step["status"] for step in summary["steps"] if step["variant"] == variant["name"]
    }
    if set(statuses.values()) != {"passed"} or not (variant["artifact_sha256"] and variant["records"]):
        return False
    if not statuses.keys() >= _STEPS[summary["command"]]:
        return False
    if summary["subject"]["kind"] != "file" and "generate" not in statuses:
        return False
    if summary["command"] == "run" and not _torn_down(variant["stack"]):
        return False
    written_twice = variant["written"] == [variant["records"]] * 2
    return summary["command"] == "generate" or (written_twice and variant["snapshot_sha256"] is not None)


def _torn_down(stack: Mapping[str, Any] | None) -> bool:
    return stack is not None and stack["residue"] is not None and not any(stack["residue"].values())


def verdict_of(summary: Summary) -> Verdict:
    if (
        any(finding["severity"] == "error" for finding in summary["findings"])
        or any(step["status"] != "passed" for step in summary["steps"])
        or not all(variant_passed(summary, variant) for variant in summary["variants"])
    ):
        return "failed"
    return passing_verdict(summary, [variant["name"] for variant in summary["variants"]])


def passing_verdict(summary: Summary, variants: Collection[str]) -> Verdict:
    """The verdict when those variants have passed under the summary's conditions."""
    if summary["command"] == "generate":
        return "generated"
    if (summary["command"], summary["server"]) != ("run", "official-images"):
        return "rehearsed"
    return "conformant" if set(variants) == set(summary["profile"]["variants"]) else "partial"
