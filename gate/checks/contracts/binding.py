"""Which datasets and which service levels belong to each schema object of a contract."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from gate.checks.contracts.catalog import MOST_DOTS, ContractCatalog, endings
from gate.checks.contracts.documents import Section
from gate.checks.contracts.loading import Contract, bound_urns
from gate.checks.contracts.servers import candidates

Position = int | None  # of a schema object; None stands for the contract itself


def bindings(contract: Contract, catalog: ContractCatalog) -> list[tuple[Position, list[str]]]:
    """Each object's URNs: those that the contract states, or else those that its servers identify."""
    return [
        (position, urns if urns or position is None else _identified(contract, position, catalog))
        for position, urns in stated_bindings(contract)
    ]


def by_server(contract: Contract, position: int, catalog: ContractCatalog) -> list[list[str]]:
    table = contract.objects[position]
    return [candidates(server, table, catalog) for server in contract.body.get("servers", ())]


def _identified(contract: Contract, position: int, catalog: ContractCatalog) -> list[str]:
    return list(dict.fromkeys(urns[0] for urns in by_server(contract, position, catalog) if len(urns) == 1))


def stated_bindings(contract: Contract) -> list[tuple[Position, list[str]]]:
    """The contract has an entry only if no object takes its own URN."""
    objects = contract.objects
    urns = [bound_urns(table) for table in objects]
    holders = {urn: position for position, each in enumerate(urns) for urn in each}
    free = [position for position, each in enumerate(urns) if not each]
    named, own = _by_name(objects, free, ("physicalName", "name")), bound_urns(contract.body)
    for urn in own:
        if urn not in holders and (found := [named[end][0] for end in endings(urn) if end in named]):
            holders[urn] = found[0]
    default = next(iter([*(holders[urn] for urn in own if urn in holders), *free]), None)
    if default is None:
        return [*enumerate(urns), *([(None, own)] if own else [])]
    takers = set(free)
    for urn in own:
        if (position := holders.get(urn, default)) in takers:
            urns[position].append(urn)
    return list(enumerate(urns))


def service_levels(contract: Contract) -> dict[Position, list[tuple[Section, str | None]]]:
    """A level is for the objects that its `element` names, or else for all.

    If part of the element names none, the other objects get the level too, with that element.
    """
    objects = contract.objects
    named = _by_name(objects, range(len(objects)), ("name", "physicalName", "id"))
    levels: dict[Position, list[tuple[Section, str | None]]] = defaultdict(list)
    for level in contract.body.get("slaProperties", ()):
        element = level.get("element") or contract.body.get("slaDefaultElement")
        found = [
            {position for start in _beginnings(part) for position in named.get(start, ())}
            for part in (element.split(",") if element and len(objects) > 1 else ())
        ]
        chosen = set[Position]().union(*found)
        for position in chosen if found and all(found) else (None, *range(len(objects))):
            levels[position].append((level, element if found and position not in chosen else None))
    return levels


def _by_name(objects: Sequence[Section], among: Iterable[int], keys: tuple[str, ...]) -> dict[str, list[int]]:
    named = defaultdict(list)
    for position in among:
        for name in (objects[position][key] for key in keys if key in objects[position]):
            named[name.casefold()].append(position)
    return named


def _beginnings(element: str) -> Iterator[str]:
    """`shop.orders.at` gives `shop`, `shop.orders` and itself."""
    return accumulate(element.strip().casefold().split(".", MOST_DOTS), "{}.{}".format)
