"""Checks bundles offline, and merges the runs of one profile into one verdict."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gate._codes import Code, Finding, GateError
from gate._evidence.claims import claims, not_claimed
from gate._evidence.documents import statement_of
from gate._evidence.verdict import Summary, passing_verdict, verdict_of
from gate._formats.bundle import MANIFEST, STATEMENT, SUMMARY, Bundle, damaged
from gate._formats.locks import ImageLock
from gate._host import schemas
from gate._results import Verdict
from gate._text import canonical

# What must be the same in every bundle, most telling first.
_SHARED: dict[str, Callable[[Summary], object]] = {
    "servers: a stand-in or a bare generation never adds to an official run": lambda s: s["server"],
    "wheels": lambda s: f"{s['subject']['name']} ({s['subject']['sha256']})",
    "profiles": lambda s: f"{s['profile']['name']} ({s['profile']['sha256']})",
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


def verify(folders: Sequence[Path]) -> Merged:
    merged = Merged()
    for folder in folders:
        try:
            merged.summaries[folder] = intact_summary(folder)
        except GateError as error:
            merged.findings += error.findings
    merged.findings = (
        merged.findings or list(_failures(merged.summaries)) or list(_mixtures(merged.summaries))
    )
    summaries = list(merged.summaries.values())
    merged.findings = merged.findings or list(_gaps(summaries))
    if not merged.findings:
        merged.verdict = passing_verdict(summaries[0], summaries[0]["profile"]["variants"])
        merged.claims = claims(summaries) if merged.verdict == "conformant" else []
        merged.not_claimed = not_claimed(summaries)
    return merged


def intact_summary(folder: Path) -> Summary:
    """The summary of a bundle whose every file, and whose verdict, is what it should be."""
    bundle = Bundle.open(folder)
    _require_listed_files(bundle)
    summary: Summary = bundle.json(SUMMARY)
    if problems := schemas.problems(summary, "summary"):
        raise damaged(folder, f"{SUMMARY} does not fit its schema: {problems[0]}")
    if summary["verdict"] != (justified := verdict_of(summary)):
        raise damaged(
            folder, f"its verdict is `{summary['verdict']}`, but its contents justify `{justified}`"
        )
    statement = statement_of(summary, bundle.hashes)
    if statement and bundle.read(STATEMENT) != canonical(statement):
        raise damaged(folder, f"{STATEMENT} does not agree with the rest of the bundle")
    return summary


def _require_listed_files(bundle: Bundle) -> None:
    paths = (path for path in bundle.folder.rglob("*") if path.is_symlink() or not path.is_dir())
    present = {path.relative_to(bundle.folder).as_posix() for path in paths} - {MANIFEST}
    findings: list[Finding] = []
    for name in sorted(present | bundle.hashes.keys()):
        try:
            if name not in present:  # so no name in a manifest can lead outside its folder
                raise damaged(bundle.folder, f"{name} is missing")
            bundle.read(name)
        except GateError as error:
            findings += error.findings
    if findings:
        raise GateError(findings)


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
        if summary["server"] == "official-images" and not _on_reviewed_images(summary):
            message = "it calls its images official, but they are not those of this gate's reviewed lock"
            yield Code.BUNDLES_MIXED.finding(message, file=str(folder))


def _on_reviewed_images(summary: Summary) -> bool:
    lock, stack = ImageLock.read(), summary["stack"]
    reviewed = {role: image.digest for role, image in lock.images.items()}
    same_upstream = stack["upstream"].items() <= vars(lock.upstream).items()
    return same_upstream and reviewed == {role: image["digest"] for role, image in stack["images"].items()}


def _gaps(summaries: Sequence[Summary]) -> Iterator[Finding]:
    runs = Counter(variant["name"] for summary in summaries for variant in summary["variants"])
    for name in summaries[0]["profile"]["variants"]:
        if not runs[name]:
            yield Code.VARIANT_MISSING.finding(f"no bundle holds the variant {name}")
        elif runs[name] > 1:
            yield Code.BUNDLES_MIXED.finding(f"{runs[name]} bundles hold the variant {name}; give one")
