"""Write the sentences that say what a verdict claims, and what it does not claim.

Each sentence follows from the run's subject and policy. `verify` compares the claims in a bundle of this
gate's version with these, word for word, so changing a sentence needs a new version of the gate.
"""

from collections.abc import Iterator, Sequence

from gate.evidence.formats import Summary
from gate.evidence.policy import (
    count_accepted,
    get_recorded_policy,
    get_subject_kind,
    list_departures,
    list_raised_deadlines,
)
from gate.evidence.target import group_by_target, is_specified
from gate.text import plural

_SUBJECT_PHRASES = {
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
_UNOBSERVED_SIGNALS = {
    "replay_run_ids": "That the server processed the second ingestion: its run ids were not observed.",
    "consumer_lag": "That the index had settled when it was read: consumer lag was not observed.",
}
_NEVER_CLAIMED = (
    "Any other DataHub version, architecture or topology, DataHub Cloud, authentication, TLS or proxies.",
    "Publication in production: retries, conflicts, reconciliation, deletion or recovery.",
    "That entities which the metadata only refers to exist, or that any real system runs as described.",
)


def list_claims(summaries: Sequence[Summary]) -> list[str]:
    """Return the sentences that say what a pass on official images proves, or several merged into one."""
    first, *others = (list(_claims_from_policy(summary)) for summary in summaries)
    shared_by_all_runs = [claim for claim in first if all(claim in other for other in others)]
    sentences = [*_claims_about_server(summaries), *shared_by_all_runs]
    if not list_departures(summaries):
        sentences.append("The wheel meets the specification: its own profile was run, unaltered.")
    return sentences


def list_not_claimed(summaries: Sequence[Summary]) -> list[str]:
    """Return the sentences that say what these runs do not prove."""
    gaps: list[str] = []
    for summary in summaries:
        gaps += _not_claimed_by_run(summary)
        gaps += _not_claimed_by_policy(summary)
        gaps += _not_claimed_by_environment(summary)
    if not_run := list_variants_not_run(summaries):
        gaps.append(f"Anything about the variants that did not run: {', '.join(not_run)}.")
    reasons = list_departures(summaries)
    if reasons and all(summary["server"] == "official-images" for summary in summaries):
        gaps.append(f"That the specification is met: {'; '.join(reasons)}.")
    distinct_gaps = dict.fromkeys(gaps)
    return [*distinct_gaps, *_NEVER_CLAIMED]


def list_variants_not_run(summaries: Sequence[Summary]) -> list[str]:
    """Return the names of the profile's variants that are in none of these runs."""
    selected = {variant["name"] for summary in summaries for variant in summary["variants"]}
    return [name for name in summaries[0]["profile"]["variants"] if name not in selected]


def _claims_about_server(summaries: Sequence[Summary]) -> Iterator[str]:
    """Yield the sentences saying that DataHub accepted the metadata, returned it and kept it on a replay."""
    for target, runs in group_by_target(summaries).items():
        assert target, "only runs on official images have claims"
        if is_specified(runs[0]["stack"]):
            stack = f"the locked DataHub {target.release} quickstart stack"
        else:
            stack = f"the official DataHub {target.release} quickstart stack on {target.platform}"
        yield from _claims_about_stack(runs, stack)
    variants = [variant for summary in summaries for variant in summary["variants"]]
    pushed = list(filter(_is_push_gated, variants))
    if len(pushed) < len(variants):
        subject = "Those of a file" if pushed else "They"
        yield f"{subject} were read back the same after a second ingestion of the same bytes."
    if pushed:
        names = ", ".join(dict.fromkeys(variant["name"] for variant in pushed))
        yield (
            f"In {names}, the producer itself pushed to that stack twice, through a front that changes"
            " nothing. Its second run left what it had stored as it was, apart from any volatile paths."
        )


def _claims_about_stack(summaries: Sequence[Summary], stack: str) -> Iterator[str]:
    """Yield the sentences saying what the stack of one release and platform accepted and returned."""
    variants = [variant for summary in summaries for variant in summary["variants"]]
    metadata = _SUBJECT_PHRASES[get_subject_kind(summaries[0])].format_map(summaries[0]["subject"])
    via_cli = ", when the official CLI sends it" if any(map(_has_pushed_to_stand_in, summaries)) else ""
    allowed = ", but for the allowed findings" if any(map(_list_allowed_codes, summaries)) else ""
    accepted = ", but for what its baseline accepts" if any(run["baseline"] for run in summaries) else ""
    yield f"{metadata} is accepted and kept by {stack}{via_cli}{allowed}{accepted}."
    aspects = sum(variant["aspects"] for variant in variants)
    edges = sum(variant["relationships"] for variant in variants)
    read = f"{plural(aspects, 'aspect')} and {plural(edges, 'edge')} in {plural(len(variants), 'variant')}"
    has_rewrites = any(variant["rewrites"] for variant in variants)
    rewritten = ", but for the known rewrites counted" if has_rewrites else ""
    yield f"{read} were read back as emitted{rewritten}{accepted}."


def _claims_from_policy(summary: Summary) -> Iterator[str]:
    """Yield the sentences on what a passing run proves that depend on the settings of its profile.

    Each is yielded only if the settings back it: that no value was allowed to be rewritten, that no timeout
    was raised, that two runs of the producer emitted the same, that it emitted what its profile lists, and
    that it ran from its wheel.
    """
    policy = get_recorded_policy(summary)
    kind = get_subject_kind(summary)
    variants = summary["variants"]
    if policy is None:
        return
    if policy["exact"] and not _list_allowed_codes(summary):
        yield "No rewrite was allowed, by the CLI or by the server."
    if (
        policy["exact"]
        and not list_raised_deadlines(policy)
        and not any(variant["push"] for variant in variants)
    ):
        yield "Every step kept to the specification's deadline."
    if kind in ("sample", "file"):
        return
    apart = ", apart from the volatile paths" if policy["volatile"] else ""
    if not any(map(_is_push_gated, variants)):
        yield f"Two runs of the producer emitted the same{apart}."
    expectations = [policy["expectations"].get(variant["name"], ()) for variant in summary["variants"]]
    if all("entities" in keys for keys in expectations):
        extent = "at least" if any("at_least" in keys for keys in expectations) else "exactly"
        yield f"It emitted {extent} the entities, aspects and edges that its profile lists."
    if kind == "wheel":
        without = "" if policy["allow_sdk"] else ", without DataHub's SDK"
        yield f"It ran from the wheel, in a new Python {policy['python']} environment{without}."


def _not_claimed_by_run(summary: Summary) -> Iterator[str]:
    """Yield a sentence for each thing that a run does not prove, given what it ran and what it found.

    Examples are a run without the official DataHub images, of the sample producer, with allowed findings, or
    with preloaded metadata.
    """
    variants = summary["variants"]
    if summary["server"] == "other-images":
        yield "Anything about DataHub itself: the images are not shown to be the official ones."
    elif summary["server"] != "official-images":
        yield "Anything about DataHub itself: the official images did not run."
    elif not summary["stack"]["reviewed"]:
        release = summary["stack"]["upstream"]["version"]
        yield f"That anyone has reviewed the digests and the Compose file of this lock of {release}."
        yield f"That the offline checks know the rules of DataHub {release}: there the read-back decides."
    if origin := _UNPROVEN_ORIGIN.get(get_subject_kind(summary)):
        yield origin
    if allowed := _list_allowed_codes(summary):
        yield f"Whatever these allowed findings concern: {', '.join(allowed)}."
    yield from _not_claimed_by_baseline(summary)
    if any(finding["code"] == "unverifiable" for finding in summary["findings"]):
        yield "That the writes which could not be verified took effect."
    if any(variant["preload_sha256"] for variant in variants):
        yield "That a DataHub without the preloaded metadata would keep the same."
    if any(variant["previous"] or variant["edits"] for variant in variants):
        yield "What it does to a catalog that holds other than the given previous release and edits."
    for signal, gap in _UNOBSERVED_SIGNALS.items():
        if any(variant["signals"].get(signal) == "not observed" for variant in variants):
            yield gap


def _not_claimed_by_baseline(summary: Summary) -> Iterator[str]:
    """Yield a sentence for each thing that a run does not prove because a baseline accepted findings."""
    if baseline := summary["baseline"]:
        yield f"Whatever the baseline accepted: {count_accepted(baseline['accepted'])}."
        if baseline["left_out"] and summary["command"] != "generate":
            yield (
                "That DataHub keeps the rest of the file as it was emitted: the accepted writes that it would"
                " refuse were not sent, and may cost other writes of their batches."
            )


def _not_claimed_by_policy(summary: Summary) -> Iterator[str]:
    """Yield a sentence for each thing that a run does not prove because of the settings of its profile.

    The settings may be unrecorded, let the producer push to the stand-in, tolerate rewritten values, or raise
    timeouts above those of the built-in `streamt` profile.
    """
    policy = get_recorded_policy(summary)
    if policy is None:
        yield "Anything that rests on the profile's policy, which format 1 does not record."
        return
    if any(map(_is_push_gated, summary["variants"])):
        yield "That the producer's two runs sent the same: the second found what the first had stored."
    if _has_pushed_to_stand_in(summary):
        yield (
            "That DataHub answers the producer's own requests as the stand-in did:"
            " what it sent there was recorded, and only the official CLI sends that on."
        )
    if summary["command"] == "generate":
        return
    if not policy["exact"]:
        yield "That values are stored exactly, or in the specification's time: the profile is not exact."
    if raised := list_raised_deadlines(policy):
        listed = ", ".join(f"{name} to {policy['deadlines'][name]:g} s" for name in raised)
        yield f"That the specification's deadlines were met: the profile raises {listed}."


def _not_claimed_by_environment(summary: Summary) -> Iterator[str]:
    """Yield a sentence for each thing that is unproven about the producer's own environment or own fakes."""
    environment = summary["subject"].get("environment")  # The earlier formats have none.
    if environment and environment["kind"] == "venv":
        yield "That the environment matches any lock: it existed already, and the gate only listed it."
    if environment and environment["unpinned"]:
        yield f"That these packages were locked: {', '.join(environment['unpinned'])}."
    policy = get_recorded_policy(summary)
    if policy and policy["network"] == "loopback" and summary["subject"]["kind"] != "file":
        yield (
            "That the real source answers as the producer's own fakes did, or that it reached nothing else:"
            " only the sockets of its Python code were held to them."
        )


def _list_allowed_codes(summary: Summary) -> list[str]:
    """Return the codes of the findings that occurred in a run and were let through by `--allow`."""
    return sorted({finding["code"] for finding in summary["findings"] if finding["allowed"]})


def _has_pushed_to_stand_in(summary: Summary) -> bool:
    """Return whether the run included a variant in which the producer talked to a stand-in of its own."""
    policy = get_recorded_policy(summary)
    if policy is None or summary["subject"]["kind"] == "file":
        return False
    return any(
        variant["name"] in policy["pushing"] and not variant["push"] for variant in summary["variants"]
    )


def _is_push_gated(variant: Summary) -> bool:
    """Return whether the producer's own writes to the server were gated, and not a file that the CLI sent."""
    return bool(variant["push"]) and not variant["push"]["wrote_file"]
