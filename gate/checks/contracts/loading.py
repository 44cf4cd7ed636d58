"""Finds the contracts in a folder and reads each, whatever is wrong with the others."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from gate.checks.contracts import standard
from gate.checks.contracts.documents import MASK, MAX_BYTES, PLACEHOLDER, Malformed, Section, read_documents
from gate.checks.contracts.team import date_problems
from gate.findings import Code, Finding, GateError
from gate.host.files import read_file
from gate.model.schema.urns import parts_or_none
from gate.text import compact, decode, shorten

BINDING = "datahubUrn"


@dataclass(frozen=True)
class Contract:
    file: Path
    body: Section

    @property
    def id(self) -> str:
        return str(self.body["id"])

    @property
    def objects(self) -> Sequence[Section]:
        objects: Sequence[Section] = self.body.get("schema", ())
        return objects


@dataclass
class ContractFile:
    path: Path
    data: bytes = b""
    contracts: list[Contract] = field(default_factory=list)  # the valid ones
    findings: list[Finding] = field(default_factory=list)

    def reject(self, message: str, line: int | None = None) -> None:
        self.findings.append(Code.CONTRACT_INVALID.finding(message, file=str(self.path), line=line))


def load_contracts(folder: Path, env: str | None) -> list[Contract]:
    """Every contract below the folder, or an error with every problem of every file."""
    files = read_files(require_files(folder), env)
    if findings := [finding for file in files for finding in file.findings]:
        raise GateError(findings)
    return [contract for file in files for contract in file.contracts]


def require_files(folder: Path) -> list[Path]:
    if not (paths := find_files(folder)):
        raise Code.USAGE.error(f"{folder} holds no contract: no file ends in .yaml or .yml")
    return paths


def find_files(folder: Path) -> list[Path]:
    """The YAML files at any depth, less hidden ones. One that links lead to twice is listed once."""

    def refuse(error: OSError) -> NoReturn:
        raise Code.USAGE.error(f"cannot read the folder {error.filename}: {error.strerror}")

    if folder.is_file():
        return [folder]
    seen: set[str] = set()

    def is_new(path: Path) -> bool:
        count = len(seen)
        seen.add(os.path.realpath(path))
        return len(seen) > count

    is_new(folder)
    found: list[Path] = []
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in sorted(folders) if name[0] != "." and is_new(Path(parent, name))]
        names = [name for name in sorted(files) if name.lower().endswith((".yaml", ".yml"))]
        found += [Path(parent, name) for name in names if name[0] != "." and is_new(Path(parent, name))]
    return found


def read_files(paths: Iterable[Path], env: str | None) -> list[ContractFile]:
    files = [_read(path, env) for path in paths]
    first: dict[tuple[str, str], Contract] = {}
    for file in files:
        for contract in file.contracts:
            other = first.setdefault((contract.id, contract.body["version"]), contract)
            if other is not contract:
                message = f"{other.file}:{other.body.line} has the same `id` and `version`"
                file.reject(message, contract.body.line_of("id"))
    return files


def _read(path: Path, env: str | None) -> ContractFile:
    try:
        if path.is_file():
            return parse_file(path, read_file(path, MAX_BYTES, Code.CONTRACT_INVALID), env)
    except GateError as error:
        return ContractFile(path, findings=error.findings)
    file = ContractFile(path)
    file.reject("this is not a regular file, or a link to one")
    return file


def parse_file(path: Path, data: bytes, env: str | None) -> ContractFile:
    file = ContractFile(path, data)
    try:
        documents = read_documents(decode(data), env or MASK)
    except (Malformed, ValueError) as error:
        file.reject(str(error), getattr(error, "line", None))
        return file
    if not env and MASK in compact(documents):
        message = f"the contract uses {PLACEHOLDER}; say what it stands for with --env NAME"
        file.findings.append(Code.USAGE.finding(message, file=str(path)))
        return file
    for document in documents:
        if document is not None:
            problems = standard.problems(document) or [*_binding_problems(document), *date_problems(document)]
            for line, message in problems:
                file.reject(message, line)
            file.contracts += [] if problems else [Contract(path, document)]
    if not file.contracts and not file.findings:
        file.reject("the file is empty")
    return file


def bound_urns(section: Mapping[str, Any]) -> list[str]:
    """The datasets that a contract or a schema object names. Several are alternatives."""
    return list(dict.fromkeys(urn.strip() for _, urns in _bindings(section) for urn in urns))


def _bindings(section: Mapping[str, Any]) -> Iterator[tuple[Section, list[Any]]]:
    for custom in section.get("customProperties", ()):
        if custom["property"] == BINDING:
            value = custom["value"]
            yield custom, value if isinstance(value, list) and value else [value]


def _binding_problems(body: Section) -> Iterator[standard.Problem]:
    for section in (body, *body.get("schema", ())):
        for custom, urns in _bindings(section):
            for urn in urns:
                if not (isinstance(urn, str) and parts_or_none(urn.strip(), "dataset", 3)):
                    shown = shorten(compact(urn), 200)
                    yield custom.line_of("value"), f"`{BINDING}` must be a dataset's URN, not {shown}"
