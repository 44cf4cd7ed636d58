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
_FRACTIONAL = re.compile(r"(?i)float|double|real|money")
_DECIMAL = re.compile(r"(?i)(?:decimal|numeric|number)\d*(?:\(\D*(\d+)(?:,\D*(\d+))?)?")  # precision, scale


class Native(NamedTuple):
    name: str  # in its usual spelling
    sizes: tuple[str, ...]  # such as a length, or a precision and a scale
    logical: str | None

    @classmethod
    def parse(cls, text: str) -> "Native":
        plain = re.sub(r"\w+=|[\s_]|\(\)", "", text).casefold()
        name, _, rest = plain.replace("<", "(").partition("(")
        logical, name = _KNOWN.get(name, (None, name))
        return cls(name, tuple(rest[:-1].split(",")) if rest else (), logical)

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
    """None for a decimal that gives no precision, which some databases take as whole and others not."""
    decimals = _DECIMAL.findall(native_type)
    if _FRACTIONAL.search(native_type) or any(scale.strip("0") for _, scale in decimals):
        return False
    return all(precision for precision, _ in decimals) or None
