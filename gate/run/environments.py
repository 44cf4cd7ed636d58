"""The two virtual environments of a run."""

from dataclasses import dataclass
from pathlib import Path

from gate.host.python import DEFAULT_PYTHON, find_python
from gate.host.venv import Venv
from gate.model.sdk.environment import Sdk, installed_sdk


@dataclass(frozen=True)
class Environments:
    """Those that Nox has created. One that is absent or unfit is made here, whatever Nox was told."""

    wheel: Path | None = None
    cli: Path | None = None

    def for_producer(self, version: str, otherwise: Path) -> Venv:
        """An environment in which nothing was ever installed."""
        if self.wheel and (venv := Venv(self.wheel)).runs(version) and venv.is_new:
            return venv.prepared_for_producer()
        return Venv.for_producer(otherwise, find_python(version))

    def for_cli(self) -> Sdk:
        """An environment that holds exactly the lock."""
        return installed_sdk(self.cli if self.cli and Venv(self.cli).runs(DEFAULT_PYTHON) else None)
