"""`gms-gate contracts validate` and `gms-gate contracts export`."""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from gate.checks.contracts.catalog import ContractCatalog
from gate.checks.contracts.export import export, warn_of_broken_rules
from gate.checks.contracts.loading import read_files, require_files
from gate.checks.lint.descriptions import PRELOAD, describe
from gate.checks.lint.settings import Settings, configured
from gate.checks.losses.analysis import Analysis, analyse
from gate.checks.losses.expected import Expected
from gate.cli.flags import Once, add_check_flags, path
from gate.evidence.report.console import say, show_findings
from gate.findings import Code, Exit, Finding, GateError, exit_status
from gate.host.files import read_file
from gate.host.redaction import Redactor
from gate.model.client.document import MAX_BYTES, parse
from gate.model.sdk.environment import installed_sdk
from gate.model.sdk.schema import load_schema
from gate.step import pick_findings_to_show, redact_and_shorten
from gate.text import plural


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add_action(name: str, summary: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        action.add_argument("--env", metavar="NAME", action=Once, help="what {ENV} in a contract stands for")
        return action

    action = add_action("validate", "check each YAML file against the ODCS 3.1.0 schema")
    action.add_argument(
        "folders", nargs="+", type=path, metavar="DIR", help="a folder of contracts, or one file"
    )
    action.set_defaults(action=_validate)

    action = add_action("export", "write a metadata file's datasets as contracts, merged over existing ones")
    action.add_argument(
        "files", nargs="+", type=path, metavar="FILE", help="metadata, in the order of ingestion"
    )
    action.add_argument(
        "--out", required=True, type=path, metavar="DIR", action=Once, help="the contracts' folder"
    )
    add_check_flags(action)
    action.add_argument("--isolated", action="store_true", help="ignore pyproject.toml")
    action.set_defaults(action=_export)


def execute(args: argparse.Namespace) -> int:
    return int(args.action(args))


def _validate(args: argparse.Namespace) -> int:
    paths = {each.resolve(): each for folder in args.folders for each in require_files(folder)}
    files = read_files(paths.values(), args.env or "ENV")  # any name will do to check the form
    for file in files:
        _show(file.findings)
        if file.findings:
            say(("FAIL", "bold red"), f"  {file.path}: {plural(len(file.findings), 'error')}")
        else:
            say(("  ok", "green"), f"  {file.path}: {', '.join(each.id for each in file.contracts)}")
    say(f"{sum(not file.findings for file in files):,} of {plural(len(files), 'file')} valid")
    return exit_status(finding for file in files for finding in file.findings)


def _export(args: argparse.Namespace) -> int:
    project = Settings() if args.isolated else configured()
    settings = replace(
        project,
        preload=[*project.preload, *args.preload],
        policy=project.policy.extend(args.allow, args.strict),
    )
    catalog, now = _catalog(args.files, settings), datetime.now(timezone.utc)
    drafts = export(catalog, args.out, args.env, now)
    for draft in drafts:
        say((f"{draft.state:>9}", "dim" if draft.state == "unchanged" else "green"), f"  {draft.file.path}")
    findings = list(settings.policy.apply(warn_of_broken_rules(drafts, catalog, now)))
    _show(findings)
    return exit_status(findings)


def _catalog(files: Sequence[Path], settings: Settings) -> ContractCatalog:
    """What DataHub would show once the files were ingested. A file that `check` fails is refused."""
    schema, shown = load_schema(installed_sdk()), Expected()
    analysis = None
    for source, document in describe(settings.preload, PRELOAD).files.values():
        analysis = analyse(document, schema, after=analysis)
        _require_passed(analysis, source.path, settings)
    for file in files:
        document = parse(read_file(file, MAX_BYTES, Code.FILE_TOO_LARGE), str(file))
        analysis = analyse(document, schema, after=analysis)
        _require_passed(analysis, file, settings)
        shown.aspects.update(analysis.expected.aspects)
        shown.series.update(analysis.expected.series)
    return ContractCatalog.foreseen(shown)


def _require_passed(analysis: Analysis, file: Path, settings: Settings) -> None:
    findings = pick_findings_to_show(list(settings.policy.for_file(file).apply(analysis.findings)))
    if exit_status(findings) is not Exit.PASSED:
        raise GateError(findings)
    _show(findings)


def _show(findings: Iterable[Finding]) -> None:
    show_findings(redact_and_shorten(finding, Redactor()) for finding in findings)
