"""Record the settings that a run was checked with, and compare them with the specification's.

The specification is the gate's built-in `streamt` profile, run unaltered on a producer's wheel. A departure
is a reason why a run is not that run. Departures are stored in bundles and `verify` compares them word for
word, so changing a sentence here needs a new version of the gate.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict
from functools import cache
from typing import Any

from gate.evidence.formats import Summary
from gate.evidence.target import SPECIFIED_TARGET, get_target, is_specified
from gate.profile import DEADLINES, STREAMT, Profile, Variant
from gate.result import Policy

_SAMPLE_DISTRIBUTION = "gms-gate-sample-producer"
# The hashes that the built-in profile had in earlier releases. Each of those met the specification with the
# same settings, so its bundles keep their claims. Add the present hash when you change the profile.
_EARLIER_PROFILE_HASHES = ("e99d5fd30d394e7a2c00ee924bf998d4f1ee6f946d5ae16d3d53bd6fd1d177bf",)
_OTHER_SUBJECTS = {
    "sample": "the gate's own sample producer",
    "file": "a ready file",
    "requirement": "a requirement",
    "project": "a project folder",
    "command": "a plain command",
}
# These two flags only make a run stricter, so they are reset before a policy is compared.
_STRICTER_FLAGS_OFF = {"strict": False, "contracts": False}
_EARLIER_FILE_KEYS = ("preload_sha256", "previous", "edits")


def build_policy(profile: Profile, *, strict: bool = False, contracts: bool = False) -> Policy:
    """Collect the profile settings and flags that say how strict a run was, to store in its bundle."""
    producer = profile.producer
    variants = profile.variants
    return Policy(
        exact=profile.exact,
        strict=strict,
        deadlines=DEADLINES | profile.deadlines,
        volatile=producer.volatile,
        canonical=producer.canonical,
        sentinels=len(producer.sentinels),
        expectations={name: _list_expectation_keys(variant) for name, variant in variants.items()},
        python=producer.python,
        allow_sdk=producer.allow_sdk,
        network=producer.network,
        pushing=[name for name, variant in variants.items() if profile.pushes(variant)],
        contracts=contracts,
    )


def _list_expectation_keys(variant: Variant) -> list[str]:
    """Return which of `proposals`, `counts`, `entities` and `at_least` the profile sets for a variant."""
    stated = {
        "proposals": variant.proposals is not None,
        "counts": variant.counts,
        "entities": variant.entities,
        "at_least": variant.at_least,
    }
    return [name for name, expectation in stated.items() if expectation]


def get_recorded_policy(summary: Summary) -> Mapping[str, Any] | None:
    """Return the profile settings and flags that a run's summary records, or None if they are unknown.

    A bundle of format 1 records none. If its profile has the hash of the built-in `streamt` profile, that
    profile's settings are returned.
    """
    hashes, specified = _load_specification()
    policy: Mapping[str, Any] | None = summary["policy"]
    if policy:
        return policy
    return specified if summary["profile"]["sha256"] in hashes else None


def get_subject_kind(summary: Summary) -> str:
    """Return the kind of thing that a run tested, such as `wheel`, `project`, `command` or `file`.

    The gate's own sample producer is always `sample`, even if it was given as a wheel.
    """
    subject = summary["subject"]
    return "sample" if subject["distribution"] == _SAMPLE_DISTRIBUTION else str(subject["kind"])


def list_raised_deadlines(policy: Mapping[str, Any]) -> list[str]:
    """Return the names of the timeouts that a run's settings make longer than the gate's defaults."""
    return [name for name, seconds in DEADLINES.items() if policy["deadlines"][name] > seconds]


def list_departures(summaries: Collection[Summary]) -> list[str]:
    """List how these runs differ from a run of the unaltered built-in `streamt` profile on a wheel.

    Each reason is given once. Official images of another release or platform are one. Otherwise the kind
    of server and the verdict play no part.
    """
    reasons = [reason for summary in summaries for reason in _find_departures(summary)]
    distinct_reasons = dict.fromkeys(reasons)
    return list(distinct_reasons)


def _find_departures(summary: Summary) -> Iterator[str]:
    """Yield each way in which a run differs from one of the unaltered built-in `streamt` profile on a wheel.

    Allowed or accepted findings, and metadata that was stored on the server beforehand, count too.
    """
    hashes, specified = _load_specification()
    if other := _OTHER_SUBJECTS.get(get_subject_kind(summary)):
        yield f"the subject is {other}, not a producer's wheel"
    if summary["profile"]["sha256"] not in hashes:
        yield f"the profile `{summary['profile']['name']}` is not the specification's own, unaltered"
    elif summary["policy"] and summary["policy"] | _STRICTER_FLAGS_OFF != specified:
        yield "the policy is not that of the specification's profile"
    if summary["allowed"]:
        yield f"findings were allowed: {', '.join(summary['allowed'])}"
    if summary["baseline"]:
        yield f"a baseline accepted {count_accepted(summary['baseline']['accepted'])}"
    if any(variant[key] for variant in summary["variants"] for key in _EARLIER_FILE_KEYS):
        yield "the server was not empty"
    stack = summary["stack"]
    if summary["server"] == "official-images" and stack and not is_specified(stack):
        yield f"the stack was {get_target(stack)}, not {SPECIFIED_TARGET}"


def count_accepted(accepted: Iterable[Mapping[str, Any]]) -> str:
    """Return how much of each code a baseline has accepted, such as "2 overwritten, 1 unknown-field"."""
    counts = Counter[str]()
    for entry in accepted:
        counts[entry["code"]] += entry["count"]
    return ", ".join(f"{count:,} {code}" for code, count in sorted(counts.items()))


@cache
def _load_specification() -> tuple[set[str], dict[str, Any]]:
    """Return the present and earlier hashes of the built-in `streamt` profile, and its settings."""
    profile = Profile.read(STREAMT)
    return {profile.sha256, *_EARLIER_PROFILE_HASHES}, asdict(build_policy(profile))
