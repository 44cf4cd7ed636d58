"""Turns one record into the proposals that the official CLI makes of it."""

import json
import marshal
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from gate.findings import Code, Finding, GateError
from gate.model.client.rebuild import ENTITY_TYPE_CASE, QuickRebuild, Rebuild
from gate.model.client.syntax import MAX_DEPTH, STRICT_JSON, too_deep
from gate.model.schema import urns
from gate.model.schema.proposal import JSON, NO_SUCH_NUMBER, NotJson, Proposal, parse_payload
from gate.model.schema.scalars import is_utf8_encodable
from gate.model.schema.shortcut import Unusual
from gate.model.schema.types import AVRO, SERVER, Aspect, Schema, Type, server_name
from gate.text import RepeatedKey, compact
from gate.values import PathSteps, find_differences, json_path

_EXACT_SIZE_FROM = 30_000  # bytes


class Aborted(GateError):
    """The CLI crashes on this record, and sends none after it."""


class RecordReader:
    """A record that the CLI refuses raises a GateError. What it loses of another gathers in `losses`."""

    def __init__(self, schema: Schema, exact: bool) -> None:
        self._schema, self._exact = schema, exact
        self._payloads, self._snapshots = QuickRebuild(avro=False), QuickRebuild(avro=True)
        self.losses: list[Finding] = []
        self.rewrites = self._snapshots.rewrites = self._payloads.rewrites
        envelopes = QuickRebuild(avro=True)  # apart, since its rewrites touch no metadata
        self._metadata = envelopes.compile(schema.proposal.fields["systemMetadata"].type, {})
        self._generic = envelopes.compile(schema.proposal.fields["aspect"].type, {})
        self._change_types = {name: name for name in schema.proposal.fields["changeType"].type.symbols}
        self._prefixes = {name: f"{urns.PREFIX}{name}:" for name in schema.entities}
        self._urn = ""  # of the record before

    def proposal(self, number: int, record: dict[str, Any]) -> Proposal:
        """Only a JSON UPSERT of a known aspect is rebuilt. Any other proposal is forwarded as it is."""
        wrapper = record["aspect"]
        inline = wrapper.get("json") if type(wrapper) is dict else None
        proposal, generic = self._ordinary(record, inline) or self._unusual(record, inline)
        proposal.record = number
        if generic:
            proposal.content_type = generic["contentType"]
        aspect = self._schema.aspects.get(proposal.aspect)
        rebuilt = proposal.change_type == "UPSERT" and proposal.content_type == JSON and proposal.key is None
        if not inline and not generic:
            proposal.verbatim = not rebuilt
        elif rebuilt and aspect:
            if not proposal.urn.startswith(self._prefixes.get(proposal.entity_type, ())):
                self._match_entity_type(proposal)
            given = self._decoded(generic["value"]) if generic else inline
            self._rebuild(proposal, aspect, given, avro=False)
        else:
            self._forward(proposal, generic["value"] if generic else None, inline)
        return proposal

    def snapshot(self, number: int, record: dict[str, Any]) -> list[Proposal]:
        rest = {name: item for name, item in record.items() if name != "proposedSnapshot"}
        metadata = self._envelope(self._schema.event, rest, but="$.proposedSnapshot").get("systemMetadata")
        union = self._schema.event.fields["proposedSnapshot"].type
        declared, snapshot = self._member(union, record["proposedSnapshot"], ("proposedSnapshot",))
        snapshot = snapshot if isinstance(snapshot, dict) else {}
        urn, entries = snapshot.get("urn"), snapshot.get("aspects")
        if not isinstance(urn, str) or not isinstance(entries, list) or not entries:
            raise Code.RECORD_INVALID.error("a snapshot needs a `urn` and a list of at least one `aspects`")
        _require_sendable(urn)
        for name in (name for name in snapshot if name not in declared.fields and snapshot[name] is not None):
            self.losses.append(Code.UNKNOWN_FIELD.finding(f"a snapshot has no field `{name}`", urn=urn))
        whole = Proposal(urn, urns.entity_type(urn), "", system_metadata=metadata, record=number)
        return self._split(whole, declared.fields["aspects"].type.item, entries)

    def _split(self, whole: Proposal, union: Type, entries: list[Any]) -> list[Proposal]:
        """One refused aspect costs the whole snapshot. The others are still read, for their own faults."""
        proposals: list[Proposal] = []
        refusals: list[Finding] = []
        for index, entry in enumerate(entries):
            proposals.append(proposal := replace(whole))
            try:
                member, value = self._member(union, entry, ("aspects", index), whole.urn)
                aspect = self._schema.aspect_of_type[member.name]
                proposal.aspect = aspect.name
                self._rebuild(proposal, aspect, value, avro=True)
            except GateError as error:
                refusals += (_located(finding, proposal) for finding in error.findings)
        if refusals:
            raise GateError(refusals)
        return proposals

    def _ordinary(self, record: dict[str, Any], inline: Any) -> tuple[Proposal, Any] | None:
        """The fast path for `_unusual`. Equal names become one object, which saves memory and hashing."""
        urn, schema = record.get("entityUrn"), self._schema
        if urn != self._urn:
            if type(urn) is not str or not urn.startswith(urns.PREFIX) or not is_utf8_encodable(urn):
                return None
            self._urn = urn
        try:
            entity, aspect = schema.entities[record["entityType"]], schema.aspects[record["aspectName"]]
            proposal = Proposal(self._urn, entity.name, aspect.name, self._change_types[record["changeType"]])
            if len(record) == 6:
                proposal.system_metadata = self._metadata(record["systemMetadata"])
            if len(record) > 6 or not urn:
                return None
            if inline and len(record["aspect"]) == 1:
                return proposal, None
            return proposal, self._generic(record["aspect"])
        except (KeyError, TypeError, Unusual):
            return None

    def _unusual(self, record: dict[str, Any], inline: Any) -> tuple[Proposal, Any]:
        """The proposal less its payload, and the record's `aspect` if that holds the payload as text."""
        if inline:
            self._beside_json(record["aspect"])
        elif inline in ({}, []) and "value" not in record["aspect"]:
            message = "the CLI refuses an empty `aspect.json`; write it as `aspect.value`"
            raise Code.RECORD_INVALID.error(message)
        envelope = self._envelope(self._schema.proposal, record | {"aspect": None} if inline else record)
        return _addressed(envelope), envelope.get("aspect")

    def _envelope(self, declared: Type, record: dict[str, Any], but: str = "") -> dict[str, Any]:
        """The record's own fields, with union tags and nulls gone."""
        if record.get("auditHeader") is not None:
            message = "the CLI refuses any `auditHeader`, as it takes no text for its `messageId`; drop it"
            raise Code.RECORD_INVALID.error(message, path="$.auditHeader")
        walk = Rebuild(avro=True)
        envelope: dict[str, Any] = walk.read(declared, record)
        self.losses += walk.losses
        if faults := [fault for fault in walk.faults if fault.path != but]:
            raise GateError(faults)
        return envelope

    def _beside_json(self, wrapper: dict[str, Any]) -> None:
        """Once there is a `json`, the CLI looks at nothing else in `aspect`."""
        for name, item in wrapper.items():
            if name == "value" and item is not None and not _same_json(item, wrapper["json"]):
                message = "the CLI sends `aspect.json` and ignores `aspect.value`, which says something else"
                self.losses.append(Code.VALUE_LOST.finding(message, path="$.aspect.value"))
            elif name not in ("json", "value", "contentType") and item is not None:
                message = f"the CLI ignores `{name}` beside `aspect.json`"
                self.losses.append(Code.UNKNOWN_FIELD.finding(message, path=json_path(("aspect", name))))

    def _match_entity_type(self, proposal: Proposal) -> None:
        stated, actual = proposal.entity_type, urns.entity_type(proposal.urn)
        if stated == actual:
            return
        if stated.lower() != actual.lower():
            raise Code.RECORD_INVALID.error(f"`entityType` is `{stated}`, but the URN is of a `{actual}`")
        proposal.entity_type = actual
        self.rewrites.append(ENTITY_TYPE_CASE)
        if self._exact:
            self.losses.append(Code.SDK_REWRITE.finding(f"the CLI would send `{actual}` as `entityType`"))

    def _member(self, union: Type, value: Any, at: PathSteps, urn: str | None = None) -> tuple[Type, Any]:
        """Of the union of snapshots, or of one snapshot's aspects."""
        tag = next(iter(value)) if type(value) is dict and len(value) == 1 else ""
        if tag.startswith(AVRO) and server_name(tag) in union.members:
            return union.members[server_name(tag)], value[tag]
        walk = Rebuild(avro=True)
        member, inner = walk.choose_member(union, value, at)
        findings = walk.faults + walk.losses
        if at[0] == "aspects" and tag.startswith(SERVER):
            findings = [self._foreign_aspect(finding, tag, union) for finding in findings]
        if member is None:
            raise GateError(findings)
        self.losses += (replace(finding, urn=urn) for finding in findings)
        self.rewrites += walk.rewrites
        return member, inner

    def _foreign_aspect(self, finding: Finding, tag: str, union: Type) -> Finding:
        if not (aspect := self._schema.aspect_of_type.get(server_name(tag))):
            return replace(finding, code=Code.UNKNOWN_ASPECT)
        if aspect.type.name in union.members:
            return finding
        message = f"this snapshot cannot hold `{aspect.name}`; write it as a proposal of its own"
        return replace(finding, code=Code.ASPECT_NOT_OF_ENTITY, message=message)

    def _rebuild(self, proposal: Proposal, aspect: Aspect, given: Any, avro: bool) -> None:
        noted = len(self.rewrites)
        try:
            sent = (self._snapshots if avro else self._payloads)[aspect](given)
            proposal.value, proposal.given, proposal.proven = sent, given, True
            proposal.size = len(marshal.dumps(sent, 2))  # much the size of its JSON, in a tenth of the time
            if proposal.size >= _EXACT_SIZE_FROM:
                _measure(proposal)
        except Unusual:
            del self.rewrites[noted:]
            walk = Rebuild(avro)
            proposal.value = sent = walk.read(aspect.type, given)
            proposal.given = given
            self._lose(proposal, walk.losses)
            if walk.faults:
                raise GateError(walk.faults) from None
            self.rewrites += walk.rewrites
            _measure(proposal)
        if aspect.name == "subTypes":
            _require_reportable(sent["typeNames"])
        if self._exact and sent is not given:
            message, changes = "the CLI would change this value", find_differences(given, sent)
            self._lose(proposal, (Code.SDK_REWRITE.finding(message, **vars(change)) for change in changes))

    def _forward(self, proposal: Proposal, text: str | None, inline: Any) -> None:
        proposal.verbatim = True
        if text is None:
            proposal.value = proposal.given = inline
            _measure(proposal)
            return
        _require_shallow(text)
        proposal.value, proposal.size = parse_payload(text), len(text)
        if isinstance(proposal.value, NotJson):
            return
        proposal.given = self._decoded(text)
        if not text.isascii():
            message = (
                "the server reads a forwarded `aspect.value` a byte a character; escape what is not ASCII"
            )
            self.losses.append(Code.VALUE_LOST.finding(message))

    def _decoded(self, text: str) -> Any:
        """As the SDK parses a payload, keeping the last of two equal keys. The server keeps the first."""
        _require_shallow(text)
        try:
            try:
                return STRICT_JSON.decode(text)
            except RepeatedKey as error:
                self.losses.append(Code.DUPLICATE_KEY.finding(f"in `aspect.value`, {error}"))
                return json.loads(text)
        except ValueError as error:
            reason = str(error) if isinstance(error, json.JSONDecodeError) else "a number is too long"
            raise Code.RECORD_INVALID.error(f"`aspect.value` is not JSON: {reason}") from None

    def _lose(self, proposal: Proposal, losses: Iterable[Finding]) -> None:
        self.losses += (_located(loss, proposal) for loss in losses)


def _located(finding: Finding, proposal: Proposal) -> Finding:
    return replace(finding, urn=proposal.urn, aspect=proposal.aspect or None)


def _addressed(envelope: dict[str, Any]) -> Proposal:
    urn, name, key = map(envelope.get, ("entityUrn", "aspectName", "entityKeyAspect"))
    if key and not urn:
        message = "the CLI crashes when only `entityKeyAspect` names the entity; give `entityUrn`"
        raise Aborted([Code.RECORD_INVALID.finding(message)])
    if not urn or not name:
        raise Code.RECORD_INVALID.error("a proposal needs an `entityUrn` and an `aspectName`")
    _require_sendable(urn)
    proposal = Proposal(urn, envelope["entityType"], name, envelope["changeType"])
    proposal.system_metadata = envelope.get("systemMetadata")
    if headers := envelope.get("headers"):
        proposal.headers = {header.lower(): value for header, value in headers.items()}
    if key:
        proposal.key = parse_payload(key["value"]) or {}
    return proposal


def _measure(proposal: Proposal) -> None:
    """Writes the payload out as the CLI does."""
    try:
        proposal.size = len(json.dumps(proposal.value, allow_nan=False))
    except ValueError:
        proposal.value = NotJson(NO_SUCH_NUMBER)


def _same_json(text: Any, value: Any) -> bool:
    try:
        return compact(json.loads(text) if isinstance(text, str) else text) == compact(value)
    except (ValueError, RecursionError):
        return False


def _require_shallow(text: str) -> None:
    if text.count("[") + text.count("{") > MAX_DEPTH and too_deep(text.encode(errors="replace")):
        raise Code.FILE_TOO_LARGE.error(f"`aspect.value` nests deeper than {MAX_DEPTH} levels")


def _require_sendable(urn: str) -> None:
    if not urn.startswith(urns.PREFIX):
        raise Code.URN_INVALID.error(f"the entity's URN does not start with `{urns.PREFIX}`", urn=urn)
    if not is_utf8_encodable(urn):
        raise Code.RECORD_INVALID.error("the entity's URN holds half a surrogate pair", urn=urn)


def _require_reportable(subtypes: list[str]) -> None:
    """The CLI's own report takes an entity's first subtype, and keeps it in SQLite."""
    if not subtypes:
        message = (
            "the CLI crashes on an empty `typeNames`, and sends no record after it; leave the aspect out"
        )
        raise Aborted([Code.RECORD_INVALID.finding(message, path="$.typeNames", observed="[]")])
    if not is_utf8_encodable(subtypes[0]):
        message = "the CLI crashes on half a surrogate pair in the first subtype"
        raise Aborted([Code.RECORD_INVALID.finding(message, path="$.typeNames[0]")])
