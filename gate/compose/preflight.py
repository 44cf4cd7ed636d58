"""Finds Docker and Compose, measures the engine, and lists every need that is not met."""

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

from gate.compose.compose import Compose, Tools
from gate.compose.docker import Docker, EngineError
from gate.findings import Code, Finding
from gate.host.workspace import Workspace
from gate.lockfile import ImageLock
from gate.text import last_lines

GIB = 2**30
MEMORY_NEEDED, MEMORY_ADVISED = 6 * GIB, 8 * GIB
DISK_NEEDED = 13 * GIB
OLDEST_COMPOSE = 2, 24, 4  # for !override
OLDEST_ENGINE = 20, 10  # services find each other by `hostname`
INFO_SECONDS = 20  # Docker Desktop may have to wake its machine
_KERNEL_SHARE = GIB // 2  # a virtual machine of 8 GiB reports about 7.7
_NO_ENGINE = f"unix://{os.devnull}"


@dataclass(frozen=True)
class Machine:
    """The engine's side of things. None stands for what cannot be measured from here."""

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
class Survey:
    findings: list[Finding]
    tools: Tools | None
    machine: Machine | None
    compose_version: str | None


def survey(lock: ImageLock, workspace: Workspace) -> Survey:
    docker = machine = None
    info: dict[str, Any] = {}
    findings: list[Finding] = []
    try:
        docker = Docker.find(workspace.environment("docker"))
        # A remote engine is never contacted, but the client still has to name its plugins.
        info = _info(docker if docker.is_local else docker.at(_NO_ENGINE))
        docker.require_local()
        machine = _measure(docker, info, lock)
        findings += judge(machine, official=lock.official)
    except EngineError as error:
        findings.append(Code.PREFLIGHT.finding(str(error)))
    refused = []
    for program in _compose_programs(info):
        compose = Compose.private(program, docker.endpoint if docker else _NO_ENGINE, workspace)
        if (version := compose.version()) and not _older(version, OLDEST_COMPOSE):
            return Survey(findings, Tools(docker, compose) if docker and machine else None, machine, version)
        refused.append(f"{program} is {version}" if version else f"{program} does not run")
    need = f"Docker Compose {_dotted(OLDEST_COMPOSE)} or newer is needed, as a plugin or on PATH"
    return Survey([*findings, Code.PREFLIGHT.finding("; ".join([need, *refused]))], None, machine, None)


def judge(machine: Machine, *, official: bool) -> Iterator[Finding]:
    need, warn, engine = Code.PREFLIGHT.finding, Code.PREFLIGHT.warning, f"Engine {machine.engine_version}"
    if machine.os != "linux" or machine.architecture not in ("x86_64", "amd64"):
        yield need(f"the locked images need linux on x86_64, not {machine.os} on {machine.architecture}")
    if _older(machine.engine_version, OLDEST_ENGINE):
        yield need(f"Docker Engine {_dotted(OLDEST_ENGINE)} or newer is needed, not {engine}")
    elif _older(machine.engine_version, (28,)):
        yield warn(f"{engine} lets hosts on your network segment reach ports on 127.0.0.1; 28 does not")
    if not machine.limits_memory:
        yield warn("the engine cannot enforce memory limits; a rootless one needs cgroup v2 for that")
    if machine.outside_our_container:
        yield warn("the gate runs in a container beside the engine, whose 127.0.0.1 it may not reach")
    if official:
        yield from _judge_memory(machine)
        yield from _judge_disk(machine)


def _judge_memory(machine: Machine) -> Iterator[Finding]:
    if (available := machine.memory_available_bytes) is not None:
        usable, measured = available, f"{_gib(available)} is available"
    else:
        usable, measured = (
            machine.memory_bytes + _KERNEL_SHARE,
            f"the engine has {_gib(machine.memory_bytes)}",
        )
    if usable < MEMORY_NEEDED:
        yield Code.PREFLIGHT.finding(f"{_gib(MEMORY_NEEDED)} of memory is needed; {measured}")
    elif usable < MEMORY_ADVISED:
        yield Code.PREFLIGHT.warning(
            f"with under {_gib(MEMORY_ADVISED)} of memory a service may be killed; {measured}"
        )


def _judge_disk(machine: Machine) -> Iterator[Finding]:
    free = machine.disk_free_bytes
    room = max(DISK_NEEDED - machine.images_present_bytes, 2 * GIB)
    needed = f"{_gib(room)} of free disk is needed"
    if free is None:
        yield Code.PREFLIGHT.warning(f"{needed}; the engine's disk cannot be measured from here")
    elif free < room:
        yield Code.PREFLIGHT.finding(f"{needed}; the engine has {_gib(free)}")


def _info(docker: Docker) -> dict[str, Any]:
    """What the client says about itself, and about the engine or why there is none."""
    answer = docker.run("info", "--format", "{{json .}}", seconds=INFO_SECONDS)
    info: dict[str, Any] = {}
    with suppress(ValueError, TypeError):
        info |= json.loads(answer.stdout)
    if not info.get("ServerErrors"):
        info["ServerErrors"] = [last_lines(answer.stderr, 1) or f"`docker info` {answer.outcome}"]
    return info


def _measure(docker: Docker, info: Mapping[str, Any], lock: ImageLock) -> Machine:
    if not info.get("ServerVersion"):
        raise EngineError(f"no Docker engine answers at {docker.endpoint}: {info['ServerErrors'][0]}")
    same_kernel, same_host = info["KernelVersion"] == platform.release(), info["Name"] == socket.gethostname()
    disk = None
    if same_kernel and same_host:  # otherwise the engine's folder is not the one of that name here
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
        memory_available_bytes=psutil.virtual_memory().available if same_kernel and same_host else None,
        disk_bytes=disk.total if disk else None,
        disk_free_bytes=disk.free if disk else None,
        images_present_bytes=sum(image.get("Size") or 0 for image in present),
        outside_our_container=not same_host and Path("/.dockerenv").exists(),
    )


def _compose_programs(info: Mapping[str, Any]) -> Iterator[str]:
    """The plugin is run directly, since the private configuration hides it from `docker`."""
    for plugin in (info.get("ClientInfo") or {}).get("Plugins") or ():
        if plugin.get("Name") == "compose" and not plugin.get("Err"):
            yield str(Path(plugin["Path"]).absolute())
    found = (shutil.which("docker-compose", path=folder) for folder in os.get_exec_path() if folder)
    yield from dict.fromkeys(
        str(Path(program).parent.resolve() / "docker-compose") for program in found if program
    )


def _older(version: str, oldest: tuple[int, ...]) -> bool:
    """A build that calls itself `dev` is judged by what it renders."""
    numbers = re.match(r"\d+(\.\d+)*", version)
    return numbers is not None and tuple(map(int, numbers[0].split("."))) < oldest


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def _gib(size: int) -> str:
    return f"{size * 10 // GIB / 10:g} GiB"
