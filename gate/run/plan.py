"""Turns a request into the plan of a run. A wrong invocation ends here, before anything is touched."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from gate.checks.lint.baseline import Baseline, open_baseline
from gate.checks.lint.input_files import find_files
from gate.checks.lint.misplaced import find_default_profile
from gate.checks.lint.settings import ProjectSettings, read_project_settings
from gate.checks.lint.stored_files import parse_git_ref
from gate.finding_policy import SeverityPolicy
from gate.findings import Code, waivable_code
from gate.generation.committed_producer import refuse_existing_venv
from gate.generation.source import ProducerSource
from gate.host.files import require_readable
from gate.host.git import Commit
from gate.lockfile import ImageLock
from gate.profile import STREAMT, Profile, Variant
from gate.release import Release
from gate.result import Command
from gate.run.ready_files import ReadyFiles, find_ready_files, is_search
from gate.run.release_choice import choose_release
from gate.run.request import Environments, RunRequest
from gate.text import did_you_mean
from gate.volatile import Volatile

if TYPE_CHECKING:
    from gate.checks.contracts.loading import Contract

_PROFILE_FOR_A_BARE_FILE = {"schema_version": 1, "name": "file", "variants": {"file": {}}}


@dataclass(frozen=True)
class Plan:
    """Everything that decides what a run does, merged from the flags, the profile and pyproject.toml."""

    command: Command
    profile: Profile
    has_profile: bool  # False for a ready file without a profile; `profile` is then an empty one
    variants: list[Variant]
    source: ProducerSource | None  # where the producer comes from; None if the subject is a ready file
    profile_file: Path | None  # None for the bundled profile, or without a profile
    file: Path | None  # what `--file` names, which may be a folder
    ready: ReadyFiles | None  # the files that this leads to
    release: Release  # decides the CLI and the schema
    lock: ImageLock  # of that release under `run`, and otherwise of the release that the stand-in models
    upstream_compose: Path | None
    policy: SeverityPolicy  # for the subject
    policy_by_file: dict[str, SeverityPolicy]  # for each ready file, each preload and each file of edits
    baseline: Baseline | None  # None under an exact profile
    preload: list[Path]
    previous: Path | ProducerSource | Commit | None  # its files, its wheel, or the commit of its producer
    edits: list[Path]
    contracts: "list[Contract]"
    environments: Environments
    notes: list[str]  # which settings were taken from the working directory, and which were not

    @cached_property
    def volatile(self) -> Volatile:
        """Return the paths within aspects that the profile lets differ between two runs of the producer."""
        return Volatile(self.profile.producer.volatile)

    @property
    def allowed_anywhere(self) -> frozenset[Code]:
        """Return every finding code that the user has allowed for at least one file of the run."""
        return self.policy.allow.union(*(policy.allow for policy in self.policy_by_file.values()))

    def has_previous(self, variant: Variant) -> bool:
        """Return whether a previous release is stored before this variant's metadata."""
        return bool(self.previous or (self.ready and variant.name in self.ready.earlier))

    @property
    def uses_compose(self) -> bool:
        """Return whether the server is DataHub on Docker Compose."""
        return self.command == "run"


def build_plan(request: RunRequest) -> Plan:
    """Merge the command's flags, the profile and pyproject.toml into the `Plan` of a run.

    Raise a usage error if the invocation is wrong.
    """
    _reject_conflicting_flags(request)
    settings = ProjectSettings() if request.isolated else read_project_settings()
    found_profile = None if request.profile or request.isolated else find_default_profile()
    notes = []
    if found_profile and request.file and not request.variant and is_search(request.file):
        notes.append(f"./{found_profile} was not used: it applies to a folder only if --profile names it.")
        found_profile = None
    has_profile = bool(request.profile or found_profile or request.variant or not request.file)
    if has_profile:
        profile = Profile.read(request.profile or found_profile or STREAMT)
    else:
        profile = Profile.from_document(_PROFILE_FOR_A_BARE_FILE, Path("file"))

    variants = _select_variants(profile, request.variant)
    if request.file and len(variants) > 1:
        alternative = f"; or set {found_profile} aside with --isolated" if found_profile else ""
        raise Code.USAGE.error(
            f"a file is one variant; choose it with --variant: {', '.join(profile.variants)}{alternative}"
        )
    source = None if request.file else ProducerSource.from_profile(profile, request.wheel)
    if found_profile and source and source.subject.kind == "sample":
        raise Code.USAGE.error(f"{found_profile} names no requirement, project or command, so give --wheel")
    preload = _collect_preloads(request, profile, settings)
    if request.upstream_compose:
        require_readable(request.upstream_compose)
    baseline = _open_baseline(request, profile, settings)
    ready = None
    if request.file:
        variant = variants[0].name if has_profile else None
        ready = find_ready_files(request, settings, preload, baseline, variant)
        notes += ready.notes
    if ready and not has_profile:
        document = _PROFILE_FOR_A_BARE_FILE | {"variants": {name: {} for name in ready.by_variant}}
        profile = Profile.from_document(document, Path("file"))
        variants = list(profile.variants.values())

    policy = settings.policy.extend(request.allow, request.strict)
    policy = policy.extend(map(waivable_code, profile.checks.allow), profile.checks.strict)
    files = _expand_paths([*preload, *request.edits])
    if ready:
        files += [*ready.paths, *(Path(finding.file or "") for finding in ready.gone)]
    previous = _resolve_previous_release(request, profile, has_profile)
    contracts = _load_requested_contracts(request, profile)
    # This comes last, so that a wrong invocation never waits for the network.
    chosen = choose_release(request, default=None if profile.exact else settings.datahub)
    return Plan(
        command=request.command,
        profile=profile,
        has_profile=has_profile,
        variants=variants,
        source=source,
        profile_file=request.profile or found_profile,
        file=request.file,
        ready=ready,
        release=chosen.release,
        lock=chosen.lock,
        upstream_compose=request.upstream_compose,
        policy=policy.for_file(request.file) if request.file else policy,
        policy_by_file={str(file): policy.for_file(file) for file in files},
        baseline=baseline,
        preload=preload,
        previous=previous,
        edits=list(request.edits),
        contracts=contracts,
        environments=request.environments,
        notes=[
            *_describe_implicit_settings(request, found_profile, profile, settings),
            *notes,
            *chosen.notes,
        ],
    )


def _reject_conflicting_flags(request: RunRequest) -> None:
    """Raise a usage error for an unknown command, or for flags that do not go with it or with each other."""
    if request.command not in get_args(Command):
        raise Code.USAGE.error(f"`{request.command}` is not one of {', '.join(get_args(Command))}")
    if request.wheel and request.file:
        raise Code.USAGE.error("give a wheel or a file, not both")
    if request.together and not request.file:
        raise Code.USAGE.error("--together is for the files of a folder that --file names")
    if request.command == "generate" and (request.file or request.contracts):
        raise Code.USAGE.error("`generate` takes no file and no contracts; `check` and `rehearse` do")
    if request.command == "generate" and (request.previous or request.edits):
        raise Code.USAGE.error("`generate` gates no upgrade; `check`, `rehearse` and `run` do")
    if request.command != "run" and (request.lock or request.upstream_compose):
        raise Code.USAGE.error("only `run` starts a stack, so only it takes a lock or a Compose file")


def _collect_preloads(request: RunRequest, profile: Profile, settings: ProjectSettings) -> list[Path]:
    """Return the paths to preload: those of pyproject.toml, then the profile's, then the flags'.

    A profile that sets `exact` must start from an empty server. With it, the paths of pyproject.toml are
    ignored, and any others raise a usage error.
    """
    explicit = [*(profile.folder / path for path in profile.checks.preload), *request.preload]
    if explicit and profile.exact:
        raise Code.USAGE.error(f"the profile `{profile.name}` is exact, so nothing may be preloaded")
    return [] if profile.exact else [*settings.preload, *explicit]


def _open_baseline(request: RunRequest, profile: Profile, settings: ProjectSettings) -> Baseline | None:
    """Read the baseline of the flag or of pyproject.toml. An exact profile takes neither."""
    if not profile.exact:
        return open_baseline(request.baseline, settings.baseline, update=request.update_baseline)
    if request.baseline or request.update_baseline:
        raise Code.USAGE.error(f"the profile `{profile.name}` is exact, so no baseline applies")
    return None


def _expand_paths(paths: Sequence[Path]) -> list[Path]:
    """Return the files that these files, folders and globs lead to. Raise if a named file is unreadable."""
    files = find_files(paths)
    for file in files:
        if file.named:
            require_readable(file.path)
    return [file.path for file in files]


def _describe_implicit_settings(
    request: RunRequest, found_profile: Path | None, profile: Profile, settings: ProjectSettings
) -> Iterator[str]:
    """Yield notes on the settings that were found in the working directory and not given as flags.

    They name a profile that was picked up by default, and say which keys of `[tool.gms-gate]` in
    pyproject.toml apply to the run and which do not.
    """
    if found_profile:
        yield f"The profile is ./{found_profile} (`{profile.name}`), since no --profile was given."
    applicable = {"strict", "allow", "per-file-allow"}
    if not profile.exact:
        applicable.add("preload")
    if not profile.exact and not request.baseline:
        applicable.add("baseline")
    names_release = request.datahub is not None or request.lock is not None
    if not profile.exact and not names_release:
        applicable.add("datahub")
    applied = [f"`{key}`" for key in settings.keys if key in applicable]
    file = settings.file
    if applied:
        yield f"Taken from [tool.gms-gate] in {file}: {', '.join(applied)}."
    if settings.preload and profile.exact:
        yield f"The `preload` of {file} was not stored: an exact profile starts from an empty server."
    if settings.datahub and request.lock and request.datahub is None:
        yield f"The `datahub` of {file} was not used: the release is that of --lock."
    if settings.datahub and profile.exact and not names_release:
        yield f"The `datahub` of {file} was not used: an exact profile takes its release from a flag."
    if request.command == "run" and (settings.lock or settings.upstream_compose):
        yield f"The `lock` and `upstream-compose` of {file} apply only to `serve --real` and pytest."
    if settings.baseline and profile.exact:
        yield f"The `baseline` of {file} was not used: under an exact profile it accepts nothing."


def _select_variants(profile: Profile, names: Sequence[str]) -> list[Variant]:
    """Return the named variants in the profile's order, or all of them if none is named."""
    for name in names:
        if name not in profile.variants:
            hint = did_you_mean(name, profile.variants) or f"; it has {', '.join(profile.variants)}"
            raise Code.USAGE.error(f"the profile `{profile.name}` has no variant `{name}`{hint}")
    return [variant for name, variant in profile.variants.items() if name in names or not names]


def _resolve_previous_release(
    request: RunRequest, profile: Profile, has_profile: bool
) -> Path | ProducerSource | Commit | None:
    """Return the path given to `--previous`, a producer to run if that is or contains a wheel, or a commit.

    Ready files need no commit here, since their earlier versions have been read with them.
    """
    path = request.previous
    ref = parse_git_ref(path)
    if path is None or (ref is not None and request.file):
        return None
    if ref is not None:
        refuse_existing_venv(profile)
        source = ProducerSource.from_profile(profile)
        is_installed_already = not (source.needs_environment or profile.producer.inputs)
        if source.subject.kind == "sample" or is_installed_already:  # It would be compared with itself.
            raise Code.USAGE.error(
                f"{path} needs a profile that says where the producer is in the repository;"
                ' set `project = "."` or `inputs` under [producer], or give the previous wheel instead'
            )
        return Commit.find(ref)
    if not path.is_dir():
        _expand_paths([path])  # only to refuse a missing file now
    if path.suffix != ".whl" and not any(path.glob("*.whl")):
        return path
    if not has_profile:
        raise Code.USAGE.error(
            "the previous release is a wheel, so give the --profile that says how to run it"
        )
    return ProducerSource.from_profile(profile, [path])


def _load_requested_contracts(request: RunRequest, profile: Profile) -> "list[Contract]":
    """Load the data contracts that `--contracts` or the profile names. `generate` checks none."""
    folder = request.contracts
    if folder is None and profile.checks.contracts:
        folder = profile.folder / profile.checks.contracts
    if folder is None and request.env:
        raise Code.USAGE.error("--env fills in contracts, and none are given")
    if folder is None or request.command == "generate":
        return []
    # Imported here, so that only a run with contracts pays for loading the YAML library.
    from gate.checks.contracts.loading import load_contracts

    return load_contracts(folder, request.env or profile.checks.env)
