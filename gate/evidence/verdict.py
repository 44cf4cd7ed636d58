"""The verdict that a summary's contents justify. A run and `verify` both ask here."""

from collections.abc import Collection, Mapping
from typing import Any

from gate.evidence import steps
from gate.evidence.bundle import Summary
from gate.evidence.services import unsound_services
from gate.result import Verdict

_SERVERS = {"generate": {"none"}, "rehearse": {"stand-in"}, "run": {"other-images", "official-images"}}


def verdict_of(summary: Summary) -> Verdict:
    variants = summary["variants"]
    if _run_passed(summary) and all(variant_passed(summary, variant) for variant in variants):
        return passing_verdict(summary, [variant["name"] for variant in variants])
    return "failed"


def passing_verdict(summary: Summary, variants: Collection[str]) -> Verdict:
    """The verdict when those variants have passed under the summary's conditions."""
    if summary["command"] == "generate":
        return "generated"
    if summary["server"] != "official-images":
        return "rehearsed"
    return "conformant" if set(variants) == set(summary["profile"]["variants"]) else "partial"


def variant_passed(summary: Summary, variant: Mapping[str, Any]) -> bool:
    """Nothing that was not checked counts: each step must be there, and must have passed."""
    if not _all_passed(summary, variant["name"], steps.of_variant(summary, variant)):
        return False
    if not variant["artifact_sha256"] or not variant["records"]:
        return False
    if summary["command"] == "generate":
        return True
    if summary["command"] == "run" and not _ended_well(variant["stack"]):
        return False
    if not variant["aspects"] and not variant["points"]:  # nothing was read back
        return False
    return variant["written"] == [variant["records"]] * 2 and variant["snapshot_sha256"] is not None


def _run_passed(summary: Summary) -> bool:
    variants = {variant["name"] for variant in summary["variants"]}
    return (
        _all_passed(summary, None, steps.of_run(summary))
        and all(_tolerated(finding, summary["allowed"]) for finding in summary["findings"])
        and summary["server"] in _SERVERS[summary["command"]]
        and summary["subject"]["sha256"] is not None
        and "lock_sha256" in summary["cli"]
        and variants <= set(summary["profile"]["variants"])
        and variants == {step["variant"] for step in summary["steps"]} - {None}
    )


def _all_passed(summary: Summary, variant: str | None, required: set[str]) -> bool:
    taken = [step for step in summary["steps"] if step["variant"] == variant]
    return all(step["status"] == "passed" for step in taken) and required <= {step["name"] for step in taken}


def _tolerated(finding: Mapping[str, Any], waivers: Collection[str]) -> bool:
    return finding["severity"] != "error" and (not finding["allowed"] or finding["code"] in waivers)


def _ended_well(stack: Mapping[str, Any] | None) -> bool:
    """Whether every service was sound at the end, and the stack was then removed with proof."""
    if stack is None or any(unsound_services(stack)):
        return False
    return stack["residue"] is not None and not any(stack["residue"].values())
