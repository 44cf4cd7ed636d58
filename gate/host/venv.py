"""Creates a virtual environment, and installs packages into it."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from gate.findings import Code
from gate.host import process
from gate.host.files import cache_folder
from gate.host.installer import code_for_uv_failure, run_uv
from gate.host.python import FLAGS_WITH_PIP, FLAGS_WITHOUT_PIP, linker_settings

# What virtualenv itself puts into site-packages.
_SEEDED = re.compile(r"pip(-[\d.]+\.(dist-info|virtualenv))?|_virtualenv\.(py|pth)|__pycache__")


@dataclass(frozen=True)
class Venv:
    """Stands for the virtual environment in a folder."""

    path: Path

    @classmethod
    def create(cls, path: Path, python: Path, *, with_pip: bool) -> "Venv":
        """Create an empty environment for an interpreter, in place of whatever is at `path`."""
        flags = ["--python", str(python), "--app-data", str(cache_folder() / "virtualenv"), "--clear"]
        flags += ["--no-periodic-update", *(FLAGS_WITH_PIP if with_pip else FLAGS_WITHOUT_PIP)]
        # `sys.path` is set in code, because PYTHONPATH would also reach the Python that virtualenv probes.
        code = f"import sys; sys.path[:] = {sys.path!r}; import virtualenv; virtualenv.cli_run(sys.argv[1:])"
        command = [sys.executable, "-I", "-c", code, *flags, str(path)]
        env = {"HOME": str(cache_folder()), **linker_settings()}
        made = process.run(command, env=env, cwd=path.parent, seconds=120)
        if not made.ok:
            raise Code.INSTALL_FAILED.error(f"virtualenv {made.outcome}", output=made.tail)
        return cls(path)

    @classmethod
    def for_producer(cls, path: Path, python: Path) -> "Venv":
        """Create an empty environment that is ready for a producer to be installed."""
        return cls.create(path, python, with_pip=True).prepared_for_producer()

    def prepared_for_producer(self) -> "Venv":
        """Prepare this virtual environment for a producer to be installed in it, and return it.

        pip is moved out of site-packages, and the hook that restricts network access is added. The seeded pip
        is a link into a cache: a producer that installs another pip over it would spoil later runs.
        """
        self.pip.parents[1].mkdir()
        for entry in list(self.site_packages.glob("pip*")):
            entry.rename(self.pip.parents[1] / entry.name)
        for script in list(self.path.glob("bin/pip*")):
            script.unlink()
        self.confine_network()
        return self

    def runs(self, version: str) -> bool:
        """Return whether the environment exists and has that version of Python, such as "3.10"."""
        return self.python.exists() and (self.path / "lib" / f"python{version}").is_dir()

    @property
    def is_new(self) -> bool:
        """Return whether the environment has only what virtualenv put there."""
        return all(_SEEDED.fullmatch(entry.name) for entry in self.site_packages.iterdir())

    @property
    def pip(self) -> Path:
        """Return the path of the script that runs pip, which is kept outside of site-packages."""
        return self.path / "aside" / "pip" / "__pip-runner__.py"

    @property
    def python(self) -> Path:
        """Return the path of the environment's interpreter."""
        return self.executable("python")

    @property
    def site_packages(self) -> Path:
        """Return the folder into which packages are installed."""
        return next(self.path.glob("lib/python*/site-packages"))

    def executable(self, name: str) -> Path:
        """Return the path that a program of this name has in the environment."""
        return self.path / "bin" / name

    def install(self, *arguments: str | Path, unresolvable: Code = Code.INSTALL_FAILED) -> None:
        """Run `uv pip install` with these arguments in this environment, and raise GateError if it fails.

        The error has the code `unresolvable`, unless the machine or the network is at fault.
        """
        # Copies, not links: whatever runs here must not be able to edit uv's cache for later runs.
        flags = ["--python", str(self.python), "--link-mode=copy"]
        done = run_uv("pip", "install", *flags, *arguments, cwd=self.path)
        if not done.ok:
            code = code_for_uv_failure(done, unresolvable)
            raise code.error(f"the installer {done.outcome}", output=done.tail)

    def confine_network(self) -> None:
        """Install a `.pth` hook that restricts network access in every Python process of this environment.

        While GMS_GATE_PEER is set, such a process may reach only the `host:port` that it names.
        """
        guard = Path(__file__).with_name("network_guard.py")
        (self.site_packages / "_gms_gate_guard.py").write_bytes(guard.read_bytes())
        # Named to sort first: .pth files run in alphabetical order.
        (self.site_packages / "!gms_gate_guard.pth").write_text(
            "import _gms_gate_guard; _gms_gate_guard.install()\n"
        )
