"""Tells an export, also a failed or misshapen one, from the other files that lie in a folder."""

import codecs
import json
import re
import zlib
from pathlib import Path, PurePath
from typing import Any

from gate.model.client.document import GZIP_MAGIC, Document, parse, unpacked

_GLANCE_BYTES = 64  # enough to pass over the source files, images and archives of a large tree
_START_OF_AN_EXPORT = re.compile(rb"\x1f\x8b|(?:\xef\xbb\xbf)?[\[\s]*(?:\{|\Z)")  # gzip, or an object
_HEAD_BYTES = 2**20
_WRAPPER_LEVELS = 3  # as in {"data": {"items": [record]}}; any deeper, a record is some other file's sample
_RECORD_KEYS = (b'"aspectName"', b'"entityUrn"', b'"proposedSnapshot"')
_FOLDED_KEYS = (b"aspectname", b"entityurn", b"proposedsnapshot")
# An export that is longer than this has come as far as the name of its first aspect or entity.
_FIRST_RECORD_BYTES = 4096
_START_OF_OTHER_JSON = re.compile(rb'[\[{"/#]|(?:true|false|-?\d[\d.eE+-]*)\Z')  # or of a comment before it
_NAME_OF_AN_EXPORT = re.compile(r"[_.-]mc[pe]s([_.-]golden)?\.json(\.gz)?$", re.IGNORECASE)


def parse_if_metadata(data: bytes, name: str) -> Document | None:
    """Parse a `.json` file unless it is unrelated JSON. A broken export raises, as in `parse`."""
    content = unpacked(data, name)
    # Without its zero bytes UTF-16 reads as ASCII, so that it is reported and not passed over.
    text = content.replace(b"\0", b"").lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16_LE).strip()
    if _NAME_OF_AN_EXPORT.search(PurePath(name).name) or _is_failed_export(text):
        return parse(data, name)
    if not any(key in text for key in _RECORD_KEYS):
        folded = text.lower().translate(None, b"_-")
        if not any(key in folded for key in _FOLDED_KEYS) or b"urn:li:" not in text:
            return None
    document = parse(data, name)
    whole = document.records if text.startswith(b"[") else next(iter(document.records), None)
    is_metadata = any(map(_resembles_a_record, document.records)) or _wraps_a_record(whole)
    return document if is_metadata else None


def begins_with_a_record(path: Path) -> bool:
    """Whether a file that is not named as JSON starts with a record, bare or in an array."""
    try:
        with path.open("rb") as file:
            head = file.read(_GLANCE_BYTES)
            if not _START_OF_AN_EXPORT.match(head):
                return False
            head += file.read(_HEAD_BYTES)
        if head.startswith(GZIP_MAGIC):
            head = zlib.decompressobj(wbits=31).decompress(head, _HEAD_BYTES)
        text = head.decode("utf-8-sig", errors="replace").lstrip("[ \t\r\n")
        return _resembles_a_record(json.JSONDecoder().raw_decode(text)[0])
    except (OSError, ValueError, RecursionError, zlib.error):
        return False


def has_a_record(document: Document) -> bool:
    """Whether the document holds a proposal or a snapshot, however faulty its values are."""
    return any(
        isinstance(record, dict)
        and ("proposedSnapshot" in record or {"entityUrn", "aspect"} <= record.keys())
        for record in document.records
    )


def _is_failed_export(text: bytes) -> bool:
    """Whether the text is what an exporter leaves when it finds nothing, is killed, or prints an error."""
    if not _START_OF_OTHER_JSON.match(text):
        return True  # it is empty, `null`, a traceback or a web page
    if len(text) > _FIRST_RECORD_BYTES or not text.startswith(b"["):
        return False
    is_empty_list = text[1:].lstrip() == b"]"
    is_cut_off = text.count(b"[") > text.count(b"]")
    return is_empty_list or (is_cut_off and not text.endswith(b"]"))


def _folded(record: dict[str, Any]) -> dict[str, Any]:
    """The record with its keys in one spelling, so that `entity_urn` and `EntityUrn` are recognised."""
    return {re.sub("[_-]", "", key.lower()): value for key, value in record.items()}


def _resembles_a_record(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    keys = _folded(value).keys()
    if "proposedsnapshot" in keys or {"urn", "aspectname", "aspect"} <= keys:
        return True
    return bool(keys & {"aspect", "aspectname"} and keys & {"entityurn", "entitytype", "changetype"})


def _wraps_a_record(value: Any, levels: int = _WRAPPER_LEVELS) -> bool:
    """Whether a record lies further inside. It must have a real URN, which a schema of records has not."""
    if isinstance(value, str) and value.startswith(("{", "[")) and levels > 0:
        try:
            value = json.loads(value)  # a record that was encoded twice
        except (ValueError, RecursionError):
            return False
    if _resembles_a_record(value):
        fields = _folded(value)
        has_snapshot = "com.linkedin." in str(fields.get("proposedsnapshot"))[:20]
        return has_snapshot or ("aspect" in fields and str(fields.get("entityurn")).startswith("urn:li:"))
    if levels == 0 or not isinstance(value, list | dict):
        return False
    items = value.values() if isinstance(value, dict) else value
    return any(_wraps_a_record(item, levels - 1) for item in items)
