"""Runs in the CLI's environment: `encode_files.py FOLDER RUN_ID TIME` says what the CLI would post.

Each N.json in FOLDER gets an N.sent: whether the CLI fails of itself, and the bodies of each batch.
The SDK's own reader, extractor and emitter do the work, without the pipeline's reports and threads.
"""

import json
import logging
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import requests
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.mcp_builder import mcps_from_mce
from datahub.emitter.rest_emitter import DataHubRestEmitter, EmitMode
from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.api.workunit import MetadataWorkUnit
from datahub.ingestion.extractor.mce_extractor import WorkUnitRecordExtractor
from datahub.ingestion.source.file import _from_obj_for_file
from datahub.metadata.schema_classes import MetadataChangeEventClass, SystemMetadataClass

RECORDS_A_BATCH = 100


class Capture(DataHubRestEmitter):  # type: ignore[misc]
    def bodies(self, records: list[Any]) -> list[str]:
        self._bodies: list[str] = []
        proposals = [proposal for record in records for proposal in _proposals(record)]
        self.emit_mcps(proposals, emit_mode=EmitMode.ASYNC)
        return self._bodies

    def _emit_generic(self, url: str, payload: str, method: str = "POST") -> requests.Response:
        self._bodies.append(payload)
        response = requests.Response()
        response.status_code = 200
        return response


def _proposals(record: Any) -> Iterator[Any]:
    yield from mcps_from_mce(record) if isinstance(record, MetadataChangeEventClass) else [record]


def read(file: Path, extractor: Any, run_id: str, time: int) -> tuple[list[Any], bool]:
    """The records that reach the sink, and whether any did not."""
    records: list[Any] = []
    failed = False
    for given in json.loads(file.read_bytes()):
        try:
            if (record := _from_obj_for_file(given)) is None:
                continue
            if not isinstance(record, MetadataChangeEventClass) and not record.entityUrn:
                return records, True  # the CLI's report asks for the URN, and crashes
            stamp = record.systemMetadata = record.systemMetadata or SystemMetadataClass()
            stamp.runId, stamp.lastObserved = run_id, stamp.lastObserved or time
            records += [envelope.record for envelope in extractor.get_records(_unit(record))]
        except MemoryError:  # no fault of the record's
            raise
        except Exception:
            failed = True
    return records, failed


def _unit(record: Any) -> Any:
    kinds = {MetadataChangeEventClass: "mce", MetadataChangeProposalWrapper: "mcp"}
    return MetadataWorkUnit("record", **{kinds.get(type(record), "mcp_raw"): record})


def main(folder: str, run_id: str, time: str) -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    extractor = WorkUnitRecordExtractor({}, PipelineContext(run_id))
    emitter = Capture("http://127.0.0.1", openapi_ingestion=False)
    for file in Path(folder).glob("*.json"):
        records, failed = read(file, extractor, run_id, int(time))
        starts = range(0, len(records), RECORDS_A_BATCH)
        batches = [emitter.bodies(records[start : start + RECORDS_A_BATCH]) for start in starts]
        file.with_suffix(".sent").write_text(json.dumps({"fails": failed, "batches": batches}))


if __name__ == "__main__":
    main(*sys.argv[1:])
