"""What a distribution says of itself, in a wheel or installed."""

import csv
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import Distribution, PathDistribution
from pathlib import Path

from packaging.utils import parse_wheel_filename

from gate.findings import Code
from gate.text import value_sha256


@dataclass(frozen=True)
class Package:
    distribution: str
    version: str
    scripts: dict[str, str]  # each console script, and the module behind it
    modules: list[str]  # top-level

    @classmethod
    def in_wheel(cls, path: Path) -> "Package":
        try:
            parse_wheel_filename(path.name)
            with zipfile.ZipFile(path) as archive:
                return cls._of(_metadata(archive), archive.namelist())
        except MemoryError:
            raise
        except Exception as error:  # zipfile, zlib, email and configparser each have their own kinds
            raise Code.WHEEL_INVALID.error(f"not a readable wheel: {error}", file=path.name) from None

    @classmethod
    def installed(cls, name: str, site_packages: Path) -> "Package":
        for info in Distribution.discover(name=name, path=[str(site_packages)]):
            return cls._of(info, _files(info))
        raise Code.DEPENDENCIES_BROKEN.error(f"`{name}` was not installed: its marker excludes this Python")

    @classmethod
    def _of(cls, info: Distribution, files: Iterable[str]) -> "Package":
        scripts = {entry.name: entry.module for entry in info.entry_points.select(group="console_scripts")}
        roots = {name.partition("/")[0] for name in files if name.endswith((".py", ".so"))}
        modules = {root.partition(".")[0] for root in roots if not root.endswith((".data", ".libs"))}
        return cls(info.metadata["Name"], info.version, scripts, sorted(filter(str.isidentifier, modules)))


def installed_sha256(site_packages: Path, name: str | None = None) -> str:
    """Of one distribution's files, or of all. Unlike a wheel's, it does not depend on when it was built."""
    found = Distribution.discover(name=name, path=[str(site_packages)])
    return value_sha256({file: digest for info in found for file, digest in _files(info).items()})


def _files(info: Distribution) -> dict[str, str]:
    """Each file's recorded hash, less the scripts and notes that an installer writes."""
    return {
        file: digest
        for file, digest, _ in filter(None, csv.reader((info.read_text("RECORD") or "").splitlines()))
        if not file.startswith("../") and (".dist-info/" not in file or file.endswith("/METADATA"))
    }


def _metadata(archive: zipfile.ZipFile) -> Distribution:
    if damaged := archive.testzip():
        raise ValueError(f"its member {damaged} is corrupt")
    roots = {name.partition("/")[0] for name in archive.namelist()}
    infos = [root for root in roots if root.endswith(".dist-info")]
    if len(infos) != 1 or f"{infos[0]}/METADATA" not in archive.namelist():
        raise ValueError("it must hold exactly one .dist-info folder, with a METADATA file")
    return PathDistribution(zipfile.Path(archive, f"{infos[0]}/"))
