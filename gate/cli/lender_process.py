"""Runs a lender as a child process, for `serve --real` and for a pytest session.

The child removes the stack as soon as its parent says so, or is gone. So even a parent that is killed leaves
nothing behind. It shows its progress on standard error, and answers its parent on standard output.
"""

import json
import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from gate.cli.real_stack import StackChoice, save_for_report
from gate.evidence.report.console import ConsoleObserver, say
from gate.findings import Code, Finding, GateError
from gate.host.redaction import Redactor
from gate.host.signals import catch_signals, interruptible
from gate.host.waiting import wait_until
from gate.host.workspace import Workspace
from gate.result import StepResult
from gate.run.real.lending import messages
from gate.run.real.lending.channel import listen
from gate.run.real.lending.loan import PRIVATE_SOCKET, SHARED_SOCKET, LenderAddress
from gate.run.real.lending.messages import Ended, Listening
from gate.step import findings_from_error

# A project may have a `gate` of its own, so ours is imported before the child takes on its parent's path.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:3]; import gate; sys.path[:] = sys.argv[3:];"
    " from gate.cli.lender_process import main; main(sys.argv[1])"
)
_PACKAGE_PARENT = Path(__file__).parents[2]
_TICK_SECONDS = 0.2
_EXIT_SECONDS = 10  # how long the child may live on after its last message


class LenderProcess:
    """A child process that owns a stack. Call `stop` whatever `wait_for_address` did.

    It starts the stack for the first borrower. With `shared`, every process of this user can find it, and
    otherwise only those that are given its address.
    """

    def __init__(self, choice: StackChoice, *, shared: bool) -> None:
        orders = json.dumps({"choice": choice.to_json(), "shared": shared, "parent": os.getpid()})
        self._child = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, orders, _PACKAGE_PARENT, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if sys.stderr else subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,  # This keeps Ctrl-C away: the parent may still have to read back.
        )
        self._ended: Ended | None = None

    @property
    def is_running(self) -> bool:
        """Return whether the lender still runs."""
        return self._child.poll() is None

    def wait_for_address(self) -> LenderAddress:
        """Wait until the lender listens. Raise GateError if it cannot, as when the lock is invalid."""
        message = self._receive()
        if isinstance(message, Listening):
            return LenderAddress(Path(message.socket), message.lock)
        self._ended = message
        raise GateError([*message.failure, *message.teardown])

    def stop(self) -> Ended:
        """Have the lender remove the stack, and return how it ended. No caught signal cuts this short."""
        assert self._child.stdin and self._child.stdout  # noqa: PT018
        with interruptible(False):
            with suppress(OSError, ValueError), self._child.stdin as orders:
                orders.write(b"stop\n")  # Closing is not enough, since a fork of ours may hold the pipe too.
            while self._ended is None:
                if isinstance(message := self._receive(), Ended):
                    self._ended = message
            wait_until(lambda: not self.is_running, _EXIT_SECONDS)
            self._child.stdout.close()
        return self._ended

    def _receive(self) -> Listening | Ended:
        """Wait for the child's next message. If it has died, nothing proves that its stack is gone."""
        assert self._child.stdout
        while True:
            if not _is_readable(self._child.stdout.fileno()):
                continue
            line = self._child.stdout.readline()
            if not line:
                break
            with suppress(ValueError):  # A hook in site-packages may print a line of its own.
                if isinstance(message := messages.decode(line), Listening | Ended):
                    return message
        status = self._child.wait()
        outcome = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return Ended(
            teardown=[Code.TEARDOWN.finding(f"the stack may remain: the process that owned it {outcome}")]
        )


def main(orders_json: str) -> None:
    """Be the child process: lend a stack until the parent says stop, or is gone."""
    orders = json.loads(orders_json)
    with os.fdopen(os.dup(1), "wb") as parent, catch_signals():
        os.dup2(2, 1)  # The observer prints to standard output.
        try:
            choice = StackChoice.from_json(orders["choice"])
            ended = _lend(choice, orders["shared"], orders["parent"], parent)
        except Exception as error:
            ended = Ended(failure=findings_from_error(error))
        _tell(parent, ended)
        os._exit(0)  # All is removed and written, and a parent that has gone cannot be told any more.


def _lend(choice: StackChoice, shared: bool, parent_pid: int, parent: BinaryIO) -> Ended:
    """Own a stack from its start to its teardown, and return how that went."""
    # Imported here, because a parent that only borrows must start quickly.
    from gate.run.real.lending.lender import Lender
    from gate.run.real.stack import ReusableStack

    stack = ReusableStack(choice.to_request(), _StackProgress())
    lender = Lender(stack, say)

    def stop_with_parent() -> None:
        while os.getppid() == parent_pid and not _is_readable(0):
            pass
        lender.stop()
        signal.pthread_kill(main_thread, signal.SIGTERM)  # This ends a start or a reset that is under way.

    main_thread = threading.get_ident()
    with Workspace.new() as workspace:
        path = workspace.path / (SHARED_SOCKET if shared else PRIVATE_SOCKET)
        listener = listen(path)
        if shared:
            workspace.publish()
        _tell(parent, Listening(str(path), stack.lock))
        threading.Thread(target=stop_with_parent, daemon=True).start()
        ended = lender.run(listener, outlives_failure=not shared)
    has_failed = any(finding.severity == "error" for finding in [*ended.failure, *ended.teardown])
    if has_failed and stack.logs:
        redact = Redactor(lender.credentials)
        logs = {name: redact(log.decode()).encode() for name, log in stack.logs.items()}
        ended.notes.append(save_for_report("The logs of the services", logs, choice.folder))
    return ended


def _is_readable(descriptor: int) -> bool:
    """Wait a moment for data in a pipe, or for its end. A longer wait could miss another thread's signal."""
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(_TICK_SECONDS * 1000))


def _tell(parent: BinaryIO, message: Listening | Ended) -> None:
    """Send a message to the parent, unless it has gone."""
    with suppress(OSError):
        parent.write(messages.encode(message))
        parent.flush()


class _StackProgress(ConsoleObserver):
    """Prints each step of starting and removing the stack. Their findings are the parent's to show."""

    def __init__(self) -> None:
        super().__init__(verbose=True)

    def started(self, step: StepResult) -> None:
        """Begin to show the step's progress. A stack has no variants, so its title names none."""
        super().started(replace(step, variant=None))

    def finished(self, step: StepResult, findings: Sequence[Finding]) -> None:
        """Print the step's outcome."""
        super().finished(replace(step, variant=None), [])
