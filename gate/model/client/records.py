"""Turn one record of a file into the proposals that the official CLI makes of it."""

import json
import marshal
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from gate.findings import Code, Finding, GateError
from gate.model.client.quick_rebuild import QuickRebuild
from gate.model.client.rebuild import ENTITY_TYPE_CASE, KEY_FIELD_DROPPED, Rebuild
from gate.model.client.syntax import MAX_DEPTH, STRICT_JSON, find_too_deep_line
from gate.model.schema import urns
from gate.model.schema.proposal import JSON, NO_SUCH_NUMBER, NotJson, Proposal, parse_payload
from gate.model.schema.scalars import is_utf8_encodable
from gate.model.schema.shortcut import Unusual
from gate.model.schema.types import AVRO, SERVER, Aspect, Schema, Type, server_name
from gate.model.schema.walk import cure_unknown_name
from gate.text import RepeatedKey, compact
from gate.values import PathSteps, find_differences, json_path

_EXACT_SIZE_FROM = 30_000  # bytes


class CliCrash(GateError):
    """Signal that the CLI crashes on this record, and so sends none of the records after it."""


class RecordReader:
    """Read records one at a time, as the CLI does.

    A record that the CLI refuses raises a GateError. What the CLI loses of a record that it accepts is
    appended to `losses`. With `exact`, every change that it makes to a value is a loss too.
    """

    def __init__(self, schema: Schema, exact: bool) -> None:
        self._schema = schema
        self._exact = exact
        self._payloads = QuickRebuild(avro=False)
        self._snapshots = QuickRebuild(avro=True)
        self.losses: list[Finding] = []
        self.rewrites = self._snapshots.rewrites = self._payloads.rewrites  # one shared list
        envelopes = QuickRebuild(avro=True)  # separate, since rewrites of an envelope are not counted
        self._check_system_metadata = envelopes.compile(schema.proposal.fields["systemMetadata"].type, {})
        self._check_generic_aspect = envelopes.compile(schema.proposal.fields["aspect"].type, {})
        self._change_types = {name: name for name in schema.proposal.fields["changeType"].type.symbols}
        self._prefixes = {name: f"{urns.PREFIX}{name}:" for name in schema.entities}
        self._previous_urn = ""

    def read_proposal(self, number: int, record: dict[str, Any]) -> Proposal:
        """Return the proposal that the CLI sends for one MCP object of a metadata file.

        The CLI passes only a JSON UPSERT of a known aspect through the SDK's classes, and forwards any other
        proposal as it is. Raise GateError if it refuses the object.
        """
        wrapper = record["aspect"]
        inline = wrapper.get("json") if type(wrapper) is dict else None
        ordinary = self._read_ordinary_envelope(record, inline)
        proposal, generic = ordinary or self._read_any_envelope(record, inline)
        proposal.record = number
        if generic:
            proposal.content_type = generic["contentType"]
        aspect = self._schema.aspects.get(proposal.aspect)
        is_rebuilt = (
            proposal.change_type == "UPSERT" and proposal.content_type == JSON and proposal.key is None
        )
        if not inline and not generic:
            proposal.verbatim = not is_rebuilt
        elif is_rebuilt and aspect:
            if not proposal.urn.startswith(self._prefixes.get(proposal.entity_type, ())):
                self._match_entity_type(proposal)
            given = self._parse_as_sdk(generic["value"]) if generic else inline
            self._rebuild_payload(proposal, aspect, given, avro=False)
        else:
            self._forward_payload(proposal, generic["value"] if generic else None, inline)
        return proposal

    def read_snapshot(self, number: int, record: dict[str, Any]) -> list[Proposal]:
        """Return the proposals that the CLI sends for a `proposedSnapshot` record, one for each aspect."""
        rest = {name: item for name, item in record.items() if name != "proposedSnapshot"}
        envelope = self._rebuild_envelope(self._schema.event, rest, ignored_path="$.proposedSnapshot")
        metadata = envelope.get("systemMetadata")
        union = self._schema.event.fields["proposedSnapshot"].type
        declared, snapshot = self._read_member(union, record["proposedSnapshot"], ("proposedSnapshot",))
        snapshot = snapshot if isinstance(snapshot, dict) else {}
        urn = snapshot.get("urn")
        entries = snapshot.get("aspects")
        if not isinstance(urn, str) or not isinstance(entries, list) or not entries:
            raise Code.RECORD_INVALID.error(
                "a snapshot needs a `urn` and a list of at least one `aspects`",
                cure="Give the snapshot its `urn` and an aspect, or leave it out.",
            )
        _require_sendable_urn(urn)
        for name, item in snapshot.items():
            if name not in declared.fields and item is not None:
                self.losses.append(
                    Code.UNKNOWN_FIELD.finding(
                        f"a snapshot has no field `{name}`",
                        urn=urn,
                        cure="Move the field into an aspect, or leave it out.",
                    )
                )
        template = Proposal(urn, urns.entity_type(urn), "", system_metadata=metadata, record=number)
        return self._split_snapshot(template, declared.fields["aspects"].type.item, entries)

    def _split_snapshot(self, template: Proposal, union: Type, entries: list[Any]) -> list[Proposal]:
        """Return one copy of the template proposal for each of a snapshot's aspects.

        If the CLI refuses one aspect it refuses the whole snapshot. The rest are still read, for their
        faults.
        """
        proposals: list[Proposal] = []
        refusals: list[Finding] = []
        for index, entry in enumerate(entries):
            proposal = replace(template)
            proposals.append(proposal)
            try:
                member, value = self._read_member(union, entry, ("aspects", index), template.urn)
                aspect = self._schema.aspect_of_type[member.name]
                proposal.aspect = aspect.name
                self._rebuild_payload(proposal, aspect, value, avro=True)
            except GateError as error:
                refusals += (_with_address(finding, proposal) for finding in error.findings)
        if refusals:
            raise GateError(refusals)
        return proposals

    def _read_ordinary_envelope(self, record: dict[str, Any], inline: Any) -> tuple[Proposal, Any] | None:
        """Read an MCP object that has only the usual keys, as a fast path. Return None for any other.

        The result is that of `_read_any_envelope`: the proposal without its aspect's value, and the `aspect`
        object if it holds that value as text. The schema's strings and the previous URN are reused, so that
        equal names are one object, which saves memory and hashing.
        """
        urn = record.get("entityUrn")
        if urn != self._previous_urn:
            if type(urn) is not str or not urn.startswith(urns.PREFIX) or not is_utf8_encodable(urn):
                return None
            self._previous_urn = urn
        try:
            entity = self._schema.entities[record["entityType"]]
            aspect = self._schema.aspects[record["aspectName"]]
            proposal = Proposal(
                self._previous_urn, entity.name, aspect.name, self._change_types[record["changeType"]]
            )
            if len(record) == 6:  # the five keys that every proposal has, and one more
                proposal.system_metadata = self._check_system_metadata(record["systemMetadata"])
            if len(record) > 6 or not urn:
                return None
            if inline and len(record["aspect"]) == 1:
                return proposal, None
            return proposal, self._check_generic_aspect(record["aspect"])
        except (KeyError, TypeError, Unusual):
            return None

    def _read_any_envelope(self, record: dict[str, Any], inline: Any) -> tuple[Proposal, Any]:
        """Validate an MCP object, and return a pair: its proposal without a value, and its `aspect`.

        `inline` is the object's `aspect.json`, if it has one, and then the second of the pair is None.
        """
        if inline:
            self._report_keys_beside_json(record["aspect"])
        elif inline in ({}, []) and "value" not in record["aspect"]:
            message = "the CLI refuses an empty `aspect.json`; write it as `aspect.value`"
            raise Code.RECORD_INVALID.error(
                message, cure='Write an empty aspect as `aspect.value`, with the text "{}".'
            )
        without_inline = record | {"aspect": None} if inline else record
        envelope = self._rebuild_envelope(self._schema.proposal, without_inline)
        return _build_proposal(envelope), envelope.get("aspect")

    def _rebuild_envelope(
        self, declared: Type, record: dict[str, Any], ignored_path: str = ""
    ) -> dict[str, Any]:
        """Return the fields of an MCP or MCE object as the SDK reads them, without Avro's wrappers or nulls.

        Raise GateError if the CLI refuses them, except for a fault at `ignored_path`.
        """
        if record.get("auditHeader") is not None:
            message = "the CLI refuses any `auditHeader`, as it takes no text for its `messageId`; drop it"
            raise Code.RECORD_INVALID.error(message, path="$.auditHeader", cure="Leave `auditHeader` out.")
        walk = Rebuild(avro=True)
        envelope: dict[str, Any] = walk.read(declared, record)
        self.losses += walk.losses
        if faults := [fault for fault in walk.faults if fault.path != ignored_path]:
            raise GateError(faults)
        return envelope

    def _report_keys_beside_json(self, wrapper: dict[str, Any]) -> None:
        """Report the other keys of an `aspect` that has `json`, since the CLI ignores them all."""
        for name, item in wrapper.items():
            if name == "value" and item is not None and not _is_same_json(item, wrapper["json"]):
                message = "the CLI sends `aspect.json` and ignores `aspect.value`, which says something else"
                self.losses.append(
                    Code.VALUE_LOST.finding(
                        message,
                        path="$.aspect.value",
                        cure="Keep only one of `aspect.json` and `aspect.value`.",
                    )
                )
            elif name not in ("json", "value", "contentType") and item is not None:
                message = f"the CLI ignores `{name}` beside `aspect.json`"
                self.losses.append(
                    Code.UNKNOWN_FIELD.finding(
                        message,
                        path=json_path(("aspect", name)),
                        cure="Move the field into `aspect.json`, or leave it out.",
                    )
                )

    def _match_entity_type(self, proposal: Proposal) -> None:
        """Correct the case of `entityType` as the CLI does, and refuse any other mismatch with the URN."""
        stated = proposal.entity_type
        actual = urns.entity_type(proposal.urn)
        if stated == actual:
            return
        if stated.lower() != actual.lower():
            raise Code.RECORD_INVALID.error(
                f"`entityType` is `{stated}`, but the URN is of a `{actual}`",
                cure="Set `entityType` to the type that the URN names.",
            )
        proposal.entity_type = actual
        self.rewrites.append(ENTITY_TYPE_CASE)
        if self._exact:
            self.losses.append(
                Code.SDK_REWRITE.finding(
                    f"the CLI would send `{actual}` as `entityType`",
                    cure="Spell `entityType` as the URN does.",
                )
            )

    def _read_member(
        self, union: Type, value: Any, at: PathSteps, urn: str | None = None
    ) -> tuple[Type, Any]:
        """Unwrap `{class_name: value}`, a snapshot or one of its aspects, into its type and its value.

        Raise GateError if the SDK would take it for no member of the union.
        """
        tag = next(iter(value)) if type(value) is dict and len(value) == 1 else ""
        if tag.startswith(AVRO) and server_name(tag) in union.members:
            return union.members[server_name(tag)], value[tag]
        walk = Rebuild(avro=True)
        member, inner = walk.choose_member(union, value, at)
        findings = walk.faults + walk.losses
        if at[0] == "aspects" and tag.startswith(SERVER):
            findings = [self._reclassify_bad_aspect_tag(finding, tag, union) for finding in findings]
        if member is None:
            raise GateError(findings)
        self.losses += (replace(finding, urn=urn) for finding in findings)
        self.rewrites += walk.rewrites
        return member, inner

    def _reclassify_bad_aspect_tag(self, finding: Finding, tag: str, union: Type) -> Finding:
        """Return a finding about a snapshot aspect's class name, `tag`, with a more exact code if any.

        That is `unknown-aspect` if no aspect has that class, and `aspect-not-of-entity` if this kind of
        snapshot cannot hold it.
        """
        if not (aspect := self._schema.aspect_of_type.get(server_name(tag))):
            return replace(
                finding, code=Code.UNKNOWN_ASPECT, cure=cure_unknown_name("aspect", finding.message)
            )
        if aspect.type.name in union.members:
            return finding
        message = f"this snapshot cannot hold `{aspect.name}`; write it as a proposal of its own"
        return replace(
            finding,
            code=Code.ASPECT_NOT_OF_ENTITY,
            message=message,
            cure="Write this aspect as a change proposal.",
        )

    def _rebuild_payload(self, proposal: Proposal, aspect: Aspect, given: Any, avro: bool) -> None:
        """Set a proposal's value and size to what the SDK sends for `given`, the aspect's value in the file.

        What the SDK drops on the way is added to `losses`. Raise GateError if it refuses the value.
        """
        earlier_rewrites = len(self.rewrites)
        try:
            sent = (self._snapshots if avro else self._payloads)[aspect](given)
            proposal.value = sent
            proposal.given = given
            proposal.proven = True
            # The marshalled size is close to that of the JSON, and only a large value needs the exact one.
            # Writing JSON for every value would add 7% to the instructions of checking 15,000 proposals.
            proposal.size = len(marshal.dumps(sent, 2))
            if proposal.size >= _EXACT_SIZE_FROM:
                _measure_payload(proposal)
        except Unusual:
            del self.rewrites[earlier_rewrites:]
            walk = Rebuild(avro)
            proposal.value = sent = walk.read(aspect.type, given)
            proposal.given = given
            if aspect.name in self._schema.key_aspects:  # the server would discard these fields anyway
                walk.rewrites += [KEY_FIELD_DROPPED] * len(walk.losses)
            else:
                self._add_losses(proposal, walk.losses)
            if walk.faults:
                raise GateError(walk.faults) from None
            self.rewrites += walk.rewrites
            _measure_payload(proposal)
        if aspect.name == "subTypes":
            _require_first_subtype(sent["typeNames"])
        if self._exact and sent is not given:
            message = "the CLI would change this value"
            changes = find_differences(given, sent)
            self._add_losses(
                proposal, (Code.SDK_REWRITE.finding(message, **vars(change)) for change in changes)
            )

    def _forward_payload(self, proposal: Proposal, text: str | None, inline: Any) -> None:
        """Set the value and size of a proposal that the CLI forwards without the SDK rebuilding it.

        The value is parsed from `text`, the file's `aspect.value`, or else is `inline`, its `aspect.json`.
        """
        proposal.verbatim = True
        if text is None:
            proposal.value = proposal.given = inline
            _measure_payload(proposal)
            return
        _require_shallow(text)
        proposal.value = parse_payload(text)
        proposal.size = len(text)
        if isinstance(proposal.value, NotJson):
            return
        proposal.given = self._parse_as_sdk(text)
        if not text.isascii():
            message = (
                "the server reads a forwarded `aspect.value` a byte a character; escape what is not ASCII"
            )
            self.losses.append(
                Code.VALUE_LOST.finding(
                    message, cure="Write the value as `aspect.json`, or escape what is not ASCII."
                )
            )

    def _parse_as_sdk(self, text: str) -> Any:
        """Parse a payload's text as the SDK does, and report any repeated key.

        Of two equal keys the SDK keeps the last, and the server the first.
        """
        _require_shallow(text)
        try:
            try:
                return STRICT_JSON.decode(text)
            except RepeatedKey as error:
                self.losses.append(Code.DUPLICATE_KEY.finding(f"in `aspect.value`, {error}"))
                return json.loads(text)
        except ValueError as error:
            reason = str(error) if isinstance(error, json.JSONDecodeError) else "a number is too long"
            raise Code.RECORD_INVALID.error(
                f"`aspect.value` is not JSON: {reason}",
                cure="Write the value as `aspect.json`, or mend the JSON text.",
            ) from None

    def _add_losses(self, proposal: Proposal, losses: Iterable[Finding]) -> None:
        """Add findings about what the CLI drops or alters to `losses`, with the proposal's URN and aspect."""
        self.losses += (_with_address(loss, proposal) for loss in losses)


def _with_address(finding: Finding, proposal: Proposal) -> Finding:
    """Return the finding with the proposal's URN and aspect name filled in."""
    return replace(finding, urn=proposal.urn, aspect=proposal.aspect or None)


def _build_proposal(envelope: dict[str, Any]) -> Proposal:
    """Build a `Proposal` from the validated fields of an MCP object, leaving out the aspect's value.

    Raise GateError if `entityUrn` or `aspectName` is missing, or if the CLI refuses the URN.
    """
    urn = envelope.get("entityUrn")
    name = envelope.get("aspectName")
    key = envelope.get("entityKeyAspect")
    if key and not urn:
        message = "the CLI crashes when only `entityKeyAspect` names the entity; give `entityUrn`"
        raise CliCrash([Code.RECORD_INVALID.finding(message, cure="Name the entity with `entityUrn`.")])
    if not urn or not name:
        raise Code.RECORD_INVALID.error(
            "a proposal needs an `entityUrn` and an `aspectName`",
            cure="Give the proposal both `entityUrn` and `aspectName`.",
        )
    _require_sendable_urn(urn)
    proposal = Proposal(urn, envelope["entityType"], name, envelope["changeType"])
    proposal.system_metadata = envelope.get("systemMetadata")
    if headers := envelope.get("headers"):
        proposal.headers = {header.lower(): value for header, value in headers.items()}
    if key:
        proposal.key = parse_payload(key["value"]) or {}
    return proposal


def _measure_payload(proposal: Proposal) -> None:
    """Set a proposal's `size` to the length of its value as JSON.

    If the value holds NaN or an infinity, replace it with `NotJson` instead.
    """
    try:
        proposal.size = len(json.dumps(proposal.value, allow_nan=False))
    except ValueError:
        proposal.value = NotJson(NO_SUCH_NUMBER)


def _is_same_json(text: Any, value: Any) -> bool:
    """Return whether `text`, parsed first if it is a string, is the same JSON value as `value`."""
    try:
        return compact(json.loads(text) if isinstance(text, str) else text) == compact(value)
    except (ValueError, RecursionError):
        return False


def _require_shallow(text: str) -> None:
    """Raise if the JSON text of a payload nests deeper than `MAX_DEPTH`."""
    if text.count("[") + text.count("{") > MAX_DEPTH and find_too_deep_line(text.encode(errors="replace")):
        raise Code.FILE_TOO_LARGE.error(
            f"`aspect.value` nests deeper than {MAX_DEPTH} levels", cure="Flatten the value."
        )


def _require_sendable_urn(urn: str) -> None:
    """Raise if the CLI refuses the entity's URN: it lacks the prefix, or UTF-8 cannot encode it."""
    if not urn.startswith(urns.PREFIX):
        raise Code.URN_INVALID.error(
            f"the entity's URN does not start with `{urns.PREFIX}`",
            urn=urn,
            cure="Write the whole URN, not only the name.",
        )
    if not is_utf8_encodable(urn):
        raise Code.RECORD_INVALID.error(
            "the entity's URN holds half a surrogate pair",
            urn=urn,
            cure="Decode the name correctly, and cut it only between characters.",
        )


def _require_first_subtype(subtypes: list[str]) -> None:
    """Raise `CliCrash` if a `subTypes` list is empty, or UTF-8 cannot encode its first name.

    The CLI crashes then, as it stores the first subtype in the SQLite file of its own report.
    """
    if not subtypes:
        message = (
            "the CLI crashes on an empty `typeNames`, and sends no record after it; leave the aspect out"
        )
        raise CliCrash(
            [
                Code.RECORD_INVALID.finding(
                    message,
                    path="$.typeNames",
                    observed="[]",
                    cure="Leave `subTypes` out, or name a subtype.",
                )
            ]
        )
    if not is_utf8_encodable(subtypes[0]):
        message = "the CLI crashes on half a surrogate pair in the first subtype"
        raise CliCrash(
            [
                Code.RECORD_INVALID.finding(
                    message,
                    path="$.typeNames[0]",
                    cure="Decode the subtype correctly, and cut it only between characters.",
                )
            ]
        )
