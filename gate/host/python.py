"""Finds an interpreter. The noxfile asks too, so this imports nothing that Nox alone lacks."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from gate.findings import Code
from gate.host import process

VERSION = "3.10"  # of the official CLI, and of a producer whose profile names no other
WITH_PIP, BARE = ("--no-setuptools", "--symlink-app-data"), ("--no-seed",)  # flags of virtualenv
_PROBE = (
    "import os, sys;"
    "print(sys.implementation.name, '%d.%d' % sys.version_info[:2], os.path.realpath(sys.executable))"
)


def find_python(version: str = VERSION) -> Path:
    """Looks on PATH, under pyenv and under uv, then lets uv install it."""
    if found := installed_python(version) or _first_of(version, _from_uv(version)):
        return found
    raise Code.PYTHON_MISSING.error(
        f"Python {version} is not on PATH, under pyenv or under uv, and uv could not install it"
    )


def installed_python(version: str = VERSION) -> Path | None:
    return _first_of(version, _on_this_machine(version))


def linker_settings() -> dict[str, str]:
    """What an interpreter may need to start at all: some builds find their libpython only so."""
    return {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH") if name in os.environ}


def _first_of(version: str, candidates: Iterable[Path]) -> Path | None:
    for candidate in candidates:
        # A pyenv shim needs the user's environment to decide, and may well decide to fail.
        answer = process.run([candidate, "-I", "-S", "-c", _PROBE], env=os.environ, seconds=20)
        prefix = f"cpython {version} "
        if answer.ok and answer.stdout.startswith(prefix):
            return Path(answer.stdout.removeprefix(prefix).rstrip("\n"))
    return None


def _on_this_machine(version: str) -> Iterator[Path]:
    name = f"python{version}"
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    uv = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python")
    # Not pyenv's shim, which is slow to tell what the next line finds.
    yield from (path for path in _on_path(name) if path.parent != pyenv / "shims")
    yield from sorted(pyenv.glob(f"versions/{version}*/bin/{name}"), reverse=True)
    yield from _on_path("python3")
    yield from sorted(uv.glob(f"cpython-{version}*/bin/{name}"), reverse=True)


def _on_path(name: str) -> Iterator[Path]:
    return (path for folder in os.get_exec_path() if (path := Path(folder, name)).is_file())


def _from_uv(version: str) -> Iterator[Path]:
    import uv

    python = [uv.find_uv_bin(), "python"]
    process.run([*python, "install", "--no-bin", version], env=os.environ, seconds=300)
    found = process.run([*python, "find", "--no-project", "--system", version], env=os.environ, seconds=30)
    if found.ok:
        yield Path(found.stdout.strip())
