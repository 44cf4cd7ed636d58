"""From what was asked to what will run. A wrong invocation ends here, before anything is touched."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from gate.checks.lint.misplaced import default_profile
from gate.checks.lint.settings import Settings, configured
from gate.checks.lint.sources import find
from gate.findings import Code, SeverityPolicy, waivable_code
from gate.generation.source import ProducerSource
from gate.host.files import require_readable
from gate.lockfile import IMAGE_LOCK, ImageLock
from gate.profile import STREAMT, Profile, Variant, Volatile
from gate.result import Command
from gate.run.environments import Environments
from gate.run.request import RunRequest
from gate.text import did_you_mean

if TYPE_CHECKING:
    from gate.checks.contracts.loading import Contract

_FOR_A_FILE = {"schema_version": 1, "name": "file", "variants": {"file": {}}}


@dataclass(frozen=True)
class Plan:
    command: Command
    profile: Profile
    has_profile: bool  # or else a ready file stands alone
    variants: list[Variant]
    source: ProducerSource | None  # of the producer; None with a ready file
    file: Path | None
    lock: ImageLock
    upstream_compose: Path | None
    policy: SeverityPolicy  # for the subject
    policy_by_file: dict[str, SeverityPolicy]  # for each file of the preloads and the edits
    preload: list[Path]
    previous: Path | ProducerSource | None  # what it wrote, or its wheel
    edits: list[Path]
    contracts: "list[Contract]"
    environments: Environments
    notes: list[str]  # on what was taken from the working directory, and what was not

    @cached_property
    def volatile(self) -> Volatile:
        return Volatile(self.profile.producer.volatile)

    @property
    def waivers(self) -> frozenset[Code]:
        """Every code that is allowed for some file of the run."""
        return self.policy.allow.union(*(policy.allow for policy in self.policy_by_file.values()))

    @classmethod
    def of(cls, request: RunRequest) -> "Plan":
        _require_sense(request)
        project = Settings() if request.isolated else configured()
        default = None if request.profile or request.isolated else default_profile()
        has_profile = bool(request.profile or default or request.variant or not request.file)
        if has_profile:
            profile = Profile.read(request.profile or default or STREAMT)
        else:
            profile = Profile.from_document(_FOR_A_FILE, Path("file"))
        variants = _selected(profile, request.variant)
        if request.file and len(variants) > 1:
            alone = f"; or set {default} aside with --isolated" if default else ""
            raise Code.USAGE.error(
                f"a file is one variant; choose it with --variant: {', '.join(profile.variants)}{alone}"
            )
        source = None if request.file else ProducerSource.from_profile(profile, request.wheel)
        if default and source and source.subject.kind == "sample":
            raise Code.USAGE.error(f"{default} names no requirement, project or command, so give --wheel")
        preload = _preloads(request, profile, project)
        for path in filter(None, [request.file, request.upstream_compose]):
            require_readable(path)
        policy = project.policy.extend(request.allow, request.strict)
        policy = policy.extend(map(waivable_code, profile.checks.allow), profile.checks.strict)
        stored_first = _files([*preload, *request.edits])
        return cls(
            command=request.command,
            profile=profile,
            has_profile=has_profile,
            variants=variants,
            source=source,
            file=request.file,
            lock=ImageLock.read(request.lock or IMAGE_LOCK),
            upstream_compose=request.upstream_compose,
            policy=policy.for_file(request.file) if request.file else policy,
            policy_by_file={str(file): policy.for_file(file) for file in stored_first},
            preload=preload,
            previous=_previous(request.previous, profile, has_profile),
            edits=list(request.edits),
            contracts=_contracts(request, profile),
            environments=request.environments,
            notes=list(_notes(default, profile, project)),
        )


def _require_sense(request: RunRequest) -> None:
    if request.command not in get_args(Command):
        raise Code.USAGE.error(f"`{request.command}` is not one of {', '.join(get_args(Command))}")
    if request.wheel and request.file:
        raise Code.USAGE.error("give a wheel or a file, not both")
    if request.command == "generate" and (request.file or request.contracts):
        raise Code.USAGE.error("`generate` takes no file and no contracts; `check` and `rehearse` do")
    if request.command == "generate" and (request.previous or request.edits):
        raise Code.USAGE.error("`generate` gates no upgrade; `check`, `rehearse` and `run` do")
    if request.command != "run" and (request.lock or request.upstream_compose):
        raise Code.USAGE.error("only `run` starts a stack, so only it takes a lock or a Compose file")


def _preloads(request: RunRequest, profile: Profile, project: Settings) -> list[Path]:
    own = [*(profile.folder / path for path in profile.checks.preload), *request.preload]
    if own and profile.exact:
        raise Code.USAGE.error(f"the profile `{profile.name}` is exact, so nothing may be preloaded")
    return [] if profile.exact else [*project.preload, *own]


def _files(paths: Sequence[Path]) -> list[Path]:
    """The files that these files, folders and globs lead to. It is an error if a named one is missing."""
    sources = find(paths)
    for source in sources:
        if source.named:
            require_readable(source.path)
    return [source.path for source in sources]


def _notes(default: Path | None, profile: Profile, project: Settings) -> Iterator[str]:
    if default:
        yield f"The profile is ./{default} (`{profile.name}`), since no --profile was given."
    binding = {"strict", "allow", "per-file-allow"} | (set() if profile.exact else {"preload"})
    if applied := [f"`{key}`" for key in project.keys if key in binding]:
        yield f"Taken from [tool.gms-gate] in {project.file}: {', '.join(applied)}."
    if project.preload and profile.exact:
        yield f"The `preload` of {project.file} was not stored: an exact profile starts from an empty server."
    if project.datahub:
        yield f"The `datahub` of {project.file} binds only `check`: a run is about DataHub v1.7.0."
    if project.baseline:
        yield f"The `baseline` of {project.file} binds only `check`: it accepts no finding of a run."


def _selected(profile: Profile, names: Sequence[str]) -> list[Variant]:
    for name in names:
        if name not in profile.variants:
            hint = did_you_mean(name, profile.variants) or f"; it has {', '.join(profile.variants)}"
            raise Code.USAGE.error(f"the profile `{profile.name}` has no variant `{name}`{hint}")
    return [variant for name, variant in profile.variants.items() if name in names or not names]


def _previous(path: Path | None, profile: Profile, has_profile: bool) -> Path | ProducerSource | None:
    if path is None:
        return None
    if not path.is_dir():
        _files([path])
    if path.suffix != ".whl" and not any(path.glob("*.whl")):
        return path
    if not has_profile:
        raise Code.USAGE.error(
            "the previous release is a wheel, so give the --profile that says how to run it"
        )
    return ProducerSource.from_profile(profile, [path])


def _contracts(request: RunRequest, profile: Profile) -> "list[Contract]":
    folder = request.contracts or (
        profile.folder / profile.checks.contracts if profile.checks.contracts else None
    )
    if folder is None and request.env:
        raise Code.USAGE.error("--env fills in contracts, and none are given")
    if folder is None or request.command == "generate":
        return []
    from gate.checks.contracts.loading import load_contracts  # only a run that asks for them pays for YAML

    return load_contracts(folder, request.env or profile.checks.env)
