"""Reads the files that describe what a catalog already holds: preloads, a previous release and edits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gate.checks.lint.sources import InputFile, find_apart, is_folder
from gate.findings import Code, Exit, Finding, GateError
from gate.model.client.document import Document
from gate.model.client.recognition import has_a_record

PRELOAD, PREVIOUS, EDITS = "the preload", "the previous release", "the file of edits"


@dataclass
class Description:
    """Files of which each holds metadata, in the order in which they are stored."""

    files: dict[str, tuple[InputFile, Document]] = field(default_factory=dict)  # by their real paths
    skipped: list[str] = field(default_factory=list)  # the unrelated files in their folders

    @property
    def documents(self) -> list[Document]:
        return [document for _, document in self.files.values()]

    def add(self, sources: Sequence[InputFile], title: str) -> None:
        """Add what one path leads to. It is an error if that is no metadata, or includes a failed export."""
        faults: list[Finding] = []
        for source in sources:
            try:
                self._read(source)
            except GateError as error:
                faults += (replace(finding, file=source.name) for finding in error.findings)
        if unusable := [fault for fault in faults if fault.code.status is Exit.USAGE]:
            raise GateError(unusable)
        if not any(source.identity in self.files for source in sources):
            raise no_metadata(title, faults)
        if faults:
            raise GateError(faults)

    def _read(self, source: InputFile) -> None:
        if source.identity in self.files:
            return
        if (document := source.read()) is None:
            self.skipped.append(source.name)
        elif has_a_record(document):
            self.files[source.identity] = source, document.as_description()
        elif document.count:
            raise Code.RECORD_INVALID.error("no record in the file is a proposal or a snapshot")
        else:
            raise Code.NO_RECORDS.error("the file has no record")


def no_metadata(title: str, causes: Iterable[Finding] = ()) -> GateError:
    """The fault is the invocation's, so the usage error comes first and sets the exit status."""
    return GateError([Code.USAGE.finding(f"{title} holds no metadata"), *causes])


def describe(paths: Iterable[Path], role: str, others: Sequence[Sequence[InputFile]] = ()) -> Description:
    """Read files, folders and globs. `role` says what they are to the command, for messages.

    `others` has the files of each path with another part in the run, which a wider folder leaves out.
    """
    description = Description()
    for path in paths:
        description.add(find_apart(path, others), f"{role} {path}")
    return description


def read_release(
    path: Path, variant: str | None = None, role: str = PREVIOUS, others: Sequence[Sequence[InputFile]] = ()
) -> Description:
    """Read what a release wrote: a file, the metadata in a folder, or a file in an evidence bundle."""
    from gate.evidence.bundle import find_emitted_files, is_bundle

    if path.suffix == ".whl":
        raise Code.USAGE.error(f"{path} is a wheel, which only `rehearse` and `run` can run")
    if is_folder(path) and is_bundle(path):
        path = find_emitted_files(path).file(variant)
    return describe([path], role, others)
