"""What a validator sees of a patch in the request: the values that it adds, each as a part of the aspect.

The patch is not applied for this, and a value that stands at any other path escapes the validator.
"""

from collections.abc import Callable, Iterator
from typing import Any

from gate.model.server.patch.reading import entries_of, fits_envelope

Parts = Callable[[Any], Iterator[Any]]


def whole_payload(payload: Any) -> Iterator[Any]:
    yield payload


def nested_values(payload: Any) -> Iterator[Any]:
    """Each value inside the objects that its path names, unless a step is a number."""
    for path, value in _added(payload):
        steps = [step for step in path.split("/") if step]
        if not any(step.isdigit() for step in steps):
            part = value
            for step in reversed(steps):
                part = {step: part}
            yield part


def values_of_array(name: str) -> Parts:
    """The whole aspect, the whole array, or one element of it at a time."""

    def parts(payload: Any) -> Iterator[Any]:
        for path, value in _added(payload):
            above, _, key = path.removesuffix("/").rpartition("/")
            if path in ("", "/"):
                yield value
            elif path == f"/{name}":
                yield {name: value}
            elif above == f"/{name}" and key:
                yield {name: [value]}

    return parts


def added_properties(payload: Any) -> Iterator[Any]:
    """Every object that is added below `properties`, all together as the entries of one aspect."""
    if not fits_envelope(payload):
        return
    added = [
        entry["value"]
        for entry in entries_of(payload) or ()
        if str(entry.get("op")).lower() == "add"
        and str(entry.get("path")).startswith("/properties")
        and isinstance(entry.get("value"), dict)
    ]
    if added:
        yield {"properties": added}


def _added(payload: Any) -> Iterator[tuple[str, Any]]:
    """Unlike the patch's own application, this knows an operation's name only in lower case."""
    for entry in entries_of(payload) or ():
        if isinstance(entry, dict) and entry.get("op") in ("add", "replace") and "value" in entry:
            path = entry.get("path")
            yield path if isinstance(path, str) else "", entry["value"]
