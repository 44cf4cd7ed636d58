"""A script for the CLI's environment: `encode_files.py FOLDER RUN_ID TIME` writes what the CLI would post.

For each N.json in FOLDER it writes an N.sent, which says whether the CLI itself refuses part of the file, and
has the request bodies of each batch. The SDK's own reader, extractor and emitter do the work, without the
pipeline's reports and threads.
"""

import json
import logging
import sys
import warnings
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

RECORDS_PER_BATCH = 100


class CapturingEmitter(DataHubRestEmitter):  # type: ignore[misc]
    """The SDK's emitter, changed to keep each request's body and send nothing."""

    def encode_batch(self, records: list[Any]) -> list[str]:
        """Return the bodies of the requests that the emitter would send for one batch of records."""
        self._bodies: list[str] = []
        proposals = []
        for record in records:
            if isinstance(record, MetadataChangeEventClass):
                proposals.extend(mcps_from_mce(record))
            else:
                proposals.append(record)
        self.emit_mcps(proposals, emit_mode=EmitMode.ASYNC)
        return self._bodies

    def _emit_generic(self, url: str, payload: str, method: str = "POST") -> requests.Response:
        """Keep the payload in place of sending it, and answer with 200."""
        self._bodies.append(payload)
        response = requests.Response()
        response.status_code = 200
        return response


def read_records(file: Path, extractor: Any, run_id: str, time: int) -> tuple[list[Any], bool]:
    """Return the records of a file that would reach the CLI's sink, and whether any record would fail."""
    records: list[Any] = []
    failed = False
    for raw_record in json.loads(file.read_bytes()):
        try:
            record = _from_obj_for_file(raw_record)
            if record is None:
                continue
            if not isinstance(record, MetadataChangeEventClass) and not record.entityUrn:
                return records, True  # the CLI's report asks for the URN, and crashes
            record.systemMetadata = record.systemMetadata or SystemMetadataClass()
            record.systemMetadata.runId = run_id
            record.systemMetadata.lastObserved = record.systemMetadata.lastObserved or time
            records += [envelope.record for envelope in extractor.get_records(_wrap_in_work_unit(record))]
        except MemoryError:  # this is not the record's fault
            raise
        except Exception:
            failed = True
    return records, failed


def _wrap_in_work_unit(record: Any) -> Any:
    """Return the SDK's work unit for a snapshot, a parsed proposal or a raw proposal."""
    keywords = {MetadataChangeEventClass: "mce", MetadataChangeProposalWrapper: "mcp"}
    return MetadataWorkUnit("record", **{keywords.get(type(record), "mcp_raw"): record})


def main(folder: str, run_id: str, time: str) -> None:
    """Write, beside each N.json in the folder, an N.sent with the requests that the CLI would post for it.

    The proposals get this run id, and this time as `lastObserved` unless they have one. N.sent also says
    whether the CLI would fail on any record.
    """
    logging.disable()
    warnings.simplefilter("ignore")
    extractor = WorkUnitRecordExtractor({}, PipelineContext(run_id))
    emitter = CapturingEmitter("http://127.0.0.1", openapi_ingestion=False)
    for file in Path(folder).glob("*.json"):
        records, failed = read_records(file, extractor, run_id, int(time))
        starts = range(0, len(records), RECORDS_PER_BATCH)
        batches = [emitter.encode_batch(records[start : start + RECORDS_PER_BATCH]) for start in starts]
        file.with_suffix(".sent").write_text(json.dumps({"fails": failed, "batches": batches}))


if __name__ == "__main__":
    main(*sys.argv[1:])
