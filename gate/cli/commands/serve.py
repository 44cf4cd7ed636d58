"""`gms-gate serve`: a DataHub to push to, which says afterwards what the real one would have lost."""

import argparse
import os
import shlex
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gate.checks.lint.descriptions import PRELOAD, describe
from gate.checks.lint.report import CheckedFile, CheckReport
from gate.checks.lint.settings import Settings, configured
from gate.checks.push.findings import findings
from gate.cli import pushing_command
from gate.cli.check_output import add_format_flags, write
from gate.cli.flags import Once, add_check_flags, path
from gate.evidence.report.console import say
from gate.findings import Code, Finding
from gate.host.garbage_collection import collecting_rarely
from gate.host.signals import Interrupted, catch_signals, undelivered_signals
from gate.model.sdk.schema import load_schema
from gate.model.standin import StandIn
from gate.text import plural


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [-- COMMAND...]"
    parser.add_argument(
        "--port", action=Once, type=_port, metavar="N", help="on 127.0.0.1; by default a free one"
    )
    parser.add_argument(
        "--record", action=Once, type=path, metavar="FILE", help="write what was sent, for `run --file`"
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


def _port(text: str) -> int:
    if not (text.isdecimal() and len(text) <= 5 and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"`{text}` is no number from 0 to 65535")
    return int(text)


def execute(args: argparse.Namespace) -> int:
    with collecting_rarely():
        return _serve(args)


def _serve(args: argparse.Namespace) -> int:
    project = Settings() if args.isolated else configured()
    policy = project.policy.extend(args.allow, args.strict)
    if args.record and args.allow_no_writes:
        raise Code.USAGE.error("`--record` needs writes, so it cannot go with `--allow-no-writes`")
    if args.record:
        _require_writable(args.record, [*project.preload, *args.preload])
    server = StandIn(load_schema(), port=args.port or 0)
    preloads = describe([*project.preload, *args.preload], PRELOAD)
    for source, document in preloads.files.values():
        server.preload(document, policy.for_file(source.path).allow)
    try:
        server.start()
    except OSError as error:
        raise Code.USAGE.error(f"cannot listen on {server.url}: {os.strerror(error.errno or 0)}") from None
    try:
        found = _take_writes(server.url, args)
        server.hang_up()  # so that no write is answered and then left out of the report
        found += findings(server)
    finally:
        server.stop()
    has_failed = any(each.severity == "error" and each.code not in policy.allow for each in found)
    if not has_failed:  # or the failure is the likely reason, and says more
        found += _silence(server, needs_writes=not args.allow_no_writes)
    notes: list[str] = []
    if args.record and server.traffic.has_changed_metadata:
        of_the_recording, notes = _record(server, args.record, args.preload)
        found += of_the_recording
    sent = len(server.traffic.proposals)
    checked = CheckedFile.from_findings("pushed", found, policy, records=sent, proposals=sent)
    report = CheckReport([checked], skipped=preloads.skipped, notes=notes)
    write(report, args.format)
    return report.exit_status


def _take_writes(url: str, args: argparse.Namespace) -> list[Finding]:
    """Serves until the command has ended or, without one, until a signal comes."""
    stdout = 2 if args.format in ("json", "sarif") else None  # the report must be all that is there
    # A signal that ends the push is used up in this block, so that another can still stop the report.
    with catch_signals():
        found = pushing_command.run(args.program, url, stdout=stdout) if args.program else _wait(url)
        return found + undelivered_signals()


def _silence(server: StandIn, *, needs_writes: bool) -> list[Finding]:
    """A push that held no metadata has checked nothing, and so does not pass."""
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


def _wait(url: str) -> list[Finding]:
    with suppress(Interrupted):
        say(url)
        say("The stand-in is listening. Ctrl-C stops it, and reports on what was sent.", file=sys.stderr)
        while True:
            time.sleep(0.2)  # a signal that lands on another thread does not end a longer sleep
    return []


def _require_writable(file: Path, preload: Sequence[Path]) -> None:
    """Before the push, which may be long."""
    if os.path.lexists(file) and not file.is_file():
        raise Code.USAGE.error(f"cannot record to {file}: it is not a regular file")
    folder = file.resolve().parent
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise Code.USAGE.error(f"cannot record to {file}: its folder does not exist, or may not be written")
    if set(map(os.path.realpath, [file, _companion(file)])) & set(map(os.path.realpath, preload)):
        raise Code.USAGE.error(f"recording to {file} would overwrite a `--preload` file")


def _companion(file: Path) -> Path:
    return file.with_name(f"{file.stem}.first.json")


def _record(server: StandIn, file: Path, preload: Sequence[Path]) -> tuple[list[Finding], list[str]]:
    """Writes the recording. Returns what is wrong with it, and the note that says how to replay it."""
    from gate.checks.push.recording import recording
    from gate.host.files import replace_file

    recorded = recording(server)
    found = [Code.UNVERIFIABLE.warning(gap) for gap in recorded.notes]
    if not recorded.records:
        return [*found, Code.NO_RECORDS.finding(f"the push left nothing that {file} could hold")], []
    try:
        replace_file(file, recorded.file)
        if recorded.first:
            replace_file(_companion(file), recorded.first)
            preload = [*preload, _companion(file)]
    except OSError as error:
        return [*found, Code.MACHINE_ERROR.finding(f"cannot record to {file}: {error.strerror}")], []
    replay = ["gms-gate", "run", *(f"--preload={each}" for each in preload), f"--file={file}"]
    return found, [f"Recorded {plural(recorded.records, 'record')}. To replay: {shlex.join(replay)}"]
