"""Which entities, aspects, fields and edges one producer adds, removes or changes against another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from gate.checks.diff.sides import Side, VariantContents
from gate.checks.diff.values import with_values
from gate.checks.upgrade.fields import FieldChange, field_changes
from gate.findings import Code, Finding
from gate.profile import Volatile
from gate.text import plural
from gate.values import ABSENT


class Change(NamedTuple):
    change: Literal["added", "removed", "changed"]
    kind: Literal["entity", "aspect", "edge"]
    urn: str
    name: str | None = None  # the aspect or the relationship type
    target: str | None = None
    fields: Sequence[FieldChange] = ()  # of a changed aspect, if both values are known

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"fields": list(map(_field_json, self.fields))}


def _field_json(change: FieldChange) -> dict[str, Any]:
    sides = {age: value for age, value in (("old", change.old), ("new", change.new)) if value is not ABSENT}
    return {"path": change.path, **sides} | ({"reordered": True} if change.reordered else {})


@dataclass
class Diff:
    old: Side
    new: Side
    changes: dict[str, list[Change]] = field(default_factory=dict)  # of each variant that was compared
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def diff(old: Side, new: Side, volatile: Sequence[str] = ()) -> Diff:
    """The volatile paths of both sides' own profiles count too."""
    result, masked = Diff(old, new), Volatile([*volatile, *old.volatile, *new.volatile])
    if old.runs and new.runs and old.runs[0].profile_sha256 != new.runs[0].profile_sha256:
        result.notes.append("The profiles or their inputs differ, so a change need not be the wheel's.")
    for name, before, after in _pairs(old, new):
        if before is None or after is None:
            message = f"the variant {name} is not compared: only one side ran it"
            result.findings.append(Code.VARIANT_MISSING.warning(message))
        else:
            _compare(name, *_alike(before, after, masked), result)
    if not result.changes and all(finding.severity == "warning" for finding in result.findings):
        result.findings = [Code.VARIANT_MISSING.finding("the two sides ran no variant in common")]
    return result


def _pairs(old: Side, new: Side) -> Iterator[tuple[str, VariantContents | None, VariantContents | None]]:
    """None for a variant that a side did not run. One that its profile lacks emits nothing."""
    if (old.is_of_no_variant or new.is_of_no_variant) and len(old.variants) == len(new.variants) == 1:
        [before], [(name, after)] = old.variants.values(), new.variants.items()
        yield name, before, after
    elif not old.runs or not new.runs:
        bundle = old if old.runs else new
        raise Code.USAGE.error(f"{bundle.path} holds several variants; name one of its files in artifacts/")
    elif old.runs[0].profile != new.runs[0].profile:
        names = f"{old.runs[0].profile} and {new.runs[0].profile}"
        raise Code.BUNDLES_MIXED.error(f"the bundles come from different profiles, {names}")
    else:
        for name in old.variants | new.variants:
            yield name, _variant(old, name), _variant(new, name)


def _variant(side: Side, name: str) -> VariantContents | None:
    return side.variants.get(name) if name in side.runs[0].variants else VariantContents()


def _alike(
    before: VariantContents, after: VariantContents, volatile: Volatile
) -> tuple[VariantContents, VariantContents]:
    """Both with their values if both files are at hand, or else both with their hashes."""
    if before.gap or after.gap:
        return before, after
    if before.path and after.path:
        return with_values(before, before.path, volatile), with_values(after, after.path, volatile)
    for plain, other in ((before, after), (after, before)):
        if plain.path and not plain.run and other.run:
            message = f"{other.run.bundle.folder} holds only hashes, so only another bundle compares with it"
            raise Code.USAGE.error(message)
    return before, after


def _compare(name: str, before: VariantContents, after: VariantContents, result: Diff) -> None:
    for side in (before, after):
        if side.run and side.gap:
            message = f"the variant {name} is not compared: {side.gap}"
            result.findings.append(Code.BUNDLE_FAILED.finding(message, file=str(side.run.bundle.folder)))
    if not before.gap and not after.gap:
        result.changes[name] = list(_changes(before, after))
        result.notes += _notes(name, before, after)


def _notes(name: str, before: VariantContents, after: VariantContents) -> Iterator[str]:
    for age, side in (("old", before), ("new", after)):
        if side.run is None and side.path is None:
            yield f"The {age} profile has no variant {name}."
        if side.unverified:
            yield f"{name}: the {age} file has {plural(side.unverified, 'unverifiable write')}, not compared."


def _changes(before: VariantContents, after: VariantContents) -> Iterator[Change]:
    old, new = ({urn for urn, _ in side.aspects} for side in (before, after))
    for urn in sorted(old ^ new):
        yield Change("added" if urn in new else "removed", "entity", urn)
    for key in sorted(before.aspects.keys() | after.aspects.keys()):
        if key not in before.aspects or key not in after.aspects:
            yield Change("added" if key in after.aspects else "removed", "aspect", *key)
        elif fields := list(field_changes(before.aspects[key], after.aspects[key])):
            named = [each for each in fields if each.route]  # a hash has no fields
            yield Change("changed", "aspect", *key, fields=named)
    for edge in sorted(before.edges ^ after.edges):
        yield Change("added" if edge in after.edges else "removed", "edge", *edge)
