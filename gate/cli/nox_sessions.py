"""Hands what Nox has created to a command of the gate. It imports nothing that Nox alone lacks."""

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
    WHEEL_PARAMS, CLI_PARAMS = FLAGS_WITH_PIP, FLAGS_WITHOUT_PIP

    def __init__(self, root: Path, dependencies: list[str]) -> None:
        self._root, self._dependencies = root, dependencies
        self._interpreter, self._cli = sys.executable, ""
        self.lacks_dependencies = not _are_met(dependencies, sys.path)
        self.envdir = self._claim_envdir()
        # Without one the sessions have no environment, and the gate gets Python 3.10 or says why it cannot.
        found = installed_python()
        self.python: str | Literal[False] = str(found) if found else False
        logging.getLogger("nox").addFilter(_watch_nox)

    def provide_cli(self, session: nox.Session) -> None:
        self._cli = _location(session)

    def provide_dependencies(self, session: nox.Session) -> None:
        if not (location := _location(session)):
            session.error("The gate's dependencies need a virtual environment, or `pip install .` first.")
        self._interpreter = f"{location}/bin/python"
        if _are_met(self._dependencies, list(map(str, Path(location).glob("lib/*/site-packages")))):
            return
        session.log("Installing the gate's dependencies")
        try:
            session.install(*self._dependencies, log=False)
        except nox.command.CommandFailed:
            session.warn(Code.INSTALL_FAILED.advice)
            sys.exit(Exit.UNFIT)

    def run(self, session: nox.Session, command: str) -> None:
        """Not through `session.run`: flags skip that, and it kills a teardown half a second after Ctrl-C."""
        start = [self._interpreter, "-c", _CHILD, str(self._root)]
        arguments = [command, _location(session), self._cli, *session.posargs]
        with subprocess.Popen([*start, *arguments], cwd=session.invoked_from) as child:
            status = _wait_and_forward_signals(child)
        if status:
            # `session.error` would make every status 1, and let later sessions run.
            sys.exit(status if status > 0 else 128 - status)

    def _claim_envdir(self) -> str:
        """This checkout's folder in the cache, or its next if another Nox is using that one."""
        with suppress(OSError):  # the gate will say what is wrong with the cache
            for number in itertools.count(1):
                folder = cache_folder() / f"nox-{sha256(bytes(self._root))[:8]}-{number}"
                folder.mkdir(exist_ok=True)
                self._claim = (folder / "lock").open("w")  # held until this process ends
                with suppress(BlockingIOError):
                    fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return str(folder)
                self._claim.close()
        return ".nox"


def _watch_nox(record: logging.LogRecord) -> bool:
    """Its log is the only sign that Nox is about to skip a session, and then to exit with 0."""
    error = sys.exc_info()[1]
    if isinstance(error, InterpreterNotFound) and record.levelno == logging.WARNING:
        sys.exit(f"{error}, and a session that is skipped has not passed.")
    return record.funcName != "uv_version"  # it remarks on a missing uv even where it has no use for one


def _location(session: nox.Session) -> str:
    """Of the session's environment; empty if it has none."""
    return "" if session.venv_backend == "none" else str(Path(session.bin).parent)


def _are_met(dependencies: list[str], path: list[str]) -> bool:
    for wanted in map(Requirement, dependencies):
        if wanted.marker is None or wanted.marker.evaluate():
            found = next(iter(distributions(name=wanted.name, path=path)), None)
            if found is None or found.version not in wanted.specifier:
                return False
    return True


def _wait_and_forward_signals(child: "subprocess.Popen[bytes]") -> int:
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    previous = {each: signal.signal(each, lambda number, _: child.send_signal(number)) for each in numbers}
    try:
        return child.wait()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
