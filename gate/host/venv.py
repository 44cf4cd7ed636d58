"""A virtual environment."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from gate.findings import Code
from gate.host import process
from gate.host.installer import blame, run_uv
from gate.host.paths import cache_folder
from gate.host.python import BARE, WITH_PIP, linker_settings

_SEEDED = re.compile(r"pip(-[\d.]+\.(dist-info|virtualenv))?|_virtualenv\.(py|pth)|__pycache__")


@dataclass(frozen=True)
class Venv:
    path: Path

    @classmethod
    def create(cls, path: Path, python: Path, *, with_pip: bool) -> "Venv":
        flags = ["--python", str(python), "--app-data", str(cache_folder() / "virtualenv"), "--clear"]
        flags += ["--no-periodic-update", *(WITH_PIP if with_pip else BARE)]
        # The path is set in code: as PYTHONPATH it would reach the interpreter that virtualenv questions.
        code = f"import sys; sys.path[:] = {sys.path!r}; import virtualenv; virtualenv.cli_run(sys.argv[1:])"
        command = [sys.executable, "-I", "-c", code, *flags, str(path)]
        env = {"HOME": str(cache_folder()), **linker_settings()}
        if not (made := process.run(command, env=env, cwd=path.parent, seconds=120)).ok:
            raise Code.INSTALL_FAILED.error(f"virtualenv {made.outcome}", output=made.tail)
        return cls(path)

    @classmethod
    def for_producer(cls, path: Path, python: Path) -> "Venv":
        return cls.create(path, python, with_pip=True).prepared_for_producer()

    def prepared_for_producer(self) -> "Venv":
        # pip is a link into a cache, through which an install of another pip would spoil later runs.
        self.pip.parents[1].mkdir()
        for entry in list(self.site_packages.glob("pip*")):
            entry.rename(self.pip.parents[1] / entry.name)
        for script in list(self.path.glob("bin/pip*")):
            script.unlink()
        self.confine_network()
        return self

    def runs(self, version: str) -> bool:
        return self.python.exists() and (self.path / "lib" / f"python{version}").is_dir()

    @property
    def is_new(self) -> bool:
        """Whether it holds only what virtualenv put there."""
        return all(_SEEDED.fullmatch(entry.name) for entry in self.site_packages.iterdir())

    @property
    def pip(self) -> Path:
        """A script that runs pip on this environment, in which pip is not installed."""
        return self.path / "aside" / "pip" / "__pip-runner__.py"

    @property
    def python(self) -> Path:
        return self.executable("python")

    @property
    def site_packages(self) -> Path:
        return next(self.path.glob("lib/python*/site-packages"))

    def executable(self, name: str) -> Path:
        return self.path / "bin" / name

    def install(self, *arguments: str | Path, unresolvable: Code = Code.INSTALL_FAILED) -> None:
        # Copies, not links: whatever runs here must not be able to edit uv's cache for later runs.
        flags = ["--python", str(self.python), "--link-mode=copy"]
        if not (done := run_uv("pip", "install", *flags, *arguments, cwd=self.path)).ok:
            raise blame(done, unresolvable).error(f"the installer {done.outcome}", output=done.tail)

    def confine_network(self) -> None:
        """Makes every interpreter of this environment obey the variables of `network_guard`."""
        guard = Path(__file__).with_name("network_guard.py")
        (self.site_packages / "_gms_gate_guard.py").write_bytes(guard.read_bytes())
        # Named to sort first: .pth files run in alphabetical order.
        (self.site_packages / "!gms_gate_guard.pth").write_text(
            "import _gms_gate_guard; _gms_gate_guard.install()\n"
        )
