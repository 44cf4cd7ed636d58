"""Holds an artifact to its profile. Nothing here does I/O."""

from collections import Counter
from collections.abc import Iterator, Mapping

from gate.checks.losses.analysis import Analysis
from gate.checks.losses.sources import located
from gate.findings import Code, Finding
from gate.generation.determinism import Generation, first_differing_line
from gate.profile import ExpectedEntity, Profile, Variant
from gate.text import canonical, compact
from gate.values import find_differences, texts_at

_EXACT_KEYS = ["aspect", "aspectName", "changeType", "entityType", "entityUrn"]


def unmet(generation: Generation, profile: Profile, variant: Variant) -> Iterator[Finding]:
    if profile.producer.canonical and generation.data != (
        proper := canonical(generation.analysis.document.records)
    ):
        line = first_differing_line(generation.data, proper)
        expected, observed = (_line(data, line) for data in (proper, generation.data))
        yield Code.NOT_CANONICAL.finding(
            "the bytes are not canonical", line=line, expected=expected, observed=observed
        )
    if profile.exact:
        yield from _other_than_upserts(generation)
        yield from _repeated_edges(generation.analysis)
    yield from _counts(generation.analysis, variant)
    if variant.entities:
        yield from _entities(entities_of(generation.analysis), variant)


def counts_of(analysis: Analysis) -> Counter[str]:
    return Counter(proposal.aspect for proposal in analysis.proposals)


def entities_of(analysis: Analysis) -> dict[str, ExpectedEntity]:
    """What a profile would have to say about this file."""
    entities: dict[str, ExpectedEntity] = {}
    for proposal in analysis.proposals:
        entity = entities.setdefault(proposal.urn, ExpectedEntity([]))
        if proposal.aspect not in entity.aspects:
            entity.aspects.append(proposal.aspect)
        if isinstance(proposal.value, dict) and proposal.change_type != "PATCH":
            entity.values[proposal.aspect] = proposal.value
    for (source, relationship), edges in sorted(analysis.expected.edges.items()):
        if edges.targets:
            entities.setdefault(source, ExpectedEntity([])).edges[relationship] = sorted(edges.targets)
    return entities


def _line(data: bytes, number: int) -> str:
    return compact(
        "".join(line.decode(errors="replace") for line in data.splitlines(True)[number - 1 : number])
    )


def _mismatch(message: str, expected: object, observed: object, **where: object) -> Finding:
    return Code.PROFILE_MISMATCH.finding(message, expected=str(expected), observed=str(observed), **where)


def _other_than_upserts(generation: Generation) -> Iterator[Finding]:
    for number, record in enumerate(generation.analysis.document.records):
        if not isinstance(record, dict):
            continue  # the checker has said so
        if sorted(record) != _EXACT_KEYS:
            yield _mismatch(
                "an exact profile takes plain proposals only", _EXACT_KEYS, sorted(record), record=number
            )
        elif record["changeType"] != "UPSERT":
            yield _mismatch(
                "an exact profile takes UPSERTs only", "UPSERT", record["changeType"], record=number
            )
        elif not isinstance(record["aspect"], dict) or list(record["aspect"]) != ["json"]:
            yield _mismatch(
                "an exact profile takes `aspect.json` only", "json", "another form", record=number
            )


def _repeated_edges(analysis: Analysis) -> Iterator[Finding]:
    """The graph keeps one row for them, so no read-back would show the repeat."""
    for proposal in analysis.proposals:
        for array in ("inputDatasetEdges", "outputDatasetEdges"):
            for target, count in Counter(texts_at(proposal.value, array, "*", "destinationUrn")).items():
                if count > 1:
                    message = f"an exact profile takes each edge once, unlike that to {target}"
                    yield located(_mismatch(message, 1, count, path=f"$.{array}"), proposal)


def unread(analysis: Analysis) -> Iterator[Finding]:
    """The proposals that no read-back would be held to, of which an exact profile takes none."""
    expected = analysis.expected
    held = {(key, compact(aspect.foreseen)) for key, aspect in expected.aspects.items()}
    held |= {(key, compact(point)) for key, series in expected.series.items() for point in series.points}
    for proposal in analysis.proposals:
        if ((proposal.urn, proposal.aspect), compact(proposal.value)) not in held:
            message = "an exact profile reads every proposal back as emitted, and this one cannot be"
            yield located(Code.PROFILE_MISMATCH.finding(message), proposal)


def _counts(analysis: Analysis, variant: Variant) -> Iterator[Finding]:
    def met(wanted: int, actual: int) -> bool:
        return actual >= wanted if variant.at_least else actual == wanted

    if variant.proposals is not None and not met(variant.proposals, analysis.records):
        yield _mismatch("the number of proposals differs", variant.proposals, analysis.records)
    wanted, actual = Counter(variant.counts), counts_of(analysis)
    for name in sorted(wanted.keys() | actual.keys()) if wanted else ():
        if not met(wanted[name], actual[name]):
            yield _mismatch("an aspect's count differs", wanted[name], actual[name], aspect=name)


def _entities(actual: Mapping[str, ExpectedEntity], variant: Variant) -> Iterator[Finding]:
    for urn, wanted in sorted(variant.entities.items()):
        if urn in actual:
            yield from _entity(urn, wanted, actual[urn], variant.at_least)
        else:
            yield Code.PROFILE_MISMATCH.finding("the file lacks an entity of the profile", urn=urn)
    for urn in () if variant.at_least else sorted(actual.keys() - variant.entities.keys()):
        yield Code.PROFILE_MISMATCH.finding("the profile does not list this entity", urn=urn)


def _entity(urn: str, wanted: ExpectedEntity, actual: ExpectedEntity, at_least: bool) -> Iterator[Finding]:
    listed, stated = set(wanted.aspects), set(actual.aspects)
    if listed - stated or (stated - listed and not at_least):
        yield _mismatch("the aspects differ", compact(sorted(listed)), compact(sorted(stated)), urn=urn)
    for relationship in sorted(wanted.edges.keys() | actual.edges.keys()):
        listed, stated = (set(entity.edges.get(relationship, ())) for entity in (wanted, actual))
        for target in sorted(listed - stated):
            yield _mismatch(f"the file lacks a {relationship} edge", target, "absent", urn=urn)
        for target in () if at_least else sorted(stated - listed):
            yield _mismatch(f"the profile does not list this {relationship} edge", "absent", target, urn=urn)
    for aspect, fields in wanted.values.items():
        chosen = {name: value for name, value in actual.values.get(aspect, {}).items() if name in fields}
        for each in find_differences(fields, chosen):
            yield Code.PROFILE_MISMATCH.finding("a value differs", urn=urn, aspect=aspect, **each.details)
