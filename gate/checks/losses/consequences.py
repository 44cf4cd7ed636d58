"""Marks the findings of an ingestion that only follow from another of its findings.

Marking hides nothing. `fold` in gate/finding_policy.py decides later, once the baseline and the settings
have been applied. To add a pair, write a method that returns the cause, and list it in `_FINDERS`.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from gate.checks.losses.ingestion import Ingestion
from gate.findings import Code, Finding
from gate.model.schema import urns
from gate.model.schema.finder import Finder
from gate.values import value_or_none

_UNDEFINED_PROPERTY = re.compile(r"(urn:li:structuredProperty:.*?) has no definition")
_UNKNOWN_COLUMN = re.compile(r"the schema of (.*?) has no column `(.*?)`")
_FOLDER_FIELDS = Finder([("path", "*", "urn"), ("path", "*", "id")])
_SCHEMA_PATHS = Finder([("fields", "*", "fieldPath")])
# A reference at one of these places is refused unless its target has the aspect that is given here.
_REQUIRED_OF_TARGET = {
    ("status", "$.lifecycleStage"): "lifecycleStageTypeInfo",
    ("versionSetProperties", "$.latest"): "versionProperties",
}
_CURE_LATE_DEFINITION = (
    "Send the definitions in an ingestion of their own, before any value; give them to `--preload` here."
)


def mark_consequences(findings: Sequence[Finding], ingestion: Ingestion) -> list[Finding]:
    """Return the findings, with `follows` and a fitting cure set on each that only follows from another.

    Their records must still be numbered as the ingestion's proposals are.
    """
    if not any(finding.code in _FINDERS for finding in findings):
        return list(findings)
    causes = _Causes(findings, ingestion)
    marked = []
    for finding in findings:
        cause = causes.find_first_cause(finding)
        if cause is not finding:
            marked.append(finding.as_consequence_of(cause))
        elif finding.code is Code.PROPERTY_UNDEFINED and causes.is_defined_too_late(finding):
            marked.append(replace(finding, cure=_CURE_LATE_DEFINITION))
        else:
            marked.append(finding)
    return marked


class _Causes:
    """Looks up, among one ingestion's findings, the one that another follows from."""

    def __init__(self, findings: Sequence[Finding], ingestion: Ingestion) -> None:
        self._store = ingestion.server.store
        self._defined_properties = {
            write.urn for write in ingestion.proposals if write.aspect == "propertyDefinition"
        }
        self._refusals: dict[tuple[str, str | None], Finding] = {}  # by URN and aspect
        self._absent_entities: dict[str, Finding] = {}  # of which nothing is stored
        self._overwrites: dict[tuple[str, str | None], Finding] = {}
        self._faulty_urns: dict[tuple[Code, str], Finding] = {}  # findings about an entity's own URN
        self._by_write: dict[tuple[Code, int | None, str | None], list[Finding]] = {}
        sent = {write.record for write in ingestion.proposals}
        dropped = {(write.record, write.aspect) for write in ingestion.dropped}
        for finding in findings:
            self._by_write.setdefault((finding.code, finding.record, finding.aspect), []).append(finding)
            urn = finding.urn
            if not urn:
                continue
            if finding.path is None:
                self._faulty_urns.setdefault((finding.code, urn), finding)
            if finding.code is Code.OVERWRITTEN:
                self._overwrites.setdefault((urn, finding.aspect), finding)
            elif finding.severity == "error":
                if finding.record not in sent or (finding.record, finding.aspect) in dropped:
                    self._refusals.setdefault((urn, finding.aspect), finding)
                if not self._store.rows(urn):
                    self._absent_entities.setdefault(urn, finding)

    def find_first_cause(self, finding: Finding) -> Finding:
        """Return the finding at the start of the chain that leads to this one, which may be itself."""
        chain = [finding]
        while chain[-1].code in _FINDERS:
            cause = _FINDERS[chain[-1].code](self, chain[-1])
            if cause is None:
                break
            if cause in chain:  # findings that explain each other all stand
                return finding
            chain.append(cause)
        return chain[-1]

    def is_defined_too_late(self, finding: Finding) -> bool:
        """Return whether the property of a `property-undefined` finding is defined in the same ingestion."""
        named = _UNDEFINED_PROPERTY.search(finding.message)
        return named is not None and named[1] in self._defined_properties

    def of_wrong_browse_path(self, finding: Finding) -> Finding | None:
        """Return the refusal of the entity's browse path, or the overwrite of a container that it follows."""
        urn = finding.urn or ""
        if refusal := self._refusals.get((urn, "browsePathsV2")):
            return refusal
        visited = set()
        while urn and urn not in visited:
            visited.add(urn)
            container = value_or_none(self._store.value(urn, "container"), "container")
            if container == _observed_urn(finding):
                folders = _FOLDER_FIELDS.values(self._store.value(finding.urn or "", "browsePathsV2") or {})
                earlier = [value["container"] for value in self._list_earlier_values(urn, "container")]
                followed_earlier = any(former != container and former in folders for former in earlier)
                return self._overwrites.get((urn, "container")) if followed_earlier else None
            urn = container
        return None

    def of_undefined_property(self, finding: Finding) -> Finding | None:
        """Return the refusal of the property's definition."""
        named = _UNDEFINED_PROPERTY.search(finding.message)
        return self._refusals.get((named[1], "propertyDefinition")) if named else None

    def of_refused_reference(self, finding: Finding) -> Finding | None:
        """Return the refusal of the aspect that the target of a reference must have."""
        required = _REQUIRED_OF_TARGET.get((finding.aspect or "", finding.path or ""))
        return self._refusals.get((_observed_urn(finding), required)) if required else None

    def of_faulty_urn(self, finding: Finding) -> Finding | None:
        """Return the same fault of the entity that this one refers to, or that its own URN is built on."""
        referred = _observed_urn(finding) if finding.path else ""
        for urn in (_enclosed_urn(referred or finding.urn or ""), referred):
            if cause := self._faulty_urns.get((finding.code, urn)):
                return cause
        return None

    def of_near_miss(self, finding: Finding) -> Finding | None:
        """Return the error because of which the target is undefined, although the producer emits it."""
        return self._absent_entities.get(_observed_urn(finding))

    def of_unknown_column(self, finding: Finding) -> Finding | None:
        """Return the refusal of the dataset's schema, or the overwrite of a schema that had the column."""
        named = _UNKNOWN_COLUMN.match(finding.message)
        if not named:
            return None
        dataset, column = named.groups()
        if overwrite := self._overwrites.get((dataset, "schemaMetadata")):
            for schema in self._list_earlier_values(dataset, "schemaMetadata"):
                if column in map(urns.column_name, _SCHEMA_PATHS.values(schema)):
                    return overwrite
        return self._refusals.get((dataset, "schemaMetadata"))

    def of_missing_table_edge(self, finding: Finding) -> Finding | None:
        """Return the near miss in the same write by which the table edge and the column edge disagree."""
        dataset = _observed_urn(finding)
        for near_miss in self._list_in_same_write(Code.NEAR_MISS_TARGET, finding):
            if near_miss.observed == finding.observed or f" from {dataset}, " in near_miss.message:
                return near_miss
        return None

    def of_run_without_parent(self, finding: Finding) -> Finding | None:
        """Return the refusal of the run's relationships, or the overwrite that took its parent away."""
        key = finding.urn or "", "dataProcessInstanceRelationships"
        had_parent = any("parentTemplate" in value for value in self._list_earlier_values(*key))
        return self._overwrites.get(key) if had_parent else self._refusals.get(key)

    def of_missing_field(self, finding: Finding) -> Finding | None:
        """Return the unknown field of the same object that is a misspelling of the missing one."""
        holder, _, name = (finding.path or "").rpartition(".")
        for unknown in self._list_in_same_write(Code.UNKNOWN_FIELD, finding):
            if (unknown.path or "").rpartition(".")[0] == holder and f"mean `{name}`?" in unknown.message:
                return unknown
        return None

    def of_sdk_rewrite(self, finding: Finding) -> Finding | None:
        """Return the unknown field whose removal is the change that the CLI makes."""
        unknown_fields = self._list_in_same_write(Code.UNKNOWN_FIELD, finding)
        return next((unknown for unknown in unknown_fields if unknown.path == finding.path), None)

    def _list_in_same_write(self, code: Code, finding: Finding) -> list[Finding]:
        """Return the first findings of this code in the same record and aspect; a flood is not searched."""
        return self._by_write.get((code, finding.record, finding.aspect), [])[:100]

    def _list_earlier_values(self, urn: str, aspect: str) -> list[dict[str, str]]:
        """Return the values that an aspect had before its final one."""
        row = self._store.row(urn, aspect)
        return [version.value for version in row.earlier.history()] if row and row.earlier else []


def _observed_urn(finding: Finding) -> str:
    """Return the URN that a finding observed, without the quotes of JSON."""
    return (finding.observed or "").strip('"')


def _enclosed_urn(urn: str) -> str:
    """Return the dataset in a column's URN or the flow in a job's, even if it is malformed, or else ""."""
    if urns.entity_type(urn) not in ("schemaField", "dataJob"):
        return ""
    return urn.partition("(")[2].rpartition(",")[0]


_FINDERS: dict[Code, Callable[[_Causes, Finding], Finding | None]] = {
    Code.BROWSE_PATH_WRONG: _Causes.of_wrong_browse_path,
    Code.PROPERTY_UNDEFINED: _Causes.of_undefined_property,
    Code.WRITE_REFUSED: _Causes.of_refused_reference,
    Code.URN_INVALID: _Causes.of_faulty_urn,
    Code.URN_PREFIXED_TWICE: _Causes.of_faulty_urn,
    Code.NEAR_MISS_TARGET: _Causes.of_near_miss,
    Code.COLUMN_NOT_IN_SCHEMA: _Causes.of_unknown_column,
    Code.COLUMN_WITHOUT_TABLE_EDGE: _Causes.of_missing_table_edge,
    Code.RUN_WITHOUT_PARENT: _Causes.of_run_without_parent,
    Code.MISSING_FIELD: _Causes.of_missing_field,
    Code.SDK_REWRITE: _Causes.of_sdk_rewrite,
}
