"""`nox -s review`: shows how the candidate differs from the locks, and writes them on `--accept`."""

import argparse
import os
from pathlib import Path

from gate.cli.commands.lock_refresh import configure, lock_paths
from gate.cli.lock_review import moves_markdown, show_moves, show_pins
from gate.compose.locks.candidate import CandidateFolder, read_locks
from gate.compose.locks.review import audit_locks, find_pin_changes
from gate.evidence.report.console import say
from gate.findings import Code, Exit, GateError
from gate.text import plural

__all__ = ["configure", "execute"]


def execute(args: argparse.Namespace) -> int:
    paths = lock_paths(args)
    folder, present = CandidateFolder(args.candidate, paths), read_locks(paths)
    candidate = folder.read(present)
    if findings := audit_locks(candidate.locks, folder.files) if candidate else audit_locks(present, paths):
        raise GateError(findings)
    if not candidate:
        if args.accept:
            raise Code.USAGE.error("there is no candidate to accept; `nox -s lock-refresh` makes one")
        show_pins(present)
        say("The locks are well formed and agree with each other. With no candidate, no registry was asked.")
        return Exit.PASSED

    moved = find_pin_changes(present, candidate.locks)
    show_moves(candidate, moved)
    text = moves_markdown(candidate, moved)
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
