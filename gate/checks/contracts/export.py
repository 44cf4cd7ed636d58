"""Write a catalog's datasets as contracts, merging them into the contracts that already exist."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from ruamel.yaml.error import YAMLError

from gate.checks.contracts.binding import bind_objects
from gate.checks.contracts.catalog import ContractCatalog, Dataset, short_name
from gate.checks.contracts.editing import Edit, dump_new_file, edit_file, edit_value
from gate.checks.contracts.loading import BINDING, Contract, ContractFile, find_files, parse_file, read_files
from gate.checks.contracts.merging import plan_owner_edits, plan_table_edits
from gate.checks.contracts.rules import check_contracts
from gate.findings import Code, Finding, GateError
from gate.host.files import replace_file
from gate.model.schema.urns import parts
from gate.progress import track
from gate.text import compact, value_sha256

_LONGEST_ID = 120


@dataclass(frozen=True)
class ContractDraft:
    """Hold a contract file as the export leaves it, and say whether the export changed it."""

    state: Literal["created", "updated", "unchanged"]
    file: ContractFile


def export(catalog: ContractCatalog, folder: Path, env: str | None, now: datetime) -> list[ContractDraft]:
    """Create or update a data contract in the folder for each dataset that is not soft-deleted.

    Return each file concerned, marked as created, updated or unchanged. Nothing is written unless every file
    is valid. A file that describes none of the datasets is not touched.
    """
    datasets = {urn: dataset for urn, dataset in catalog.datasets.items() if not dataset.is_removed}
    if not datasets:
        raise Code.NO_RECORDS.error(
            "the metadata has no dataset to export", cure="Give metadata that has a dataset."
        )
    if os.path.lexists(folder) and not folder.is_dir():
        raise Code.USAGE.error(f"{folder} is not a folder")
    existing = read_files(find_files(folder) if folder.exists() else [], env)
    _require_valid(existing)  # a file that cannot be read may bind any dataset
    contracts = [contract for file in existing for contract in file.contracts]
    bound = {urn for contract in contracts for _, urns in bind_objects(contract, catalog) for urn in urns}
    taken = {contract.id.casefold() for contract in contracts}
    drafts = [
        _merge_file(file, catalog, env, now)
        for file in track(existing, "merging file")
        if any(any(_bound_datasets(contract, catalog)) for contract in file.contracts)
    ]
    for urn, dataset in track(datasets.items(), "exporting dataset"):
        if urn not in bound:
            name = _reserve_name(dataset, folder, taken)
            file = parse_file(_contract_path(folder, name), _build_contract(name, dataset, now), env)
            drafts.append(ContractDraft("created", file))
    _require_valid([draft.file for draft in drafts])
    for draft in drafts:
        if draft.state != "unchanged":
            _write(draft.file.path, draft.file.data)
    return drafts


def warn_of_broken_rules(
    drafts: Sequence[ContractDraft], catalog: ContractCatalog, now: datetime
) -> list[Finding]:
    """Check the exported contracts against the catalog, and return a warning for each broken rule.

    Such rules are those that people wrote and that the export kept.
    """
    contracts = [contract for draft in drafts for contract in draft.file.contracts]
    findings, _ = check_contracts(contracts, catalog, now)
    return [
        replace(finding, severity="warning") for finding in findings if finding.code is Code.CONTRACT_BROKEN
    ]


def _require_valid(files: Sequence[ContractFile]) -> None:
    """Raise a GateError with the findings of these files, if they have any."""
    if findings := [finding for file in files for finding in file.findings]:
        raise GateError(
            replace(finding, message=f"{finding.message}; nothing was written") for finding in findings
        )


def _bound_datasets(contract: Contract, catalog: ContractCatalog) -> Iterator[tuple[int | None, Dataset]]:
    """Yield the index of each table in a contract's `schema`, with the dataset that the table describes.

    That is the first of its datasets that is in the catalog and not soft-deleted. A table with none is
    skipped.
    """
    for position, urns in bind_objects(contract, catalog):
        for urn in urns:
            dataset = catalog.datasets.get(urn)
            if dataset and not dataset.is_removed:
                yield position, dataset
                break


def _plan_contract_edits(contract: Contract, catalog: ContractCatalog, now: datetime) -> Iterator[Edit]:
    """Yield the edits that update a contract's tables and columns to match its datasets in the catalog.

    The owners are updated too, but only if no more than one of its tables has a dataset.
    """
    binds_one = sum(bool(urns) for _, urns in bind_objects(contract, catalog)) == 1
    for position, dataset in _bound_datasets(contract, catalog):
        if binds_one:  # the team belongs to the whole contract, so several datasets cannot decide it
            yield from plan_owner_edits(contract.body, dataset, now)
        if position is not None:
            yield from plan_table_edits(contract.objects[position], ("schema", position), dataset)
        elif not contract.objects:
            yield Edit("append", ("schema",), _build_schema_object(dataset))


def _merge_file(
    file: ContractFile, catalog: ContractCatalog, env: str | None, now: datetime
) -> ContractDraft:
    """Update a file's contracts in memory to match the catalog, and return it as updated or unchanged.

    The edited text is parsed again and compared with what was meant, since editing an anchored value also
    changes its aliases. If they differ, the file is returned with a finding.
    """
    edits = {
        contract.body.line: list(_plan_contract_edits(contract, catalog, now)) for contract in file.contracts
    }
    if not any(edits.values()):
        return ContractDraft("unchanged", file)
    meant = [edit_value(contract.body, edits[contract.body.line]) for contract in file.contracts]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            data = edit_file(file.data, {line: planned for line, planned in edits.items() if planned})
        merged = parse_file(file.path, data, env)
        if merged.findings or compact([contract.body for contract in merged.contracts]) == compact(meant):
            return ContractDraft("updated", merged)
    except (YAMLError, LookupError):
        pass
    message = "an edit would reach further than it should; write out the anchors and aliases of its columns"
    finding = Code.CONTRACT_INVALID.finding(
        message, file=str(file.path), cure="Replace the YAML aliases in its columns by their values."
    )
    return ContractDraft("updated", ContractFile(file.path, findings=[finding]))


def _build_schema_object(dataset: Dataset) -> dict[str, Any]:
    """Build a new entry for a contract's `schema` list that describes a dataset and its columns."""
    table = {"name": dataset.name.rpartition(".")[2] or dataset.name}
    return dict(edit_value(table, list(plan_table_edits(table, (), dataset))))


def _build_contract(name: str, dataset: Dataset, now: datetime) -> bytes:
    """Return the YAML of a new draft contract for a dataset, with `name` as its id."""
    body = {
        "apiVersion": "v3.1.0",
        "kind": "DataContract",
        "id": name,
        "name": dataset.name,
        "version": "1.0.0",
        "status": "draft",
        "customProperties": [{"property": BINDING, "value": dataset.urn}],
    }
    edits = [
        *plan_owner_edits(body, dataset, now),
        Edit("append", ("schema",), _build_schema_object(dataset)),
    ]
    return dump_new_file(edit_value(body, edits))


def _reserve_name(dataset: Dataset, folder: Path, taken: set[str]) -> str:
    """Choose an unused id and file name for a dataset's contract, and add it to `taken`.

    The name is in lower case, so that it is free even where the file system ignores case.
    """
    platform, _, fabric = parts(dataset.urn)
    name = re.sub(r"[^\w.-]+", "-", f"{short_name(platform)}.{dataset.name}.{fabric}", flags=re.ASCII)
    name = stem = name.lower().strip(".-")[:_LONGEST_ID]
    while name in taken or os.path.lexists(_contract_path(folder, name)):
        name = f"{stem}-{value_sha256([dataset.urn, name])[:8]}"
    taken.add(name)
    return name


def _contract_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.odcs.yaml"


def _write(path: Path, data: bytes) -> None:
    """Replace a file's content atomically, creating its folder if need be."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, data)
    except OSError as error:
        raise Code.MACHINE_ERROR.error(f"cannot write {path}: {error.strerror}") from None
