"""Verify bundles offline: check each one on its own, then merge one profile's runs into one verdict."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gate.evidence.bundle import MANIFEST, RECORDS, STATEMENT, SUMMARY, Bundle, artifact_name, damaged_error
from gate.evidence.claims import list_claims, list_not_claimed
from gate.evidence.formats import Summary
from gate.evidence.matrix import MatrixRow, build_matrix, merge_verdicts
from gate.evidence.policy import list_departures
from gate.evidence.target import get_target
from gate.evidence.verdict import (
    VERDICTS_WITH_CLAIMS,
    compute_verdict,
    find_service_problems,
    list_earned_claims,
)
from gate.findings import Code, Finding, GateError
from gate.host import schemas
from gate.lockfile import is_reviewed
from gate.progress import track
from gate.result import Verdict
from gate.text import canonical, value_sha256
from gate.version import __version__

# What must be the same in every bundle, most important first. Each key completes the sentence
# "the bundles come from different ...".
_MUST_MATCH: dict[str, Callable[[Summary], object]] = {
    "servers: only a run on official images adds to another such run": lambda run: run["server"],
    "wheels": lambda run: f"{run['subject']['name']} ({run['subject']['sha256']})",
    "kinds of subject": lambda run: run["subject"]["kind"],
    "profiles": lambda run: f"{run['profile']['name']} ({run['profile']['sha256']})",
    "lists of variants": lambda run: ", ".join(run["profile"]["variants"]),
}
# What must be the same in the bundles of one release and platform.
_MUST_MATCH_IN_A_ROW: dict[str, Callable[[Summary], object]] = {
    "image locks": lambda run: run["stack"] and run["stack"]["lock_sha256"],
    "CLI locks": lambda run: run["cli"].get("lock_sha256"),
}


@dataclass
class Verification:
    """Holds the outcome of verifying a set of bundles together."""

    summaries: dict[Path, Summary] = field(default_factory=dict)  # only for the intact bundles
    rows: list[MatrixRow] = field(default_factory=list)  # only if the bundles are intact and belong together
    findings: list[Finding] = field(default_factory=list)
    verdict: Verdict = "failed"
    claims: list[str] = field(default_factory=list)
    not_claimed: list[str] = field(default_factory=list)


def verify(folders: Sequence[Path], required: str | None = None) -> Verification:
    """Check that each bundle is intact, and merge their runs into one verdict.

    The result also says what the runs do and do not prove. The verdict is `failed`, with findings, unless all
    runs passed, had the same inputs and cover each variant of the profile once for each release and platform.
    `required` is the value of `--require`, which the merged runs must meet too.
    """
    outcome = Verification()
    for folder in track(folders, "bundle"):
        try:
            outcome.summaries[folder] = read_verified_summary(folder)
        except GateError as error:
            outcome.findings += error.findings
    if outcome.findings:
        return outcome
    passed = {folder: run for folder, run in outcome.summaries.items() if run["verdict"] != "failed"}
    mismatches = list(_find_incompatible_bundles(passed))  # a failed run may not have learnt its inputs
    outcome.findings = [*_find_failed_runs(outcome.summaries), *mismatches]
    if mismatches:
        return outcome
    summaries = list(outcome.summaries.values())
    outcome.rows = build_matrix(summaries)
    outcome.findings = outcome.findings or list(_find_missing_or_repeated_variants(outcome.rows))
    if outcome.findings:
        return outcome
    verdict = merge_verdicts(outcome.rows)
    outcome.findings = list(_check_requirement(required, verdict, summaries))
    outcome.not_claimed = list_not_claimed(summaries)
    if not outcome.findings:
        outcome.verdict = verdict
        outcome.claims = list_claims(summaries) if verdict in VERDICTS_WITH_CLAIMS else []
    return outcome


# Checks of one bundle


def read_verified_summary(folder: Path) -> Summary:
    """Return a bundle's summary, after checking every file's hash and that the files agree."""
    bundle = Bundle.open(folder)
    _check_file_hashes(bundle)
    if problems := schemas.find_problems(bundle.json(SUMMARY), "summary"):
        raise damaged_error(folder, f"{SUMMARY} does not fit its schema: {problems[0]}")
    summary = bundle.summary()
    _refuse_outdated_pass(folder, summary)
    _check_lock(bundle, summary)
    _check_verdict(bundle, summary)
    _check_claims(bundle, summary)
    _check_statement(bundle)
    _check_records(bundle, summary)
    _check_artifacts(bundle, summary)
    return summary


def _check_file_hashes(bundle: Bundle) -> None:
    """Raise an error that names every file which is missing, edited or not listed in the manifest."""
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


def _refuse_outdated_pass(folder: Path, summary: Summary) -> None:
    """Raise if a bundle's run passed although a container ended in a wrong state or nothing was read back.

    Earlier releases of the gate wrote such passes, so the bundle is reported as failed and not as damaged.
    """
    if summary["verdict"] in ("failed", "generated"):
        return
    for variant in summary["variants"]:
        service_problems = list(find_service_problems(variant["stack"])) if variant["stack"] else []
        if service_problems:
            problem = f"at the end of the variant {variant['name']} {'; '.join(service_problems)}"
        elif not variant["aspects"] and not variant["points"]:
            problem = f"nothing of the variant {variant['name']} was read back"
        else:
            continue
        message = f"its verdict is `{summary['verdict']}`, but {problem}; run the gate again"
        raise Code.BUNDLE_FAILED.error(
            message, file=str(folder), cure="Run the gate again, and give the bundle as it was written."
        )


def _check_lock(bundle: Bundle, summary: Summary) -> None:
    """Raise an error unless the lock in the summary has the recorded hash, release and images."""
    stack = summary["stack"]
    if stack is None or stack["lock"] is None:
        return
    lock = stack["lock"]
    agrees = (
        value_sha256(lock) == stack["lock_sha256"]
        and stack["upstream"].items() <= lock["upstream"].items()
        and all(image.items() <= stack["images"][role].items() for role, image in lock["images"].items())
    )
    if not agrees:
        raise damaged_error(bundle.folder, "its lock is not the one that the rest of its summary describes")


def _check_verdict(bundle: Bundle, summary: Summary) -> None:
    """Raise an error unless the stored verdict is the one that the summary's contents justify."""
    justified = compute_verdict(summary)
    if summary["verdict"] != justified:
        problem = f"its verdict is `{summary['verdict']}`, but its contents justify `{justified}`"
        raise damaged_error(bundle.folder, problem)


def _check_claims(bundle: Bundle, summary: Summary) -> None:
    """Raise unless the summary's `claims` and `departures` are the sentences that the gate computes from it.

    A bundle that another version of the gate wrote is not checked.
    """
    if bundle.version == 1 or summary["gate_version"] != __version__:
        return  # another release may word them differently, and `verify` prints only its own wording
    justified = list_earned_claims(summary, summary["verdict"])
    if summary["claims"] != justified or summary["departures"] != list_departures([summary]):
        raise damaged_error(bundle.folder, "its claims are not those that its subject and its policy justify")


def _check_statement(bundle: Bundle) -> None:
    """Raise an error unless statement.json matches the summary and the hashes of the other files."""
    summary = bundle.json(SUMMARY)  # as stored, because the statement is of the same format
    other_hashes = {name: digest for name, digest in bundle.hashes.items() if name != STATEMENT}
    if summary["subject"]["sha256"] is None:
        agrees = STATEMENT not in bundle.hashes
    else:
        agrees = bundle.read(STATEMENT) == canonical(bundle.format.build_statement(summary, other_hashes))
    if not agrees:
        raise damaged_error(bundle.folder, f"{STATEMENT} does not agree with the rest of the bundle")


def _check_records(bundle: Bundle, summary: Summary) -> None:
    """Raise an error unless records.jsonl and the summary list the same steps with the same statuses."""
    with bundle.as_written(RECORDS):
        records = [json.loads(line) for line in bundle.read(RECORDS).splitlines()]
        step_records = [record for record in records if record["kind"] == "step"]
        recorded = [(step["variant"], step["name"], step["status"]) for step in step_records]
    if recorded != [(step["variant"], step["name"], step["status"]) for step in summary["steps"]]:
        raise damaged_error(bundle.folder, f"{RECORDS} and {SUMMARY} do not list the same steps")


def _check_artifacts(bundle: Bundle, summary: Summary) -> None:
    """Raise if a variant's metadata file in the bundle does not have the hash that the summary records.

    A missing file is an error only if the run passed and its format keeps such files.
    """
    required = summary["verdict"] != "failed" and summary["command"] in bundle.format.commands_with_artifacts
    for variant in summary["variants"]:
        name = artifact_name(variant["name"])
        if (required or name in bundle.hashes) and bundle.hashes.get(name) != variant["artifact_sha256"]:
            raise damaged_error(bundle.folder, f"{name} is missing, or is not the file that was gated")


# Checks of the bundles together


def _find_failed_runs(summaries: Mapping[Path, Summary]) -> Iterator[Finding]:
    """Yield a finding for each bundle whose run failed, naming the codes of its errors."""
    for folder, summary in summaries.items():
        if summary["verdict"] == "failed":
            codes = [finding["code"] for finding in summary["findings"] if finding["severity"] == "error"]
            distinct_codes = dict.fromkeys(codes)
            yield Code.BUNDLE_FAILED.finding(
                f"its run failed with {', '.join(distinct_codes)}", file=str(folder)
            )


def _find_incompatible_bundles(summaries: Mapping[Path, Summary]) -> Iterator[Finding]:
    """Yield a finding for each thing that the runs must share but do not, such as the wheel or the profile.

    Also yield one for each run that calls its lock reviewed although it is not this gate's.
    """
    yield from _find_differences(summaries, _MUST_MATCH)
    targets = {folder: get_target(summary["stack"]) for folder, summary in summaries.items()}
    for target in dict.fromkeys(targets.values()):
        row = {folder: summary for folder, summary in summaries.items() if targets[folder] == target}
        yield from _find_differences(row, _MUST_MATCH_IN_A_ROW)
    for folder, summary in summaries.items():
        stack = summary["stack"]
        if stack and stack["reviewed"] and not is_reviewed(stack["upstream"], stack["images"]):
            message = (
                "it calls its images official, but they are not those of this gate's reviewed lock;"
                f" if the lock has moved since, verify it with gms-gate {summary['gate_version']}"
            )
            yield Code.BUNDLES_MIXED.finding(
                message,
                file=str(folder),
                cure="Verify the bundle with the version of the gate that wrote it.",
            )


def _find_differences(
    summaries: Mapping[Path, Summary], must_match: Mapping[str, Callable[[Summary], object]]
) -> Iterator[Finding]:
    """Yield a finding for each of these values that differs between the runs, with every run's value."""
    for what, read_value in must_match.items():
        if len({read_value(summary) for summary in summaries.values()}) > 1:
            listing = "\n".join(f"{folder}: {read_value(summary)}" for folder, summary in summaries.items())
            yield Code.BUNDLES_MIXED.finding(f"the bundles come from different {what}", output=listing)


def _find_missing_or_repeated_variants(rows: Sequence[MatrixRow]) -> Iterator[Finding]:
    """Yield a finding for each variant that is not in exactly one bundle of a release and platform."""
    for row in rows:
        where = f" for {row.target}" if len(rows) > 1 else ""
        for name, cell in row.cells.items():
            if cell == "missing":
                yield Code.VARIANT_MISSING.finding(f"no bundle holds the variant {name}{where}")
            elif cell == "repeated":
                yield Code.BUNDLES_MIXED.finding(
                    f"several bundles hold the variant {name}{where}; give one",
                    cure="Give one bundle for each variant.",
                )


def _check_requirement(
    required: str | None, verdict: Verdict, summaries: Sequence[Summary]
) -> Iterator[Finding]:
    """Yield a finding for each way in which the verified runs fall short of `required`, from `--require`.

    `compatible` needs that verdict or `conformant`. `conformant` needs that verdict, so a matrix with any
    other release does not meet it. `specification` also needs the built-in `streamt` profile, run unaltered
    on a wheel.
    """
    if required == "compatible" and verdict not in VERDICTS_WITH_CLAIMS:
        yield Code.BUNDLE_FAILED.finding(
            f"the merged verdict is `{verdict}`, and `compatible` is required",
            cure="Gate on DataHub's official images with `gms-gate run`, or require less.",
        )
    not_conformant = f"the merged verdict is `{verdict}`, and `conformant` is required"
    if required == "conformant" and verdict != "conformant":
        yield Code.BUNDLE_FAILED.finding(
            not_conformant, cure="Gate every variant on the reviewed images with `gms-gate run`."
        )
    if required == "specification":
        if verdict != "conformant":
            yield Code.REQUIREMENT_UNMET.finding(not_conformant)
        for reason in list_departures(summaries):
            yield Code.REQUIREMENT_UNMET.finding(reason)
