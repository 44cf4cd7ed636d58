"""`gms-gate init`: runs a producer and writes its profile, or with `--update` refreshes an existing one."""

import argparse
import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from gate.checks.lint.analyser import FileAnalyser
from gate.checks.lint.baseline import open_baseline
from gate.checks.lint.baseline_use import BaselineUse
from gate.checks.lint.settings import ProjectSettings, read_project_settings
from gate.checks.lint.stored_files import PRELOAD, read_stored_files
from gate.cli.flags import nonempty_path
from gate.evidence.report.console import say, show_findings
from gate.evidence.report.status_line import show_progress
from gate.finding_policy import SeverityPolicy
from gate.findings import Code, Exit, Finding, GateError, exit_status, waivable_code
from gate.generation.determinism import check_determinism, compare_generations, only_in_second
from gate.generation.draft import draft_profile
from gate.generation.editing import diff_by_table, edit_profile_text
from gate.generation.refresh import refresh_expectations
from gate.generation.source import ProducerSource
from gate.generation.trial import TwoRuns, run_trial
from gate.host.files import parse_toml, replace_file
from gate.host.redaction import Redactor
from gate.model.sdk.schema import load_schema
from gate.profile import Profile, with_dummy_tokens
from gate.server import TOKEN_VARIABLE
from gate.step import MAX_FINDINGS_PER_STEP, pick_findings_to_show, redact_and_shorten
from gate.text import compact, decode, plural
from gate.volatile import Volatile

_ARGUMENTS_OF_UPDATE = {"command", "update", "wheel", "profile", "isolated"}
_DIFF_STYLES = {"+": "green", "-": "red"}


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `init`."""
    add = parser.add_argument

    def add_repeatable(flag: str, metavar: str, text: str, **options: Any) -> None:
        add(flag, action="append", default=[], metavar=metavar, help=text, **options)

    add(
        "--profile",
        type=nonempty_path,
        default=Path("gms-gate.toml"),
        metavar="PATH",
        help="the file to write; by default %(default)s",
    )
    add("--update", action="store_true", help="rewrite the expectations of the profile, and show the change")
    add("--name", help="the profile's name; by default the producer's")
    add_origin = parser.add_mutually_exclusive_group().add_argument
    add_origin(
        "--wheel", type=nonempty_path, metavar="PATH", help="the producer's wheel, or a folder with one"
    )
    add_origin("--requirement", help="or a requirement to install")
    add_origin(
        "--project",
        type=nonempty_path,
        metavar="DIR",
        help="or a project to build; with none, give a command",
    )
    add("--python", metavar="VERSION", help="the Python version of its environment; by default 3.10")
    add_environment = parser.add_mutually_exclusive_group().add_argument
    add_environment(
        "--lockfile",
        type=nonempty_path,
        metavar="PATH",
        help="install the versions of this uv.lock, poetry.lock, or requirements or constraints file",
    )
    add_environment(
        "--venv", type=nonempty_path, metavar="DIR", help="or run the command in this virtual environment"
    )
    add("--executable", metavar="NAME", help="the program to run; by default the package's console script")
    add_repeatable("--input", "PATH", "a file or folder that it reads", type=nonempty_path)
    add_repeatable("--set", "NAME=VALUE", "an environment variable to give it", type=_parse_variable)
    add_repeatable("--extra", "NAME", "an extra of the package to install")
    add_repeatable("--with", "REQUIREMENT", "install this too")
    add_repeatable("--preload", "FILE", "metadata that must be stored first", type=nonempty_path)
    add(
        "--network",
        choices=["forbidden", "blocked", "loopback", "allowed"],
        help="the producer's access to the network; by default blocked, and loopback for its own fakes",
    )
    add("--counts-only", action="store_true", help="expect counts, and list no entities")
    add("--isolated", action="store_true", help="ignore pyproject.toml")
    meaning = "its arguments, after `--`; {output} is the file to write, or {gms} the server to push to"
    add("arguments", nargs="*", metavar="ARGUMENT", help=meaning)


def execute(args: argparse.Namespace) -> int:
    """Write a new profile, or update the expectations of an existing one."""
    project = ProjectSettings() if args.isolated else read_project_settings()
    with show_progress("trying the producer out"):
        return _update_profile(args, project) if args.update else _create_profile(args, project)


def _create_profile(args: argparse.Namespace, project: ProjectSettings) -> int:
    """Try out the producer that the flags describe, and write a profile that expects what it emitted."""
    if args.profile.exists():
        raise Code.USAGE.error(f"{args.profile} exists, and is never overwritten; `--update` refreshes it")
    if not args.profile.parent.is_dir():
        raise Code.USAGE.error(f"{args.profile} is in no folder that exists")
    if args.name is not None and not re.fullmatch("[a-z0-9][a-z0-9-]{0,62}", args.name):
        raise Code.USAGE.error(
            f"--name takes lower-case letters, digits and hyphens, such as {_slugify(args.name)}"
        )
    document = _document_from_flags(args)
    profile = Profile.from_document(document, args.profile)
    if not any(profile.mentions(profile.variants["default"], place) for place in ("{output}", "{gms}")):
        raise Code.USAGE.error(
            "say where the producer writes: put {output} or {gms} in an argument or in a --set value,"
            " such as --set 'DATAHUB_GMS_URL={gms}'"
        )
    source = ProducerSource.from_profile(profile, [args.wheel] if args.wheel else [])
    trial = run_trial(source, _with_checked_preloads(profile, project, project.policy), say)
    runs = trial.variants["default"]

    producer = document["producer"]
    differences = compare_generations(runs.first, runs.second, Volatile([]))
    volatile = sorted({volatile_path for volatile_path, _ in differences if volatile_path})
    if volatile:
        producer["volatile"] = volatile
    if "command" in producer:
        del producer["allow_sdk"]  # it applies only to a package
    else:
        producer["allow_sdk"] = trial.has_sdk
    document["name"] = args.name or _slugify(trial.subject.distribution or Path(trial.subject.name).stem)
    with args.profile.open("x", encoding="utf-8", errors="backslashreplace") as file:
        file.write(draft_profile(document, runs, entities=not args.counts_only))

    status = _report_findings(
        project.policy.apply(_findings_of_runs(runs, volatile, _use_baseline(profile, project))), Redactor()
    )
    say(f"note: the gate gives the producer a dummy {TOKEN_VARIABLE}, and never stores or passes on yours")
    if trial.network_advice:
        say(f"note: {trial.network_advice}")
    say(f"wrote {args.profile} from {plural(runs.first.analysis.records, 'proposal')}. Review it, then run:")
    wheel = ["--wheel", str(args.wheel)] if args.wheel else []
    say("  ", shlex.join(["gms-gate", "rehearse", *wheel, "--profile", str(args.profile)]))
    return status


def _update_profile(args: argparse.Namespace, project: ProjectSettings) -> int:
    """Run the producer as its profile says and, unless it has errors, rewrite the profile's expectations."""
    if any(value for name, value in vars(args).items() if name not in _ARGUMENTS_OF_UPDATE):
        raise Code.USAGE.error(
            "--update runs the producer as the profile says: give only --profile and --wheel"
        )
    profile = Profile.read(args.profile)
    stored = args.profile.read_bytes()
    source = ProducerSource.from_profile(profile, [args.wheel] if args.wheel else [])
    if source.subject.kind == "sample":
        raise Code.USAGE.error("the profile names no requirement, project or command, so give --wheel")
    redactor = Redactor(profile.producer.sentinels)
    policy = project.policy.extend(map(waivable_code, profile.checks.allow), profile.checks.strict)
    try:
        variants = run_trial(source, _with_checked_preloads(profile, project, policy), say).variants
    except GateError as error:
        raise GateError(redact_and_shorten(finding, redactor) for finding in error.findings) from None

    findings = []
    for runs in variants.values():
        findings += _findings_of_runs(runs, profile.producer.volatile, _use_baseline(profile, project))
    if status := _report_findings(policy.apply(findings), redactor):
        say(f"{args.profile} is unchanged: fix the producer first")
        return status
    old = parse_toml(stored)
    new = refresh_expectations(old, variants)
    if compact(new) == compact(old):
        say(f"{args.profile} is up to date")
        return Exit.PASSED
    before = decode(stored).replace("\r\n", "\n")
    after = edit_profile_text(before, old, new)
    line_end = "\r\n" if b"\r\n" in stored else "\n"  # or every line of a CRLF file would show as changed
    replace_file(args.profile, after.replace("\n", line_end).encode())
    for line in diff_by_table(before, after):
        say((redactor(line), _DIFF_STYLES.get(line[:1], "")))
    say(f"updated {args.profile}. Review the change: it says what the producer does now, right or wrong.")
    return Exit.PASSED


def _with_checked_preloads(profile: Profile, project: ProjectSettings, policy: SeverityPolicy) -> Profile:
    """Check the preload files, and return a copy of the profile whose `preload` lists them all.

    Those are the project's, unless the profile is `exact`, followed by the profile's own. Raise GateError
    if one of them has an error under `policy`.
    """
    own = [profile.folder / name for name in profile.checks.preload]
    preloads = read_stored_files(own if profile.exact else [*project.preload, *own], PRELOAD)
    baseline = _use_baseline(profile, project)
    for result in FileAnalyser(load_schema(), MAX_FINDINGS_PER_STEP).preload(preloads):
        findings = list(policy.for_file(result.source.path).apply(baseline.remove_accepted(result.findings)))
        if exit_status(findings):
            raise GateError(pick_findings_to_show(findings))
    return replace(profile, checks=replace(profile.checks, preload=list(preloads.files)))


def _use_baseline(profile: Profile, project: ProjectSettings) -> BaselineUse:
    """Return the project's baseline for a trial of this profile. Under an exact one it accepts nothing."""
    baseline = None if profile.exact else open_baseline(None, project.baseline)
    return BaselineUse(baseline, project.policy, unnamed=[f"{name}.json" for name in profile.variants])


def _findings_of_runs(runs: TwoRuns, volatile: list[str], baseline: BaselineUse) -> list[Finding]:
    """Return the findings about a producer's two outputs, plus one for each difference between the two.

    The fields that are listed in `volatile` may differ.
    """
    of_pushes = baseline.remove_accepted(runs.push_findings)
    if runs.is_recording:
        baseline.note_recording()
    first = baseline.remove_accepted(runs.first.analysis.findings)
    second_only = only_in_second(first, baseline.remove_accepted(runs.second.analysis.findings))
    return [*of_pushes, *first, *second_only, *check_determinism(runs.first, runs.second, Volatile(volatile))]


def _report_findings(findings: Iterable[Finding], redactor: Redactor) -> Exit:
    """Print the findings, redacted and limited in number, and return the exit status that they call for."""
    kept = [redact_and_shorten(finding, redactor) for finding in pick_findings_to_show(list(findings))]
    show_findings(kept)
    return exit_status(kept)


def _parse_variable(text: str) -> tuple[str, str]:
    """Parse a `--set NAME=VALUE` argument into its name and value."""
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write it as NAME=VALUE")
    return name, value


def _slugify(name: str) -> str:
    """Turn any name into a valid profile name: at most 63 lower-case letters, digits and hyphens."""
    return re.sub("[^a-z0-9]+", "-", name.lower()).strip("-")[:63] or "producer"


def _document_from_flags(args: argparse.Namespace) -> dict[str, Any]:
    """Build a profile as a dict from the flags of `init`: how to run the producer, but no expectations yet.

    Paths are made relative to the profile's folder.
    """

    def relative(entry: Path) -> str:
        return os.path.relpath(entry, args.profile.parent)

    is_packaged = args.wheel or args.requirement or args.project
    if not is_packaged and (args.executable or not args.arguments):
        raise Code.USAGE.error("give --wheel, --requirement or --project, or else a whole command after `--`")
    producer = {
        "requirement": args.requirement,
        "project": args.project and relative(args.project),
        "python": args.python,
        "lockfile": args.lockfile and relative(args.lockfile),
        "venv": args.venv and (str(args.venv) if args.venv.is_absolute() else relative(args.venv)),
        "executable": args.executable,
        "arguments" if is_packaged else "command": args.arguments,
        "inputs": list(map(relative, args.input)),
        "environment": with_dummy_tokens(dict(args.set)),
        "extras": args.extra,
        "requirements": vars(args)["with"],
        "network": args.network or "blocked",
        "allow_sdk": True,  # until the trial has shown whether the producer has the SDK
    }
    return {
        "schema_version": 1,
        "name": args.name or "draft",
        "producer": {key: value for key, value in producer.items() if value},
        "checks": {"preload": list(map(relative, args.preload))},
    }
