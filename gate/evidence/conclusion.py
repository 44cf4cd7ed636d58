"""Draws a run's verdict and claims from its summary, as `verify` will."""

from dataclasses import replace

from gate.evidence.bundle_v2 import encode_summary
from gate.evidence.claims import claims, not_claimed
from gate.evidence.policy import departures
from gate.evidence.verdict import variant_passed, verdict_of
from gate.result import RunResult


def concluded(result: RunResult) -> RunResult:
    summary = encode_summary(result)
    verdict = verdict_of(summary)
    return replace(
        result,
        verdict=verdict,
        variants=[
            replace(variant, passed=variant_passed(summary, encoded))
            for variant, encoded in zip(result.variants, summary["variants"], strict=True)
        ],
        claims=claims([summary]) if verdict == "conformant" else [],
        not_claimed=not_claimed([summary]),
        departures=departures([summary]),
    )
