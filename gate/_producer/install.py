"""Installs the wheel into a new environment, and proves that nothing else is in play."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate._codes import Code, Finding, GateError
from gate._formats.profile import Producer
from gate._host import process
from gate._host.background import background
from gate._host.venv import Venv
from gate._host.workspace import Workspace
from gate._producer.wheel import Wheel

_PROBE_SECONDS = 120


@dataclass(frozen=True)
class Installation:
    venv: Venv
    executable: Path
    producer: Producer
    workspace: Workspace

    @property
    def refusals(self) -> Path:
        """Where the network guard lists what it refused."""
        return self.workspace.path / "refusals.txt"

    def environment(self, name: str) -> dict[str, str]:
        variables = {
            "PATH": f"{self.executable.parent}{os.pathsep}{os.defpath}",
            "PYTHONNOUSERSITE": "1",
            "DATAHUB_TELEMETRY_ENABLED": "false",
        }
        if self.producer.network != "allowed":
            variables["GMS_GATE_PEER"] = ""
        if self.producer.network == "forbidden":
            variables["GMS_GATE_REFUSALS"] = str(self.refusals)
        return self.workspace.environment(name, **variables)


def new_environment(python: Path, workspace: Workspace) -> Venv:
    return Venv.for_producer(workspace.path / "producer", python)


def install(wheel: Wheel, producer: Producer, venv: Venv, workspace: Workspace) -> Installation:
    installation = Installation(venv, venv.executable(_script(wheel, producer)), producer, workspace)
    # Not the wheel's doing: Debian keeps its sitecustomize in /etc, and Homebrew's extends the path.
    pythons_own = list(_probe(installation, "")["outside"].values())

    path = os.path.relpath(wheel.path, venv.path)  # uv would read a `#` or a `${` in TMPDIR as syntax
    # Alone first, to tell a wheel that does not fit from dependencies that do not.
    venv.install("--no-deps", path, unresolvable=Code.WHEEL_INVALID)
    extras = f"[{','.join(producer.extras)}]" if producer.extras else ""
    venv.install(path + extras, *producer.requirements, unresolvable=Code.DEPENDENCIES_BROKEN)

    with background(lambda: list(_pip_check(installation))) as pip_check:
        try:
            findings = list(_provenance(installation, wheel, pythons_own))
        except GateError as error:  # broken dependencies may be why, so they are listed first
            findings = error.findings
        if findings := pip_check.result() + findings:
            raise GateError(findings)
    return installation


def _script(wheel: Wheel, producer: Producer) -> str:
    if producer.executable:
        return producer.executable
    candidates = [wheel.distribution] if wheel.distribution in wheel.scripts else sorted(wheel.scripts)
    if len(candidates) != 1:
        declared = f"the console scripts {', '.join(candidates)}" if candidates else "no console script"
        raise Code.COMMAND_MISSING.error(f"the wheel declares {declared}, and the profile names none")
    return candidates[0]


def _run_python(installation: Installation, *arguments: str | Path) -> process.Finished:
    env = installation.environment("install")
    command = [installation.venv.python, "-I", *arguments]
    return process.run(command, env=env, cwd=Path(env["HOME"]), seconds=_PROBE_SECONDS)


def _pip_check(installation: Installation) -> Iterator[Finding]:
    if not (done := _run_python(installation, installation.venv.pip, "check")).ok:
        yield Code.DEPENDENCIES_BROKEN.finding(f"`pip check` {done.outcome}", output=done.stdout or done.tail)


def _probe(installation: Installation, entry_module: str, *modules: str) -> dict[str, Any]:
    report = installation.workspace.path / "probe.json"
    report.unlink(missing_ok=True)
    done = _run_python(installation, Path(__file__).with_name("probe.py"), report, entry_module, *modules)
    if not done.ok or not report.exists():
        raise Code.PRODUCER_FAILED.error(f"importing the wheel's module {done.outcome}", output=done.tail)
    found: dict[str, Any] = json.loads(report.read_bytes())
    return found


def _provenance(installation: Installation, wheel: Wheel, pythons_own: Sequence[str]) -> Iterator[Finding]:
    executable = installation.executable
    if not executable.is_file():
        yield Code.COMMAND_MISSING.finding(f"the wheel's environment has no program `{executable.name}`")
        return
    found = _probe(installation, wheel.scripts.get(executable.name, ""), *wheel.modules)
    if found["sdk"] and not installation.producer.allow_sdk:
        yield Code.SDK_PRESENT.finding("acryl-datahub is in the wheel's environment")
    resolved = executable.resolve()
    if not resolved.is_relative_to(installation.venv.path) and resolved != installation.venv.python.resolve():
        found["outside"][f"the program {executable.name}"] = str(resolved)
    for what, place in found["outside"].items():
        if not any(map(Path(place).is_relative_to, pythons_own)):
            message = f"{what} resolves outside the new environment"
            yield Code.RESOLVES_OUTSIDE.finding(message, observed=place)
