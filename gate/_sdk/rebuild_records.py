"""Runs in the CLI's environment: `rebuild_records.py FILE OUTPUT` writes what the CLI would send.

OUTPUT gets a JSON array with, for each record, the list of its proposals or the reason for refusing it.
"""

import gc
import json
import logging
import sys
import warnings
from pathlib import Path
from typing import Any

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.serialization_helper import pre_json_transform
from datahub.metadata.schema_classes import MetadataChangeEventClass


def proposals(record: Any) -> list[list[str | None]]:
    """Chooses as the file source does, whose module takes a second to import."""
    if "proposedSnapshot" in record:
        event = _valid(MetadataChangeEventClass.from_obj(record))
        snapshot = event.proposedSnapshot
        if not snapshot.aspects:
            raise ValueError("a snapshot must have at least one aspect")
        split = MetadataChangeProposalWrapper.construct_many(snapshot.urn, snapshot.aspects)
        return [on_the_wire(proposal.make_mcp()) for proposal in split]
    if "aspect" not in record:
        raise ValueError("it is neither a proposal nor a snapshot")
    item = MetadataChangeProposalWrapper.from_obj(record)
    # `make_mcp` validates the aspect as it writes it out, so the wrapper's own `validate` would do it twice.
    proposal = _valid(item.make_mcp() if isinstance(item, MetadataChangeProposalWrapper) else item)
    return [on_the_wire(proposal)]


def on_the_wire(proposal: Any) -> list[str | None]:
    for mapping in (proposal.headers, proposal.systemMetadata and proposal.systemMetadata.properties):
        pre_json_transform(mapping)  # which fails on some keys
    payload = proposal.aspect.value.decode() if proposal.aspect else None
    return [proposal.entityUrn, proposal.entityType, proposal.aspectName, proposal.changeType, payload]


def _valid(item: Any) -> Any:
    if not item.validate():
        raise ValueError("it does not fit the schema")
    return item


def main(file: str, output: str) -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    gc.disable()
    content = json.loads(Path(file).read_bytes())
    outcomes: list[object] = []
    for record in content if isinstance(content, list) else [content]:
        try:
            outcomes.append(proposals(record))
        except Exception as error:
            outcomes.append(f"{type(error).__name__}: {error}"[:2000])
    Path(output).write_text(json.dumps(outcomes), encoding="ascii")


if __name__ == "__main__":
    main(*sys.argv[1:])
