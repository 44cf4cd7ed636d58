"""Finds a schema object's dataset from the contract's `servers`."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from gate.checks.contracts.catalog import ContractCatalog, Dataset, physical_name, short_name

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
_SCHEMA_UNSAID = ("db2", "informix", "oracle")  # their servers need not, or cannot, name the schema
_QUALIFIERS = ("project", "catalog", "database", "dataset", "schema")  # the widest first
_FABRICS = {"PRODUCTION": "PROD", "DEVELOPMENT": "DEV", "STAGING": "STG"}


def candidates(server: Server, table: Mapping[str, Any], catalog: ContractCatalog) -> list[str]:
    """The datasets that fit best. The server identifies one only if there is exactly one."""
    platforms = _PLATFORMS.get(server["type"], (server["type"],))
    names, fabric = _names(server, physical_name(table).casefold()), server.get("environment", "").upper()
    for name in names:
        after_anything = name == names[0] and _is_qualified(server)
        after_anything |= server["type"] in _SCHEMA_UNSAID and "schema" not in server
        found = [
            dataset
            for dataset in catalog.by_last_word.get(re.split("[./]", name)[-1], ())
            if server["type"] == "custom" or dataset.platform in platforms
            if _is_called(dataset, name, after_anything)
        ]
        found = [each for each in found if each.fabric == _FABRICS.get(fabric, fabric)] or found
        found = [each for each in found if not each.is_removed] or found
        if found:
            return [dataset.urn for dataset in found]
    return []


def _is_qualified(server: Server) -> bool:
    return any(server.get(key) for key in _QUALIFIERS)


def _names(server: Server, table: str) -> list[str]:
    """What a connector may call the table, the fullest name first."""
    if not _is_qualified(server) and (place := server.get("location") or server.get("path")):
        folder = re.sub(r"^\w+://|/[^/]*[*{].*", "", place.casefold()).strip("/")
        is_the_table = PurePosixPath(folder).stem == table
        return [f"{folder}/{table}", *([folder] if is_the_table else [])]
    qualifiers = [server[key].casefold() for key in _QUALIFIERS if server.get(key)]
    if server["type"] == "duckdb" and qualifiers:
        qualifiers[0] = PurePosixPath(qualifiers[0]).stem
    if qualifiers and table.startswith(f"{qualifiers[-1]}."):  # the physical name has its schema
        table = table.partition(".")[2]
    return [".".join([*qualifiers[start:], table]) for start in range(len(qualifiers) + 1)]


def _is_called(dataset: Dataset, name: str, after_anything: bool) -> bool:
    """Otherwise only the dataset's own platform instance may come first."""
    own = dataset.name.casefold().strip("/")
    if after_anything and own.endswith(f".{name}"):
        return True
    instance = dataset.aspect("dataPlatformInstance").get("instance", "")
    prefix = short_name(instance).casefold().rpartition(",")[2].removesuffix(")")
    return own in (name, f"{prefix}.{name}")
