"""Read a metadata file into records, and name the cause and the place when that fails."""

import codecs
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from gate.findings import Code, Finding, GateError
from gate.model.client import syntax
from gate.model.client.syntax import MAX_DEPTH
from gate.progress import doing
from gate.text import RepeatedKey, decode, read_within_limit

MAX_BYTES = 256 * 2**20
STDIN = "<stdin>"
GZIP_MAGIC = b"\x1f\x8b"
_CLI_STREAMS_FROM = 100_000_000  # bytes
_FORGET_RECORDS_FROM = 2**24  # bytes

_SINGLE_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_NO_FILE = re.compile(r"<.*>|/dev/stdin|/(?:dev|proc/\w+)/fd/\d+")  # records in memory, or a pipe


class Document:
    """Hold the parsed records of one metadata file, with its name and its bytes."""

    def __init__(self, name: str, records: list[Any], data: bytes, *, was_gzip: bool = False) -> None:
        self.name = name
        self.count = len(records)
        self._records: list[Any] | None = records
        self.data = data  # as it was saved, but decompressed
        self._was_gzip = was_gzip
        self._is_description = False
        self._lines: list[int] = []
        self._more_lines = _record_lines(data)  # only a file with findings pays for this second reading

    @classmethod
    def of(cls, records: Iterable[Any], name: str = "<records>") -> "Document":
        """Build a document from JSON values in memory, as if they had been saved one to a line.

        The values are copied, so the caller's are neither kept nor changed.
        """
        try:
            lines = ",\n".join(map(json.dumps, records))
            return parse(f"[{lines}]".encode(), name)
        except (TypeError, ValueError, RecursionError) as error:
            raise Code.FILE_UNREADABLE.error(
                f"the records are not JSON: {error}",
                file=name,
                cure="Give dicts of JSON values, or the SDK's proposals.",
            ) from None

    @property
    def records(self) -> list[Any]:
        """Return the file's top-level JSON values, parsing it again if they were freed to save memory."""
        if self._records is None:
            self._records = parse(self.data, self.name).records
        return self._records

    def forget_records(self) -> None:
        """Free a large file's parsed records, which are parsed again if anything asks for them.

        Once the proposals are built the envelopes are dead weight: without this, checking 150,000 proposals
        takes 491 MiB instead of 419.
        """
        if len(self.data) >= _FORGET_RECORDS_FROM:
            self._records = None

    def line(self, record: int) -> int:
        """Return the line of the file on which the proposal or snapshot with this index starts."""
        while len(self._lines) <= record:
            self._lines.append(next(self._more_lines))
        return self._lines[record]

    def place(self, finding: Finding) -> Finding:
        """Return a copy of the finding that names this document, and the line of its record."""
        line = None if finding.record is None else self.line(finding.record)
        return replace(finding, file=self.name, line=line)

    def as_description(self) -> "Document":
        """Return this document, marked as describing a catalog's contents rather than as a file to ingest.

        The CLI will never be given such a file, so `skipped_by_cli` then reports nothing about its name,
        compression or size.
        """
        is_unreadable = any(self._streaming_faults())
        described = Document.of(self.records, self.name) if is_unreadable else self
        described._is_description = True
        return described

    def skipped_by_cli(self, *, unpack_first: bool = True) -> Iterator[Finding]:
        """Yield a finding for each reason why `datahub ingest mcps` would write nothing from this file.

        With `unpack_first`, gzip is accepted if the file is named `.gz` or comes from a pipe, since it will
        evidently be unpacked before it is ingested.
        """
        if self._is_description:
            return
        name = PurePath(self.name).name
        has_name = not _NO_FILE.fullmatch(self.name)
        unpacked_name = name.removesuffix(".gz") if self._was_gzip else name
        if self._was_gzip and (not unpack_first or (has_name and not name.lower().endswith(".gz"))):
            message = f"{name} is compressed with gzip, so the CLI would write nothing from it; unpack it"
            yield Code.FILE_SKIPPED.finding(
                message, file=self.name, cure="Unpack the file before it is ingested."
            )
        elif has_name and not unpacked_name.endswith(".json"):
            message = f"the CLI reads only names that end in `.json`, so it would skip {name} and exit 0"
            yield Code.FILE_SKIPPED.finding(
                f"{message}; rename it", file=self.name, cure="Give the file a name that ends in `.json`."
            )
        for fault in self._streaming_faults():
            message = f"the CLI streams a file of {_CLI_STREAMS_FROM:,} bytes or more, and then {fault}"
            yield Code.FILE_SKIPPED.finding(
                message, file=self.name, cure="Split the file into arrays of under 100 MB."
            )

    def _streaming_faults(self) -> Iterator[str]:
        """Yield each reason why the CLI's streaming parser, used from 100 MB on, could not read this file."""
        if len(self.data) >= _CLI_STREAMS_FROM:
            if self.data.startswith(codecs.BOM_UTF8):
                yield "fails on its byte order mark (BOM)"
            if _SINGLE_OBJECT.match(self.data):
                yield "finds no record in a single object, and exits 0"
            if syntax.has_huge_integer(self.data):
                yield "fails on an integer of more than 63 bits; split the file, or write it as a float"


def read(path: Path) -> Document:
    """Read and parse a metadata file. The path `-` is standard input."""
    return parse(*load(path))


def load(path: Path) -> tuple[bytes, str]:
    """Return the bytes and the name of a file or a pipe, which are the arguments of `parse`.

    A path that cannot be read is a usage error, not a finding about the file.
    """
    try:
        if str(path) == "-":
            return sys.stdin.buffer.read(MAX_BYTES + 1), STDIN
        data = read_within_limit(path, MAX_BYTES)
    except OSError as error:
        raise Code.USAGE.error(
            f"cannot read {path}: {error.strerror}",
            file=str(path),
            cure="Correct the path, or the file's permissions.",
        ) from None
    if data is None:
        raise _too_large_error(str(path))
    return data, str(path)


def parse(data: bytes, name: str) -> Document:
    """Parse the bytes of a metadata file, which may be gzipped, into a document of records.

    Raise GateError unless they hold a JSON array, which may be empty, or an object, which is one record.
    `name` is the file's name, or a label in angle brackets if there is no file.
    """
    was_gzip = data.startswith(GZIP_MAGIC)
    with doing(f"parsing {name}"):
        data = decompress(data, name)
        content = _parse_json(data, name)
    if not isinstance(content, list | dict):
        raise Code.FILE_UNREADABLE.error(
            "the file holds one bare value, not records", file=name, line=1, cure="Write an array of records."
        )
    return Document(name, content if isinstance(content, list) else [content], data, was_gzip=was_gzip)


def _too_large_error(name: str) -> GateError:
    """Build the error that says that a metadata file is larger than `MAX_BYTES`."""
    return Code.FILE_TOO_LARGE.error(
        f"the file is larger than the limit of {MAX_BYTES >> 20} MiB", file=name, cure="Split the file."
    )


def decompress(data: bytes, name: str) -> bytes:
    """Return the content of gzip data, or any other bytes unchanged. Raise GateError past `MAX_BYTES`."""
    if data.startswith(GZIP_MAGIC) and len(data) <= MAX_BYTES:
        import gzip
        import zlib

        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        except EOFError:
            raise Code.FILE_UNREADABLE.error(
                "the gzip file is cut off", file=name, cure="Compress the file again, or give it unpacked."
            ) from None
        except (OSError, zlib.error) as error:
            raise Code.FILE_UNREADABLE.error(
                f"the gzip file is damaged: {error}",
                file=name,
                cure="Compress the file again, or give it unpacked.",
            ) from None
    if len(data) > MAX_BYTES:
        raise _too_large_error(name)
    return data


def _parse_json(data: bytes, name: str) -> Any:
    """Parse a file's JSON, or raise a GateError with the cause and the line.

    As in the CLI, NaN and half a surrogate pair get through here, and are reported with their record later.
    """
    try:
        text = decode(data)
    except ValueError as error:
        raise Code.FILE_UNREADABLE.error(str(error), file=name, cure="Save the file in UTF-8.") from None
    if line := syntax.find_too_deep_line(data):
        raise Code.FILE_TOO_LARGE.error(
            f"values nest deeper than {MAX_DEPTH} levels",
            file=name,
            line=line,
            cure="Flatten the value that nests so deep.",
        )
    try:
        return syntax.STRICT_JSON.decode(text)
    except json.JSONDecodeError as error:
        cause, position = syntax.explain_syntax_error(error)
        place = json.JSONDecodeError("", text, position)
        message = f"{cause} (line {place.lineno}, column {place.colno})"
        raise Code.FILE_UNREADABLE.error(
            message,
            file=name,
            line=place.lineno,
            cure="Mend the JSON at that place, or export the file again.",
        ) from None
    except RepeatedKey as error:
        raise Code.DUPLICATE_KEY.error(str(error), file=name, **syntax.locate_failing_record(text)) from None
    except ValueError:
        message = "a number has more digits than can be read"
        raise Code.FILE_UNREADABLE.error(
            message,
            file=name,
            **syntax.locate_failing_record(text),
            cure="Write the number as text, or shorten it.",
        ) from None


def _record_lines(data: bytes) -> Iterator[int]:
    """Yield the line on which each record of the file starts."""
    # Latin-1 gives the same lines, in the least memory.
    text = data.removeprefix(codecs.BOM_UTF8).decode("latin-1")
    yield from syntax.record_lines(text, json.JSONDecoder())
