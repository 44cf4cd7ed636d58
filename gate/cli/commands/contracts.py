"""`gms-gate contracts validate` and `gms-gate contracts export`: work with ODCS data contracts."""

import argparse
from collections.abc import Iterable, Sequence
from datetime import datetime, timezone
from pathlib import Path

from gate.checks.contracts.catalog import ContractCatalog
from gate.checks.contracts.export import export, warn_of_broken_rules
from gate.checks.contracts.loading import read_files, require_files
from gate.checks.lint.baseline import open_baseline
from gate.checks.lint.baseline_use import BaselineUse
from gate.checks.lint.settings import ProjectSettings, read_project_settings
from gate.checks.lint.stored_files import PRELOAD, read_stored_files
from gate.checks.losses.analysis import analyse
from gate.checks.losses.expected import Expected
from gate.cli.flags import StoreOnce, add_check_flags, nonempty_path
from gate.evidence.report.console import say, show_findings
from gate.evidence.report.status_line import show_progress
from gate.finding_policy import SeverityPolicy
from gate.findings import Code, Exit, Finding, GateError, exit_status
from gate.host.files import read_file
from gate.host.redaction import Redactor
from gate.model.client.document import MAX_BYTES, parse
from gate.model.sdk.environment import installed_sdk
from gate.model.sdk.schema import load_schema
from gate.step import pick_findings_to_show, redact_and_shorten
from gate.text import plural


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the actions `validate` and `export`, each with its arguments."""
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add_action(name: str, summary: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        action.add_argument(
            "--env", metavar="NAME", action=StoreOnce, help="what {ENV} in a contract stands for"
        )
        return action

    action = add_action("validate", "check each YAML file against the ODCS 3.1.0 schema")
    action.add_argument(
        "folders", nargs="+", type=nonempty_path, metavar="DIR", help="a folder of contracts, or one file"
    )
    action.set_defaults(action=_validate)

    action = add_action("export", "write a metadata file's datasets as contracts, merged over existing ones")
    action.add_argument(
        "files", nargs="+", type=nonempty_path, metavar="FILE", help="metadata, in the order of ingestion"
    )
    action.add_argument(
        "--out",
        required=True,
        type=nonempty_path,
        metavar="DIR",
        action=StoreOnce,
        help="the contracts' folder",
    )
    add_check_flags(action)
    action.add_argument("--isolated", action="store_true", help="ignore pyproject.toml")
    action.set_defaults(action=_export)


def execute(args: argparse.Namespace) -> int:
    """Run the action that was chosen: `validate` or `export`."""
    with show_progress("contracts"):
        return int(args.action(args))


def _validate(args: argparse.Namespace) -> int:
    """Check each contract file against the ODCS schema, and print a line for each."""
    by_real_path = {file.resolve(): file for folder in args.folders for file in require_files(folder)}
    env = args.env or "ENV"  # any name will do to check the form
    files = read_files(by_real_path.values(), env, repeats="warning")
    valid = 0
    for file in files:
        _show_redacted(file.findings)
        if errors := sum(finding.severity == "error" for finding in file.findings):
            say(("FAIL", "bold red"), f"  {file.path}: {plural(errors, 'error')}")
        else:
            valid += 1
            say(("  ok", "green"), f"  {file.path}: {', '.join(contract.id for contract in file.contracts)}")
    say(f"{valid:,} of {plural(len(files), 'file')} valid")
    return exit_status(finding for file in files for finding in file.findings)


def _export(args: argparse.Namespace) -> int:
    """Write an ODCS contract into `--out` for each dataset in the metadata files, merged over existing ones.

    Print a finding for each existing contract rule that the metadata breaks, and return the exit status.
    """
    project = ProjectSettings() if args.isolated else read_project_settings()
    policy = project.policy.extend(args.allow, args.strict)
    baseline = BaselineUse(open_baseline(None, project.baseline), policy)
    catalog = _predict_catalog(args.files, [*project.preload, *args.preload], policy, baseline)
    now = datetime.now(timezone.utc)
    drafts = export(catalog, args.out, args.env, now)
    for draft in drafts:
        say((f"{draft.state:>9}", "dim" if draft.state == "unchanged" else "green"), f"  {draft.file.path}")
    findings = list(policy.apply(warn_of_broken_rules(drafts, catalog, now)))
    _show_redacted(findings)
    return exit_status(findings)


def _predict_catalog(
    files: Sequence[Path], preload: Sequence[Path], policy: SeverityPolicy, baseline: BaselineUse
) -> ContractCatalog:
    """Predict offline the aspects that DataHub would hold from `files`, ingested in order after `preload`.

    Raise GateError for a file that `gms-gate check` would fail.
    """
    schema = load_schema(installed_sdk())
    shown = Expected()
    analysis = None
    for source, document in read_stored_files(preload, PRELOAD).files.values():
        analysis = analyse(document, schema, after=analysis)
        _require_passed(baseline.remove_accepted(analysis.findings), source.path, policy)
    for file in files:
        document = parse(read_file(file, MAX_BYTES, Code.FILE_TOO_LARGE), str(file))
        analysis = analyse(document, schema, after=analysis)
        _require_passed(baseline.remove_accepted(analysis.findings), file, policy)
        shown.aspects.update(analysis.expected.aspects)
        shown.series.update(analysis.expected.series)
    return ContractCatalog.foreseen(shown)


def _require_passed(found: Sequence[Finding], file: Path, policy: SeverityPolicy) -> None:
    """Raise GateError if a file's findings have an error under `policy`, or else print its warnings."""
    findings = pick_findings_to_show(list(policy.for_file(file).apply(found)))
    if exit_status(findings) is not Exit.PASSED:
        raise GateError(findings)
    _show_redacted(findings)


def _show_redacted(findings: Iterable[Finding]) -> None:
    """Print the findings, redacted and shortened."""
    show_findings(redact_and_shorten(finding, Redactor()) for finding in findings)
