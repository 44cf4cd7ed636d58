"""Writes a first profile from what a producer did, for a person to review."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from gate._formats.profile import Producer
from gate._producer.determinism import Generation
from gate._producer.expectations import entities_of

_COMMENTS = {
    "executable": "A program in the wheel's environment.",
    "arguments": "It runs in a copy of the inputs. {output} is the file to write, {inputs} that folder.",
    "inputs": "Relative to this file. The command must leave them as they are.",
    "environment": "It inherits no other variable.",
    "extras": "Extras of the wheel to install.",
    "requirements": "Installed beside the wheel.",
    "allow_sdk": "Whether acryl-datahub may be in the wheel's environment.",
    "network": '"blocked" refuses its connections, "forbidden" also fails the run, "allowed" does neither.',
    "canonical": "Whether the bytes must have sorted keys, a two-space indent and one final newline.",
    "volatile": "What differed between two runs. Remove an entry once the producer is steady there.",
    "sentinels": "Strings that must never reach the output: plant them in the inputs where secrets go.",
}


def draft_profile(name: str, producer: Producer, generation: Generation, *, entities: bool) -> str:
    return "\n".join(_lines(name, producer, generation, entities)) + "\n"


def _lines(name: str, producer: Producer, generation: Generation, entities: bool) -> Iterator[str]:
    yield "# Written by `gms-gate init`. It says what the producer did: check that this is what it should do."
    yield from ("schema_version = 1", f"name = {_toml(name)}", "", "[producer]")
    for key, comment in _COMMENTS.items():
        if (value := getattr(producer, key)) not in (None, [], {}) or key == "sentinels":
            yield from (f"# {comment}", f"{key} = {_toml(value)}")
    analysis = generation.analysis
    counts = Counter(proposal.aspect for proposal in analysis.proposals)
    yield from ("", "[variants.default]", f"proposals = {analysis.records}")
    yield from (
        "",
        "# How often each aspect is written. No other aspect may be.",
        "[variants.default.counts]",
    )
    yield from (f"{_key(aspect)} = {count}" for aspect, count in sorted(counts.items()))
    if not entities:
        return
    yield from ("", "# Every entity, with exactly its aspects and edges. To pin a field as well, add a line")
    yield '# such as: values.datasetProperties.name = "orders"'
    for urn, entity in sorted(entities_of(analysis).items()):
        yield from (
            "",
            f"[variants.default.entities.{_key(urn)}]",
            f"aspects = {_toml(sorted(entity.aspects))}",
        )
        yield from (f"edges.{_key(kind)} = {_toml(targets)}" for kind, targets in entity.edges.items())


def _key(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z0-9_-]+", text) else _toml(text)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        items = [_toml(item) for item in value]
        short = sum(map(len, items)) < 80
        return f"[{', '.join(items)}]" if short else "[\n" + "".join(f"  {item},\n" for item in items) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")  # TOML's strings, but for DEL
