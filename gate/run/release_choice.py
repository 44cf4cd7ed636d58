"""Decides which DataHub release a run is about, and finds the image lock of that release."""

from dataclasses import dataclass

from gate.compose.locks.release_lock import load_release_lock
from gate.compose.locks.sources import Sources
from gate.findings import Code, GateError
from gate.lockfile import ImageLock
from gate.release import MODELLED, Release
from gate.run.request import RunRequest


@dataclass(frozen=True)
class ReleaseChoice:
    """A run's release, with the lock of its server and the notes that tell the user about both."""

    release: Release  # decides the CLI and the schema
    lock: ImageLock  # without a stack this is the reviewed one, whose release the stand-in models
    notes: list[str]


def choose_release(request: RunRequest, default: str | None = None) -> ReleaseChoice:
    """Return the release that `--datahub` or `--lock` names, or else `default`, or else v1.7.0.

    For a stack of a release without a shipped lock, the lock is resolved over the network unless it is
    cached. Raise a usage error for an unsupported release, or if the two flags disagree.
    """
    if request.lock:
        lock = ImageLock.read(request.lock)
        release = _get_release_of_given_lock(lock, request)
        return ReleaseChoice(release, lock, _describe_pairing(release))

    named = default if request.datahub is None else request.datahub
    release = MODELLED if named is None else Release.parse(named)
    notes = _describe_pairing(release)
    if request.command != "run":
        if release != MODELLED:
            notes.append(f"The rules beyond the schema are {MODELLED.tag}'s: only `run` meets {release.tag}.")
        return ReleaseChoice(release, ImageLock.read(), notes)

    sources = Sources.from_environment()
    reviewed = sources.redirect_to_mirror(ImageLock.read())  # this also refuses a mirror that is no name
    if release == MODELLED:
        return ReleaseChoice(release, reviewed, notes)
    if request.upstream_compose and not request.upstream_compose.is_file():
        raise Code.USAGE.error(f"to lock DataHub {release.tag}, --upstream-compose must be a regular file")
    resolved = load_release_lock(release, sources, request.upstream_compose)
    notes.append(
        f"Nobody has reviewed the lock of {release.tag}: the gate resolved it at {resolved.resolved_at}. "
        f"To resolve it again, delete {resolved.file.name} from the gate's cache."
    )
    return ReleaseChoice(release, resolved.lock, notes)


def _get_release_of_given_lock(lock: ImageLock, request: RunRequest) -> Release:
    """Return the release of the lock that `--lock` names, which `--datahub` may only repeat."""
    try:
        release = lock.release
    except GateError as error:
        raise Code.USAGE.error(error.findings[0].message, file=str(request.lock)) from None
    if request.datahub is not None and (asked := Release.parse(request.datahub)) != release:
        raise Code.USAGE.error(
            f"DataHub {asked.tag} is asked for, but {request.lock} locks {lock.upstream.version}"
        )
    return release


def _describe_pairing(release: Release) -> list[str]:
    """Return the note on a release's CLI and schema. The default release needs none."""
    return [] if release == MODELLED else [release.describe_pairing()]
