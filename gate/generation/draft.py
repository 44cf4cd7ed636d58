"""Writes a first profile from what a producer did, for a person to review."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from gate.generation.expectations import counts_of, entities_of
from gate.generation.trial import Runs
from gate.profile import ExpectedEntity

_COMMENTS = {
    "requirement": "Installed from your index. `--wheel` takes its place.",
    "project": "Built into a wheel, and installed. `--wheel` takes its place.",
    "python": "The version of its environment.",
    "executable": "A program in the package's environment.",
    "command": "It runs in a copy of the inputs. {output} is the file to write, {gms} a server to push to.",
    "arguments": "It runs in a copy of the inputs. {output} is the file to write, {gms} a server to push to.",
    "inputs": "Relative to this file. The command must leave them as they are.",
    "environment": "It inherits no other variable.",
    "extras": "Extras of the package to install.",
    "requirements": "Installed in its environment.",
    "allow_sdk": "Whether acryl-datahub may be in the package's environment.",
    "network": '"blocked" refuses its connections, "forbidden" also fails the run, "allowed" does neither.',
    "volatile": "What differed between two runs. Remove an entry once the producer is steady there.",
    "sentinels": "Strings that must never reach the output: plant them in the inputs where secrets go.",
}
_HEADING = (
    "# Written by `gms-gate init`. It says what the producer did: check that this is what it should do."
)
_FLOOR = """\
# What follows is a floor: a loss fails the gate, and an addition passes. Without this line both fail.
# `gms-gate init --update` brings it up to date."""
_PINNING = (
    '# To pin a field of an entity as well, add a line such as: values.datasetProperties.name = "orders"'
)


def draft_profile(document: Mapping[str, Any], runs: Runs, *, entities: bool) -> str:
    """`document` says how the producer is run; the expectations come from `runs`."""
    return "\n".join([*_settings(document), *_expectations(runs, entities)]) + "\n"


def steady_entities(runs: Runs) -> dict[str, ExpectedEntity]:
    """Less the edges that a volatile path lets differ, which no profile could list."""
    ones, others = entities_of(runs.first.analysis), entities_of(runs.second.analysis)
    for urn, entity in ones.items():
        again = others.get(urn, entity).edges
        for kind, targets in list(entity.edges.items()):
            entity.edges[kind] = sorted(set(targets).intersection(again.get(kind, ())))
            if not entity.edges[kind]:
                del entity.edges[kind]
    return ones


def _settings(document: Mapping[str, Any]) -> Iterator[str]:
    yield from (_HEADING, "schema_version = 1", f"name = {toml_value(document['name'])}", "", "[producer]")
    producer = {"sentinels": []} | document["producer"]
    for key, comment in _COMMENTS.items():
        if key in producer:
            yield from (f"# {comment}", f"{key} = {toml_value(producer[key])}")
    if preload := document["checks"]["preload"]:
        yield from ("", "[checks]", "# Stored before the producer's own metadata.")
        yield f"preload = {toml_value(preload)}"


def _expectations(runs: Runs, entities: bool) -> Iterator[str]:
    yield from ("", "[variants.default]", _FLOOR, "at_least = true")
    if not entities:
        yield from ("", "# How often each aspect is written.", "[variants.default.counts]")
        counts = counts_of(runs.first.analysis)
        yield from (f"{_key(aspect)} = {count}" for aspect, count in sorted(counts.items()))
        return
    yield from ("", _PINNING)
    for urn, entity in sorted(steady_entities(runs).items()):
        yield from ("", f"[variants.default.entities.{_key(urn)}]")
        yield f"aspects = {toml_value(sorted(entity.aspects))}"
        yield from (f"edges.{_key(kind)} = {toml_value(targets)}" for kind, targets in entity.edges.items())


def _key(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z0-9_-]+", text) else toml_value(text)


def toml_value(value: object, *, nested: bool = False) -> str:
    """A long array gets a line for each element, so that a review shows which one changed."""
    if isinstance(value, dict):
        pairs = (f"{_key(key)} = {toml_value(item, nested=True)}" for key, item in value.items())
        return "{ " + ", ".join(pairs) + " }" if value else "{}"
    if isinstance(value, list):
        items = [toml_value(item, nested=True) for item in value]
        if nested or sum(map(len, items)) < 80:
            return f"[{', '.join(items)}]"
        return "[\n" + "".join(f"  {item},\n" for item in items) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")  # TOML's strings, but for DEL
