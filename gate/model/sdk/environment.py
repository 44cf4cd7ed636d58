"""Install the official CLI from its hash-pinned lock, once for each version of that lock."""

from dataclasses import dataclass
from pathlib import Path

from gate.host.files import cache_folder
from gate.progress import doing
from gate.release import MODELLED, Release
from gate.text import sha256

_READY = "ready"


@dataclass(frozen=True)
class Sdk:
    """Locate the parts of a virtual environment in which the official CLI is installed."""

    path: Path
    release: Release = MODELLED  # the server's release that this CLI goes with

    @property
    def python(self) -> Path:
        """Return the path of the environment's interpreter."""
        return self.path / "bin" / "python"

    @property
    def executable(self) -> Path:
        """Return the path of the `datahub` command."""
        return self.path / "bin" / "datahub"

    @property
    def schema_file(self) -> Path:
        """Return the path of the SDK's schema.avsc. Raise StopIteration if there is none."""
        return next(self.path.glob("lib/*/site-packages/datahub/metadata/schema.avsc"))

    @property
    def is_ready(self) -> bool:
        """Return whether an installation has finished here, and its interpreter still exists."""
        return (self.path / _READY).exists() and self.python.exists()

    def is_installed_for(self, key: str) -> bool:
        """Return whether the CLI is fully installed here, from the pinned requirements that `key` hashes.

        A folder in the cache is named after its key. Nox reuses one folder when the lock changes, so there
        the key is read from the file that marks the installation as finished.
        """
        return self.is_ready and (self.path.name == key or (self.path / _READY).read_text() == key)


def installed_sdk(environment: Path | None = None, release: Release = MODELLED) -> Sdk:
    """Return the virtual environment that has a release's pinned CLI, installing it first if need be.

    It is at `environment` or, by default, in the gate's cache.
    """
    guard = Path(__file__).parents[2] / "host" / "network_guard.py"
    # The folder is part of the key: scripts name their interpreter, so a moved copy is useless.
    place = environment or cache_folder()
    key = "cli-" + sha256(release.cli_lock.read_bytes() + guard.read_bytes() + bytes(place))[:16]
    sdk = Sdk(environment or place / key, release)
    if not sdk.is_installed_for(key):
        with doing("installing the official CLI, only once"):
            _install(sdk, key)
    return sdk


def _install(sdk: Sdk, key: str) -> None:
    """Install the CLI under a file lock, or wait for another process that is installing it."""
    # Imported here, so that finding the CLI already installed costs no heavy import.
    from filelock import FileLock, Timeout

    from gate.host.background import check_cancelled
    from gate.host.python import DEFAULT_PYTHON, find_python
    from gate.host.venv import Venv
    from gate.lockfile import read_lock, requirements_text

    requirements = requirements_text(read_lock(sdk.release.cli_lock, "cli-lock"))
    while not sdk.is_installed_for(key):
        try:
            with FileLock(f"{sdk.path}.lock", timeout=0.2):
                if sdk.is_installed_for(key):
                    return
                venv = Venv(sdk.path)
                if not (venv.runs(DEFAULT_PYTHON) and venv.is_new):
                    Venv.create(sdk.path, find_python(), with_pip=False)
                (sdk.path / "requirements.txt").write_text(requirements)
                # The CLI's first start compiles the few modules that it imports, sooner than uv compiles all.
                venv.install("--require-hashes", "-r", "requirements.txt")
                venv.confine_network()
                (sdk.path / _READY).write_text(key)
        except Timeout:  # another run is installing it
            check_cancelled()
