"""Reads the files that say what DataHub has stored already: preloads, a previous release and edits."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gate.checks.lint.input_files import InputFile, find_files_apart_from, is_folder
from gate.finding_policy import SeverityPolicy
from gate.findings import Code, Exit, Finding, GateError
from gate.model.client.document import Document
from gate.model.client.recognition import has_a_record
from gate.progress import track

# The roles of such files, as messages name them.
PRELOAD = "the preload"
PREVIOUS = "the previous release"
EDITS = "the file of edits"

Preload = tuple[Document, Collection[Code]]  # a file for a server to store first, and the codes allowed in it


@dataclass
class StoredFiles:
    """Parsed metadata files, in the order in which they are stored. Each has at least one record."""

    files: dict[str, tuple[InputFile, Document]] = field(default_factory=dict)  # by their real paths
    skipped: list[str] = field(default_factory=list)  # the unrelated files in their folders
    must_be_storable: bool = True  # False for a release from git, which the change under test may be mending

    @property
    def documents(self) -> list[Document]:
        return [document for _, document in self.files.values()]

    def pair_with_allowed_codes(self, policy: SeverityPolicy) -> list[Preload]:
        """Return each document with the finding codes that the policy allows in its file."""
        return [(document, policy.for_file(source.path).allow) for source, document in self.files.values()]

    def add(self, files: Sequence[InputFile], title: str) -> None:
        """Parse the metadata files that were found at one command-line path, and add them to this collection.

        Raise GateError if none of them is metadata, or if one cannot be read or has no proposal or snapshot.
        `title` names the path in messages.
        """
        faults: list[Finding] = []
        for file in track(files, "file"):
            try:
                self._read(file)
            except GateError as error:
                faults += (replace(finding, file=file.name) for finding in error.findings)
        if usage_faults := [fault for fault in faults if fault.code.status is Exit.USAGE]:
            raise GateError(usage_faults)
        if not any(file.real_path in self.files for file in files):
            raise no_metadata_error(title, faults)
        if faults:
            raise GateError(faults)

    def _read(self, file: InputFile) -> None:
        """Parse one file into `files`, or list it in `skipped` if a search found it and it is not metadata.

        Raise GateError if it has no proposal or snapshot.
        """
        if file.real_path in self.files:
            return
        document = file.read()
        if document is None:
            self.skipped.append(file.name)
        elif has_a_record(document):
            self.files[file.real_path] = file, document.as_description()
        elif document.count:
            raise Code.RECORD_INVALID.error("no record in the file is a proposal or a snapshot")
        else:
            raise Code.NO_RECORDS.error("the file has no record")


def no_metadata_error(title: str, causes: Iterable[Finding] = ()) -> GateError:
    """Build the error for a preload, previous release or file of edits that has no metadata.

    The fault is the invocation's, so the usage error comes first and sets the exit status.
    """
    return GateError([Code.USAGE.finding(f"{title} holds no metadata"), *causes])


def read_stored_files(
    paths: Iterable[Path], role: str, others: Sequence[Sequence[InputFile]] = ()
) -> StoredFiles:
    """Parse the metadata at these files, folders and globs, which stands for what DataHub already holds.

    `role`, such as "the preload", names them in messages. `others` has the files of the command's other
    paths. A folder that contains all of one such list, and more, is read without those files.
    """
    stored = StoredFiles()
    for path in paths:
        stored.add(find_files_apart_from(path, others), f"{role} {path}")
    return stored


def parse_git_ref(previous: Path | None) -> str | None:
    """Return the REF of `--previous git:REF`, or None if the flag names a path or was not given."""
    text = str(previous or "")
    return text.removeprefix("git:") if text.startswith("git:") else None


def read_release(
    path: Path, variant: str | None = None, role: str = PREVIOUS, others: Sequence[Sequence[InputFile]] = ()
) -> StoredFiles:
    """Read what a release wrote: a file, the metadata in a folder, or a file in an evidence bundle."""
    from gate.evidence.bundle import (
        find_emitted_files,  # most checks have no previous release
        is_bundle,  # most checks have no previous release
    )

    if path.suffix == ".whl":
        raise Code.USAGE.error(f"{path} is a wheel, which only `rehearse` and `run` can run")
    if is_folder(path) and is_bundle(path):
        path = find_emitted_files(path).file(variant)
    return read_stored_files([path], role, others)
