"""Convert numbers and text as the server's Java types do."""

import math
import re
from array import array
from functools import lru_cache

LONE_SURROGATE = re.compile("[\ud800-\udfff]")
INTEGERS = {"int": range(-(2**31), 2**31), "long": range(-(2**63), 2**63)}


def is_utf8_encodable(text: str) -> bool:
    """Return whether UTF-8 can encode the text, which it cannot if half a surrogate pair stands alone."""
    return text.isascii() or not LONE_SURROGATE.search(text)


def to_int32(number: int) -> int:
    """Return the number after it has overflowed a 32-bit signed integer."""
    return (number + 2**31) % 2**32 - 2**31


def to_double(number: float) -> float:
    """Return the number as a 64-bit float, or an infinity if it is too large for one."""
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


@lru_cache(4096)
def to_float32(number: float) -> float:
    """Round the number to a 32-bit float, and return the shortest decimal for it, as Java prints it."""
    (exact,) = array("f", [number])
    candidates = (float(f"{exact:.{digits}g}") for digits in range(1, 10))
    return next((short for short in candidates if array("f", [short])[0] == exact), exact)
