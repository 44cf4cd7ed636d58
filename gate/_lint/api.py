"""`gate.check`, for tests."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Protocol

from gate import _codes
from gate._lint.ingestion import Ingestion
from gate._lint.linting import schema_of
from gate._lint.report import FINDINGS_LIMIT
from gate._lint.sources import Source, find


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
) -> list[Finding]:
    """The errors and warnings of `gms-gate check`, so that `assert gate.check(golden) == []` is a test.

    `metadata` and `preload` are paths of files or folders, or records: JSON objects, or the SDK's
    proposals. Each file is checked on its own, and the records as one more. Findings with an allowed
    code are left out. pyproject.toml is not read. A wrong argument raises ValueError.
    """
    try:
        allowed = set(map(_codes.waivable_code, [allow] if isinstance(allow, str) else allow))
        ingestion = Ingestion(schema_of(datahub), FINDINGS_LIMIT)
        before = [ingestion.alone(source, store=True) for source in sources_of(preload, _PRELOAD)]
        after = [ingestion.alone(source) for source in sources_of(metadata, _RECORDS)]
    except _codes.GateError as error:
        wrong_argument = error.findings[0].code.status is _codes.Exit.USAGE
        raise (ValueError if wrong_argument else RuntimeError)(str(error)) from None
    findings = [finding for found in filter(None, before + after) for finding in found.findings]
    if not any(after):
        findings.append(_codes.Code.NO_RECORDS.finding("there is no metadata to check"))
    return [public(finding) for finding in findings if finding.code not in allowed]


def sources_of(metadata: Metadata, name: str) -> list[Source]:
    single = isinstance(metadata, str | os.PathLike | Mapping) or not isinstance(metadata, Iterable)
    items: list[Any] = [metadata] if single else list(metadata)  # type: ignore[arg-type]
    paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    records = [_plain(item) for item in items if not isinstance(item, str | os.PathLike)]
    return find(paths) + ([Source(Path(name), records=records)] if records else [])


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
