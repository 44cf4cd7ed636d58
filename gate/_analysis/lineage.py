"""Lineage that DataHub will store, but that probably does not lead where its producer meant."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import islice
from typing import Any

from gate._analysis.ledger import Ledger
from gate._analysis.patch import FINE_GRAINED
from gate._codes import Code, Finding
from gate._schema import urns
from gate._text import compact
from gate._values import Steps, json_path, texts_at, values_at

_FINE_GRAINED_PATHS = [[FINE_GRAINED, "*", "upstreams", "*"], [FINE_GRAINED, "*", "downstreams", "*"]]
_COLUMN_PATHS = {
    "upstreamLineage": _FINE_GRAINED_PATHS,
    "dataJobInputOutput": [*_FINE_GRAINED_PATHS, ["inputDatasetFields", "*"], ["outputDatasetFields", "*"]],
    "inputFields": [["fields", "*", "schemaFieldUrn"]],
}

Name = tuple[str, str, str]  # platform, name and environment, in lower case


class Lineage:
    """Looks over the final lineage of the ledger's latest file."""

    def __init__(self, ledger: Ledger, rules: urns.UrnRules) -> None:
        self._ledger, self._rules = ledger, rules
        self._column = cache(lambda urn: urns.parts_or_none(urn, "schemaField", 2))
        self._nearest = cache(lambda target: list(islice(self._near(target), 3)))  # one may be the source
        self._schema = cache(self._read_schema)
        self.undefined_targets: set[str] = set()
        self.findings: list[Finding] = []
        for (urn, name), slot in ledger.slots.items():
            aspect = ledger.schema.aspects.get(name)
            if aspect and aspect.relationships and slot.own and slot.value is not None:
                found = list(self._tables(urn, name, slot.value))
                if name in _COLUMN_PATHS:
                    found += [*self._columns(name, slot.value), *self._unlinked(urn, name, slot.value)]
                self.findings += map(slot.own[-1].locate, found)

    def _tables(self, source: str, aspect: str, value: Any) -> Iterator[Finding]:
        paths = (rule.path for rule in self._ledger.schema.aspects[aspect].relationships if rule.is_lineage)
        targets = {target: steps for path in paths for steps, target in values_at(value, path)}
        for target, steps in targets.items():
            if target in self._ledger.entities:
                continue
            self.undefined_targets.add(target)
            if near := next((match for match in self._nearest(target) if match[0] != source), None):
                message = f"the edge's target differs only in its {near[1]} from {near[0]}, which is defined"
                yield _warning(Code.NEAR_MISS_TARGET, message, steps, target)
            elif not self._rules.in_value(target) and (reason := self._rules.as_entity(target)):
                yield _warning(
                    Code.URN_INVALID, f"no entity can have the edge's target URN: {reason}", steps, target
                )

    def _near(self, target: str) -> Iterator[tuple[str, str]]:
        """Defined datasets that are nearly the target, and what sets each apart."""
        if not (name := _name(target)):
            return
        platform, table, environment = name
        for urn, other in self._datasets.get((platform, table, True), ()):
            yield urn, "letter case" if other == environment else "environment"
        for key in ((platform, table, False), (platform, table.partition(".")[2], True)):
            yield from (
                (urn, "platform instance")
                for urn, other in self._datasets.get(key, ())
                if other == environment
            )

    @cached_property
    def _datasets(self) -> dict[tuple[str, str, bool], list[tuple[str, str]]]:
        """Each dataset and its environment: by platform and full name, and by the name less an instance."""
        found = defaultdict(list)
        for urn in self._ledger.entities:
            if name := _name(urn):
                platform, table, environment = name
                instance = self._instance(urn)
                bare = table[len(instance) + 1 :] if instance and table.startswith(f"{instance}.") else None
                found[platform, table, True].append((urn, environment))
                found[platform, bare or table.partition(".")[2], False].append((urn, environment))
        return found

    def _instance(self, dataset: str) -> str:
        instance = "".join(texts_at(self._value(dataset, "dataPlatformInstance"), "instance"))
        found = urns.parts_or_none(instance, "dataPlatformInstance", 2)
        return found[1].lower() if found else ""

    def _value(self, urn: str, aspect: str) -> Any:
        slot = self._ledger.slots.get((urn, aspect))
        return slot and slot.value

    def _read_schema(self, dataset: str) -> tuple[set[str], dict[str, str]]:
        """Every spelling of the dataset's columns, and the same by their lower case."""
        paths = texts_at(self._value(dataset, "schemaMetadata"), "fields", "*", "fieldPath")
        names = {urns.unescape(name) for path in paths for name in (path, urns.column_name(path))}
        return names, {name.lower(): name for name in sorted(names)}

    def _columns(self, aspect: str, value: Any) -> Iterator[Finding]:
        named = {urn: steps for path in _COLUMN_PATHS[aspect] for steps, urn in values_at(value, path)}
        for urn, steps in named.items():
            if not (found := self._column(urn)):
                continue
            names, by_lower_case = self._schema(found[0])
            column = urns.column_name(urns.unescape(found[1]))
            if names and column not in names:
                hint = f"; did you mean `{near}`?" if (near := by_lower_case.get(column.lower())) else ""
                message = f"the schema of {found[0]} has no column `{column}`{hint}"
                yield _warning(Code.COLUMN_NOT_IN_SCHEMA, message, steps, urn)

    def _unlinked(self, holder: str, aspect: str, value: Any) -> Iterator[Finding]:
        """Column edges whose datasets no table-level edge of the same aspect, or no job, connects."""
        for side, edge_type in (("upstreams", "Consumes"), ("downstreams", "Produces")):
            if aspect == "upstreamLineage" and side == "upstreams":
                linked = {holder, *texts_at(value, "upstreams", "*", "dataset")}
            elif aspect == "dataJobInputOutput":
                linked = self._job_datasets(value, edge_type)
            else:
                continue
            for steps, urn in values_at(value, (FINE_GRAINED, "*", side, "*")):
                dataset = (self._column(urn) or [urn])[0]
                if dataset not in linked and urns.entity_type(dataset) == "dataset":
                    linked.add(dataset)
                    if self._jobs[holder, "Produces"].isdisjoint(self._jobs[dataset, "Consumes"]):
                        message = f"a column edge involves {dataset}, but no table-level edge does"
                        yield _warning(Code.COLUMN_WITHOUT_TABLE_EDGE, message, steps, urn)

    def _job_datasets(self, value: Any, edge_type: str) -> set[str]:
        rules = self._ledger.schema.aspects["dataJobInputOutput"].relationships
        return {target for rule in rules if rule.name == edge_type for target in texts_at(value, *rule.path)}

    @cached_property
    def _jobs(self) -> dict[tuple[str, str], set[str]]:
        """The jobs that have an edge to a dataset, by that dataset and the edge's type."""
        found = defaultdict(set)
        for (job, name), slot in self._ledger.slots.items():
            for edge_type in ("Consumes", "Produces") if name == "dataJobInputOutput" else ():
                for dataset in self._job_datasets(slot.value, edge_type):
                    found[dataset, edge_type].add(job)
        return found


def _name(urn: str) -> Name | None:
    found = urns.parts_or_none(urn, "dataset", 3)
    return (found[0].lower(), found[1].lower(), found[2].lower()) if found else None


def _warning(code: Code, message: str, steps: Steps, urn: str) -> Finding:
    return code.warning(message, path=json_path(steps), observed=compact(urn))
