"""Find Docker and Compose, measure the engine's machine, and report every requirement that it fails."""

import json
import math
import os
import platform
import re
import shutil
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import psutil

from gate.compose.docker import Docker, EngineError
from gate.compose.images import get_repository_digests
from gate.compose.project import Compose, Tools
from gate.compose.topology import AMD64, ARM64
from gate.findings import Code, Finding
from gate.host.workspace import Workspace
from gate.lockfile import ImageLock
from gate.text import last_lines

GIB = 2**30
_WITHOUT_DOCKER = "`rehearse`, and `serve` or `pytest` on the stand-in, need no Docker."
OLDEST_COMPOSE = 2, 24, 4  # for !override
OLDEST_API = 1, 41  # that of Docker Engine 20.10, from which services find each other by `hostname`
INFO_SECONDS = 20  # Docker Desktop may have to wake its machine
_KERNEL_SHARE = GIB // 2  # a virtual machine of 8 GiB reports about 7.7
_NO_ENGINE = f"unix://{os.devnull}"
# Docker reports the kernel's name for an architecture, and Podman reports Go's.
_PLATFORMS = {"x86_64": AMD64, "amd64": AMD64, "aarch64": ARM64, "arm64": ARM64}
_MB = 10**6


@dataclass(frozen=True)
class Needs:
    """States the memory and the disk space, in bytes, that a stack needs."""

    memory: int
    advised_memory: int
    images: Mapping[str, int]  # by role: the least that its image takes once it is unpacked
    data: int  # the least that the stores' volumes and the logs take
    advised_disk: int  # for the images and the data together


# Every lock is held to these. docs/releases-and-machines.md derives the figures for the disk.
NEEDS = Needs(
    memory=6 * GIB,
    advised_memory=8 * GIB,
    images={
        "gms": 400 * _MB,
        "system-update": 450 * _MB,
        "kafka": 290 * _MB,
        "mysql": 400 * _MB,
        "opensearch": 1000 * _MB,
    },
    data=GIB,
    advised_disk=13 * GIB,
)


@dataclass(frozen=True)
class Machine:
    """Describes the machine that the Docker engine runs on. None means that a value cannot be measured."""

    engine: Literal["Docker", "Podman"]
    engine_version: str
    api_version: str  # the newest version of Docker's API that the engine serves
    os: str
    architecture: str
    cpus: int
    limits_memory: bool
    memory_bytes: int
    memory_available_bytes: int | None
    disk_bytes: int | None
    disk_free_bytes: int | None
    images_present_bytes: int
    images_missing: list[str]  # the roles whose image has yet to be pulled
    outside_our_container: bool

    @property
    def engine_name(self) -> str:
        """Return the engine's product and version, such as "Podman 5.4.0"."""
        return f"{self.engine} {self.engine_version}"

    @property
    def platform(self) -> str | None:
        """Return the platform of the images that run here without emulation, or None if DataHub has none."""
        return _PLATFORMS.get(self.architecture) if self.os == "linux" else None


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
        findings += check_machine(machine, NEEDS)
    except EngineError as error:
        findings.append(
            Code.PREFLIGHT.finding(
                str(error), cure=f"Install Docker, or start its engine on this machine. {_WITHOUT_DOCKER}"
            )
        )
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
        [
            *findings,
            Code.PREFLIGHT.finding(
                "; ".join([need, *refused]), cure=f"Install or update Docker Compose. {_WITHOUT_DOCKER}"
            ),
        ],
        None,
        machine,
        None,
    )


def check_machine(machine: Machine, needs: Needs) -> Iterator[Finding]:
    """Yield an error or a warning for each way in which the machine is unfit to run the stack.

    An engine is judged by what it says that it can do, and not by its product's version number.
    """
    fail = Code.PREFLIGHT.finding
    warn = Code.PREFLIGHT.warning
    if machine.platform is None:
        yield fail(
            f"the images need linux on x86_64 or arm64, not {machine.os} on {machine.architecture}",
            cure=f"Run this on Linux containers, on x86_64 or arm64. {_WITHOUT_DOCKER}",
        )
    if _is_older(machine.api_version, OLDEST_API):
        yield fail(
            f"Docker's API {_format_version(OLDEST_API)} is needed, as in Docker Engine 20.10 or newer;"
            f" {machine.engine_name} serves {machine.api_version}",
            cure=f"Update the engine. {_WITHOUT_DOCKER}",
        )
    if not machine.limits_memory:
        yield warn("the engine cannot enforce memory limits; a rootless one needs cgroup v2 for that")
    if machine.outside_our_container:
        yield warn("the gate runs in a container beside the engine, whose 127.0.0.1 it may not reach")
    yield from _check_memory(machine, needs)
    yield from _check_disk(machine, needs)


def describe_engine_limits(machine: Machine) -> Iterator[str]:
    """Yield a note for each limit of the engine that holds for every run on it, and puts no pass in doubt."""
    if machine.engine == "Podman":
        yield f"The engine is {machine.engine_name}. The gate is untested on Podman."
    elif _is_older(machine.engine_version, (28,)):
        yield (
            f"{machine.engine_name} lets other hosts on your network segment reach ports on 127.0.0.1,"
            " and GMS asks for no password. Docker 28 does not."
        )
    if machine.disk_free_bytes is None:
        yield "Free disk space was not checked: the engine's disk cannot be measured from here."


def _check_memory(machine: Machine, needs: Needs) -> Iterator[Finding]:
    """Yield an error if the machine has too little memory, or a warning if it has less than advised."""
    if machine.memory_available_bytes is not None:
        usable = machine.memory_available_bytes
        measured = f"{_format_gib(usable)} is available"
    else:
        usable = machine.memory_bytes + _KERNEL_SHARE
        measured = f"the engine has {_format_gib(machine.memory_bytes)}"
    if usable < needs.memory:
        yield Code.PREFLIGHT.finding(
            f"{_format_gib(needs.memory)} of memory is needed; {measured}",
            cure=f"Free some memory, or give the engine more. {_WITHOUT_DOCKER}",
        )
    elif usable < needs.advised_memory:
        yield Code.PREFLIGHT.warning(
            f"with under {_format_gib(needs.advised_memory)} of memory a service may be killed; {measured}"
        )


def _check_disk(machine: Machine, needs: Needs) -> Iterator[Finding]:
    """Yield an error if the stack cannot fit on the disk, or a warning if there is less room than advised."""
    free = machine.disk_free_bytes
    if free is None:
        return
    floor = needs.data + sum(needs.images[role] for role in machine.images_missing)
    advised = needs.advised_disk - machine.images_present_bytes
    measured = f"the engine has {_format_gib(free)}"
    if free < floor:
        yield Code.PREFLIGHT.finding(
            f"{_format_gib(floor, math.ceil)} of free disk is needed; {measured}",
            cure=f"Free some space on the engine's disk. {_WITHOUT_DOCKER}",
        )
    elif free < advised:
        yield Code.PREFLIGHT.warning(f"with under {_format_gib(advised)} free the disk may fill; {measured}")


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
    digests = {digest for inspection in present for digest in get_repository_digests(inspection)}
    server = json.loads(docker.check_output("version", "--format", "{{json .Server}}"))
    components = [component["Name"] for component in server.get("Components") or ()]
    return Machine(
        engine="Podman" if "Podman Engine" in components else "Docker",
        engine_version=info["ServerVersion"],
        api_version=server["ApiVersion"],
        os=info["OSType"],
        architecture=info["Architecture"],
        cpus=info["NCPU"],
        limits_memory=info["MemoryLimit"],
        memory_bytes=info["MemTotal"],
        memory_available_bytes=psutil.virtual_memory().available if same_machine else None,
        disk_bytes=disk.total if disk else None,
        disk_free_bytes=disk.free if disk else None,
        images_present_bytes=sum(image.get("Size") or 0 for image in present),
        images_missing=[role for role, image in lock.images.items() if image.digest not in digests],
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


def _format_gib(size: int, rounding: Callable[[float], int] = math.floor) -> str:
    """Format a size in bytes as GiB, with one decimal, which by default is rounded down."""
    return f"{rounding(size * 10 / GIB) / 10:g} GiB"
