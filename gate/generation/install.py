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
from gate.generation.provenance import ProvenanceChecker
from gate.generation.source import ProducerSource
from gate.host import network_guard
from gate.host.venv import Venv
from gate.host.workspace import Workspace
from gate.profile import Producer
from gate.result import Subject
from gate.text import sha256

# How uv says that a package needs another version of Python.
_OTHER_PYTHON = re.compile(r"does not satisfy\s+Python|Python (ABI|implementation)|you're using CPython")


@dataclass(frozen=True)
class Installation:
    """Describes a producer that is ready to run."""

    subject: Subject
    program: str  # absolute, or relative to the copy of the inputs
    producer: Producer
    venv: Venv | None
    workspace: Workspace

    @property
    def detail(self) -> str:
        """Return the package's name and version or, for a plain command, the command's name."""
        subject = self.subject
        return f"{subject.distribution} {subject.version}" if subject.distribution else subject.name

    @property
    def refusals(self) -> Path:
        """Return the path of the file in which the producer's blocked network attempts are logged."""
        return self.workspace.path / "refusals.txt"

    def environment(self, name: str, gms: str | None = None) -> dict[str, str]:
        """Return the complete environment variables for a subprocess that runs the producer's code.

        Unless the profile allows the network, they make Python refuse connections to anything but the URL
        `gms`. Each `name` gets its own home and temporary folder.
        """
        folders = [str(self.venv.python.parent)] if self.venv else []
        folders += _user_path_folders() if self.subject.kind == "command" else [os.defpath]
        variables = {
            "PATH": os.pathsep.join(folders),
            "PYTHONNOUSERSITE": "1",
            "DATAHUB_TELEMETRY_ENABLED": "false",
        }
        if self.producer.network != "allowed":
            variables["GMS_GATE_PEER"] = urlsplit(gms).netloc if gms else ""
            if not self.venv:
                variables["PYTHONPATH"] = str(_make_guard_folder(self.workspace))
        if self.producer.network == "forbidden":
            variables["GMS_GATE_REFUSALS"] = str(self.refusals)
        return self.workspace.environment(name, **variables)


def install(
    source: ProducerSource, producer: Producer, venv: Venv | None, workspace: Workspace
) -> Installation:
    """Install a producer's package into `venv`, and return an `Installation` that names the program to run.

    Raise GateError if its dependencies are broken, or it loads code from outside `venv`, or it has DataHub's
    SDK without `allow_sdk`. For a producer that is a plain command, only install its requirements and find
    its program. `venv` must be new and empty. It may be None if the source needs no environment.
    """
    # Its subject and its program are completed below.
    pending = Installation(
        source.subject, "", producer, venv if source.needs_environment else None, workspace
    )
    if source.subject.kind == "command":
        return _find_command(source, pending)
    assert venv
    checker = ProvenanceChecker(venv, pending.environment("install"))
    interpreter_paths = checker.find_interpreter_paths()
    if source.path:
        package, subject = _install_wheel(source.path, pending, venv)
    else:
        package, subject = _install_requirement(pending, venv)
    executable = venv.executable(_choose_program(package, producer))
    findings = checker.check(package, executable, interpreter_paths, producer.allow_sdk)
    if findings:
        raise GateError(findings)
    subject = replace(subject, distribution=package.distribution, version=package.version)
    return replace(pending, subject=subject, program=str(executable))


def _install_wheel(given: Path, pending: Installation, venv: Venv) -> tuple[Package, Subject]:
    """Install a producer's wheel and its dependencies into `venv`.

    Return the package's metadata, and `pending.subject` with the wheel's SHA-256 filled in. For a wheel that
    was built from a project folder, the hash is of the installed files instead.
    """
    # Work on a private copy, so that what is hashed is what is installed.
    wheel = shutil.copyfile(given, pending.workspace.folder("wheel", secrets.token_hex(4)) / given.name)
    package = Package.from_wheel(wheel)
    digest = sha256(wheel.read_bytes())
    producer = pending.producer
    path = os.path.relpath(wheel, venv.path)  # uv would read a `#` or a `${` in TMPDIR as syntax
    # Install it alone first, to tell a wheel that does not fit from dependencies that do not.
    _install_packages(venv, Code.WHEEL_INVALID, "--no-deps", path)
    extras = f"[{','.join(producer.extras)}]" if producer.extras else ""
    _install_packages(venv, Code.DEPENDENCIES_BROKEN, path + extras, *producer.requirements)
    if pending.subject.kind == "project":
        digest = installed_sha256(venv.site_packages, package.distribution)
    return package, replace(pending.subject, sha256=digest)


def _install_requirement(pending: Installation, venv: Venv) -> tuple[Package, Subject]:
    """Install the producer into `venv` from the pip requirement that its profile gives.

    Return the package's metadata, and a `Subject` with its `name==version` and a hash of its installed files.
    """
    producer = pending.producer
    requirement = Requirement(producer.requirement or "")
    requirement.extras |= set(producer.extras)
    _install_packages(venv, Code.DEPENDENCIES_BROKEN, str(requirement), *producer.requirements)
    package = Package.from_installed(requirement.name, venv.site_packages)
    name = f"{package.distribution}=={package.version}"
    return package, Subject("requirement", name, installed_sha256(venv.site_packages, requirement.name))


def _install_packages(venv: Venv, unresolvable: Code, *arguments: str) -> None:
    """Install packages into `venv`, and raise the finding code `unresolvable` if they cannot be resolved.

    If they need another version of Python, the error's message says how to choose one.
    """
    try:
        venv.install(*arguments, unresolvable=unresolvable)
    except GateError as error:
        finding = error.findings[0]
        if not _OTHER_PYTHON.search(finding.output or ""):
            raise
        message = (
            "the package needs another Python; name its version as `python` in the profile,"
            " or with `init --python`"
        )
        raise GateError([replace(finding, message=message)]) from None


def _choose_program(package: Package, producer: Producer) -> str:
    """Return the program to run: the one that the profile names, or else the package's own console script."""
    named = producer.command[0] if producer.command else producer.executable
    if named:
        if "/" in named:
            raise Code.COMMAND_MISSING.error(
                f"`{named}` is a path, not a program of the package's environment"
            )
        return named
    if package.distribution in package.scripts:
        return package.distribution
    candidates = sorted(package.scripts)
    if len(candidates) != 1:
        declared = f"the console scripts {', '.join(candidates)}" if candidates else "no console script"
        raise Code.COMMAND_MISSING.error(f"the package declares {declared}, and the profile names none")
    return candidates[0]


def _find_command(source: ProducerSource, pending: Installation) -> Installation:
    """Find the program of a producer that is a plain command, and return `pending` with its path and hash.

    The profile's `requirements`, if any, are installed first. Raise GateError if there is no such program.
    """
    venv = pending.venv
    name = pending.producer.command[0]
    if venv:
        _install_packages(venv, Code.DEPENDENCIES_BROKEN, *pending.producer.requirements)
    if source.path:
        # Only the mode counts: a copy is what runs, so the original may lie on a `noexec` mount.
        is_program = source.path.is_file() and source.path.stat().st_mode & 0o111
        found = str(source.path) if is_program else None
    else:
        found = shutil.which(name, path=pending.environment("install")["PATH"])
    if found is None:
        problem = "is not an executable file" if "/" in name else "is not on PATH"
        raise Code.COMMAND_MISSING.error(f"the command `{name}` {problem}")
    if venv and Path(found).is_relative_to(venv.path):
        digest = installed_sha256(venv.site_packages)
    else:
        digest = sha256(Path(found).read_bytes())
    subject = replace(pending.subject, sha256=digest)
    return replace(pending, subject=subject, program=name if source.path else str(found))


def _user_path_folders() -> list[str]:
    """Return the folders of the user's PATH, made absolute because the command runs in another folder."""
    return [str(Path(folder).absolute()) for folder in os.get_exec_path()]


def _make_guard_folder(workspace: Workspace) -> Path:
    """Create and return a folder whose sitecustomize.py makes Python refuse network connections.

    It goes on PYTHONPATH, for a Python installation that the gate may not edit.
    """
    folder = workspace.folder("guard")
    shutil.copyfile(network_guard.__file__, folder / "_gms_gate_guard.py")
    (folder / "sitecustomize.py").write_text("import _gms_gate_guard; _gms_gate_guard.install()\n")
    return folder
