"""What a run was held to, and how that departs from the specification's own gate."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict
from functools import cache
from typing import Any

from gate.evidence.bundle import Summary
from gate.profile import DEADLINES, STREAMT, Profile, Variant
from gate.result import Policy

_SAMPLE = "gms-gate-sample-producer"
_OTHER_SUBJECTS = {
    "sample": "the gate's own sample producer",
    "file": "a ready file",
    "requirement": "a requirement",
    "project": "a project folder",
    "command": "a plain command",
}
_ONLY_STRICTER = {"strict": False, "contracts": False}


def policy_of(profile: Profile, *, strict: bool = False, contracts: bool = False) -> Policy:
    producer, variants = profile.producer, profile.variants
    return Policy(
        exact=profile.exact,
        strict=strict,
        deadlines=DEADLINES | profile.deadlines,
        volatile=producer.volatile,
        canonical=producer.canonical,
        sentinels=len(producer.sentinels),
        expectations={name: _expectations(variant) for name, variant in variants.items()},
        python=producer.python,
        allow_sdk=producer.allow_sdk,
        network=producer.network,
        pushing=[name for name, variant in variants.items() if profile.pushes(variant)],
        contracts=contracts,
    )


def _expectations(variant: Variant) -> list[str]:
    stated = {"proposals": variant.proposals is not None, "counts": variant.counts}
    stated |= {"entities": variant.entities, "at_least": variant.at_least}
    return [name for name, expectation in stated.items() if expectation]


def policy_in(summary: Summary) -> Mapping[str, Any] | None:
    """Format 1 records none, but the hash of the specification's profile says as much."""
    sha256, specified = _specification()
    return summary["policy"] or (specified if summary["profile"]["sha256"] == sha256 else None)


def subject_kind(summary: Summary) -> str:
    """The sample is the sample, whoever built it."""
    subject = summary["subject"]
    return "sample" if subject["distribution"] == _SAMPLE else str(subject["kind"])


def raised_deadlines(policy: Mapping[str, Any]) -> list[str]:
    return [name for name, seconds in DEADLINES.items() if policy["deadlines"][name] > seconds]


def departures(summaries: Collection[Summary]) -> list[str]:
    """Why these runs are not the specification's gate, whatever they ran against and however they ended."""
    return list(dict.fromkeys(reason for summary in summaries for reason in _departures(summary)))


def _departures(summary: Summary) -> Iterator[str]:
    sha256, specified = _specification()
    if other := _OTHER_SUBJECTS.get(subject_kind(summary)):
        yield f"the subject is {other}, not a producer's wheel"
    if summary["profile"]["sha256"] != sha256:
        yield f"the profile `{summary['profile']['name']}` is not the specification's own, unaltered"
    elif summary["policy"] and summary["policy"] | _ONLY_STRICTER != specified:
        yield "the policy is not that of the specification's profile"
    if summary["allowed"]:
        yield f"findings were allowed: {', '.join(summary['allowed'])}"
    if any(
        variant[key] for variant in summary["variants"] for key in ("preload_sha256", "previous", "edits")
    ):
        yield "the server was not empty"


@cache
def _specification() -> tuple[str, dict[str, Any]]:
    profile = Profile.read(STREAMT)
    return profile.sha256, asdict(policy_of(profile))
