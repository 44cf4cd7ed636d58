"""Writes a first profile from what a producer did, for a person to review."""

from collections.abc import Iterator, Mapping
from typing import Any

import tomlkit

from gate.generation.editing import inline_item
from gate.generation.expectations import count_aspects
from gate.generation.trial import TwoRuns

_HOW_IT_RUNS = "It runs in a copy of the inputs. {output} is the file to write, {gms} a server to push to."
# The keys of `[producer]` in the order in which they are written, each with the comment above it.
_PRODUCER_COMMENTS = {
    "requirement": "Installed from your index. `--wheel` takes its place.",
    "project": "Built into a wheel, and installed. `--wheel` takes its place.",
    "python": "The version of its environment.",
    "executable": "A program in the package's environment.",
    "command": _HOW_IT_RUNS,
    "arguments": _HOW_IT_RUNS,
    "inputs": "Relative to this file. The command must leave them as they are.",
    "environment": "It inherits no other variable. DATAHUB_GMS_TOKEN is always a dummy.",
    "extras": "Extras of the package to install.",
    "requirements": "Installed in its environment.",
    "lockfile": "The versions in its environment come from this file.",
    "venv": "It runs in this environment, which the gate leaves as it is.",
    "allow_sdk": "Whether acryl-datahub may be in the package's environment.",
    "network": 'From strict to open: "forbidden", "blocked", "loopback" (its own fakes only), "allowed".',
    "volatile": "What differed between two runs. Remove an entry once the producer is steady there.",
    "sentinels": "Strings that must never reach the output: plant them in the inputs where secrets go.",
}
_HEADING = (
    "# Written by `gms-gate init`. It says what the producer did: check that this is what it should do."
)
_AT_LEAST_COMMENT = """\
# What follows is a floor: a loss fails the gate, and an addition passes. Without this line both fail.
# `gms-gate init --update` brings it up to date."""
_PINNING_COMMENT = (
    '# To pin a field of an entity as well, add a line such as: values.datasetProperties.name = "orders"'
)


def draft_profile(document: Mapping[str, Any], runs: TwoRuns, *, entities: bool) -> str:
    """Return the commented TOML text of a new profile.

    `document` says how the producer is run, and the expectations come from `runs`. They list each entity
    if `entities` is true, and otherwise only count each aspect.
    """
    expectations = _entity_lines(runs) if entities else _count_lines(runs)
    variant = ["", "[variants.default]", _AT_LEAST_COMMENT, "at_least = true"]
    return "\n".join([*_setting_lines(document), *variant, *expectations]) + "\n"


def _setting_lines(document: Mapping[str, Any]) -> Iterator[str]:
    """Yield the opening lines of a new profile's TOML: its name, `[producer]` table and preloads."""
    yield from (_HEADING, "schema_version = 1", _assignment(["name"], document["name"]), "", "[producer]")
    producer = {"sentinels": []} | document["producer"]
    for key, comment in _PRODUCER_COMMENTS.items():
        if key in producer:
            yield f"# {comment}"
            yield _assignment([key], producer[key])
    if preload := document["checks"]["preload"]:
        yield from ("", "[checks]", "# Stored before the producer's own metadata.")
        yield _assignment(["preload"], preload)


def _count_lines(runs: TwoRuns) -> Iterator[str]:
    """Yield the TOML lines of a new profile that expect the first run's count of proposals per aspect."""
    yield from ("", "# How often each aspect is written.", "[variants.default.counts]")
    for aspect, count in sorted(count_aspects(runs.first.analysis).items()):
        yield _assignment([aspect], count)


def _entity_lines(runs: TwoRuns) -> Iterator[str]:
    """Yield the lines of the profile that list each expected entity with its aspects and edges."""
    yield from ("", _PINNING_COMMENT)
    for urn, entity in sorted(runs.stable_entities().items()):
        yield ""
        yield f"[variants.default.entities.{tomlkit.key(urn).as_string()}]"
        yield _assignment(["aspects"], sorted(entity.aspects))
        for relationship, targets in entity.edges.items():
            yield _assignment(["edges", relationship], targets)


def _assignment(keys: list[str], value: Any) -> str:
    """Return the TOML `key = value`, in which several keys make one dotted key."""
    return f"{tomlkit.key(keys).as_string()} = {inline_item(value).as_string()}"
