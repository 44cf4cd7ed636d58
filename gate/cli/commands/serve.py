"""`gms-gate serve`: runs a stand-in to push to, and then reports what DataHub would have lost."""

import argparse
import os
import shlex
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gate.checks.lint.report import CheckedFile, CheckReport
from gate.checks.lint.settings import ProjectSettings, read_project_settings
from gate.checks.lint.stored_files import PRELOAD, read_stored_files
from gate.checks.push.findings import review_push
from gate.cli.check_output import add_format_flags, write_report
from gate.cli.flags import StoreOnce, add_check_flags, nonempty_path
from gate.cli.pushing_command import run_pushing_command
from gate.evidence.report.console import say
from gate.findings import Code, Finding
from gate.host.garbage_collection import collecting_rarely
from gate.host.signals import Interrupted, catch_signals, undelivered_signals
from gate.model.sdk.schema import load_schema
from gate.model.standin import StandIn
from gate.text import plural


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the flags and arguments of `serve` to its parser."""
    parser.usage = "%(prog)s [OPTIONS] [-- COMMAND...]"
    parser.add_argument(
        "--port", action=StoreOnce, type=_parse_port, metavar="N", help="on 127.0.0.1; by default a free one"
    )
    parser.add_argument(
        "--record",
        action=StoreOnce,
        type=nonempty_path,
        metavar="FILE",
        help="write what was sent, for `run --file`",
    )
    add_check_flags(parser)
    parser.add_argument(
        "--allow-no-writes", action="store_true", help="let a command pass that only reads from the server"
    )
    parser.add_argument("--isolated", action="store_true", help="ignore pyproject.toml")
    add_format_flags(parser)
    parser.add_argument(
        "program",
        nargs="*",
        metavar="COMMAND",
        help="run with DATAHUB_GMS_URL set and `{gms}` replaced; without one, serve until Ctrl-C",
    )


def _parse_port(text: str) -> int:
    """Convert the value of `--port` to a number, or raise ArgumentTypeError."""
    if not (text.isdecimal() and len(text) <= 5 and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"`{text}` is not a number from 0 to 65535")
    return int(text)


def execute(args: argparse.Namespace) -> int:
    """Run `gms-gate serve`: let a producer write to a stand-in, report on it, and return the exit status."""
    with collecting_rarely():
        return _serve(args)


def _serve(args: argparse.Namespace) -> int:
    """Run a stand-in while a producer writes to it, print what DataHub would lose, and return the status.

    With `--record`, also save the writes as a metadata file.
    """
    project = ProjectSettings() if args.isolated else read_project_settings()
    policy = project.policy.extend(args.allow, args.strict)
    if args.record and args.allow_no_writes:
        raise Code.USAGE.error("`--record` needs writes, so it cannot be used with `--allow-no-writes`")
    if args.record:
        _require_writable_recording(args.record, [*project.preload, *args.preload])
    server = StandIn(load_schema(), port=args.port or 0)
    preloads = read_stored_files([*project.preload, *args.preload], PRELOAD)
    for source, document in preloads.files.values():
        server.preload(document, policy.for_file(source.path).allow)
    try:
        server.start()
    except OSError as error:
        raise Code.USAGE.error(f"cannot listen on {server.url}: {os.strerror(error.errno or 0)}") from None
    try:
        found = _wait_for_push(server.url, args)
        server.hang_up()  # From here on, no write can be accepted and then left out of the report.
        found += review_push(server)
    finally:
        server.stop()
    has_failed = any(finding.severity == "error" and finding.code not in policy.allow for finding in found)
    if not has_failed:  # An error is the likely reason for an empty push, and says more.
        found += _check_for_empty_push(server, needs_writes=not args.allow_no_writes)
    notes: list[str] = []
    if args.record and server.traffic.has_changed_metadata:
        recording_findings, notes = _write_recording(server, args.record, args.preload)
        found += recording_findings
    sent = len(server.traffic.proposals)
    checked = CheckedFile.from_findings("pushed", found, policy, records=sent, proposals=sent)
    report = CheckReport([checked], skipped=preloads.skipped, notes=notes)
    write_report(report, args.format)
    return report.exit_status


def _wait_for_push(url: str, args: argparse.Namespace) -> list[Finding]:
    """Run the producer's command against the stand-in at `url` or, if none was given, wait for a stop signal.

    Return findings if the command failed, left a process running or was interrupted.
    """
    # A JSON or SARIF report must be alone on standard output, so the command writes to standard error.
    stdout = 2 if args.format in ("json", "sarif") else None
    # A signal that ends the push is used up in this block, so that another can still stop the report.
    with catch_signals():
        found: list[Finding] = []
        if args.program:
            found = run_pushing_command(args.program, url, stdout=stdout)
        else:
            _wait_for_signal(url)
        return found + undelivered_signals()


def _check_for_empty_push(server: StandIn, *, needs_writes: bool) -> list[Finding]:
    """Return a `no-records` error if no request to the stand-in changed metadata, or else an empty list.

    Nothing was checked in that case. If `needs_writes` is false, any request at all is enough.
    """
    traffic = server.traffic
    if traffic.has_changed_metadata or (traffic.request_count and not needs_writes):
        return []
    if traffic.proposals:
        message = "the producer sent reports on its own run, but no metadata"
    elif traffic.request_count:
        message = f"no write reached {server.url}; if the command only reads, give `--allow-no-writes`"
    else:
        message = f"no write reached {server.url}; is that where the producer sends?"
    return [Code.NO_RECORDS.finding(message)]


def _wait_for_signal(url: str) -> None:
    """Print the stand-in's URL, and sleep until Ctrl-C or another stop signal."""
    with suppress(Interrupted):
        say(url)
        say("The stand-in is listening. Ctrl-C stops it, and reports on what was sent.", file=sys.stderr)
        while True:
            time.sleep(0.2)  # A signal that lands on another thread would not end a longer sleep.


def _require_writable_recording(file: Path, preload: Sequence[Path]) -> None:
    """Raise a usage error if the `--record` file cannot be written, or would overwrite a preload file.

    This is checked first, so that a long run of the producer is not wasted.
    """
    if os.path.lexists(file) and not file.is_file():
        raise Code.USAGE.error(f"cannot record to {file}: it is not a regular file")
    folder = file.resolve().parent
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise Code.USAGE.error(f"cannot record to {file}: its folder does not exist, or may not be written")
    outputs = {os.path.realpath(file), os.path.realpath(_get_prerequisites_path(file))}
    if any(os.path.realpath(preloaded) in outputs for preloaded in preload):
        raise Code.USAGE.error(f"recording to {file} would overwrite a `--preload` file")


def _get_prerequisites_path(file: Path) -> Path:
    """Return the path `STEM.first.json` beside `file`, for the proposals that must be ingested before it."""
    return file.with_name(f"{file.stem}.first.json")


def _write_recording(server: StandIn, file: Path, preload: Sequence[Path]) -> tuple[list[Finding], list[str]]:
    """Save the writes that the stand-in received as a metadata file, for `serve --record`.

    Proposals that must be ingested first go to `STEM.first.json`. Return findings on whatever could not be
    saved, and a note with the command that replays the file.
    """
    from gate.checks.push.recording import record_push
    from gate.host.files import replace_file

    recorded = record_push(server)
    found = [Code.UNVERIFIABLE.warning(gap) for gap in recorded.notes]
    if not recorded.records:
        return [*found, Code.NO_RECORDS.finding(f"the push left no metadata to record in {file}")], []
    try:
        replace_file(file, recorded.file)
        if recorded.first:
            replace_file(_get_prerequisites_path(file), recorded.first)
            preload = [*preload, _get_prerequisites_path(file)]
    except OSError as error:
        return [*found, Code.MACHINE_ERROR.finding(f"cannot record to {file}: {error.strerror}")], []
    replay = ["gms-gate", "run", *(f"--preload={preloaded}" for preloaded in preload), f"--file={file}"]
    return found, [f"Recorded {plural(recorded.records, 'record')}. To replay: {shlex.join(replay)}"]
