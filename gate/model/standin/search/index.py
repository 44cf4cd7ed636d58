"""Finds entities by the fields that the search index would hold of them."""

from collections.abc import Callable, Collection, Iterable, Sequence

from gate.model.schema import urns
from gate.model.schema.types import Schema
from gate.model.server.search.criteria import Reader, Test, field_of
from gate.model.server.search.fields import Fields, sources
from gate.model.server.server import ServerModel
from gate.model.server.store import Value
from gate.model.standin import start_up
from gate.model.standin.errors import HttpError, NotModelled
from gate.model.standin.search.filters import Conjunction, compile_filter, criteria_of, field_names
from gate.model.standin.search.text import compile_text

# What a GraphQL search covers when it names no type.
DEFAULT_TYPES = frozenset(
    """application businessAttribute chart container corpGroup corpuser dashboard dataFlow dataJob dataProduct
    dataset document domain glossaryNode glossaryTerm mlFeature mlFeatureTable mlModel mlModelGroup
    mlPrimaryKey notebook role schemaField tag""".split()  # noqa: SIM905
)
_PROPERTY = "structuredProperties."


def entity_types(schema: Schema, names: Iterable[str]) -> set[str]:
    """The registry's names for these, which may be in any letter case."""
    found = set()
    for name in names:
        if not (entity := schema.entity(name)):
            raise HttpError(400, f"`{name}` is no entity type")
        found.add(entity.name)
    return found


class _FieldsWithBuiltIns(Fields):
    def __init__(self, gms: ServerModel) -> None:
        super().__init__(gms.store, gms.schema, NotModelled)
        self._schema = gms.schema

    def indexed(self, urn: str, aspect: str) -> Value | None:
        stored = super().indexed(urn, aspect)
        return start_up.value(urn, aspect, self._schema) if stored is None else stored


class SearchIndex:
    def __init__(self, gms: ServerModel) -> None:
        self._store, self._schema, self._sources = gms.store, gms.schema, sources(gms.schema)
        self._fields = _FieldsWithBuiltIns(gms)

    def reader(self, name: str) -> Reader[str]:
        if name.startswith(_PROPERTY) and not self._definition(name):
            return self._undefined_property(name)
        feeding = [self._schema.aspects[source.aspect] for source in self._sources.get(name, ())]
        if feeding and all(each.timeseries or each.name == "assertionRunSummary" for each in feeding):
            raise NotModelled(f"the search field `{name}`, which the server fills from timeseries points")
        return self._fields.reader(name)

    def search(
        self,
        types: Collection[str],
        text: str = "*",
        alternatives: Sequence[Conjunction] | None = None,
        *,
        with_removed: bool = False,
        with_hidden: bool = False,
        with_built_in: bool = True,
        order: Sequence[tuple[str, bool]] = (),
    ) -> list[str]:
        """Sorted by URN, unless `order` gives fields, each with whether it descends."""
        self.refuse_deleted_properties(alternatives)
        tests = [
            self.shown(alternatives, with_removed=with_removed, with_hidden=with_hidden),
            self.matching(alternatives, self.reader),
            compile_text(text, self._exact_reader),
        ]
        stored = {urn for urn in self._store.entities if urns.entity_type(urn) in types}
        built_in = start_up.urns_of(types, self._schema) if with_built_in else set()
        found = [urn for urn in sorted(stored | built_in) if all(test(urn) for test in tests)]
        start_up.refuse_listing(urn for urn in found if urn not in stored)
        for name, descends in reversed(order):
            found = _sorted(found, self.reader(name.removesuffix(".keyword")), descends)
        return found

    def matching(
        self, alternatives: Sequence[Conjunction] | None, reader: Callable[[str], Reader[str]]
    ) -> Test[str]:
        """Any filter, even an empty one, also leaves out all but the latest version of a set."""
        for criterion in criteria_of(alternatives):
            is_date = self._definition(field_of(criterion.field)).get("valueType", "").endswith("date")
            if is_date and criterion.condition not in ("EXISTS", "IS_NULL"):
                raise NotModelled(f"comparing the dates of `{criterion.field}`")
        matches, is_latest = compile_filter(alternatives, reader), self.reader("isLatest")
        return lambda urn: alternatives is None or (all(is_latest(urn)) and matches(urn))

    def refuse_deleted_properties(self, alternatives: Sequence[Conjunction] | None) -> None:
        for name in sorted(field_names(alternatives)):
            if name.startswith(_PROPERTY) and self._store.is_removed(urn := _property_urn(name)):
                raise HttpError(400, f"the filter names {urn}, which is soft-deleted")

    def shown(
        self, alternatives: Sequence[Conjunction] | None, *, with_removed: bool, with_hidden: bool
    ) -> Test[str]:
        """A search leaves out soft-deleted entities and hidden stages, unless its filter names them."""
        named = field_names(alternatives)
        with_removed |= "removed" in named
        with_hidden |= "lifecycleStage" in named

        def test(urn: str) -> bool:
            status = self._fields.indexed(urn, "status") or {}
            stage = self._store.value(status.get("lifecycleStage", ""), "lifecycleStageTypeInfo") or {}
            is_hidden = stage.get("settings", {}).get("hideInSearch")
            return (with_removed or not status.get("removed")) and (with_hidden or not is_hidden)

        return test

    def _definition(self, field: str) -> Value:
        """That of the structured property which a field names, or nothing."""
        if not field.startswith(_PROPERTY):
            return {}
        return self._store.value(_property_urn(field), "propertyDefinition") or {}

    def _undefined_property(self, field: str) -> Reader[str]:
        """GMS then asks the index for that very field. Its own are named with `_` in place of `.`."""
        name = field.removeprefix(_PROPERTY)
        defined = (urn for urn in self._store.entities if self._store.row(urn, "propertyDefinition"))
        own_names = {urn.rpartition(":")[2].replace(".", "_") for urn in defined}
        if name in own_names or name.startswith("_versioned.") or name.endswith((".delimited", ".ngram")):
            raise NotModelled(f"the index's own field `{field}`; name the property by its id")
        return lambda urn: []

    def _exact_reader(self, name: str) -> Reader[str]:
        if name.startswith(_PROPERTY):
            raise NotModelled(f"a search text on `{name}`; use a filter")
        if any(source.is_analysed for source in self._sources.get(name, ())):
            raise NotModelled(f"a search text on `{name}`, which is split into words; name `{name}.keyword`")
        return self.reader(name.removesuffix(".keyword"))


def _property_urn(field: str) -> str:
    return urns.join("structuredProperty", field.removeprefix(_PROPERTY))


def _sorted(found: list[str], read: Reader[str], descends: bool) -> list[str]:
    """Those without a value come last, in either direction."""
    keys = {urn: [(isinstance(value, str), value) for value in read(urn)] for urn in found}
    pick = max if descends else min
    valued = sorted(filter(keys.__getitem__, found), key=lambda urn: pick(keys[urn]), reverse=descends)
    return valued + [urn for urn in found if not keys[urn]]
