"""`gms-gate check`: the offline checks on ready files. No server is involved, and the SDK does not run."""

import argparse
import gc
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gate._analysis.analysis import analyse
from gate._cli.flags import add_check_flags
from gate._codes import Code, Finding, GateError, exit_status
from gate._files.document import MAX_BYTES, Document, parse
from gate._host.files import read_file
from gate._host.redaction import Redactor
from gate._report.console import say, show_findings
from gate._schema.types import Schema
from gate._sdk.environment import installed_sdk
from gate._sdk.schema import load_schema
from gate._steps import bounded, judged, most_telling
from gate._text import plural, shorten

_TARGETS_SHOWN = 5


@dataclass
class _Checked:
    file: str
    findings: list[Finding]  # a bounded choice; the counts below are of all
    errors: int
    warnings: int
    records: int = 0
    proposals: int = 0
    unverified: int = 0
    rewrites: dict[str, int] = field(default_factory=dict)
    undefined_targets: list[str] = field(default_factory=list)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="each is checked on its own")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    add_check_flags(parser)


def execute(args: argparse.Namespace) -> int:
    schema = load_schema(installed_sdk())
    preloaded: list[Document] = []
    results = []
    for index, path in enumerate([*args.preload, *args.files]):
        with _collector_paused():
            results.append(_check(path, schema, preloaded, args, keep=index < len(args.preload)))
        if not args.json:
            _show(results[-1])
    status = exit_status(finding for result in results for finding in result.findings)
    if args.json:
        sys.stdout.write(json.dumps(_report(results, status), indent=2, sort_keys=True) + "\n")
    return status


def _check(
    path: Path, schema: Schema, preloaded: list[Document], args: argparse.Namespace, keep: bool
) -> _Checked:
    try:
        document = parse(read_file(path, MAX_BYTES, Code.FILE_TOO_LARGE), str(path))
    except GateError as error:
        return _counted(path, [replace(finding, file=str(path)) for finding in error.findings])
    analysis = analyse(document, schema, preload=preloaded)
    if keep:
        preloaded.append(document)
    return replace(
        _counted(path, list(judged(analysis.findings, args.allow, args.strict))),
        records=len(document.records),
        proposals=len(analysis.proposals),
        unverified=analysis.unverified,
        rewrites=dict(analysis.rewrites),
        undefined_targets=analysis.undefined_targets,
    )


def _counted(path: Path, findings: Sequence[Finding]) -> _Checked:
    errors = sum(finding.severity == "error" for finding in findings)
    kept = [bounded(finding, Redactor()) for finding in most_telling(findings)]
    return _Checked(str(path), kept, errors, len(findings) - errors)


def _show(result: _Checked) -> None:
    show_findings(result.findings)
    counts = {"record": result.records, "error": result.errors, "warning": result.warnings}
    tally = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
    say(("FAIL", "bold red") if result.errors else ("  ok", "green"), f"  {result.file}: {tally}")
    if result.rewrites:
        say(
            (
                "      known rewrites: " + ", ".join(f"{name} {n:,}" for name, n in result.rewrites.items()),
                "dim",
            )
        )
    if targets := result.undefined_targets:
        say((f"      {plural(len(targets), 'lineage target')} not defined in this file:", "dim"))
        for target in targets[:_TARGETS_SHOWN]:
            say((f"        {shorten(target, 300)}", "dim"))
        if len(targets) > _TARGETS_SHOWN:
            say((f"        and {len(targets) - _TARGETS_SHOWN:,} more, which --json lists", "dim"))


def _report(results: Sequence[_Checked], status: int) -> dict[str, Any]:
    findings = [finding.to_json() for result in results for finding in result.findings]
    return {
        "exit_status": status,
        "files": [
            {name: value for name, value in vars(result).items() if name != "findings"} for result in results
        ],
        "findings": findings,
        "findings_omitted": sum(result.errors + result.warnings for result in results) - len(findings),
    }


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A file is millions of objects without a cycle; searching them for one only costs time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
