"""Converts between an aspect's JSON and the form that OpenAPI v1 and the typed routes of v2 give it.

Those routes go through Java classes that are generated from the schema. In their form an aspect, and a record
in a union, names its class in the member `__type`, and a union has no tag. GMS converts by looking at the
JSON alone, which goes wrong for some shapes. Those get HTTP 501 here.
"""

from functools import cache
from typing import Any

from gate.model.schema.types import Aspect, Schema, Type
from gate.model.server.store import Value
from gate.model.standin.wire import HttpError, NotModelled

_CLASS = "__type"


def get_class_name(aspect: Aspect) -> str:
    """Return the name of an aspect's generated class.

    Raise NotModelled if GMS cannot get from that name back to the aspect's, as with `MLModelProperties`.
    """
    name = aspect.name[0].upper() + aspect.name[1:]
    record_name = aspect.type.short_name
    is_renamed = record_name.lower() != name.lower()
    if (is_renamed and name[2].isupper()) or (not is_renamed and record_name != name):
        raise NotModelled(f"`{aspect.name}` with `{_CLASS}`, whose class GMS takes for another aspect's")
    return name


@cache
def _index_aspects_by_class(schema: Schema) -> dict[str, Aspect]:
    """Return the aspects by their names in lower case, which are those of their generated classes too."""
    return {name.lower(): aspect for name, aspect in schema.aspects.items()}


def parse_aspect(schema: Schema, typed: Value) -> tuple[str, Value]:
    """Return the name and the plain value of an aspect that names its class in `__type`."""
    class_name = typed.get(_CLASS)
    aspect = _index_aspects_by_class(schema).get(str(class_name).lower())
    if not aspect or get_class_name(aspect) != class_name:
        raise HttpError(400, f"an aspect must name its class in `{_CLASS}`, such as `DatasetProperties`")
    return aspect.name, _parse_fields(aspect.type, typed)


def _parse_fields(record: Type, typed: Value) -> Value:
    """Return a record's fields in their plain form. A field that the schema lacks is left for the model."""
    plain = {}
    for name, value in typed.items():
        if name != _CLASS and value is not None:
            field = record.fields.get(name)
            plain[name] = _parse(field.type, value, below_class=_CLASS in typed) if field else value
    return plain


def _parse(declared: Type, typed: Any, *, below_class: bool = False) -> Any:
    """Return a value in its plain form. `below_class` says that it is a field of a record with `__type`."""
    present = declared.present
    if present.kind == "array" and isinstance(typed, list):
        return [_parse(present.item, item) for item in typed]
    if present.kind == "map" and isinstance(typed, dict):
        return {key: _parse(present.item, item) for key, item in typed.items()}
    has_class = isinstance(typed, dict) and _CLASS in typed
    # GMS adds a union's tag if the field may hold a union or nothing, or else if the record has no fields.
    gets_tag = has_class and (len(typed) == 1 or (below_class and declared.kind in ("optional", "union")))
    if present.kind == "union":
        for tag, member in present.members.items():
            if gets_tag and member.short_name == typed[_CLASS]:
                return {tag: _parse_fields(member, typed)}
        raise NotModelled(f"this form of a union beside `{_CLASS}`; OpenAPI v3 takes any")
    if gets_tag:
        raise NotModelled(f"a nested `{present.short_name}` with `{_CLASS}`, which GMS takes for a union")
    return _parse_fields(present, typed) if present.kind == "record" and isinstance(typed, dict) else typed


def format_aspect(aspect: Aspect, value: Value) -> Value:
    """Return a stored aspect's value with `__type` in place of its unions' tags."""
    return {**_format(aspect.type, value), _CLASS: get_class_name(aspect)}


def _format(declared: Type, value: Any) -> Any:
    """Return a valid value in the typed form."""
    present = declared.present
    if present.kind == "array":
        return [_format(present.item, item) for item in value]
    if present.kind == "map":
        return {key: _format(present.item, item) for key, item in value.items()}
    if present.kind == "union":
        ((tag, content),) = value.items()
        member = present.members[tag]
        if member.kind == "record":
            return _format(member, content) | {_CLASS: member.short_name}
        if present.members.keys() == {"string", "double"}:  # the value of a structured property
            return content
        raise NotModelled(f"a union with a `{tag}` beside `{_CLASS}`; OpenAPI v3 gives any")
    if present.kind != "record":
        return value
    fields = {name: _format(present.fields[name].type, item) for name, item in value.items()}
    is_aspect = present.name in present.schema.aspect_of_type
    return fields | {_CLASS: present.short_name} if is_aspect else fields
