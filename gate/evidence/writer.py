"""Reserve a folder when a run starts, and write the bundle into it when the run ends."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from gate.evidence.bundle import IN_PROGRESS, MANIFEST, RECORDS, STATEMENT, SUMMARY
from gate.evidence.formats import VERSION, build_statement, encode_records, encode_summary
from gate.evidence.report.html import report_html
from gate.evidence.report.junit import junit_xml
from gate.findings import Code
from gate.host import schemas
from gate.result import RunResult
from gate.text import canonical, compact, sha256

# The reports that go into every bundle, by file name.
REPORT_RENDERERS: dict[str, Callable[[RunResult], str]] = {"junit.xml": junit_xml, "report.html": report_html}


class BundleWriter:
    """Writes one run's bundle, and never overwrites earlier evidence."""

    def __init__(self, folder: Path) -> None:
        """Reserve a new or empty folder, so that no other run can use it."""
        self.folder = folder
        self._written: list[Path] = []
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise FileExistsError
            (folder / IN_PROGRESS).touch(exist_ok=False)
        except FileExistsError:
            raise Code.USAGE.error(
                f"{folder} is not a new or empty folder, and evidence is never overwritten",
                cure="Give `--evidence` a new folder.",
            ) from None
        except OSError as error:
            raise Code.EVIDENCE_UNWRITABLE.error(f"cannot write to {folder}: {error.strerror}") from None

    def write(self, result: RunResult, attachments: Mapping[str, bytes]) -> None:
        """Write the result and its attachments as read-only files.

        The summary is written last, so that an incomplete bundle has no verdict.
        """
        files = _encode_files(result, attachments)
        try:
            for name in sorted(files, key=lambda name: name == SUMMARY):
                path = self.folder / name
                self._written.append(path)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(files[name])
                path.chmod(0o444)
            (self.folder / IN_PROGRESS).unlink(missing_ok=True)
        except OSError as error:
            self._delete_written_files()
            raise Code.EVIDENCE_UNWRITABLE.error(f"cannot write to {self.folder}: {error.strerror}") from None

    def _delete_written_files(self) -> None:
        while self._written:
            with suppress(OSError):
                self._written.pop().unlink()


def _encode_files(result: RunResult, attachments: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the contents of every file of the bundle by name, after validating the JSON documents."""
    summary = encode_summary(result)
    _validate(summary, "summary")
    records = list(encode_records(result))
    # There may be 100,000 records, and those of one kind and status differ only in their strings.
    samples = {(record["kind"], record["status"]): record for record in records}
    for record in samples.values():
        _validate(record, "record")
    lines = "".join(f"{compact(record)}\n" for record in records)
    files = {**attachments, RECORDS: lines.encode(errors="backslashreplace"), SUMMARY: canonical(summary)}
    if result.subject and result.subject.sha256:
        statement = build_statement(summary, _hash_files(files))
        _validate(statement, "statement")
        files[STATEMENT] = canonical(statement)
    manifest = {"schema_version": VERSION, "files": _hash_files(files)}
    _validate(manifest, "manifest")
    files[MANIFEST] = canonical(manifest)
    return files


def _hash_files(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: sha256(data) for name, data in files.items()}


def _validate(document: dict[str, object], schema: str) -> None:
    """Raise an internal error if a document that the gate built does not match the named JSON Schema."""
    if problems := schemas.find_problems(document, schema):
        raise Code.INTERNAL_ERROR.error(f"the {schema} does not fit its schema", output="\n".join(problems))
