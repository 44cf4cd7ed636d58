"""What a database's own name for a type says of it."""

import re
from typing import NamedTuple

# By the standard's logical type. Names between two commas are spellings of one type.
_NAMES = {
    "string": "varchar charactervarying varchar2, nvarchar nvarchar2, char character bpchar, text, string",
    "integer": "int integer int4 int32, bigint int64 long, smallint int2 int16 short, tinyint",
    "number": "decimal numeric, number, float, real float4, double doubleprecision float8 float64",
    "boolean": "boolean bool",
    "date": "date",
    "timestamp": "timestamp timestampwithouttimezone, timestamptz timestampwithtimezone, datetime",
    "time": "time timewithouttimezone",
    "object": "struct record row, map",
    "array": "array list",
}
_KNOWN = {
    name: (logical, spellings.split()[0])
    for logical, names in _NAMES.items()
    for spellings in names.split(",")
    for name in spellings.split()
}
_ITEM = re.compile(r"(?i)(?:array|list)[<(](.+)[>)]|(.+)\[\]")
_FRACTIONAL = re.compile(r"(?i)float|double|real|money|currency")
_INTEGER = re.compile(r"(?i)(?<!po)(int|integer|long|short|byte|serial)\d*(?![a-z])")
# Its width in bits, its precision and its scale.
_DECIMAL = re.compile(r"(?i)(?:dec(?:imal)?|numeric|number|fixed)(\d*)\s*(?:\(\D*(\d+)(?:,\D*(\d+))?)?")
_SIZED = re.compile(r"([^(<]*)(?:[(<](.*)[)>])?(.*)", re.DOTALL)  # as in `timestamp(3) with time zone`


class Native(NamedTuple):
    name: str  # in its usual spelling
    sizes: tuple[str, ...]  # such as a length, or a precision and a scale
    logical: str | None

    @classmethod
    def parse(cls, text: str) -> "Native":
        plain = re.sub(r"\w+=|[\s_]|\(\)", "", text).casefold()
        [(head, sizes, tail), *_] = _SIZED.findall(plain)
        if "timezone=True" in text:  # as SQLAlchemy prints it
            tail += "withtimezone"
        name = head if tail.startswith(("collate", "characterset")) else head + tail
        logical, name = _KNOWN.get(name, (None, name))
        return cls(name, tuple(sizes.split(",")) if sizes else (), logical)

    @property
    def length(self) -> int | None:
        sized = (
            self.logical == "string" and len(self.sizes) == 1 and re.fullmatch("[0-9]{1,18}", self.sizes[0])
        )
        return int(self.sizes[0]) if sized else None


def item_type(native_type: str) -> str | None:
    """`array<int>` and `int[]` give `int`."""
    match = _ITEM.fullmatch(native_type.strip())
    return match and (match[1] or match[2])


def is_whole(native_type: str) -> bool | None:
    """None for an unknown name, and for a decimal with no precision, on which databases differ."""
    if _FRACTIONAL.search(native_type):
        return False
    if _INTEGER.search(native_type):
        return True
    if not (decimal := _DECIMAL.search(native_type)):
        return None
    bits, precision, scale = decimal.groups()
    if bits and not scale:  # ClickHouse's `Decimal64(4)` gives only the scale
        scale = precision
    return not (scale or "").strip("0") if precision else None
