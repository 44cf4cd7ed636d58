"""`nox -s review`: shows how the candidate differs from the locks, and writes them on `--accept`."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from gate.cli.commands.lock_refresh import configure, lock_paths
from gate.compose.locks.candidate import Candidate, CandidateFolder, Locks, read_locks
from gate.compose.locks.review import PinChange, audit_locks, find_pin_changes
from gate.evidence.report import markdown
from gate.evidence.report.console import say
from gate.evidence.report.markdown import code
from gate.findings import Code, Exit, GateError
from gate.text import plural

__all__ = ["configure", "execute"]

_HEAD = ("What", "Pin", "Locked", "Candidate")
_COMPATIBILITY = (
    "DataHub itself has moved under its release tag. This needs a compatibility review: "
    "no earlier run is evidence for the new pins."
)


def execute(args: argparse.Namespace) -> int:
    """Validate the new locks that `lock-refresh` proposed, and show how they differ from the current ones.

    A difference fails the command, unless `--accept` writes it to the locks. If none were proposed, validate
    and list the current locks.
    """
    paths = lock_paths(args)
    folder = CandidateFolder(args.candidate, paths)
    present = read_locks(paths)
    candidate = folder.read(present)
    locks, files = (candidate.locks, folder.files) if candidate else (present, paths)
    findings = audit_locks(locks, files, args.cli_lock.name)
    if findings:
        raise GateError(findings)
    if not candidate:
        if args.accept:
            raise Code.USAGE.error("there is no candidate to accept; `nox -s lock-refresh` makes one")
        _show_locked_pins(present)
        say("The locks are well formed and agree with each other. With no candidate, no registry was asked.")
        return Exit.PASSED

    moved = find_pin_changes(present, candidate.locks)
    _show_moved_pins(candidate, moved)
    text = _render_markdown(candidate, moved)
    folder.markdown.write_text(text, encoding="utf-8")
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("a", encoding="utf-8") as file:
            file.write(text)
    if moved:
        say(f"for a pull request: {folder.markdown}")
    if args.accept:
        for path in folder.accept(present, candidate):
            say(f"wrote {path}")
    elif moved:
        raise Code.LOCK_DRIFT.error(f"the candidate differs from the locks in {plural(len(moved), 'pin')}")
    return Exit.PASSED


def _show_moved_pins(candidate: Candidate, moved: Sequence[PinChange]) -> None:
    """Print the old and new value of each pin that proposed locks change, and warn if one is DataHub's."""
    if moved:
        rows = [
            (move.subject, move.pin, _shorten_hash(move.before), _shorten_hash(move.after)) for move in moved
        ]
        _show_table(_HEAD, rows)
    say(_headline(candidate, moved))
    if any(move.is_datahub for move in moved):
        say((_COMPATIBILITY, "bold yellow"))


def _render_markdown(candidate: Candidate, moved: Sequence[PinChange]) -> str:
    """Return a Markdown table of the pins that proposed locks change, for a pull request or a job's summary.

    It has a heading, a count and, if one of the pins is DataHub's own, a warning.
    """
    rows = [(code(move.subject), move.pin, code(move.before), code(move.after)) for move in moved]
    return markdown.document(
        [
            "## Lock review",
            _headline(candidate, moved),
            markdown.alert("WARNING", _COMPATIBILITY) if any(move.is_datahub for move in moved) else None,
            markdown.table(_HEAD, rows) if moved else None,
        ]
    )


def _show_locked_pins(locks: Locks) -> None:
    """Print a table of what the locks pin."""
    upstream = locks["image-lock"]["upstream"]
    cli = locks["cli-lock"]
    rows = [
        (role, "{repository}:{tag}".format(**image), _shorten_hash(image["digest"]))
        for role, image in locks["image-lock"]["images"].items()
    ]
    rows.append(("upstream", "{repository} {version}".format(**upstream), _shorten_hash(upstream["commit"])))
    rows.append(
        ("compose", upstream["compose_path"].rpartition("/")[2], _shorten_hash(upstream["compose_sha256"]))
    )
    rows.append(("cli", cli["requirement"], plural(len(cli["packages"]), "package")))
    _show_table(("Part", "Name", "Locked"), rows)


def _headline(candidate: Candidate, moved: Sequence[PinChange]) -> str:
    """Return a line with the number of pins that proposed locks change, and what was looked up and when."""
    pins = plural(len(moved), "pin") if moved else "Nothing"
    return f"{pins} moved. Resolved at {candidate.resolved_at}: {', '.join(candidate.parts)}."


def _shorten_hash(value: str) -> str:
    """Cut a hash to twelve digits, as Docker shows it, and leave any other value as it is."""
    digits = value.removeprefix("sha256:")
    return digits[:12] if len(digits) >= 40 and digits.isalnum() else value


def _show_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print rows in aligned columns under a bold heading."""
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    for row in (head, *rows):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        say((line.rstrip(), "bold" if row is head else ""))
    say()
