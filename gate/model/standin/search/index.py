"""Finds entities by the fields that DataHub's search index would have for them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from gate.model.schema import urns
from gate.model.schema.types import Schema
from gate.model.server import built_in
from gate.model.server.search import (
    FieldReader,
    Predicate,
    SearchFields,
    list_field_sources,
    strip_keyword_suffix,
)
from gate.model.server.server import ServerModel
from gate.model.server.store import Value
from gate.model.standin.search.filters import (
    Conjunction,
    compile_filter,
    compile_query_text,
    list_criteria,
    list_filtered_fields,
)
from gate.model.standin.wire import HttpError, NotModelled

# What a GraphQL search covers when it names no type.
DEFAULT_TYPES = frozenset(
    """application businessAttribute chart container corpGroup corpuser dashboard dataFlow dataJob dataProduct
    dataset document domain glossaryNode glossaryTerm mlFeature mlFeatureTable mlModel mlModelGroup
    mlPrimaryKey notebook role schemaField tag""".split()  # noqa: SIM905
)
_PROPERTY_PREFIX = "structuredProperties."


class SortKey(NamedTuple):
    """One field by which search results are sorted."""

    field: str
    descending: bool = False
    missing_first: bool = False  # whether the entities without a value come first, in either direction


def resolve_entity_types(schema: Schema, names: Iterable[str]) -> set[str]:
    """Return the registry's spelling of entity types given in any letter case. An unknown one gets a 400."""
    resolved = set()
    for name in names:
        entity_type = schema.entity(name)
        if not entity_type:
            raise HttpError(400, f"`{name}` is not an entity type")
        resolved.add(entity_type.name)
    return resolved


def refuse_unlisted_types(types: Iterable[str]) -> None:
    """Raise NotModelled if one of these types has built-in entities that the model does not list."""
    if unlisted := built_in.UNLISTED_TYPES.intersection(types):
        raise NotModelled(f"a search that finds DataHub's built-in entities of the type `{min(unlisted)}`")


class SearchIndex:
    """Answers searches from the model's current state."""

    def __init__(self, gms: ServerModel) -> None:
        self._store = gms.store
        self._schema = gms.schema
        self._sources = list_field_sources(gms.schema)
        self._fields = SearchFields(gms.store, gms.schema, NotModelled)

    def search(
        self,
        types: Collection[str],
        text: str = "*",
        alternatives: Sequence[Conjunction] | None = None,
        *,
        with_removed: bool = False,
        with_hidden: bool = False,
        with_unlisted: bool = True,
        order: Sequence[SortKey] = (),
    ) -> list[str]:
        """Return the URNs of the entities of these types that match the query text and the filter.

        They are sorted by `order`, and then by URN.
        Unless `with_unlisted` is false, a search that would find start-up's own records raises NotModelled.
        """
        self.refuse_soft_deleted_properties(alternatives)
        tests = [
            self.build_visibility_test(alternatives, with_removed=with_removed, with_hidden=with_hidden),
            self.build_filter_test(alternatives, self.build_reader),
            compile_query_text(text, self._build_query_text_reader),
        ]
        if with_unlisted:
            for entity_type in built_in.UNLISTED_TYPES.intersection(types):
                made_up_urn = urns.join(entity_type, "unlisted")  # It stands for all of the type.
                if all(test(made_up_urn) for test in tests):
                    refuse_unlisted_types([entity_type])
        candidates = sorted(urn for urn in self._store.urns() if urns.entity_type(urn) in types)
        found = [urn for urn in candidates if all(test(urn) for test in tests)]
        for key in reversed(order):
            found = _sort_by_field(found, self.build_reader(key.field.removesuffix(".keyword")), key)
        return found

    def build_reader(self, name: str) -> FieldReader[str]:
        """Return a function that gives an entity's indexed values of this search field."""
        if name.startswith(_PROPERTY_PREFIX) and not self._get_property_definition(name):
            return self._build_undefined_property_reader(name)
        aspects = [self._schema.aspects[source.aspect] for source in self._sources.get(name, ())]
        if aspects and all(aspect.timeseries or aspect.name == "assertionRunSummary" for aspect in aspects):
            raise NotModelled(f"the search field `{name}`, which the server fills from timeseries points")
        return self._fields.reader(name)

    def build_filter_test(
        self, alternatives: Sequence[Conjunction] | None, build_reader: Callable[[str], FieldReader[str]]
    ) -> Predicate[str]:
        """Return a predicate on URNs for a search's filter.

        Any filter, even an empty one, also leaves out all but the latest version of a version set.
        """
        for criterion in list_criteria(alternatives):
            definition = self._get_property_definition(strip_keyword_suffix(criterion.field))
            is_date = definition.get("valueType", "").endswith("date")
            if is_date and criterion.condition not in ("EXISTS", "IS_NULL"):
                raise NotModelled(f"comparing the dates of `{criterion.field}`")
        matches = compile_filter(alternatives, build_reader)
        read_is_latest = self.build_reader("isLatest")
        return lambda urn: alternatives is None or (all(read_is_latest(urn)) and matches(urn))

    def build_visibility_test(
        self, alternatives: Sequence[Conjunction] | None, *, with_removed: bool, with_hidden: bool
    ) -> Predicate[str]:
        """Return a predicate that rejects soft-deleted entities and those in a hidden lifecycle stage.

        Either kind is let through if its flag is set, or if the filter tests its field.
        """
        filtered = list_filtered_fields(alternatives)
        with_removed |= "removed" in filtered
        with_hidden |= "lifecycleStage" in filtered

        def is_visible(urn: str) -> bool:
            status = self._fields.indexed(urn, "status") or {}
            stage = self._store.value(status.get("lifecycleStage", ""), "lifecycleStageTypeInfo") or {}
            is_hidden = stage.get("settings", {}).get("hideInSearch")
            return (with_removed or not status.get("removed")) and (with_hidden or not is_hidden)

        return is_visible

    def refuse_soft_deleted_properties(self, alternatives: Sequence[Conjunction] | None) -> None:
        """Raise HTTP 400 if the filter tests a structured property that is soft-deleted."""
        for name in sorted(list_filtered_fields(alternatives)):
            if name.startswith(_PROPERTY_PREFIX):
                urn = _to_property_urn(name)
                if self._store.is_removed(urn):
                    raise HttpError(400, f"the filter names {urn}, which is soft-deleted")

    def _get_property_definition(self, field: str) -> Value:
        """Return the definition of the structured property that a search field names, or an empty dict."""
        if not field.startswith(_PROPERTY_PREFIX):
            return {}
        return self._store.value(_to_property_urn(field), "propertyDefinition") or {}

    def _build_undefined_property_reader(self, field: str) -> FieldReader[str]:
        """Return a reader that finds no values, for a structured property that has no definition.

        GMS passes such a field's name to the index as it is. The index's own fields have `_` in place of the
        `.` of a property's id, so the name could hit one of them, which is not modelled.
        """
        name = field.removeprefix(_PROPERTY_PREFIX)
        defined = (urn for urn in self._store.entities if self._store.row(urn, "propertyDefinition"))
        index_names = {urn.rpartition(":")[2].replace(".", "_") for urn in defined}
        if name in index_names or name.startswith("_versioned.") or name.endswith((".delimited", ".ngram")):
            raise NotModelled(f"the index's own field `{field}`; name the property by its id")
        return lambda urn: []

    def _build_query_text_reader(self, name: str) -> FieldReader[str]:
        """Return a function that gives an entity's values of a field that a `field:value` query names.

        Raise NotModelled for a structured property, and for a field that the index splits into words.
        """
        if name.startswith(_PROPERTY_PREFIX):
            raise NotModelled(f"a search text on `{name}`; use a filter")
        if any(source.is_analysed for source in self._sources.get(name, ())):
            raise NotModelled(f"a search text on `{name}`, which is split into words; name `{name}.keyword`")
        return self.build_reader(name.removesuffix(".keyword"))


def _to_property_urn(field: str) -> str:
    """Return the URN of the structured property that a field `structuredProperties.ID` names."""
    return urns.join("structuredProperty", field.removeprefix(_PROPERTY_PREFIX))


def _sort_by_field(found: list[str], read: FieldReader[str], key: SortKey) -> list[str]:
    """Sort URNs by their values of one field."""
    # The flag keeps numbers and strings from being compared with each other.
    keys = {urn: [(isinstance(value, str), value) for value in read(urn)] for urn in found}
    pick = max if key.descending else min
    with_value = [urn for urn in found if keys[urn]]
    with_value.sort(key=lambda urn: pick(keys[urn]), reverse=key.descending)
    without_value = [urn for urn in found if not keys[urn]]
    return without_value + with_value if key.missing_first else with_value + without_value
