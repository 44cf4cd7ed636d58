"""Finds, builds and reads the one wheel."""

import shutil
import zipfile
from dataclasses import dataclass
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.utils import parse_wheel_filename

from gate._codes import Code
from gate._host.files import require_readable
from gate._host.installer import run_uv
from gate._host.paths import bundled
from gate._host.workspace import Workspace
from gate._text import plural, sha256


@dataclass(frozen=True)
class Wheel:
    path: Path
    sha256: str
    distribution: str
    version: str
    scripts: dict[str, str]  # each console script, and the module behind it
    modules: list[str]  # top-level

    @classmethod
    def read(cls, source: Path, workspace: Workspace) -> "Wheel":
        """Works on a private copy, so that what is hashed is what is installed."""
        path = Path(shutil.copyfile(source, workspace.folder("wheel") / source.name))
        try:
            parse_wheel_filename(path.name)
            with zipfile.ZipFile(path) as archive:
                return cls._of(path, archive)
        except Exception as error:  # zipfile, zlib, email and configparser each have their own kinds
            raise Code.WHEEL_INVALID.error(f"not a readable wheel: {error}", file=source.name) from None

    @classmethod
    def _of(cls, path: Path, archive: zipfile.ZipFile) -> "Wheel":
        if damaged := archive.testzip():
            raise ValueError(f"its member {damaged} is corrupt")
        roots = {name.partition("/")[0] for name in archive.namelist()}
        infos = [root for root in roots if root.endswith(".dist-info")]
        if len(infos) != 1 or f"{infos[0]}/METADATA" not in archive.namelist():
            raise ValueError("it must hold exactly one .dist-info folder, with a METADATA file")
        info = PathDistribution(zipfile.Path(archive, f"{infos[0]}/"))
        scripts = {entry.name: entry.module for entry in info.entry_points.select(group="console_scripts")}
        code = {name.partition("/")[0] for name in archive.namelist() if name.endswith((".py", ".so"))}
        modules = {root.partition(".")[0] for root in code if not root.endswith((".data", ".libs"))}
        names = sorted(filter(str.isidentifier, modules))
        return cls(path, sha256(path.read_bytes()), info.metadata["Name"], info.version, scripts, names)


def find_wheel(paths: list[Path]) -> Path:
    """The one wheel among these files and folders."""
    for path in paths:
        if not path.exists():
            raise Code.WHEEL_COUNT.error(f"{path} does not exist")
    wheels = [wheel for path in paths for wheel in (sorted(path.glob("*.whl")) if path.is_dir() else [path])]
    if len(wheels) != 1:
        where = ", ".join(map(str, wheels or paths))
        raise Code.WHEEL_COUNT.error(f"found {plural(len(wheels), 'wheel')}: {where}")
    if wheels[0].suffix != ".whl":
        raise Code.WHEEL_COUNT.error(f"{wheels[0]} is not a wheel: its name does not end in .whl")
    require_readable(wheels[0])
    return wheels[0]


def build_sample(python: Path, workspace: Workspace) -> Path:
    source, built = workspace.folder("sample"), workspace.folder("built")
    ignored = shutil.ignore_patterns("__pycache__", "dist")
    shutil.copytree(bundled("fixtures", "sample-producer"), source, ignore=ignored, dirs_exist_ok=True)
    done = run_uv("build", "--wheel", "--python", python, "--out-dir", built, cwd=source)
    if not done.ok:
        raise Code.INSTALL_FAILED.error(f"building the sample producer {done.outcome}", output=done.tail)
    return find_wheel([built])
