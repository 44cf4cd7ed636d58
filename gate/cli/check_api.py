"""`gate.check`, for tests."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from gate.checks.lint.descriptions import PRELOAD, Description, describe
from gate.checks.lint.ingestion import FileAnalyser
from gate.checks.lint.linting import schema_of
from gate.checks.lint.report import FINDINGS_LIMIT
from gate.checks.lint.selection import Selection
from gate.checks.lint.settings import Settings, configured
from gate.checks.lint.sources import InputFile
from gate.findings import Code, Exit, Finding, GateError, waivable_code


class _SdkObject(Protocol):
    def to_obj(self) -> Any: ...


_Item = str | os.PathLike[str] | Mapping[str, Any] | _SdkObject
Metadata = _Item | Iterable[_Item]
_PRELOAD, _RECORDS = "<preload>", "<records>"


def check(
    metadata: Metadata,
    *,
    preload: Metadata = (),
    allow: Iterable[str] = (),
    datahub: str | None = None,
    isolated: bool = False,
) -> list[Finding]:
    """The errors and warnings of `gms-gate check`, so that `assert gate.check(golden) == []` is a test.

    `metadata` and `preload` are paths of files or folders, or records: JSON objects, or the SDK's
    proposals. Each file is checked on its own, and the records as one more. Findings with an allowed
    code are left out. Unless `isolated` is set, `[tool.gms-gate]` applies, but for its `paths` and
    its `baseline`. A wrong argument or setting raises ValueError.
    """
    try:
        project = Settings() if isolated else configured()
        policy = project.policy.extend(map(waivable_code, [allow] if isinstance(allow, str) else allow))
        ingestion = FileAnalyser(schema_of(project.datahub if datahub is None else datahub), FINDINGS_LIMIT)
        preloads = preloads_of(preload, first=project.preload)
        paths, in_memory = _split(metadata, _RECORDS)
        selection = Selection(paths, project.exclude)
        sources = [each for each in selection.sources if each.named or each.identity not in preloads.files]
        sources += in_memory
        stored = ingestion.preload(preloads)
        results = ingestion.together(sources) if project.together else map(ingestion.alone, sources)
        checked = list(filter(None, results))
    except GateError as error:
        is_unfit = error.findings[0].code.status is Exit.UNFIT
        raise (RuntimeError if is_unfit else ValueError)(str(error)) from None
    findings = selection.empty_paths({found.source.identity for found in stored + checked})
    for found in stored + checked:
        findings += (
            each for each in policy.for_file(found.source.path).apply(found.findings) if not each.allowed
        )
    has_errors = any(finding.severity == "error" for finding in findings)
    if not has_errors and not any(found.holds_metadata for found in checked):
        findings.append(Code.NO_RECORDS.finding("there is no metadata to check"))
    return [replace(found, line=None) if found.file in (_PRELOAD, _RECORDS) else found for found in findings]


def preloads_of(metadata: Metadata, first: Sequence[Path] = ()) -> Description:
    """Read the paths in `first`, and then the paths and records that a caller gives as a preload."""
    paths, in_memory = _split(metadata, _PRELOAD)
    preloads = describe([*first, *paths], PRELOAD)
    if in_memory:
        preloads.add(in_memory, PRELOAD)
    return preloads


def _split(metadata: Metadata, name: str) -> tuple[list[Path], list[InputFile]]:
    """The paths among the items, and one source with that name for the records, if there are any."""
    single = isinstance(metadata, str | os.PathLike | Mapping) or not isinstance(metadata, Iterable)
    items: list[Any] = [metadata] if single else list(metadata)  # type: ignore[arg-type]
    if "" in items:  # an unset variable must not turn into the current folder
        raise Code.USAGE.error("a path is empty")
    paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    records = [_plain(item) for item in items if not isinstance(item, str | os.PathLike)]
    return paths, [InputFile(Path(name), records=records)] if records else []


def _plain(record: Any) -> Any:
    if hasattr(record, "to_obj"):
        return record.to_obj()
    return dict(record) if isinstance(record, Mapping) else record
