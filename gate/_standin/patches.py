"""PATCH proposals, in the plain and the generic form."""

import json
from dataclasses import replace
from typing import Any

from .errors import Invalid
from .json_patch import apply_operations
from .proposals import Proposal
from .shapes import Value
from .templates import PLAIN_LAYOUTS, Fields, Keyed, Texts, starting_value


def is_generic(patch: Any) -> bool:
    return isinstance(patch, dict) and bool(patch.get("arrayPrimaryKeys") or patch.get("forceGenericPatch"))


def patched(aspect: str, stored: Value | None, patch: Any) -> Any:
    """The value that a patch makes of the stored one, not yet validated."""
    operations = _operations(patch)
    if operations is None:
        raise Invalid("Invalid JSON Patch: it holds no list of operations")
    # The copy shares nothing, with the stored row or within itself.
    start = json.loads(json.dumps(starting_value(aspect) if stored is None else stored))
    try:
        layout = _generic_layout(patch) if is_generic(patch) else _plain_layout(aspect, stored)
        return layout.unfold(apply_operations(layout.fold(start), operations))
    except (AttributeError, LookupError, TypeError) as error:
        raise Invalid(f"The patch does not fit the aspect's arrays: {error!r}") from None


def _operations(patch: Any) -> list[Value] | None:
    operations = patch.get("patch") if isinstance(patch, dict) else patch
    return operations if isinstance(operations, list) else None


def _generic_layout(patch: Value) -> Fields:
    arrays = patch.get("arrayPrimaryKeys") or {}
    return Fields({name: Keyed(*keys) if keys else Texts() for name, keys in arrays.items()}, fill=False)


def _plain_layout(aspect: str, stored: Value | None) -> Fields:
    if aspect not in PLAIN_LAYOUTS or (aspect == "versionProperties" and stored is None):
        raise Invalid(
            f"Patch with null or empty aspect value is not supported for {aspect}: it has no template"
        )
    return Fields(PLAIN_LAYOUTS[aspect])


def coalesce(proposals: list[Proposal]) -> list[Proposal]:
    """Join successive patches of one aspect, so that a batch rewrites a large value only twice.

    The first of a run stays apart, as it must be valid without the others.
    """
    if not any(proposal.change_type == "PATCH" for proposal in proposals):
        return proposals
    runs: dict[tuple[str, str], list[list[int]]] = {}
    for position, proposal in enumerate(proposals):
        of_aspect = runs.setdefault((proposal.urn, proposal.aspect.name), [])
        if not (of_aspect and _are_joinable(proposals[of_aspect[-1][-1]], proposal)):
            of_aspect.append([])
        of_aspect[-1].append(position)
    kept = {}
    for first, *rest in (run for of_aspect in runs.values() for run in of_aspect):
        kept[first] = proposals[first]
        if rest:
            last = proposals[rest[-1]]
            joined = [each for position in rest for each in _operations(proposals[position].payload) or ()]
            kept[rest[-1]] = replace(last, payload={**_form(last.payload), "patch": joined})
    return [kept[position] for position in sorted(kept)]


def _form(patch: Any) -> Value:
    return {**patch, "patch": None} if is_generic(patch) else {}


def _are_joinable(*pair: Proposal) -> bool:
    earlier, later = pair
    return (
        all(
            each.change_type == "PATCH" and not each.headers and _operations(each.payload) is not None
            for each in pair
        )
        and _form(earlier.payload) == _form(later.payload)
        and not any(map(_sets_an_array, _operations(earlier.payload) or ()))
    )


def _sets_an_array(operation: Any) -> bool:
    """Only the next patch finds that array folded into a map."""
    return isinstance(operation, dict) and isinstance(operation.get("value"), list)
