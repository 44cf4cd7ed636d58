"""Compare two sets of locks pin by pin, and check that one set is consistent."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from packaging.markers import Marker

from gate.compose.locks.candidate import Locks, Paths
from gate.compose.locks.resolve import PLATFORMS
from gate.findings import Code, Finding
from gate.release import Release
from gate.text import plural

_DATAHUB_IMAGES = ("gms", "system-update")
_CLI = "acryl-datahub"


@dataclass(frozen=True)
class PinChange:
    """Describes one pin whose value differs between two sets of locks."""

    subject: str
    pin: str
    before: str
    after: str
    is_datahub: bool  # True for DataHub's own code, and False for a store or a dependency


def find_pin_changes(before: Locks, after: Locks) -> list[PinChange]:
    """Return each pinned commit, checksum, digest or package that differs between two sets of locks.

    DataHub's source comes first, then the images, then the CLI's packages.
    """
    old, new = before["image-lock"], after["image-lock"]
    name = "{repository} {version}".format(**new["upstream"])
    found = list(_compare_fields(name, old["upstream"], new["upstream"], is_datahub=True))
    for role, image in new["images"].items():
        name = "{repository}:{tag}".format(**image)
        found += _compare_fields(name, old["images"][role], image, is_datahub=role in _DATAHUB_IMAGES)
    return [*found, *_compare_packages(_group_packages_by_name(before), _group_packages_by_name(after))]


def _compare_fields(
    subject: str, old: dict[str, str], new: dict[str, str], is_datahub: bool
) -> Iterator[PinChange]:
    """Yield a change for each field that differs between two versions of one entry in the image lock."""
    for key in sorted(new, key=lambda key: key.startswith("amd64")):  # the amd64 digest goes last
        if old[key] != new[key]:
            yield PinChange(subject, key.replace("_", " "), old[key], new[key], is_datahub)


def _group_packages_by_name(locks: Locks) -> dict[str, list[dict[str, Any]]]:
    """Return the CLI lock's entries by package name. A name that is absent gives an empty list."""
    entries = defaultdict(list)
    for package in locks["cli-lock"]["packages"]:
        entries[package["name"]].append(package)
    return entries


def _compare_packages(
    old: dict[str, list[dict[str, Any]]], new: dict[str, list[dict[str, Any]]]
) -> Iterator[PinChange]:
    """Yield a change for each package whose versions differ, or else whose set of files differs."""
    for name in sorted({*old, *new}):
        old_versions = ", ".join(sorted(map(_format_version, old[name]))) or "none"
        new_versions = ", ".join(sorted(map(_format_version, new[name]))) or "none"
        old_files = {digest for entry in old[name] for digest in entry["sha256"]}
        new_files = {digest for entry in new[name] for digest in entry["sha256"]}
        if old_versions != new_versions:
            yield PinChange(name, "version", old_versions, new_versions, name == _CLI)
        elif old_files != new_files:  # files were added to the release, or removed from it
            change = f"{len(new_files)}: {len(new_files - old_files)} new, {len(old_files - new_files)} gone"
            yield PinChange(f"{name} {old_versions}", "files", str(len(old_files)), change, name == _CLI)


def _format_version(package: dict[str, Any]) -> str:
    """Return a package's version, followed by its platform marker if it has one."""
    return f"{package['version']}" + (f" if {package['marker']}" if "marker" in package else "")


def audit_locks(locks: Locks, paths: Paths, cli_lock_name: str) -> list[Finding]:
    """Return a finding for each inconsistency in the locks that their JSON Schemas cannot detect.

    `cli_lock_name` is the name of the file that the CLI's lock is kept in once it is accepted.
    """
    problems = {
        "image-lock": _find_image_problems(locks),
        "cli-lock": [*_find_wrong_cli(locks, cli_lock_name), *_find_cli_problems(locks)],
    }
    return [
        Code.LOCK_INVALID.finding(problem, file=str(paths[schema]))
        for schema, found in problems.items()
        for problem in dict.fromkeys(found)  # several platforms may have the same problem
    ]


def _find_image_problems(locks: Locks) -> Iterator[str]:
    """Yield a sentence for each DataHub image whose tag is not the locked DataHub version."""
    version = locks["image-lock"]["upstream"]["version"]
    for role in _DATAHUB_IMAGES:
        tag = locks["image-lock"]["images"][role]["tag"]
        if tag != version:
            yield f"the {role} image has the tag {tag}, but the upstream version is {version}"


def _find_wrong_cli(locks: Locks, file_name: str) -> Iterator[str]:
    """Yield a sentence unless the CLI is the one that its file is named after, or else the release's own."""
    requirement = locks["cli-lock"]["requirement"]
    if named := re.fullmatch(r"cli-([0-9.]+)\.json", file_name):
        if requirement != f"{_CLI}=={named[1]}":
            yield f"the CLI is {requirement}, but its file is named {file_name}"
        return
    version = locks["image-lock"]["upstream"]["version"]
    if requirement != f"{_CLI}=={Release.from_tag(version).pairing.cli}":
        yield f"the CLI is {requirement}, but the upstream version is {version}"


def _find_cli_problems(locks: Locks) -> Iterator[str]:
    """Yield a sentence for each inconsistency in the lock of the DataHub CLI's packages.

    The environment markers must be valid. On every platform the packages must include the CLI, and none may
    be pinned twice.
    """
    cli = locks["cli-lock"]
    for system, machine in PLATFORMS.values():
        environment = {"sys_platform": system, "platform_machine": machine, "python_version": cli["python"]}
        try:
            chosen = [
                package
                for package in cli["packages"]
                if "marker" not in package or Marker(package["marker"]).evaluate(environment)
            ]
        except ValueError as error:
            yield f"a marker is not valid: {str(error).splitlines()[0]}"
            return
        if cli["requirement"] not in ("{name}=={version}".format(**package) for package in chosen):
            yield f"the packages do not include {cli['requirement']} on every platform"
        for name, count in Counter(package["name"] for package in chosen).items():
            if count > 1:
                yield f"{name} is pinned {plural(count, 'time')} for one platform"
