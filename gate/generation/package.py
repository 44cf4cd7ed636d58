"""Reads the metadata of a Python distribution, from its wheel or from where it is installed."""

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
    """Holds a distribution's name, version, console scripts and modules."""

    distribution: str
    version: str
    scripts: dict[str, str]  # each console script, and the module behind it
    modules: list[str]  # only the top-level ones

    @classmethod
    def from_wheel(cls, path: Path) -> "Package":
        """Read a wheel's metadata, or raise if the file is not an intact wheel."""
        try:
            parse_wheel_filename(path.name)
            with zipfile.ZipFile(path) as archive:
                return cls._from_metadata(_read_wheel_metadata(archive), archive.namelist())
        except MemoryError:
            raise
        except Exception as error:  # zipfile, zlib, email and configparser each raise their own kinds
            raise Code.WHEEL_INVALID.error(f"not a readable wheel: {error}", file=path.name) from None

    @classmethod
    def from_installed(cls, name: str, site_packages: Path) -> "Package":
        """Read the metadata of a distribution that is installed in `site_packages`."""
        for info in Distribution.discover(name=name, path=[str(site_packages)]):
            return cls._from_metadata(info, _recorded_hashes(info))
        raise Code.DEPENDENCIES_BROKEN.error(f"`{name}` was not installed: its marker excludes this Python")

    @classmethod
    def _from_metadata(cls, info: Distribution, files: Iterable[str]) -> "Package":
        """Build a package from a distribution's metadata and the paths of its files."""
        scripts = {entry.name: entry.module for entry in info.entry_points.select(group="console_scripts")}
        roots = {name.partition("/")[0] for name in files if name.endswith((".py", ".so"))}
        modules = {root.partition(".")[0] for root in roots if not root.endswith((".data", ".libs"))}
        return cls(info.metadata["Name"], info.version, scripts, sorted(filter(str.isidentifier, modules)))


def installed_sha256(site_packages: Path, name: str | None = None) -> str:
    """Hash the installed files of one distribution or, without `name`, of all of them.

    Unlike the hash of a wheel, this does not depend on when the package was built.
    """
    found = Distribution.discover(name=name, path=[str(site_packages)])
    return value_sha256({file: digest for info in found for file, digest in _recorded_hashes(info).items()})


def _recorded_hashes(info: Distribution) -> dict[str, str]:
    """Return the hash that RECORD gives for each file, except the scripts and notes that installers write."""
    hashes = {}
    for row in csv.reader((info.read_text("RECORD") or "").splitlines()):
        if not row:
            continue
        file, digest, _size = row
        is_script = file.startswith("../")
        is_installers_note = ".dist-info/" in file and not file.endswith("/METADATA")
        if not is_script and not is_installers_note:
            hashes[file] = digest
    return hashes


def _read_wheel_metadata(archive: zipfile.ZipFile) -> Distribution:
    """Return the metadata in a wheel, or raise ValueError if the archive is corrupt or has none."""
    if damaged := archive.testzip():
        raise ValueError(f"its member {damaged} is corrupt")
    roots = {name.partition("/")[0] for name in archive.namelist()}
    infos = [root for root in roots if root.endswith(".dist-info")]
    if len(infos) != 1 or f"{infos[0]}/METADATA" not in archive.namelist():
        raise ValueError("it must hold exactly one .dist-info folder, with a METADATA file")
    return PathDistribution(zipfile.Path(archive, f"{infos[0]}/"))
