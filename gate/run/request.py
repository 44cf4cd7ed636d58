"""What a caller asks the engine to do, and the virtual environments that it may offer for the run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gate.findings import Code
from gate.host.python import DEFAULT_PYTHON, find_python
from gate.host.venv import Venv
from gate.model.sdk.environment import Sdk, installed_sdk
from gate.release import Release
from gate.result import Command


@dataclass(frozen=True)
class Environments:
    """The virtual environments that Nox has created for the producer's wheel and for the official CLI.

    An environment that is missing or unfit is replaced by the gate's own, whatever flags Nox was given.
    """

    wheel: Path | None = None
    cli: Path | None = None

    def for_producer(self, version: str, otherwise: Path) -> Venv:
        """Return an empty virtual environment of that Python version, to install the producer into.

        The one that Nox made is used if it has that version and nothing was ever installed in it. If not, a
        new one is created in the folder `otherwise`.
        """
        if self.wheel:
            venv = Venv(self.wheel)
            if venv.runs(version) and venv.is_new:
                return venv.prepared_for_producer()
        return Venv.for_producer(otherwise, find_python(version))

    def for_cli(self, release: Release) -> Sdk:
        """Return a virtual environment with exactly the locked packages of a DataHub release's CLI.

        They are installed if need be: in the environment that Nox made if it has the right Python, and
        otherwise in the gate's own.
        """
        if self.cli and Venv(self.cli).runs(DEFAULT_PYTHON):
            return installed_sdk(self.cli, release)
        return installed_sdk(None, release)


@dataclass(frozen=True)
class RunRequest:
    """The arguments of one run. Each field except `environments` is the flag of the same name."""

    command: Command
    wheel: Sequence[Path] = ()
    file: Path | None = None
    profile: Path | None = None
    variant: Sequence[str] = ()
    evidence: Path | None = None
    datahub: str | None = None
    lock: Path | None = None
    upstream_compose: Path | None = None
    allow: Sequence[Code] = ()
    strict: bool = False
    preload: Sequence[Path] = ()
    previous: Path | None = None
    edits: Sequence[Path] = ()
    contracts: Path | None = None
    env: str | None = None
    together: bool = False
    baseline: Path | None = None
    update_baseline: bool = False
    isolated: bool = False
    environments: Environments = field(default_factory=Environments)
