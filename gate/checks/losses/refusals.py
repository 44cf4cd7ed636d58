"""Turns the model's faults into findings, one for each cause."""

from collections.abc import Container, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

from gate.checks.losses.doubts import advice_on
from gate.checks.losses.ingestion import Ingestion, is_late_creation, writes_of
from gate.checks.losses.sources import Sources
from gate.findings import Code, Finding, LimitedFindings
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server.faults import Fault, Reach
from gate.model.server.patch.operations import PatchError, PathTooLong
from gate.model.server.patch.payload import WHY_NOT_GENERIC, asks_to_be_generic, read_patch
from gate.model.server.preconditions import CREATE_CHANGE_TYPES, has_precondition, has_precondition_header
from gate.model.server.store import Row
from gate.text import plural

_MESSAGES_JOINED = 4
_OF_THE_ENTITY = (Code.URN_INVALID, Code.UNKNOWN_ENTITY_TYPE)


def worth_telling(ingestion: Ingestion, settled: Container[Proposal]) -> Iterator[Fault]:
    """`settled` are writes with an error that timing cannot change, and that says it all."""
    for fault in ingestion.faults:
        culprit = fault.culprit
        earlier = ingestion.before.row(culprit.urn, culprit.aspect)
        if not fault.certain and (culprit in settled or culprit in ingestion.dropped):
            continue
        if fault.already_stored:
            if earlier and not fault.silent and not _is_replay_of(earlier, culprit):
                yield replace(
                    fault, message=f"{fault.message} (its value is stored already)", warning_only=True
                )
        elif not (_gives_way_as_meant(fault) and earlier and earlier.from_producer):
            yield fault
    yield from _ignored_preconditions(ingestion)


def _gives_way_as_meant(fault: Fault) -> bool:
    """Whether it is a creation with `If-None-Match` that leaves all else as it is."""
    return fault.silent and is_late_creation(fault) and not (fault.stored_by_patch or fault.bystanders)


def _is_replay_of(stored: Row, write: Proposal) -> bool:
    alike = (write.change_type, write.headers)
    return any((earlier.change_type, earlier.headers) == alike for earlier in writes_of(stored))


def _ignored_preconditions(ingestion: Ingestion) -> Iterator[Fault]:
    message = "the server ignores the precondition of a generic patch, and applies it whatever is stored"
    for write in ingestion.proposals:
        if write.headers and has_precondition_header(write) and not has_precondition(write):
            yield Fault(Code.VALUE_LOST, message, write, Reach.PART, warning_only=True)


def new_on_replay(first: Ingestion, replay: Ingestion) -> Iterator[Fault]:
    faulted = {fault.culprit for fault in first.faults}
    failed = {fault.culprit for fault in first.faults if not (fault.already_stored or fault.silent)}
    for fault in replay.faults:
        message = f"when the file is ingested again, {fault.message}"
        if is_late_creation(fault):
            takes_others_along = any(
                write.change_type not in CREATE_CHANGE_TYPES for write in fault.lost_with
            )
            if takes_others_along and fault.culprit not in faulted:
                yield replace(fault, message=message, certain=False)  # if they share its batch
        elif not fault.already_stored and fault.culprit not in failed:
            yield replace(fault, message=message)


def report(faults: Iterable[Fault], schema: Schema, sources: Sources, tally: LimitedFindings) -> None:
    causes: dict[Hashable, list[Fault]] = {}
    for fault in faults:
        causes.setdefault(_cause(fault), []).append(fault)
    diagnosis = cache(partial(_diagnosis, schema))  # one patch can have thousands of faults
    for fault, *repeats in causes.values():
        if fault.culprit.change_type == "PATCH":
            messages = dict.fromkeys(each.message for each in (fault, *repeats))
            fault = replace(fault, message="; ".join(list(messages)[:_MESSAGES_JOINED]))
            fault = _of_patch(fault, diagnosis(fault.culprit))
        if tally.is_full(fault.code, fault.severity):
            tally.omit(fault.code, fault.severity)
        else:
            tally.add(_finding(fault, repeats, sources))


def _cause(fault: Fault) -> Hashable:
    culprit = fault.culprit
    if fault.path is None and fault.code in _OF_THE_ENTITY:
        return culprit.urn, fault.message
    if culprit.change_type == "PATCH" and fault.reach in (Reach.REQUEST, Reach.BATCH):
        return culprit  # one wrong path or value can leave a whole element unfit
    return culprit, fault.code, fault.path, fault.message if fault.path is None else fault.observed


def _diagnosis(schema: Schema, write: Proposal) -> PatchError | str | None:
    """Why a patch cannot be read, or else a hint on its paths."""
    try:
        patch = read_patch(write.aspect, write.value)
    except PatchError as error:
        return error
    if asks_to_be_generic(write.value) and not patch.generic:
        return WHY_NOT_GENERIC
    aspect = schema.aspects.get(write.aspect)
    return advice_on(aspect, patch) if aspect else None


def _of_patch(fault: Fault, diagnosis: PatchError | str | None) -> Fault:
    if isinstance(diagnosis, PathTooLong):
        return replace(fault, code=Code.FILE_TOO_LARGE, message=diagnosis.message, reach=Reach.PART)
    if fault.code is Code.MISSING_FIELD:  # the patch need not have named that field at all
        fault = replace(fault, code=Code.WRITE_REFUSED, message=f"after this patch, {fault.message}")
    if isinstance(diagnosis, str):
        return replace(fault, message=f"{fault.message}; {diagnosis}")
    return fault


def _finding(fault: Fault, repeats: list[Fault], sources: Sources) -> Finding:
    record = fault.culprit.record
    if others := {each.culprit.record for each in repeats} - {record}:
        fault = replace(fault, message=f"{fault.message} (as in {plural(len(others), 'later record')})")
    if start := sources.start_of(record):  # so that bystanders have the numbers of their own file
        company = [
            replace(each, record=each.record - start) for each in fault.lost_with if each.record >= start
        ]
        fault = replace(fault, culprit=replace(fault.culprit, record=record - start), lost_with=company)
    return replace(fault.finding(), record=record)
