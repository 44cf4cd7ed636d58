"""Provides `gate.check`, which is `gms-gate check` as a function for tests."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from gate.checks.lint.analyser import MATCHING_LIMIT, FileAnalyser
from gate.checks.lint.baseline import is_file_key, open_baseline
from gate.checks.lint.baseline_entries import match_findings
from gate.checks.lint.input_files import InputFile, Selection
from gate.checks.lint.linting import load_release_schema
from gate.checks.lint.report import FINDINGS_LIMIT
from gate.checks.lint.settings import ProjectSettings, read_project_settings
from gate.checks.lint.stored_files import PRELOAD, StoredFiles, read_stored_files
from gate.finding_policy import fold
from gate.findings import Code, Exit, Finding, GateError, waivable_code


class _SdkObject(Protocol):
    """A proposal as DataHub's SDK builds it."""

    def to_obj(self) -> Any: ...


_Item = str | os.PathLike[str] | Mapping[str, Any] | _SdkObject
Metadata = _Item | Iterable[_Item]

# Findings give these in place of a file's name for records in memory.
_PRELOAD_NAME = "<preload>"
_RECORDS_NAME = "<records>"


def check(
    metadata: Metadata,
    *,
    preload: Metadata = (),
    allow: Iterable[str] = (),
    datahub: str | None = None,
    isolated: bool = False,
) -> list[Finding]:
    """Check metadata offline for what DataHub would lose, refuse or show wrongly, and return the findings.

    This is `gms-gate check` as a function, so that `assert gate.check(golden) == []` is a test. `metadata`
    and `preload` are paths of files or folders, or records: JSON objects, or the SDK's proposals. Each file
    is checked on its own unless the project sets `together`, and the records as one more file. Findings with
    an allowed code are left out, and so are those that the baseline accepts. Unless `isolated` is set,
    `[tool.gms-gate]` applies, except for its `paths`. A wrong argument or setting raises ValueError.
    """
    try:
        project = ProjectSettings() if isolated else read_project_settings()
        allowed_names = [allow] if isinstance(allow, str) else allow
        policy = project.policy.extend(map(waivable_code, allowed_names))
        baseline = open_baseline(None, project.baseline)
        schema = load_release_schema(project.datahub if datahub is None else datahub)
        preloads = read_preloads(preload, first=project.preload)
        paths, in_memory = _split_paths_and_records(metadata, _RECORDS_NAME)
        selection = Selection(paths, project.exclude)
        files = [file for file in selection.files if file.named or file.real_path not in preloads.files]
        files += in_memory

        analyser = FileAnalyser(schema, MATCHING_LIMIT if baseline else FINDINGS_LIMIT)
        preloaded = analyser.preload(preloads)
        results = analyser.check_together(files) if project.together else map(analyser.check_alone, files)
        checked = [result for result in results if result]
    except GateError as error:
        is_machine_fault = error.findings[0].code.status is Exit.UNFIT
        raise (RuntimeError if is_machine_fault else ValueError)(str(error)) from None

    findings = selection.report_empty_paths({result.source.real_path for result in preloaded + checked})
    for result in preloaded + checked:
        new = result.findings
        if baseline:
            file = result.source.path if is_file_key(result.source.name) else None
            new = match_findings(new, baseline.entries_that_apply(file)).new
        for finding in fold(policy.for_file(result.source.path).apply(new), FINDINGS_LIMIT):
            if not finding.allowed:
                findings.append(_without_line_if_in_memory(replace(finding, further=(), lost_with=())))
    has_errors = any(finding.severity == "error" for finding in findings)
    if not has_errors and not any(result.has_metadata for result in checked):
        findings.append(Code.NO_RECORDS.finding("there is no metadata to check"))
    return findings


def read_preloads(metadata: Metadata, first: Sequence[Path] = ()) -> StoredFiles:
    """Read and return the metadata to preload: the paths in `first`, followed by `metadata`.

    `metadata` may have paths of files or folders, and proposals as dicts or SDK objects.
    """
    paths, in_memory = _split_paths_and_records(metadata, _PRELOAD_NAME)
    preloads = read_stored_files([*first, *paths], PRELOAD)
    if in_memory:
        preloads.add(in_memory, PRELOAD)
    return preloads


def _split_paths_and_records(metadata: Metadata, name: str) -> tuple[list[Path], list[InputFile]]:
    """Split `metadata`, which is one item or several, into a list of paths and a list of in-memory files.

    All the items that are not paths, such as dicts and SDK proposals, go into one in-memory file called
    `name`. Without such items the second list is empty.
    """
    is_one_item = isinstance(metadata, str | os.PathLike | Mapping) or not isinstance(metadata, Iterable)
    items: list[Any] = [metadata] if is_one_item else list(metadata)  # type: ignore[arg-type]
    if "" in items:  # an unset variable must not turn into the current folder
        raise Code.USAGE.error("a path is empty")
    paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    records = [_to_json(item) for item in items if not isinstance(item, str | os.PathLike)]
    in_memory = [InputFile(Path(name), records=records)] if records else []
    return paths, in_memory


def _to_json(record: Any) -> Any:
    """Convert an SDK proposal or any mapping to a plain dict, and return anything else unchanged."""
    if hasattr(record, "to_obj"):
        return record.to_obj()
    return dict(record) if isinstance(record, Mapping) else record


def _without_line_if_in_memory(finding: Finding) -> Finding:
    """Return the finding without its line number if it is about Python objects rather than a real file.

    The line would refer to a text that the caller has never seen.
    """
    if finding.file not in (_PRELOAD_NAME, _RECORDS_NAME):
        return finding
    consequences = tuple(map(_without_line_if_in_memory, finding.consequences))
    return replace(finding, line=None, consequences=consequences)
