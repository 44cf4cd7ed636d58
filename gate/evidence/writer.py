"""Claims a folder at the start of a run, and writes the bundle into it at the end."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gate.evidence.bundle import IN_PROGRESS, MANIFEST, RECORDS, STATEMENT, SUMMARY
from gate.evidence.bundle_v2 import VERSION, encode_records, encode_summary, statement
from gate.findings import Code
from gate.host import schemas
from gate.result import RunResult
from gate.text import canonical, compact, sha256


class BundleWriter:
    def __init__(self, folder: Path) -> None:
        """Takes a new or empty folder, which no other run can then take."""
        self.folder = folder
        self._written: list[Path] = []
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise FileExistsError
            (folder / IN_PROGRESS).touch(exist_ok=False)
        except FileExistsError:
            raise Code.USAGE.error(
                f"{folder} is not a new or empty folder, and evidence is never overwritten"
            ) from None
        except OSError as error:
            raise Code.EVIDENCE_UNWRITABLE.error(f"cannot write to {folder}: {error.strerror}") from None

    def write(self, result: RunResult, attachments: Mapping[str, bytes]) -> None:
        """Writes the summary last, so that a bundle which was cut short holds no verdict."""
        summary, records = _valid(encode_summary(result), "summary"), list(encode_records(result))
        # Records of one kind and status differ only in their strings, and there may be 100,000.
        for record in {(record["kind"], record["status"]): record for record in records}.values():
            _valid(record, "record")
        lines = "".join(f"{compact(record)}\n" for record in records)
        files = {**attachments, RECORDS: lines.encode(errors="backslashreplace"), SUMMARY: canonical(summary)}
        if result.subject and result.subject.sha256:
            files[STATEMENT] = canonical(_valid(statement(summary, _hashes(files)), "statement"))
        files[MANIFEST] = canonical(_valid({"schema_version": VERSION, "files": _hashes(files)}, "manifest"))
        try:
            for name in sorted(files, key=lambda name: name == SUMMARY):
                self._written.append(path := self.folder / name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(files[name])
                path.chmod(0o444)
            (self.folder / IN_PROGRESS).unlink(missing_ok=True)
        except OSError as error:
            self._take_back()
            raise Code.EVIDENCE_UNWRITABLE.error(f"cannot write to {self.folder}: {error.strerror}") from None

    def _take_back(self) -> None:
        while self._written:
            with suppress(OSError):
                self._written.pop().unlink()


def _hashes(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: sha256(data) for name, data in files.items()}


def _valid(document: dict[str, object], schema: str) -> dict[str, object]:
    if problems := schemas.problems(document, schema):
        raise Code.INTERNAL_ERROR.error(f"the {schema} does not fit its schema", output="\n".join(problems))
    return document
