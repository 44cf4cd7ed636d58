"""Finds a producer, and builds its wheel if need be.

A producer comes from a wheel, a requirement, a project folder, a plain command or the bundled sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from gate.findings import Code
from gate.generation.own_environment import require_venv
from gate.host.files import bundled_path, cache_folder, replace_file, require_readable
from gate.host.inputs import copy_inputs, input_hashes
from gate.host.installer import code_for_uv_failure, run_uv
from gate.host.workspace import Workspace
from gate.profile import Producer, Profile
from gate.result import Subject
from gate.text import plural, sha256, value_sha256

_SAMPLE = bundled_path("fixtures", "sample-producer")
_SAMPLE_FILES = ["pyproject.toml", "src"]


@dataclass(frozen=True)
class ProducerSource:
    """Says where a producer comes from, before it is installed."""

    subject: Subject  # as far as it is known before the installation
    # The wheel, the folder that it will be built from, or a program among the inputs.
    path: Path | None = None
    needs_environment: bool = True  # a new one, which the gate fills
    lockfile: Path | None = None  # the project's lock file, which gives the versions in that environment
    venv: Path | None = None  # or else the project's own environment, to run a plain command in

    @classmethod
    def from_profile(cls, profile: Profile, wheels: Sequence[Path] = ()) -> "ProducerSource":
        """Return where the producer comes from: the given wheel, or else what the profile names.

        With neither, it is the sample producer that is bundled with the gate.
        """
        producer = profile.producer
        source = cls._find(profile, wheels)
        if producer.lockfile:
            lockfile = profile.folder / producer.lockfile
            if not lockfile.is_file():
                raise Code.PROFILE_INVALID.error(f"the `lockfile` {lockfile} is not a file")
            return replace(source, lockfile=lockfile)
        if producer.venv:
            if wheels:
                cure = "Name a `lockfile` in the profile in its place, or leave out the wheel."
                raise Code.USAGE.error("the gate installs no wheel into the profile's `venv`", cure=cure)
            return replace(source, venv=require_venv(profile.folder / producer.venv).path)
        return source

    @classmethod
    def _find(cls, profile: Profile, wheels: Sequence[Path]) -> "ProducerSource":
        """Return where the producer itself comes from, whatever environment it runs in."""
        producer = profile.producer
        if wheels:
            wheel = find_wheel(list(wheels))
            return cls(Subject("wheel", wheel.name, sha256(wheel.read_bytes())), wheel)
        if producer.requirement:
            # Only the name is kept, because a URL in the requirement might contain a password.
            return cls(Subject("requirement", Requirement(producer.requirement).name))
        if producer.project:
            folder = _require_project(profile.folder / producer.project)
            return cls(Subject("project", folder.name), folder)
        if producer.command:
            program = producer.command[0]
            needs_environment = bool(producer.requirements or producer.lockfile)
            has_unused_python = producer.python != Producer.python and not needs_environment
            if producer.extras or has_unused_python:
                raise Code.PROFILE_INVALID.error(
                    "a plain command has no `extras`, and no `python` of its own unless it has `requirements`"
                    " or a `lockfile`"
                )
            return cls(
                Subject("command", program),
                _find_program_in_inputs(program, profile),
                needs_environment=needs_environment,
            )
        return cls(Subject("sample", "the sample producer"), _SAMPLE)

    @property
    def is_built(self) -> bool:
        """Return whether this is a project folder or the sample producer, whose wheel must be built."""
        return self.subject.kind in ("sample", "project")


def build(source: ProducerSource, python: Path, workspace: Workspace, name: str = "built") -> ProducerSource:
    """Build a wheel from a project folder or the sample producer, and return a source that points to it.

    A project's wheel is put into the workspace's folder `name`.
    """
    assert source.path
    if source.subject.kind == "sample":
        wheel = _sample_wheel(python, workspace)
    else:
        # The build goes through an sdist, so that nothing stale in the project's build/ reaches the wheel.
        built = workspace.folder(name)
        _run_uv_build(source.path, python, built, Code.WHEEL_INVALID)
        wheel = find_wheel([built])
    return replace(source, subject=replace(source.subject, name=wheel.name), path=wheel)


def _sample_wheel(python: Path, workspace: Workspace) -> Path:
    """Return the sample producer's wheel, which is built and cached once for each state of its source."""
    cached = cache_folder() / f"sample-{value_sha256(input_hashes(_SAMPLE, _SAMPLE_FILES))[:16]}"
    if not any(cached.glob("*.whl")):
        copy = workspace.folder("sample")  # the gate's own folder may be read-only
        built = workspace.folder("built")
        copy_inputs(_SAMPLE, _SAMPLE_FILES, copy)
        _run_uv_build(copy, python, built, Code.INSTALL_FAILED, "--wheel")
        wheel = find_wheel([built])
        cached.mkdir(exist_ok=True)
        replace_file(cached / wheel.name, wheel.read_bytes())
    return find_wheel([cached])


def _run_uv_build(project: Path, python: Path, into: Path, failure: Code, *flags: str) -> None:
    """Run `uv build` on a project. A failure that is not the machine's fault raises the code `failure`."""
    done = run_uv("build", *flags, "--python", python, "--out-dir", into, project, cwd=into)
    if not done.ok:
        raise code_for_uv_failure(done, failure).error(
            f"building {project.name} {done.outcome}", output=done.tail
        )


def find_wheel(paths: list[Path]) -> Path:
    """Return the one wheel among these files and folders, or raise if there is not exactly one."""
    wheels = []
    for path in paths:
        if not path.exists():
            raise Code.WHEEL_COUNT.error(f"{path} does not exist")
        wheels += sorted(path.glob("*.whl")) if path.is_dir() else [path]
    if len(wheels) != 1:
        where = ", ".join(map(str, wheels or paths))
        hint = "; a project folder goes in the profile, as `project`" if any(map(is_project, paths)) else ""
        raise Code.WHEEL_COUNT.error(f"found {plural(len(wheels), 'wheel')}: {where}{hint}")
    if wheels[0].suffix != ".whl":
        raise Code.WHEEL_COUNT.error(f"{wheels[0]} is not a wheel: its name does not end in .whl")
    require_readable(wheels[0])
    return wheels[0]


def is_project(folder: Path) -> bool:
    """Return whether a folder has a Python project that can be built."""
    return (folder / "pyproject.toml").is_file() or (folder / "setup.py").is_file()


def _require_project(folder: Path) -> Path:
    """Return the real path of a project folder, or raise if the folder has no project."""
    if not is_project(folder):
        raise Code.PROFILE_INVALID.error(
            f"the project {folder} is not a folder with a pyproject.toml or a setup.py"
        )
    return folder.resolve()


def _find_program_in_inputs(program: str, profile: Profile) -> Path | None:
    """Return the file that a relative program path names, and raise unless it is among the inputs.

    Return None for an absolute path, and for a bare name that is looked up on PATH.
    """
    if "/" not in program or Path(program).is_absolute():
        return None
    if not any(map(Path(program).is_relative_to, profile.producer.inputs)):
        raise Code.PROFILE_INVALID.error(f"the command runs in a copy of `inputs`, so list `{program}` there")
    return profile.folder / program
