"""Proves that an installed package runs from its own environment, and that nothing else is in play."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate.findings import Code, Finding, GateError
from gate.generation.package import Package
from gate.host import process
from gate.host.background import run_in_background
from gate.host.venv import Venv

_PROBE_SECONDS = 120


@dataclass(frozen=True)
class Inspector:
    venv: Venv
    env: dict[str, str]

    def pythons_own(self) -> list[str]:
        """Ask before installing: Debian keeps its sitecustomize in /etc, and Homebrew's adds paths."""
        return list(self._probe("")["outside"].values())

    def findings(
        self, package: Package, executable: Path, pythons_own: Sequence[str], allow_sdk: bool
    ) -> list[Finding]:
        with run_in_background(lambda: list(self._pip_check())) as pip_check:
            try:
                findings = list(self._provenance(package, executable, pythons_own, allow_sdk))
            except GateError as error:  # broken dependencies may be why, so they are listed first
                findings = error.findings
            return pip_check.result() + findings

    def _provenance(
        self, package: Package, executable: Path, pythons_own: Sequence[str], allow_sdk: bool
    ) -> Iterator[Finding]:
        if not executable.is_file():
            yield Code.COMMAND_MISSING.finding(
                f"the package's environment has no program `{executable.name}`"
            )
            return
        found = self._probe(package.scripts.get(executable.name, ""), *package.modules)
        if found["sdk"] and not allow_sdk:
            yield Code.SDK_PRESENT.finding("acryl-datahub is in the package's environment")
        resolved = executable.resolve()
        if not resolved.is_relative_to(self.venv.path.resolve()) and resolved != self.venv.python.resolve():
            found["outside"][f"the program {executable.name}"] = str(resolved)
        for what, place in found["outside"].items():
            if not any(map(Path(place).is_relative_to, pythons_own)):
                message = f"{what} resolves outside the new environment"
                yield Code.RESOLVES_OUTSIDE.finding(message, observed=place)

    def _pip_check(self) -> Iterator[Finding]:
        if not (done := self._run_python(self.venv.pip, "check")).ok:
            message = f"`pip check` {done.outcome}"
            yield Code.DEPENDENCIES_BROKEN.finding(message, output=done.stdout or done.tail)

    def _probe(self, entry_module: str, *modules: str) -> dict[str, Any]:
        report = Path(self.env["TMPDIR"], "probe.json")
        report.unlink(missing_ok=True)
        done = self._run_python(Path(__file__).with_name("probe.py"), report, entry_module, *modules)
        if not done.ok or not report.exists():
            raise Code.PRODUCER_FAILED.error(
                f"importing the package's module {done.outcome}", output=done.tail
            )
        found: dict[str, Any] = json.loads(report.read_bytes())
        return found

    def _run_python(self, *arguments: str | Path) -> process.Finished:
        command = [self.venv.python, "-I", *arguments]
        done = process.run(command, env=self.env, cwd=Path(self.env["HOME"]), seconds=_PROBE_SECONDS)
        if done.out_of_memory:
            raise Code.MACHINE_ERROR.error(f"the package's Python {done.outcome}", output=done.tail)
        return done
