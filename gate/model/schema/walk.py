"""Visit every part of a value together with its type, and report what is wrong and where.

This is the slow path behind `shortcut.py`. The models of the CLI and of the server each subclass `Walk`.
"""

from collections.abc import Iterable
from typing import Any

from gate.findings import Code, Finding, Severity
from gate.model.schema.types import DISCRIMINATOR, Field, Type
from gate.text import compact, shorten
from gate.values import ABSENT, PathSteps, json_path

CURE_UNION = "Wrap the value in an object whose only key is the tag of its type."
_NUMBER_KINDS = {"int": "integer", "long": "integer", "float": "real", "double": "real"}


class Walk:
    """Read one value against its type, and collect the problems in `faults` and `losses`.

    There is one `_read_<kind>` method for each kind of type. It takes the type, the value and the value's
    path, and returns the value as it would be passed on: the very same object if nothing changes.
    """

    def __init__(self) -> None:
        self.faults: list[Finding] = []  # the whole value is refused for any of these
        self.losses: list[Finding] = []  # the value is accepted, but these parts are dropped or changed

    def read(self, declared: Type, value: Any, at: PathSteps = ()) -> Any:
        """Check a value against its schema type, record any problems, and return it as it is passed on.

        `at` is the value's path, for the findings. The `_read_<kind>` method for the type does the work.
        """
        kind = "aliased_union" if DISCRIMINATOR in declared.fields else declared.kind
        return getattr(self, f"_read_{_NUMBER_KINDS.get(kind, kind)}")(declared, value, at)

    def _refuse(self, code: Code, message: str, value: Any, at: PathSteps, cure: str | None = None) -> Any:
        """Record a fault for which the whole value is refused, and return this part unchanged."""
        self.faults.append(_build_finding(code, message, "error", value, at, cure))
        return value

    def _report_loss(
        self,
        code: Code,
        message: str,
        value: Any,
        at: PathSteps,
        severity: Severity = "error",
        cure: str | None = None,
    ) -> None:
        """Record that this part of the value is dropped or changed, though the value is accepted."""
        self.losses.append(_build_finding(code, message, severity, value, at, cure))

    def _refuse_type(self, wanted: str, value: Any, at: PathSteps, cure: str | None = None) -> Any:
        """Refuse a part that has the wrong type. `wanted` says what it must be, such as "a string"."""
        cure = cure or _cure_wrong_type(wanted, value)
        return self._refuse(Code.WRONG_TYPE, f"{_describe_place(at)} must be {wanted}", value, at, cure)

    def _hint(self, owner: Type, name: str, known: Iterable[str]) -> str:
        """Return a clause that suggests what an unknown field, symbol or tag of `owner` was meant to be."""
        return owner.schema.hint(name, known, owner.short_name)

    def _report_unknown_field(self, record: Type, name: str, item: Any, at: PathSteps) -> None:
        """Report the loss of a field that the record does not declare, unless it is null."""
        if item is not None:
            message = f"{record.short_name} has no field `{name}`{self._hint(record, name, record.fields)}"
            self._report_loss(
                Code.UNKNOWN_FIELD, message, item, (*at, name), cure=cure_unknown_name("field", message)
            )

    def _refuse_missing_field(self, record: Type, field: Field, at: PathSteps) -> None:
        message = f"{record.short_name} requires `{field.name}`"
        self._refuse(Code.MISSING_FIELD, message, ABSENT, (*at, field.name))

    def _describe_bad_union(self, union: Type, tags: list[str], value: Any, at: PathSteps) -> str:
        """Return the message for a value that names no member of its union."""
        hint = self._hint(union, next(iter(value)), tags) if type(value) is dict and value else ""
        wanted = f"an object whose one key names a member of its union{hint or f', such as `{tags[0]}`'}"
        return f"{_describe_place(at)} must be {wanted}"

    def _read_array(self, array: Type, value: Any, at: PathSteps) -> Any:
        """Check each element of an array against the schema, and return the array as it is passed on.

        That is the original list if no element changed. Anything but a list is refused.
        """
        if type(value) is not list:
            return self._refuse_type("an array", value, at)
        items = [self.read(array.item, item, (*at, index)) for index, item in enumerate(value)]
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items

    def _read_enum(self, declared: Type, value: Any, at: PathSteps) -> Any:
        """Return the value, and refuse it unless it is one of the enum's symbols."""
        if type(value) is str and value in declared.symbols:
            return value
        hint = self._hint(declared, value, declared.symbols) if type(value) is str else ""
        return self._refuse_type(
            f"one of {shorten(', '.join(declared.symbols), 400)}{hint}",
            value,
            at,
            "Use one of those symbols, in that letter case.",
        )

    def _read_boolean(self, _: Type, value: Any, at: PathSteps) -> Any:
        return value if type(value) is bool else self._refuse_type("true or false", value, at)

    def _read_null(self, _: Type, value: Any, at: PathSteps) -> Any:
        return value if value is None else self._refuse_type("null", value, at)


def original_if_unchanged(value: dict[str, Any], rebuilt: dict[str, Any]) -> dict[str, Any]:
    """Return the original dict if the rebuilt one holds the very same objects, or else the rebuilt one."""
    if len(value) == len(rebuilt) and all(value.get(key, ABSENT) is item for key, item in rebuilt.items()):
        return value
    return rebuilt


def cure_unknown_name(kind: str, message: str) -> str | None:
    """Return the cure for an unknown field, aspect or entity type, by the `Schema.hint` in its message.

    Return None if there is no hint, so that the advice of the finding's code applies.
    """
    if "; did you mean" in message:
        return f"Correct the {kind}'s name, or leave it out."
    if "; it is newer than" in message:
        return f"Leave the {kind} out, or name your newer release of DataHub with `--datahub`."
    if "belongs to DataHub Cloud" in message:
        return f"Leave the {kind} out of what goes to open-source DataHub."
    return None


def _cure_wrong_type(wanted: str, value: Any) -> str | None:
    """Return the cure for the usual ways in which a value misses the `wanted` type, or else None."""
    if value is None:
        return "Leave the null out, or put a value in its place."
    if wanted == "an array":
        return "Write the value as an array, even if it has one element."
    if wanted == "a string":
        return "Write the value as text, in quotes."
    if type(value) is str and wanted.startswith(("an integer", "a number", "true or false")):
        return f"Write {wanted}, without quotes."
    return None


def _describe_place(at: PathSteps) -> str:
    """Name the place at a path for a message, as in "each element of `tags`"."""
    subject = next((f"`{step}`" for step in reversed(at) if isinstance(step, str)), "the value")
    return f"each element of {subject}" if at and isinstance(at[-1], int) else subject


def _build_finding(
    code: Code, message: str, severity: Severity, value: Any, at: PathSteps, cure: str | None
) -> Finding:
    """Build a finding at a path, with a shortened copy of the value as what was observed."""
    observed = None if value is ABSENT else shorten(compact(value), 600)
    return code.finding(message, severity, path=json_path(at), observed=observed, cure=cure)
