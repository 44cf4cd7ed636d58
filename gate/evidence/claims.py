"""What a verdict claims, and what it does not. Each sentence rests on the subject and the policy.

`verify` holds a bundle of this gate's version to these very claims, so other words need another version.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gate.evidence.bundle import Summary
from gate.evidence.policy import departures, policy_in, raised_deadlines, subject_kind
from gate.text import plural

_METADATA_OF = {
    "wheel": "The metadata of the wheel {name}",
    "sample": "The metadata of the gate's own sample producer",
    "file": "The metadata in the file {name}",
    "requirement": "The metadata of {distribution} {version}, as the index served it,",
    "project": "The metadata of {distribution} {version}, as built from its project folder,",
    "command": "The metadata of the command {name}",
}
_UNPROVEN_ORIGIN = {
    "sample": "Anything about your wheel: the sample producer ran.",
    "file": "Where the file came from.",
    "requirement": "That the installed files are a wheel that you built: an index served them.",
    "project": "That the wheel which you release is this one: the gate built its own from a folder.",
    "command": "What code the command ran, that it had no SDK, or that it kept off the network.",
}
_UNOBSERVED = {
    "replay_run_ids": "That the server processed the second ingestion: its run ids were not observed.",
    "consumer_lag": "That the index had settled when it was read: consumer lag was not observed.",
}
_NEVER_CLAIMED = (
    "Any other DataHub version or topology, DataHub Cloud, authentication, TLS or proxies.",
    "Publication in production: retries, conflicts, reconciliation, deletion or recovery.",
    "That entities which the metadata only refers to exist, or that any real system runs as described.",
)


def claims(summaries: Sequence[Summary]) -> list[str]:
    """For a conformant run, or for the runs that are conformant together."""
    first, *others = (list(_claims_of_policy(summary)) for summary in summaries)
    sentences = [*_claims_of_server(summaries), *(s for s in first if all(s in other for other in others))]
    if not departures(summaries):
        sentences.append("The wheel meets the specification: its own profile was run, unaltered.")
    return sentences


def not_claimed(summaries: Sequence[Summary]) -> list[str]:
    gaps = [gap for summary in summaries for gap in (*_gaps_of_run(summary), *_gaps_of_policy(summary))]
    if departures(summaries) and all(summary["server"] == "official-images" for summary in summaries):
        gaps.append(f"That the specification is met: {'; '.join(departures(summaries))}.")
    return [*dict.fromkeys(gaps), *_NEVER_CLAIMED]


def _claims_of_server(summaries: Sequence[Summary]) -> Iterator[str]:
    variants = [variant for summary in summaries for variant in summary["variants"]]
    metadata = _METADATA_OF[subject_kind(summaries[0])].format_map(summaries[0]["subject"])
    carried = ", when the official CLI sends it" if any(map(_pushed, summaries)) else ""
    waived = ", but for the allowed findings" if any(map(_waived, summaries)) else ""
    yield f"{metadata} is accepted and kept by the locked DataHub v1.7.0 quickstart stack{carried}{waived}."
    aspects, edges = (sum(variant[key] for variant in variants) for key in ("aspects", "relationships"))
    read = f"{plural(aspects, 'aspect')} and {plural(edges, 'edge')} in {plural(len(variants), 'variant')}"
    rewritten = ", but for the known rewrites counted" if any(each["rewrites"] for each in variants) else ""
    yield f"{read} were read back as emitted{rewritten}."
    yield "They were read back the same after a second ingestion of the same bytes."


def _claims_of_policy(summary: Summary) -> Iterator[str]:
    policy, kind = policy_in(summary), subject_kind(summary)
    if policy is None:
        return
    if policy["exact"] and not _waived(summary):
        yield "No rewrite was allowed, by the CLI or by the server."
    if policy["exact"] and not raised_deadlines(policy):
        yield "Every step kept to the specification's deadline."
    if kind in ("sample", "file"):
        return
    apart = ", apart from the volatile paths" if policy["volatile"] else ""
    yield f"Two runs of the producer emitted the same{apart}."
    expectations = [policy["expectations"].get(variant["name"], ()) for variant in summary["variants"]]
    if all("entities" in keys for keys in expectations):
        extent = "at least" if any("at_least" in keys for keys in expectations) else "exactly"
        yield f"It emitted {extent} the entities, aspects and edges that its profile lists."
    if kind == "wheel":
        without = "" if policy["allow_sdk"] else ", without DataHub's SDK"
        yield f"It ran from the wheel, in a new Python {policy['python']} environment{without}."


def _gaps_of_run(summary: Summary) -> Iterator[str]:
    variants = summary["variants"]
    if summary["server"] != "official-images":
        yield "Anything about DataHub itself: the official images did not run."
    if origin := _UNPROVEN_ORIGIN.get(subject_kind(summary)):
        yield origin
    if waived := _waived(summary):
        yield f"Whatever these allowed findings concern: {', '.join(waived)}."
    if any(finding["code"] == "unverifiable" for finding in summary["findings"]):
        yield "That the writes which could not be verified took effect."
    if any(variant["preload_sha256"] for variant in variants):
        yield "That a DataHub without the preloaded metadata would keep the same."
    if any(variant["previous"] or variant["edits"] for variant in variants):
        yield "What it does to a catalog that holds other than the given previous release and edits."
    for signal, gap in _UNOBSERVED.items():
        if any(variant["signals"].get(signal) == "not observed" for variant in variants):
            yield gap


def _gaps_of_policy(summary: Summary) -> Iterator[str]:
    policy = policy_in(summary)
    if policy is None:
        yield "Anything that rests on the profile's policy, which format 1 does not record."
        return
    if _pushed(summary):
        yield (
            "That DataHub answers the producer's own requests as the stand-in did:"
            " what it sent there was recorded, and only the official CLI sends that on."
        )
    if summary["command"] == "generate":
        return
    if not policy["exact"]:
        yield "That values are stored exactly, or in the specification's time: the profile is not exact."
    if raised := raised_deadlines(policy):
        listed = ", ".join(f"{name} to {policy['deadlines'][name]:g} s" for name in raised)
        yield f"That the specification's deadlines were met: the profile raises {listed}."


def _waived(summary: Summary) -> list[str]:
    return sorted({finding["code"] for finding in summary["findings"] if finding["allowed"]})


def _pushed(summary: Summary) -> bool:
    policy: Mapping[str, Any] = policy_in(summary) or {"pushing": []}
    ran = summary["subject"]["kind"] != "file"
    return ran and any(variant["name"] in policy["pushing"] for variant in summary["variants"])
