"""Find Docker and Compose, measure the engine's machine, and report every requirement that it fails."""

import json
import os
import platform
import re
import shutil
import socket
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from gate.compose.docker import Docker, EngineError
from gate.compose.project import Compose, Tools
from gate.findings import Code, Finding
from gate.host.workspace import Workspace
from gate.lockfile import ImageLock
from gate.text import last_lines

GIB = 2**30
MEMORY_NEEDED = 6 * GIB
MEMORY_ADVISED = 8 * GIB
DISK_NEEDED = 13 * GIB
OLDEST_COMPOSE = 2, 24, 4  # for !override
OLDEST_ENGINE = 20, 10  # services find each other by `hostname`
INFO_SECONDS = 20  # Docker Desktop may have to wake its machine
_KERNEL_SHARE = GIB // 2  # a virtual machine of 8 GiB reports about 7.7
_NO_ENGINE = f"unix://{os.devnull}"


@dataclass(frozen=True)
class Machine:
    """Describes the machine that the Docker engine runs on. None means that a value cannot be measured."""

    engine_version: str
    os: str
    architecture: str
    cpus: int
    limits_memory: bool
    memory_bytes: int
    memory_available_bytes: int | None
    disk_bytes: int | None
    disk_free_bytes: int | None
    images_present_bytes: int
    outside_our_container: bool


@dataclass(frozen=True)
class PreflightResult:
    """Holds what preflight found: the problems, the usable tools and the measurements."""

    findings: list[Finding]
    tools: Tools | None  # None unless both Docker and Compose can be used
    machine: Machine | None
    compose_version: str | None


def run_preflight(lock: ImageLock, workspace: Workspace) -> PreflightResult:
    """Find Docker and a recent enough Compose, and check that the engine's machine can run DataHub.

    Return the tools and the measurements, with every problem as a finding instead of an exception.
    """
    docker = machine = None
    info: dict[str, Any] = {}
    findings: list[Finding] = []
    try:
        docker = Docker.find(workspace.environment("docker"))
        # A remote engine is never contacted, but the client still has to name its plugins.
        info = _read_docker_info(docker if docker.is_local else docker.with_endpoint(_NO_ENGINE))
        docker.require_local()
        machine = _measure_machine(docker, info, lock)
        findings += check_machine(machine, official=lock.official)
    except EngineError as error:
        findings.append(Code.PREFLIGHT.finding(str(error)))
    refused = []
    for program in _find_compose_programs(info):
        compose = Compose.isolated(program, docker.endpoint if docker else _NO_ENGINE, workspace)
        version = compose.version()
        if version and not _is_older(version, OLDEST_COMPOSE):
            tools = Tools(docker, compose) if docker and machine else None
            return PreflightResult(findings, tools, machine, version)
        refused.append(f"{program} is {version}" if version else f"{program} does not run")
    need = f"Docker Compose {_format_version(OLDEST_COMPOSE)} or newer is needed, as a plugin or on PATH"
    return PreflightResult(
        [*findings, Code.PREFLIGHT.finding("; ".join([need, *refused]))], None, machine, None
    )


def check_machine(machine: Machine, *, official: bool) -> Iterator[Finding]:
    """Yield an error or a warning for each way in which the machine is unfit to run the stack.

    Memory and disk are checked only for the `official` images, because other images may need far less.
    """
    fail = Code.PREFLIGHT.finding
    warn = Code.PREFLIGHT.warning
    engine = f"Engine {machine.engine_version}"
    if machine.os != "linux" or machine.architecture not in ("x86_64", "amd64"):
        yield fail(f"the locked images need linux on x86_64, not {machine.os} on {machine.architecture}")
    if _is_older(machine.engine_version, OLDEST_ENGINE):
        yield fail(f"Docker Engine {_format_version(OLDEST_ENGINE)} or newer is needed, not {engine}")
    elif _is_older(machine.engine_version, (28,)):
        yield warn(f"{engine} lets hosts on your network segment reach ports on 127.0.0.1; 28 does not")
    if not machine.limits_memory:
        yield warn("the engine cannot enforce memory limits; a rootless one needs cgroup v2 for that")
    if machine.outside_our_container:
        yield warn("the gate runs in a container beside the engine, whose 127.0.0.1 it may not reach")
    if official:
        yield from _check_memory(machine)
        yield from _check_disk(machine)


def _check_memory(machine: Machine) -> Iterator[Finding]:
    """Yield an error if the machine has too little memory, or a warning if it has less than advised."""
    if machine.memory_available_bytes is not None:
        usable = machine.memory_available_bytes
        measured = f"{_format_gib(usable)} is available"
    else:
        usable = machine.memory_bytes + _KERNEL_SHARE
        measured = f"the engine has {_format_gib(machine.memory_bytes)}"
    if usable < MEMORY_NEEDED:
        yield Code.PREFLIGHT.finding(f"{_format_gib(MEMORY_NEEDED)} of memory is needed; {measured}")
    elif usable < MEMORY_ADVISED:
        yield Code.PREFLIGHT.warning(
            f"with under {_format_gib(MEMORY_ADVISED)} of memory a service may be killed; {measured}"
        )


def _check_disk(machine: Machine) -> Iterator[Finding]:
    """Yield an error if there is too little free disk, or a warning if it cannot be measured."""
    free = machine.disk_free_bytes
    room = max(DISK_NEEDED - machine.images_present_bytes, 2 * GIB)
    needed = f"{_format_gib(room)} of free disk is needed"
    if free is None:
        yield Code.PREFLIGHT.warning(f"{needed}; the engine's disk cannot be measured from here")
    elif free < room:
        yield Code.PREFLIGHT.finding(f"{needed}; the engine has {_format_gib(free)}")


def _read_docker_info(docker: Docker) -> dict[str, Any]:
    """Return the output of `docker info`. If no engine answered, `ServerErrors` always gives a reason."""
    answer = docker.run("info", "--format", "{{json .}}", seconds=INFO_SECONDS)
    info: dict[str, Any] = {}
    with suppress(ValueError, TypeError):
        info |= json.loads(answer.stdout)
    if not info.get("ServerErrors"):
        info["ServerErrors"] = [last_lines(answer.stderr, 1) or f"`docker info` {answer.outcome}"]
    return info


def _measure_machine(docker: Docker, info: Mapping[str, Any], lock: ImageLock) -> Machine:
    """Describe the engine's machine from `docker info`, or raise EngineError if no engine answered."""
    if not info.get("ServerVersion"):
        raise EngineError(f"no Docker engine answers at {docker.endpoint}: {info['ServerErrors'][0]}")
    same_host = info["Name"] == socket.gethostname()
    same_machine = same_host and info["KernelVersion"] == platform.release()
    disk = None
    if same_machine:  # otherwise the engine's folder is on a disk that this process cannot see
        with suppress(OSError):
            disk = shutil.disk_usage(info["DockerRootDir"])
    present = docker.inspect("image", *(image.reference for image in lock.images.values()))
    return Machine(
        engine_version=info["ServerVersion"],
        os=info["OSType"],
        architecture=info["Architecture"],
        cpus=info["NCPU"],
        limits_memory=info["MemoryLimit"],
        memory_bytes=info["MemTotal"],
        memory_available_bytes=psutil.virtual_memory().available if same_machine else None,
        disk_bytes=disk.total if disk else None,
        disk_free_bytes=disk.free if disk else None,
        images_present_bytes=sum(image.get("Size") or 0 for image in present),
        outside_our_container=not same_host and Path("/.dockerenv").exists(),
    )


def _find_compose_programs(info: Mapping[str, Any]) -> Iterator[str]:
    """Yield the paths of the Compose programs to try: Docker's plugin, then each one on PATH.

    The plugin is run directly, because `docker` cannot find it from the empty home that Compose is given.
    """
    for plugin in (info.get("ClientInfo") or {}).get("Plugins") or ():
        if plugin.get("Name") == "compose" and not plugin.get("Err"):
            yield str(Path(plugin["Path"]).absolute())
    found = (shutil.which("docker-compose", path=folder) for folder in os.get_exec_path() if folder)
    programs = [str(Path(program).parent.resolve() / "docker-compose") for program in found if program]
    distinct_programs = dict.fromkeys(programs)
    yield from distinct_programs


def _is_older(version: str, oldest: tuple[int, ...]) -> bool:
    """Return whether a version string's leading numbers are lower than `oldest`.

    A version without a number, such as `dev`, gives False. The configuration that such a Compose renders is
    still checked later.
    """
    numbers = re.match(r"\d+(\.\d+)*", version)
    return numbers is not None and tuple(map(int, numbers[0].split("."))) < oldest


def _format_version(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def _format_gib(size: int) -> str:
    """Format a size in bytes as GiB, rounded down to one decimal."""
    return f"{size * 10 // GIB / 10:g} GiB"
