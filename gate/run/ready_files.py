"""Works out which files `--file` leads to, and which of them share a server."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gate.checks.lint.analyser import MATCHING_LIMIT, FileAnalyser
from gate.checks.lint.baseline import Baseline
from gate.checks.lint.baseline_entries import match_findings
from gate.checks.lint.committed_files import read_committed_files
from gate.checks.lint.input_files import InputFile, find_files, find_files_apart_from, is_folder
from gate.checks.lint.linting import load_release_schema
from gate.checks.lint.settings import ProjectSettings
from gate.checks.lint.stored_files import StoredFiles, parse_git_ref
from gate.findings import Code, Finding, GateError
from gate.host.files import require_readable
from gate.model.client.recognition import has_a_record
from gate.run.request import RunRequest
from gate.text import plural

_MAX_NAME_LENGTH = 56  # leaves room for a number in the 63 characters of a variant's name


@dataclass(frozen=True)
class ReadyFiles:
    """The metadata files of a run that has no producer."""

    by_variant: dict[str, list[Path]]  # each list is one ingestion into an empty server
    is_search: bool  # `--file` names a folder or a glob, and not one file
    notes: list[str]
    # With `--previous git:REF`: what each variant's files were then, and an error for each file that is gone.
    earlier: dict[str, StoredFiles] = field(default_factory=dict)
    gone: list[Finding] = field(default_factory=list)

    @property
    def paths(self) -> list[Path]:
        """Return the files of all the variants."""
        return [path for paths in self.by_variant.values() for path in paths]


def is_search(path: Path) -> bool:
    """Return whether a path is a folder, or a glob that matches something."""
    return is_folder(path) or not any(file.named for file in find_files([path]))


def find_ready_files(
    request: RunRequest,
    settings: ProjectSettings,
    preload: Sequence[Path],
    baseline: Baseline | None,
    variant: str | None,
) -> ReadyFiles:
    """Find the files to gate as `check` does, and divide them among variants.

    Each file of a folder is a variant of its own, unless the files are one ingestion. `variant` is the one
    that a profile provides, if there is a profile.
    """
    path = request.file
    assert path
    ref = parse_git_ref(request.previous)
    searched = is_search(path)
    files = find_files([path], settings.exclude)
    other_roles = _find_other_roles(request, settings, preload, files)
    notes: list[str] = []
    if searched:
        files = _keep_metadata([file for file in files if file.real_path not in other_roles], baseline, notes)
    else:
        require_readable(path)
    if not files:
        remark = ", once `exclude` is applied" if settings.exclude else ""
        raise Code.NO_RECORDS.error(f"there is no metadata file in {path}{remark}")

    # Edits, contracts, a profile and a release that is not from git each describe one whole catalog.
    is_one_catalog = request.edits or request.contracts or (request.previous and ref is None)
    together = bool(request.together or settings.together or is_one_catalog)
    if together or variant or not searched:
        groups = {variant or "file": files}
    else:
        groups = _name_variants(path, files)
    if searched:
        how = "as one ingestion" if len(groups) < len(files) else "each on an empty server"
        notes.append(f"{path} has {plural(len(files), 'metadata file')}, gated {how}.")
    by_variant = {name: [file.path for file in group] for name, group in groups.items()}
    if ref is None:
        return ReadyFiles(by_variant, searched, notes)

    together = together or bool(variant and searched)
    committed = read_committed_files(
        ref, [path], files, exclude=settings.exclude, other_roles=other_roles, together=together
    )
    earlier = {}
    for name, group in groups.items():
        release = committed.earlier.get(group[0].real_path, committed.release)
        if release.files:
            earlier[name] = release
    gone = [finding for _, finding in committed.gone]
    return ReadyFiles(by_variant, searched, notes + committed.notes, earlier, gone)


def _find_other_roles(
    request: RunRequest, settings: ProjectSettings, preload: Sequence[Path], found: Sequence[InputFile]
) -> set[str]:
    """Return the real paths of the files that a search leaves out, since they have another role."""
    assert request.file
    others = find_files(preload)
    for path in (request.previous, *request.edits):
        if path and os.path.realpath(path) != os.path.realpath(request.file):
            others += find_files_apart_from(path, [found])
    if baseline := request.baseline or settings.baseline:
        others.append(InputFile(baseline))
    return {file.real_path for file in others}


def _keep_metadata(
    files: Sequence[InputFile], baseline: Baseline | None, notes: list[str]
) -> list[InputFile]:
    """Return the files without unrelated JSON and accepted failed exports, and add notes that name those."""
    kept, unrelated, accepted = [], [], []
    for file in files:
        try:
            document = file.read()
            if document is None:
                unrelated.append(file.name)
                continue
            is_failed_export = not has_a_record(document)
        except GateError:
            is_failed_export = True
        if is_failed_export and baseline and _is_accepted(file, baseline):
            accepted.append(file.name)
        else:
            kept.append(file)
    if unrelated:
        notes.append(f"Skipped as not metadata: {', '.join(unrelated)}.")
    if accepted:
        notes.append(f"Not gated, as the baseline accepts that they hold no metadata: {', '.join(accepted)}.")
    return kept


def _is_accepted(file: InputFile, baseline: Baseline) -> bool:
    """Return whether the baseline accepts all that `check` finds in a file without metadata."""
    entries = baseline.entries_of_file(file.path)
    result = FileAnalyser(load_release_schema(None), MATCHING_LIMIT).check_alone(file) if entries else None
    return result is not None and not match_findings(result.findings, entries).new


def _name_variants(searched: Path, files: Sequence[InputFile]) -> dict[str, list[InputFile]]:
    """Give each file a variant that is named after its path, such as `kafka-golden` for kafka/golden.json."""
    variants: dict[str, list[InputFile]] = {}
    for file in files:
        relative = file.path.relative_to(searched) if is_folder(searched) else file.path
        words = re.findall("[a-z0-9]+", str(relative).lower().removesuffix(".json"))
        stem = "-".join(words)[-_MAX_NAME_LENGTH:].lstrip("-") or "file"
        name, number = stem, 1
        while name in variants:
            number += 1
            name = f"{stem}-{number}"
        variants[name] = [file]
    return variants
