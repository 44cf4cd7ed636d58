"""Tells when a child failed for lack of memory, which is no fault of what it was given."""

import re
from contextlib import suppress
from pathlib import Path

from gate.text import last_lines

_KERNEL_COUNTERS = Path("/proc/vmstat")
# The last words of Python (numpy and Arrow have subclasses), of the C library, of Rust and of C++.
_COMPLAINT = re.compile(
    r"^[\w.]*MemoryError(:|$)|Cannot allocate memory$|^memory allocation of \d+ bytes failed|std::bad_alloc",
    re.MULTILINE,
)


def kills_for_memory() -> int:
    """How many processes Linux has killed to free memory, in any control group. Elsewhere it is 0."""
    with suppress(OSError):
        if counter := re.search(r"^oom_kill (\d+)$", _KERNEL_COUNTERS.read_text(), re.MULTILINE):
            return int(counter[1])
    return 0


def complains_of_memory(stderr: str) -> bool:
    return _COMPLAINT.search(last_lines(stderr, 3)) is not None
