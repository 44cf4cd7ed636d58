"""The slow path: visits all of a value beside its type, and says what is wrong and where.

The CLI's reading and the server's both build on it. A value that is left unchanged is returned itself.
"""

from collections.abc import Iterable
from typing import Any

from gate.findings import Code, Finding, Severity
from gate.model.schema.types import DISCRIMINATOR, Field, Type
from gate.text import compact, shorten
from gate.values import ABSENT, Steps, json_path

_METHODS = {"int": "integer", "long": "integer", "float": "real", "double": "real"}


class Walk:
    def __init__(self) -> None:
        self.faults: list[Finding] = []  # for which the whole value is refused
        self.losses: list[Finding] = []  # in spite of which it goes on

    def read(self, declared: Type, value: Any, at: Steps = ()) -> Any:
        kind = "aliased_union" if DISCRIMINATOR in declared.fields else declared.kind
        return getattr(self, f"_{_METHODS.get(kind, kind)}")(declared, value, at)

    def _refuse(self, code: Code, message: str, value: Any, at: Steps) -> Any:
        self.faults.append(_finding(code, message, "error", value, at))
        return value

    def _lose(self, code: Code, message: str, value: Any, at: Steps, severity: Severity = "error") -> None:
        self.losses.append(_finding(code, message, severity, value, at))

    def _wrong(self, wanted: str, value: Any, at: Steps) -> Any:
        return self._refuse(Code.WRONG_TYPE, f"{_subject(at)} must be {wanted}", value, at)

    def _hint(self, owner: Type, name: str, known: Iterable[str]) -> str:
        return owner.schema.hint(name, known, owner.short_name)

    def _unknown_field(self, record: Type, name: str, item: Any, at: Steps) -> None:
        if item is not None:
            message = f"{record.short_name} has no field `{name}`{self._hint(record, name, record.fields)}"
            self._lose(Code.UNKNOWN_FIELD, message, item, (*at, name))

    def _missing_field(self, record: Type, field: Field, at: Steps) -> None:
        message = f"{record.short_name} requires `{field.name}`"
        self._refuse(Code.MISSING_FIELD, message, ABSENT, (*at, field.name))

    def _no_member(self, union: Type, tags: list[str], value: Any, at: Steps) -> str:
        """The message for a value that names no member of its union."""
        hint = self._hint(union, next(iter(value)), tags) if type(value) is dict and value else ""
        wanted = f"an object whose one key names a member of its union{hint or f', such as `{tags[0]}`'}"
        return f"{_subject(at)} must be {wanted}"

    def _array(self, array: Type, value: Any, at: Steps) -> Any:
        if type(value) is not list:
            return self._wrong("an array", value, at)
        items = [self.read(array.item, item, (*at, index)) for index, item in enumerate(value)]
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items

    def _enum(self, declared: Type, value: Any, at: Steps) -> Any:
        if type(value) is str and value in declared.symbols:
            return value
        hint = self._hint(declared, value, declared.symbols) if type(value) is str else ""
        return self._wrong(f"one of {shorten(', '.join(declared.symbols), 400)}{hint}", value, at)

    def _boolean(self, _: Type, value: Any, at: Steps) -> Any:
        return value if type(value) is bool else self._wrong("true or false", value, at)

    def _null(self, _: Type, value: Any, at: Steps) -> Any:
        return value if value is None else self._wrong("null", value, at)


def same_or(value: dict[str, Any], rebuilt: dict[str, Any]) -> dict[str, Any]:
    """The value itself, if the rebuilt one holds the very same objects."""
    same = len(value) == len(rebuilt) and all(value.get(key, ABSENT) is item for key, item in rebuilt.items())
    return value if same else rebuilt


def _subject(at: Steps) -> str:
    subject = next((f"`{step}`" for step in reversed(at) if isinstance(step, str)), "the value")
    return f"each element of {subject}" if at and isinstance(at[-1], int) else subject


def _finding(code: Code, message: str, severity: Severity, value: Any, at: Steps) -> Finding:
    observed = None if value is ABSENT else shorten(compact(value), 600)
    return code.finding(message, severity, path=json_path(at), observed=observed)
