"""Prove that a locked DataHub v1.7.0 keeps exactly the metadata a producer emits.

This module is the whole public API. Everything whose name starts with an underscore is private.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gate._version import __version__ as __version__

__all__ = ["GateFailed", "Outcome", "run_gate"]

_Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Outcome:
    """A run that passed."""

    verdict: str  # conformant, partial, rehearsed or generated
    evidence: Path


class GateFailed(Exception):
    """The gate did not pass. Its findings have been printed."""

    def __init__(self, exit_status: int, evidence: Path | None = None) -> None:
        super().__init__(exit_status, evidence)
        self.exit_status = exit_status  # as `gms-gate` would exit
        self.evidence = evidence  # None if the run never began

    def __str__(self) -> str:
        where = f"; the evidence is in {self.evidence}" if self.evidence else ""
        return f"the gate failed with exit status {self.exit_status}{where}"


def run_gate(
    command: Literal["run", "rehearse", "generate"] = "run",
    *,
    wheel: _Path | None = None,
    file: _Path | None = None,
    profile: _Path | None = None,
    variants: Sequence[str] = (),
    evidence: _Path | None = None,
    allow: Sequence[str] = (),
    strict: bool = False,
    preload: Sequence[_Path] = (),
    contracts: _Path | None = None,
    env: str | None = None,
    lock: _Path | None = None,
    upstream_compose: _Path | None = None,
) -> Outcome:
    """Does in this process what `gms-gate COMMAND` does with the flags of the same names.

    Anything but a pass raises GateFailed, so a caller cannot go green by ignoring the result.
    Call it from the main thread: only there can SIGINT and SIGTERM lead to a teardown.
    """
    from gate._cli.gating import call  # here, so that importing the package stays quick

    once = {"wheel": wheel, "file": file, "profile": profile, "evidence": evidence, "contracts": contracts}
    once |= {"env": env, "lock": lock, "upstream-compose": upstream_compose}
    flags = [(flag, value) for flag, value in once.items() if value is not None]
    for flag, values in {"variant": variants, "allow": allow, "preload": preload}.items():
        flags += [(flag, value) for value in ([values] if isinstance(values, str | os.PathLike) else values)]
    arguments = [f"--{flag}={os.fspath(value)}" for flag, value in flags] + (["--strict"] if strict else [])
    status, verdict, folder = call(command, arguments)
    if status or folder is None:
        raise GateFailed(status, folder)
    return Outcome(verdict, folder)
