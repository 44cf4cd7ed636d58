"""Reads metadata files into the values that `diff` compares."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gate.checks.diff.sides import VariantContents
from gate.checks.lint.descriptions import read_release
from gate.checks.losses.analysis import analyse
from gate.findings import Code, GateError
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.sdk.schema import load_schema
from gate.profile import Volatile
from gate.step import pick_findings_to_show


def with_values(side: VariantContents, path: Path, volatile: Volatile) -> VariantContents:
    """A folder's files are one ingestion, in the order of their names."""
    schema = load_schema()
    analysis = analyse(read_release(path, role="the release").documents, schema)
    errors = (each for each in analysis.findings if each.severity == "error" and not each.code.waivable)
    if unread := [each for each in errors if each.code is not Code.NO_RECORDS]:
        raise GateError(pick_findings_to_show(unread))  # a record that cannot be read would show as removed
    if not any(_is_metadata(proposal, schema) for proposal in analysis.proposals):
        nothing = Code.USAGE.finding(
            f"{path} holds no metadata: no record names an entity and an aspect of it"
        )
        raise GateError([nothing, *pick_findings_to_show(analysis.findings)])
    writes = defaultdict(list)
    for proposal in analysis.proposals:
        writes[proposal.urn, proposal.aspect].append(proposal)
    series = {name for name, aspect in schema.aspects.items() if aspect.timeseries}
    aspects = {key: (_points if key[1] in series else _value)(each, volatile) for key, each in writes.items()}
    edge_sets = analysis.expected.edges.values()
    edges = {(each.source, each.type, target) for each in edge_sets for target in each.targets}
    return replace(side, aspects=aspects, edges=edges, unverified=0)


def _is_metadata(proposal: Proposal, schema: Schema) -> bool:
    entity = schema.entity(proposal.entity_type)
    has_valid_urn = not proposal.urn or not schema.urns.as_entity(proposal.urn)  # a key may stand for the URN
    return entity is not None and proposal.aspect in entity.aspects and has_valid_urn


def _points(proposals: Sequence[Proposal], volatile: Volatile) -> dict[str, Any]:
    return {"points": [volatile.masked(each.aspect, each.value) for each in proposals]}


def _value(proposals: Sequence[Proposal], volatile: Volatile) -> dict[str, Any]:
    """The last whole value, with the operations of the patches after it under `patch`."""
    value: dict[str, Any] = {}
    operations: list[Any] = []
    for each in proposals:
        payload = volatile.masked_write(each.aspect, each.change_type, each.value)
        fields = payload if isinstance(payload, dict) else {}
        if each.change_type == "PATCH":
            value |= fields
            own = fields.get("patch", payload)
            operations += own if isinstance(own, list) else []
        else:
            value = fields | ({} if each.change_type == "UPSERT" else {"changeType": each.change_type})
            operations = []
    return value | {"patch": operations} if operations else value
