"""Find the contracts in a folder, and read each file whatever is wrong with the others."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from gate.checks.contracts import standard
from gate.checks.contracts.documents import (
    MASK,
    MAX_BYTES,
    PLACEHOLDER,
    MalformedYaml,
    Section,
    read_documents,
)
from gate.checks.contracts.team import find_date_problems
from gate.findings import Code, Finding, GateError, Severity
from gate.host.files import read_file
from gate.model.schema.urns import parts_or_none
from gate.progress import track
from gate.text import compact, decode, shorten

BINDING = "datahubUrn"  # the custom property that binds a contract or a schema object to a dataset


@dataclass(frozen=True)
class Contract:
    """Hold one valid contract and the path of its file."""

    file: Path
    body: Section

    @property
    def id(self) -> str:
        return str(self.body["id"])

    @property
    def objects(self) -> Sequence[Section]:
        """Return the contract's schema objects, each of which describes one table or topic."""
        objects: Sequence[Section] = self.body.get("schema", ())
        return objects


@dataclass
class ContractFile:
    """Hold one YAML file's bytes, its valid contracts, and the findings about the rest of it."""

    path: Path
    data: bytes = b""
    contracts: list[Contract] = field(default_factory=list)  # the valid ones
    findings: list[Finding] = field(default_factory=list)

    def reject(self, message: str, line: int | None = None) -> None:
        """Add a `contract-invalid` finding about this file."""
        self.findings.append(Code.CONTRACT_INVALID.finding(message, file=str(self.path), line=line))


def load_contracts(folder: Path, env: str | None) -> list[Contract]:
    """Return every contract below a folder, or raise a GateError with every problem of every file."""
    files = read_files(require_files(folder), env)
    if findings := [finding for file in files for finding in file.findings]:
        raise GateError(findings)
    return [contract for file in files for contract in file.contracts]


def require_files(folder: Path) -> list[Path]:
    """Return the YAML files below a folder, or raise a usage error if there are none."""
    if not (paths := find_files(folder)):
        raise Code.USAGE.error(f"{folder} holds no contract: no file ends in .yaml or .yml")
    return paths


def find_files(folder: Path) -> list[Path]:
    """List the YAML files at any depth below a folder, except hidden ones.

    Links are followed, and a file that is reached twice is listed once. A path that is a file gives itself.
    """

    def raise_usage_error(error: OSError) -> NoReturn:
        raise Code.USAGE.error(f"cannot read the folder {error.filename}: {error.strerror}")

    if folder.is_file():
        return [folder]
    seen = {os.path.realpath(folder)}

    def is_new(path: Path) -> bool:
        """Return whether the path leads somewhere not yet visited, and mark that place as visited."""
        real_path = os.path.realpath(path)
        if real_path in seen:
            return False
        seen.add(real_path)
        return True

    found: list[Path] = []
    for parent, folders, files in os.walk(folder, onerror=raise_usage_error, followlinks=True):
        folders[:] = [name for name in sorted(folders) if name[0] != "." and is_new(Path(parent, name))]
        names = [name for name in sorted(files) if name.lower().endswith((".yaml", ".yml"))]
        found += [Path(parent, name) for name in names if name[0] != "." and is_new(Path(parent, name))]
    return found


def read_files(paths: Iterable[Path], env: str | None, *, repeats: Severity = "error") -> list[ContractFile]:
    """Parse and validate each contract file, and return the files with their contracts and findings.

    A contract whose `id` and `version` an earlier one already has gets a finding of the severity
    `repeats`. That is the gate's own rule, and not the standard's.
    """
    files = [_read_contract_file(path, env) for path in track(list(paths), "reading file")]
    first: dict[tuple[str, str], Contract] = {}
    for file in files:
        for contract in file.contracts:
            other = first.setdefault((contract.id, contract.body["version"]), contract)
            if other is not contract:
                message = f"{other.file}:{other.body.line} has the same `id` and `version`"
                message += ". ODCS allows that, but the gate cannot tell the two apart when it applies them"
                line = contract.body.line_of("id")
                file.findings.append(
                    Code.CONTRACT_REPEATED.finding(message, repeats, file=str(file.path), line=line)
                )
    return files


def _read_contract_file(path: Path, env: str | None) -> ContractFile:
    """Read and parse one file. A file that cannot be read is returned with a finding that says why."""
    try:
        if path.is_file():
            return parse_file(path, read_file(path, MAX_BYTES, Code.CONTRACT_INVALID), env)
    except GateError as error:
        return ContractFile(path, findings=error.findings)
    file = ContractFile(path)
    file.reject("this is not a regular file, or a link to one")
    return file


def parse_file(path: Path, data: bytes, env: str | None) -> ContractFile:
    """Parse and validate the contracts in a file's bytes, with `env` in place of each `{ENV}`."""
    file = ContractFile(path, data)
    try:
        documents = read_documents(decode(data), env or MASK)
    except (MalformedYaml, ValueError) as error:
        file.reject(str(error), getattr(error, "line", None))
        return file
    if not env and MASK in compact(documents):
        message = f"the contract uses {PLACEHOLDER}; say what it stands for with --env NAME"
        file.findings.append(Code.USAGE.finding(message, file=str(path)))
        return file
    for document in documents:
        if document is not None:
            problems = standard.find_problems(document) or [
                *_find_binding_problems(document),
                *find_date_problems(document),
            ]
            for line, message in problems:
                file.reject(message, line)
            if not problems:
                file.contracts.append(Contract(path, document))
    if not file.contracts and not file.findings:
        file.reject("the file is empty")
    return file


def bound_urns(section: Mapping[str, Any]) -> list[str]:
    """Return the distinct URNs in the `datahubUrn` custom properties of a contract or one of its tables.

    Several URNs are alternatives.
    """
    return list(dict.fromkeys(urn.strip() for _, urns in _binding_properties(section) for urn in urns))


def _binding_properties(section: Mapping[str, Any]) -> Iterator[tuple[Section, list[Any]]]:
    """Yield each `datahubUrn` custom property of a section, with its value as a list."""
    for custom in section.get("customProperties", ()):
        if custom["property"] == BINDING:
            value = custom["value"]
            yield custom, value if isinstance(value, list) and value else [value]


def _find_binding_problems(body: Section) -> Iterator[standard.Problem]:
    """Yield a line number and a message for each `datahubUrn` in a contract that is not a dataset's URN."""
    for section in (body, *body.get("schema", ())):
        for custom, urns in _binding_properties(section):
            for urn in urns:
                if not (isinstance(urn, str) and parts_or_none(urn.strip(), "dataset", 3)):
                    shown = shorten(compact(urn), 200)
                    yield custom.line_of("value"), f"`{BINDING}` must be a dataset's URN, not {shown}"
