"""Installs the official CLI from its hash-pinned lock, once for each lock."""

from dataclasses import dataclass
from pathlib import Path

from gate._host.paths import bundled, cache_folder
from gate._text import sha256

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


def installed_sdk() -> Sdk:
    """The cached environment. Finding it there costs no heavy import, which `check` relies on."""
    guard = Path(__file__).parents[1] / "_host" / "network_guard.py"
    cache = cache_folder()  # part of the key: scripts name their interpreter, so a moved copy is useless
    key = sha256(bundled("locks", "cli.json").read_bytes() + guard.read_bytes() + bytes(cache))
    sdk = Sdk(cache / f"cli-{key[:16]}")
    if not sdk.is_ready:
        _install(sdk)
    return sdk


def _install(sdk: Sdk) -> None:
    from filelock import FileLock, Timeout

    from gate._formats.locks import CLI_LOCK, read_document, requirements_text
    from gate._host.background import check_cancelled
    from gate._host.python import find_python
    from gate._host.venv import Venv

    requirements = requirements_text(read_document(CLI_LOCK, "cli-lock"))
    while not sdk.is_ready:
        try:
            with FileLock(f"{sdk.path}.lock", timeout=0.2):
                if sdk.is_ready:
                    return
                venv = Venv.create(sdk.path, find_python(), with_pip=False)
                (sdk.path / "requirements.txt").write_text(requirements)
                venv.install("--require-hashes", "--compile-bytecode", "-r", "requirements.txt")
                venv.confine_network()
                (sdk.path / _READY).touch()
        except Timeout:  # another run is installing it
            check_cancelled()
