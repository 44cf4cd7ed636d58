"""Runs in the CLI's environment: `rebuild_records.py FILE FOLDER` writes what the CLI would send.

Each core takes a share of the records. Its file in FOLDER, from 0.json on, is an array that has for each
record the list of its proposals, or the reason for refusing it.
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

WORTH_A_CORE = 750  # records
MAX_SHARES = 8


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


def write_share(records: list[Any], output: Path) -> None:
    outcomes: list[object] = []
    for record in records:
        try:
            outcomes.append(proposals(record))
        except MemoryError:  # no fault of the record's
            raise
        except Exception as error:
            outcomes.append(f"{type(error).__name__}: {error}"[:2000])
    output.write_text(json.dumps(outcomes), encoding="ascii")


def main(file: str, folder: str) -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    gc.disable()
    content = json.loads(Path(file).read_bytes())
    records = content if isinstance(content, list) else [content]
    count = min(os.cpu_count() or 1, MAX_SHARES, len(records) // WORTH_A_CORE) or 1
    cuts = [len(records) * share // count for share in range(count + 1)]
    own, *others = [(records[cuts[n] : cuts[n + 1]], Path(folder, f"{n}.json")) for n in range(count)]
    workers = [multiprocessing.get_context("fork").Process(target=write_share, args=each) for each in others]
    for worker in workers:
        worker.start()
    write_share(*own)
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        sys.exit("a process that read a share of the records failed")


if __name__ == "__main__":
    main(*sys.argv[1:])
