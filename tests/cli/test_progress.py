"""The status line of slow work, on a pseudo-terminal. The tests wait for text, and never time anything."""

import fcntl
import io
import json
import os
import pty
import select
import struct
import subprocess
import termios
import threading
import tty
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress

import pytest

from gate import progress
from gate.cli import main
from gate.evidence.report import status_line
from gate.evidence.report.console import ConsoleObserver, say
from gate.evidence.report.status_line import show_progress
from gate.result import StepResult
from tests.support.records import dataset, file_bytes, schema, status
from tests.support.sample import GMS_GATE

ERASE = "\r\x1b[K"
PATIENCE_SECONDS = 60  # only a failing test waits this long
RECORDS = [status(dataset("a")), schema("id", urn=dataset("a"))]


class Terminal:
    """A pseudo-terminal that remembers all that was written to it."""

    def __init__(self):
        self._reader, self.descriptor = pty.openpty()
        tty.setraw(self.descriptor)
        self.file = os.fdopen(self.descriptor, "w", encoding="utf-8", buffering=1)
        self._received = b""

    def wait_for(self, text):
        """Read until the text has appeared, and return everything so far."""
        while text.encode() not in self._received:
            assert select.select([self._reader], [], [], PATIENCE_SECONDS)[0], self._received
            self._received += os.read(self._reader, 4096)
        return self._received.decode(errors="replace")

    def written(self):
        """Return everything that was written to the terminal."""
        self.file.write("<end>\n")
        return self.wait_for("<end>\n").removesuffix("<end>\n")

    def screen(self):
        """Return the lines that remain visible."""
        return [line.rpartition(ERASE)[2] for line in self.written().split("\n")]

    @contextmanager
    def attached(self):
        with redirect_stdout(self.file), redirect_stderr(self.file):
            yield

    def close(self):
        with suppress(OSError):
            self.file.close()
        os.close(self._reader)


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "1")
    opened = Terminal()
    yield opened
    opened.close()


@pytest.fixture
def no_delay(monkeypatch):
    monkeypatch.setattr(status_line, "DELAY_SECONDS", 0)
    monkeypatch.setattr(status_line, "_REDRAW_SECONDS", 0.01)


def test_a_slow_check_shows_progress_and_leaves_only_its_json(terminal, saved, gms_gate):
    gms_gate("check", saved(RECORDS)).assert_passed()  # fills the cache
    command = [*GMS_GATE, "check", "-", "--json"]
    streams = {"stdin": subprocess.PIPE, "stdout": terminal.descriptor, "stderr": terminal.descriptor}
    with subprocess.Popen(command, **streams) as check:
        terminal.wait_for("s  checking")  # It is slow for as long as its input stays open.
        check.communicate(file_bytes(RECORDS))

    assert check.returncode == 0
    assert json.loads("\n".join(terminal.screen()))["files"][0]["records"] == 2


def test_the_line_says_what_is_done_and_how_far_it_is(terminal, no_delay):
    with terminal.attached(), show_progress("checking"), progress.doing("the old release"):
        for number in progress.track(range(1, 1201), "record"):
            if number == 1000:
                terminal.wait_for("s  checking: the old release: record 1,000 of 1,200")

    assert terminal.screen() == [""]


def test_quick_work_writes_nothing(terminal, monkeypatch):
    monkeypatch.setattr(status_line, "DELAY_SECONDS", 3600)
    with terminal.attached(), show_progress("checking"):
        say("done")

    assert terminal.written() == "done\n"


def test_other_output_gets_a_clean_line_and_the_status_returns_below_it(terminal, no_delay):
    with terminal.attached(), show_progress("first") as activity:
        terminal.wait_for("first")
        say("a finding")
        activity.text = "second"
        terminal.wait_for("second")

    assert terminal.screen() == ["a finding", ""]


def test_an_error_erases_the_line(terminal, no_delay):
    def fail_slowly():
        with terminal.attached(), show_progress("checking"):
            terminal.wait_for("checking")
            raise KeyError

    with pytest.raises(KeyError):
        fail_slowly()
    assert terminal.screen() == [""]


def test_a_line_that_pytest_has_begun_is_spared(terminal, no_delay):
    os.write(terminal.descriptor, b"test_a.py ")
    with terminal.attached(), show_progress("starting", on_new_line=True):
        terminal.wait_for("starting")

    assert terminal.screen() == ["test_a.py ", ""]


def test_the_line_fits_the_terminal_and_cannot_steer_it(terminal, no_delay):
    fcntl.ioctl(terminal.descriptor, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
    with terminal.attached(), show_progress("\x1b[2J\n" + "表" * 100 + " the end"):
        terminal.wait_for("the end")
    line = terminal.written().split(ERASE)[1]

    assert len(line) < 60
    assert line.isprintable()
    assert "表" not in line


@pytest.mark.parametrize("kind", ["a pipe", "a dumb terminal"])
def test_elsewhere_nothing_is_even_noted(terminal, no_delay, monkeypatch, kind):
    if kind == "a dumb terminal":
        monkeypatch.setenv("TERM", "dumb")
    threads = set(threading.enumerate())
    with redirect_stderr(io.StringIO() if kind == "a pipe" else terminal.file), show_progress("checking"):
        assert progress.track(RECORDS, "record") is RECORDS
        assert set(threading.enumerate()) <= threads


def test_a_step_shows_its_progress_although_standard_output_is_piped(terminal, no_delay):
    observer, step, piped = ConsoleObserver(), StepResult("aspects", "default", "passed"), io.StringIO()
    with redirect_stdout(piped), redirect_stderr(terminal.file):
        observer.started(step)
        observer.progress(step, "read 40% of 15,000")
        terminal.wait_for("default: aspects: read 40% of 15,000")
        observer.finished(step, [])

    assert terminal.screen() == [""]
    assert "\x1b" not in piped.getvalue()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("check a.json b.json", "checking: file 2 of 2: reading record 2 of 2"),
        ("check a.json --previous b.json", "checking: the previous release: reading record 2 of 2"),
        ("diff a.json b.json", "comparing: the new release: reading record 2 of 2"),
        ("contracts export a.json --out out", "contracts: reading record 2 of 2"),
        ("serve --preload a.json -- true", "preparing the server: parsing a.json"),
        ("serve -- true", "reviewing what was sent"),
        ("verify bundles", "verifying: bundle 2 of 2"),
        ("history bundles", "reading the history: bundle 2 of 2"),
    ],
    ids=["check", "previous", "diff", "contracts", "preload", "review", "verify", "history"],
)
def test_a_command_notes_its_work(terminal, saved, monkeypatch, arguments, expected):
    for name in ("a.json", "b.json", "bundles/1/summary.json", "bundles/2/summary.json"):
        saved(RECORDS, name)
    noted = []

    class Notes(list):
        """Keeps what the line would say at the end of each activity."""

        def remove(self, activity):
            noted.append(": ".join(map(str, self)))
            super().remove(activity)

    @contextmanager
    def watching():
        with progress.watching():
            progress._state.activities = Notes()
            yield []

    monkeypatch.setattr(status_line, "watching", watching)
    monkeypatch.setattr(status_line, "DELAY_SECONDS", 3600)
    monkeypatch.setattr(terminal.file, "write", len)  # Nobody reads the terminal, so it could fill up.
    with redirect_stderr(terminal.file):
        main(arguments.split())

    assert expected in noted
