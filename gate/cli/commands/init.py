"""`gms-gate init`."""

import argparse
import codecs
import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from gate.checks.lint.descriptions import PRELOAD, describe
from gate.checks.lint.ingestion import FileAnalyser
from gate.checks.lint.settings import Settings, configured
from gate.cli.flags import path
from gate.evidence.report.console import say, show_findings
from gate.findings import Code, Finding, GateError, exit_status, waivable_code
from gate.generation.determinism import check_determinism, compare_generations
from gate.generation.draft import draft_profile
from gate.generation.editing import diff_by_table, edit_profile_text
from gate.generation.refresh import refresh_expectations
from gate.generation.source import ProducerSource
from gate.generation.trial import TwoRuns, run_trial
from gate.host.files import parse_toml, replace_file
from gate.host.redaction import Redactor
from gate.model.sdk.schema import load_schema
from gate.profile import Profile, Volatile
from gate.step import MAX_FINDINGS_PER_STEP, pick_findings_to_show, redact_and_shorten
from gate.text import compact, decode, plural

_FOR_UPDATE = {"command", "update", "wheel", "profile", "isolated"}
_DIFF_STYLES = {"+": "green", "-": "red"}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument

    def add_many(flag: str, metavar: str, text: str, **options: Any) -> None:
        add(flag, action="append", default=[], metavar=metavar, help=text, **options)

    add("--profile", type=path, default=Path("gms-gate.toml"), metavar="PATH", help="default: %(default)s")
    add("--update", action="store_true", help="rewrite the expectations of the profile, and show the change")
    add("--name", help="the profile's name; by default the producer's")
    origin = parser.add_mutually_exclusive_group().add_argument
    origin("--wheel", type=path, metavar="PATH", help="the producer's wheel, or a folder with one")
    origin("--requirement", help="or a requirement to install")
    origin("--project", type=path, metavar="DIR", help="or a project to build; with none, give a command")
    add("--python", metavar="VERSION", help="the version of its environment; by default 3.10")
    add("--executable", metavar="NAME", help="the program to run; by default the package's console script")
    add_many("--input", "PATH", "a file or folder that it reads", type=path)
    add_many("--set", "NAME=VALUE", "a variable to give it", type=_variable)
    add_many("--extra", "NAME", "an extra of the package to install")
    add_many("--with", "REQUIREMENT", "install this too")
    add_many("--preload", "FILE", "metadata that must be stored first", type=path)
    add("--network", choices=["forbidden", "blocked", "allowed"], help="default: blocked")
    add("--counts-only", action="store_true", help="expect counts, and list no entities")
    add("--isolated", action="store_true", help="ignore pyproject.toml")
    meaning = "its arguments, after `--`; {output} is the file to write, or {gms} the server to push to"
    add("arguments", nargs="*", metavar="ARGUMENT", help=meaning)


def execute(args: argparse.Namespace) -> int:
    project = Settings() if args.isolated else configured()
    return _update(args, project) if args.update else _draft(args, project)


def _draft(args: argparse.Namespace, project: Settings) -> int:
    if args.profile.exists():
        raise Code.USAGE.error(f"{args.profile} exists, and is never overwritten; `--update` refreshes it")
    if not args.profile.parent.is_dir():
        raise Code.USAGE.error(f"{args.profile} is in no folder that exists")
    if args.name is not None and not re.fullmatch("[a-z0-9][a-z0-9-]{0,62}", args.name):
        raise Code.USAGE.error(
            f"--name takes lower-case letters, digits and hyphens, such as {_slug(args.name)}"
        )
    document = _stated(args)
    profile = Profile.from_document(document, args.profile)
    if not any(profile.mentions(profile.variants["default"], place) for place in ("{output}", "{gms}")):
        raise Code.USAGE.error(
            "say where the producer writes: put {output} or {gms} in an argument or in a --set value,"
            " such as --set 'DATAHUB_GMS_URL={gms}'"
        )
    trial = run_trial(
        ProducerSource.from_profile(profile, [args.wheel] if args.wheel else []),
        _with_preloads(profile, project),
        say,
    )
    runs, producer = trial.variants["default"], document["producer"]

    volatile = sorted(
        {excuse for excuse, _ in compare_generations(runs.first, runs.second, Volatile([])) if excuse}
    )
    producer |= {"volatile": volatile} if volatile else {}
    if "command" in producer:
        del producer["allow_sdk"]  # it bears only on a package
    else:
        producer["allow_sdk"] = trial.has_sdk
    document["name"] = args.name or _slug(trial.subject.distribution or Path(trial.subject.name).stem)
    with args.profile.open("x", encoding="utf-8", errors="backslashreplace") as file:
        file.write(draft_profile(document, runs, entities=not args.counts_only))

    findings = _shown(project.policy.apply(_findings(runs, volatile)), Redactor())
    say(f"wrote {args.profile} from {plural(runs.first.analysis.records, 'proposal')}. Review it, then run:")
    wheel = ["--wheel", str(args.wheel)] if args.wheel else []
    say("  ", shlex.join(["gms-gate", "rehearse", *wheel, "--profile", str(args.profile)]))
    return exit_status(findings)


def _update(args: argparse.Namespace, project: Settings) -> int:
    if any(value for name, value in vars(args).items() if name not in _FOR_UPDATE):
        raise Code.USAGE.error(
            "--update runs the producer as the profile says: give only --profile and --wheel"
        )
    profile, stored = Profile.read(args.profile), args.profile.read_bytes()
    source = ProducerSource.from_profile(profile, [args.wheel] if args.wheel else [])
    if source.subject.kind == "sample":
        raise Code.USAGE.error("the profile names no requirement, project or command, so give --wheel")
    redactor = Redactor(profile.producer.sentinels)
    try:
        variants = run_trial(source, _with_preloads(profile, project), say).variants
    except GateError as error:
        raise GateError(redact_and_shorten(finding, redactor) for finding in error.findings) from None

    found = (each for runs in variants.values() for each in _findings(runs, profile.producer.volatile))
    policy = project.policy.extend(map(waivable_code, profile.checks.allow), profile.checks.strict)
    if status := exit_status(_shown(policy.apply(found), redactor)):
        say(f"{args.profile} is unchanged: mend the producer first")
        return status
    old = parse_toml(stored)
    if compact(new := refresh_expectations(old, variants)) == compact(old):
        say(f"{args.profile} is up to date")
        return 0
    before = decode(stored).replace("\r\n", "\n")
    after = edit_profile_text(before, old, new)
    replace_file(args.profile, _saved_like(stored, after))
    for line in diff_by_table(before, after):
        say((redactor(line), _DIFF_STYLES.get(line[:1], "")))
    say(f"updated {args.profile}. Review the change: it says what the producer does now, right or wrong.")
    return 0


def _with_preloads(profile: Profile, project: Settings) -> Profile:
    """The profile with every file that a run would store first. It is an error if a run would refuse one."""
    own = [profile.folder / name for name in profile.checks.preload]
    preloads = describe(own if profile.exact else [*project.preload, *own], PRELOAD)
    for found in FileAnalyser(load_schema(), MAX_FINDINGS_PER_STEP).preload(preloads):
        policy = project.policy.extend(map(waivable_code, profile.checks.allow), profile.checks.strict)
        findings = list(policy.for_file(found.source.path).apply(found.findings))
        if exit_status(findings):
            raise GateError(pick_findings_to_show(findings))
    return replace(profile, checks=replace(profile.checks, preload=list(preloads.files)))


def _findings(runs: TwoRuns, volatile: list[str]) -> list[Finding]:
    return [*runs.findings, *check_determinism(runs.first, runs.second, Volatile(volatile))]


def _shown(findings: Iterable[Finding], redactor: Redactor) -> list[Finding]:
    kept = [redact_and_shorten(finding, redactor) for finding in pick_findings_to_show(list(findings))]
    show_findings(kept)
    return kept


def _saved_like(original: bytes, text: str) -> bytes:
    """With the original's line ends and byte order mark."""
    ending = re.search(rb"\r\n?|\n|$", original)
    mark = codecs.BOM_UTF8 if original.startswith(codecs.BOM_UTF8) else b""
    return mark + text.encode().replace(b"\n", (ending and ending[0]) or b"\n")


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write it as NAME=VALUE")
    return name, value


def _slug(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower()).strip("-")[:63] or "producer"


def _stated(args: argparse.Namespace) -> dict[str, Any]:
    """The part of the profile that the flags state."""

    def relative(entry: Path) -> str:
        return os.path.relpath(entry, args.profile.parent)

    is_packaged = args.wheel or args.requirement or args.project
    if not is_packaged and (args.executable or not args.arguments):
        raise Code.USAGE.error("give --wheel, --requirement or --project, or else a whole command after `--`")
    producer = {
        "requirement": args.requirement,
        "project": args.project and relative(args.project),
        "python": args.python,
        "executable": args.executable,
        "arguments" if is_packaged else "command": args.arguments,
        "inputs": list(map(relative, args.input)),
        "environment": dict(args.set),
        "extras": args.extra,
        "requirements": vars(args)["with"],
        "network": args.network or "blocked",
        "allow_sdk": True,  # until the trial has shown whether it must be
    }
    return {
        "schema_version": 1,
        "name": args.name or "draft",
        "producer": {key: value for key, value in producer.items() if value},
        "checks": {"preload": list(map(relative, args.preload))},
    }
