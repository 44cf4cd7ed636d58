"""Which entities, aspects and edges one producer adds, removes or changes against another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from gate._codes import Code, Finding
from gate._formats.bundle import SUMMARY, find_bundles
from gate._history.runs import Record, Run, as_written, text
from gate._text import plural

# With any other error in `check`, a record may be absent only because its proposal could not be read.
_WHOLLY_READ = {str(code) for code in (Code.PROFILE_MISMATCH, Code.NOT_CANONICAL, Code.NOT_DETERMINISTIC)}


class Change(NamedTuple):
    change: Literal["added", "removed", "changed"]
    kind: Literal["entity", "aspect", "edge"]
    urn: str
    name: str | None = None  # the aspect or the relationship type
    target: str | None = None


@dataclass
class Emitted:
    """What one variant's file holds, as far as its records say."""

    run: Run | None = None
    gap: str | None = None  # why the records are not the whole file
    unverified: int = 0
    aspects: dict[tuple[str, str], str | None] = field(default_factory=dict)
    edges: set[tuple[str, str, str]] = field(default_factory=set)


@dataclass
class Side:
    """One bundle, or several of one producer that share out its variants as a CI matrix does."""

    folder: Path
    runs: list[Run]
    variants: dict[str, Emitted] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Side":
        side = cls(folder, [Run.read(bundle) for bundle in find_bundles([folder])])
        several = Code.USAGE.error(f"{folder} holds {plural(len(side.runs), 'run')}; name the one to compare")
        if len({(run.subject_sha256, run.profile_sha256) for run in side.runs}) > 1:
            raise several
        for run in side.runs:
            summary, records = run.bundle.json(SUMMARY), run.records()
            with as_written(run.bundle, SUMMARY):
                for variant in summary["variants"]:
                    if text(variant["name"]) in side.variants:
                        raise several
                    side.variants[variant["name"]] = _emitted(run, records, summary, variant)
        return side


def _emitted(
    run: Run, records: Sequence[Record], summary: Mapping[str, Any], variant: Mapping[str, Any]
) -> Emitted:
    own = [record for record in records if record.variant == variant["name"]]
    emitted = Emitted(run, unverified=int(variant["unverified"]))
    for record in own:
        if record.kind == "aspect":
            emitted.aspects[record.urn or "", record.name] = record.sha256
        emitted.edges.update((record.urn or "", record.name, target) for target in record.targets)
    check = next((each.status for each in own if (each.kind, each.name) == ("step", "check")), "not-run")
    errors = {
        text(finding["code"])
        for finding in summary["findings"]
        if (finding["severity"], finding.get("variant"), finding.get("step"))
        == ("error", variant["name"], "check")
    }
    if check not in ("passed", "failed"):
        emitted.gap = "its run ended before the file was checked"
    elif check == "failed" and not (emitted.aspects and errors <= _WHOLLY_READ):
        emitted.gap = f"its file failed the offline checks with {', '.join(sorted(errors))}"
    return emitted


@dataclass
class Diff:
    old: Side
    new: Side
    changes: dict[str, list[Change]] = field(default_factory=dict)  # of each variant that was compared
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def diff(old: Side, new: Side) -> Diff:
    result = Diff(old, new)
    if old.runs[0].profile_sha256 != new.runs[0].profile_sha256:
        result.notes.append("The profiles or their inputs differ, so a change need not be the wheel's.")
    for name, before, after in _pairs(old, new):
        if before is None or after is None:
            message = f"the variant {name} is not compared: only one side ran it"
            result.findings.append(Code.VARIANT_MISSING.warning(message))
        elif gaps := [(side.run, side.gap) for side in (before, after) if side.run and side.gap]:
            for run, gap in gaps:
                message = f"the variant {name} is not compared: {gap}"
                result.findings.append(Code.BUNDLE_FAILED.finding(message, file=str(run.bundle.folder)))
        else:
            result.changes[name] = list(_changes(before, after))
            result.notes += _notes(name, before, after)
    if not result.changes and all(finding.severity == "warning" for finding in result.findings):
        result.findings = [Code.VARIANT_MISSING.finding("the two sides ran no variant in common")]
    return result


def _pairs(old: Side, new: Side) -> Iterator[tuple[str, Emitted | None, Emitted | None]]:
    """None for a variant that a side did not run. One that its profile lacks emits nothing."""
    is_file = any(side.runs[0].subject_kind == "file" for side in (old, new))
    if is_file and len(old.variants) == len(new.variants) == 1:  # a ready file is of no variant
        [before], [(name, after)] = old.variants.values(), new.variants.items()
        yield name, before, after
    elif old.runs[0].profile != new.runs[0].profile:
        names = f"{old.runs[0].profile} and {new.runs[0].profile}"
        raise Code.BUNDLES_MIXED.error(f"the bundles come from different profiles, {names}")
    else:
        for name in old.variants | new.variants:
            yield name, _variant(old, name), _variant(new, name)


def _variant(side: Side, name: str) -> Emitted | None:
    return side.variants.get(name) if name in side.runs[0].variants else Emitted()


def _notes(name: str, before: Emitted, after: Emitted) -> Iterator[str]:
    for age, side in (("old", before), ("new", after)):
        if side.run is None:
            yield f"The {age} profile has no variant {name}."
        if side.unverified:
            yield f"{name}: the {age} file has {plural(side.unverified, 'unverifiable write')}, not compared."


def _changes(before: Emitted, after: Emitted) -> Iterator[Change]:
    old, new = ({urn for urn, _ in side.aspects} for side in (before, after))
    for urn in sorted(old ^ new):
        yield Change("added" if urn in new else "removed", "entity", urn)
    for key in sorted(before.aspects.keys() | after.aspects.keys()):
        if key not in before.aspects or key not in after.aspects:
            yield Change("added" if key in after.aspects else "removed", "aspect", *key)
        elif before.aspects[key] != after.aspects[key]:
            yield Change("changed", "aspect", *key)
    for edge in sorted(before.edges ^ after.edges):
        yield Change("added" if edge in after.edges else "removed", "edge", *edge)
