"""Finds entities by the fields that the search index would hold of them."""

from collections.abc import Collection, Iterable, Sequence

from gate._gms.search.criteria import Reader, Test
from gate._gms.search.fields import Fields, sources
from gate._gms.server import Gms
from gate._schema import urns
from gate._schema.types import Schema
from gate._standin.errors import HttpError, NotModelled
from gate._standin.search.filters import Conjunction, compile_filter, field_names
from gate._standin.search.text import compile_text

# What a GraphQL search covers when it names no type.
DEFAULT_TYPES = frozenset(
    """application businessAttribute chart container corpGroup corpuser dashboard dataFlow dataJob dataProduct
    dataset document domain glossaryNode glossaryTerm mlFeature mlFeatureTable mlModel mlModelGroup
    mlPrimaryKey notebook role schemaField tag""".split()  # noqa: SIM905
)
_BUILT_IN_TYPES = {"dataHubPolicy", "dataHubRole", "dataPlatform", "dataType", "entityType", "ownershipType"}


def refuse_built_in(types: Collection[str]) -> None:
    """DataHub starts with entities of these types, which an answer would leave out."""
    if types and _BUILT_IN_TYPES.issuperset(types):
        raise NotModelled(f"a search among DataHub's built-in entities of the type `{min(types)}`")


def entity_types(schema: Schema, names: Iterable[str]) -> set[str]:
    """From the names that any of the APIs use."""
    found = set()
    for name in names:
        plain = name.replace("_", "")
        if not (entity := schema.entity(plain) or schema.entity(f"dataHub{plain}")):
            raise HttpError(400, f"`{name}` is no entity type")
        found.add(entity.name)
    return found


class Index:
    def __init__(self, gms: Gms) -> None:
        self._store, self._aspects, self._sources = gms.store, gms.schema.aspects, sources(gms.schema)
        self._fields = Fields(gms.store, gms.schema, NotModelled)

    def reader(self, name: str) -> Reader[str]:
        if name == "lowercasedUrn":
            return _lower_cased
        feeding = [self._aspects[source.aspect] for source in self._sources.get(name, ())]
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
        order: Sequence[tuple[str, bool]] = (),
    ) -> list[str]:
        """Sorted by URN, unless `order` gives fields, each with whether it descends."""
        refuse_built_in(types)
        tests = [
            self.shown(alternatives, with_removed=with_removed, with_hidden=with_hidden),
            compile_filter(alternatives, self.reader),
            compile_text(text, self._exact_reader),
        ]
        candidates = (urn for urn in self._store.entities if urns.entity_type(urn) in types)
        found = sorted(urn for urn in candidates if all(test(urn) for test in tests))
        for name, descends in reversed(order):
            found = _sorted(found, self.reader(name.removesuffix(".keyword")), descends)
        return found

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

    def _exact_reader(self, name: str) -> Reader[str]:
        if any(source.is_analysed for source in self._sources.get(name, ())):
            raise NotModelled(f"a search text on `{name}`, which is split into words; name `{name}.keyword`")
        return self.reader(name.removesuffix(".keyword"))


def _lower_cased(urn: str) -> list[str]:
    """The alias that the server gives each dataset."""
    if not (key := urns.parts_or_none(urn, "dataset", 3)):
        return []
    platform, name, environment = key
    return [urns.join("dataset", platform, name.lower(), environment)]


def _sorted(found: list[str], read: Reader[str], descends: bool) -> list[str]:
    """Those without a value come last, in either direction."""
    keys = {urn: [(isinstance(value, str), value) for value in read(urn)] for urn in found}
    pick = max if descends else min
    valued = sorted(filter(keys.__getitem__, found), key=lambda urn: pick(keys[urn]), reverse=descends)
    return valued + [urn for urn in found if not keys[urn]]
