"""Write what the real SDK would send for each record of a file: `rebuild_records.py FILE FOLDER`.

This script runs in the CLI's environment, and cannot import `gate`. The SDK is slow, so the records of a
large file are divided into consecutive shares, and each share is rebuilt by its own process. The processes
are forked, so they inherit the imported SDK and the parsed records instead of loading them again.

Each share is written to FOLDER, as 0.json, 1.json and so on: an array that has, for each record, either the
list of its proposals or the reason why the SDK refuses it.
"""

import gc
import json
import logging
import multiprocessing
import os
import sys
import warnings
from pathlib import Path
from typing import Any

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.serialization_helper import pre_json_transform
from datahub.metadata.schema_classes import MetadataChangeEventClass

MIN_RECORDS_PER_SHARE = 750  # fewer are not worth a process
MAX_SHARES = 8  # at most ten, since the reader sorts the files' names as text


def rebuild_record(record: Any) -> list[list[str | None]]:
    """Return the proposals that the real SDK makes of one MCP or MCE object, or raise if it refuses it.

    This tells snapshots from proposals as the CLI's file source does, whose module takes a second to import.
    """
    if "proposedSnapshot" in record:
        event = _require_valid(MetadataChangeEventClass.from_obj(record))
        snapshot = event.proposedSnapshot
        if not snapshot.aspects:
            raise ValueError("a snapshot must have at least one aspect")
        split = MetadataChangeProposalWrapper.construct_many(snapshot.urn, snapshot.aspects)
        return [serialise_proposal(proposal.make_mcp()) for proposal in split]
    if "aspect" not in record:
        raise ValueError("it is neither a proposal nor a snapshot")
    item = MetadataChangeProposalWrapper.from_obj(record)
    # `make_mcp` validates the aspect as it writes it out, so the wrapper's own `validate` would do it twice.
    proposal = _require_valid(item.make_mcp() if isinstance(item, MetadataChangeProposalWrapper) else item)
    return [serialise_proposal(proposal)]


def serialise_proposal(proposal: Any) -> list[str | None]:
    """Return a proposal's URN, entity type, aspect name, change type and payload text, as they are sent."""
    for mapping in (proposal.headers, proposal.systemMetadata and proposal.systemMetadata.properties):
        pre_json_transform(mapping)  # called only because it raises on some keys, as it would in the CLI
    payload = proposal.aspect.value.decode() if proposal.aspect else None
    return [proposal.entityUrn, proposal.entityType, proposal.aspectName, proposal.changeType, payload]


def _require_valid(item: Any) -> Any:
    """Return the SDK's object, or raise ValueError if it fails its own validation."""
    if not item.validate():
        raise ValueError("it does not fit the schema")
    return item


def write_share(records: list[Any], output: Path) -> None:
    """Run each MCP or MCE object through the real SDK, and write the outcomes to `output` as a JSON list.

    An outcome is the list of the object's proposals, or the reason why the SDK refuses it.
    """
    outcomes: list[object] = []
    for record in records:
        try:
            outcomes.append(rebuild_record(record))
        except MemoryError:  # the machine's fault, not the record's
            raise
        except Exception as error:
            outcomes.append(f"{type(error).__name__}: {error}"[:2000])
    output.write_text(json.dumps(outcomes), encoding="ascii")


def main(file: str, folder: str) -> None:
    """Run a metadata file through the real SDK, and write what it would send to JSON files in `folder`.

    A large file is divided among forked processes, which write 0.json, 1.json and so on.
    """
    logging.disable()
    warnings.simplefilter("ignore")
    gc.disable()
    content = json.loads(Path(file).read_bytes())
    records = content if isinstance(content, list) else [content]
    count = min(os.cpu_count() or 1, MAX_SHARES, len(records) // MIN_RECORDS_PER_SHARE) or 1
    bounds = [len(records) * number // count for number in range(count + 1)]
    shares = [(records[bounds[n] : bounds[n + 1]], Path(folder, f"{n}.json")) for n in range(count)]
    context = multiprocessing.get_context("fork")
    workers = [context.Process(target=write_share, args=share) for share in shares[1:]]
    for worker in workers:
        worker.start()
    write_share(*shares[0])
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        sys.exit("a process that read a share of the records failed")


if __name__ == "__main__":
    main(*sys.argv[1:])
