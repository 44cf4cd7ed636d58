"""Finds a Python interpreter of a given version.

The noxfile imports this module, so its top may import only what Nox itself installs.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from gate.findings import Code
from gate.host import process

DEFAULT_PYTHON = "3.10"  # runs the official CLI, and any producer whose profile names no other version
# The flags with which virtualenv makes an environment that has pip, and one that has nothing.
FLAGS_WITH_PIP = ("--no-setuptools", "--symlink-app-data")
FLAGS_WITHOUT_PIP = ("--no-seed",)
_PROBE = (
    "import os, sys;"
    "print(sys.implementation.name, '%d.%d' % sys.version_info[:2], os.path.realpath(sys.executable))"
)


def find_python(version: str = DEFAULT_PYTHON) -> Path:
    """Return an interpreter of that version, and let uv install one if the machine has none."""
    found = installed_python(version) or _first_matching(version, _install_with_uv(version))
    if found:
        return found
    raise Code.PYTHON_MISSING.error(
        f"Python {version} is not on PATH, under pyenv or under uv, and uv could not install it"
    )


def installed_python(version: str = DEFAULT_PYTHON) -> Path | None:
    """Return an interpreter of that version from PATH, pyenv or uv, or None if there is none."""
    return _first_matching(version, _local_candidates(version))


def linker_settings() -> dict[str, str]:
    """Return the user's library path variables, without which some interpreters cannot find libpython."""
    return {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH") if name in os.environ}


def _first_matching(version: str, candidates: Iterable[Path]) -> Path | None:
    """Return the real path of the first candidate that runs and is CPython of that version."""
    for candidate in candidates:
        # A pyenv shim needs the user's environment to decide, and may well decide to fail.
        answer = process.run([candidate, "-I", "-S", "-c", _PROBE], env=os.environ, seconds=20)
        prefix = f"cpython {version} "
        if answer.ok and answer.stdout.startswith(prefix):
            return Path(answer.stdout.removeprefix(prefix).rstrip("\n"))
    return None


def _local_candidates(version: str) -> Iterator[Path]:
    """Yield the programs on PATH, under pyenv and under uv that may be that version of Python."""
    name = f"python{version}"
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    uv = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python")
    # pyenv's shim is left out: it is slow, and leads only to what the next line finds.
    yield from (path for path in _find_on_path(name) if path.parent != pyenv / "shims")
    yield from sorted(pyenv.glob(f"versions/{version}*/bin/{name}"), reverse=True)
    yield from _find_on_path("python3")
    yield from sorted(uv.glob(f"cpython-{version}*/bin/{name}"), reverse=True)


def _find_on_path(name: str) -> Iterator[Path]:
    """Yield every file of that name in the folders of PATH."""
    for folder in os.get_exec_path():
        path = Path(folder, name)
        if path.is_file():
            yield path


def _install_with_uv(version: str) -> Iterator[Path]:
    """Have uv install that version of Python, and yield its path if that worked."""
    import uv

    python = [uv.find_uv_bin(), "python"]
    process.run([*python, "install", "--no-bin", version], env=os.environ, seconds=300)
    found = process.run([*python, "find", "--no-project", "--system", version], env=os.environ, seconds=30)
    if found.ok:
        yield Path(found.stdout.strip())
