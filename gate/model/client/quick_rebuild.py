"""Predict quickly what the SDK makes of an ordinary value. Any other value is left to `rebuild.py`."""

from collections.abc import Mapping
from typing import Any

from gate.model.client.rebuild import DEFAULT_FILLED, UNION_NAMESPACE
from gate.model.schema.shortcut import Check, Shortcuts, Targets, Unusual
from gate.model.schema.types import AVRO, SERVER, Type, server_name
from gate.values import ABSENT


class QuickRebuild(Shortcuts):
    """Rebuild ordinary values quickly: the SDK changes only their defaults and tags, and the server nothing.

    The rewrites are appended to `rewrites`. After an `Unusual`, the caller must remove those of that value.
    """

    def __init__(self, avro: bool) -> None:
        self.rewrites: list[str] = []
        self._avro = avro

    def compile(self, declared: Type, targets: Targets) -> Check:
        """Build a fast function that validates a value of this type, and returns it as the SDK sends it.

        Raise `Unusual`, which hands over to the slow path, for a union of one member: the SDK drops the type
        name around its value.
        """
        if declared.present.kind == "union" and len(declared.present.members) == 1:
            raise Unusual  # it loses its tag, except in an array
        return super().compile(declared, targets)

    def _compile_element(self, declared: Type, targets: Targets) -> Check:
        """Build the function that validates and rebuilds an array's elements.

        Unlike `compile`, it accepts a union of one member, because in an array the SDK keeps its tag.
        """
        return super().compile(declared, targets)

    def _expected_fields(self, record: Type) -> frozenset[str]:
        """Return the names of the fields that are required or get a default."""
        return frozenset(field.name for field in record.always_sent)

    def _fill_missing_fields(self, record: Type, value: dict[str, Any]) -> dict[str, Any]:
        """Return a copy of a JSON object with the schema's defaults filled in for its missing fields.

        Raise `Unusual`, which hands over to the slow path, if a required field is missing.
        """
        completed = value.copy()
        for name, _, default, _ in record.always_sent:
            if name not in value:
                if default is ABSENT:
                    raise Unusual
                completed[name] = default
                self.rewrites.append(DEFAULT_FILLED)
        return completed

    def _compile_member(self, union: Type, member: Type, targets: Targets) -> Check:
        """Build a fast function that validates and rebuilds the values of one member type of a union.

        Raise `Unusual`, which hands over to the slow path, for an enum, int, long or float: the SDK may send
        those as another member.
        """
        if member.kind in ("enum", "int", "long", "float"):
            raise Unusual  # the SDK guesses a scalar's tag again, and may prefer a wider type
        return self.compile(member, targets)

    def _check_tagged(self, checks: Mapping[str, Check], value: Any) -> Any:
        """Validate a union's value `{type_name: inner}` with the function that `checks` has for that name.

        Return the rebuilt value, with `pegasus2avro` taken out of the name if it is in Avro's form.
        """
        if self._avro and type(value) is dict and len(value) == 1:
            ((tag, inner),) = value.items()
            if tag.startswith(AVRO):
                self.rewrites.append(UNION_NAMESPACE)
                return {server_name(tag): checks[server_name(tag)](inner)}
            if tag.startswith(SERVER):
                raise Unusual
        return super()._check_tagged(checks, value)
