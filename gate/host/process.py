"""The only place that starts a child: always with a deadline, an explicit environment and a cap."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gate.host.background import Abandoned, check_cancelled
from gate.host.memory import complains_of_memory, kills_for_memory
from gate.text import last_lines

OUTPUT_LIMIT = 8 * 2**20
_GRACE_SECONDS = 2.0
_TICK_SECONDS = 0.05
_KILLED = -signal.SIGKILL, 128 + signal.SIGKILL  # the second is how a shell reports it of its own child

Ending = Literal["exited", "timed out", "flooded"]


@dataclass(frozen=True)
class Finished:
    status: int
    ending: Ending
    stdout: str
    stderr: str
    left_children: bool = False  # they have been stopped
    killed_for_memory: bool = False  # by the kernel

    @property
    def ok(self) -> bool:
        return self.ending == "exited" and self.status == 0

    @property
    def out_of_memory(self) -> bool:
        failed = self.ending == "exited" and self.status != 0
        return failed and (self.killed_for_memory or complains_of_memory(self.stderr))

    @property
    def outcome(self) -> str:
        """Completes the sentence "the command ..."."""
        if self.ending != "exited":
            return "did not finish in time" if self.ending == "timed out" else "flooded its output"
        if self.out_of_memory:
            return "was killed for lack of memory" if self.killed_for_memory else "ran out of memory"
        return f"exited with {self.status}" if self.status >= 0 else f"was killed by signal {-self.status}"

    @property
    def tail(self) -> str:
        """The child's own last words."""
        return last_lines(self.stderr, 20) or last_lines(self.stdout, 20)


def run(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    seconds: float,
    cwd: Path | None = None,
    limit: int = OUTPUT_LIMIT,
    keep_tail: bool = False,
    linger: float | None = None,
    on_line: Callable[[str], None] | None = None,
    may_run: Callable[[], bool] | None = None,
) -> Finished:
    """Runs a command to its end, then stops everything left in its process group.

    A stream that passes `limit` bytes ends the command, unless `keep_tail` asks for its last bytes.
    With `linger`, what it leaves in its group has that many seconds to end, or counts as left.
    With `on_line`, each line of its standard output is handed over as it comes, and is not kept.
    With `may_run`, its group is suspended for as long as that is false.
    A command that cannot be started ends with status 127, as in a shell.
    """
    check_cancelled()
    kills_before = kills_for_memory()
    try:
        # A session of its own keeps the terminal's Ctrl-C away: the gate decides when a child stops.
        child = subprocess.Popen(
            [_encoded(word) for word in command],
            env={_encoded(name): _encoded(value) for name, value in env.items()},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        return Finished(127, "exited", "", f"cannot start {command[0]}: {error.strerror}")
    streams = bytearray(), bytearray()

    def meanwhile() -> None:
        if on_line:
            _hand_over_lines(streams[0], on_line)
        if may_run and not may_run():
            _suspend_until(child, may_run)

    with child:
        try:
            ending = _collect(child, streams, time.monotonic() + seconds, limit, keep_tail, meanwhile)
            left_children = ending == "exited" and linger is not None and _outlived(child, linger)
        except Abandoned:
            _signal_group(child, signal.SIGKILL)  # with time to tidy up, it could still send what it holds
            raise
        finally:
            _stop_group(child)
    stdout, stderr = (stream.decode(errors="replace") for stream in streams)
    killed_for_memory = child.returncode in _KILLED and kills_for_memory() > kills_before
    return Finished(child.returncode, ending, stdout, stderr, left_children, killed_for_memory)


def _encoded(text: str | Path) -> bytes:
    try:
        return os.fsencode(text)
    except UnicodeEncodeError:  # a profile's text, under an ASCII locale; the child's own is UTF-8
        return str(text).encode(errors="surrogateescape")


def _collect(
    child: "subprocess.Popen[bytes]",
    streams: Sequence[bytearray],
    deadline: float,
    limit: int,
    keep_tail: bool,
    meanwhile: Callable[[], None],
) -> Ending:
    with selectors.DefaultSelector() as selector:
        for pipe, stream in zip((child.stdout, child.stderr), streams, strict=True):
            assert pipe
            selector.register(pipe, selectors.EVENT_READ, stream)
        while time.monotonic() < deadline:
            check_cancelled()
            meanwhile()
            # An orphan may hold the pipes open, so the child's exit decides, not the end of its output.
            exited = child.poll() is not None
            ready = selector.select(0 if exited else _TICK_SECONDS if selector.get_map() else 0.002)
            if exited and not ready:
                return "exited"
            for key, _ in ready:
                if chunk := os.read(key.fd, 2**16):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
                if len(key.data) > limit:
                    if not keep_tail:
                        return "flooded"
                    # Cut at a line's end, so that half a secret cannot slip past redaction.
                    del key.data[: key.data.find(b"\n", len(key.data) - limit) + 1 or len(key.data)]
    return "timed out"


def _hand_over_lines(stream: bytearray, on_line: Callable[[str], None]) -> None:
    *lines, unfinished = stream.split(b"\n")
    stream[:] = unfinished
    for line in lines:
        on_line(line.decode(errors="replace"))


def _suspend_until(child: "subprocess.Popen[bytes]", may_run: Callable[[], bool]) -> None:
    _signal_group(child, signal.SIGSTOP)
    while not may_run():
        check_cancelled()
        time.sleep(_TICK_SECONDS)
    check_cancelled()  # what ended the wait may also have ended the need for this child
    _signal_group(child, signal.SIGCONT)


def _outlived(child: "subprocess.Popen[bytes]", seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while _signal_group(child, 0) and _at_work(child.pid):
        if time.monotonic() > deadline:
            return True
        time.sleep(_TICK_SECONDS)
    return False


def _at_work(group: int) -> bool:
    """A zombie is not, and a container without an init keeps its zombies."""
    import psutil  # here: the noxfile starts children with nothing but Nox installed

    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) == group and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                return True
    return False


def _signal_group(child: "subprocess.Popen[bytes]", number: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, number)
        return True
    return False


def _stop_group(child: "subprocess.Popen[bytes]") -> None:
    try:
        if _signal_group(child, signal.SIGTERM):
            with suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_SECONDS)
    finally:
        _signal_group(child, signal.SIGKILL)
