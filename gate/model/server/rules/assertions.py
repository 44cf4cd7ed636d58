"""The fields that the server fills into an assertion, so that search can find it."""

from gate.model.server.registry import Write, hooks
from gate.model.server.rewrites import Rewrite
from gate.values import texts_at

_ASSERTED_ENTITY = {
    "CUSTOM": ("customAssertion", "entity"),
    "DATASET": ("datasetAssertion", "dataset"),
    "DATA_SCHEMA": ("schemaAssertion", "entity"),
    "FIELD": ("fieldAssertion", "entity"),
    "FRESHNESS": ("freshnessAssertion", "entity"),
    "SQL": ("sqlAssertion", "entity"),
    "VOLUME": ("volumeAssertion", "entity"),
}


@hooks("assertionInfo")
def entity_and_column_are_filled_in(write: Write) -> None:
    declared = write.schema.aspects["assertionInfo"].type  # an older release has neither field
    value = write.value
    if "entityUrn" not in value and "entityUrn" in declared.fields and value["type"] in _ASSERTED_ENTITY:
        for entity in texts_at(value, *_ASSERTED_ENTITY[value["type"]]):
            value = {**value, "entityUrn": entity}
    details = value.get("fieldAssertion")
    if details and "fieldPath" not in details and declared.at(("fieldAssertion", "fieldPath")):
        paths = texts_at(details, "fieldValuesAssertion", "field", "path")
        paths += texts_at(details, "fieldMetricAssertion", "field", "path")
        if paths:
            value = {**value, "fieldAssertion": {**details, "fieldPath": paths[0]}}
    write.rewrite(value, Rewrite.ASSERTION_FIELDS)
