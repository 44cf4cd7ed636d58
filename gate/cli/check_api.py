"""`gate.check`, for tests."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Protocol

from gate import findings as _codes
from gate.checks.lint.descriptions import PRELOAD, Description, describe
from gate.checks.lint.ingestion import FileAnalyser
from gate.checks.lint.linting import schema_of
from gate.checks.lint.report import FINDINGS_LIMIT
from gate.checks.lint.selection import Selection
from gate.checks.lint.settings import Settings, configured
from gate.checks.lint.sources import InputFile
from gate.step import judged


class _SdkObject(Protocol):
    def to_obj(self) -> Any: ...


_Item = str | os.PathLike[str] | Mapping[str, Any] | _SdkObject
Metadata = _Item | Iterable[_Item]
_PRELOAD, _RECORDS = "<preload>", "<records>"


@dataclass(frozen=True)
class Finding:
    """Something that DataHub would lose, refuse or show wrongly."""

    code: str
    severity: Literal["error", "warning"]
    message: str
    file: str | None
    line: int | None
    record: int | None  # counted from 0
    urn: str | None
    aspect: str | None
    path: str | None  # inside the aspect, such as $.fields[0].fieldPath
    expected: str | None
    observed: str | None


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
        allowed = set(map(_codes.waivable_code, [allow] if isinstance(allow, str) else allow))
        ingestion = FileAnalyser(schema_of(project.datahub if datahub is None else datahub), FINDINGS_LIMIT)
        preloads = preloads_of(preload, first=project.preload)
        paths, in_memory = _split(metadata, _RECORDS)
        selection = Selection(paths, project.exclude)
        sources = [each for each in selection.sources if each.named or each.identity not in preloads.files]
        sources += in_memory
        stored = ingestion.preload(preloads)
        results = ingestion.together(sources) if project.together else map(ingestion.alone, sources)
        checked = list(filter(None, results))
    except _codes.GateError as error:
        is_unfit = error.findings[0].code.status is _codes.Exit.UNFIT
        raise (RuntimeError if is_unfit else ValueError)(str(error)) from None
    findings = selection.empty_paths({found.source.identity for found in stored + checked})
    for found in stored + checked:
        waived = allowed | project.allowed(found.source.path)
        findings += (each for each in judged(found.findings, waived, project.strict) if not each.allowed)
    has_errors = any(finding.severity == "error" for finding in findings)
    if not has_errors and not any(found.holds_metadata for found in checked):
        findings.append(_codes.Code.NO_RECORDS.finding("there is no metadata to check"))
    return list(map(public, findings))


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
        raise _codes.Code.USAGE.error("a path is empty")
    paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    records = [_plain(item) for item in items if not isinstance(item, str | os.PathLike)]
    return paths, [InputFile(Path(name), records=records)] if records else []


def _plain(record: Any) -> Any:
    if hasattr(record, "to_obj"):
        return record.to_obj()
    return dict(record) if isinstance(record, Mapping) else record


def public(finding: _codes.Finding) -> Finding:
    known: dict[str, Any] = {field.name: getattr(finding, field.name) for field in fields(Finding)}
    known["code"] = str(finding.code)
    if finding.file in (_PRELOAD, _RECORDS):
        known["line"] = None
    return Finding(**known)
