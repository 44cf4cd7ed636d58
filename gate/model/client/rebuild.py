"""What the SDK makes of a value when it rebuilds it from the schema, and what it refuses or loses on the way.

The SDK reads Avro's JSON form. A snapshot is written in it. A proposal's payload is in the server's form,
which the SDK first turns into Avro's by the look of each object, without the schema; `_entries` does so too.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from gate.findings import Code
from gate.model.schema.scalars import INTEGERS, is_whole_text
from gate.model.schema.shortcut import Check, Shortcuts, Targets, Unusual
from gate.model.schema.types import AVRO, DISCRIMINATOR, SERVER, Field, Type, server_name
from gate.model.schema.walk import Walk, same_or
from gate.values import ABSENT, Steps

# The known rewrites: how what is sent may differ from the file, and still pass.
DEFAULT_FILLED = "default-filled"
NULL_DROPPED = "null-dropped"
UNION_NAMESPACE = "union-namespace"
UNION_FORM = "union-form"
ENTITY_TYPE_CASE = "entity-type-case"
REWRITES = (DEFAULT_FILLED, NULL_DROPPED, UNION_NAMESPACE, UNION_FORM, ENTITY_TYPE_CASE)


def avro_name(name: str) -> str:
    return name.replace(SERVER, AVRO, 1)


class Rebuild(Walk):
    """The reading of one value. `avro` says that it is in Avro's form already, as every envelope is too."""

    def __init__(self, avro: bool, trial: bool = False) -> None:
        super().__init__()
        self.rewrites: list[str] = []
        self._avro = avro
        self._trial = trial  # only asks whether the SDK would validate a value
        self._untagged = int(trial)  # untagged unions above; the SDK validates all that is below one
        self._misspelt = False  # a tag has been reported for its namespace, as all the others would be

    def member(self, union: Type, value: Any, at: Steps) -> tuple[Type | None, Any]:
        """The member of a union that the value will be taken for, and the value without its tag."""
        tag, inner = self._tagged(value)
        if (member := union.members.get(server_name(tag))) and tag == avro_name(member.name):
            return member, inner
        fitting = [member for member in union.members.values() if self._fits(member, value)]
        guessed = tag.startswith(SERVER) or sum(member.kind == "record" for member in fitting) > 1
        if fitting and (self._trial or not guessed):
            self.rewrites.append(UNION_FORM)
            return fitting[0], value
        self._bad_tag(union, fitting, value, at)
        if not fitting:
            return None, value
        known = fitting[0].fields  # what it loses with the rest has just been said
        return fitting[0], {name: item for name, item in value.items() if name in known}

    def _bad_tag(self, union: Type, fitting: list[Type], value: Any, at: Steps) -> None:
        """The SDK takes a value whose tag it does not know for the first member that it fits."""
        tags = [avro_name(tag) if self._avro else tag for tag in union.members]
        given = [key for key, item in value.items() if item is not None] if type(value) is dict else []
        effect = f"the CLI would send it as {fitting[0].short_name}" if fitting else "the CLI refuses it"
        if len(given) == 1 and given[0] in tags:
            message = f"with a null beside it this tag goes unseen, and {effect}; remove the null"
        elif len(given) == 1 and (member := union.members.get(server_name(given[0]))):
            if self._misspelt and (fitting or self.faults):
                return
            self._misspelt = True
            rule = "a snapshot needs" if self._avro else "only a snapshot takes"
            right = avro_name(member.name) if self._avro else member.name
            message = f"{rule} `pegasus2avro` in its tags, so {effect}; write `{right}`, and the others alike"
        elif fitting and not any(key.startswith(SERVER) for key in given):
            message = f"this has no tag to say what it is, so {effect}; wrap it, as in `{tags[0]}`"
        else:
            message = self._no_member(union, tags, value, at)
        if fitting:
            self._lose(Code.WRONG_TYPE, message, value, at)
        else:
            self._refuse(Code.WRONG_TYPE, message, value, at)

    def _entries(self, value: dict[str, Any]) -> dict[str, Any]:
        """One object as the SDK's reader gets it: a lone key in Avro's namespace, or else without nulls."""
        if self._avro:
            return value
        if len(value) == 1 and (key := next(iter(value))).startswith(SERVER):
            return {avro_name(key): value[key]}
        return {key: item for key, item in value.items() if item is not None}

    def _tagged(self, value: Any) -> tuple[str, Any]:
        """The tag, as the SDK's reader gets it, and what it wraps. No tag unless there is just one key."""
        entries = self._entries(value) if type(value) is dict else {}
        return next(iter(entries.items())) if len(entries) == 1 else ("", value)

    def _fits(self, member: Type, value: Any) -> bool:
        trial = Rebuild(self._avro, trial=True)
        trial.read(member, value)
        return not trial.faults

    def _hint(self, owner: Type, name: str, known: Iterable[str]) -> str:
        return "" if self._trial else super()._hint(owner, name, known)

    def _record(self, record: Type, value: Any, at: Steps) -> Any:
        if type(value) is not dict:
            return self._wrong("an object", value, at)
        sent = {}
        for name, item in value.items():
            field = record.fields.get(name)
            if item is None:
                self._drop_null(field, (*at, name))
            elif field is None:
                self._unknown_field(record, name, item, at)
            elif DISCRIMINATOR in field.type.fields:
                sent[name] = self._aliased_union(field.type, item, (*at, name), holder=value)
            elif (rebuilt := self.read(field.type, item, (*at, name))) is not None:
                sent[name] = rebuilt
        for field in record.always_sent:
            if field.name in sent:
                continue
            if field.default is ABSENT:
                self._missing_field(record, field, at)
            else:
                self.rewrites.append(DEFAULT_FILLED)
                sent[field.name] = field.default
        return same_or(value, sent)

    def _drop_null(self, field: Field | None, at: Steps) -> None:
        self.rewrites.append(NULL_DROPPED)
        if not self._avro or not field or field.default is ABSENT or field.type.kind in ("optional", "null"):
            return
        if self._untagged or field.type.kind in ("record", "array", "map"):
            self._wrong("left out rather than null", None, at)

    def _aliased_union(self, record: Type, value: Any, at: Steps, holder: Mapping[str, Any] = {}) -> Any:
        """Avro spells it as a record with a discriminator; the server, as an object with one key."""
        aliases = [name for name in record.fields if name != DISCRIMINATOR]
        entries = value if type(value) is dict else {}
        given = [name for name, item in entries.items() if item is not None and name != DISCRIMINATOR]
        if len(given) != 1 or (alias := given[0]) not in aliases:
            return self._wrong(f"an object with just one of {', '.join(aliases)}", value, at)
        # The SDK knows its one such union, in `cost`, by the two keys of the object that holds it.
        recognised = not self._avro and len(value) == 1 and holder.keys() == {"cost", "costType"}
        if not recognised and value.get(DISCRIMINATOR) != alias:
            unless = (
                "" if self._avro else ", unless it has no key beside it but `costType`, not even a null one"
            )
            message = f'the CLI refuses this without `"{DISCRIMINATOR}": "{alias}"`{unless}'
            return self._refuse(Code.WRONG_TYPE, message, value, at)
        self.rewrites += [UNION_FORM] * (not recognised)
        return same_or(value, {alias: self.read(record.fields[alias].type, value[alias], (*at, alias))})

    def _map(self, mapping: Type, value: Any, at: Steps) -> Any:
        if type(value) is not dict:
            return self._wrong("an object", value, at)
        lone_tag = len(value) == 1 and next(iter(value)).startswith(SERVER)
        if lone_tag and not self._avro and None in value.values():
            message = f"the CLI keeps a null under a lone key that starts with `{SERVER}`, and refuses it"
            return self._refuse(Code.WRONG_TYPE, message, value, at)
        entries = value if lone_tag else self._entries(value)  # a lone key's renaming is undone on sending
        self.rewrites += [NULL_DROPPED] * (len(value) - len(entries))
        sent = {key: self.read(mapping.item, item, (*at, key)) for key, item in entries.items()}
        if len(sent) == 1 and (key := next(iter(sent))).startswith(AVRO) and (self._avro or not lone_tag):
            self._lose(Code.VALUE_LOST, "the CLI takes this map for a union, and renames its key", value, at)
            return {server_name(key): sent[key]}
        if DISCRIMINATOR not in sent:
            return same_or(value, sent)
        taken = f"the CLI takes a map with the key `{DISCRIMINATOR}` for a union"
        if type(chosen := sent[DISCRIMINATOR]) is not str or chosen not in sent:
            return self._refuse(Code.VALUE_LOST, f"{taken}, and fails on it", value, at)
        self._lose(Code.VALUE_LOST, f"{taken}, and drops its other entries", value, at)
        return {chosen: sent[chosen]}

    def _optional(self, optional: Type, value: Any, at: Steps) -> Any:
        tag, inner = self._tagged(value)
        if tag == "null" and inner is None:
            self.rewrites.append(NULL_DROPPED)
            return None
        if tag == "null" and (not self._untagged or self._fits(optional.item, value)):
            self._lose(Code.VALUE_LOST, "the CLI takes the lone key `null` for no value at all", value, at)
            return None
        if tag == avro_name(optional.item.name):
            self.rewrites.append(UNION_FORM)
            return self.read(optional.item, inner, at)
        self._untagged += 1
        sent = self.read(optional.item, value, at)
        self._untagged -= 1
        return sent

    def _union(self, union: Type, value: Any, at: Steps) -> Any:
        member, inner = self.member(union, value, at)
        if member is None:
            return value
        sent = self.read(member, inner, at if inner is value else (*at, member.name))
        if len(union.members) == 1 and not isinstance(at[-1], int):
            return sent  # only in an array does the SDK tag a union of one member
        tag = member.name
        if member.kind != "record":  # the SDK forgets the tag, and guesses again
            tag = next((name for name, m in reversed(union.members.items()) if self._fits(m, inner)), tag)
        if inner is value:
            return {tag: sent}
        if tag not in value:
            self.rewrites.append(UNION_NAMESPACE if tag == member.name else UNION_FORM)
        return same_or(value, {tag: sent})

    def _string(self, _: Type, value: Any, at: Steps) -> Any:
        return value if type(value) is str else self._wrong("a string", value, at)

    def _urn(self, _: Type, value: Any, at: Steps) -> Any:
        return value if type(value) is str else self._wrong("a URN", value, at)

    def _bytes(self, declared: Type, value: Any, at: Steps) -> Any:
        if type(value) is str and not is_whole_text(value):
            return self._wrong("text that UTF-8 can encode", value, at)
        return self._string(declared, value, at)

    def _fixed(self, _: Type, value: Any, at: Steps) -> Any:
        return self._wrong("raw bytes, which JSON cannot hold", value, at)

    def _integer(self, declared: Type, value: Any, at: Steps) -> Any:
        if type(value) is int and value in INTEGERS[declared.kind]:
            return value
        return self._wrong(f"an integer of at most {32 if declared.kind == 'int' else 64} bits", value, at)

    def _real(self, _: Type, value: Any, at: Steps) -> Any:
        return value if type(value) in (int, float) else self._wrong("a number", value, at)


class QuickRebuild(Shortcuts):
    """The fast path, for a value of which the SDK changes only defaults and tags, and the server nothing.

    Its rewrites gather in `rewrites`; after an `Unusual` the caller takes that value's back.
    """

    def __init__(self, avro: bool) -> None:
        self.rewrites: list[str] = []
        self._avro = avro

    def compile(self, declared: Type, targets: Targets) -> Check:
        if declared.present.kind == "union" and len(declared.present.members) == 1:
            raise Unusual  # it loses its tag, except in an array
        return super().compile(declared, targets)

    def _element(self, declared: Type, targets: Targets) -> Check:
        return super().compile(declared, targets)

    def _expected(self, record: Type) -> frozenset[str]:
        return frozenset(field.name for field in record.always_sent)

    def _complete(self, record: Type, value: dict[str, Any]) -> dict[str, Any]:
        completed = value.copy()
        for name, _, default, _ in record.always_sent:
            if name not in value:
                if default is ABSENT:
                    raise Unusual
                completed[name] = default
                self.rewrites.append(DEFAULT_FILLED)
        return completed

    def _member(self, union: Type, member: Type, targets: Targets) -> Check:
        if member.kind in ("enum", "int", "long", "float"):
            raise Unusual  # the SDK guesses a scalar's tag again, and may prefer a wider type
        return self.compile(member, targets)

    def _tagged(self, checks: Mapping[str, Check], value: Any) -> Any:
        if self._avro and type(value) is dict and len(value) == 1:
            ((tag, inner),) = value.items()
            if tag.startswith(AVRO):
                self.rewrites.append(UNION_NAMESPACE)
                return {server_name(tag): checks[server_name(tag)](inner)}
            if tag.startswith(SERVER):
                raise Unusual
        return super()._tagged(checks, value)
