"""`gms-gate check`: the offline checks on ready files. No server is involved, and the SDK does not run."""

import argparse
from dataclasses import replace
from pathlib import Path

from gate.checks.lint.linting import lint
from gate.checks.lint.misplaced import DEFAULT_PROFILE
from gate.checks.lint.report import FINDINGS_LIMIT, CheckReport
from gate.checks.lint.settings import Settings, configured
from gate.cli.check_output import add_format_flags, write
from gate.cli.flags import Once, add_check_flags, add_upgrade_flags, path
from gate.evidence.report.console import MAX_SHOWN_PER_CODE
from gate.findings import Code
from gate.model.sdk.schema import RELEASES


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="*",
        type=path,
        metavar="PATH",
        help="a file, folder or glob, or `-` for standard input; by default the project's `paths`",
    )
    add_check_flags(parser)
    add("--together", action="store_true", help="check the files as one ingestion, in their order")
    add(
        "--datahub",
        action=Once,
        metavar="VERSION",
        help=f"use this release's schema: {', '.join(RELEASES)}; the other rules stay those of the first",
    )
    add_upgrade_flags(parser, "a file, a folder or an evidence bundle")
    add("--variant", action=Once, metavar="NAME", help="which variant of a `--previous` bundle to take")
    add("--baseline", action=Once, type=path, metavar="FILE", help="report only findings that are not in it")
    add("--update-baseline", action="store_true", help="accept today's findings into the baseline")
    add_format_flags(parser)
    add("--sarif", action=Once, type=path, metavar="FILE", help="also write the findings there, as SARIF")
    add("--isolated", action="store_true", help="ignore pyproject.toml")


def execute(args: argparse.Namespace) -> int:
    lists_all = args.sarif or args.format not in (None, "full")
    report = lint(_settings(args), FINDINGS_LIMIT if lists_all else MAX_SHOWN_PER_CODE)
    if not args.isolated and (keys := _checks_of_the_profile()):
        report.notes.append(
            f"`check` takes nothing from {DEFAULT_PROFILE}, whose [checks] set {keys} for runs."
        )
    write(report, args.format)
    if args.sarif:
        _save_sarif(report, args.sarif)
    return report.exit_status


def _settings(args: argparse.Namespace) -> Settings:
    """A flag adds to the project's list, or takes the place of its one value."""
    project = Settings() if args.isolated else configured()
    if not (paths := args.paths or project.paths):
        raise Code.USAGE.error("name a file or a folder, or set `paths` in [tool.gms-gate] of pyproject.toml")
    if args.baseline and not args.update_baseline and not args.baseline.exists():
        raise Code.BASELINE_INVALID.error(f"there is no baseline at {args.baseline}")
    if args.variant is not None and not args.previous:
        raise Code.USAGE.error("`--variant` picks a file from the bundle that `--previous` names")
    return replace(
        project,
        paths=paths,
        preload=[*project.preload, *args.preload],
        previous=args.previous,
        variant=args.variant,
        edits=args.edits,
        together=args.together or project.together,
        datahub=project.datahub if args.datahub is None else args.datahub,
        policy=project.policy.extend(args.allow, args.strict),
        baseline=args.baseline or project.baseline,
        update_baseline=args.update_baseline,
    )


def _checks_of_the_profile() -> str:
    """The keys with which a run in this folder would judge a file differently, as a list for a sentence."""
    if not DEFAULT_PROFILE.is_file():
        return ""
    from gate.host.files import parse_toml

    try:
        checks = dict(parse_toml(DEFAULT_PROFILE.read_bytes()).get("checks", {}))
    except (OSError, TypeError, ValueError):
        return ""  # a run will say what is wrong with it
    return ", ".join(f"`{key}`" for key in ("strict", "allow", "preload") if checks.get(key))


def _save_sarif(report: CheckReport, file: Path) -> None:
    try:
        # `--sarif a.json b.json` must not cost the first file.
        if file.is_file() and (old := file.read_bytes()) and b"sarif" not in old[:1000]:
            raise Code.USAGE.error(f"`--sarif` would overwrite {file}, which is not SARIF")
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("w", encoding="utf-8") as output:
            write(report, "sarif", output)
    except OSError as error:
        raise Code.USAGE.error(f"cannot write {file}: {error.strerror}") from None
