"""Runs a child process with a deadline, an explicit environment and a cap on its output.

Every program that the gate runs for its own ends is started here. Three children in `gate.cli` are not,
because they keep the user's terminal and have no deadline: the user's own pushing command, the lender of a
stack, and the gate itself under Nox. Nor are the workers that are forked to share Python work.
"""

import os
import re
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from gate.host.background import Abandoned, check_cancelled
from gate.host.waiting import pause, wait_until
from gate.text import last_lines

OUTPUT_LIMIT = 8 * 2**20
_GRACE_SECONDS = 2.0
_TICK_SECONDS = 0.05
_EXIT_TICK_SECONDS = 0.002  # once both pipes are closed, the child is about to exit
_KILLED_STATUSES = -signal.SIGKILL, 128 + signal.SIGKILL  # a shell reports its own child's as the second
_KERNEL_COUNTERS = Path("/proc/vmstat")
# How Python (numpy and Arrow have subclasses), the C library, Rust and C++ report a lack of memory.
_OUT_OF_MEMORY_MESSAGE = re.compile(
    r"^[\w.]*MemoryError(:|$)|Cannot allocate memory$|^memory allocation of \d+ bytes failed|std::bad_alloc",
    re.MULTILINE,
)

Ending = Literal["exited", "timed out", "flooded"]


@dataclass(frozen=True)
class Finished:
    """Describes how a child process ended, and what it printed."""

    status: int
    ending: Ending
    stdout: str
    stderr: str
    left_children: bool = False  # any that it left running have been stopped
    killed_for_memory: bool = False  # by the kernel

    @property
    def ok(self) -> bool:
        """Return whether the child exited by itself with status 0."""
        return self.ending == "exited" and self.status == 0

    @property
    def out_of_memory(self) -> bool:
        """Return whether the child failed for lack of memory, which is no fault of its input."""
        if self.ending != "exited" or self.status == 0:
            return False
        return self.killed_for_memory or bool(_OUT_OF_MEMORY_MESSAGE.search(last_lines(self.stderr, 3)))

    @property
    def outcome(self) -> str:
        """Return how the child ended, in words that complete the sentence "the command ..."."""
        if self.ending != "exited":
            return "did not finish in time" if self.ending == "timed out" else "flooded its output"
        if self.out_of_memory:
            return "was killed for lack of memory" if self.killed_for_memory else "ran out of memory"
        return f"exited with {self.status}" if self.status >= 0 else f"was killed by signal {-self.status}"

    @property
    def tail(self) -> str:
        """Return the last lines of the child's standard error or, if that is empty, of its output."""
        return last_lines(self.stderr, 20) or last_lines(self.stdout, 20)


def run(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    seconds: float,
    cwd: Path | None = None,
    stdin: str = "",
    limit: int = OUTPUT_LIMIT,
    keep_tail: bool = False,
    linger: float | None = None,
    on_line: Callable[[str], None] | None = None,
    may_run: Callable[[], bool] | None = None,
) -> Finished:
    """Run a command for at most `seconds`, and then stop everything that is left in its process group.

    A stream that passes `limit` bytes ends the command, unless `keep_tail` asks for its last bytes.
    `stdin` is all that the command can read from its standard input.
    With `linger`, the command's own children have that many seconds to end before they count as left.
    With `on_line`, each line of standard output is handed over as it comes, and is not kept.
    With `may_run`, the process group is suspended for as long as that function returns false.
    A command that cannot be started ends with status 127, as in a shell.
    """
    check_cancelled()
    oom_kills_before = _count_oom_kills()
    try:
        with _open_input(stdin) as input_file:
            # A session of its own keeps the terminal's Ctrl-C away: the gate decides when a child stops.
            child = subprocess.Popen(
                [_encode_for_child(word) for word in command],
                env={_encode_for_child(name): _encode_for_child(value) for name, value in env.items()},
                cwd=cwd,
                stdin=input_file,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
    except OSError as error:
        return Finished(127, "exited", "", f"cannot start {command[0]}: {error.strerror}")
    stdout, stderr = bytearray(), bytearray()

    def on_tick() -> None:
        if on_line:
            _hand_over_lines(stdout, on_line)
        if may_run and not may_run():
            _suspend_until(child, may_run)

    with child:
        try:
            ending = _read_output(child, (stdout, stderr), seconds, limit, keep_tail, on_tick)
            left_children = False
            if ending == "exited" and linger is not None:
                left_children = not wait_until(lambda: not _is_group_running(child), linger)
        except Abandoned:
            # No SIGTERM first: with time to tidy up, the child could still send what it has buffered.
            _signal_group(child, signal.SIGKILL)
            raise
        finally:
            _stop_group(child)
    return Finished(
        child.returncode,
        ending,
        stdout.decode(errors="replace"),
        stderr.decode(errors="replace"),
        left_children,
        killed_for_memory=child.returncode in _KILLED_STATUSES and _count_oom_kills() > oom_kills_before,
    )


@contextmanager
def _open_input(text: str) -> Iterator[IO[bytes] | int]:
    """Give a child's standard input. It is a nameless file, because a write to a pipe could block."""
    if not text:
        yield subprocess.DEVNULL
        return
    with tempfile.TemporaryFile() as file:
        file.write(text.encode())
        file.seek(0)
        yield file


def _encode_for_child(text: str | Path) -> bytes:
    """Encode an argument or a variable in the locale's encoding or, if that cannot spell it, in UTF-8."""
    try:
        return os.fsencode(text)
    except UnicodeEncodeError:  # a profile's text under an ASCII locale; the child's own locale is UTF-8
        return str(text).encode(errors="surrogateescape")


def _read_output(
    child: "subprocess.Popen[bytes]",
    buffers: Sequence[bytearray],
    seconds: float,
    limit: int,
    keep_tail: bool,
    on_tick: Callable[[], None],
) -> Ending:
    """Read a child's standard output and error into the two buffers, until it exits, floods or times out."""
    deadline = time.monotonic() + seconds
    with selectors.DefaultSelector() as selector:
        for pipe, buffer in zip((child.stdout, child.stderr), buffers, strict=True):
            assert pipe
            selector.register(pipe, selectors.EVENT_READ, buffer)
        while time.monotonic() < deadline:
            check_cancelled()
            on_tick()
            # An orphan may keep the pipes open, so the child's exit decides, not the end of its output.
            exited = child.poll() is not None
            tick = _TICK_SECONDS if selector.get_map() else _EXIT_TICK_SECONDS
            ready = selector.select(0 if exited else tick)
            if exited and not ready:
                return "exited"
            for key, _ in ready:
                buffer = key.data
                if chunk := os.read(key.fd, 2**16):
                    buffer.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
                if len(buffer) > limit:
                    if not keep_tail:
                        return "flooded"
                    _keep_last_lines(buffer, limit)
    return "timed out"


def _keep_last_lines(buffer: bytearray, limit: int) -> None:
    """Cut a buffer to its last whole lines within `limit` bytes, so that no half secret escapes redaction."""
    line_end = buffer.find(b"\n", len(buffer) - limit)
    if line_end == -1:
        buffer.clear()
    else:
        del buffer[: line_end + 1]


def _hand_over_lines(buffer: bytearray, on_line: Callable[[str], None]) -> None:
    """Take each complete line out of the buffer, and pass it to `on_line`."""
    *lines, unfinished = buffer.split(b"\n")
    buffer[:] = unfinished
    for line in lines:
        on_line(line.decode(errors="replace"))


def _suspend_until(child: "subprocess.Popen[bytes]", may_run: Callable[[], bool]) -> None:
    """Suspend a child's process group, and resume it once `may_run` returns true."""
    _signal_group(child, signal.SIGSTOP)
    while not may_run():
        pause(_TICK_SECONDS)
    check_cancelled()  # what ended the wait may also have ended the need for this child
    _signal_group(child, signal.SIGCONT)


def _is_group_running(child: "subprocess.Popen[bytes]") -> bool:
    """Return whether anything but a zombie is left in a child's process group."""
    if not _signal_group(child, 0):
        return False
    # Imported here because it needs psutil, and the noxfile starts children with nothing but Nox installed.
    from gate.host.strays import is_group_alive

    return is_group_alive(child.pid)


def _signal_group(child: "subprocess.Popen[bytes]", number: int) -> bool:
    """Send a signal to a child's process group, and return whether anything was there to receive it."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, number)
        return True
    return False


def _stop_group(child: "subprocess.Popen[bytes]") -> None:
    """Stop a child's process group: with SIGTERM first, and then with SIGKILL."""
    try:
        if _signal_group(child, signal.SIGTERM):
            with suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_SECONDS)
    finally:
        _signal_group(child, signal.SIGKILL)


def _count_oom_kills() -> int:
    """Return how many processes Linux has killed to free memory, in any control group. Elsewhere return 0."""
    with suppress(OSError):
        if counter := re.search(r"^oom_kill (\d+)$", _KERNEL_COUNTERS.read_text(), re.MULTILINE):
            return int(counter[1])
    return 0
