"""Interpret a database's own name for a type, such as `varchar(20)` or `array<int>`."""

import re
from typing import NamedTuple

# Native types by the standard's logical type. Commas separate types; spaces separate one type's spellings.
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
# The groups are a decimal type's width in bits, its precision and its scale.
_DECIMAL = re.compile(r"(?i)(?:dec(?:imal)?|numeric|number|fixed)(\d*)\s*(?:\(\D*(\d+)(?:,\D*(\d+))?)?")
_SIZED = re.compile(r"([^(<]*)(?:[(<](.*)[)>])?(.*)", re.DOTALL)  # as in `timestamp(3) with time zone`


class NativeType(NamedTuple):
    """Describe a native type in a form in which two spellings of one type are equal."""

    name: str  # in its usual spelling
    sizes: tuple[str, ...]  # such as a length, or a precision and a scale
    logical: str | None  # the standard's logical type; None for an unknown name

    @classmethod
    def parse(cls, text: str) -> "NativeType":
        """Parse a native type, ignoring case, spaces, underscores, keyword names and any collation."""
        plain = re.sub(r"\w+=|[\s_]|\(\)", "", text).casefold()
        [(head, sizes, tail), *_] = _SIZED.findall(plain)
        if "timezone=True" in text:  # as SQLAlchemy prints it
            tail += "withtimezone"
        name = head if tail.startswith(("collate", "characterset")) else head + tail
        logical, name = _KNOWN.get(name, (None, name))
        return cls(name, tuple(sizes.split(",")) if sizes else (), logical)

    @property
    def length(self) -> int | None:
        """Return the declared length of a string type, such as 20 for `varchar(20)`, or None."""
        if self.logical != "string" or len(self.sizes) != 1:
            return None
        return int(self.sizes[0]) if re.fullmatch("[0-9]{1,18}", self.sizes[0]) else None


def array_item_type(native_type: str) -> str | None:
    """Return the type of an array's items, such as `int` for `array<int>` or `int[]`, or None."""
    match = _ITEM.fullmatch(native_type.strip())
    return match and (match[1] or match[2])


def holds_only_integers(native_type: str) -> bool | None:
    """Return whether a numeric type holds only whole numbers.

    Return None for an unknown name, and for a decimal with no precision, on which databases differ.
    """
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
