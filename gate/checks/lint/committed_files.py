"""Reads the files that `--previous git:REF` stands for, and pairs each with the file that it has become."""

import filecmp
import os
import re
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from gate.checks.lint.input_files import STDIN, InputFile, Pattern, find_files
from gate.checks.lint.stored_files import StoredFiles
from gate.findings import Code, Finding, GateError
from gate.host.git import Commit
from gate.model.client.document import Document
from gate.model.client.recognition import has_a_record
from gate.text import plural, value_sha256

_WILDCARD = re.compile(r"[*?\[]")


@dataclass
class CommittedFiles:
    """The metadata that some paths held at a commit."""

    notes: list[str]
    # For files that are one ingestion:
    release: StoredFiles = field(default_factory=lambda: StoredFiles(must_be_storable=False))
    # For independent files: each one's earlier version by its real path, and an error for each that is gone.
    earlier: dict[str, StoredFiles] = field(default_factory=dict)
    gone: list[tuple[InputFile, Finding]] = field(default_factory=list)


def read_committed_files(
    ref: str,
    paths: Sequence[Path],
    subjects: Sequence[InputFile],
    *,
    exclude: Sequence[Pattern],
    other_roles: Collection[str],
    together: bool,
) -> CommittedFiles:
    """Search `paths` as they were at a commit, and return the previous release of the files `subjects`.

    `other_roles` has the real paths of the files that are no part of a release, such as preloads.
    """
    if STDIN in paths:
        raise Code.USAGE.error(f"standard input has no path, so git:{ref} does not have it; name a file")
    commit = Commit.find(ref)
    current = {commit.relative(file.path): file for file in subjects}
    renames = {new: old for new, old in commit.find_renames().items() if new in current}
    with tempfile.TemporaryDirectory(prefix="gms-gate-") as folder:
        copy = _CommitCopy(commit, Path(folder).resolve())
        found = copy.search(paths, exclude, also=list(renames.values()))
        if set(found) <= set(renames.values()):
            # The paths are new. If the files were moved here and rewritten, git knows only of their deletion.
            deleted = [path for path in _list_deleted_exports(commit, exclude) if path not in found]
            found += copy.search([], exclude, also=deleted) if deleted else []
        old = [
            path
            for path in found
            if path in current or os.path.realpath(commit.root / path) not in other_roles
        ]
        _refuse_ignored_files(commit, current.keys() - old)
        committed = CommittedFiles(copy.notes)
        if not together:
            _pair_files(committed, copy, old, current, renames)
            return committed
        for path in old:
            if document := copy.read(path):
                committed.release.files[document.name] = InputFile(path), document
    if not committed.release.files:
        committed.notes.append(f"{commit} has no metadata at these paths yet, so nothing is compared.")
    return committed


class _CommitCopy:
    """A temporary copy of a commit's files. Paths start at the repository's root."""

    def __init__(self, commit: Commit, folder: Path) -> None:
        self.commit = commit
        self.notes = [commit.describe()]
        self._folder = folder
        self._named: set[Path] = set()

    def search(self, paths: Sequence[Path], exclude: Sequence[Pattern], also: Sequence[Path]) -> list[Path]:
        """Return the files that the user's paths lead to in the commit, and then those of `also`.

        Raise a usage error if this clone lacks the content of any.
        """
        commit = self.commit
        patterns = [commit.relative(path) for path in paths]
        roots = [Path(*takewhile(lambda part: not _WILDCARD.search(part), path.parts)) for path in patterns]
        lacking = commit.copy_to(self._folder, [*roots, *also])

        def is_excluded(path: Path) -> bool:
            return any(pattern.matches(commit.root / path) for pattern in exclude)

        found = []
        for file in find_files(self._folder / pattern for pattern in patterns):
            path = file.path.relative_to(self._folder)
            if file.named and os.path.lexists(file.path):
                self._named.add(path)
                found.append(path)
            elif not file.named and not is_excluded(path):
                found.append(path)
        found = list(dict.fromkeys([*found, *also]))
        needed = {(self._folder / path).resolve() for path in found}
        for path, problem in lacking.items():
            is_submodule = (self._folder / path).is_dir()
            if self._folder / path in needed or (is_submodule and not is_excluded(path)):
                raise Code.USAGE.error(problem)
        return found

    def is_same(self, path: Path, file: InputFile) -> bool:
        """Return whether a file of the working tree has the bytes that `path` has in the commit."""
        try:
            return filecmp.cmp(self._folder / path, file.path, shallow=False)
        except OSError:
            return False

    def read(self, path: Path) -> Document | None:
        """Parse a file of the commit, or return None if it holds no metadata.

        An unreadable file gets a note and no error, since the change under test may be what mends it.
        """
        name = self.commit.name_of(path)
        try:
            document = InputFile(self._folder / path, named=path in self._named).read()
        except GateError as error:
            if error.findings[0].code is Code.FILE_TOO_LARGE:
                raise Code.FILE_TOO_LARGE.error(error.findings[0].message, file=name) from None
            reason = str(error).replace(str(self._folder / path), "it")
            self.notes.append(f"{name} is left out of the previous release: {reason}.")
            return None
        if document is None or not has_a_record(document):
            return None
        document.name = name
        return document.as_description()


def _list_deleted_exports(commit: Commit, exclude: Sequence[Pattern]) -> list[Path]:
    """Return the JSON files below the working directory that were deleted since the commit."""
    here = Path.cwd().resolve()
    return [
        path
        for path in commit.find_deleted()
        if path.name.endswith((".json", ".json.gz"))
        and (commit.root / path).is_relative_to(here)
        and not any(pattern.matches(commit.root / path) for pattern in exclude)
    ]


def _refuse_ignored_files(commit: Commit, new: Collection[Path]) -> None:
    """Raise for metadata that git ignores. It would count as new, and pass, in every pull request."""
    for path in sorted(commit.find_ignored(new)):
        if _read_entities(InputFile(commit.root / path, named=False)):
            raise Code.USAGE.error(
                f"git ignores {path}, so {commit} cannot have it; commit it, list it under `exclude`,"
                f" or have its producer run at that commit by `gms-gate rehearse --previous {commit}`"
            )


def _pair_files(
    committed: CommittedFiles,
    copy: _CommitCopy,
    old: Sequence[Path],
    current: dict[Path, InputFile],
    renames: dict[Path, Path],
) -> None:
    """Fill in the earlier version of each independent file, and the files that are gone.

    A file that a search found and that has not changed needs no comparison, and is not even parsed.
    """
    unpaired = dict.fromkeys(old)
    pairs: list[tuple[InputFile, Document]] = []
    new: dict[Path, set[str]] = {}
    unchanged: set[InputFile] = set()
    for path, file in current.items():
        origin = path if path in unpaired else renames.get(path)
        if origin in unpaired and copy.is_same(origin, file):
            unchanged.add(file)
        if origin in unpaired and file in unchanged and not file.named:
            del unpaired[origin]
            continue
        entities = _read_entities(file)
        if entities is None:
            continue  # If it once was metadata, that is gone.
        document = None
        if origin in unpaired:
            del unpaired[origin]
            document = copy.read(origin)
        if document:
            pairs.append((file, document))
        else:
            new[path] = entities

    for origin in unpaired:
        document = copy.read(origin)
        if not document:
            continue
        # Git does not know of a rename that is not staged, or that came with many changes.
        entities = _list_entities(document)
        shared = {path: len(entities & others) for path, others in new.items()}
        # Unrelated files share a tag or a platform, which must not pass a deletion off as a rename.
        if entities and 2 * max(shared.values(), default=0) >= len(entities):
            successor = max(shared, key=shared.__getitem__)
            del new[successor]
            pairs.append((current[successor], document))
        else:
            file = InputFile(Path(os.path.relpath(copy.commit.root / origin)), named=False)
            committed.gone.append((file, _report_gone_file(file, document.name, entities)))

    for file, document in pairs:
        committed.earlier[file.real_path] = StoredFiles(
            {document.name: (file, document)}, must_be_storable=False
        )
    changed = plural(sum(file not in unchanged for file, _ in pairs), "file")
    committed.notes.append(
        f"Since {copy.commit}: {changed} changed, {len(new):,} new, {len(committed.gone):,} gone."
    )


def _report_gone_file(file: InputFile, old_name: str, entities: set[str]) -> Finding:
    """Build the error for a metadata file that the previous release has and this one lacks."""
    count = plural(len(entities), "entity", "entities")
    return Code.CATALOG_LEFT_BEHIND.finding(
        f"{old_name} describes {count}, and that metadata is gone: no new file takes its place",
        file=file.name,
        cure="Restore the file. If it is meant to go, pass `--allow catalog-left-behind` this once.",
        observed=f"{count} in all ({value_sha256(sorted(entities))[:12]})",
    )


def _read_entities(file: InputFile) -> set[str] | None:
    """Return the URNs that a file of the working tree describes, or None if it is unrelated JSON."""
    if file.path.exists() and not file.path.is_file():
        return set()  # A pipe can be read only once.
    try:
        document = file.read()
    except GateError:
        return set()  # The check of the file itself will say why.
    return _list_entities(document) if document else None


def _list_entities(document: Document) -> set[str]:
    """Return the URNs of a document's proposals and snapshots."""
    urns = []
    for record in document.records:
        if not isinstance(record, dict):
            continue
        urns.append(record.get("entityUrn"))
        snapshots = record.get("proposedSnapshot")
        if isinstance(snapshots, dict):
            urns += [snapshot.get("urn") for snapshot in snapshots.values() if isinstance(snapshot, dict)]
    return {urn for urn in urns if isinstance(urn, str)}
