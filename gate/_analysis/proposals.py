"""Turns a file's records into the proposals that the official CLI will send."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from gate._analysis.patch import Draft, Patch, Refused, Unsound, read_patch
from gate._analysis.rewrites import Rewrite
from gate._analysis.walk import LONE_SURROGATE, SHAPE_CODES, Route, Walk
from gate._codes import Code, Finding, GateError
from gate._files.syntax import MAX_DEPTH, STRICT_JSON, RepeatedKey, too_deep
from gate._schema import urns
from gate._schema.types import Aspect, Type
from gate._text import did_you_mean
from gate._values import differences, texts_at

_JSON, _JSON_PATCH = "application/json", "application/json-patch+json"
_JUDGED_LATER = {
    ("$.proposedSnapshot", Code.MISSING_FIELD),
    ("$.entityUrn", Code.URN_INVALID),
    ("$.entityUrn", Code.VALUE_LOST),
}
_RECORDS_A_REQUEST = 100
_PRECONDITIONS = {"if-version-match", "if-modified-since", "if-unmodified-since"}


@dataclass(slots=True, eq=False)
class Proposal:
    record: int
    urn: str  # empty if only `entityKeyAspect` names the entity
    entity_type: str
    aspect: str
    change_type: str = "UPSERT"
    value: Any = None  # what the CLI will send
    given: Any = None  # what the file says
    stored: Any = None  # what the server makes of it, or what a patch adds; None if nobody can say
    patch: Patch | None = None
    verbatim: bool = False  # the CLI forwards it without rebuilding it
    if_absent: bool = False  # a header says that an existing aspect is to be left alone

    @property
    def request(self) -> int:
        """Which of the CLI's requests takes it, unless the CLI holds records back to keep their order."""
        return self.record // _RECORDS_A_REQUEST

    def locate(self, finding: Finding) -> Finding:
        return replace(finding, record=self.record, urn=self.urn or None, aspect=self.aspect or None)


class Reader:
    """Reads records one by one. What it finds gathers in its attributes."""

    def __init__(self, rules: urns.UrnRules, exact: bool) -> None:
        self._rules, self._schema, self._exact = rules, rules.schema, exact
        self._walks = {route: Walk(rules, route) for route in Route}
        self._envelopes = Walk(rules, Route.SNAPSHOT)  # apart, since its rewrites touch no metadata
        self._suggest_aspect = cache(lambda name: did_you_mean(name, self._schema.aspects))
        self.proposals: list[Proposal] = []
        self.findings: list[Finding] = []
        self.written = 0

    @property
    def rewrites(self) -> Counter[Rewrite]:
        return sum((walk.rewrites for walk in self._walks.values()), Counter())

    def read(self, number: int, record: Any) -> None:
        try:
            if not isinstance(record, dict):
                raise Code.RECORD_INVALID.error("a record must be a JSON object")
            if "proposedSnapshot" in record:
                self._snapshot(number, record)
            elif "aspect" in record:
                self._proposal(number, record)
            elif "bucket" in record:
                raise Code.VALUE_LOST.error("the CLI drops a usage bucket; write `datasetUsageStatistics`")
            else:
                hint = "; take it out of its `proposal` wrapper" if "proposal" in record else ""
                raise Code.RECORD_INVALID.error(
                    f"the record has neither `aspect` nor `proposedSnapshot`{hint}"
                )
        except GateError as error:
            self.findings += (_in_record(finding, number, record) for finding in error.findings)
        else:
            self.written += 1

    def _envelope(self, declared: Type, envelope: dict[str, Any], number: int) -> dict[str, Any]:
        """The record's own fields, with union tags and nulls gone."""
        read: dict[str, Any] = self._envelopes.read(declared, envelope)
        if self._envelopes.findings:
            found = [f for f in _taken(self._envelopes) if (f.path, f.code) not in _JUDGED_LATER]
            if any(finding.code in SHAPE_CODES for finding in found):
                raise GateError(found)
            self.findings += (_in_record(finding, number, envelope) for finding in found)
        return read

    def _snapshot(self, number: int, record: dict[str, Any]) -> None:
        self._envelope(self._schema.event, record | {"proposedSnapshot": None}, number)
        walk, union = self._walks[Route.SNAPSHOT], self._schema.event.fields["proposedSnapshot"].type
        declared, snapshot = walk.member(union, record["proposedSnapshot"], ("proposedSnapshot",))
        if declared is None:
            raise GateError(_taken(walk))
        snapshot = snapshot if isinstance(snapshot, dict) else {}
        urn, entries = snapshot.get("urn"), snapshot.get("aspects")
        if not isinstance(urn, str) or not isinstance(entries, list) or not entries:
            raise Code.RECORD_INVALID.error("a snapshot needs a `urn` and a list of at least one `aspects`")
        _require_sendable(urn)
        whole = Proposal(number, urn, urns.entity_type(urn), "")
        self._note(whole, self._entity_faults(whole))
        for name in (name for name in snapshot if name not in declared.fields and snapshot[name] is not None):
            self._note(whole, [Code.UNKNOWN_FIELD.finding(f"a snapshot has no field `{name}`")])
        for index, entry in enumerate(entries):
            member, payload = walk.member(declared.fields["aspects"].type.item, entry, ("aspects", index))
            self._note(whole, [self._reworded(finding, entry) for finding in _taken(walk)])
            if member:
                proposal = replace(whole, aspect=self._schema.aspect_of_type[member.name].name)
                self.proposals.append(proposal)
                self._note(proposal, self._aspect_faults(proposal))
                self._whole_value(proposal, member, payload, walk)

    def _reworded(self, finding: Finding, entry: Any) -> Finding:
        """The SDK silently takes an aspect that a snapshot cannot hold for an empty one that it can."""
        tag = next(iter(entry)) if isinstance(entry, dict) and len(entry) == 1 else ""
        if aspect := self._schema.aspect_of_type.get(tag.replace(".pegasus2avro.", ".")):
            if ".pegasus2avro." in tag:
                message = f"this snapshot cannot hold `{aspect.name}`; write it as a proposal of its own"
                return replace(finding, code=Code.ASPECT_NOT_OF_ENTITY, message=message)
        elif tag.startswith("com.linkedin."):
            return replace(finding, code=Code.UNKNOWN_ASPECT)
        return finding

    def _proposal(self, number: int, record: dict[str, Any]) -> None:
        inline = record["aspect"].get("json") if isinstance(record["aspect"], dict) else None
        if inline in ({}, []) and "value" not in record["aspect"]:
            raise Code.RECORD_INVALID.error(
                "the CLI refuses an empty `aspect.json`; write it as `aspect.value`"
            )
        envelope = self._envelope(
            self._schema.proposal, record | {"aspect": None} if inline else record, number
        )
        urn, name = envelope.get("entityUrn", ""), envelope.get("aspectName", "")
        generic = {"contentType": _JSON} if inline else envelope.get("aspect")
        if not name or not (urn or "entityKeyAspect" in envelope):
            raise Code.RECORD_INVALID.error("a proposal needs an `entityUrn` and an `aspectName`")
        if urn:
            _require_sendable(urn)
        aspect = self._schema.aspects.get(name)
        proposal = Proposal(number, urn, envelope["entityType"], name, envelope["changeType"])
        proposal.verbatim = (
            proposal.change_type != "UPSERT"
            or "entityKeyAspect" in envelope
            or (generic is not None and (aspect is None or generic["contentType"] != _JSON))
        )
        self._match_entity_type(proposal)
        proposal.value = inline or (generic and self._decoded(proposal, generic["value"]))
        self.proposals.append(proposal)
        self._note(proposal, self._entity_faults(proposal))
        self._note(proposal, self._aspect_faults(proposal))
        if refusal := _refusal(proposal, aspect, generic):
            self._note(proposal, [Code.WRITE_REFUSED.finding(refusal)])
        self._payload(proposal, aspect if generic else None)
        if doubt := _doubt(proposal, envelope):
            self._note(proposal, [Code.UNVERIFIABLE.finding(doubt)])
            proposal.stored = None

    def _match_entity_type(self, proposal: Proposal) -> None:
        stated, actual = proposal.entity_type, urns.entity_type(proposal.urn)
        if stated == actual or not proposal.urn:
            return
        if stated.lower() != actual.lower():
            unknown = [fault for name in (stated, actual) for fault in self._type_faults(name)]
            message = f"`entityType` is `{stated}`, but the URN is of a `{actual}`"
            raise GateError([*unknown, Code.RECORD_INVALID.finding(message)])
        if not proposal.verbatim:
            proposal.entity_type = actual
            self._walks[Route.PROPOSAL].rewrites[Rewrite.ENTITY_TYPE_CASE] += 1
            if self._exact:
                message = f"the CLI would send `{actual}` as `entityType`"
                self._note(proposal, [Code.SDK_REWRITE.finding(message)])

    def _decoded(self, proposal: Proposal, text: str) -> Any:
        if text.count("[") + text.count("{") > MAX_DEPTH and too_deep(text.encode()):
            raise Code.FILE_TOO_LARGE.error(f"`aspect.value` nests deeper than {MAX_DEPTH} levels")
        if proposal.verbatim and not text.isascii():
            message = (
                "the server reads a forwarded `aspect.value` a byte a character; escape what is not ASCII"
            )
            self._note(proposal, [Code.VALUE_LOST.warning(message)])
        try:
            return STRICT_JSON.decode(text)
        except RepeatedKey as error:
            raise Code.DUPLICATE_KEY.error(f"in `aspect.value`, {error}") from None
        except ValueError as error:
            reason = str(error) if isinstance(error, json.JSONDecodeError) else "a number is too long"
            raise Code.RECORD_INVALID.error(f"`aspect.value` is not JSON: {reason}") from None

    def _type_faults(self, kind: str) -> Iterator[Finding]:
        if kind not in self._schema.entities:
            yield Code.UNKNOWN_ENTITY_TYPE.finding(
                f"`{kind}` is no entity type{self._rules.suggest_type(kind)}"
            )

    def _entity_faults(self, proposal: Proposal) -> Iterator[Finding]:
        kind = urns.entity_type(proposal.urn) or proposal.entity_type
        if kind not in self._schema.entities:
            yield from self._type_faults(kind)
        elif reason := proposal.urn and self._rules.as_entity(proposal.urn):
            yield Code.URN_INVALID.finding(f"the server would silently drop this entity's URN: {reason}")

    def _aspect_faults(self, proposal: Proposal) -> Iterator[Finding]:
        name, kind = proposal.aspect, urns.entity_type(proposal.urn) or proposal.entity_type
        if name not in self._schema.aspects:
            yield Code.UNKNOWN_ASPECT.finding(f"`{name}` is no aspect{self._suggest_aspect(name)}")
        elif (entity := self._schema.entities.get(kind)) and name not in entity.aspects:
            yield Code.ASPECT_NOT_OF_ENTITY.finding(f"a {kind} has no aspect `{name}`")

    def _payload(self, proposal: Proposal, aspect: Aspect | None) -> None:
        if aspect is None:  # should that be allowed, the server can still show what it keeps
            proposal.stored = proposal.value if isinstance(proposal.value, dict) else None
        elif proposal.change_type == "PATCH":
            self._patch(proposal, aspect.type)
        else:
            walk = self._walks[Route.VERBATIM if proposal.verbatim else Route.PROPOSAL]
            self._whole_value(proposal, aspect.type, proposal.value, walk)

    def _whole_value(self, proposal: Proposal, declared: Type, payload: Any, walk: Walk) -> None:
        result = walk.read(declared, payload)
        proposal.given, proposal.value = payload, payload if proposal.verbatim else result
        proposal.stored = result if self._well_formed(proposal, _taken(walk)) else None
        if self._exact and proposal.value is not payload:
            message, changes = "the CLI would change this value", differences(payload, proposal.value)
            self._note(proposal, (Code.SDK_REWRITE.finding(message, **vars(change)) for change in changes))

    def _patch(self, proposal: Proposal, declared: Type) -> None:
        walk = self._walks[Route.VERBATIM]
        try:
            patch = read_patch(proposal.aspect, proposal.value)
            added = walk.read(declared, Draft(declared, patch.form, {}).apply(patch).value_at())
        except (Refused, Unsound) as error:
            self._note(proposal, [patch_finding(error)])
            return
        # What it leaves out may be stored already; the ledger will know.
        if self._well_formed(proposal, [f for f in _taken(walk) if f.code is not Code.MISSING_FIELD]):
            proposal.patch, proposal.given, proposal.stored = patch, added, added

    def _well_formed(self, proposal: Proposal, findings: list[Finding]) -> bool:
        self._note(proposal, findings)
        return not any(finding.code in SHAPE_CODES for finding in findings)

    def _note(self, proposal: Proposal, findings: Iterable[Finding]) -> None:
        self.findings += map(proposal.locate, findings)


def patch_finding(error: Refused | Unsound) -> Finding:
    if isinstance(error, Refused):
        return Code.WRITE_REFUSED.finding(f"the server cannot apply this patch: {error}")
    return Code.UNVERIFIABLE.finding(f"this patch cannot be verified: {error}")


def _require_sendable(urn: str) -> None:
    if not urn.startswith(urns.PREFIX):
        raise Code.URN_INVALID.error(f"the entity's URN does not start with `{urns.PREFIX}`", urn=urn)
    if not urn.isascii() and LONE_SURROGATE.search(urn):
        raise Code.RECORD_INVALID.error("the entity's URN holds half a surrogate pair", urn=urn)


def _refusal(proposal: Proposal, aspect: Aspect | None, generic: dict[str, str] | None) -> str | None:
    change = proposal.change_type
    if generic is None:
        return "the server refuses a request in which a proposal has no payload, even a DELETE"
    if change in ("DELETE", "RESTATE"):
        return f"a {change} with a payload makes the server lose the whole batch"
    if aspect and aspect.timeseries and change != "UPSERT":
        return f"the server takes a timeseries aspect only as an UPSERT, and refuses this {change}"
    if generic["contentType"] not in ((_JSON, _JSON_PATCH) if change == "PATCH" else (_JSON,)):
        return f"the server cannot read a payload of the type `{generic['contentType']}` in this {change}"
    return None


def _doubt(proposal: Proposal, envelope: dict[str, Any]) -> str | None:
    headers = {name.lower(): value for name, value in envelope.get("headers", {}).items()}
    proposal.if_absent = headers.get("if-none-match") == "*"
    if proposal.change_type in ("DELETE", "RESTATE"):
        return f"what a {proposal.change_type} leaves behind cannot be verified"
    if not proposal.urn:
        return "only `entityKeyAspect` names the entity, so there is no URN to read back; give `entityUrn`"
    if conditions := sorted(headers.keys() & _PRECONDITIONS):
        return f"the header `{conditions[0]}` makes the write depend on the server's own versions and clock"
    return None


def _taken(walk: Walk) -> list[Finding]:
    findings, walk.findings = walk.findings, []
    return findings


def _in_record(finding: Finding, number: int, record: Any) -> Finding:
    urn, aspect = ("".join(texts_at(record, name)) or None for name in ("entityUrn", "aspectName"))
    return replace(finding, record=number, urn=finding.urn or urn, aspect=aspect)
