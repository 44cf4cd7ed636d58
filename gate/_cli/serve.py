"""`gms-gate serve`: a DataHub to push to, which says afterwards what the real one would have lost."""

import argparse
import gc
import os
import shlex
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gate._cli.flags import Once, add_check_flags, path
from gate._codes import Code, Finding
from gate._host.signals import Interrupted
from gate._lint.descriptions import PRELOAD, describe
from gate._lint.formats import add_format_flags, write
from gate._lint.report import Checked, Report
from gate._report.console import say
from gate._sdk.schema import load_schema
from gate._standin import StandIn, command
from gate._standin.push import findings
from gate._text import plural

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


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
    # What a push stores has no cycles, so frequent garbage collections would only slow it.
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        return _serve(args)
    finally:
        gc.set_threshold(*usual)


def _serve(args: argparse.Namespace) -> int:
    if args.record:
        _require_writable(args.record, args.preload)
    server = StandIn(load_schema(), port=args.port or 0)
    for document in describe(args.preload, PRELOAD).documents:
        server.preload(document, args.allow)
    try:
        server.start()
    except OSError as error:
        raise Code.USAGE.error(f"cannot listen on {server.url}: {os.strerror(error.errno or 0)}") from None
    try:
        stdout = 2 if args.format in ("json", "sarif") else None  # the report must be all that is there
        found = command.run(args.program, server.url, stdout=stdout) if args.program else _wait(server.url)
        server.hang_up()  # so that no write is answered and then left out of the report
        found += findings(server)
    finally:
        server.stop()
    if not (sent := len(server.traffic.proposals)) and not found:
        silence = Code.NO_RECORDS.finding(f"no write reached {server.url}; is that where the producer sends?")
        found.append(silence if args.strict else replace(silence, severity="warning"))
    notes = []
    if args.record:
        try:
            notes = _record(server, args.record, args.preload)
        except OSError as error:
            found.append(Code.MACHINE_ERROR.finding(f"cannot record to {args.record}: {error.strerror}"))
    checked = Checked.of("pushed", found, allow=args.allow, strict=args.strict, records=sent, proposals=sent)
    report = Report([checked])
    report.notes += notes
    write(report, args.format)
    return report.exit_status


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
