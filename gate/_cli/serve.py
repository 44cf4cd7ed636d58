"""`gms-gate serve`: a DataHub to push to, which says afterwards what the real one would have lost."""

import argparse
import gc
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gate._cli.flags import Once, add_check_flags, path
from gate._codes import Code, Finding
from gate._files.document import read
from gate._host.signals import Interrupted
from gate._lint.formats import add_format_flags, write
from gate._lint.report import Checked, Report
from gate._report.console import say
from gate._sdk.schema import load_schema
from gate._standin import StandIn
from gate._standin.push import environment, findings
from gate._text import plural

_GRACE_SECONDS = 5
_OBJECTS_A_COLLECTION = 200_000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [-- COMMAND...]"
    parser.add_argument(
        "--port", action=Once, type=_port, metavar="N", help="on 127.0.0.1; by default a free one"
    )
    parser.add_argument(
        "--record", action=Once, type=path, metavar="FILE", help="write what was sent, for `run --file`"
    )
    add_check_flags(parser)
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
    """What a push stores has no cycles, and searching it for one again and again would slow the push."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    try:
        return _serve(args)
    finally:
        gc.set_threshold(*usual)


def _serve(args: argparse.Namespace) -> int:
    if args.record:
        _require_writable(args.record, args.preload)
    server = StandIn(load_schema(), port=args.port or 0)
    for file in args.preload:
        server.preload(read(file), args.allow)
    try:
        server.start()
    except OSError as error:
        raise Code.USAGE.error(f"cannot listen on {server.url}: {os.strerror(error.errno or 0)}") from None
    try:
        found = _run(args.program, server.url, args.format) if args.program else _wait(server.url)
        found += findings(server)
    finally:
        server.stop()
    if not (sent := len(server.traffic.proposals)) and not found:
        silence = Code.NO_RECORDS.finding(f"no write reached {server.url}; is that where the producer sends?")
        found.append(silence if args.strict else replace(silence, severity="warning"))
    checked = Checked.of("pushed", found, allow=args.allow, strict=args.strict, records=sent, proposals=sent)
    report = Report([checked])
    try:
        report.notes += _record(server, args.record, args.preload) if args.record else []
    finally:
        write(report, args.format)
    return report.exit_status


def _wait(url: str) -> list[Finding]:
    with suppress(Interrupted):
        say(url)
        say("The stand-in is listening. Ctrl-C stops it, and reports on what was sent.", file=sys.stderr)
        while True:
            time.sleep(0.2)  # a signal that lands on another thread does not end a longer sleep
    return []


def _run(command: Sequence[str], url: str, form: str | None) -> list[Finding]:
    """The command keeps the terminal, and has no deadline: it is the user's own."""
    try:
        child = subprocess.Popen(
            [word.replace("{gms}", url) for word in command],
            env=os.environ | environment(url),
            stdout=2 if form in ("json", "sarif") else None,  # the report must be all that is there
        )
    except OSError as error:
        return [Code.PRODUCER_FAILED.finding(f"`{command[0]}` cannot be started: {error.strerror}")]
    try:
        status = child.wait()
    except Interrupted as stop:
        _end(child.pid)
        return stop.findings
    if not status:
        return []
    outcome = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
    return [Code.PRODUCER_FAILED.finding(f"`{command[0]}` {outcome}")]


def _end(pid: int) -> None:
    """The command and all that it started: politely, then by force."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        family = [child := psutil.Process(pid), *child.children(recursive=True)]
        for stop in (psutil.Process.terminate, psutil.Process.kill):
            for process in family:
                with suppress(psutil.Error):
                    stop(process)
            _, family = psutil.wait_procs(family, _GRACE_SECONDS)


def _require_writable(file: Path, preload: Sequence[Path]) -> None:
    """Before the push, which may be long."""
    if file.is_dir() or (file.exists() and not file.is_file()):
        raise Code.USAGE.error(f"cannot record to {file}: it is not a regular file")
    if not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
        raise Code.USAGE.error(f"cannot record to {file}: its folder does not exist, or may not be written")
    if {file.resolve(), _companion(file).resolve()} & {each.resolve() for each in preload}:
        raise Code.USAGE.error(f"recording to {file} would overwrite a `--preload` file")


def _companion(file: Path) -> Path:
    return file.with_name(f"{file.stem}.first.json")


def _record(server: StandIn, file: Path, preload: Sequence[Path]) -> list[str]:
    from gate._host.files import replace_file
    from gate._standin.recording import recording

    recorded = recording(server)
    replace_file(file, recorded.file)
    if recorded.first:
        replace_file(_companion(file), recorded.first)
        preload = [*preload, _companion(file)]
    replay = ["gms-gate", "run", *(f"--preload={each}" for each in preload), f"--file={file}"]
    return [
        f"Recorded {plural(recorded.records, 'record')}. To replay: {shlex.join(replay)}",
        *recorded.notes,
    ]
