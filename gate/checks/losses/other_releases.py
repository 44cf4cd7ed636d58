"""Adapts the analysis of a file to a release of DataHub whose rules the model does not know: any but v1.7.0.

Only the file's own faults are findings there, such as those against that release's schema. The read-back must
find every write as it was stated, so the real server decides what else is lost.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gate.checks.losses.as_stated import forecast_as_stated, is_whole_value, store_as_stated
from gate.checks.losses.edges import forecast_edges
from gate.checks.losses.expected import Expected, ExpectedAspect
from gate.checks.losses.forecast import forecast_aspect, forecast_series, is_skipped_create
from gate.checks.losses.ingestion import Ingestion, WrittenAspect, applied_writes, is_create_of_existing
from gate.checks.losses.sources import at_proposal
from gate.findings import Code, Finding
from gate.model.client.confirmation import Sent, compare_with_sdk
from gate.model.client.document import Document
from gate.model.client.sending import Sending
from gate.model.schema.conform import conform
from gate.model.schema.proposal import JSON, JSON_PATCH, Proposal, parse_payload
from gate.model.server.faults import Fault, Reach, RuleViolation
from gate.values import ABSENT

_FAULTS_OF_NAMES = {
    Code.UNKNOWN_ENTITY_TYPE,
    Code.UNKNOWN_ASPECT,
    Code.ASPECT_NOT_OF_ENTITY,
    Code.RECORD_INVALID,
}
_FAULTS_OF_VALUES = {Code.UNKNOWN_FIELD, Code.WRONG_TYPE, Code.MISSING_FIELD}
_CHANGES_BY_CLI = {Code.VALUE_LOST, Code.SDK_REWRITE}


def holds_on_any_release(fault: Fault) -> bool:
    """Return whether a fault is one of the write against the schema, and rests on no rule of the server."""
    if fault.code is Code.URN_INVALID:  # The URN does not parse, or is not of the write's entity type.
        return fault.reach is Reach.REQUEST and fault.path is None
    # The value that a patch gives depends on the server's template for it.
    is_of_stated_value = fault.code in _FAULTS_OF_VALUES and fault.culprit.change_type != "PATCH"
    return fault.code in _FAULTS_OF_NAMES or is_of_stated_value


def defer_to_sdk(sending: Sending, document: Document, sent: Sequence[Sent] | None) -> None:
    """Correct the prediction of what the CLI sends for a file by `sent`, the answer of the release's own SDK.

    A predicted loss stands only for a record that the SDK treats just as predicted. A record that only the
    SDK takes is expected as the SDK sends it. Without its answer, no change by the CLI is a finding.
    """
    if sent is None:
        sending.findings = [found for found in sending.findings if found.code not in _CHANGES_BY_CLI]
        return
    differing = {found.record for found in compare_with_sdk(list(sent), document, sending.proposals)}
    refuted = {number for number in differing if number is not None and not isinstance(sent[number], str)}
    findings = []
    for finding in sending.findings:
        if finding.record in refuted and finding.code in (*_CHANGES_BY_CLI, Code.RECORD_INVALID):
            message = (
                "this release's SDK treats the record otherwise than v1.7.0's, so it is not verified whole"
            )
            finding = replace(finding, code=Code.UNVERIFIABLE, severity="warning", message=message)
        findings.append(finding)
    sending.findings = findings
    for number in refuted.difference(proposal.record for proposal in sending.proposals):
        sending.proposals += _read_sdk_proposals(number, sent[number])
        sending.written += 1
    sending.proposals.sort(key=lambda proposal: proposal.record)
    request = 0
    for proposal in sending.proposals:  # Each new one joins the request of the one before it.
        request = proposal.request = max(request, proposal.request)


def overrule_model(ingestion: Ingestion) -> Ingestion:
    """Return the ingestion with the whole values stored that only a rule of v1.7.0 refuses.

    The model's store is changed in place, so that later files and the checks of an upgrade see those values.
    """
    overruled: dict[Proposal, None] = {}
    schema_faults: list[Fault] = []
    for write, fault in reversed(ingestion.dropped.items()):
        aspect = ingestion.schema.aspects.get(write.aspect)
        if (
            holds_on_any_release(fault)
            or is_create_of_existing(fault)
            or not (aspect and is_whole_value(write))
        ):
            continue
        # The rule stopped the write before the model had checked it against the schema.
        _, errors, losses = conform(aspect, write.value)
        for findings, reach in ((errors, Reach.BATCH), (losses, Reach.PART)):
            schema_faults += [RuleViolation.from_finding(found).to_fault(write, reach) for found in findings]
        if not errors:
            overruled[write] = None
    for write in sorted(overruled, key=lambda write: write.record):
        row = ingestion.server.store.row(write.urn, write.aspect)
        is_from_this_file = row is not None and row is not ingestion.before.row(write.urn, write.aspect)
        if not (row and is_from_this_file and row.from_producer and row.proposal.record > write.record):
            store_as_stated(ingestion.server, write)
    faults = [fault for fault in ingestion.faults if fault.culprit not in overruled]
    return Ingestion(ingestion.proposals, faults + schema_faults, ingestion.server, ingestion.before)


def forecast_stated_state(ingestion: Ingestion, exact: bool) -> Expected:
    """Return what reading another release back must find: all that the writes state, whatever else it adds.

    Nothing is expected to show that a replay was processed, since that rests on v1.7.0's system metadata.
    """
    expected = Expected()
    written_aspects = {}
    for written in ingestion.group_by_aspect(ingestion.proposals):
        if written.is_series:
            if series := forecast_series(written, ingestion, exact):
                expected.series[written.key] = replace(series, own=())
            continue
        written = written_aspects[written.key] = _narrow_to_effective(written, ingestion)
        if aspect := _forecast(written, ingestion, exact):
            expected.aspects[written.key] = aspect
    for key, edges in forecast_edges(ingestion, written_aspects, expected.aspects).items():
        is_closed = exact or edges.required
        expected.edges[key] = edges if is_closed else replace(edges, open_ended=True, repeats=True)
    return expected


def find_unexpected_writes(ingestion: Ingestion, expected: Expected) -> Iterator[Finding]:
    """Yield a warning for each write of which the read-back expects nothing, so that it is counted aloud."""
    message = "on this release the gate cannot tell what this write must leave, so it is not verified"
    faulty = {fault.culprit for fault in ingestion.faults if holds_on_any_release(fault)}
    for write in ingestion.proposals:
        key = write.urn, write.aspect
        if key not in expected.aspects and key not in expected.series and write not in faulty:
            yield at_proposal(
                Code.UNVERIFIABLE.warning(
                    message, cure="Gate this write on v1.7.0 too, or accept the gap by allowing the code."
                ),
                write,
            )


def _narrow_to_effective(written: WrittenAspect, ingestion: Ingestion) -> WrittenAspect:
    """Return an aspect with its last whole value and all later writes accepted, whatever the model says.

    A creation that gives way to what is stored has no effect, so the writes that stored that stand for it.
    """
    writes = [write for write in written.writes if not _gives_way(write, written, ingestion)]
    before = written.row_before if written.row_before and written.row_before.from_producer else None
    if not writes:
        writes = list(applied_writes(before)) if before else written.writes
    start = max((index for index, write in enumerate(writes) if is_whole_value(write)), default=0)
    return replace(written, accepted=writes[start:], row_before=before)


def _gives_way(write: Proposal, written: WrittenAspect, ingestion: Ingestion) -> bool:
    """Return whether a write is a creation that is meant to be skipped, or repeats what is stored."""
    fault = ingestion.dropped.get(write)
    is_harmless = fault is not None and (fault.silent or fault.already_stored)
    return is_harmless and is_skipped_create(write, written, ingestion)


def _forecast(written: WrittenAspect, ingestion: Ingestion, exact: bool) -> ExpectedAspect | None:
    """Return the value that one versioned aspect must have, or None if the writes do not say."""
    if all(_gives_way(write, written, ingestion) for write in written.accepted):
        return None  # What it gave way to is the server's own, or another aspect of the entity.
    if exact and not written.is_patched:  # The profile itself forbids any rewrite.
        expected = forecast_aspect(written, ingestion, exact)
        return expected and replace(expected, replay_sign=None)
    return forecast_as_stated(written, ingestion.schema)


def _read_sdk_proposals(record: int, sent: Sent) -> Iterator[Proposal]:
    """Yield the proposals that the SDK sends for one record."""
    assert not isinstance(sent, str)
    for urn, entity_type, aspect, change_type, text in sent:
        value = ABSENT if text is None else parse_payload(text)
        content_type = JSON_PATCH if change_type == "PATCH" else JSON
        yield Proposal(urn or "", entity_type, aspect or "", change_type, value, content_type, record=record)
