"""Generate seeded values of any type in the schema, and single changes to any JSON value."""

import copy
import os

from gate.host.python import linker_settings
from gate.values import ABSENT
from tests.support.records import AVRO, as_text, proposal

_SCALARS = {"boolean": True, "int": 7, "long": 2**40, "float": 0.1, "double": 2.5}
_ODD = [None, True, 0, 2**31, 2**70, 1.0, 1.5, float("nan"), "", "text", "größe \ud83c", [], [None], ["text"]]
_ODD += [
    {},
    {"string": "text"},
    {"int": 3},
    {"array": []},
    {"null": "x"},
    {"fieldDiscriminator": "a", "a": "b"},
    {"fieldDiscriminator": "a"},
    {"com.linkedin.a": None},
    {"com.linkedin.a": "b"},
    {f"{AVRO}a": "b"},
    {f"{AVRO}a": "b", "c": None},
    {"map": {"a": "b"}},
]


def urn_of(schema, kind):
    """Return a valid URN of an entity type."""
    fields = schema.entities[kind].key.type.fields.values()
    nested = {"platform": "dataPlatform", "flow": "dataFlow"}
    parts = [
        urn_of(schema, nested.get(field.name, "dataset"))
        if field.type.kind == "urn"
        else "PROD"
        if field.type.kind == "enum"
        else "x"
        for field in fields
    ]
    return f"urn:li:{kind}:" + (f"({','.join(parts)})" if len(parts) > 1 else parts[0])


def value_of(schema, declared, random, namespace="com.linkedin."):
    """Return a well-formed value of a type, with about three in four of its optional fields."""

    def below(inner):
        return value_of(schema, inner, random, namespace)

    if "fieldDiscriminator" in declared.fields:
        return {"costId": 1.5} | ({"fieldDiscriminator": "costId"} if namespace == AVRO else {})
    if declared.kind == "record":
        chosen = [
            field for field in declared.fields.values() if field.default is ABSENT or random.random() < 0.75
        ]
        return {field.name: below(field.type) for field in chosen}
    if declared.kind == "union":
        tag, member = random.choice(list(declared.members.items()))
        return {tag.replace("com.linkedin.", namespace): below(member)}
    return {
        "optional": lambda: below(declared.item),
        "array": lambda: [below(declared.item)],
        "map": lambda: {"key": below(declared.item)},
        "enum": lambda: random.choice(declared.symbols),
        "urn": lambda: urn_of(
            schema, declared.urn_entity if declared.urn_entity in schema.entities else "dataset"
        ),
    }.get(declared.kind, lambda: _SCALARS.get(declared.kind, "text"))()


def places(value):
    """Yield every (container, key) pair in a value, at any depth."""
    if isinstance(value, dict | list):
        keys = value if isinstance(value, dict) else range(len(value))
        for key in keys:
            yield value, key
            yield from places(value[key])


def mutated(record, random):
    """Return a copy of a record with one thing added, removed, replaced, renamed, wrapped or unwrapped."""
    record = copy.deepcopy(record)
    container, key = random.choice(list(places(record)))
    item, how = container[key], random.randrange(10)
    if how == 0:
        del container[key]
    elif how == 1:
        container[key] = None
    elif how == 2 and isinstance(key, str):
        other = key.replace(AVRO, "com.linkedin.") if AVRO in key else key.replace("com.linkedin.", AVRO)
        container[other if other != key else f"{key}x"] = container.pop(key)
    elif how == 3 and isinstance(item, dict) and len(item) == 1:
        container[key] = next(iter(item.values()))
    elif how == 4:
        container[key] = {
            {str: "string", int: "long", bool: "boolean", list: "array"}.get(type(item), "map"): item
        }
    elif how in (5, 6) and isinstance(container, dict):
        container[random.choice(["other", "value", "auditHeader"])] = random.choice([None, None, "text"])
    else:
        container[key] = copy.deepcopy(random.choice(_ODD))
    return record


def whole_model(schema, random):
    """Return a well-formed record for every aspect, and three for every kind of snapshot."""
    records = []
    holders = {name: kind for kind, entity in schema.entities.items() for name in entity.aspects}
    for name, kind in sorted(holders.items()):
        record = proposal(urn_of(schema, kind), name, value_of(schema, schema.aspects[name].type, random))
        records.append(record if record["aspect"]["json"] and len(records) % 4 else as_text(record))
    for tag, declared in 3 * [*schema.event.fields["proposedSnapshot"].type.members.items()]:
        snapshot = value_of(schema, declared, random, AVRO)
        records.append({"proposedSnapshot": {tag.replace("com.linkedin.", AVRO): snapshot}})
    return records


ENV = {"PATH": os.defpath, "DATAHUB_TELEMETRY_ENABLED": "false", "GMS_GATE_PEER": "", **linker_settings()}
