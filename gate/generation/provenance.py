"""Proves that an installed package runs from its own environment, and loads no code from anywhere else."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate.findings import Code, Finding, GateError
from gate.generation.missing_module import suggest_module
from gate.generation.package import Package
from gate.host import process
from gate.host.background import run_in_background
from gate.host.venv import Venv

_PROBE_SECONDS = 120


@dataclass(frozen=True)
class ProvenanceChecker:
    """Inspects a producer's environment by running its Python with the variables `env`."""

    venv: Venv
    env: dict[str, str]

    def find_interpreter_paths(self) -> list[str]:
        """Return the paths outside the virtualenv and the standard library that its bare Python already uses.

        Call this before installing anything. Debian keeps its sitecustomize in /etc, and Homebrew's adds
        paths, and neither is the package's fault.
        """
        return list(self._run_probe("")["outside"].values())

    def check(
        self, package: Package, executable: Path, interpreter_paths: Sequence[str], allow_sdk: bool
    ) -> list[Finding]:
        """Check that an installed package is self-contained in its virtualenv, and return the findings.

        They report a failing `pip check`, a missing `executable`, DataHub's SDK unless `allow_sdk` is set,
        and code that is loaded from outside the virtualenv, the standard library and `interpreter_paths`.
        """
        with run_in_background(lambda: list(self._run_pip_check())) as pip_check:
            try:
                findings = list(self._check_origins(package, executable, interpreter_paths, allow_sdk))
            except GateError as error:  # broken dependencies may be the cause, so they are listed first
                findings = error.findings
            return pip_check.result() + findings

    def _check_origins(
        self, package: Package, executable: Path, interpreter_paths: Sequence[str], allow_sdk: bool
    ) -> Iterator[Finding]:
        """Import the package in its virtualenv, and yield a finding for any code that comes from outside it.

        The standard library and `interpreter_paths` are exempt. A missing `executable` is a finding too, and
        so is DataHub's SDK unless `allow_sdk` is set.
        """
        if not executable.is_file():
            yield Code.COMMAND_MISSING.finding(
                f"the package's environment has no program `{executable.name}`"
            )
            return
        report = self._run_probe(package.scripts.get(executable.name, ""), *package.modules)
        if report["sdk"] and not allow_sdk:
            yield Code.SDK_PRESENT.finding("acryl-datahub is in the package's environment")
        outside = report["outside"]
        program = executable.resolve()
        if not program.is_relative_to(self.venv.path.resolve()) and program != self.venv.python.resolve():
            outside[f"the program {executable.name}"] = str(program)
        for description, location in outside.items():
            if not any(Path(location).is_relative_to(path) for path in interpreter_paths):
                message = f"{description} resolves outside the new environment"
                yield Code.RESOLVES_OUTSIDE.finding(message, observed=location)

    def _run_pip_check(self) -> Iterator[Finding]:
        """Yield a finding if `pip check` fails in the environment."""
        done = self._run_python(self.venv.pip, "check")
        if not done.ok:
            message = f"`pip check` {done.outcome}"
            yield Code.DEPENDENCIES_BROKEN.finding(message, output=done.stdout or done.tail)

    def _run_probe(self, entry_module: str, *modules: str) -> dict[str, Any]:
        """Import `entry_module` in the virtualenv's Python, through probe.py, and return its report.

        The report lists the code that comes from outside the virtualenv, and says whether DataHub's SDK is
        present. Raise GateError if the import fails.
        """
        report_file = Path(self.env["TMPDIR"], "probe.json")
        report_file.unlink(missing_ok=True)
        done = self._run_python(Path(__file__).with_name("probe.py"), report_file, entry_module, *modules)
        if not done.ok or not report_file.exists():
            raise Code.PRODUCER_FAILED.error(
                f"importing the package's module {done.outcome}",
                output=done.tail,
                cure=suggest_module(done.tail, is_package=True),
            )
        report: dict[str, Any] = json.loads(report_file.read_bytes())
        return report

    def _run_python(self, *arguments: str | Path) -> process.Finished:
        """Run the environment's Python in isolated mode, and raise if it runs out of memory."""
        command = [self.venv.python, "-I", *arguments]
        done = process.run(command, env=self.env, cwd=Path(self.env["HOME"]), seconds=_PROBE_SECONDS)
        if done.out_of_memory:
            raise Code.MACHINE_ERROR.error(f"the package's Python {done.outcome}", output=done.tail)
        return done
