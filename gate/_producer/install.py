"""Installs the wheel into a new environment, and proves that nothing else is in play."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gate._codes import Code, Finding, GateError
from gate._host import process
from gate._host.background import background
from gate._host.venv import Venv
from gate._host.workspace import Workspace
from gate._producer.profile import Producer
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
    venv = Venv.create(workspace.path / "producer", python, with_pip=True)
    venv.confine_network()
    return venv


def install(wheel: Wheel, producer: Producer, venv: Venv, workspace: Workspace) -> Installation:
    # Alone first, to tell a wheel that does not fit from dependencies that do not.
    venv.install("--no-deps", wheel.path, unresolvable=Code.WHEEL_INVALID)
    extras = f"[{','.join(producer.extras)}]" if producer.extras else ""
    venv.install(f"{wheel.path}{extras}", *producer.requirements, unresolvable=Code.DEPENDENCIES_BROKEN)

    installation = Installation(venv, venv.executable(_script(wheel, producer)), producer, workspace)
    with background(lambda: list(_pip_check(installation))) as pip_check:
        findings = list(_probe(installation, wheel))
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
    if not (done := _run_python(installation, "-m", "pip", "check")).ok:
        yield Code.DEPENDENCIES_BROKEN.finding(f"`pip check` {done.outcome}", output=done.stdout or done.tail)


def _probe(installation: Installation, wheel: Wheel) -> Iterator[Finding]:
    executable, report = installation.executable, installation.workspace.path / "probe.json"
    if not executable.is_file():
        yield Code.COMMAND_MISSING.finding(f"the wheel's environment has no program `{executable.name}`")
        return
    entry_module = wheel.scripts.get(executable.name, "")
    done = _run_python(
        installation, Path(__file__).with_name("probe.py"), report, entry_module, *wheel.modules
    )
    if not done.ok or not report.exists():
        yield Code.PRODUCER_FAILED.finding(f"importing the wheel's module {done.outcome}", output=done.tail)
        return
    found = json.loads(report.read_bytes())
    if found["sdk"] and not installation.producer.allow_sdk:
        yield Code.SDK_PRESENT.finding("acryl-datahub is in the wheel's environment")
    resolved = executable.resolve()
    if not resolved.is_relative_to(installation.venv.path) and resolved != installation.venv.python.resolve():
        found["outside"][f"the program {executable.name}"] = str(resolved)
    for what, place in found["outside"].items():
        yield Code.RESOLVES_OUTSIDE.finding(f"{what} resolves outside the new environment", observed=place)
