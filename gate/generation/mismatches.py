"""Compares the entities and counts that a producer emitted with those that a variant lists.

Each difference is a `profile-mismatch` finding. One that has the same cause as an earlier one `follows` it,
so that reports show the cause once.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace

from gate.checks.upgrade.edits import join_first_few
from gate.findings import Code, Finding, FindingKey
from gate.generation.replacements import describe_replacement, find_replacements
from gate.model.schema.urns import entity_type
from gate.profile import ExpectedEntity, Variant
from gate.text import compact
from gate.values import find_differences

_ABSENT = "absent"


class VariantComparison:
    """Collects the findings for one variant. Compare the entities first, since they explain the counts."""

    def __init__(self, variant: Variant) -> None:
        self.findings: list[Finding] = []
        self._variant = variant
        self._first_by_cause: dict[Hashable, FindingKey] = {}
        self._replaced: dict[str, str] = {}  # the emitted URN of an entity, by the expected one
        # By aspect: how many entities more than listed have it, and the first finding that says so.
        self._surplus: Counter[str] = Counter()
        self._surplus_causes: dict[str, FindingKey] = {}

    def compare_entities(self, actual: Mapping[str, ExpectedEntity]) -> None:
        """Report each listed entity that is missing or different, and each unlisted one unless `at_least`."""
        listed = self._variant.entities
        missing = listed.keys() - actual.keys()
        unlisted = actual.keys() - listed.keys()
        self._replaced = find_replacements(missing, unlisted)
        unlisted -= set(self._replaced.values())

        for urn, emitted_urn in sorted(self._replaced.items()):
            change = describe_replacement(urn, emitted_urn)
            message = f"the file lacks an entity of the profile, and has one with {change} in its place"
            cause = self._add(message, change, urn=urn, expected=urn, observed=emitted_urn)
            self._compare_entity(emitted_urn, listed[urn], actual[emitted_urn], cause)
        candidates = _describe_candidates(unlisted)
        for urn in sorted(missing - self._replaced.keys()):
            observed = candidates.get(entity_type(urn))
            cause = self._add("the file lacks an entity of the profile", urn=urn, observed=observed)
            self._note_surplus(listed[urn].aspects, -1, cause)
        for urn in sorted(listed.keys() - missing):
            self._compare_entity(urn, listed[urn], actual[urn])
        if not self._variant.at_least:
            for urn in sorted(unlisted):
                cause = self._add("the profile does not list this entity", urn=urn)
                self._note_surplus(actual[urn].aspects, 1, cause)

    def compare_counts(self, proposals: int, by_aspect: Counter[str]) -> None:
        """Report a number of proposals, for an aspect or in all, that is not as the variant expects."""
        variant = self._variant
        expected = Counter(variant.counts)
        for name in sorted(expected.keys() | by_aspect.keys()) if expected else ():
            if not self._is_acceptable(expected[name], by_aspect[name]):
                surplus = by_aspect[name] - expected[name]
                self._surplus_causes[name] = self._add(
                    "an aspect's count differs",
                    follows=self._surplus_causes.get(name) if surplus == self._surplus[name] else None,
                    aspect=name,
                    expected=str(expected[name]),
                    observed=str(by_aspect[name]),
                )
                self._surplus[name] = surplus
        if variant.proposals is not None and not self._is_acceptable(variant.proposals, proposals):
            is_explained = proposals - variant.proposals == self._surplus.total()
            self._add(
                "the number of proposals differs",
                follows=next(iter(self._surplus_causes.values())) if is_explained else None,
                expected=str(variant.proposals),
                observed=str(proposals),
            )

    def _is_acceptable(self, expected: int, actual: int) -> bool:
        return actual >= expected if self._variant.at_least else actual == expected

    def _compare_entity(
        self, urn: str, expected: ExpectedEntity, actual: ExpectedEntity, follows: FindingKey | None = None
    ) -> None:
        """Report each difference from the aspects, edges and field values that are listed for an entity."""
        lost = frozenset(expected.aspects).difference(actual.aspects)
        added = frozenset(() if self._variant.at_least else actual.aspects).difference(expected.aspects)
        changed_aspects = None
        if lost or added:
            changed_aspects = self._add(
                "the aspects differ",
                (lost, added),
                follows,
                urn=urn,
                expected=compact(sorted(set(expected.aspects))),
                observed=compact(sorted(actual.aspects)),
            )
            self._note_surplus(lost, -1, changed_aspects)
            self._note_surplus(added, 1, changed_aspects)

        for relationship in sorted(expected.edges.keys() | actual.edges.keys()):
            listed = set(expected.edges.get(relationship, ()))
            emitted = set(actual.edges.get(relationship, ()))
            # The edges of one type come and go together with the aspect that states them.
            went_with_aspect = (lost and not emitted) or (added and not listed)
            cause = changed_aspects if went_with_aspect else follows
            self._compare_edges(urn, relationship, listed - emitted, emitted - listed, cause)

        for aspect, pinned in expected.values.items():
            fields = {name: value for name, value in actual.values.get(aspect, {}).items() if name in pinned}
            for difference in find_differences(self._with_replaced_urns(pinned, fields), fields):
                details = difference.details
                alike = (details["path"], details["observed"])
                cause = changed_aspects if aspect in lost else follows
                self._add("a value differs", alike, cause, urn=urn, aspect=aspect, **details)

    def _compare_edges(
        self, urn: str, relationship: str, missing: set[str], unlisted: set[str], follows: FindingKey | None
    ) -> None:
        """Report an entity's missing and unlisted edges of one type, as one finding where they pair up.

        An edge that only moved along with a replaced entity is left to the finding on that entity.
        """
        moved = {target for target in missing if self._replaced.get(target) in unlisted}
        missing = missing - moved
        unlisted = unlisted - {self._replaced[target] for target in moved}
        replaced = find_replacements(missing, unlisted)
        unlisted -= set(replaced.values())
        candidates = _describe_candidates(unlisted)

        place = {"urn": urn, "path": f"edges.{relationship}"}
        for target in sorted(missing):
            message = f"the file lacks a {relationship} edge"
            alike: Hashable = ("edge to", target)
            observed = candidates.get(entity_type(target), _ABSENT)
            if target in replaced:
                observed = replaced[target]
                alike = describe_replacement(target, observed)
                message += f", and has one with {alike} in its place"
            self._add(message, alike, follows, expected=target, observed=observed, **place)
        if not self._variant.at_least:
            for target in sorted(unlisted):
                message = f"the profile does not list this {relationship} edge"
                self._add(message, ("edge to", target), follows, expected=_ABSENT, observed=target, **place)

    def _with_replaced_urns(
        self, pinned: Mapping[str, object], emitted: Mapping[str, object]
    ) -> dict[str, object]:
        """Return pinned fields with the emitted URN in each that only moved along with a replaced entity."""
        fields = dict(pinned)
        for name, value in pinned.items():
            if isinstance(value, str) and self._replaced.get(value, value) == emitted.get(name):
                fields[name] = emitted[name]
        return fields

    def _note_surplus(self, aspects: Collection[str], change: int, cause: FindingKey) -> None:
        """Note that a finding accounts for one proposal more or fewer of each of these aspects."""
        for name in sorted(aspects):
            self._surplus[name] += change
            self._surplus_causes.setdefault(name, cause)

    def _add(
        self, message: str, alike: Hashable = None, follows: FindingKey | None = None, **details: object
    ) -> FindingKey:
        """Add a finding, and return the key of the finding that stands for its cause, which may be itself.

        Findings with equal values of `alike` have one cause, for which the first of them stands.
        """
        finding = Code.PROFILE_MISMATCH.finding(message, **details)
        if follows is None and alike is not None:
            follows = self._first_by_cause.get(alike)
            self._first_by_cause.setdefault(alike, finding.key)
        self.findings.append(replace(finding, follows=follows))
        return follows or finding.key


def _describe_candidates(unlisted: Collection[str]) -> dict[str, str]:
    """Return, by entity type, what to show as observed for a missing URN that has no one replacement."""
    by_type = defaultdict(list)
    for urn in sorted(unlisted):
        by_type[entity_type(urn)].append(urn)
    return {
        kind: f"{_ABSENT}; emitted but not in the profile: {join_first_few(urns)}"
        for kind, urns in by_type.items()
    }
