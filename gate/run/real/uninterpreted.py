"""Tells which aspects the writes that the gate cannot interpret may have changed.

Such a write is a GraphQL mutation that the stand-in does not model, an OpenLineage event, or a request to an
unknown route. It is taken to change the entities that it names. A delete also changes the aspects that refer
to them, and a write that selects its entities in another way may change anything.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from gate.model.schema import urns
from gate.model.schema.proposal import Proposal
from gate.model.standin.wire import Request
from gate.run.real import calls
from gate.run.real.exchanges import Exchange
from gate.run.real.ledger import Arrival
from gate.values import AspectKey

_ANY_ASPECT = "*"
_LABELLED = ("editableSchemaMetadata", "businessAttributeInfo")
_DESCRIBED = """
    applicationProperties businessAttributeInfo corpGroupEditableInfo dataProductProperties documentation
    domainProperties editableContainerProperties editableDatasetProperties editableMlFeatureProperties
    editableMlFeatureTableProperties editableMlModelGroupProperties editableMlModelProperties
    editableMlPrimaryKeyProperties editableNotebookProperties editableSchemaMetadata glossaryNodeInfo
    glossaryTermInfo tagProperties"""
# The common mutations whose resolvers write only these aspects of the entities that they are given.
_ASPECTS_BY_MUTATION = {
    r"(add|remove|batchAdd|batchRemove)Tags?": ("globalTags", *_LABELLED),
    r"(add|remove|batchAdd|batchRemove)Terms?": ("glossaryTerms", *_LABELLED),
    r"(add|remove|batchAdd|batchRemove)Owners?": ("ownership",),
    r"(set|unset|batchSet)Domain": ("domains",),
    r"(add|remove|update|upsert)Link": ("institutionalMemory",),
    r"(update|batchUpdate)Deprecation": ("deprecation",),
    r"(upsert|remove)StructuredProperties": ("structuredProperties",),
    r"batchUpdateSoftDeleted": ("status",),
    r"reportOperation": ("operation",),
    r"updateDescription": tuple(_DESCRIBED.split()),
}
# These also change aspects that merely refer to an entity that they are given.
_REACHES_REFERRERS = re.compile(
    r"delete|remove(User|Group)$|DataProduct|Application|Form|Version|Lineage|Logical|Physical|patchEntit",
    re.IGNORECASE,
)
# These choose their entities by a run id, a filter or a pattern.
_REACHES_ANYTHING = re.compile(r"rollback|deleteAll|truncate|DynamicForm|import", re.IGNORECASE)
# The routes that change only entities which the request names by their URNs.
_ENTITY_ROUTES = re.compile(r"/(entities|aspects|usageStats|openapi/(entities|v\d+/(entity|platform)))\b")
# A mutation finds these without being given their URN: the settings, and the user who sends it.
_IMPLICIT_URNS = ("urn:li:globalSettings:0", "urn:li:corpuser:__datahub_system", "urn:li:corpuser:datahub")
# OpenLineage names these by text. With each type is the position of the name among the parts of its URN.
_OPENLINEAGE_NAMES = {"dataset": 1, "dataFlow": 1, "dataJob": 1, "dataProcessInstance": 0}
_WORD = re.compile(r"[^\W_]+")


class UninterpretedWrites:
    """Remembers, for each thing that such writes name, the last one that named it."""

    def __init__(self) -> None:
        self.calls: Counter[str] = Counter()  # how often each kind of acknowledged request came
        self.first: Arrival | None = None
        self.named_urns: set[str] = set()  # in the requests or in their answers
        self.last_deleting: Arrival | None = None  # the last that may have deleted, and not only written
        self._anything: Arrival | None = None
        self._by_urn: dict[str, dict[str, Arrival]] = {}  # then by aspect name, or `_ANY_ASPECT`
        self._by_referred_urn: dict[str, Arrival] = {}
        self._by_id: dict[str, Arrival] = {}  # a mutation may build a URN from an `id`
        self._by_openlineage_word: dict[str, Arrival] = {}

    def add(self, exchange: Exchange, arrival: Arrival) -> None:
        """Count a request that the server acknowledged, and note what it may have changed."""
        self.calls[calls.describe(exchange.request)] += 1
        self.note_reach(exchange, arrival)

    def note_reach(self, exchange: Exchange, arrival: Arrival) -> None:
        """Note what a request may have changed, without counting it."""
        request = exchange.request
        self.first = self.first or arrival
        texts = calls.list_request_texts(request)
        named = calls.pick_urns(texts)
        answered = calls.pick_urns(calls.list_json_strings(exchange.answer))
        self.named_urns |= named | answered
        if request.body and calls.decode_json(request.body) is None:
            self._anything = self.last_deleting = arrival
        elif calls.is_graphql(request):
            self._note_mutations(calls.read_operation(request).fields, texts, named, arrival)
        elif "/openlineage/" in request.path:
            words = (word for text in texts for word in _WORD.findall(text.lower()))
            self._by_openlineage_word |= dict.fromkeys(words, arrival)
        else:
            self._note_route(request, named, arrival)

    def note_aspects(self, keys: Iterable[AspectKey], arrival: Arrival) -> None:
        """Note that a request may have changed these aspects in an unknown way."""
        for urn, aspect in keys:
            aspects = self._by_urn.setdefault(urn, {})
            if aspect not in aspects or aspects[aspect].number < arrival.number:
                aspects[aspect] = arrival

    def find_last(self, key: AspectKey, writes: Iterable[Proposal]) -> Arrival | None:
        """Return the last such write that may have changed an aspect, whose interpreted writes are given."""
        urn, aspect = key
        aspects = self._by_urn.get(urn, {})
        found = [aspects.get(aspect), aspects.get(_ANY_ASPECT), *self._find_unnamed(urn)]
        if self._by_referred_urn:
            referred = calls.pick_urns(
                [urn, *(text for write in writes for text in _list_texts(write.value))]
            )
            found += map(self._by_referred_urn.get, referred)
        return max(filter(None, found), key=lambda arrival: arrival.number, default=None)

    def may_have_drawn_edges(self, source: str) -> bool:
        """Return whether such a write may have given an entity edges that no interpreted write states."""
        if urns.entity_type(source) == "schemaField":  # Another entity's lineage draws a column's edges.
            return self.first is not None
        return source in self._by_urn or any(self._find_unnamed(source))

    def _find_unnamed(self, urn: str) -> Iterator[Arrival | None]:
        """Yield the writes that may have changed an entity without giving its URN."""
        yield self._anything
        if not (self._by_id or self._by_openlineage_word):
            return
        parts = calls.split_urn(urn)
        if len(parts) == 1:
            yield self._by_id.get(parts[0])
        position = _OPENLINEAGE_NAMES.get(urns.entity_type(urn))
        if position is not None and position < len(parts):
            # DataHub joins and trims the names in an event, but the last word is always the event's own.
            words = _WORD.findall(urns.unescape(parts[position]).lower())
            yield self._by_openlineage_word.get(words[-1]) if words else None

    def _note_mutations(
        self, fields: tuple[str, ...], texts: list[str], named: set[str], arrival: Arrival
    ) -> None:
        """Note what the mutations of one GraphQL request may have changed."""
        if not fields or any(map(_REACHES_ANYTHING.search, fields)):
            self._anything = self.last_deleting = arrival
        for name in set(fields):
            known = [aspects for names, aspects in _ASPECTS_BY_MUTATION.items() if re.fullmatch(names, name)]
            if known:
                self.note_aspects(((urn, aspect) for urn in named for aspect in known[0]), arrival)
                continue
            self.note_aspects(((urn, _ANY_ASPECT) for urn in (*named, *_IMPLICIT_URNS)), arrival)
            if name.startswith(("create", "upsert", "batchUpdateStepStates")):
                self._by_id |= dict.fromkeys(texts, arrival)
            if _REACHES_REFERRERS.search(name):
                self._note_referrers(named, arrival)

    def _note_route(self, request: Request, named: set[str], arrival: Arrival) -> None:
        """Note what a request to a route that the stand-in does not understand may have changed."""
        call = calls.describe(request)
        if not named or not _ENTITY_ROUTES.search(request.path) or _REACHES_ANYTHING.search(call):
            self._anything = self.last_deleting = arrival
        self.note_aspects(((urn, _ANY_ASPECT) for urn in named), arrival)
        if "delete" in call.lower():
            self._note_referrers(named, arrival)

    def _note_referrers(self, named: set[str], arrival: Arrival) -> None:
        """Note that every aspect which refers to one of these entities may have changed."""
        self.last_deleting = arrival
        # A platform is named only as a part of a dataset's URN, and nearly every aspect refers to one.
        entities = (urn for urn in named if urns.entity_type(urn) != "dataPlatform")
        self._by_referred_urn |= dict.fromkeys(entities, arrival)


def may_be_queued(exchange: Exchange) -> bool:
    """Return whether the server may apply a write after it has answered, as it does an OpenLineage event."""
    request = exchange.request
    if calls.is_graphql(request):
        return False
    asks_for_it = "async" in request.query or b'"async"' in request.body
    return exchange.status == 202 or "/openlineage/" in request.path or asks_for_it


def _list_texts(value: object) -> Iterator[str]:
    """Yield every string in a JSON value."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            pending += item.values()
        elif isinstance(item, list):
            pending += item
