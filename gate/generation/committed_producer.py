"""Finds a producer as it was at a commit, for `--previous git:REF`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from gate.findings import Code, GateError
from gate.generation.source import is_project
from gate.host.git import Commit
from gate.host.inputs import copy_inputs
from gate.profile import Profile


def copy_producer(
    commit: Commit, profile: Profile, profile_file: Path, folder: Path, notes: list[str]
) -> Profile | None:
    """Copy a commit into `folder`, and return the profile that runs the producer in that copy.

    That is the commit's own version of `profile_file`, since the producer's arguments may have changed. If
    it has none, today's `profile` is used. Return None if the commit has no such producer yet. What the user
    should know of all this is added to `notes`.
    """
    relative = commit.relative(profile_file)
    lacking = commit.copy_to(folder)
    notes.append(commit.describe())
    old_file = folder / relative
    old = Profile.read(old_file) if old_file.is_file() else _move_profile(profile, old_file.parent)
    if old is None:
        notes.append(f"{commit} does not have this producer yet, so nothing is compared.")
        return None
    refuse_existing_venv(old)
    if not old_file.is_file():
        notes.append(
            f"{commit} has no {relative}, so today's is used, with today's inputs where it has none."
        )
    if old.producer.command and not (old.producer.project or old.producer.requirement):
        notes.append(
            f"Of the command, only its `inputs` and what its profile installs are those of {commit}."
            " Code that it finds elsewhere on this machine is today's; set `project` to have that built."
        )
    inputs = [old.folder / name for name in old.producer.inputs]
    for path, problem in lacking.items():
        if any(
            (folder / path).is_relative_to(given) or given.is_relative_to(folder / path) for given in inputs
        ):
            raise Code.USAGE.error(problem)
    if lacking:
        notes.append(
            f"The copy of {commit} is incomplete in {len(lacking):,} places: {min(lacking.values())}."
        )
    if dropped := [name for name in old.variants if name not in profile.variants]:
        notes.append(f"These variants of {commit} are gone, and were not compared: {', '.join(dropped)}.")
    return old


def refuse_existing_venv(profile: Profile) -> None:
    """Raise if a profile names a `venv`. That holds today's code, which would be compared with itself."""
    if profile.producer.venv:
        raise Code.USAGE.error(
            "the profile's `venv` holds today's code, so it cannot run another commit",
            cure="Name a `lockfile` in its place, or give --previous the evidence of that commit's own run.",
        )


def _move_profile(profile: Profile, folder: Path) -> Profile | None:
    """Return today's profile as it applies in a commit's `folder`, or None if the producer is not there."""
    producer = profile.producer
    missing = [name for name in producer.inputs if not (folder / name).exists()]
    if producer.project:
        is_there = is_project((folder / producer.project).resolve())
    else:
        is_there = not producer.requirement and len(missing) < len(producer.inputs)
    if not is_there:
        return None
    folder.mkdir(parents=True, exist_ok=True)
    copy_inputs(profile.folder, missing, folder)
    if producer.lockfile and not (folder / producer.lockfile).exists():
        producer = replace(producer, lockfile=str(profile.folder / producer.lockfile))
    return replace(profile, folder=folder, producer=producer)


@contextmanager
def blaming_commit(commit: Commit, folder: Path) -> Iterator[None]:
    """Make an error in the block say that it is the commit's, and name no path of its copy in `folder`."""

    def rename(text: str) -> str:
        return text.replace(f"{folder}/", f"{commit}:").replace(str(folder), str(commit))

    try:
        yield
    except GateError as error:
        raise GateError(
            replace(
                finding,
                message=f"at {commit}, {rename(finding.message)}",
                file=finding.file and rename(finding.file),
                output=finding.output and rename(finding.output),
            )
            for finding in error.findings
        ) from None
