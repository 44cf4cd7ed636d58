"""What a verdict claims, and what none does."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gate._evidence.verdict import Summary
from gate._text import plural

_NEVER_CLAIMED = (
    "Any other DataHub version or topology, DataHub Cloud, authentication, TLS or proxies.",
    "Publication in production: retries, conflicts, reconciliation, deletion or recovery.",
    "That entities which the metadata only refers to exist, or that any real system runs as described.",
)


def claims(summaries: Sequence[Summary]) -> list[str]:
    """For a conformant run, or for the runs that are conformant together."""
    subject, variants = summaries[0]["subject"], _variants(summaries)
    origin = "is" if subject["kind"] == "file" else "generates metadata that is"
    aspects, edges = (sum(variant[key] for variant in variants) for key in ("aspects", "relationships"))
    read = f"{plural(aspects, 'aspect')} and {plural(edges, 'edge')} in {plural(len(variants), 'variant')}"
    rewritten = any(variant["rewrites"] for variant in variants)
    return [
        f"{subject['name']} {origin} accepted and kept by the locked DataHub v1.7.0 quickstart stack.",
        f"{read} were read back as emitted{', but for the known rewrites counted' if rewritten else ''}.",
        "They were read back the same after a second ingestion of the same bytes.",
    ]


def not_claimed(summaries: Sequence[Summary]) -> list[str]:
    return [*dict.fromkeys(gap for summary in summaries for gap in _gaps(summary)), *_NEVER_CLAIMED]


def _gaps(summary: Summary) -> Iterator[str]:
    if summary["server"] != "official-images":
        yield "Anything about DataHub itself: the official images did not run."
    if summary["subject"]["kind"] != "wheel":
        yield (
            "Where the file came from."
            if summary["subject"]["kind"] == "file"
            else "Anything about your wheel: the sample producer ran."
        )
    if allowed := sorted({finding["code"] for finding in summary["findings"] if finding["allowed"]}):
        yield f"Whatever these allowed findings concern: {', '.join(allowed)}."
    if any(step["name"] == "preload" for step in summary["steps"]):
        yield "That a DataHub without the preloaded metadata would keep the same."
    unobserved = {
        name for v in summary["variants"] for name, seen in v["signals"].items() if seen != "observed"
    }
    if "replay_run_ids" in unobserved:
        yield "That the server processed the second ingestion: its run ids were not observed."
    if "consumer_lag" in unobserved:
        yield "That the index had settled when it was read: consumer lag was not observed."


def _variants(summaries: Sequence[Summary]) -> list[Mapping[str, Any]]:
    return [variant for summary in summaries for variant in summary["variants"]]
