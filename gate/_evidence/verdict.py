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


def variant_passed(summary: Summary, variant: Mapping[str, Any]) -> bool:
    """Nothing that was not checked counts: each step must be there, and must have passed."""
    statuses = {
        step["name"]: step["status"] for step in summary["steps"] if step["variant"] == variant["name"]
    }
    if set(statuses.values()) != {"passed"} or not (variant["artifact_sha256"] and variant["records"]):
        return False
    if summary["command"] == "generate":
        return statuses.keys() >= _OFFLINE_STEPS
    written_twice = variant["written"] == [variant["records"]] * 2
    return statuses.keys() >= _LIVE_STEPS and written_twice and variant["snapshot_sha256"] is not None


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
