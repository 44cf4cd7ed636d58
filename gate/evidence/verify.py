"""Checks bundles offline, and merges the runs of one profile into one verdict."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gate.evidence.bundle import Summary
from gate.evidence.claims import claims, not_claimed
from gate.evidence.integrity import intact_summary
from gate.evidence.policy import departures
from gate.evidence.verdict import passing_verdict
from gate.findings import Code, Finding, GateError
from gate.lockfile import is_reviewed
from gate.result import Verdict

# What must be the same in every bundle, most telling first.
_SHARED: dict[str, Callable[[Summary], object]] = {
    "servers: a stand-in or a bare generation never adds to an official run": lambda s: s["server"],
    "wheels": lambda s: f"{s['subject']['name']} ({s['subject']['sha256']})",
    "kinds of subject": lambda s: s["subject"]["kind"],
    "profiles": lambda s: f"{s['profile']['name']} ({s['profile']['sha256']})",
    "lists of variants": lambda s: ", ".join(s["profile"]["variants"]),
    "image locks": lambda s: s["stack"] and s["stack"]["lock_sha256"],
    "CLI locks": lambda s: s["cli"].get("lock_sha256"),
}


@dataclass
class Merged:
    summaries: dict[Path, Summary] = field(default_factory=dict)  # of the intact bundles
    findings: list[Finding] = field(default_factory=list)
    verdict: Verdict = "failed"
    claims: list[str] = field(default_factory=list)
    not_claimed: list[str] = field(default_factory=list)


def verify(folders: Sequence[Path], required: str | None = None) -> Merged:
    merged = Merged()
    for folder in folders:
        try:
            merged.summaries[folder] = intact_summary(folder)
        except GateError as error:
            merged.findings += error.findings
    for obstacles in (_failures, _mixtures, _gaps):
        merged.findings = merged.findings or list(obstacles(merged.summaries))
    if merged.findings:
        return merged
    summaries = list(merged.summaries.values())
    verdict = passing_verdict(summaries[0], summaries[0]["profile"]["variants"])
    merged.findings = list(_unmet(required, verdict, summaries))
    merged.not_claimed = not_claimed(summaries)
    if not merged.findings:
        merged.verdict = verdict
        merged.claims = claims(summaries) if verdict == "conformant" else []
    return merged


def _unmet(required: str | None, verdict: Verdict, summaries: Sequence[Summary]) -> Iterator[Finding]:
    lesser = f"the merged verdict is `{verdict}`, and `conformant` is required"
    if required == "conformant" and verdict != "conformant":
        yield Code.BUNDLE_FAILED.finding(lesser)
    if required == "specification":
        reasons = departures(summaries) if verdict == "conformant" else [lesser, *departures(summaries)]
        yield from (Code.REQUIREMENT_UNMET.finding(reason) for reason in reasons)


def _failures(summaries: Mapping[Path, Summary]) -> Iterator[Finding]:
    for folder, summary in summaries.items():
        if summary["verdict"] == "failed":
            codes = dict.fromkeys(
                found["code"] for found in summary["findings"] if found["severity"] == "error"
            )
            yield Code.BUNDLE_FAILED.finding(f"its run failed with {', '.join(codes)}", file=str(folder))


def _mixtures(summaries: Mapping[Path, Summary]) -> Iterator[Finding]:
    for what, read in _SHARED.items():
        if len({read(summary) for summary in summaries.values()}) > 1:
            listing = "\n".join(f"{folder}: {read(summary)}" for folder, summary in summaries.items())
            yield Code.BUNDLES_MIXED.finding(f"the bundles come from different {what}", output=listing)
    for folder, summary in summaries.items():
        stack = summary["stack"]
        if summary["server"] == "official-images" and not is_reviewed(stack["upstream"], stack["images"]):
            message = (
                "it calls its images official, but they are not those of this gate's reviewed lock;"
                f" if the lock has moved since, verify it with gms-gate {summary['gate_version']}"
            )
            yield Code.BUNDLES_MIXED.finding(message, file=str(folder))


def _gaps(by_folder: Mapping[Path, Summary]) -> Iterator[Finding]:
    summaries = list(by_folder.values())
    runs = Counter(variant["name"] for summary in summaries for variant in summary["variants"])
    for name in summaries[0]["profile"]["variants"]:
        if not runs[name]:
            yield Code.VARIANT_MISSING.finding(f"no bundle holds the variant {name}")
        elif runs[name] > 1:
            yield Code.BUNDLES_MIXED.finding(f"{runs[name]} bundles hold the variant {name}; give one")
