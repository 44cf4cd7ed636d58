"""The entry point of the upgrade checks. It runs each check, and reports each loss only once."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Literal

from gate.checks.losses.analysis import Analysis
from gate.checks.upgrade.catalog import PreviousCatalog
from gate.checks.upgrade.columns import SCHEMA_METADATA, find_stranded_columns
from gate.checks.upgrade.consequences import mark_consequences
from gate.checks.upgrade.drops import DroppedValues
from gate.checks.upgrade.erasures import find_erased_edits
from gate.checks.upgrade.leftovers import Leftovers
from gate.checks.upgrade.states import UpgradeStates, WritesByEntity, owning_entity, replaces_aspect
from gate.findings import Code, Finding
from gate.model.schema.types import Schema
from gate.model.schema.urns import entity_type
from gate.model.server.graph import ASPECTS_WITH_COLUMN_LINEAGE, derive_edges
from gate.model.server.store import Store
from gate.result import LineageChange, Replaced, Upgrade

# What people can change in DataHub's pages, beside every aspect whose name starts with `editable`.
_EDITABLE = {
    *("globalTags", "glossaryTerms", "ownership", "domains", "applications", "structuredProperties"),
    *("institutionalMemory", "documentation", "deprecation", "status", "forms", "businessAttributes"),
    *("upstreamLineage", "dataJobInputOutput", "chartInfo", "dashboardInfo"),  # by manual lineage
    *("tagProperties", "glossaryTermInfo", "glossaryNodeInfo", "glossaryRelatedTerms"),
    *("propertyDefinition", "structuredPropertySettings", "displayProperties", "applicationProperties"),
    *("domainProperties", "dataProductProperties", "corpUserEditableInfo", "corpGroupEditableInfo"),
}

_Link = tuple[str, str]  # an upstream and a downstream entity
_EdgeKey = tuple[str, str, str]  # an edge's source, type and target
_Links = dict[_Link, set[_EdgeKey]]


class UpgradeComparison:
    """Compares the catalog before and after the subject, which is the new release.

    The analyses are given in the order of their ingestion, and each must have been made `after` the one
    before it. `hard_deleted` has the URN and name of each aspect that the subject deleted in a push, which
    no file can express.
    """

    def __init__(
        self,
        schema: Schema,
        preload: Analysis | None,
        previous: Sequence[Analysis],
        edits: Sequence[Analysis],
        subject: Analysis,
        hard_deleted: Collection[tuple[str, str]] = (),
    ) -> None:
        preloaded = preload.catalog if preload else Store()
        released = previous[-1].catalog if previous else preloaded
        edited = edits[-1].catalog if edits else released
        upgraded = subject.catalog.fork() if hard_deleted else subject.catalog
        for urn, aspect in hard_deleted:
            upgraded.put(urn, aspect, None)
        self._states = UpgradeStates(
            schema,
            previous=_group_writes(previous),
            edits=_group_writes(edits),
            subject=_group_writes([subject]),
            preloaded=preloaded,
            released=released,
            edited=edited,
            upgraded=upgraded,
        )
        self._subject = subject
        self._has_edits = bool(edits)
        self._leftovers = Leftovers(self._states)

    def findings(self) -> list[Finding]:
        """Return the findings on what the new release deletes, erases or leaves behind, errors first.

        A loss that several checks detect is reported only once.
        """
        states = self._states
        renamed = self._leftovers.renamed
        catalog = PreviousCatalog(states, renamed)
        dropped = DroppedValues(states)

        abandonment = catalog.find_abandonment()
        emptied = list(dropped.find_emptied_aspects())
        errors = [finding for finding in (catalog.find_mass_deletion(), abandonment) if finding]
        errors += emptied
        errors += find_erased_edits(states)

        warnings = list(self._leftovers.findings())
        if abandonment:
            warnings = [finding for finding in warnings if finding.code is not Code.ENTITY_LEFT_BEHIND]
        emptied_aspects = {(finding.urn, finding.aspect) for finding in emptied}
        stranded_columns = set()
        for column, finding in find_stranded_columns(states):
            if (column.dataset, SCHEMA_METADATA) not in emptied_aspects:
                stranded_columns.add(column.plain)
                warnings.append(finding)
        merged_aspects = self._find_aspects_merged_by_patches()
        for finding in dropped.find_partial_drops(renamed, stranded_columns):
            if (finding.urn, finding.aspect) not in merged_aspects:
                warnings.append(finding)
        marked = mark_consequences(errors + warnings, self._subject.findings, states)
        return [self._place(finding) for finding in marked]

    def _find_aspects_merged_by_patches(self) -> set[tuple[str | None, str | None]]:
        """Return the URN and name of each aspect that the new release patches with an `overwritten` error.

        Such a patch merges stored array elements, and that loss needs no second finding.
        """
        merged = set()
        for finding in self._subject.findings:
            if finding.code is Code.OVERWRITTEN and finding.severity == "error":
                writes = self._states.subject.to_entity(finding.urn or "").get(finding.aspect or "", ())
                if not replaces_aspect(writes):
                    merged.add((finding.urn, finding.aspect))
        return merged

    def replaced(self) -> list[Replaced]:
        """Count, by entity type and aspect, the user-editable aspects that the new release overwrites.

        Such a write would erase any edit made in DataHub's UI. The list is empty if users' real edits are
        given, since the findings then say what is erased.
        """
        if self._has_edits:
            return []
        counts = Counter(
            (entity_type(urn), name)
            for urn, name, writes in self._states.subject
            if (name in _EDITABLE or name.startswith("editable")) and replaces_aspect(writes)
        )
        return [Replaced(*key, count) for key, count in sorted(counts.items())]

    def summary(self) -> Upgrade:
        """Return what a report shows of the upgrade: the replaced aspects, and the changes to lineage."""
        stale = {(edge.source, edge.type, edge.target) for edge in self._leftovers.stale_edges()}
        return Upgrade(
            self.replaced(),
            _compare_lineage(self._states, stale, _find_lineage_links),
            _compare_lineage(self._states, stale, _find_column_links),
        )

    def _place(self, finding: Finding) -> Finding:
        """Return the finding with its file and line in the new release, or without a record only a file."""
        if finding.record is None:
            return replace(finding, file=self._subject.document.name)
        return self._subject.place(finding)


def _group_writes(analyses: Sequence[Analysis]) -> WritesByEntity:
    """Return the proposals of all the analyses, grouped by entity and aspect."""
    return WritesByEntity(proposal for analysis in analyses for proposal in analysis.proposals)


def _compare_lineage(
    states: UpgradeStates, stale: set[_EdgeKey], find_links: Callable[[Store, Schema], _Links]
) -> list[LineageChange]:
    """Classify each lineage link as added, removed, kept, or stale: still shown but no longer emitted."""
    before = find_links(states.edited, states.schema)
    after = find_links(states.upgraded, states.schema)
    changes = [LineageChange(*link, "removed") for link in before if link not in after]
    for link, edges in after.items():
        change: Literal["added", "stale", "kept"] = "kept"
        if link not in before:
            change = "added"
        elif edges <= stale:
            change = "stale"
        changes.append(LineageChange(*link, change))
    return sorted(changes, key=lambda change: (change.upstream, change.downstream))


def _find_lineage_links(store: Store, schema: Schema) -> _Links:
    """Map each (upstream, downstream) pair of URNs in the stored lineage to the edges that link it.

    Pairs with a soft-deleted entity are left out, since DataHub hides them.
    """
    links: _Links = {}
    for urn, rows in store.entities.items():
        if store.is_removed(urn):
            continue
        for name, row in rows.items():
            for relationship in schema.aspects[name].relationships:
                if not relationship.is_lineage:
                    continue
                for target in relationship.targets.values(row.value):
                    if not store.is_removed(target):
                        link = (target, urn) if relationship.is_upstream else (urn, target)
                        links.setdefault(link, set()).add((urn, relationship.name, target))
    return links


def _find_column_links(store: Store, schema: Schema) -> _Links:
    """Map each (upstream, downstream) pair of columns in the stored lineage to the edge that links it.

    Pairs that a soft-deleted entity states, or that end in one, are left out.
    """
    links: _Links = {}
    for urn, rows in store.entities.items():
        for name in rows.keys() & {*ASPECTS_WITH_COLUMN_LINEAGE, "inputFields"}:
            for edge in derive_edges(urn, schema.aspects[name], rows[name].value):
                if edge.source == urn and not edge.lifecycle_owner:
                    continue  # This is one of the entity's own relationships.
                entities = urn, owning_entity(edge.source), owning_entity(edge.target)
                if not any(map(store.is_removed, entities)):
                    links[edge.target, edge.source] = {(edge.source, edge.type, edge.target)}
    return links
