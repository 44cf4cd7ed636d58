"""Schemas, their columns, and the tags on either."""

from typing import Any

from gate.findings import Code
from gate.model.schema import urns
from gate.model.schema.finder import Finder
from gate.model.server.faults import Breach, Reach
from gate.model.server.graph import unnamed_field
from gate.model.server.patch.parts import nested_values, values_of_array
from gate.model.server.registry import Write, hooks, vets
from gate.model.server.store import Value
from gate.values import json_path

_COLUMNS = {"schemaMetadata": "fields", "editableSchemaMetadata": "editableSchemaFieldInfo"}
_TAGS = {
    "globalTags": Finder([("tags", "*", "tag")]),
    **{
        aspect: Finder([(array, "*", "globalTags", "tags", "*", "tag")]) for aspect, array in _COLUMNS.items()
    },
}


@vets(*_TAGS)
def tags_are_tags(write: Write) -> None:
    """The privilege check reads each tag before anything has validated it."""
    if write.proposal.proven:
        return
    if write.proposal.aspect == "globalTags":
        _ = [association["tag"] for association in write.value["tags"]]  # throws where the server does
    for steps, tag in _TAGS[write.proposal.aspect].located(write.value):
        if not urns.parts_or_none(tag, "tag", 1):
            message = "this is no tag's URN; write `urn:li:tag:` and the tag's name"
            raise Breach(message, steps, tag, code=Code.URN_INVALID, status=500)


@vets("schemaMetadata", parts=values_of_array("fields"))
@vets("editableSchemaMetadata", parts=values_of_array("editableSchemaFieldInfo"))
def paths_are_distinct(write: Write) -> None:
    array = _COLUMNS[write.proposal.aspect]
    paths = [column["fieldPath"] for column in write.value[array]]
    if all(paths) and len(set(paths)) == len(paths):
        return
    first: dict[str, int] = {}
    for index, path in enumerate(paths):
        if not path:
            message = "a column has an empty path; name it"
        elif first.setdefault(path, index) != index:
            place = json_path((array, first[path], "fieldPath"))
            message = f"the column `{path}` is at {place} already; give each column its own path"
        else:
            continue
        raise Breach(message, (array, index, "fieldPath"), path, code=Code.FIELD_PATH_INVALID)


@hooks(*_COLUMNS)
def first_of_equal_paths(write: Write) -> None:
    if write.proposal.change_type != "PATCH":
        return
    array = _COLUMNS[write.proposal.aspect]
    first: dict[str, Any] = {}
    for column in write.value[array]:
        if first.setdefault(column["fieldPath"], column) != column:
            message = f"the patch leaves two columns `{column['fieldPath']}`, and the server keeps the first"
            write.lose(Breach(message, (array,), code=Code.FIELD_PATH_INVALID))
    if len(first) < len(write.value[array]):
        write.value = {**write.value, array: list(first.values())}


@vets("logicalParent", parts=nested_values)
def both_columns_exist(write: Write) -> None:
    if (parent := write.value.get("parent", {}).get("destinationUrn")) is None:
        return
    urns.parts(parent)  # throws where the server does
    columns = [found for urn in (write.urn, parent) if (found := urns.parts_or_none(urn, "schemaField", 2))]
    if len(columns) < 2:
        return
    for dataset, path in columns:
        stored = write.derived(write.store.value(dataset, "schemaMetadata"), _paths)
        if path in stored:
            continue
        cure = "ingest both schemas first"
        if urns.unescape(path) in stored:
            cure = f"the server does not undo a URN's escapes, so `{urns.unescape(path)}` cannot take part"
        message = f"no stored schema of {dataset} has the column `{path}`; {cure}"
        raise Breach(message, ("parent", "destinationUrn"), parent)


def _paths(schema: Value | None) -> set[str]:
    return {column["fieldPath"] for column in schema["fields"]} if schema else set()


@hooks("inputFields")
def input_fields_are_named(write: Write) -> None:
    if (index := unnamed_field(write.value)) is not None:
        message = (
            "the value is stored, but an empty path leaves it without any edge, and as a rule the entity's "
            "next aspects too; name the field"
        )
        steps = "fields", index, "schemaField", "fieldPath"
        write.lose(Breach(message, steps, "", code=Code.VALUE_LOST, reach=Reach.INDEX, warning_only=True))
    elif write.old and unnamed_field(write.old) is not None:
        message = (
            "the value is stored, but gets no edge, as the one that it replaces has a field with an empty "
            "path; write the aspect with no fields in an earlier ingestion"
        )
        write.lose(Breach(message, code=Code.VALUE_LOST, reach=Reach.INDEX, warning_only=True))
