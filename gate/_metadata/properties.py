"""Holds structured property values to the definitions that the server will have stored."""

from collections.abc import Iterator, Mapping
from typing import Any

from gate._codes import Code, Finding
from gate._metadata.compare import json_path, values_at
from gate._metadata.proposals import Proposal
from gate._text import compact


def property_faults(
    proposal: Proposal, stored: Mapping[str, Any], in_file: Mapping[str, int]
) -> Iterator[Finding]:
    """`stored` has the preloaded definitions; `in_file`, the record of each that the file itself gives."""
    for steps, assignment in values_at(proposal.stored, ("properties", "*")):
        urn, path = assignment.get("propertyUrn"), json_path(steps)
        if urn in stored:
            if reason := _breach(assignment.get("values", []), stored[urn] or {}):
                message = f"the server refuses the values of {urn}: {reason}"
                yield Code.WRITE_REFUSED.finding(message, path=path, observed=compact(assignment["values"]))
        elif urn in in_file:
            message = (
                f"{urn} is defined by record {in_file[urn]} of the same file, but the server "
                "drops or refuses a value whose definition is not yet stored when it arrives"
            )
            yield Code.PROPERTY_UNDEFINED.finding(message, path=path)
        elif urn:
            message = f"{urn} has no stored definition, so the server drops or refuses its value"
            yield Code.PROPERTY_UNDEFINED.finding(message, path=path)


def _breach(values: list[dict[str, Any]], definition: dict[str, Any]) -> str | None:
    if len(values) > 1 and definition and definition.get("cardinality", "SINGLE") == "SINGLE":
        return "the property takes a single value"
    if value_type := definition.get("valueType"):
        tag = "double" if value_type.endswith("number") else "string"
        if any(tag not in value for value in values):
            return f"a property of the type {value_type} takes `{tag}` values"
    allowed = [value for _, value in values_at(definition, ("allowedValues", "*", "value"))]
    if allowed and (strays := [value for value in values if value not in allowed]):
        return f"{compact(strays[0])} is not among its `allowedValues`"
    return None
