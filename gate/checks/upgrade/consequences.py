"""Marks the findings of an upgrade that only follow from another finding."""

from collections.abc import Sequence

from gate.checks.upgrade.columns import SCHEMA_METADATA
from gate.checks.upgrade.states import UpgradeStates
from gate.findings import Code, Finding
from gate.model.schema.urns import column_name, entity_type, parts_or_none, unescape

_ABOUT_OLD_ENTITY = (Code.ENTITY_RENAMED, Code.ENTITY_LEFT_BEHIND)
_ABOUT_OLD_COLUMNS = (Code.COLUMN_STRANDED, Code.VALUES_DROPPED, Code.ASPECT_EMPTIED)


def mark_consequences(
    findings: Sequence[Finding], of_subject: Sequence[Finding], states: UpgradeStates
) -> list[Finding]:
    """Return an upgrade's findings, with `follows` set on each that only follows from another.

    `of_subject` are the findings of the new release's own files, which may be causes too.
    """
    old_entities = {finding.urn: finding for finding in findings if finding.code in _ABOUT_OLD_ENTITY}
    old_schemas = {
        finding.urn: finding
        for finding in reversed(findings)
        if finding.code in _ABOUT_OLD_COLUMNS and finding.aspect == SCHEMA_METADATA
    }
    # A record that the CLI refuses is never sent, so what it would have written seems to be left behind.
    refusals: dict[tuple[str | None, str | None], Finding] = {}
    for error in of_subject:
        if error.severity == "error" and not error.follows:
            refusals.setdefault((error.urn, error.aspect), error)
            refusals.setdefault((error.urn, None), error)

    def find_cause(finding: Finding) -> Finding | None:
        urn = finding.urn or ""
        if finding.code is Code.ASPECT_LEFT_BEHIND:
            was_sent = finding.aspect in states.subject.to_entity(urn)
            return None if was_sent else refusals.get((urn, finding.aspect))
        if finding.code not in _ABOUT_OLD_ENTITY:
            return None
        if urn not in states.subject.entities and (urn, None) in refusals:
            return refusals[urn, None]
        kind = entity_type(urn)
        key = parts_or_none(urn, kind, 2) if kind in ("dataJob", "schemaField") else None
        if not key:
            return None
        parent, name = key
        if parent in old_entities:
            return old_entities[parent]
        if parent in old_schemas and not _has_column(states, parent, unescape(name)):
            return old_schemas[parent]
        return None

    causes = map(find_cause, findings)
    return [
        finding.as_consequence_of(cause) if cause else finding
        for finding, cause in zip(findings, causes, strict=True)
    ]


def _has_column(states: UpgradeStates, dataset: str, path: str) -> bool:
    """Return whether the dataset's schema has this column after the upgrade."""
    fields = (states.upgraded.value(dataset, SCHEMA_METADATA) or {}).get("fields", ())
    return any(column_name(field["fieldPath"]) == column_name(path) for field in fields)
