"""Makes a producer ready to run: installs its package into a new environment, or finds its command."""

import os
import re
import secrets
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from packaging.requirements import Requirement

from gate.findings import Code, GateError
from gate.generation.package import Package, installed_sha256
from gate.generation.provenance import Inspector
from gate.generation.source import ProducerSource
from gate.host import network_guard
from gate.host.venv import Venv
from gate.host.workspace import Workspace
from gate.profile import Producer
from gate.result import Subject
from gate.text import sha256

_OTHER_PYTHON = re.compile(
    r"does not satisfy\s+Python|Python (ABI|implementation)|you're using CPython"
)  # uv's


@dataclass(frozen=True)
class Installation:
    subject: Subject
    program: str  # absolute, or relative to the copy of the inputs
    producer: Producer
    venv: Venv | None
    workspace: Workspace

    @property
    def detail(self) -> str:
        subject = self.subject
        return f"{subject.distribution} {subject.version}" if subject.distribution else subject.name

    @property
    def refusals(self) -> Path:
        """Where the network guard lists what it refused."""
        return self.workspace.path / "refusals.txt"

    def environment(self, name: str, gms: str | None = None) -> dict[str, str]:
        folders = [str(self.venv.python.parent)] if self.venv else []
        folders += _users_path() if self.subject.kind == "command" else [os.defpath]
        variables = {
            "PATH": os.pathsep.join(folders),
            "PYTHONNOUSERSITE": "1",
            "DATAHUB_TELEMETRY_ENABLED": "false",
        }
        if self.producer.network != "allowed":
            variables["GMS_GATE_PEER"] = urlsplit(gms).netloc if gms else ""
            if not self.venv:
                variables["PYTHONPATH"] = str(_guard_folder(self.workspace))
        if self.producer.network == "forbidden":
            variables["GMS_GATE_REFUSALS"] = str(self.refusals)
        return self.workspace.environment(name, **variables)


def install(
    source: ProducerSource, producer: Producer, venv: Venv | None, workspace: Workspace
) -> Installation:
    """`venv` is new and empty. It may be None where the source needs no environment."""
    pending = Installation(
        source.subject, "", producer, venv if source.needs_environment else None, workspace
    )
    if source.subject.kind == "command":
        return _find_command(source, pending)
    assert venv
    inspector = Inspector(venv, pending.environment("install"))
    pythons_own = inspector.pythons_own()
    if source.path:
        package, subject = _install_wheel(source.path, pending, venv)
    else:
        package, subject = _install_requirement(pending, venv)
    executable = venv.executable(_script(package, producer))
    if findings := inspector.findings(package, executable, pythons_own, producer.allow_sdk):
        raise GateError(findings)
    subject = replace(subject, distribution=package.distribution, version=package.version)
    return replace(pending, subject=subject, program=str(executable))


def _install_wheel(given: Path, pending: Installation, venv: Venv) -> tuple[Package, Subject]:
    # A private copy, so that what is hashed is what is installed.
    wheel = shutil.copyfile(given, pending.workspace.folder("wheel", secrets.token_hex(4)) / given.name)
    package, producer, digest = Package.in_wheel(wheel), pending.producer, sha256(wheel.read_bytes())
    path = os.path.relpath(wheel, venv.path)  # uv would read a `#` or a `${` in TMPDIR as syntax
    # Alone first, to tell a wheel that does not fit from dependencies that do not.
    _install(venv, Code.WHEEL_INVALID, "--no-deps", path)
    extras = f"[{','.join(producer.extras)}]" if producer.extras else ""
    _install(venv, Code.DEPENDENCIES_BROKEN, path + extras, *producer.requirements)
    if pending.subject.kind == "project":
        digest = installed_sha256(venv.site_packages, package.distribution)
    return package, replace(pending.subject, sha256=digest)


def _install_requirement(pending: Installation, venv: Venv) -> tuple[Package, Subject]:
    producer = pending.producer
    requirement = Requirement(producer.requirement or "")
    requirement.extras |= set(producer.extras)
    _install(venv, Code.DEPENDENCIES_BROKEN, str(requirement), *producer.requirements)
    package = Package.installed(requirement.name, venv.site_packages)
    name = f"{package.distribution}=={package.version}"
    return package, Subject("requirement", name, installed_sha256(venv.site_packages, requirement.name))


def _install(venv: Venv, unresolvable: Code, *arguments: str) -> None:
    try:
        venv.install(*arguments, unresolvable=unresolvable)
    except GateError as error:
        finding = error.findings[0]
        if not _OTHER_PYTHON.search(finding.output or ""):
            raise
        message = "it needs another Python; name that as `python` in the profile, or with `init --python`"
        raise GateError([replace(finding, message=message)]) from None


def _script(package: Package, producer: Producer) -> str:
    if named := producer.command[0] if producer.command else producer.executable:
        if "/" in named:
            raise Code.COMMAND_MISSING.error(
                f"`{named}` is a path, not a program of the package's environment"
            )
        return named
    candidates = (
        [package.distribution] if package.distribution in package.scripts else sorted(package.scripts)
    )
    if len(candidates) != 1:
        declared = f"the console scripts {', '.join(candidates)}" if candidates else "no console script"
        raise Code.COMMAND_MISSING.error(f"the package declares {declared}, and the profile names none")
    return candidates[0]


def _find_command(source: ProducerSource, pending: Installation) -> Installation:
    venv, name = pending.venv, pending.producer.command[0]
    if venv:
        _install(venv, Code.DEPENDENCIES_BROKEN, *pending.producer.requirements)
    if source.path:  # by its mode alone: a copy of it runs, so it may lie where no program can run
        is_program = source.path.is_file() and source.path.stat().st_mode & 0o111
        found = str(source.path) if is_program else None
    else:
        found = shutil.which(name, path=pending.environment("install")["PATH"])
    if found is None:
        problem = "is no executable file" if "/" in name else "is not on PATH"
        raise Code.COMMAND_MISSING.error(f"the command `{name}` {problem}")
    if venv and Path(found).is_relative_to(venv.path):
        digest = installed_sha256(venv.site_packages)
    else:
        digest = sha256(Path(found).read_bytes())
    subject = replace(pending.subject, sha256=digest)
    return replace(pending, subject=subject, program=name if source.path else str(found))


def _users_path() -> list[str]:
    return [str(Path(folder).absolute()) for folder in os.get_exec_path()]


def _guard_folder(workspace: Workspace) -> Path:
    """On PYTHONPATH, this guards a Python whose environment is not the gate's to change."""
    folder = workspace.folder("guard")
    shutil.copyfile(network_guard.__file__, folder / "_gms_gate_guard.py")
    (folder / "sitecustomize.py").write_text("import _gms_gate_guard; _gms_gate_guard.install()\n")
    return folder
