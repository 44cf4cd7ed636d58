"""Decides whether what an earlier write stated survives in an aspect's final value.

A value that a later write changes is updated, not lost. A value that it leaves out or blanks is lost.
"""

from functools import cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from gate.checks.losses.elements import ElementMatcher
from gate.checks.losses.rewrites import is_omitted_default, without_hook_fields
from gate.model.schema import urns
from gate.model.schema.conform import conform
from gate.model.schema.finder import Finder
from gate.model.schema.types import Aspect, Type
from gate.values import (
    ABSENT,
    Difference,
    Mismatch,
    PathSteps,
    Superset,
    has_path,
    is_blank,
    texts_at,
    value_at,
)

_STAMPS = ("AuditStamp", "TimeStamp")  # records that only say when something happened, and through whom


class SurvivalCheck:
    """An aspect's final value, in which the parts that earlier writes stated can be looked for.

    `final_as_sent` is that value as the producer spelt it, if it comes from one whole write.
    """

    def __init__(self, aspect: Aspect, final: Any, final_as_sent: Any = None) -> None:
        self._aspect = aspect
        self._final = final
        self._whole = Superset(without_hook_fields(aspect.name, final, final))
        self._updater = _Updater(aspect, self._whole.value, final_as_sent)

    def find_missing(self, part: Any, as_sent: Any) -> list[Difference]:
        """Return the data in `part`, which an earlier write sent, that the aspect's final value lacks.

        `as_sent` is that data before defaults were filled in. Empty texts, replaced audit stamps and defaults
        that the producer did not send are not missed.
        """
        if not part or part == self._final:
            return []
        return [mismatch.difference for mismatch in self._find_mismatches(self._as_stored(part), as_sent)]

    def split_lost_from_changed(self, part: Any, as_sent: Any) -> tuple[list[Difference], list[Difference]]:
        """Compare `part`, which an earlier write sent, with the aspect's final value.

        Return two lists: the values that are gone, and the texts and URNs that now have another value. Any
        other changed value, such as a number or a flag, is a plain update and is in neither list.
        """
        part = self._as_stored(part)
        updated = self._updater.update(part)
        lost = [
            mismatch._replace(expected=value_at(part, mismatch.steps)).difference
            for mismatch in self._find_mismatches(updated.value, as_sent)
        ]
        return lost, [mismatch.difference for mismatch in updated.changed_texts]

    def _as_stored(self, part: Any) -> Any:
        """Return what an earlier write sent in its stored form, without the fields the server derives."""
        part = conform(self._aspect, part).value
        return without_hook_fields(self._aspect.name, part, part)

    def _find_mismatches(self, part: Any, as_sent: Any) -> list[Mismatch]:
        """Return what the final value lacks of `part`, except what nobody would miss.

        That is an empty text, a stamp that another stamp replaces, and a default that was not spelt out.
        """
        stamps = {id(stamp): stamp for stamp in _stamp_finder(self._aspect).values(part)}

        def is_harmless(mismatch: Mismatch) -> bool:
            steps, old, new = mismatch
            if old in ("", new):
                return True
            if id(old) in stamps and isinstance(new, dict) and (new.get("time") or not old.get("time")):
                return True
            if not has_path(as_sent, steps):
                mismatch = Mismatch(steps, old, ABSENT)
            return is_omitted_default(self._aspect.type, mismatch)

        return self._whole.lacks(part, is_harmless, stamps.values())


def resolve_placeholder_inputs(earlier: Any, urn: str, final: Any) -> Any:
    """Return an earlier `inputFields` of the entity `urn`, with the sources that the final value has found.

    A chart's field whose source is unknown names itself. That draws no edge, so nothing is lost when a later
    write gives the same field its real source.
    """
    sources = {_field_path(field): field.get("schemaFieldUrn") for field in _input_fields(final)}
    fields = []
    for field in _input_fields(earlier):
        path = _field_path(field)
        source = urns.parts_or_none(str(field.get("schemaFieldUrn")), "schemaField", 2)
        names_itself = source and source[0] == urn and unquote(source[1]) == unquote(path)
        if names_itself and sources.get(path):
            fields.append(field | {"schemaFieldUrn": sources[path]})
        else:
            fields.append(field)
    return earlier | {"fields": fields} if fields else earlier


def _input_fields(value: Any) -> list[dict[str, Any]]:
    """Return the entries of an `inputFields` value, or none if it is not of that shape."""
    fields = value.get("fields") if isinstance(value, dict) else None
    return fields if isinstance(fields, list) and all(isinstance(field, dict) for field in fields) else []


def _field_path(input_field: dict[str, Any]) -> str:
    """Return the path of the column that an entry of `inputFields` describes, or "" if it describes none."""
    return "".join(texts_at(input_field, "schemaField", "fieldPath"))


@cache
def _stamp_finder(aspect: Aspect) -> Finder:
    """Return a finder of all the audit stamps and timestamps in values of this aspect."""
    return aspect.find(lambda _, field: field.type.present.short_name in _STAMPS)


class _Updated(NamedTuple):
    """An earlier value, after every update that the final value makes has been applied to it."""

    value: Any
    # The names, texts and references among the updates. A state moves on, but two names or two parents
    # for one entity may well be a collision.
    changed_texts: list[Mismatch]


class _Updater:
    """Copies the changes in an aspect's final value into earlier values, so that only losses still differ.

    `final_as_sent` is the last whole write as the producer spelt it, or None if patches followed it.
    """

    def __init__(self, aspect: Aspect, final: Any, final_as_sent: Any) -> None:
        self._type = aspect.type
        self._final = final
        self._final_as_sent = final_as_sent
        self._matchers: dict[PathSteps, ElementMatcher] = {}  # by the path of their array in the final value

    def update(self, earlier: Any) -> _Updated:
        """Return a copy of an aspect's earlier value with each changed field set to its final value.

        What the final value omits or blanks stays as it was, so that only losses still differ. The result
        also lists the texts and URNs that changed.
        """
        changed_texts: list[Mismatch] = []
        value = self._update_part(self._type, earlier, self._final, (), (), changed_texts)
        return _Updated(value, changed_texts)

    def _update_part(
        self,
        declared: Type | None,
        old: Any,
        new: Any,
        old_at: PathSteps,
        new_at: PathSteps,
        texts: list[Mismatch],
    ) -> Any:
        """Return `old` with each nested value replaced by its counterpart in `new`, if it has one.

        Blanks, audit stamps and defaults that were not sent replace nothing. Each changed text or URN field
        is appended to `texts`. `old_at` and `new_at` are the paths of `old` and `new` in their aspect values.
        """
        if declared is None or declared.short_name in _STAMPS:  # `_find_mismatches` has a rule for stamps
            return old
        if isinstance(old, list) and isinstance(new, list):
            item_type = declared.at((0,))
            elements = list(old)
            for before, after in enumerate(self._match_elements(item_type, old, new, new_at)):
                if after is not None:
                    elements[before] = self._update_part(
                        item_type, old[before], new[after], (*old_at, before), (*new_at, after), texts
                    )
            return elements
        if isinstance(old, dict) and isinstance(new, dict):
            if declared.kind == "union" and old.keys() != new.keys():  # such as a column's type
                return new
            fields = dict(old)
            for name in old:
                if name in new:
                    fields[name] = self._update_part(
                        declared.at((name,)), old[name], new[name], (*old_at, name), (*new_at, name), texts
                    )
            return fields
        if old == new or is_blank(old) or is_blank(new) or self._is_unstated_default(new, new_at):
            return old
        if declared.kind in ("string", "urn") and self._is_record_field(old_at):
            texts.append(Mismatch(old_at, old, new))
        return new

    def _match_elements(
        self, item_type: Type | None, old: list[Any], new: list[Any], new_at: PathSteps
    ) -> list[int | None]:
        """Return the position in `new` of the element that updates each element of `old`, if one does."""
        if item_type and item_type.kind == "union" and max(len(old), len(new)) > 1:
            # A structured property's only value is a state that can change. Of several, none updates another.
            return []
        if new_at not in self._matchers:
            self._matchers[new_at] = ElementMatcher(new)
        return self._matchers[new_at].find_positions(old)

    def _is_unstated_default(self, new: Any, steps: PathSteps) -> bool:
        """Return whether `new` is the default of the field at `steps`, and the last write omitted it."""
        if self._final_as_sent is None or new != self._type.default_at(steps):
            return False
        return not has_path(self._final_as_sent, steps)

    def _is_record_field(self, steps: PathSteps) -> bool:
        """Return whether the path ends at a field that the schema declares, not at a map key or an index."""
        parent = self._type.at(steps[:-1])
        return parent is not None and parent.kind == "record"
