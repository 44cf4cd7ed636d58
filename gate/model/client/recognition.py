"""Recognise metadata that is not a well-formed file of records.

The first half tells exports, even failed or misshapen ones, from the other files in a folder. The second half
recognises the other forms of metadata that people bring, and says how to turn each into records.
"""

import codecs
import json
import re
import zlib
from pathlib import Path, PurePath
from typing import Any

from gate.model.client.document import GZIP_MAGIC, Document, decompress, parse
from gate.model.schema.types import Schema
from gate.text import shorten

_PEEK_BYTES = 64  # enough to pass over the source files, images and archives of a large tree
_START_OF_AN_EXPORT = re.compile(rb"\x1f\x8b|(?:\xef\xbb\xbf)?[\[\s]*(?:\{|\Z)")  # gzip, or an object
_HEAD_BYTES = 2**20
_WRAPPER_LEVELS = 3  # as in {"data": {"items": [record]}}; any deeper, a record is some other file's sample
_RECORD_KEYS = (b'"aspectName"', b'"entityUrn"', b'"proposedSnapshot"')
_FOLDED_KEYS = (b"aspectname", b"entityurn", b"proposedsnapshot")
# An export that is longer than this has come as far as the name of its first aspect or entity.
_FIRST_RECORD_BYTES = 4096
_START_OF_OTHER_JSON = re.compile(rb'[\[{"/#]|(?:true|false|-?\d[\d.eE+-]*)\Z')  # or of a comment before it
_NAME_OF_AN_EXPORT = re.compile(r"[_.-]mc[pe]s([_.-]golden)?\.json(\.gz)?$", re.IGNORECASE)

_PROPOSAL = "a proposal with `entityType`, `entityUrn`, `changeType`, `aspectName` and `aspect.json`"


def parse_if_metadata(data: bytes, name: str) -> Document | None:
    """Parse a `.json` file found in a folder, or return None if it is unrelated JSON.

    A failed or misshapen export is never skipped: it is returned, or raises as it does in `parse`.
    """
    content = decompress(data, name)
    # Without its zero bytes UTF-16 reads as ASCII, so such an export is recognised and then refused.
    text = content.replace(b"\0", b"").lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16_LE).strip()
    if _NAME_OF_AN_EXPORT.search(PurePath(name).name) or _is_failed_export(text):
        return parse(data, name)
    if not any(key in text for key in _RECORD_KEYS):
        folded = text.lower().translate(None, b"_-")
        if not any(key in folded for key in _FOLDED_KEYS) or b"urn:li:" not in text:
            return None
    document = parse(data, name)
    top_level = document.records if text.startswith(b"[") else next(iter(document.records), None)
    is_metadata = any(map(_resembles_a_record, document.records)) or _wraps_a_record(top_level)
    return document if is_metadata else None


def begins_with_a_record(path: Path) -> bool:
    """Return whether a file's content, even if gzipped, starts with a proposal or a snapshot.

    That may stand alone or in a JSON array. The file's name is not looked at.
    """
    try:
        with path.open("rb") as file:
            head = file.read(_PEEK_BYTES)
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
    """Return whether the document holds a proposal or a snapshot, however faulty its values are."""
    return any(
        isinstance(record, dict)
        and ("proposedSnapshot" in record or {"entityUrn", "aspect"} <= record.keys())
        for record in document.records
    )


def _is_failed_export(text: bytes) -> bool:
    """Return whether the text is from an exporter that found nothing, was killed or printed an error."""
    if not _START_OF_OTHER_JSON.match(text):
        return True  # it is empty, `null`, a traceback or a web page
    if len(text) > _FIRST_RECORD_BYTES or not text.startswith(b"["):
        return False
    is_empty_list = text[1:].lstrip() == b"]"
    is_cut_off = text.count(b"[") > text.count(b"]")
    return is_empty_list or (is_cut_off and not text.endswith(b"]"))


def _normalise_keys(record: dict[str, Any]) -> dict[str, Any]:
    """Return the record with its keys in one spelling, so that `entity_urn` equals `EntityUrn`."""
    return {re.sub("[_-]", "", key.lower()): value for key, value in record.items()}


def _resembles_a_record(value: Any) -> bool:
    """Return whether the value has the keys of a proposal or a snapshot, in any spelling."""
    if not isinstance(value, dict):
        return False
    keys = _normalise_keys(value).keys()
    if "proposedsnapshot" in keys or {"urn", "aspectname", "aspect"} <= keys:
        return True
    return bool(keys & {"aspect", "aspectname"} and keys & {"entityurn", "entitytype", "changetype"})


def _wraps_a_record(value: Any, levels: int = _WRAPPER_LEVELS) -> bool:
    """Return whether a proposal or a snapshot is nested at most `levels` deep in a JSON value.

    It must hold a real URN or snapshot class name, so that a JSON Schema of proposals does not count.
    """
    if isinstance(value, str) and value.startswith(("{", "[")) and levels > 0:
        try:
            value = json.loads(value)  # a record that was encoded twice
        except (ValueError, RecursionError):
            return False
    if _resembles_a_record(value):
        fields = _normalise_keys(value)
        has_snapshot = "com.linkedin." in str(fields.get("proposedsnapshot"))[:20]
        return has_snapshot or ("aspect" in fields and str(fields.get("entityurn")).startswith("urn:li:"))
    if levels == 0 or not isinstance(value, list | dict):
        return False
    items = value.values() if isinstance(value, dict) else value
    return any(_wraps_a_record(item, levels - 1) for item in items)


def explain_other_format(record: dict[str, Any], schema: Schema) -> str | None:
    """Return advice on converting a JSON object that is DataHub metadata in a form the CLI cannot ingest.

    Examples are a Rest.li request, an OpenAPI v3 entity and the output of `datahub get`. Return None if the
    form is not recognised.
    """
    if "proposal" in record or "proposals" in record:
        return "this is the body of a Rest.li request; take the records out of their `proposal` wrapper"
    if "urn" in record and isinstance(record.get("aspects"), dict):
        return f"this is an answer of /entitiesV2; write each of its `aspects` as {_PROPOSAL} for its `value`"
    first_items = [items[0] for items in record.values() if isinstance(items, list) and items]
    if any(_is_openapi_entity(candidate, schema) for candidate in (record, *first_items)):
        return f"this is OpenAPI v3; write each aspect as {_PROPOSAL} for its `value`"
    if record.keys() & schema.aspects.keys() and all(isinstance(value, dict) for value in record.values()):
        return f"this is the output of `datahub get`, which names no entity; write each aspect as {_PROPOSAL}"
    for key, items in record.items():
        if isinstance(items, list) and items and _is_record(items[0]):
            return (
                f"the records are wrapped in an object; save the list under `{shorten(key, 100)}` on its own"
            )
    return None


def explain_missing_wrapper(aspect: Any) -> str | None:
    """Return advice if a proposal's `aspect` is not wrapped as `{"json": ...}` or `{"value": "..."}`.

    Return None if it is wrapped properly, or is null.
    """
    if aspect is None or (type(aspect) is dict and "json" in aspect):
        return None
    if not isinstance(aspect, dict) or not aspect.keys() & {"value", "contentType"}:
        return 'the aspect\'s value lacks its wrapper; write `"aspect": {"json": …}` around it'
    if isinstance(aspect.get("value"), dict | list):
        return "`aspect.value` is for JSON inside a string; give the value itself as `aspect.json`"
    return None


def _is_record(item: Any) -> bool:
    """Return whether the item is an object with an `aspect` or a `proposedSnapshot` key."""
    return isinstance(item, dict) and ("aspect" in item or "proposedSnapshot" in item)


def _is_openapi_entity(entity: Any, schema: Schema) -> bool:
    """Return whether the value is an entity as OpenAPI v3 spells it: a `urn` beside aspects by name."""
    if not isinstance(entity, dict) or "urn" not in entity:
        return False
    return any(name in schema.aspects and isinstance(entity[name], dict) for name in entity)
