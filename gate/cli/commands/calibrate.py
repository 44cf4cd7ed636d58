"""`gms-gate calibrate`: replays the recordings of a real GMS, and lists where a server differs."""

import argparse
from fnmatch import fnmatchcase
from pathlib import Path

from gate.cli.flags import nonempty_path
from gate.cli.observers import choose_observer
from gate.evidence.report.console import say, show_findings
from gate.findings import Code
from gate.run.calibrate import report
from gate.run.calibrate.calibration import Calibration, calibrate
from gate.run.calibrate.recordings import Recording, load_recordings
from gate.run.request import RunRequest
from gate.text import did_you_mean, plural

_SERVERS = {
    "stand-in": "the stand-in",
    "other-images": "images that are not shown to be the official ones",
    "official-images": "the official images",
}


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `calibrate`."""
    add = parser.add_argument
    add("--stand-in", action="store_true", help="replay on the embedded stand-in; needs no Docker")
    add("--only", action="append", metavar="NAME", help="a recording, a topic or a pattern; may be repeated")
    add(
        "--output",
        type=nonempty_path,
        default=Path("calibration.json"),
        metavar="FILE",
        help="where to write the report; by default %(default)s",
    )
    add("--lock", type=nonempty_path, metavar="PATH", help="another image lock, such as a mirror's")
    add(
        "--upstream-compose",
        type=nonempty_path,
        metavar="PATH",
        help="DataHub's Compose file, in place of a download",
    )


def execute(args: argparse.Namespace) -> int:
    """Replay requests recorded from a real GMS on the Compose stack or the stand-in, and compare the results.

    Print the recordings that differ, write a JSON report, and return the exit status.
    """
    if args.stand_in and (args.lock or args.upstream_compose):
        raise Code.USAGE.error("--stand-in starts no stack, so it takes no lock and no Compose file")
    recordings = _select_recordings(args.only or ["*"])
    report.require_writable(args.output)
    request = RunRequest(
        "rehearse" if args.stand_in else "run", lock=args.lock, upstream_compose=args.upstream_compose
    )
    calibration = calibrate(request, recordings, choose_observer(verbose=True))
    _show_calibration(calibration)
    report.write(calibration, args.output)
    say(f"report: {args.output}")
    return calibration.exit_status


def _select_recordings(patterns: list[str]) -> list[Recording]:
    """Return the bundled recordings of a real GMS that match any of these names, name prefixes or globs.

    A prefix is a topic: the part of a name before a dot. Raise a usage error if a pattern matches nothing.
    """
    recordings = load_recordings()
    names = [recording.name for recording in recordings]
    chosen = set()
    for pattern in patterns:
        matches = [name for name in names if fnmatchcase(name, pattern) or name.startswith(f"{pattern}.")]
        if not matches:
            topics = [name.partition(".")[0] for name in names]
            raise Code.USAGE.error(
                f"no recording is named `{pattern}`{did_you_mean(pattern, topics + names)}"
            )
        chosen.update(matches)
    return [recording for recording in recordings if recording.name in chosen]


def _show_calibration(calibration: Calibration) -> None:
    """Print the recordings of a real GMS that the tested server did not reproduce, and how many it did.

    If the replay did not finish, say so instead of giving that count.
    """
    show_findings(finding for finding in calibration.troubles if finding.step is None)
    say()
    show_findings(comparison.finding() for comparison in calibration.differing)
    if calibration.differing:
        names = [comparison.recording.name for comparison in calibration.differing]
        say(("differing: ", "bold"), ", ".join(names))
    if calibration.alone is None:
        say(("unfinished", "bold red"), ": nothing is known of the recordings that are not listed")
    else:
        agreeing = calibration.recordings - len(calibration.differing)
        server = _SERVERS[calibration.server]
        say(f"{agreeing:,} of {plural(calibration.recordings, 'recording')} agree with {server}")
