"""Writes a catalog's datasets as contracts, merged over those that are there."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from ruamel.yaml.error import YAMLError

from gate.checks.contracts.binding import bindings
from gate.checks.contracts.catalog import ContractCatalog, Dataset, short_name
from gate.checks.contracts.editing import Edit, edited_file, edited_value, new_file
from gate.checks.contracts.loading import BINDING, Contract, ContractFile, find_files, parse_file, read_files
from gate.checks.contracts.merging import owner_edits, table_edits
from gate.checks.contracts.rules import hold_to_contracts
from gate.findings import Code, Finding, GateError
from gate.host.files import replace_file
from gate.model.schema.urns import parts
from gate.text import compact, value_sha256

_LONGEST_ID = 120


@dataclass(frozen=True)
class ContractDraft:
    state: Literal["created", "updated", "unchanged"]
    file: ContractFile


def export(catalog: ContractCatalog, folder: Path, env: str | None, now: datetime) -> list[ContractDraft]:
    """Writes nothing unless every file is ready. A file that binds none of the datasets is not touched."""
    datasets = {urn: each for urn, each in catalog.datasets.items() if not each.is_removed}
    if not datasets:
        raise Code.NO_RECORDS.error("the metadata has no dataset to export")
    if os.path.lexists(folder) and not folder.is_dir():
        raise Code.USAGE.error(f"{folder} is not a folder")
    existing = read_files(find_files(folder) if folder.exists() else [], env)
    _require_valid(existing)  # a file that cannot be read may bind any dataset
    contracts = [contract for file in existing for contract in file.contracts]
    bound = {urn for contract in contracts for _, urns in bindings(contract, catalog) for urn in urns}
    taken = {contract.id.casefold() for contract in contracts}
    drafts = [
        _merged(file, catalog, env, now)
        for file in existing
        if any(any(_bound(contract, catalog)) for contract in file.contracts)
    ]
    for dataset in (dataset for urn, dataset in datasets.items() if urn not in bound):
        name = _free_name(dataset, folder, taken)
        drafts.append(
            ContractDraft("created", parse_file(_path(folder, name), _created(name, dataset, now), env))
        )
    _require_valid([draft.file for draft in drafts])
    for draft in drafts:
        if draft.state != "unchanged":
            _write(draft.file.path, draft.file.data)
    return drafts


def kept_but_broken(
    drafts: Sequence[ContractDraft], catalog: ContractCatalog, now: datetime
) -> list[Finding]:
    """Warnings about people's own rules, which an export leaves alone."""
    contracts = [contract for draft in drafts for contract in draft.file.contracts]
    findings, _ = hold_to_contracts(contracts, catalog, now)
    return [replace(each, severity="warning") for each in findings if each.code is Code.CONTRACT_BROKEN]


def _require_valid(files: Sequence[ContractFile]) -> None:
    if findings := [finding for file in files for finding in file.findings]:
        raise GateError(replace(each, message=f"{each.message}; nothing was written") for each in findings)


def _bound(contract: Contract, catalog: ContractCatalog) -> Iterator[tuple[int | None, Dataset]]:
    for position, urns in bindings(contract, catalog):
        present = (catalog.datasets[urn] for urn in urns if urn in catalog.datasets)
        if dataset := next((each for each in present if not each.is_removed), None):
            yield position, dataset


def _edits(contract: Contract, catalog: ContractCatalog, now: datetime) -> Iterator[Edit]:
    binds_one = sum(bool(urns) for _, urns in bindings(contract, catalog)) == 1
    for position, dataset in _bound(contract, catalog):
        if binds_one:  # a team is the whole contract's
            yield from owner_edits(contract.body, dataset, now)
        if position is not None:
            yield from table_edits(contract.objects[position], ("schema", position), dataset)
        elif not contract.objects:
            yield Edit("append", ("schema",), _table(dataset))


def _merged(file: ContractFile, catalog: ContractCatalog, env: str | None, now: datetime) -> ContractDraft:
    edits = {contract.body.line: list(_edits(contract, catalog, now)) for contract in file.contracts}
    if not any(edits.values()):
        return ContractDraft("unchanged", file)
    meant = [edited_value(contract.body, edits[contract.body.line]) for contract in file.contracts]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            data = edited_file(file.data, {line: each for line, each in edits.items() if each})
        merged = parse_file(file.path, data, env)
        if merged.findings or compact([each.body for each in merged.contracts]) == compact(meant):
            return ContractDraft("updated", merged)
    except (YAMLError, LookupError):
        pass
    message = "an edit would reach further than it should; write out the anchors and aliases of its columns"
    return ContractDraft(
        "updated",
        ContractFile(file.path, findings=[Code.CONTRACT_INVALID.finding(message, file=str(file.path))]),
    )


def _table(dataset: Dataset) -> dict[str, Any]:
    table = {"name": dataset.name.rpartition(".")[2] or dataset.name}
    return dict(edited_value(table, list(table_edits(table, (), dataset))))


def _created(name: str, dataset: Dataset, now: datetime) -> bytes:
    body = {
        "apiVersion": "v3.1.0",
        "kind": "DataContract",
        "id": name,
        "name": dataset.name,
        "version": "1.0.0",
        "status": "draft",
        "customProperties": [{"property": BINDING, "value": dataset.urn}],
    }
    edits = [*owner_edits(body, dataset, now), Edit("append", ("schema",), _table(dataset))]
    return new_file(edited_value(body, edits))


def _free_name(dataset: Dataset, folder: Path, taken: set[str]) -> str:
    """A contract's id and its file's name, free even where the file system ignores case."""
    platform, _, fabric = parts(dataset.urn)
    name = re.sub(r"[^\w.-]+", "-", f"{short_name(platform)}.{dataset.name}.{fabric}", flags=re.ASCII)
    name = stem = name.lower().strip(".-")[:_LONGEST_ID]
    while name in taken or os.path.lexists(_path(folder, name)):
        name = f"{stem}-{value_sha256([dataset.urn, name])[:8]}"
    taken.add(name)
    return name


def _path(folder: Path, name: str) -> Path:
    return folder / f"{name}.odcs.yaml"


def _write(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, data)
    except OSError as error:
        raise Code.MACHINE_ERROR.error(f"cannot write {path}: {error.strerror}") from None
