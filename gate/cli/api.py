"""Provides `gate.run_gate`, which is `gms-gate run`, `rehearse` and `generate` as a Python function."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gate.evidence.report.console import show_findings
from gate.evidence.target import get_target
from gate.findings import Code, exit_status, waivable_code
from gate.host.redaction import Redactor
from gate.host.signals import Interrupted, catch_signals, interruptible
from gate.step import findings_from_error, redact_and_shorten

_Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Outcome:
    """The verdict and the evidence folder of a run that passed."""

    verdict: str  # conformant, partial, compatible, rehearsed or generated
    evidence: Path
    datahub: str | None = None  # the release of the stack, such as v1.6.0; None if there was no stack
    platform: str | None = None  # the platform of its images, such as linux/arm64


class GateFailed(Exception):
    """Raised when the gate does not pass. Its findings have been printed."""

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
    wheel: _Path | Sequence[_Path] | None = None,
    file: _Path | None = None,
    profile: _Path | None = None,
    variants: Sequence[str] = (),
    evidence: _Path | None = None,
    allow: Sequence[str] = (),
    strict: bool = False,
    preload: Sequence[_Path] = (),
    contracts: _Path | None = None,
    env: str | None = None,
    datahub: str | None = None,
    lock: _Path | None = None,
    upstream_compose: _Path | None = None,
    previous: _Path | None = None,
    edits: Sequence[_Path] = (),
    together: bool = False,
    baseline: _Path | None = None,
    update_baseline: bool = False,
    isolated: bool = False,
    verbose: bool = False,
) -> Outcome:
    """Run `gms-gate run`, `rehearse` or `generate` in this process, and return its verdict and bundle path.

    The keyword arguments are the command's flags. Anything but a pass raises GateFailed, so a caller cannot
    go green by ignoring the result. The caller's signal handlers and alarm stay as they are. In the main
    thread, a SIGINT or SIGTERM that the caller does not handle leads to a teardown, and then to GateFailed.
    """
    # The engine is slow to import, and a caller may want only `GateFailed` or `Outcome`.
    from gate.cli.observers import choose_observer
    from gate.run.engine import run
    from gate.run.request import RunRequest

    try:
        with catch_signals(spare_handlers=True), interruptible():
            request = RunRequest(
                command,
                wheel=_to_wheel_paths(wheel),
                file=_to_path(file),
                profile=_to_path(profile),
                variant=_to_names(variants),
                evidence=_to_path(evidence),
                datahub=_to_version(datahub),
                lock=_to_path(lock),
                upstream_compose=_to_path(upstream_compose),
                allow=[waivable_code(name) for name in _to_names(allow)],
                strict=strict,
                preload=_to_paths(preload),
                previous=_to_path(previous),
                edits=_to_paths(edits),
                contracts=_to_path(contracts),
                env=env,
                together=together,
                baseline=_to_path(baseline),
                update_baseline=update_baseline,
                isolated=isolated,
            )
            report = run(request, choose_observer(verbose))
    except (Exception, Interrupted) as error:
        findings = [redact_and_shorten(finding, Redactor()) for finding in findings_from_error(error)]
        show_findings(findings, sys.stderr)
        raise GateFailed(int(exit_status(findings))) from None
    if report.result.exit_status or report.evidence is None:
        raise GateFailed(int(report.result.exit_status), report.evidence)
    if target := get_target(report.result.stack):
        return Outcome(report.result.verdict, report.evidence, target.release, target.platform)
    return Outcome(report.result.verdict, report.evidence)


def _to_wheel_paths(given: _Path | Sequence[_Path] | None) -> list[Path]:
    """Return the `wheel` argument as a list of paths, and refuse an empty list.

    A glob without a match must not turn into the profile's own producer, or into the bundled sample producer.
    """
    if given is None:
        return []
    wheels = _to_paths(given)
    if not wheels:
        raise Code.WHEEL_COUNT.error("run_gate: `wheel` is an empty list, so there is no wheel to gate")
    return wheels


def _to_version(given: str | None) -> str | None:
    """Return the `datahub` argument, and refuse a number, which cannot tell 1.10 from 1.1."""
    if not isinstance(given, str | None):
        raise Code.USAGE.error(f'run_gate: `datahub` must be text such as "1.6.0", not {given!r}')
    return given


def _to_names(given: Sequence[str]) -> Sequence[str]:
    """Return one name, or several, as a list."""
    return [given] if isinstance(given, str) else list(given)


def _to_paths(given: _Path | Sequence[_Path]) -> list[Path]:
    """Return one path, or several, as a list."""
    several = [given] if isinstance(given, str | os.PathLike) else given
    return [path for path in map(_to_path, several) if path]


def _to_path(given: _Path | None) -> Path | None:
    """Return an optional argument as a Path, and refuse an empty string or anything that is not one path."""
    if given == "":  # an unset variable must not turn into the current folder
        raise Code.USAGE.error("run_gate: a path is empty")
    if not isinstance(given, str | os.PathLike | None):
        raise Code.USAGE.error(f"run_gate: one path is needed, not a {type(given).__name__}")
    return None if given is None else Path(given)
