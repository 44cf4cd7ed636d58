"""Decide which datasets and which service levels belong to each schema object of a contract.

A contract binds an object to a dataset with the custom property `datahubUrn`. Without one, the dataset is
looked up by the contract's `servers` and the object's physical name.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import PurePosixPath
from typing import Any

from gate.checks.contracts.catalog import (
    MAX_DOTS,
    ContractCatalog,
    Dataset,
    dataset_name_suffixes,
    physical_name,
    short_name,
)
from gate.checks.contracts.documents import Section
from gate.checks.contracts.loading import Contract, bound_urns

Position = int | None  # the index of a schema object; None stands for the contract itself
Server = Mapping[str, Any]

# Where DataHub's platform has another name than the standard's type of server.
_PLATFORMS = {
    "azure": ("abs", "adlsgen1", "adlsgen2"),
    "cloudsql": ("postgres", "mysql", "mssql"),
    "local": ("file",),
    "postgresql": ("postgres",),
    "sqlserver": ("mssql",),
    "synapse": ("mssql",),
}
_SERVERS_WITHOUT_SCHEMA = ("db2", "informix", "oracle")  # their servers need not, or cannot, name the schema
_QUALIFIERS = ("project", "catalog", "database", "dataset", "schema")  # the widest first
_FABRICS = {"PRODUCTION": "PROD", "DEVELOPMENT": "DEV", "STAGING": "STG"}


def bind_objects(contract: Contract, catalog: ContractCatalog) -> list[tuple[Position, list[str]]]:
    """Pair the index of each table in a contract's `schema` with the URNs of the datasets it describes.

    The URNs come from the `datahubUrn` custom properties. A table that has none is looked up in the catalog
    by its physical name and the contract's `servers`.
    """
    return [
        (position, urns if urns or position is None else _identify_by_servers(contract, position, catalog))
        for position, urns in read_stated_bindings(contract)
    ]


def find_candidates_by_server(contract: Contract, position: int, catalog: ContractCatalog) -> list[list[str]]:
    """List, for each of a contract's `servers`, the dataset URNs that match the table at `position`."""
    table = contract.objects[position]
    return [_find_candidates(server, table, catalog) for server in contract.body.get("servers", ())]


def _identify_by_servers(contract: Contract, position: int, catalog: ContractCatalog) -> list[str]:
    """Look up a contract's table on each of its `servers`, and return the unambiguous dataset URNs.

    A server on which the table's name matches several datasets, or none, adds nothing.
    """
    identified = [
        urns[0] for urns in find_candidates_by_server(contract, position, catalog) if len(urns) == 1
    ]
    return list(dict.fromkeys(identified))


def read_stated_bindings(contract: Contract) -> list[tuple[Position, list[str]]]:
    """Pair the index of each table in a contract's `schema` with the URNs that `datahubUrn` gives it.

    A table with its own `datahubUrn` custom property has only those URNs. A URN on the contract itself goes
    to the table that lists it too, or else to a table without the property that has the dataset's name. Any
    other goes to the first table found in one of those ways, or to the first without the property. If there
    is no table to take them, the contract's URNs are paired with the index None.
    """
    objects = contract.objects
    urns_by_object = [bound_urns(table) for table in objects]
    contract_urns = bound_urns(contract.body)
    position_of = {urn: position for position, urns in enumerate(urns_by_object) for urn in urns}
    unbound = [position for position, urns in enumerate(urns_by_object) if not urns]
    unbound_by_name = _index_by_name(objects, unbound, ("physicalName", "name"))
    for urn in contract_urns:
        matches = [unbound_by_name[name][0] for name in dataset_name_suffixes(urn) if name in unbound_by_name]
        if matches:
            position_of.setdefault(urn, matches[0])

    fallbacks = [position_of[urn] for urn in contract_urns if urn in position_of] + unbound
    stated: list[tuple[Position, list[str]]] = list(enumerate(urns_by_object))
    if not fallbacks:
        return [*stated, (None, contract_urns)] if contract_urns else stated
    may_gain_urns = set(unbound)
    for urn in contract_urns:
        position = position_of.get(urn, fallbacks[0])
        if position in may_gain_urns:
            urns_by_object[position].append(urn)
    return stated


def assign_service_levels(contract: Contract) -> dict[Position, list[tuple[Section, str | None]]]:
    """Map the index of each table in a contract's `schema` to the `slaProperties` that apply to it.

    An entry applies to the tables that its `element` names, or else to all. If a part of the element names no
    table, the remaining tables get the entry too, paired with that element so that it can be reported.
    """
    objects = contract.objects
    named = _index_by_name(objects, range(len(objects)), ("name", "physicalName", "id"))
    every_position = (None, *range(len(objects)))
    levels: dict[Position, list[tuple[Section, str | None]]] = defaultdict(list)
    for level in contract.body.get("slaProperties", ()):
        element = level.get("element") or contract.body.get("slaDefaultElement")
        parts = element.split(",") if element and len(objects) > 1 else []
        matches = [
            {position for prefix in _dotted_prefixes(part) for position in named.get(prefix, ())}
            for part in parts
        ]
        matched = set[Position]().union(*matches)
        positions = matched if matches and all(matches) else every_position
        for position in positions:
            unmatched_element = element if matches and position not in matched else None
            levels[position].append((level, unmatched_element))
    return levels


def _index_by_name(
    objects: Sequence[Section], among: Iterable[int], keys: tuple[str, ...]
) -> dict[str, list[int]]:
    """Map each case-folded value of `keys`, such as `name`, to the indices of the objects that have it.

    Only the objects at the indices `among` are included.
    """
    named = defaultdict(list)
    for position in among:
        for key in keys:
            if key in objects[position]:
                named[objects[position][key].casefold()].append(position)
    return named


def _dotted_prefixes(element: str) -> Iterator[str]:
    """Yield the prefixes of a dotted name: `shop.orders.at` gives `shop`, `shop.orders` and itself."""
    return accumulate(element.strip().casefold().split(".", MAX_DOTS), "{}.{}".format)


def _find_candidates(server: Server, table: Mapping[str, Any], catalog: ContractCatalog) -> list[str]:
    """Return the URNs of the datasets whose platform and name best match a contract's server and table.

    The fullest name that fits any dataset wins. Among those, datasets in the server's environment are
    preferred, and then those that are not removed.
    """
    platforms = _PLATFORMS.get(server["type"], (server["type"],))
    names = _possible_dataset_names(server, physical_name(table).casefold())
    environment = server.get("environment", "").upper()
    fabric = _FABRICS.get(environment, environment)
    for name in names:
        allow_any_prefix = name == names[0] and _is_qualified(server)
        allow_any_prefix |= server["type"] in _SERVERS_WITHOUT_SCHEMA and "schema" not in server
        found = [
            dataset
            for dataset in catalog.by_last_word.get(re.split("[./]", name)[-1], ())
            if server["type"] == "custom" or dataset.platform in platforms
            if _has_name(dataset, name, allow_any_prefix)
        ]
        found = [dataset for dataset in found if dataset.fabric == fabric] or found
        found = [dataset for dataset in found if not dataset.is_removed] or found
        if found:
            return [dataset.urn for dataset in found]
    return []


def _is_qualified(server: Server) -> bool:
    """Return whether a contract's `servers` entry names a project, catalog, database, dataset or schema."""
    return any(server.get(key) for key in _QUALIFIERS)


def _possible_dataset_names(server: Server, table: str) -> list[str]:
    """Return the names that a connector may give a table on this server, the fullest first."""
    place = server.get("location") or server.get("path")
    if place and not _is_qualified(server):
        # Drop the scheme, and everything from the first segment with a wildcard or a placeholder.
        folder = re.sub(r"^\w+://|/[^/]*[*{].*", "", place.casefold()).strip("/")
        is_the_table = PurePosixPath(folder).stem == table
        return [f"{folder}/{table}", *([folder] if is_the_table else [])]
    qualifiers = [server[key].casefold() for key in _QUALIFIERS if server.get(key)]
    if server["type"] == "duckdb" and qualifiers:
        qualifiers[0] = PurePosixPath(qualifiers[0]).stem
    if qualifiers and table.startswith(f"{qualifiers[-1]}."):  # the physical name has its schema
        table = table.partition(".")[2]
    return [".".join([*qualifiers[start:], table]) for start in range(len(qualifiers) + 1)]


def _has_name(dataset: Dataset, name: str, allow_any_prefix: bool) -> bool:
    """Return whether the dataset has this name, perhaps after a prefix.

    Without `allow_any_prefix`, the only prefix allowed is the dataset's own platform instance.
    """
    own = dataset.name.casefold().strip("/")
    if allow_any_prefix and own.endswith(f".{name}"):
        return True
    instance = dataset.aspect("dataPlatformInstance").get("instance", "")
    prefix = short_name(instance).casefold().rpartition(",")[2].removesuffix(")")
    return own in (name, f"{prefix}.{name}")
