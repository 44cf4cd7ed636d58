"""What `serve --real` and `pytest --gms real` share: the choice of a stack, and the files that they leave."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from gate.checks.lint.settings import ProjectSettings
from gate.evidence.target import is_official_repository
from gate.host.inputs import make_evidence_root
from gate.lockfile import ImageLock
from gate.release import MODELLED, Release
from gate.run.real.lending.loan import LenderAddress, find_shared_lenders
from gate.run.request import RunRequest


@dataclass(frozen=True)
class StackChoice:
    """Says which stack a user asks for. The first three fields are the flags of the same names."""

    datahub: str | None
    lock: Path | None
    upstream_compose: Path | None
    folder: Path  # the project's, in which the evidence folder lies

    @classmethod
    def merge(
        cls,
        datahub: str | None,
        lock: Path | None,
        upstream_compose: Path | None,
        project: ProjectSettings,
        folder: Path,
    ) -> "StackChoice":
        """Return the stack that the flags choose, with the project's settings for those that are not given.

        A release and a lock each name a whole stack, so a flag for either sets all three settings aside.
        """
        if datahub is None and lock is None:
            datahub, lock = project.datahub, project.lock
            upstream_compose = upstream_compose or project.upstream_compose
        if datahub is not None:
            Release.parse(datahub)  # This refuses a wrong one before anything is started.
        return cls(datahub, lock, upstream_compose, folder)

    def to_request(self) -> RunRequest:
        """Return the request from which such a stack is started."""
        return RunRequest("run", datahub=self.datahub, lock=self.lock, upstream_compose=self.upstream_compose)

    def to_json(self) -> list[str]:
        """Return the fields as strings, which are empty for None."""
        return [str(value or "") for value in (self.datahub, self.lock, self.upstream_compose, self.folder)]

    @classmethod
    def from_json(cls, values: list[str]) -> "StackChoice":
        """Rebuild a choice from what `to_json` returned."""
        datahub, lock, compose, folder = values
        return cls(
            datahub or None, Path(lock) if lock else None, Path(compose) if compose else None, Path(folder)
        )

    def find_lender(self) -> LenderAddress | None:
        """Return a running `serve --real` whose stack is of the chosen release and, if one is named, lock."""
        named = ImageLock.read(self.lock) if self.lock else None
        default = named.release if named else MODELLED
        release = Release.parse(self.datahub) if self.datahub else default
        for lender in find_shared_lenders():
            if lender.lock.release == release and (not named or named.sha256 == lender.lock.sha256):
                return lender
        return None


def describe_stack(lock: ImageLock, *, is_borrowed: bool) -> str:
    """Return a sentence that says which DataHub the writes go to, and whose it is."""
    text = f"The server is DataHub {lock.upstream.version}"
    repositories = (is_official_repository(role, image.repository) for role, image in lock.images.items())
    if not (lock.official or all(repositories)):
        text += ", on images that are not known to be DataHub's official ones"
    return f"{text}, borrowed from a running `gms-gate serve --real`." if is_borrowed else f"{text}."


def save_for_report(what: str, files: Mapping[str, bytes], project: Path) -> str:
    """Write files into a new folder in the project's evidence folder. Return a sentence that says where.

    `what` names the files, and begins that sentence.
    """
    name = f"real-{datetime.now(timezone.utc):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
    folder = make_evidence_root(project) / name
    try:
        folder.mkdir(parents=True)
        for file_name, data in files.items():
            (folder / file_name).write_bytes(data)
    except OSError as error:
        return f"{what} could not be saved in {folder}: {error.strerror}."
    return f"{what}: {folder / next(iter(files)) if len(files) == 1 else folder}"


def save_disagreements(data: bytes, project: Path) -> str:
    """Save the file on where DataHub and the gate's model differ, and return a sentence that names it."""
    what = "Where DataHub and the model disagree, to attach to a report"
    return save_for_report(what, {"disagreements.json": data}, project)
