"""Does the work of noxfile.py's sessions: it hands the environments that Nox creates to a gate command.

It runs in Nox's own process, so it imports nothing that an environment with only Nox would lack.
"""

import fcntl
import itertools
import logging
import signal
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import Literal

import nox
from nox.virtualenv import InterpreterNotFound
from packaging.requirements import Requirement

from gate.findings import Code, Exit
from gate.host.files import cache_folder
from gate.host.python import FLAGS_WITH_PIP, FLAGS_WITHOUT_PIP, installed_python
from gate.text import sha256

_CHILD = "import sys; sys.path[0] = sys.argv.pop(1); from gate.cli.nox_child import main; sys.exit(main())"


class Sessions:
    """The state that one invocation of Nox shares between its sessions."""

    # virtualenv's flags for the wheel's environment, and for the official CLI's.
    WHEEL_PARAMS = FLAGS_WITH_PIP
    CLI_PARAMS = FLAGS_WITHOUT_PIP

    def __init__(self, root: Path, dependencies: list[str]) -> None:
        self._root = root
        self._dependencies = dependencies
        self._interpreter = sys.executable  # a Python that has the gate's dependencies
        self._cli_environment = ""
        self.lacks_dependencies = not _are_installed(dependencies, sys.path)
        self.envdir = self._lock_envdir()
        # Without Python 3.10 the sessions have no environment; the gate then gets it, or says why it cannot.
        found = installed_python()
        self.python: str | Literal[False] = str(found) if found else False
        logging.getLogger("nox").addFilter(_filter_nox_log)

    def provide_cli(self, session: nox.Session) -> None:
        """Remember this Nox session's virtualenv, so that later sessions use it for DataHub's CLI."""
        self._cli_environment = _environment_folder(session)

    def provide_dependencies(self, session: nox.Session) -> None:
        """Install the gate's dependencies into this Nox session's virtualenv, unless they are already there.

        Later sessions run the gate with that virtualenv's Python.
        """
        location = _environment_folder(session)
        if not location:
            session.error("The gate's dependencies need a virtual environment, or `pip install .` first.")
        self._interpreter = f"{location}/bin/python"
        if _are_installed(self._dependencies, list(map(str, Path(location).glob("lib/*/site-packages")))):
            return
        session.log("Installing the gate's dependencies")
        try:
            session.install(*self._dependencies, log=False)
        except nox.command.CommandFailed:
            session.warn(Code.INSTALL_FAILED.advice)
            sys.exit(Exit.UNFIT)

    def run(self, session: nox.Session, command: str) -> None:
        """Run a command of the gate in a child process, and end Nox with its exit status if it fails.

        `session.run` will not do: some of Nox's flags skip it, and it kills a teardown half a second
        after Ctrl-C.
        """
        start = [self._interpreter, "-c", _CHILD, str(self._root)]
        arguments = [command, _environment_folder(session), self._cli_environment, *session.posargs]
        with subprocess.Popen([*start, *arguments], cwd=session.invoked_from) as child:
            status = _wait_and_forward_signals(child)
        if status:
            # `session.error` would make every status 1, and let later sessions run.
            sys.exit(status if status > 0 else 128 - status)

    def _lock_envdir(self) -> str:
        """Return a cache folder for Nox's virtualenvs, and hold a file lock on it to keep other Noxes out.

        The first unlocked folder for this checkout is taken. If the cache is unusable, return ".nox".
        """
        with suppress(OSError):  # the gate will say what is wrong with the cache
            for number in itertools.count(1):
                folder = cache_folder() / f"nox-{sha256(bytes(self._root))[:8]}-{number}"
                folder.mkdir(exist_ok=True)
                self._lock_file = (folder / "lock").open("w")  # held until this process ends
                with suppress(BlockingIOError):
                    fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return str(folder)
                self._lock_file.close()
        return ".nox"


def _filter_nox_log(record: logging.LogRecord) -> bool:
    """Filter Nox's log: exit if a session is skipped for lack of Python, and drop remarks about uv.

    The log is the only sign that Nox is about to skip a session, and then to exit with 0.
    """
    error = sys.exc_info()[1]
    if isinstance(error, InterpreterNotFound) and record.levelno == logging.WARNING:
        sys.exit(f"{error}, and a session that is skipped has not passed.")
    return record.funcName != "uv_version"  # it remarks on a missing uv even where it has no use for one


def _environment_folder(session: nox.Session) -> str:
    """Return the folder of the session's virtual environment, or an empty string if it has none."""
    return "" if session.venv_backend == "none" else str(Path(session.bin).parent)


def _are_installed(dependencies: list[str], path: list[str]) -> bool:
    """Return whether every requirement is installed, in a fitting version, in the folders of `path`."""
    for wanted in map(Requirement, dependencies):
        if wanted.marker is None or wanted.marker.evaluate():
            found = next(iter(distributions(name=wanted.name, path=path)), None)
            if found is None or found.version not in wanted.specifier:
                return False
    return True


def _wait_and_forward_signals(child: "subprocess.Popen[bytes]") -> int:
    """Wait for the child and return its status, passing on SIGINT, SIGTERM and SIGHUP meanwhile."""

    def forward(number: int, _frame: object) -> None:
        child.send_signal(number)

    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    previous = {number: signal.signal(number, forward) for number in numbers}
    try:
        return child.wait()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
