"""Reads one side of a diff: what a producer emitted, as its evidence bundles or its plain files show it."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gate.checks.lint.stored_files import read_release
from gate.checks.losses.analysis import Analysis, analyse
from gate.evidence.bundle import MANIFEST, SUMMARY, find_bundles, find_emitted_files, is_bundle
from gate.evidence.history.runs import RecordedRun, RunRecord, require_text
from gate.findings import Code, GateError, Severity
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.sdk.schema import load_schema
from gate.step import pick_findings_to_show
from gate.text import plural
from gate.values import AspectKey
from gate.volatile import Volatile

FILE_VARIANT = "file"

# A file that fails the step `check` with only these codes was still read completely.
# With any other error, a record may be absent only because its proposal could not be read.
_CODES_OF_READABLE_FILES = {Code.PROFILE_MISMATCH, Code.NOT_CANONICAL, Code.NOT_DETERMINISTIC}


@dataclass
class VariantContents:
    """The aspects and edges of one variant. A bundle gives each aspect's hash, and a file its value."""

    path: Path | None = None  # of the metadata file itself, if that was kept
    run: RecordedRun | None = None
    why_incomplete: str | None = None  # set if the records do not cover the whole file
    unverified: int = 0  # writes that have no record, because they could not be verified
    aspects: dict[AspectKey, Any] = field(default_factory=dict)
    edges: set[tuple[str, str, str]] = field(default_factory=set)  # source, relationship type and target


@dataclass
class Side:
    """The old or the new release: a file, a folder of files, a bundle, or one bundle for each variant."""

    path: Path
    runs: list[RecordedRun] = field(default_factory=list)  # empty for plain files
    variants: dict[str, VariantContents] = field(default_factory=dict)
    volatile: list[str] = field(default_factory=list)  # the volatile paths of its profile

    @property
    def is_ready_file(self) -> bool:
        """Return whether this release was given as metadata files, directly or through a run of `--file`.

        Such metadata is no variant of a producer.
        """
        return not self.runs or self.runs[0].subject_kind == "file"

    @classmethod
    def read(cls, path: Path) -> "Side":
        """Load the old or the new release of a diff from the evidence bundles or metadata files at `path`.

        Plain files are only noted here, and parsed later. Raise a usage error if the bundles are of different
        producers or profiles, or if two have the same variant.
        """
        if not _contains_bundle(path):
            return cls(path, variants={FILE_VARIANT: VariantContents(path)})
        side = cls(path, [RecordedRun.read(bundle) for bundle in find_bundles([path])])
        ambiguous = Code.USAGE.error(f"{path} holds {plural(len(side.runs), 'run')}; name the one to compare")
        if len({(run.subject_sha256, run.profile_sha256) for run in side.runs}) > 1:
            raise ambiguous
        for run in side.runs:
            summary = run.bundle.summary()
            records = run.records()
            artifacts = find_emitted_files(run.bundle.folder)
            side.volatile = artifacts.volatile.paths
            with run.bundle.as_written(SUMMARY):
                for variant in summary["variants"]:
                    name = require_text(variant["name"])
                    if name in side.variants:
                        raise ambiguous
                    side.variants[name] = _contents_from_records(run, records, summary, variant)
                    side.variants[name].path = artifacts.files.get(name)
        return side


def _contains_bundle(path: Path) -> bool:
    """Return whether there is an evidence bundle at or below this path, even a damaged one."""
    return any(
        is_bundle(Path(folder)) or {MANIFEST, SUMMARY} <= set(files) for folder, _, files in os.walk(path)
    )


def _contents_from_records(
    run: RecordedRun, records: Sequence[RunRecord], summary: Mapping[str, Any], variant: Mapping[str, Any]
) -> VariantContents:
    """Collect one variant's aspect hashes and edges from the lines of a bundle's records.jsonl.

    Set `why_incomplete` if the run stopped before it checked the metadata file, or could not read all of it.
    """
    own_records = [record for record in records if record.variant == variant["name"]]
    contents = VariantContents(run=run, unverified=int(variant["unverified"]))
    for record in own_records:
        if record.kind == "aspect":
            contents.aspects[record.urn or "", record.name] = record.sha256
        contents.edges.update((record.urn or "", record.name, target) for target in record.targets)

    check_steps = [record for record in own_records if record.kind == "step" and record.name == "check"]
    status = check_steps[0].status if check_steps else "not-run"
    errors = {
        require_text(finding["code"])
        for finding in summary["findings"]
        if finding["severity"] == "error"
        and finding.get("variant") == variant["name"]
        and finding.get("step") == "check"
    }
    if status not in ("passed", "failed"):
        contents.why_incomplete = "its run ended before the file was checked"
    elif status == "failed" and not (contents.aspects and errors <= _CODES_OF_READABLE_FILES):
        contents.why_incomplete = f"its file failed the offline checks with {', '.join(sorted(errors))}"
    return contents


def read_values(contents: VariantContents, path: Path, volatile: Volatile) -> VariantContents:
    """Parse the metadata files at `path`, and return a copy of `contents` with their aspects and edges.

    Fields at the `volatile` paths, which change on every run, are masked. A folder's files are one ingestion,
    in the order of their names. Raise if a record cannot be read, or if there is no metadata.
    """
    schema = load_schema()
    analysis = _analyse_readable_files(path, schema)
    aspects = _combine_by_aspect(analysis.proposals, schema, volatile)
    return replace(contents, aspects=aspects, edges=analysis.find_stated_edges(), unverified=0)


def _analyse_readable_files(path: Path, schema: Schema) -> Analysis:
    """Analyse the metadata files at `path`. Raise if a record cannot be read, or if there is no metadata."""
    documents = read_release(path, role="the release").documents
    # A diff shows findings only when it refuses a side, so at first they are only counted.
    analysis = analyse(documents, schema, limit=0, with_advice=False)
    has_metadata = any(_names_entity_and_aspect(proposal, schema) for proposal in analysis.proposals)
    if has_metadata and not any(_means_unreadable(*kind) for kind in analysis.omitted):
        return analysis

    del analysis  # or both analyses would be in memory at once
    analysis = analyse(documents, schema)
    findings = analysis.findings
    if unreadable := [finding for finding in findings if _means_unreadable(finding.code, finding.severity)]:
        raise GateError(pick_findings_to_show(unreadable))
    if not has_metadata:
        message = f"{path} holds no metadata: no record names an entity and an aspect of it"
        raise GateError([Code.USAGE.finding(message), *pick_findings_to_show(findings)])
    return analysis


def _means_unreadable(code: Code, severity: Severity) -> bool:
    """Return whether such a finding is about a record that cannot be read, which would show as removed."""
    return severity == "error" and not code.waivable and code is not Code.NO_RECORDS


def _names_entity_and_aspect(proposal: Proposal, schema: Schema) -> bool:
    """Return whether a proposal is about a valid entity, and about an aspect that its type has."""
    entity = schema.entity(proposal.entity_type)
    # A key aspect may stand in for the URN. `as_entity` returns what is wrong with a URN.
    has_valid_urn = not proposal.urn or not schema.urns.as_entity(proposal.urn)
    return entity is not None and proposal.aspect in entity.aspects and has_valid_urn


def _combine_by_aspect(
    proposals: Sequence[Proposal], schema: Schema, volatile: Volatile
) -> dict[AspectKey, Any]:
    """Return one value to compare for each aspect of each entity that the proposals write."""
    timeseries = {name for name, aspect in schema.aspects.items() if aspect.timeseries}
    # Most kinds of aspect are only ever sent whole. The last value then stands as it is.
    to_combine = timeseries | {name for name in schema.aspects if name in volatile}
    to_combine.update(
        proposal.aspect
        for proposal in proposals
        if proposal.change_type != "UPSERT" or not isinstance(proposal.value, dict)
    )
    aspects = {}
    writes = defaultdict(list)
    for proposal in proposals:
        if proposal.aspect in to_combine or proposal.aspect not in schema.aspects:
            writes[proposal.urn, proposal.aspect].append(proposal)
        else:
            aspects[proposal.urn, proposal.aspect] = proposal.value
    for (urn, aspect_name), own_writes in writes.items():
        combine = _combine_points if aspect_name in timeseries else _combine_writes
        aspects[urn, aspect_name] = combine(own_writes, volatile)
    return aspects


def _combine_points(proposals: Sequence[Proposal], volatile: Volatile) -> dict[str, Any]:
    """Return `{"points": [...]}` with each value proposed for a timeseries aspect, volatile fields masked."""
    return {"points": [volatile.masked(proposal.aspect, proposal.value) for proposal in proposals]}


def _combine_writes(proposals: Sequence[Proposal], volatile: Volatile) -> dict[str, Any]:
    """Merge the proposals for one aspect of one entity into a single value that a diff can compare.

    It is the value of the last proposal that is not a PATCH. The operations of later patches are not applied,
    but listed under the key `patch`.
    """
    value: dict[str, Any] = {}
    operations: list[Any] = []
    for proposal in proposals:
        payload = volatile.masked_write(proposal.aspect, proposal.change_type, proposal.value)
        fields = payload if isinstance(payload, dict) else {}
        if proposal.change_type == "PATCH":
            value |= fields
            patch = fields.get("patch", payload)  # in an envelope, or a bare list
            if isinstance(patch, list):
                operations += patch
        else:
            value = dict(fields)
            if proposal.change_type != "UPSERT":
                value["changeType"] = proposal.change_type
            operations = []
    if operations:
        value["patch"] = operations
    return value
