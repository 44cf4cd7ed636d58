"""`gms-gate serve`: runs a stand-in or DataHub itself to push to, and then reports what is lost."""

import argparse
import os
import shlex
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

from gate.checks.lint.baseline import open_baseline
from gate.checks.lint.baseline_use import BaselineUse, pair_with_tolerated_codes
from gate.checks.lint.report import CheckedFile, CheckReport
from gate.checks.lint.settings import ProjectSettings, read_project_settings
from gate.checks.lint.stored_files import PRELOAD, Preload, read_stored_files
from gate.cli.check_output import add_format_flags, write_report
from gate.cli.flags import StoreOnce, add_baseline_flags, add_check_flags, nonempty_path
from gate.cli.pushing_command import run_pushing_command
from gate.cli.served import PushOutcome, ServedGms, ServedStandIn
from gate.evidence.report.console import say
from gate.evidence.report.status_line import show_progress
from gate.findings import Code, Finding, GateError
from gate.host.garbage_collection import collecting_rarely
from gate.host.redaction import mask_in_json
from gate.host.signals import Interrupted, catch_signals, interruptible, undelivered_signals
from gate.step import findings_from_error
from gate.text import plural, value_sha256


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the flags and arguments of `serve` to its parser."""
    parser.usage = "%(prog)s [OPTIONS] [-- COMMAND...]"
    parser.add_argument(
        "--real", action="store_true", help="serve DataHub itself, on Docker Compose, and not the stand-in"
    )
    parser.add_argument(
        "--datahub", action=StoreOnce, metavar="VERSION", help="with --real: the release; by default 1.7.0"
    )
    add_path = partial(parser.add_argument, action=StoreOnce, type=nonempty_path, metavar="PATH")
    add_path("--lock", help="with --real: another image lock, such as a mirror's")
    add_path("--upstream-compose", help="with --real: DataHub's Compose file, in place of a download")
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
    add_baseline_flags(parser)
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
    """Run `gms-gate serve`: let a producer write to a server, report on it, and return the exit status."""
    with collecting_rarely():
        return _serve(args)


def _serve(args: argparse.Namespace) -> int:
    """Run a server while a producer writes to it, print what DataHub loses, and return the status.

    With `--record`, also save the writes as a metadata file.
    """
    project = ProjectSettings() if args.isolated else read_project_settings()
    policy = project.policy.extend(args.allow, args.strict)
    baseline = BaselineUse(
        open_baseline(args.baseline, project.baseline, update=args.update_baseline), policy
    )
    if args.record and args.allow_no_writes:
        raise Code.USAGE.error("`--record` needs writes, so it cannot be used with `--allow-no-writes`")
    if args.record:
        _require_writable_recording(args.record, [*project.preload, *args.preload])
    with show_progress("preparing the server"):
        stored = read_stored_files([*project.preload, *args.preload], PRELOAD)
        preloads = pair_with_tolerated_codes(stored, policy, baseline, args.datahub or project.datahub)
        server = _choose_server(args, project, preloads)
    try:
        # The process that starts DataHub itself shows its own progress.
        with nullcontext() if args.real else show_progress("storing the preloads"):
            url = server.start()
        found = _wait_for_push(server, url, args)
        with show_progress("reviewing what was sent"):
            pushed = server.review()
    except BaseException as error:
        teardown = server.stop()
        for note in teardown.notes:
            say(("note: ", "bold"), note, file=sys.stderr)
        if teardown.findings:
            raise GateError(_join_findings(findings_from_error(error), teardown.findings)) from None
        raise
    teardown = server.stop()
    new = baseline.remove_accepted(pushed.findings)
    found = _join_findings(found + new, [*teardown.findings, *undelivered_signals()])
    notes = pushed.notes + teardown.notes
    has_failed = any(finding.severity == "error" and finding.code not in policy.allow for finding in found)
    # An error is the likely reason for an empty push, and says more.
    if not has_failed and (args.record or not teardown.was_lent):
        found += _check_for_empty_push(pushed, url, needs_writes=not args.allow_no_writes)
    if args.record and pushed.has_changed_metadata:
        with show_progress("recording what was sent"):
            recording_findings, recording_notes = _write_recording(pushed, args.record, args.preload)
        found += recording_findings
        notes += recording_notes
    sent = pushed.proposals
    checked = CheckedFile.from_findings(
        "pushed", found, policy, records=sent, proposals=sent, baselined=len(pushed.findings) - len(new)
    )
    report = CheckReport([checked], skipped=stored.skipped, notes=notes)
    report.show_allowed = args.show_allowed
    report.notes += baseline.conclude(_name_section(args.program), has_passed=not report.exit_status)
    write_report(report, args.format)
    return report.exit_status


def _name_section(program: Sequence[str]) -> str:
    """Return the name of a command's section of the baseline. Its arguments may be secret, and are hashed."""
    return f"serve {Path(program[0]).name} {value_sha256(program[1:])[:8]}" if program else "serve"


def _choose_server(
    args: argparse.Namespace, project: ProjectSettings, preloads: Sequence[Preload]
) -> ServedGms:
    """Return the stand-in or, with `--real`, DataHub itself. Neither is started yet."""
    if not args.real:
        if args.datahub is not None or args.lock or args.upstream_compose:
            raise Code.USAGE.error(
                "`--datahub`, `--lock` and `--upstream-compose` choose a stack, so they need `--real`"
            )
        return ServedStandIn(args.port or 0, preloads, project.datahub)
    # Imported here, so that the stand-in starts no later for it.
    from gate.cli.real_stack import StackChoice
    from gate.cli.served_real import ServedDataHub

    choice = StackChoice.merge(args.datahub, args.lock, args.upstream_compose, project, Path())
    return ServedDataHub(args.port or 0, preloads, choice, lends=not args.program, records=bool(args.record))


def _join_findings(earlier: list[Finding], teardown: Sequence[Finding]) -> list[Finding]:
    """Return the earlier findings, followed by those of the teardown that do not repeat one of them."""
    reported = {(finding.code, finding.message) for finding in earlier}
    return earlier + [finding for finding in teardown if (finding.code, finding.message) not in reported]


def _wait_for_push(server: ServedGms, url: str, args: argparse.Namespace) -> list[Finding]:
    """Run the producer's command against the server at `url` or, if none was given, wait for a stop signal.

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
            _serve_until_signal(server, url)
        return found + undelivered_signals()


def _check_for_empty_push(pushed: PushOutcome, url: str, *, needs_writes: bool) -> list[Finding]:
    """Return a `no-records` error if no request to the server changed metadata, or else an empty list.

    Nothing was checked in that case. If `needs_writes` is false, any request at all is enough.
    """
    traffic = pushed.service.traffic
    if pushed.has_changed_metadata or (traffic.request_count and not needs_writes):
        return []
    if traffic.proposals:
        message = "the producer sent reports on its own run, but no metadata"
    elif traffic.request_count:
        message = f"no write reached {url}; if the command only reads, give `--allow-no-writes`"
    else:
        message = f"no write reached {url}; is that where the producer sends?"
    return [
        Code.NO_RECORDS.finding(
            message, cure="Point the producer at that URL, or pass `--allow-no-writes` if it only reads."
        )
    ]


def _serve_until_signal(server: ServedGms, url: str) -> None:
    """Print the server's URL, and attend to the server until Ctrl-C, another stop signal or its failure."""
    with suppress(Interrupted):
        say(url)
        say(f"{server.greeting} Ctrl-C stops it, and reports on what was sent.", file=sys.stderr)
        with interruptible(False):  # A read-back that is cut short would leave writes out of the report.
            while server.attend():
                with interruptible():
                    time.sleep(0.1)  # A signal that lands on another thread would not end a longer sleep.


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


def _write_recording(
    pushed: PushOutcome, file: Path, preload: Sequence[Path]
) -> tuple[list[Finding], list[str]]:
    """Save the writes that the server received as a metadata file, for `serve --record`.

    Proposals that must be ingested first go to `STEM.first.json`. Return findings on whatever could not be
    saved, and a note with the command that replays the file.
    """
    from gate.checks.push.recording import record_push
    from gate.host.files import replace_file

    recorded = record_push(pushed.service)
    found = [
        Code.UNVERIFIABLE.warning(
            gap, cure="Gate the push itself, since the recording is not the whole of it."
        )
        for gap in recorded.notes
    ]
    if not recorded.records:
        return [*found, Code.NO_RECORDS.finding(f"the push left no metadata to record in {file}")], []
    masked = mask_in_json(recorded.file, pushed.credentials)
    if masked != recorded.file:
        message = "a write repeats a token or a cookie of a request, which is masked in the recording"
        found.append(Code.UNVERIFIABLE.warning(message, cure="Keep the credential out of the metadata."))
    try:
        replace_file(file, masked)
        if recorded.first:
            replace_file(_get_prerequisites_path(file), mask_in_json(recorded.first, pushed.credentials))
            preload = [*preload, _get_prerequisites_path(file)]
    except OSError as error:
        return [*found, Code.MACHINE_ERROR.finding(f"cannot record to {file}: {error.strerror}")], []
    replay = ["gms-gate", "run", *(f"--preload={preloaded}" for preloaded in preload), f"--file={file}"]
    return found, [f"Recorded {plural(recorded.records, 'record')}. To replay: {shlex.join(replay)}"]
