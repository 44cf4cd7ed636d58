"""Finds Python 3.10, the version that producer and CLI both run on."""

import os
from collections.abc import Iterator
from pathlib import Path

import uv

from gate._codes import Code
from gate._host import process

VERSION = "3.10"
_PROBE = (
    "import os, sys;"
    "print(sys.implementation.name, '%d.%d' % sys.version_info[:2], os.path.realpath(sys.executable))"
)


def find_python() -> Path:
    """Looks on PATH, under pyenv and under uv, then lets uv install it."""
    for candidate in _candidates():
        # A pyenv shim needs the user's environment to decide, and may well decide to fail.
        answer = process.run([candidate, "-I", "-S", "-c", _PROBE], env=os.environ, seconds=20)
        implementation, _, rest = answer.stdout.rstrip("\n").partition(" ")
        version, _, executable = rest.partition(" ")
        if answer.ok and (implementation, version) == ("cpython", VERSION):
            return Path(executable)
    raise Code.PYTHON_MISSING.error(
        f"Python {VERSION} is not on PATH, under pyenv or under uv, and uv could not install it"
    )


def _candidates() -> Iterator[Path]:
    for name in (f"python{VERSION}", "python3"):
        yield from (path for folder in os.get_exec_path() if (path := Path(folder, name)).is_file())
        if name != "python3":
            pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
            yield from sorted(pyenv.glob(f"versions/{VERSION}*/bin/{name}"), reverse=True)
    find = [uv.find_uv_bin(), "python", "find", "--no-project", "--system", VERSION]
    if not (found := process.run(find, env=os.environ, seconds=30)).ok:
        process.run([uv.find_uv_bin(), "python", "install", "--no-bin", VERSION], env=os.environ, seconds=300)
        found = process.run(find, env=os.environ, seconds=30)
    if found.ok:
        yield Path(found.stdout.strip())
