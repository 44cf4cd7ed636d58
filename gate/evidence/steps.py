"""The steps without which there is no verdict.

They are named apart from the engine's table on purpose: a step that the engine loses must fail the run,
and a bundle is judged long after that table has changed.
"""

from collections.abc import Mapping
from typing import Any

from gate.evidence.bundle import Summary

_OF_SUBJECT = {
    "file": {"read"},
    "sample": {"build", "install"},
    "project": {"build", "install"},
    "wheel": {"install"},
    "requirement": {"install"},
    "command": {"install"},
}
_OFFLINE = {"check", "reconstruct"}
_STACK = {"topology", "stores", "system-update", "gms"}
_FIRST_ROUND = {"ingest", "aspects", "settle", "relationships"}
_SECOND_ROUND = {"replay", "replay-aspects", "replay-settle", "replay-relationships"}
_LIVE = {"health", "identity", *_FIRST_ROUND, *_SECOND_ROUND, "compare", "diagnostics", "teardown"}
# What a variant's summary lists, and the steps that must then have stored it and read it back.
_STORED_FIRST = {
    "preload_sha256": {"preload"},
    "previous": {"previous", "untouched"},
    "edits": {"edits", "untouched"},
}


def of_run(summary: Summary) -> set[str]:
    steps = {"preflight", "cli", *_OF_SUBJECT[summary["subject"]["kind"]]}
    return steps | {"bootstrap"} if summary["command"] == "run" else steps


def of_variant(summary: Summary, variant: Mapping[str, Any]) -> set[str]:
    steps = set(_OFFLINE)
    if summary["subject"]["kind"] != "file":
        steps.add("generate")
    if summary["command"] == "generate":
        return steps
    steps |= _LIVE
    steps |= _STACK if summary["command"] == "run" else {"stand-in"}
    for key, names in _STORED_FIRST.items():
        if variant[key]:
            steps |= names
    if summary["policy"] and summary["policy"]["contracts"]:
        steps.add("contracts")
    return steps
