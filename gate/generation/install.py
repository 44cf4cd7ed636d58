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
from gate.generation.own_environment import ProjectLock, describe_venv
from gate.generation.package import Package, installed_sha256
from gate.generation.provenance import ProvenanceChecker
from gate.generation.source import ProducerSource
from gate.host import network_guard
from gate.host.venv import Venv
from gate.host.workspace import Workspace
from gate.profile import Producer
from gate.result import Subject
from gate.text import sha256, shorten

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
    is_venv_borrowed: bool = False  # `venv` is the project's own, and must stay as it is

    @property
    def detail(self) -> str:
        """Return the package's name and version or, for a plain command, the command's name."""
        subject = self.subject
        return f"{subject.distribution} {subject.version}" if subject.distribution else subject.name

    @property
    def refusals(self) -> Path:
        """Return the path of the file in which the producer's blocked network attempts are logged."""
        return self.workspace.path / "refusals.txt"

    def suggest_network(self, output: str = "") -> str | None:
        """Return the cure for a producer that was refused a socket which it may need, or else None.

        Another host counts only if the producer's `output` tells of it, because DataHub's CLI looks for
        updates in every run, and does without.
        """
        if self.producer.network == "forbidden" or not self.refusals.exists():
            return None
        attempts = self.refusals.read_text(errors="replace").splitlines()
        local = [attempt for attempt in attempts if _is_local_attempt(attempt)]
        if self.producer.network == "blocked" and local:
            return (
                f"The gate refused `{shorten(local[0], 120)}`. If the producer starts a fake of its own,"
                ' set `network = "loopback"` in the profile, or give `init --network loopback`.'
            )
        telling = local or [attempt for attempt in attempts if attempt in output]
        if not telling:
            return None
        return (
            f"The gate refused `{shorten(telling[-1], 120)}`. If the producer needs that, have it start a"
            ' fake of its own under `network = "loopback"`, or set `network = "allowed"`.'
        )

    def environment(self, name: str, gms: str | None = None) -> dict[str, str]:
        """Return the complete environment variables for a subprocess that runs the producer's code.

        Unless the profile allows the network, they make Python refuse connections to anything but the URL
        `gms` and, under `loopback`, the producer's own servers. Each `name` gets its own home and temporary
        folder.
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
            variables["GMS_GATE_NETWORK"] = self.producer.network
            variables["GMS_GATE_WORKSPACE"] = str(self.workspace.path)
            variables["GMS_GATE_REFUSALS"] = str(self.refusals)
            if not self.venv or self.is_venv_borrowed:
                variables["PYTHONPATH"] = str(_make_guard_folder(self.workspace))
        if self.is_venv_borrowed:  # An editable install would have bytecode written into the working tree.
            variables["PYTHONDONTWRITEBYTECODE"] = "1"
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
    if source.venv:
        own = Venv(source.venv)
        subject = replace(source.subject, environment=describe_venv(own))
        return _find_command(source, replace(pending, subject=subject, venv=own, is_venv_borrowed=True))
    if not source.needs_environment:
        return _find_command(source, pending)

    assert venv
    lock = None
    if source.lockfile:
        # The extras of a `requirement` are not those of the project that was locked.
        extras = producer.extras if source.path else []
        lock = ProjectLock.convert(source.lockfile, extras, workspace.folder("pins", secrets.token_hex(4)))
    if source.subject.kind == "command":
        # There is no package to say what is needed, so all of the lock is installed.
        locked = lock.to_arguments("--requirement", venv) if lock else []
        _install_packages(venv, Code.DEPENDENCIES_BROKEN, *locked, *producer.requirements)
        installation = _find_command(source, pending)
    else:
        constraints = lock.to_arguments("--constraint", venv) if lock else []
        installation = _install_package(source, pending, venv, [*constraints, *producer.requirements])
    if not lock:
        return installation
    environment = lock.describe(venv, installation.subject.distribution)
    return replace(installation, subject=replace(installation.subject, environment=environment))


def _install_package(
    source: ProducerSource, pending: Installation, venv: Venv, further: list[str]
) -> Installation:
    """Install a producer that is a package, and prove that it runs from `venv`.

    `further` has more arguments for the installer: requirements, and the constraints of a lock.
    """
    producer = pending.producer
    checker = ProvenanceChecker(venv, pending.environment("install"))
    interpreter_paths = checker.find_interpreter_paths()
    if source.path:
        package, subject = _install_wheel(source.path, pending, venv, further)
    else:
        package, subject = _install_requirement(pending, venv, further)
    executable = venv.executable(_choose_program(package, producer))
    findings = checker.check(package, executable, interpreter_paths, producer.allow_sdk)
    if findings:
        raise GateError(findings)
    subject = replace(subject, distribution=package.distribution, version=package.version)
    return replace(pending, subject=subject, program=str(executable))


def _install_wheel(
    given: Path, pending: Installation, venv: Venv, further: list[str]
) -> tuple[Package, Subject]:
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
    _install_packages(venv, Code.DEPENDENCIES_BROKEN, path + extras, *further)
    if pending.subject.kind == "project":
        digest = installed_sha256(venv.site_packages, package.distribution)
    return package, replace(pending.subject, sha256=digest)


def _install_requirement(pending: Installation, venv: Venv, further: list[str]) -> tuple[Package, Subject]:
    """Install the producer into `venv` from the pip requirement that its profile gives.

    Return the package's metadata, and a `Subject` with its `name==version` and a hash of its installed files.
    """
    producer = pending.producer
    requirement = Requirement(producer.requirement or "")
    requirement.extras |= set(producer.extras)
    _install_packages(venv, Code.DEPENDENCIES_BROKEN, str(requirement), *further)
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

    Raise GateError if there is no such program.
    """
    venv = pending.venv
    name = pending.producer.command[0]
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


def _is_local_attempt(attempt: str) -> bool:
    """Return whether a line of the guard's log, such as `socket.bind 127.0.0.1:0`, is about loopback."""
    target = attempt.partition(" ")[2]
    host, colon, _port = target.rpartition(":")
    return network_guard.is_local(target) or (bool(colon) and network_guard.is_local(host))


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
