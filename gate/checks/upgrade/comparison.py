"""The one entry to the upgrade checks."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from gate.checks.losses.analysis import Analysis
from gate.checks.upgrade.catalog import PreviousCatalog
from gate.checks.upgrade.columns import SCHEMA, stranded_columns
from gate.checks.upgrade.drops import Drops
from gate.checks.upgrade.erasures import erasures
from gate.checks.upgrade.history import UpgradeStates, Writes, upserts
from gate.checks.upgrade.leftovers import Leftovers
from gate.checks.upgrade.lineage import lineage_changes
from gate.findings import Code, Finding
from gate.model.schema.types import Schema
from gate.model.schema.urns import entity_type
from gate.model.server.store import Store
from gate.result import Replaced, Upgrade

# What people can change in DataHub's pages, beside every aspect whose name starts with `editable`.
_EDITABLE = {
    *("globalTags", "glossaryTerms", "ownership", "domains", "applications", "structuredProperties"),
    *("institutionalMemory", "documentation", "deprecation", "status", "forms", "businessAttributes"),
    *("upstreamLineage", "dataJobInputOutput", "chartInfo", "dashboardInfo"),  # by manual lineage
    *("tagProperties", "glossaryTermInfo", "glossaryNodeInfo", "glossaryRelatedTerms"),
    *("propertyDefinition", "structuredPropertySettings", "displayProperties", "applicationProperties"),
    *("domainProperties", "dataProductProperties", "corpUserEditableInfo", "corpGroupEditableInfo"),
}


class UpgradeComparison:
    """Each analysis must have been made `after` the one before it.

    `hard_deleted` has the URN and name of each aspect that a pushing subject deleted, which no file can say.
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
        writes = _writes(previous), _writes(edits), _writes([subject])
        upgraded = subject.catalog.fork() if hard_deleted else subject.catalog
        for urn, aspect in hard_deleted:
            upgraded.put(urn, aspect, None)
        self._history = UpgradeStates(schema, *writes, preloaded, released, edited, upgraded)
        self._subject, self._knows_edits = subject, bool(edits)
        self._leftovers = Leftovers(self._history)

    def findings(self) -> list[Finding]:
        """Errors come first. Where several checks see one loss, only the most telling one reports it."""
        history, renamed = self._history, self._leftovers.renamed
        catalog, drops = PreviousCatalog(history, renamed), Drops(history)
        abandonment, emptied = catalog.abandonment(), list(drops.emptied())
        errors = [*filter(None, (catalog.deletion(), abandonment)), *emptied, *erasures(history)]

        leftovers = [
            each
            for each in self._leftovers.findings()
            if not (abandonment and each.code is Code.ENTITY_LEFT_BEHIND)
        ]
        hollow = {(each.urn, each.aspect) for each in emptied}
        stranded = [pair for pair in stranded_columns(history) if (pair[0].dataset, SCHEMA) not in hollow]
        spoilt = self._spoilt_aspects()
        partial = [
            each
            for each in drops.partial(renamed, {column.plain for column, _ in stranded})
            if (each.urn, each.aspect) not in spoilt
        ]
        warnings = [*leftovers, *(finding for _, finding in stranded), *partial]
        return list(map(self._placed, errors + warnings))

    def _spoilt_aspects(self) -> set[tuple[str | None, str | None]]:
        """Those in which the subject's patches merge stored elements, which is an error of its own."""
        return {
            (each.urn, each.aspect)
            for each in self._subject.findings
            if each.code is Code.OVERWRITTEN
            and each.severity == "error"
            and not upserts(self._history.subject.of(each.urn or "").get(each.aspect or "", ()))
        }

    def replaced(self) -> list[Replaced]:
        """Where an edit would be erased, if nobody has said what people edited."""
        if self._knows_edits:
            return []
        counts = Counter(
            (entity_type(urn), name)
            for urn, name, proposals in self._history.subject
            if (name in _EDITABLE or name.startswith("editable")) and upserts(proposals)
        )
        return [Replaced(*key, count) for key, count in sorted(counts.items())]

    def summary(self) -> Upgrade:
        return Upgrade(self.replaced(), lineage_changes(self._history, self._leftovers.edges()))

    def _placed(self, finding: Finding) -> Finding:
        if finding.record is None:  # of something that the subject lacks
            return replace(finding, file=self._subject.document.name)
        return self._subject.place(finding)


def _writes(analyses: Sequence[Analysis]) -> Writes:
    return Writes(proposal for analysis in analyses for proposal in analysis.proposals)
