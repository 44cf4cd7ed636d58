"""Checks what a producer emitted against the expectations of its profile. Nothing here does I/O."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from gate.checks.losses.analysis import Analysis
from gate.checks.losses.sources import at_proposal
from gate.findings import Code, Finding
from gate.generation.determinism import Generation, first_differing_line
from gate.generation.mismatches import VariantComparison
from gate.profile import STREAMT, ExpectedEntity, Profile, Variant
from gate.text import canonical, compact
from gate.values import texts_at

_PLAIN_PROPOSAL_KEYS = ["aspect", "aspectName", "changeType", "entityType", "entityUrn"]
# `init --update` rewrites expectations, so it cures nothing that `exact` forbids.
_EXACT_CURE = "Fix the producer: under `exact = true` it must emit plain UPSERTs, and state everything once."
_BUNDLED_CURE = (
    "Fix the producer. If the change is meant, copy the gate's fixtures/streamt, run `gms-gate init --update`"
    " with that copy's `--profile` and your `--wheel`, and gate with the copy."
)


def check_expectations(generation: Generation, profile: Profile, variant: Variant) -> Iterator[Finding]:
    """Yield a finding for each way in which a run's output is not what its profile and variant expect."""
    if profile.producer.canonical:
        yield from _check_canonical_bytes(generation)
    if profile.exact:
        yield from _check_plain_upserts(generation.analysis)
        yield from _find_repeated_edges(generation.analysis)
    comparison = VariantComparison(variant)
    if variant.entities:
        comparison.compare_entities(describe_entities(generation.analysis))
    comparison.compare_counts(generation.analysis.records, count_aspects(generation.analysis))
    is_bundled = profile.folder.resolve() == STREAMT.parent.resolve()
    for finding in comparison.findings:
        yield replace(finding, cure=_BUNDLED_CURE) if is_bundled else finding


def find_unverified_proposals(analysis: Analysis) -> Iterator[Finding]:
    """Yield a `profile-mismatch` finding for each proposal whose value DataHub would not store as emitted.

    Reading back from the server could not confirm such a proposal, for example one that a later proposal
    overwrites. A profile with `exact = true` permits none.
    """
    expected = analysis.expected
    verified = {(key, compact(aspect.foreseen)) for key, aspect in expected.aspects.items()}
    verified |= {(key, compact(point)) for key, series in expected.series.items() for point in series.points}
    for proposal in analysis.proposals:
        if ((proposal.urn, proposal.aspect), compact(proposal.value)) not in verified:
            message = "this proposal cannot be read back as it was emitted, which an exact profile requires"
            yield at_proposal(Code.PROFILE_MISMATCH.finding(message, cure=_EXACT_CURE), proposal)


def count_aspects(analysis: Analysis) -> Counter[str]:
    """Return how many proposals a file has for each aspect name."""
    return Counter(proposal.aspect for proposal in analysis.proposals)


def describe_entities(analysis: Analysis) -> dict[str, ExpectedEntity]:
    """Return each entity of a file with its aspects, edges and values, as a profile would list it."""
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


def _inexact_finding(message: str, expected: object, observed: object, **where: object) -> Finding:
    """Build a `profile-mismatch` finding for a form that an exact profile does not take."""
    return Code.PROFILE_MISMATCH.finding(
        message, expected=str(expected), observed=str(observed), cure=_EXACT_CURE, **where
    )


def _check_canonical_bytes(generation: Generation) -> Iterator[Finding]:
    """Yield a finding that shows the first line on which a file is not canonical JSON, if there is one."""
    canonical_data = canonical(generation.analysis.document.records)
    if generation.data != canonical_data:
        line = first_differing_line(generation.data, canonical_data)
        yield Code.NOT_CANONICAL.finding(
            "the bytes are not canonical",
            line=line,
            expected=_quote_line(canonical_data, line),
            observed=_quote_line(generation.data, line),
        )


def _quote_line(data: bytes, number: int) -> str:
    """Return one line of a file, counted from 1, as a JSON string. Past the end that string is empty."""
    lines = data.splitlines(keepends=True)
    return compact(lines[number - 1].decode(errors="replace") if number <= len(lines) else "")


def _check_plain_upserts(analysis: Analysis) -> Iterator[Finding]:
    """Yield a finding for each entry of a metadata file that is not a minimal UPSERT proposal.

    That has exactly the keys `entityType`, `entityUrn`, `changeType`, `aspectName` and `aspect`, and only
    `json` within `aspect`.
    """
    for number, record in enumerate(analysis.document.records):
        if not isinstance(record, dict):
            continue  # the analysis has already reported it
        if sorted(record) != _PLAIN_PROPOSAL_KEYS:
            message = "an exact profile takes plain proposals only"
            yield _inexact_finding(message, _PLAIN_PROPOSAL_KEYS, sorted(record), record=number)
        elif record["changeType"] != "UPSERT":
            message = "an exact profile takes UPSERTs only"
            yield _inexact_finding(message, "UPSERT", record["changeType"], record=number)
        elif not isinstance(record["aspect"], dict) or list(record["aspect"]) != ["json"]:
            message = "an exact profile takes `aspect.json` only"
            yield _inexact_finding(message, "json", "another form", record=number)


def _find_repeated_edges(analysis: Analysis) -> Iterator[Finding]:
    """Yield a finding for each dataset that a job lists twice among its input or its output edges.

    The graph keeps one row for both, so the read-back could not show the repeat.
    """
    for proposal in analysis.proposals:
        for array in ("inputDatasetEdges", "outputDatasetEdges"):
            for target, count in Counter(texts_at(proposal.value, array, "*", "destinationUrn")).items():
                if count > 1:
                    message = f"an exact profile takes each edge once, but the edge to {target} is repeated"
                    yield at_proposal(_inexact_finding(message, 1, count, path=f"$.{array}"), proposal)
