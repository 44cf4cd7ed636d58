"""Selects which of the model's faults to report, and turns them into findings, one for each cause."""

from collections.abc import Container, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

from gate.checks.losses.ingestion import Ingestion, applied_writes, is_create_of_existing
from gate.checks.losses.patch_paths import suggest_path_fix
from gate.checks.losses.sources import SourceFiles
from gate.finding_policy import LimitedFindings
from gate.findings import Code, Finding, Place
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server.faults import Fault, Reach
from gate.model.server.patch.operations import PatchError, PathTooLong
from gate.model.server.patch.payload import WHY_NOT_GENERIC, asks_to_be_generic, read_patch
from gate.model.server.preconditions import CREATE_CHANGE_TYPES, has_precondition, has_precondition_header
from gate.model.server.store import Row
from gate.text import plural

_MAX_JOINED_MESSAGES = 4
_CURE_PATCH = "Change the patch as the message says, or send the whole value as an UPSERT."
_CODES_ABOUT_ENTITY = (Code.URN_INVALID, Code.UNKNOWN_ENTITY_TYPE)


def select_faults_to_report(ingestion: Ingestion, with_error: Container[Proposal]) -> Iterator[Fault]:
    """Yield the faults that deserve a finding, and a warning for each precondition that the server ignores.

    The writes in `with_error` have a certain error already, so their faults that depend on timing add
    nothing. A write that the server skips just as its producer meant is no fault either.
    """
    for fault in ingestion.faults:
        culprit = fault.culprit
        if not fault.certain and (culprit in with_error or culprit in ingestion.dropped):
            continue
        stored = ingestion.before.row(culprit.urn, culprit.aspect)
        if fault.already_stored:
            if stored and not fault.silent and not _repeats_earlier_write(culprit, stored):
                message = f"{fault.message} (its value is stored already)"
                yield replace(fault, message=message, warning_only=True)
        elif not (stored and stored.from_producer and _is_intended_skip(fault)):
            yield fault
    yield from _find_ignored_preconditions(ingestion)


def _is_intended_skip(fault: Fault) -> bool:
    """Return whether the fault only says that `If-None-Match` skipped a CREATE of what exists.

    It must have no effect on other writes.
    """
    return fault.silent and is_create_of_existing(fault) and not (fault.stored_by_patch or fault.bystanders)


def _repeats_earlier_write(write: Proposal, stored: Row) -> bool:
    """Return whether a write with the same change type and headers has taken effect on the stored aspect."""
    return any(
        earlier.change_type == write.change_type and earlier.headers == write.headers
        for earlier in applied_writes(stored)
    )


def _find_ignored_preconditions(ingestion: Ingestion) -> Iterator[Fault]:
    """Yield a warning for each generic patch with a precondition header, which the server ignores."""
    message = "the server ignores the precondition of a generic patch, and applies it whatever is stored"
    for write in ingestion.proposals:
        if write.headers and has_precondition_header(write) and not has_precondition(write):
            yield Fault(
                Code.VALUE_LOST,
                message,
                write,
                Reach.PART,
                warning_only=True,
                cure="Drop the header, or send the whole value as an UPSERT.",
            )


def find_replay_faults(first: Ingestion, replay: Ingestion) -> Iterator[Fault]:
    """Yield the faults of a file's second ingestion, for writes that succeeded in the first.

    Every CREATE fails the second time. That counts only if it can make the server lose other writes too.
    """
    with_any_fault = {fault.culprit for fault in first.faults}
    failed = {fault.culprit for fault in first.faults if not (fault.already_stored or fault.silent)}
    for fault in replay.faults:
        message = f"when the file is ingested again, {fault.message}"
        if is_create_of_existing(fault):
            loses_others = any(write.change_type not in CREATE_CHANGE_TYPES for write in fault.lost_with)
            if loses_others and fault.culprit not in with_any_fault:
                yield replace(fault, message=message, certain=False)  # only if they share its batch
        elif not fault.already_stored and fault.culprit not in failed:
            yield replace(fault, message=message)


def report_faults(
    faults: Iterable[Fault], schema: Schema, sources: SourceFiles, findings: LimitedFindings
) -> None:
    """Group the faults by their cause, and add one finding for each group to `findings`."""
    by_cause: dict[Hashable, list[Fault]] = {}
    for fault in faults:
        by_cause.setdefault(_cause_key(fault), []).append(fault)
    diagnose = cache(partial(_diagnose_patch, schema))  # one patch can have thousands of faults
    for group in by_cause.values():
        fault = group[0]
        if fault.culprit.change_type == "PATCH":
            distinct_messages = list(dict.fromkeys(member.message for member in group))
            fault = replace(fault, message="; ".join(distinct_messages[:_MAX_JOINED_MESSAGES]))
            fault = _reword_patch_fault(fault, diagnose(fault.culprit))
        if findings.is_full(fault.code, fault.severity):
            findings.omit(fault.code, fault.severity)
        else:
            findings.add(_build_finding(fault, group[1:], sources))


def _cause_key(fault: Fault) -> Hashable:
    """Return a key that is equal for faults which one correction would remove together."""
    culprit = fault.culprit
    if fault.path is None and fault.code in _CODES_ABOUT_ENTITY:
        return culprit.urn, fault.message
    if culprit.change_type == "PATCH" and fault.reach in (Reach.REQUEST, Reach.BATCH):
        return culprit  # one wrong path or value can make a whole element invalid
    return culprit, fault.code, fault.path, fault.message if fault.path is None else fault.observed


def _diagnose_patch(schema: Schema, write: Proposal) -> PatchError | str | None:
    """Return the error if a patch cannot be read, or else a hint on what is wrong with it, if any."""
    try:
        patch = read_patch(write.aspect, write.value)
    except PatchError as error:
        return error
    if asks_to_be_generic(write.value) and not patch.generic:
        return WHY_NOT_GENERIC
    aspect = schema.aspects.get(write.aspect)
    return suggest_path_fix(aspect, patch) if aspect else None


def _reword_patch_fault(fault: Fault, diagnosis: PatchError | str | None) -> Fault:
    """Return a patch's fault, reworded to name its cause.

    A `PathTooLong` diagnosis makes it `file-too-large`, and a diagnosis in words is appended as a hint.
    `missing-field` becomes `write-refused`.
    """
    if isinstance(diagnosis, PathTooLong):
        return replace(
            fault,
            code=Code.FILE_TOO_LARGE,
            message=diagnosis.message,
            reach=Reach.PART,
            cure="Shorten the path.",
        )
    if fault.code is Code.MISSING_FIELD:  # the patch need not have named that field at all
        fault = replace(
            fault,
            code=Code.WRITE_REFUSED,
            message=f"after this patch, {fault.message}",
            cure="Make the patch leave every required field in place, or store the whole aspect first.",
        )
    if isinstance(diagnosis, str):
        return replace(fault, message=f"{fault.message}; {diagnosis}", cure=_CURE_PATCH)
    return fault


def _build_finding(fault: Fault, repeats: list[Fault], sources: SourceFiles) -> Finding:
    """Build a fault's finding, which also counts the later records that repeat the fault."""
    record = fault.culprit.record
    batch = fault.lost_with
    further = dict.fromkeys(map(_get_place, repeats))
    further.pop(_get_place(fault), None)
    if others := {repeat.culprit.record for repeat in repeats} - {record}:
        fault = replace(fault, message=f"{fault.message} (as in {plural(len(others), 'later record')})")
    if start := sources.start_of_file(record):
        # The message lists the records that are lost with this one, by their numbers in their own file.
        lost_with = [
            replace(write, record=write.record - start) for write in fault.lost_with if write.record >= start
        ]
        fault = replace(fault, culprit=replace(fault.culprit, record=record - start), lost_with=lost_with)
    return replace(fault.finding(), record=record, further=(*fault.further, *further), lost_with=batch)


def _get_place(fault: Fault) -> Place:
    """Return where a fault is within its entity, with the values there."""
    return fault.culprit.aspect, fault.path, fault.expected, fault.observed
