"""`gms-gate check`: runs the offline checks on ready files. It needs no server, and does not run the SDK."""

import argparse
from contextlib import nullcontext
from pathlib import Path

from gate.checks.lint.baseline import open_baseline
from gate.checks.lint.linting import gather_inputs, lint, load_release_schema
from gate.checks.lint.misplaced import DEFAULT_PROFILE
from gate.checks.lint.report import FINDINGS_LIMIT, CheckReport
from gate.checks.lint.settings import ProjectSettings, read_project_settings
from gate.checks.lint.stored_files import parse_git_ref
from gate.cli.check_output import add_format_flags, write_report
from gate.cli.flags import StoreOnce, add_baseline_flags, add_check_flags, add_upgrade_flags, nonempty_path
from gate.evidence.report.status_line import show_progress
from gate.findings import Code
from gate.host.garbage_collection import collector_paused

_FINDINGS_FOR_BLOCKS = 100  # of a code in a file; to build more would only slow the default format down


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `check`."""
    add = parser.add_argument
    add(
        "paths",
        nargs="*",
        type=nonempty_path,
        metavar="PATH",
        help="a file, folder or glob, or `-` for standard input; by default the project's `paths`",
    )
    add_check_flags(parser)
    add("--together", action="store_true", help="check the files as one ingestion, in their order")
    add(
        "--datahub",
        action=StoreOnce,
        metavar="VERSION",
        help="use the schema of this release, from 1.5.0 on; the server's rules stay those of 1.7.0",
    )
    add_upgrade_flags(
        parser, "a file, a folder, an evidence bundle, or `git:REF` for the same paths at that commit"
    )
    add("--variant", action=StoreOnce, metavar="NAME", help="which variant of a `--previous` bundle to take")
    add_baseline_flags(parser)
    add_format_flags(parser)
    add(
        "--sarif",
        action=StoreOnce,
        type=nonempty_path,
        metavar="FILE",
        help="also write the findings there, as SARIF",
    )
    add(
        "--from-hook",
        action="store_true",
        help="the paths are a commit's changed files: skip those that are excluded or are not metadata",
    )
    add("--isolated", action="store_true", help="ignore pyproject.toml")


def execute(args: argparse.Namespace) -> int:
    """Run `gms-gate check`: check metadata files offline, print the report, and return its exit status."""
    project = ProjectSettings() if args.isolated else read_project_settings()
    # An upgrade keeps both releases in memory to the end, so a collection on the way could free nothing.
    with show_progress("checking"), collector_paused() if args.previous else nullcontext():
        report = _check(args, project)
    keys = [] if args.isolated else _check_keys_in_default_profile()
    if keys:
        listed = ", ".join(f"`{key}`" for key in keys)
        report.notes.append(
            f"`check` takes nothing from {DEFAULT_PROFILE}, whose [checks] set {listed} for runs."
        )
    report.show_allowed = args.show_allowed
    write_report(report, args.format)
    if args.sarif:
        _save_sarif(report, args.sarif)
    return report.exit_status


def _check(args: argparse.Namespace, project: ProjectSettings) -> CheckReport:
    """Check metadata files offline as the flags and `[tool.gms-gate]` ask, and return the report.

    A flag adds to a setting that is a list, and replaces any other setting. Paths replace `paths`.
    """
    paths = args.paths or project.paths
    if not paths:
        raise Code.USAGE.error("name a file or a folder, or set `paths` in [tool.gms-gate] of pyproject.toml")
    if args.variant is not None and (not args.previous or parse_git_ref(args.previous) is not None):
        raise Code.USAGE.error("`--variant` picks a file from the bundle that `--previous` names")

    baseline = open_baseline(args.baseline, project.baseline, update=args.update_baseline)
    together = args.together or project.together
    inputs = gather_inputs(
        paths,
        exclude=project.exclude,
        preload=[*project.preload, *args.preload],
        previous=args.previous,
        variant=args.variant,
        edits=args.edits,
        baseline=baseline,
        together=together,
        from_hook=args.from_hook,
    )
    schema = load_release_schema(project.datahub if args.datahub is None else args.datahub)
    policy = project.policy.extend(args.allow, args.strict)
    lists_all_findings = args.sarif or args.format not in (None, "full")
    limit = FINDINGS_LIMIT if lists_all_findings else _FINDINGS_FOR_BLOCKS
    return lint(inputs, schema, policy, baseline, together=together, limit=limit)


def _check_keys_in_default_profile() -> list[str]:
    """Return which of `strict`, `allow` and `preload` are set under [checks] in ./gms-gate.toml.

    `gms-gate check` ignores them although a run obeys them. A missing or unreadable file gives an empty list.
    """
    if not DEFAULT_PROFILE.is_file():
        return []
    from gate.host.files import parse_toml

    try:
        checks = dict(parse_toml(DEFAULT_PROFILE.read_bytes()).get("checks", {}))
    except (OSError, TypeError, ValueError):
        return []  # a run will say what is wrong with it
    return [key for key in ("strict", "allow", "preload") if checks.get(key)]


def _save_sarif(report: CheckReport, file: Path) -> None:
    """Write the report to a file as SARIF, or raise a usage error if it would overwrite a non-SARIF file."""
    try:
        # `--sarif a.json b.json` must not destroy the first file.
        existing = file.read_bytes() if file.is_file() else b""
        if existing and b"sarif" not in existing[:1000]:
            raise Code.USAGE.error(f"`--sarif` would overwrite {file}, which is not SARIF")
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("w", encoding="utf-8") as output:
            write_report(report, "sarif", output)
    except OSError as error:
        raise Code.USAGE.error(f"cannot write {file}: {error.strerror}") from None
