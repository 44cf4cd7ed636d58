"""Reads a project's own lock file as requirements, and describes the environment that a producer runs in."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from gate.findings import Code
from gate.generation.package import installed_sha256
from gate.host.files import parse_toml, read_file
from gate.host.installer import code_for_uv_failure, run_uv
from gate.host.venv import Venv
from gate.result import OwnEnvironment
from gate.text import sha256

_MAX_BYTES = 64 * 2**20
_INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[ \t=]*(\S+)")
# A folder of the project, such as `-e .`. The gate installs the producer itself, and builds nothing in place.
_LOCAL_FOLDER = re.compile(r"-e|--editable|\.\.?(/[^\s#]*(?<!\.whl))?(\[.*\])?(\s|$)")
_PIN = re.compile(r"^[ \t]*([A-Za-z0-9][\w.-]*)[ \t]*(?:\[[^\]\n]*\])?[ \t]*(?:==|@)", re.MULTILINE)


@dataclass(frozen=True)
class ProjectLock:
    """Holds a project's lock file, converted to a requirements file in the gate's workspace."""

    name: str
    sha256: str  # covers the lock file, and any file that it includes
    requirements: Path

    @classmethod
    def convert(cls, path: Path, extras: Sequence[str], folder: Path) -> "ProjectLock":
        """Read a uv.lock, a poetry.lock or a requirements file, and write its pins into `folder`."""
        data = read_file(path, _MAX_BYTES, Code.PROFILE_INVALID)
        if path.name == "uv.lock":
            text = _export_uv_lock(path, extras, folder)
        elif path.name == "poetry.lock":
            text = _convert_poetry_lock(path, data)
        else:
            files = {path.resolve(): data}
            text = "\n".join(_read_requirements(path, data, files))
            data = b"".join(files.values())
        requirements = folder / "requirements.txt"
        requirements.write_text(text, encoding="utf-8")
        return cls(path.name, sha256(data), requirements)

    def to_arguments(self, flag: str, venv: Venv) -> list[str]:
        """Return the arguments that give the pins to an installer which runs in the folder of `venv`."""
        # uv would read a space in TMPDIR as the end of a constraint file's name.
        return [flag, os.path.relpath(self.requirements.resolve(), venv.path.resolve())]

    def describe(self, venv: Venv, producer: str | None) -> OwnEnvironment:
        """Return what was installed from this lock, and which packages beside `producer` it does not pin."""
        versions = _list_versions(venv)
        names = [*_PIN.findall(self.requirements.read_text(encoding="utf-8")), producer or ""]
        unpinned = sorted(versions.keys() - set(map(canonicalize_name, names)))
        return OwnEnvironment(
            "lockfile", self.name, self.sha256, _read_python(venv), _as_pins(versions), unpinned
        )


def require_venv(path: Path) -> Venv:
    """Return the virtual environment in a folder, or raise if there is none that can run."""
    venv = Venv(path)
    if not (
        venv.python.exists() and (path / "pyvenv.cfg").is_file() and any(path.glob("lib/*/site-packages"))
    ):
        cure = "Create it first, as with `uv sync` or `poetry install`, or name a `lockfile` in its place."
        raise Code.PROFILE_INVALID.error(f"the `venv` {path} is not a virtual environment", cure=cure)
    return venv


def describe_venv(venv: Venv) -> OwnEnvironment:
    """Return what an existing virtual environment holds, by the records of its installer."""
    packages = _as_pins(_list_versions(venv))
    return OwnEnvironment(
        "venv", venv.path.name, installed_sha256(venv.site_packages), _read_python(venv), packages, []
    )


def _export_uv_lock(path: Path, extras: Sequence[str], folder: Path) -> str:
    """Return the pins of a uv.lock for these extras and the default groups. `--frozen` leaves it as it is."""
    flags = ["--frozen", "--no-emit-local", "--no-header", *(f"--extra={extra}" for extra in extras)]
    output = folder / "exported.txt"
    done = run_uv("export", "--quiet", "--project", path.parent, *flags, "--output-file", output, cwd=folder)
    if not done.ok:
        raise code_for_uv_failure(done, Code.PROFILE_INVALID).error(
            f"reading {path.name}, uv {done.outcome}", output=done.tail
        )
    return output.read_text(encoding="utf-8")


def _convert_poetry_lock(path: Path, data: bytes) -> str:
    """Return the pins of a poetry.lock, with their markers and hashes."""
    try:
        return "\n".join(filter(None, map(_convert_poetry_package, parse_toml(data)["package"])))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Code.PROFILE_INVALID.error(f"this is no lock of Poetry: {error!r}", file=str(path)) from None


def _convert_poetry_package(package: Mapping[str, Any]) -> str | None:
    """Return the requirement for one package of a poetry.lock, or None for a local one."""
    source = package.get("source", {})
    kind = source.get("type")
    if kind in ("directory", "file"):
        return None
    if kind == "git":
        within = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
        line = f"{package['name']} @ git+{source['url']}@{source['resolved_reference']}{within}"
    elif kind == "url":
        line = f"{package['name']} @ {source['url']}"
    else:
        line = f"{package['name']}=={package['version']}"
    marker = package.get("markers", "")
    if isinstance(marker, dict):  # There is one for each group, but none for a group that always needs it.
        is_always_needed = set(package["groups"]) - set(marker)
        marker = "" if is_always_needed else " or ".join(f"({text})" for text in marker.values())
    # No extra is known to the installer here, so it would drop the pin. The producer's needs decide instead.
    marker = re.sub(r"""\bextra [=!]= ["'][^"']*["']""", 'python_version >= "3"', marker)
    if marker:
        line += f" ; {marker}"
    return line + "".join(f" --hash={file['hash']}" for file in package.get("files", []))


def _read_requirements(path: Path, data: bytes, files: dict[Path, bytes]) -> Iterator[str]:
    """Yield the lines of a requirements file and of those that it includes, which are added to `files`."""
    for line in data.decode("utf-8-sig", errors="replace").splitlines():
        include = _INCLUDE.match(line.strip())
        if include and "://" not in include[1]:
            other = (path.parent / include[1]).resolve()
            if other not in files:
                files[other] = read_file(other, _MAX_BYTES, Code.PROFILE_INVALID)
                yield from _read_requirements(other, files[other], files)
        elif not _LOCAL_FOLDER.match(line.strip()):
            yield line


def _list_versions(venv: Venv) -> dict[str, str]:
    """Return the version of each distribution in an environment, by its normalised name."""
    found = [
        info for info in Distribution.discover(path=[str(venv.site_packages)]) if info.read_text("METADATA")
    ]
    return {canonicalize_name(info.metadata["Name"]): info.version for info in found}


def _as_pins(versions: Mapping[str, str]) -> list[str]:
    """Return `name==version` for each package, sorted."""
    return [f"{name}=={version}" for name, version in sorted(versions.items())]


def _read_python(venv: Venv) -> str:
    """Return the version of an environment's Python, such as "3.11"."""
    return venv.site_packages.parent.name.removeprefix("python")
