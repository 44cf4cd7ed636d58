"""Finds the entities, aspects, fields and edges that a new release adds, removes or changes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from gate.checks.diff.sides import Side, VariantContents, read_values
from gate.checks.upgrade.fields import FieldChange, field_changes
from gate.findings import Code, Finding
from gate.host.garbage_collection import collector_paused
from gate.progress import doing, track
from gate.text import plural
from gate.values import ABSENT, is_exact_copy
from gate.volatile import Volatile


class Change(NamedTuple):
    """One entity, aspect or edge that differs. The fields' names are keys of `diff --json`."""

    change: Literal["added", "removed", "changed"]
    kind: Literal["entity", "aspect", "edge"]
    urn: str
    name: str | None = None  # the aspect or the relationship type
    target: str | None = None
    fields: Sequence[FieldChange] = ()  # of a changed aspect, if both values are known

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"fields": [_field_change_to_json(change) for change in self.fields]}


def _field_change_to_json(change: FieldChange) -> dict[str, Any]:
    """Return a changed field as JSON, without `old` or `new` where that side lacks the field."""
    document: dict[str, Any] = {"path": change.path}
    if change.old is not ABSENT:
        document["old"] = change.old
    if change.new is not ABSENT:
        document["new"] = change.new
    if change.reordered:
        document["reordered"] = True
    return document


@dataclass
class Diff:
    """The result of comparing two sides. `findings` say what could not be compared."""

    old: Side
    new: Side
    changes: dict[str, list[Change]] = field(default_factory=dict)  # of each variant that was compared
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


@collector_paused()
def compare_sides(old: Side, new: Side, volatile: Sequence[str] = ()) -> Diff:
    """Return the entities, aspects and edges that differ between two releases of a producer, by variant.

    Fields that change on every run are ignored: those at the paths in `volatile`, and those that either
    release's profile lists as volatile.
    """
    result = Diff(old, new)
    ignored = Volatile([*volatile, *old.volatile, *new.volatile])
    if old.runs and new.runs and old.runs[0].profile_sha256 != new.runs[0].profile_sha256:
        result.notes.append("The profiles or their inputs differ, so a change need not be the wheel's.")
    for name, before, after in _pair_variants(old, new):
        if before is None or after is None:
            message = f"the variant {name} is not compared: only one side ran it"
            result.findings.append(Code.VARIANT_MISSING.warning(message))
        else:
            _compare_variant(name, *_make_comparable(before, after, ignored), result)
    if not result.changes and all(finding.severity == "warning" for finding in result.findings):
        result.findings = [Code.VARIANT_MISSING.finding("the two sides ran no variant in common")]
    return result


def _pair_variants(
    old: Side, new: Side
) -> Iterator[tuple[str, VariantContents | None, VariantContents | None]]:
    """Yield each variant's name with its aspects and edges in the old release and in the new one.

    A release that did not run the variant gives None. Raise if the releases come from different profiles, or
    if one is plain files and the other has several variants.
    """
    if (old.is_ready_file or new.is_ready_file) and len(old.variants) == len(new.variants) == 1:
        [before] = old.variants.values()
        [(name, after)] = new.variants.items()
        yield name, before, after
    elif not old.runs or not new.runs:
        bundle = old if old.runs else new
        raise Code.USAGE.error(f"{bundle.path} holds several variants; name one of its files in artifacts/")
    elif old.runs[0].profile != new.runs[0].profile:
        names = f"{old.runs[0].profile} and {new.runs[0].profile}"
        raise Code.BUNDLES_MIXED.error(f"the bundles come from different profiles, {names}")
    else:
        for name in old.variants | new.variants:
            yield name, _contents_of_variant(old, name), _contents_of_variant(new, name)


def _contents_of_variant(side: Side, name: str) -> VariantContents | None:
    """Return the aspects and edges that one release of a diff emitted for the named variant.

    They are empty if the release's profile has no such variant. The result is None if it has, but the variant
    was not run.
    """
    return side.variants.get(name) if name in side.runs[0].variants else VariantContents()


def _make_comparable(
    before: VariantContents, after: VariantContents, volatile: Volatile
) -> tuple[VariantContents, VariantContents]:
    """Load the full aspect values of a variant's old and new release, if both metadata files are available.

    Otherwise both are returned unchanged, with only the aspect hashes from their bundles. Raise a usage error
    if one is a plain file and the other has only hashes.
    """
    if before.why_incomplete or after.why_incomplete:
        return before, after
    if before.path and after.path:
        with doing("the old release"):
            before = read_values(before, before.path, volatile)
        with doing("the new release"):
            after = read_values(after, after.path, volatile)
        return before, after
    for contents, other in ((before, after), (after, before)):
        is_plain_file = contents.path and not contents.run
        if is_plain_file and other.run:
            message = f"{other.run.bundle.folder} holds only hashes, so only another bundle compares with it"
            raise Code.USAGE.error(message)
    return before, after


def _compare_variant(name: str, before: VariantContents, after: VariantContents, result: Diff) -> None:
    """Add the differences between a variant's old and new metadata to `result`.

    If a release's run did not record all of its metadata, add an error for that release instead.
    """
    for contents in (before, after):
        if contents.run and contents.why_incomplete:
            message = f"the variant {name} is not compared: {contents.why_incomplete}"
            result.findings.append(Code.BUNDLE_FAILED.finding(message, file=str(contents.run.bundle.folder)))
    if not before.why_incomplete and not after.why_incomplete:
        result.changes[name] = list(_find_changes(before, after))
        result.notes += _notes_on_variant(name, before, after)


def _notes_on_variant(name: str, before: VariantContents, after: VariantContents) -> Iterator[str]:
    """Yield a note for each of two releases that lacks the variant or has writes that were not compared."""
    for age, contents in (("old", before), ("new", after)):
        if contents.run is None and contents.path is None:
            yield f"The {age} profile has no variant {name}."
        if contents.unverified:
            writes = plural(contents.unverified, "unverifiable write")
            yield f"{name}: the {age} file has {writes}, not compared."


def _find_changes(before: VariantContents, after: VariantContents) -> Iterator[Change]:
    """Yield the entities, then the aspects, then the edges that differ, each in sorted order."""
    old_urns = {urn for urn, _ in before.aspects}
    new_urns = {urn for urn, _ in after.aspects}
    for urn in sorted(old_urns ^ new_urns):
        yield Change("added" if urn in new_urns else "removed", "entity", urn)
    # Most aspects are as they were, so those are ruled out before anything is sorted or walked.
    keys = [
        key for key, old in before.aspects.items() if not is_exact_copy(old, after.aspects.get(key, ABSENT))
    ]
    keys += [key for key in after.aspects if key not in before.aspects]
    for key in track(sorted(keys), "aspect"):
        if key not in before.aspects or key not in after.aspects:
            yield Change("added" if key in after.aspects else "removed", "aspect", *key)
        elif differences := list(field_changes(before.aspects[key], after.aspects[key])):
            fields = [change for change in differences if change.route]  # a hash has no fields
            yield Change("changed", "aspect", *key, fields=fields)
    for edge in sorted(before.edges ^ after.edges):
        yield Change("added" if edge in after.edges else "removed", "edge", *edge)
