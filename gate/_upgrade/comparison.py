"""The one entry to the upgrade checks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gate._analysis.analysis import Analysis
from gate._codes import Finding
from gate._gms.store import Store
from gate._results import Replaced, Upgrade
from gate._schema.types import Schema
from gate._schema.urns import entity_type
from gate._upgrade.columns import stranded_columns
from gate._upgrade.erasures import erasures
from gate._upgrade.history import History, Writes, upserts
from gate._upgrade.leftovers import Leftovers
from gate._upgrade.lineage import lineage_changes

# What people can change in DataHub's pages, beside every aspect whose name starts with `editable`.
_EDITABLE = {
    *("globalTags", "glossaryTerms", "ownership", "domains", "applications", "structuredProperties"),
    *("institutionalMemory", "documentation", "deprecation", "status", "forms", "businessAttributes"),
    *("upstreamLineage", "dataJobInputOutput", "chartInfo", "dashboardInfo"),  # by manual lineage
    *("tagProperties", "glossaryTermInfo", "glossaryNodeInfo", "glossaryRelatedTerms"),
    *("propertyDefinition", "structuredPropertySettings", "displayProperties", "applicationProperties"),
    *("domainProperties", "dataProductProperties", "corpUserEditableInfo", "corpGroupEditableInfo"),
}


class Comparison:
    """Each analysis must have been made `after` the one before it."""

    def __init__(
        self,
        schema: Schema,
        preload: Analysis | None,
        previous: Sequence[Analysis],
        edits: Sequence[Analysis],
        subject: Analysis,
    ) -> None:
        preloaded = preload.catalog if preload else Store()
        released = previous[-1].catalog if previous else preloaded
        edited = edits[-1].catalog if edits else released
        writes = _writes(previous), _writes(edits), _writes([subject])
        self._history = History(schema, *writes, preloaded, released, edited, subject.catalog)
        self._subject, self._knows_edits = subject, bool(edits)
        self._leftovers = Leftovers(self._history)

    def findings(self) -> list[Finding]:
        history = self._history
        found = (*erasures(history), *self._leftovers.findings(), *stranded_columns(history))
        return list(map(self._placed, found))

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
