"""The proposal-stage validators. The request runs them on the raw payload, and the consumer again."""

import ipaddress
import re
from collections import Counter
from collections.abc import Callable
from datetime import date
from urllib.parse import urlsplit

from .errors import Invalid, Undefined
from .model import Aspect, Model
from .shapes import Value, values_at
from .store import Store

_DATA_TYPES = {f"urn:li:dataType:datahub.{name}" for name in ("date", "number", "rich_text", "string", "urn")}
_ENTITY_TYPE = "urn:li:entityType:datahub."
# GMS bootstraps these from lists that the SDK's schema does not hold, so any name may be one of them.
_PRESUMED = re.compile(r"urn:li:(dataPlatform:.+|ownershipType:__system__.+|lifecycleStageType:[A-Z_]+)")


class Validators:
    def __init__(self, model: Model, store: Store) -> None:
        self._model = model
        self._store = store
        self._by_aspect: dict[str, Callable[[Value], None]] = {
            "corpGroupEditableInfo": _picture_link,
            "corpUserEditableInfo": _picture_link,
            "editableSchemaMetadata": lambda value: _field_paths(value.get("editableSchemaFieldInfo", ())),
            "schemaMetadata": lambda value: _field_paths(value["fields"]),
            "status": self._lifecycle_stage,
            "structuredProperties": self._structured_properties,
        }

    def check(self, aspect: Aspect, value: Value, *, is_patched: bool = False) -> None:
        """Raises Invalid, or anything at all if it has to read a field that breaks the schema."""
        for steps, rule in aspect.urn_rules.items():
            for urn in values_at(value, steps):
                self._annotated_urn(urn, rule)
        if aspect.name == "versionProperties" and not is_patched and "isLatest" in value:
            raise Invalid("IsLatest should not be specified, this is a computed field")
        if validator := self._by_aspect.get(aspect.name):
            validator(value)

    def _exists(self, urn: str) -> bool:
        if (
            urn.startswith(_ENTITY_TYPE)
            and urn.removeprefix(_ENTITY_TYPE).lower() in self._model.entity_types
        ):
            return True
        return urn in _DATA_TYPES or bool(_PRESUMED.fullmatch(urn) or self._store.rows(urn))

    def _annotated_urn(self, urn: str, rule: Value) -> None:
        entity_type = self._model.check_reference(urn)
        if rule.get("strict"):
            self._model.check_entity_urn(urn)
        if rule.get("entityTypes") and entity_type not in rule["entityTypes"]:
            raise Invalid(f"Invalid entity type in {urn}: expected one of {', '.join(rule['entityTypes'])}")
        if rule.get("exist") and not self._exists(urn):
            raise Invalid(f"Urn {urn} does not exist")

    def _lifecycle_stage(self, status: Value) -> None:
        stage = status.get("lifecycleStage")
        if stage and not self._exists(stage):
            raise Invalid(f"Lifecycle stage {stage} is not defined")

    def _structured_properties(self, value: Value) -> None:
        assignments = value["properties"]
        definitions = [self._store.value(each["propertyUrn"], "propertyDefinition") for each in assignments]
        if assignments and not any(definitions):
            raise Undefined(f"No property has a stored definition: {assignments[0]['propertyUrn']}")
        for assignment, definition in zip(assignments, definitions, strict=True):
            try:
                if definition:
                    self._property_values(assignment["values"], definition)
            except Invalid as error:
                raise Invalid(f"Property {assignment['propertyUrn']}: {error}") from None

    def _property_values(self, values: list[Value], definition: Value) -> None:
        if len(values) > 1 and definition.get("cardinality", "SINGLE") == "SINGLE":
            raise Invalid("it has cardinality 1, but multiple values were assigned")
        kind = definition["valueType"].rpartition(".")[2]
        allowed = {_only_member(each["value"]) for each in definition.get("allowedValues", ())}
        entity_types = {
            name.removeprefix("urn:li:entityType:").removeprefix("datahub.").lower()
            for name in definition.get("typeQualifier", {}).get("allowedTypes", ())
        }
        for union in values:
            item = _typed(kind, _only_member(union))
            if allowed and item not in allowed:
                raise Invalid(f"{item!r} is not one of its allowed values")
            if kind == "urn":
                found = self._model.check_reference(str(item)).lower()
                if entity_types and found not in entity_types:
                    raise Invalid(f"{item} is not of an allowed entity type")


def _only_member(union: dict[str, str | float]) -> str | float:
    (item,) = union.values()
    return item


def _typed(kind: str, item: str | float) -> str | float:
    try:
        if kind == "number":
            return float(item)
        if isinstance(item, str):
            if kind == "date":
                date.fromisoformat(item[:10])
            return item
    except ValueError:
        pass
    raise Invalid(f"{item!r} should be a {kind}")


def _field_paths(fields: list[Value]) -> None:
    for path, count in Counter(field["fieldPath"] for field in fields).items():
        if not path:
            raise Invalid("The aspect has an empty field path")
        if count > 1:
            raise Invalid(f"The aspect has the duplicated field path {path}")


def _picture_link(info: Value) -> None:
    link = info.get("pictureLink", "")
    if not link or link.startswith("assets/"):  # The model's own default is such a path.
        return
    try:
        parts = urlsplit(link)
    except ValueError:
        raise Invalid(f"pictureLink {link} is not a URL") from None
    if parts.scheme != "https" or not _is_public(parts.hostname or ""):
        raise Invalid(f"pictureLink {link} is not HTTPS on a public host")


def _is_public(host: str) -> bool:
    """GMS resolves the name. The stand-in never does, and so gives a dotted name the benefit of the doubt."""
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith(".localhost")
