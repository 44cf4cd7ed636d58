"""Holds one bundle to itself: each file to the manifest, and the verdict to what the files record."""

import json
from pathlib import Path

from gate.evidence.bundle import (
    MANIFEST,
    RECORDS,
    STATEMENT,
    SUMMARY,
    Bundle,
    Summary,
    artifact_name,
    damaged,
)
from gate.evidence.claims import claims
from gate.evidence.policy import departures
from gate.evidence.services import unsound_services
from gate.evidence.verdict import verdict_of
from gate.findings import Code, Finding, GateError
from gate.host import schemas
from gate.text import canonical
from gate.version import __version__


def intact_summary(folder: Path) -> Summary:
    """The summary of a bundle whose every file, and whose verdict, is what it should be."""
    bundle = Bundle.open(folder)
    _require_listed_files(bundle)
    if problems := schemas.problems(bundle.json(SUMMARY), "summary"):
        raise damaged(folder, f"{SUMMARY} does not fit its schema: {problems[0]}")
    summary = bundle.summary()
    _refuse_hollow_pass(folder, summary)
    for disagreement in (_of_verdict, _of_claims, _of_statement, _of_records, _of_artifacts):
        if problem := disagreement(bundle, summary):
            raise damaged(folder, problem)
    return summary


def _require_listed_files(bundle: Bundle) -> None:
    paths = (path for path in bundle.folder.rglob("*") if path.is_symlink() or not path.is_dir())
    present = {path.relative_to(bundle.folder).as_posix() for path in paths} - {MANIFEST}
    findings: list[Finding] = []
    for name in sorted(present | bundle.hashes.keys()):
        try:
            bundle.read(name)
        except GateError as error:
            findings += error.findings
    if findings:
        raise GateError(findings)


def _refuse_hollow_pass(folder: Path, summary: Summary) -> None:
    """Earlier releases wrote such passes themselves, so the bundle is not called damaged."""
    if summary["verdict"] in ("failed", "generated"):
        return
    for variant in summary["variants"]:
        if variant["stack"] and (faults := "; ".join(unsound_services(variant["stack"]))):
            flaw = f"at the end of the variant {variant['name']} {faults}"
        elif not variant["aspects"] and not variant["points"]:
            flaw = f"nothing of the variant {variant['name']} was read back"
        else:
            continue
        message = f"its verdict is `{summary['verdict']}`, but {flaw}; run the gate again"
        raise Code.BUNDLE_FAILED.error(message, file=str(folder))


def _of_verdict(bundle: Bundle, summary: Summary) -> str | None:
    if summary["verdict"] != (justified := verdict_of(summary)):
        return f"its verdict is `{summary['verdict']}`, but its contents justify `{justified}`"
    return None


def _of_claims(bundle: Bundle, summary: Summary) -> str | None:
    if bundle.version == 1 or summary["gate_version"] != __version__:
        return None  # another release words them in its own way; `verify` prints only its own
    justified = claims([summary]) if summary["verdict"] == "conformant" else []
    if (summary["claims"], summary["departures"]) != (justified, departures([summary])):
        return "its claims are not those that its subject and its policy justify"
    return None


def _of_statement(bundle: Bundle, summary: Summary) -> str | None:
    others = {name: digest for name, digest in bundle.hashes.items() if name != STATEMENT}
    if summary["subject"]["sha256"] is None:
        agrees = STATEMENT not in bundle.hashes
    else:
        agrees = bundle.read(STATEMENT) == canonical(bundle.codec.statement(summary, others))
    return None if agrees else f"{STATEMENT} does not agree with the rest of the bundle"


def _of_records(bundle: Bundle, summary: Summary) -> str | None:
    with bundle.as_written(RECORDS):
        records = [json.loads(line) for line in bundle.read(RECORDS).splitlines()]
        steps = [
            (each["variant"], each["name"], each["status"]) for each in records if each["kind"] == "step"
        ]
    if steps != [(step["variant"], step["name"], step["status"]) for step in summary["steps"]]:
        return f"{RECORDS} and {SUMMARY} do not list the same steps"
    return None


def _of_artifacts(bundle: Bundle, summary: Summary) -> str | None:
    required = summary["verdict"] != "failed" and bundle.codec.keeps_artifacts(summary)
    for variant in summary["variants"]:
        name = artifact_name(variant["name"])
        if (required or name in bundle.hashes) and bundle.hashes.get(name) != variant["artifact_sha256"]:
            return f"{name} is missing, or is not the file that was gated"
    return None
