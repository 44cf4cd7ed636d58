"""Installs the official CLI from its hash-pinned lock, once for each lock."""

from dataclasses import dataclass
from pathlib import Path

from gate.host.files import bundled_path, cache_folder
from gate.text import sha256

_READY = "ready"


@dataclass(frozen=True)
class Sdk:
    path: Path

    @property
    def python(self) -> Path:
        return self.path / "bin" / "python"

    @property
    def executable(self) -> Path:
        return self.path / "bin" / "datahub"

    @property
    def schema_file(self) -> Path:
        return next(self.path.glob("lib/*/site-packages/datahub/metadata/schema.avsc"))

    @property
    def is_ready(self) -> bool:
        return (self.path / _READY).exists() and self.python.exists()  # its interpreter may be uninstalled

    def holds(self, key: str) -> bool:
        """The cache names a folder after the key. Nox's is reused when the lock changes, so it is marked."""
        return self.is_ready and (self.path.name == key or (self.path / _READY).read_text() == key)


def installed_sdk(environment: Path | None = None) -> Sdk:
    """In that environment, or else in one of the cache. Finding it ready costs no heavy import."""
    guard = Path(__file__).parents[2] / "host" / "network_guard.py"
    # The place is part of the key: scripts name their interpreter, so a moved copy is useless.
    place = environment or cache_folder()
    key = (
        "cli-"
        + sha256(bundled_path("locks", "cli.json").read_bytes() + guard.read_bytes() + bytes(place))[:16]
    )
    sdk = Sdk(environment or place / key)
    if not sdk.holds(key):
        _install(sdk, key)
    return sdk


def _install(sdk: Sdk, key: str) -> None:
    from filelock import FileLock, Timeout

    from gate.host.background import check_cancelled
    from gate.host.python import DEFAULT_PYTHON, find_python
    from gate.host.venv import Venv
    from gate.lockfile import CLI_LOCK, read_lock, requirements_text

    requirements = requirements_text(read_lock(CLI_LOCK, "cli-lock"))
    while not sdk.holds(key):
        try:
            with FileLock(f"{sdk.path}.lock", timeout=0.2):
                if sdk.holds(key):
                    return
                venv = Venv(sdk.path)
                if not (venv.runs(DEFAULT_PYTHON) and venv.is_new):
                    Venv.create(sdk.path, find_python(), with_pip=False)
                (sdk.path / "requirements.txt").write_text(requirements)
                venv.install("--require-hashes", "--compile-bytecode", "-r", "requirements.txt")
                venv.confine_network()
                (sdk.path / _READY).write_text(key)
        except Timeout:  # another run is installing it
            check_cancelled()
