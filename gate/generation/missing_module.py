"""Says what to do when a producer fails because it cannot import a module."""

import re

from gate.text import shorten

# Only the last line counts, since programs also log the optional imports that they do without.
_FAILED_IMPORT = re.compile(r"No module named '(\w+)[\w.]*'\s*\Z")


def suggest_module(output: str, *, is_package: bool, is_venv_borrowed: bool = False) -> str | None:
    """Return the cure for a producer whose `output` ends with a failed import, or else None."""
    failed = _FAILED_IMPORT.search(output)
    if not failed:
        return None
    if is_package:
        own = "its wheel lacks it: mend the packaging, or gate a plain command with it in `inputs`"
    else:
        own = "add it to `inputs` (`init --input`)"
    if is_venv_borrowed:
        other = "install it in the profile's `venv`"
    else:
        other = "add its package to `requirements` (`init --with`)"
    return f"If `{shorten(failed[1], 60)}` is the producer's own code, {own}. Otherwise {other}."
