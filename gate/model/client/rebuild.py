"""Predict what the SDK makes of a value when it rebuilds it from the schema, and what it refuses or loses.

The SDK reads Avro's JSON form, in which a snapshot is written. A proposal's payload is in the server's form,
which the SDK first converts to Avro's by the shape of each object, without looking at the schema.
`Rebuild._to_avro_entries` imitates that conversion.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from gate.findings import Code
from gate.model.client.wrong_tags import WrongTags
from gate.model.schema.scalars import INTEGERS, is_utf8_encodable
from gate.model.schema.types import AVRO, DISCRIMINATOR, SERVER, Field, Type, server_name
from gate.model.schema.walk import CURE_UNION, Walk, original_if_unchanged
from gate.values import ABSENT, PathSteps

# The known rewrites: how what is sent may differ from the file, and still pass.
DEFAULT_FILLED = "default-filled"
NULL_DROPPED = "null-dropped"
UNION_NAMESPACE = "union-namespace"
UNION_FORM = "union-form"
ENTITY_TYPE_CASE = "entity-type-case"
KEY_FIELD_DROPPED = "key-field-dropped"
REWRITES = (DEFAULT_FILLED, NULL_DROPPED, UNION_NAMESPACE, UNION_FORM, ENTITY_TYPE_CASE, KEY_FIELD_DROPPED)


def avro_name(name: str) -> str:
    """Convert a type's name from `com.linkedin.X` to the SDK's `com.linkedin.pegasus2avro.X`."""
    return name.replace(SERVER, AVRO, 1)


class Rebuild(Walk):
    """Read one value as the SDK does, and collect its faults, its losses and the known rewrites.

    `avro` says that the value is in Avro's form already, as snapshots and all envelopes are.
    """

    def __init__(self, avro: bool, trial: bool = False) -> None:
        super().__init__()
        self.rewrites: list[str] = []
        self._avro = avro
        self._trial = trial  # only asks whether the SDK would validate a value
        self._untagged_depth = int(trial)  # enclosing untagged unions; the SDK validates all below one
        self._wrong_tags: WrongTags | None = None
        self._wrong_tags_loss = 0  # the position of their one finding in `losses`
        self._refused_namespace = False

    def choose_member(self, union: Type, value: Any, at: PathSteps) -> tuple[Type | None, Any]:
        """Return the member type of a union that the SDK would read a JSON value as, and the value inside.

        A key that names a member, as in `{"com.linkedin.X": ...}`, decides and is stripped. Otherwise it is
        the first member that the value fits, or None if it fits none.
        """
        tag, inner = self._split_tag(value)
        member = union.members.get(server_name(tag))
        if member and tag == avro_name(member.name):
            return member, inner
        fitting = [member for member in union.members.values() if self._fits(member, value)]
        guessed = tag.startswith(SERVER) or sum(member.kind == "record" for member in fitting) > 1
        if fitting and (self._trial or not guessed):
            self.rewrites.append(UNION_FORM)
            return fitting[0], value
        self._report_bad_tag(union, fitting, value, at)
        if not fitting:
            return None, value
        known = fitting[0].fields  # the loss of the other fields has just been reported
        return fitting[0], {name: item for name, item in value.items() if name in known}

    def _report_bad_tag(self, union: Type, fitting: list[Type], value: Any, at: PathSteps) -> None:
        """Report a union's value that is not wrapped in a type name that the SDK recognises.

        The SDK takes such a value for the first of the `fitting` member types, which is reported as a loss.
        If there is none, it refuses the value.
        """
        tags = [avro_name(tag) if self._avro else tag for tag in union.members]
        given = [key for key, item in value.items() if item is not None] if type(value) is dict else []
        effect = f"the CLI would send it as {fitting[0].short_name}" if fitting else "the CLI refuses it"
        member = union.members.get(server_name(given[0])) if len(given) == 1 else None
        if len(given) == 1 and given[0] in tags:
            message = f"with a null beside it this tag goes unseen, and {effect}; remove the null"
            cure = "Remove the null that stands beside the tag."
        elif member:
            self._report_wrong_namespace(member, fitting, value, at)
            return
        elif fitting and not any(key.startswith(SERVER) for key in given):
            message = f"this has no tag to say what it is, so {effect}; wrap it, as in `{tags[0]}`"
            cure = CURE_UNION
        else:
            message = self._describe_bad_union(union, tags, value, at)
            cure = CURE_UNION
        if fitting:
            self._report_loss(Code.WRONG_TYPE, message, value, at, cure=cure)
        else:
            self._refuse(Code.WRONG_TYPE, message, value, at, cure)

    def _report_wrong_namespace(self, member: Type, fitting: list[Type], value: Any, at: PathSteps) -> None:
        """Report a tag that names `member` with `pegasus2avro` where that must be absent, or the reverse.

        All such tags of one value share a finding, whose message counts what the CLI makes of them.
        """
        right_tag = avro_name(member.name) if self._avro else member.name
        if self._refused_namespace:  # nothing is sent, and the rest are alike
            return
        cure = f"{'Put `pegasus2avro` into' if self._avro else 'Take `pegasus2avro` out of'} every tag."
        if not fitting:
            self._refused_namespace = True
            self._refuse(Code.WRONG_TYPE, WrongTags(self._avro, right_tag).message, value, at, cure)
            return
        if self._wrong_tags is None:
            self._wrong_tags = WrongTags(self._avro, right_tag)
            self._wrong_tags_loss = len(self.losses)
            self._report_loss(Code.WRONG_TYPE, "", value, at, cure=cure)
        self._wrong_tags.add(at, fitting[0].short_name)
        position = self._wrong_tags_loss
        self.losses[position] = replace(self.losses[position], message=self._wrong_tags.message)

    def _to_avro_entries(self, value: dict[str, Any]) -> dict[str, Any]:
        """Convert one JSON object from the server's form to Avro's, as the SDK does.

        A lone key `com.linkedin.X` becomes `com.linkedin.pegasus2avro.X`. Any other object loses its null
        entries. An object that is in Avro's form already is returned as it is.
        """
        if self._avro:
            return value
        if len(value) == 1:
            (key,) = value
            if key.startswith(SERVER):
                return {avro_name(key): value[key]}
        return {key: item for key, item in value.items() if item is not None}

    def _split_tag(self, value: Any) -> tuple[str, Any]:
        """Split a union's value `{type_name: inner}` into that name, as the SDK sees it, and `inner`.

        Anything but an object with exactly one key is returned whole, with an empty name.
        """
        entries = self._to_avro_entries(value) if type(value) is dict else {}
        return next(iter(entries.items())) if len(entries) == 1 else ("", value)

    def _fits(self, member: Type, value: Any) -> bool:
        """Return whether the SDK would accept the value as this type, without reporting anything."""
        trial = Rebuild(self._avro, trial=True)
        trial.read(member, value)
        return not trial.faults

    def _hint(self, owner: Type, name: str, known: Iterable[str]) -> str:
        """Return a "did you mean" hint for an unknown name, or "" when only testing whether a value fits."""
        return "" if self._trial else super()._hint(owner, name, known)

    def _read_record(self, record: Type, value: Any, at: PathSteps) -> Any:
        """Return a JSON object of an Avro record type as the SDK would send it.

        Nulls are dropped and defaults filled in. An unknown field is dropped and reported, and a missing
        required field is refused.
        """
        if type(value) is not dict:
            return self._refuse_type("an object", value, at)
        sent = {}
        for name, item in value.items():
            field = record.fields.get(name)
            if item is None:
                self._drop_null(field, (*at, name))
            elif field is None:
                self._report_unknown_field(record, name, item, at)
            elif DISCRIMINATOR in field.type.fields:
                sent[name] = self._read_aliased_union(field.type, item, (*at, name), holder=value)
            else:
                rebuilt = self.read(field.type, item, (*at, name))
                if rebuilt is not None:
                    sent[name] = rebuilt
        for field in record.always_sent:
            if field.name in sent:
                continue
            if field.default is ABSENT:
                self._refuse_missing_field(record, field, at)
            else:
                self.rewrites.append(DEFAULT_FILLED)
                sent[field.name] = field.default
        return original_if_unchanged(value, sent)

    def _drop_null(self, field: Field | None, at: PathSteps) -> None:
        """Note that the SDK drops a field whose value is null, and report a fault if it refuses the null.

        It refuses one only in Avro's JSON form, as in a snapshot, for some non-optional fields with a
        default.
        """
        self.rewrites.append(NULL_DROPPED)
        if not self._avro or not field or field.default is ABSENT or field.type.kind in ("optional", "null"):
            return
        if self._untagged_depth or field.type.kind in ("record", "array", "map"):
            self._refuse_type("left out rather than null", None, at)

    def _read_aliased_union(
        self, record: Type, value: Any, at: PathSteps, holder: Mapping[str, Any] = {}
    ) -> Any:
        """Return the value of a union with named members, such as `cost`, as the `{alias: value}` sent.

        Avro spells such a union as a record with a `fieldDiscriminator`. A value that the SDK would refuse is
        reported. `holder` is the object that contains the union.
        """
        aliases = [name for name in record.fields if name != DISCRIMINATOR]
        entries = value if type(value) is dict else {}
        given = [name for name, item in entries.items() if item is not None and name != DISCRIMINATOR]
        if len(given) != 1 or given[0] not in aliases:
            return self._refuse_type(f"an object with just one of {', '.join(aliases)}", value, at)
        alias = given[0]
        # The SDK knows its one such union, in `cost`, by the two keys of the object that holds it.
        recognised = not self._avro and len(value) == 1 and holder.keys() == {"cost", "costType"}
        if not recognised and value.get(DISCRIMINATOR) != alias:
            unless = (
                "" if self._avro else ", unless it has no key beside it but `costType`, not even a null one"
            )
            message = f'the CLI refuses this without `"{DISCRIMINATOR}": "{alias}"`{unless}'
            return self._refuse(
                Code.WRONG_TYPE, message, value, at, cure=f"Add `{DISCRIMINATOR}` to the object."
            )
        if not recognised:
            self.rewrites.append(UNION_FORM)
        return original_if_unchanged(
            value, {alias: self.read(record.fields[alias].type, value[alias], (*at, alias))}
        )

    def _read_map(self, mapping: Type, value: Any, at: PathSteps) -> Any:
        """Return a map's value as the SDK would send it, which is without its null entries.

        A key that makes the SDK mistake the map for a union, such as `fieldDiscriminator`, is reported.
        """
        if type(value) is not dict:
            return self._refuse_type("an object", value, at)
        lone_tag = len(value) == 1 and next(iter(value)).startswith(SERVER)
        if lone_tag and not self._avro and None in value.values():
            message = f"the CLI keeps a null under a lone key that starts with `{SERVER}`, and refuses it"
            return self._refuse(Code.WRONG_TYPE, message, value, at, cure="Leave the null entry out.")
        entries = (
            value if lone_tag else self._to_avro_entries(value)
        )  # a lone key's renaming is undone on sending
        self.rewrites += [NULL_DROPPED] * (len(value) - len(entries))
        sent = {key: self.read(mapping.item, item, (*at, key)) for key, item in entries.items()}
        key = next(iter(sent), "")
        if len(sent) == 1 and key.startswith(AVRO) and (self._avro or not lone_tag):
            self._report_loss(
                Code.VALUE_LOST,
                "the CLI takes this map for a union, and renames its key",
                value,
                at,
                cure="Rename that key of the map.",
            )
            return {server_name(key): sent[key]}
        if DISCRIMINATOR not in sent:
            return original_if_unchanged(value, sent)
        taken = f"the CLI takes a map with the key `{DISCRIMINATOR}` for a union"
        chosen = sent[DISCRIMINATOR]
        if type(chosen) is not str or chosen not in sent:
            return self._refuse(
                Code.VALUE_LOST, f"{taken}, and fails on it", value, at, cure="Rename that key of the map."
            )
        self._report_loss(
            Code.VALUE_LOST,
            f"{taken}, and drops its other entries",
            value,
            at,
            cure="Rename that key of the map.",
        )
        return {chosen: sent[chosen]}

    def _read_optional(self, optional: Type, value: Any, at: PathSteps) -> Any:
        """Return an optional field's value as the SDK would send it, or None if it takes it for null.

        Avro's wrapper, as in `{"string": "x"}`, is removed.
        """
        tag, inner = self._split_tag(value)
        if tag == "null" and inner is None:
            self.rewrites.append(NULL_DROPPED)
            return None
        if tag == "null" and (not self._untagged_depth or self._fits(optional.item, value)):
            self._report_loss(
                Code.VALUE_LOST,
                "the CLI takes the lone key `null` for no value at all",
                value,
                at,
                cure="Rename that key of the map.",
            )
            return None
        if tag == avro_name(optional.item.name):
            self.rewrites.append(UNION_FORM)
            return self.read(optional.item, inner, at)
        self._untagged_depth += 1
        sent = self.read(optional.item, value, at)
        self._untagged_depth -= 1
        return sent

    def _read_union(self, union: Type, value: Any, at: PathSteps) -> Any:
        """Return a union's value as the SDK would send it, which is usually `{member_type: value}`."""
        member, inner = self.choose_member(union, value, at)
        if member is None:
            return value
        sent = self.read(member, inner, at if inner is value else (*at, member.name))
        if len(union.members) == 1 and not isinstance(at[-1], int):
            return sent  # only in an array does the SDK tag a union of one member
        tag = member.name
        if member.kind != "record":  # the SDK forgets the tag, and guesses again
            last_first = reversed(union.members.items())
            tag = next((name for name, candidate in last_first if self._fits(candidate, inner)), tag)
        if inner is value:
            return {tag: sent}
        if tag not in value:
            self.rewrites.append(UNION_NAMESPACE if tag == member.name else UNION_FORM)
        return original_if_unchanged(value, {tag: sent})

    def _read_string(self, _: Type, value: Any, at: PathSteps) -> Any:
        """Return the value if it is a string, and otherwise report that the SDK refuses it."""
        return value if type(value) is str else self._refuse_type("a string", value, at)

    def _read_urn(self, _: Type, value: Any, at: PathSteps) -> Any:
        """Accept any string, since the SDK does not check a URN inside a value."""
        return value if type(value) is str else self._refuse_type("a URN", value, at)

    def _read_bytes(self, declared: Type, value: Any, at: PathSteps) -> Any:
        """Accept a string that the SDK can encode as UTF-8."""
        if type(value) is str and not is_utf8_encodable(value):
            return self._refuse_type("text that UTF-8 can encode", value, at)
        return self._read_string(declared, value, at)

    def _read_fixed(self, _: Type, value: Any, at: PathSteps) -> Any:
        """Refuse any value, since the SDK wants raw bytes for Avro's `fixed` type."""
        return self._refuse_type("raw bytes, which JSON cannot hold", value, at)

    def _read_integer(self, declared: Type, value: Any, at: PathSteps) -> Any:
        """Accept only an integer within the range of the field's type."""
        if type(value) is int and value in INTEGERS[declared.kind]:
            return value
        return self._refuse_type(
            f"an integer of at most {32 if declared.kind == 'int' else 64} bits", value, at
        )

    def _read_real(self, _: Type, value: Any, at: PathSteps) -> Any:
        """Accept any number for a float or double field."""
        return value if type(value) in (int, float) else self._refuse_type("a number", value, at)
