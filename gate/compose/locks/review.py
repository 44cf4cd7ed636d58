"""Compares two sets of locks pin by pin, and checks that one set agrees with itself. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from packaging.markers import Marker

from gate.compose.locks.candidate import Locks, Paths
from gate.compose.locks.packages import PLATFORMS
from gate.findings import Code, Finding
from gate.text import plural

_DATAHUB_IMAGES = ("gms", "system-update")
_CLI = "acryl-datahub"


@dataclass(frozen=True)
class Move:
    subject: str
    pin: str
    before: str
    after: str
    is_datahub: bool


def moves(before: Locks, after: Locks) -> list[Move]:
    old, new = before["image-lock"], after["image-lock"]
    name = "{repository} {version}".format(**new["upstream"])
    found = list(_fields(name, old["upstream"], new["upstream"], is_datahub=True))
    for role, image in new["images"].items():
        name = "{repository}:{tag}".format(**image)
        found += _fields(name, old["images"][role], image, is_datahub=role in _DATAHUB_IMAGES)
    return [*found, *_packages(_by_name(before), _by_name(after))]


def _fields(subject: str, old: dict[str, str], new: dict[str, str], is_datahub: bool) -> Iterator[Move]:
    for key in sorted(new, key=lambda key: key.startswith("amd64")):
        if old[key] != new[key]:
            yield Move(subject, key.replace("_", " "), old[key], new[key], is_datahub)


def _by_name(locks: Locks) -> dict[str, list[dict[str, Any]]]:
    entries = defaultdict(list)
    for package in locks["cli-lock"]["packages"]:
        entries[package["name"]].append(package)
    return entries


def _packages(old: dict[str, list[dict[str, Any]]], new: dict[str, list[dict[str, Any]]]) -> Iterator[Move]:
    for name in sorted({*old, *new}):
        versions = [", ".join(sorted(map(_version, side[name]))) or "none" for side in (old, new)]
        was, now = ({digest for entry in side[name] for digest in entry["sha256"]} for side in (old, new))
        if versions[0] != versions[1]:
            yield Move(name, "version", versions[0], versions[1], name == _CLI)
        elif was != now:  # files have come to a release, or gone from it
            change = f"{len(now)}: {len(now - was)} new, {len(was - now)} gone"
            yield Move(f"{name} {versions[0]}", "files", str(len(was)), change, name == _CLI)


def _version(package: dict[str, Any]) -> str:
    return f"{package['version']}" + (f" if {package['marker']}" if "marker" in package else "")


def audit(locks: Locks, paths: Paths) -> list[Finding]:
    """What the schemas cannot say."""
    problems = {"image-lock": _image_problems(locks), "cli-lock": _cli_problems(locks)}
    return [
        Code.LOCK_INVALID.finding(problem, file=str(paths[schema]))
        for schema, found in problems.items()
        for problem in dict.fromkeys(found)
    ]


def _image_problems(locks: Locks) -> Iterator[str]:
    version = locks["image-lock"]["upstream"]["version"]
    for role in _DATAHUB_IMAGES:
        if (tag := locks["image-lock"]["images"][role]["tag"]) != version:
            yield f"the {role} image has the tag {tag}, but the upstream version is {version}"


def _cli_problems(locks: Locks) -> Iterator[str]:
    cli, version = locks["cli-lock"], locks["image-lock"]["upstream"]["version"]
    if cli["requirement"] != f"{_CLI}=={version.removeprefix('v')}":
        yield f"the CLI is {cli['requirement']}, but the upstream version is {version}"
    for system, machine in PLATFORMS.values():
        where = {"sys_platform": system, "platform_machine": machine, "python_version": cli["python"]}
        try:
            chosen = [p for p in cli["packages"] if "marker" not in p or Marker(p["marker"]).evaluate(where)]
        except ValueError as error:
            yield f"a marker is not valid: {str(error).splitlines()[0]}"
            return
        if cli["requirement"] not in ("{name}=={version}".format(**package) for package in chosen):
            yield f"the packages do not include {cli['requirement']} on every platform"
        for name, count in Counter(package["name"] for package in chosen).items():
            if count > 1:
                yield f"{name} is pinned {plural(count, 'time')} for one platform"
