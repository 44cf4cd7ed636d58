"""Runs in the CLI's environment: `rebuild_records.py FILE OUTPUT` writes what the CLI would send.

OUTPUT gets a line of JSON for each record: the list of its proposals, or the reason for refusing it.
"""

import json
import logging
import sys
import warnings
from pathlib import Path
from typing import Any

from datahub.emitter.mcp_builder import mcps_from_mce
from datahub.emitter.serialization_helper import pre_json_transform
from datahub.ingestion.source.file import _from_obj_for_file
from datahub.metadata.schema_classes import MetadataChangeEventClass


def proposals(record: Any) -> list[dict[str, Any]]:
    item = _from_obj_for_file(record)
    if not isinstance(item, MetadataChangeEventClass):
        return [] if item is None else [on_the_wire(item)]
    if not item.proposedSnapshot.aspects:
        raise ValueError("a snapshot must have at least one aspect")
    return [on_the_wire(proposal) for proposal in mcps_from_mce(item)]


def on_the_wire(proposal: Any) -> dict[str, Any]:
    sent = pre_json_transform(proposal.to_obj())
    named = {name: sent.get(name, "") for name in ("entityUrn", "entityType", "aspectName", "changeType")}
    return named | {"aspect": json.loads(sent["aspect"]["value"]) if "aspect" in sent else None}


def main(file: str, output: str) -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    content = json.loads(Path(file).read_bytes())
    with Path(output).open("w", encoding="ascii") as lines:
        for record in content if isinstance(content, list) else [content]:
            try:
                outcome: object = proposals(record)
            except Exception as error:
                outcome = f"{type(error).__name__}: {error}"[:2000]
            lines.write(f"{json.dumps(outcome)}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
