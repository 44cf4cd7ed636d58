"""Holds values to what the server must have stored before they arrive, such as property definitions."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache
from typing import Any

from gate._analysis.ledger import Ledger
from gate._analysis.proposals import Proposal
from gate._codes import Code, Finding
from gate._schema import urns
from gate._text import compact
from gate._values import json_path, texts_at, values_at

_MUST_EXIST: dict[str, list[tuple[str, ...]]] = {
    "propertyDefinition": [("valueType",), ("entityTypes", "*")],
    "status": [("lifecycleStage",)],
}
_DATA_TYPES = ("date", "number", "rich_text", "string", "urn")
_BUILT_IN_STAGE = re.compile("urn:li:lifecycleStageType:[A-Z_]+")  # the model does not list them


def presupposed(proposals: Sequence[Proposal], ledger: Ledger) -> Iterator[Finding]:
    """To be asked while the ledger holds only the preloaded files."""
    definitions = _Definitions(proposals, ledger)
    built_in = {f"urn:li:dataType:datahub.{name}" for name in _DATA_TYPES}
    built_in |= {f"urn:li:entityType:datahub.{name}" for name in ledger.schema.entities}
    by_name = {_type_name(urn): urn for urn in built_in}
    for proposal in proposals:
        if proposal.aspect == "structuredProperties":
            yield from map(proposal.locate, definitions.faults(proposal))
        for path in _MUST_EXIST.get(proposal.aspect, ()):
            for steps, urn in values_at(proposal.stored, path):
                if urn not in built_in and urn not in ledger.entities and not _BUILT_IN_STAGE.fullmatch(urn):
                    near = by_name.get(_type_name(urn))
                    hint = f"did you mean `{near}`?" if near else "it is neither built in nor preloaded"
                    message = f"the server requires {urn} to exist; {hint}"
                    yield proposal.locate(Code.WRITE_REFUSED.finding(message, path=json_path(steps)))


class _Definition:
    def __init__(self, value: Any) -> None:
        self._kind = "".join(texts_at(value, "valueType")).rpartition(".")[2]
        self._single = bool(value) and value.get("cardinality", "SINGLE") == "SINGLE"
        self._allowed = {_held(union) for _, union in values_at(value, ("allowedValues", "*", "value"))}
        types = texts_at(value, "typeQualifier", "allowedTypes", "*")
        self._types = {_type_name(urn) for urn in types}

    def breach(self, unions: list[dict[str, Any]]) -> str | None:
        if self._single and len(unions) > 1:
            return "the property takes a single value"
        for held in map(_held, unions):
            if self._kind in _DATA_TYPES and not self._fits(held):
                types = f" of {' or '.join(sorted(self._types))}" if self._types else ""
                return f"{compact(held)} is no {self._kind}{types}"
            if self._allowed and held not in self._allowed:
                return f"{compact(held)} is not among its `allowedValues`"
        return None

    def _fits(self, held: Any) -> bool:
        try:
            if self._kind == "number":
                float(held)  # the server parses a string too
            elif not isinstance(held, str):
                return False
            elif self._kind == "date":
                return date.fromisoformat(held).isoformat() == held
            elif self._kind == "urn":
                urns.parts(held)
                return not self._types or urns.entity_type(held).lower() in self._types
        except (ValueError, OverflowError):
            return False
        return True


class _Definitions:
    def __init__(self, proposals: Sequence[Proposal], ledger: Ledger) -> None:
        name = "propertyDefinition"
        self._stored = {urn: slot.value for (urn, aspect), slot in ledger.slots.items() if aspect == name}
        self._in_file = {each.urn: each for each in reversed(proposals) if each.aspect == name}
        self._read = cache(lambda urn: _Definition(self._stored.get(urn) or self._defined_here(urn)))

    def faults(self, proposal: Proposal) -> Iterator[Finding]:
        seen = set()
        for steps, assignment in values_at(proposal.stored, ("properties", "*")):
            if not (urn := assignment.get("propertyUrn")):
                continue
            path, values = json_path(steps), assignment.get("values", [])
            entry = urn, *texts_at(assignment, "attribution", "source")
            if reason := "it is assigned twice" if entry in seen else self._read(urn).breach(values):
                message = f"the server refuses the values of {urn}: {reason}"
                yield Code.WRITE_REFUSED.finding(message, path=path, observed=compact(values))
            if urn not in self._stored:
                yield self._undefined(urn, proposal, path)
            seen.add(entry)

    def _defined_here(self, urn: str) -> Any:
        return self._in_file[urn].stored if urn in self._in_file else None

    def _undefined(self, urn: str, proposal: Proposal, path: str) -> Finding:
        code, defining = Code.PROPERTY_UNDEFINED, self._in_file.get(urn)
        if defining is None:
            message = f"{urn} has no stored definition, so the server drops or refuses its value"
            return code.finding(message, path=path)
        message = (
            f"{urn} is defined by record {defining.record} of the same file, but the server "
            "drops or refuses a value whose definition is not yet stored when it arrives"
        )
        races = defining.request < proposal.request
        return (code.warning if races else code.finding)(message, path=path)


def _type_name(urn: str) -> str:
    return re.split("[:.]", urn)[-1].lower()


def _held(union: dict[str, Any]) -> Any:
    return next(iter(union.values()))
