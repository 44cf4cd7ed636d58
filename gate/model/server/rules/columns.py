"""Rules about schemas and their columns: field paths, tags, logical parents and a chart's input fields."""

from typing import Any

from gate.findings import Code
from gate.model.schema import urns
from gate.model.schema.finder import Finder
from gate.model.server.faults import Reach, RuleViolation
from gate.model.server.graph import find_unnamed_input_field
from gate.model.server.patch.payload import extract_from_array, extract_nested_values
from gate.model.server.registry import Write, on_consume, on_request
from gate.model.server.store import Value
from gate.values import json_path

_COLUMN_ARRAYS = {"schemaMetadata": "fields", "editableSchemaMetadata": "editableSchemaFieldInfo"}
_TAG_FINDERS = {
    "globalTags": Finder([("tags", "*", "tag")]),
    "schemaMetadata": Finder([("fields", "*", "globalTags", "tags", "*", "tag")]),
    "editableSchemaMetadata": Finder([("editableSchemaFieldInfo", "*", "globalTags", "tags", "*", "tag")]),
}


@on_request(*_TAG_FINDERS)
def check_tag_urns(write: Write) -> None:
    """Refuse a tag that is not a tag's URN. The privilege check reads tags before anything validates them."""
    if write.proposal.proven:
        return
    if write.proposal.aspect == "globalTags":
        for association in write.value["tags"]:
            _ = association["tag"]  # This raises on a value of the wrong shape, as the server does.
    for steps, tag in _TAG_FINDERS[write.proposal.aspect].located(write.value):
        if not urns.parts_or_none(tag, "tag", 1):
            message = "this is not the URN of a tag; write `urn:li:tag:` and the tag's name"
            raise RuleViolation(
                message,
                steps,
                tag,
                code=Code.URN_INVALID,
                status=500,
                cure="Name the tag by its URN, `urn:li:tag:NAME`.",
            )


@on_request("schemaMetadata", patch_parts=extract_from_array("fields"))
@on_request("editableSchemaMetadata", patch_parts=extract_from_array("editableSchemaFieldInfo"))
def check_field_paths(write: Write) -> None:
    """Refuse a schema in which a column's path is empty or repeated."""
    array = _COLUMN_ARRAYS[write.proposal.aspect]
    paths = [column["fieldPath"] for column in write.value[array]]
    if all(paths) and len(set(paths)) == len(paths):
        return
    first_positions: dict[str, int] = {}
    for index, path in enumerate(paths):
        if not path:
            message = "a column has an empty path; name it"
        elif path in first_positions:
            place = json_path((array, first_positions[path], "fieldPath"))
            message = f"the column `{path}` is at {place} already; give each column its own path"
        else:
            first_positions[path] = index
            continue
        raise RuleViolation(message, (array, index, "fieldPath"), path, code=Code.FIELD_PATH_INVALID)


@on_consume(*_COLUMN_ARRAYS)
def drop_repeated_columns_after_patch(write: Write) -> None:
    """Keep only the first of the columns that a patch leaves with one path, and report any that differed."""
    if write.proposal.change_type != "PATCH":
        return
    array = _COLUMN_ARRAYS[write.proposal.aspect]
    columns_by_path: dict[str, Any] = {}
    for column in write.value[array]:
        first = columns_by_path.setdefault(column["fieldPath"], column)
        if first != column:
            message = f"the patch leaves two columns `{column['fieldPath']}`, and the server keeps the first"
            write.report_loss(
                RuleViolation(
                    message,
                    (array,),
                    code=Code.FIELD_PATH_INVALID,
                    cure="Patch the existing column, or give the new one a path of its own.",
                )
            )
    if len(columns_by_path) < len(write.value[array]):
        write.value = {**write.value, array: list(columns_by_path.values())}


@on_request("logicalParent", patch_parts=extract_nested_values)
def check_logical_parent_columns_exist(write: Write) -> None:
    """Refuse a link from a column to its logical parent unless both columns are in stored schemas."""
    parent = write.value.get("parent", {}).get("destinationUrn")
    if parent is None:
        return
    urns.parts(parent)  # This raises on a malformed URN, as the server does.
    child_column = urns.parts_or_none(write.urn, "schemaField", 2)
    parent_column = urns.parts_or_none(parent, "schemaField", 2)
    if not child_column or not parent_column:
        return
    for dataset, path in (child_column, parent_column):
        stored_paths = write.compute_once(write.store.value(dataset, "schemaMetadata"), _list_field_paths)
        if path in stored_paths:
            continue
        advice = "ingest both schemas first"
        if urns.unescape(path) in stored_paths:
            advice = f"the server does not undo a URN's escapes, so `{urns.unescape(path)}` cannot be linked"
        message = f"no stored schema of {dataset} has the column `{path}`; {advice}"
        raise RuleViolation(
            message,
            ("parent", "destinationUrn"),
            parent,
            cure="Store both schemas first, with columns whose paths need no escapes.",
        )


def _list_field_paths(schema_metadata: Value | None) -> set[str]:
    """Return the paths of a schema's columns. An absent schema has none."""
    return {column["fieldPath"] for column in schema_metadata["fields"]} if schema_metadata else set()


@on_consume("inputFields")
def warn_of_unnamed_input_field(write: Write) -> None:
    """Warn that no edge is indexed if the new or the stored value has an input field with an empty path."""
    index = find_unnamed_input_field(write.value)
    if index is not None:
        message = (
            "the value is stored, but this empty path stops the indexer, so the value gets no edges, and "
            "usually nor do the entity's next aspects; name the field"
        )
        steps = "fields", index, "schemaField", "fieldPath"
        loss = RuleViolation(
            message,
            steps,
            "",
            code=Code.VALUE_LOST,
            reach=Reach.INDEX,
            warning_only=True,
            cure="Give the field a `fieldPath`, or leave it out.",
        )
        write.report_loss(loss)
    elif write.old and find_unnamed_input_field(write.old) is not None:
        message = (
            "the value is stored, but gets no edge, as the one that it replaces has a field with an empty "
            "path; write the aspect with no fields in an earlier ingestion"
        )
        write.report_loss(
            RuleViolation(
                message,
                code=Code.VALUE_LOST,
                reach=Reach.INDEX,
                warning_only=True,
                cure="First clear the stored aspect's fields, in an ingestion of its own.",
            )
        )
