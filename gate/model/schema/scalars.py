"""Numbers and text, as the server's types keep them."""

import math
import re
from array import array
from functools import lru_cache

LONE_SURROGATE = re.compile("[\ud800-\udfff]")
INTEGERS = {"int": range(-(2**31), 2**31), "long": range(-(2**63), 2**63)}


def is_whole_text(text: str) -> bool:
    """Whether UTF-8 can encode it."""
    return text.isascii() or not LONE_SURROGATE.search(text)


def wrapped(number: int) -> int:
    """What is left of it in a 32-bit integer."""
    return (number + 2**31) % 2**32 - 2**31


def double(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


@lru_cache(4096)
def float32(number: float) -> float:
    """The shortest decimal that names the same 32-bit float, which is what Java prints."""
    (exact,) = array("f", [number])
    candidates = (float(f"{exact:.{digits}g}") for digits in range(1, 10))
    return next((short for short in candidates if array("f", [short])[0] == exact), exact)
