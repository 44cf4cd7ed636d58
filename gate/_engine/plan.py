"""From what was asked to what will run. A wrong invocation ends here, before anything is touched."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gate._codes import Code, waivable_code
from gate._formats.locks import IMAGE_LOCK, ImageLock
from gate._formats.profile import STREAMT, Profile, Variant
from gate._host.files import require_readable
from gate._producer.wheel import find_wheel
from gate._results import Command
from gate._text import did_you_mean

if TYPE_CHECKING:
    from gate._contracts.loading import Contract

_FOR_A_FILE = {"schema_version": 1, "name": "file", "variants": {"file": {}}}


@dataclass(frozen=True)
class Options:
    command: Command
    wheel: Sequence[Path] = ()
    file: Path | None = None
    profile: Path | None = None
    variant: Sequence[str] = ()
    evidence: Path | None = None
    lock: Path | None = None
    upstream_compose: Path | None = None
    allow: Sequence[Code] = ()
    strict: bool = False
    preload: Sequence[Path] = ()
    contracts: Path | None = None
    env: str | None = None


@dataclass(frozen=True)
class Plan:
    command: Command
    profile: Profile
    variants: list[Variant]
    wheel: Path | None  # with neither a wheel nor a file, the sample producer is built
    file: Path | None
    lock: ImageLock
    upstream_compose: Path | None
    allowed: frozenset[Code]
    strict: bool
    preload: list[Path]
    contracts: "list[Contract]"

    @classmethod
    def of(cls, options: Options) -> "Plan":
        _require_sense(options)
        if options.file and not options.profile and not options.variant:
            profile = Profile.of(_FOR_A_FILE, Path("file"))
        else:
            profile = Profile.read(options.profile or STREAMT)
        variants = _selected(profile, options.variant)
        if options.file and len(variants) > 1:
            raise Code.USAGE.error(
                f"a file is one variant; choose it with --variant: {', '.join(profile.variants)}"
            )
        preload = [*(profile.folder / path for path in profile.checks.preload), *options.preload]
        if preload and profile.exact:
            raise Code.USAGE.error(f"the profile `{profile.name}` is exact, so nothing may be preloaded")
        for path in filter(None, [options.file, options.upstream_compose, *preload]):
            require_readable(path)
        return cls(
            command=options.command,
            profile=profile,
            variants=variants,
            wheel=find_wheel(list(options.wheel)) if options.wheel else None,
            file=options.file,
            lock=ImageLock.read(options.lock or IMAGE_LOCK),
            upstream_compose=options.upstream_compose,
            allowed=frozenset([*options.allow, *map(waivable_code, profile.checks.allow)]),
            strict=options.strict or profile.checks.strict,
            preload=preload,
            contracts=_contracts(options, profile),
        )


def _require_sense(options: Options) -> None:
    if options.wheel and options.file:
        raise Code.USAGE.error("give a wheel or a file, not both")
    if options.command == "generate" and (options.file or options.contracts):
        raise Code.USAGE.error("`generate` takes no file and no contracts; `check` and `rehearse` do")
    if options.command != "run" and (options.lock or options.upstream_compose):
        raise Code.USAGE.error("only `run` starts a stack, so only it takes a lock or a Compose file")


def _selected(profile: Profile, names: Sequence[str]) -> list[Variant]:
    for name in names:
        if name not in profile.variants:
            hint = did_you_mean(name, profile.variants) or f"; it has {', '.join(profile.variants)}"
            raise Code.USAGE.error(f"the profile `{profile.name}` has no variant `{name}`{hint}")
    return [variant for name, variant in profile.variants.items() if name in names or not names]


def _contracts(options: Options, profile: Profile) -> "list[Contract]":
    folder = options.contracts or (
        profile.folder / profile.checks.contracts if profile.checks.contracts else None
    )
    if folder is None and options.env:
        raise Code.USAGE.error("--env fills in contracts, and none are given")
    if folder is None or options.command == "generate":
        return []
    from gate._contracts.loading import load_contracts  # only a run that asks for them pays for YAML

    return load_contracts(folder, options.env or profile.checks.env)
