"""What a caller asks of the engine."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gate.findings import Code
from gate.result import Command
from gate.run.environments import Environments


@dataclass(frozen=True)
class RunRequest:
    """But for `environments`, each field is the flag of the same name."""

    command: Command
    wheel: Sequence[Path] = ()
    file: Path | None = None
    profile: Path | None = None
    variant: Sequence[str] = ()
    evidence: Path | None = None
    lock: Path | None = None
    upstream_compose: Path | None = None
    allow: Sequence[Code] = ()
    strict: bool = False
    preload: Sequence[Path] = ()
    previous: Path | None = None
    edits: Sequence[Path] = ()
    contracts: Path | None = None
    env: str | None = None
    isolated: bool = False
    environments: Environments = field(default_factory=Environments)
