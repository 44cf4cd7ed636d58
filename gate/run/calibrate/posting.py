"""Posts files byte for byte as the official CLI does, but starts its SDK only once for all of them."""

import json
import math
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gate.findings import Code
from gate.host import process
from gate.host.background import check_cancelled
from gate.host.waiting import poll
from gate.model.sdk.environment import Sdk
from gate.run.readback.http import Http
from gate.server import Server

_ENCODING_SCRIPT = Path(__file__).with_name("encode_files.py")
_ENCODING_SECONDS = 600
_ROUTE = "/aspects?action=ingestProposalBatch"
_HEADERS = {"X-RestLi-Protocol-Version": "2.0.0", "X-DataHub-Client-Mode": "INGESTION"}
# The SDK stamps these on each proposal, and they are replaced each time that the proposal is posted.
_RUN_ID_PLACEHOLDER = "run-id-of-the-sending"
_TIME_PLACEHOLDER = "1111111111111111"


@dataclass(frozen=True)
class EncodedFile:
    """The request bodies that the official CLI would post for one file."""

    fails: bool  # the CLI itself refuses some of the file
    batches: list[list[str]]  # the bodies of each batch; a large batch takes several requests

    def post(self, server: Server, http: Http, run_id: str) -> tuple[int, list[int]]:
        """Post the file, and return the exit status that the CLI would have and the HTTP statuses."""
        statuses = []
        now = str(time.time_ns() // 10**6)
        for batch in self.batches:
            for body in batch:
                _wait_until_watched(server)
                stamped = body.replace(_RUN_ID_PLACEHOLDER, run_id).replace(_TIME_PLACEHOLDER, now)
                status, _ = http.send(_ROUTE, _HEADERS, stamped.encode())
                statuses.append(status)
                if status != 200:
                    break
        failed = self.fails or any(status != 200 for status in statuses)
        return int(failed), statuses


def _wait_until_watched(server: Server) -> None:
    """Wait until the gate is monitoring the server, so that it would notice at once if the server died.

    Only then may the server be written to. The step is abandoned here if the server dies, or stays
    unmonitored for too long.
    """
    poll(server.is_watched, bool, seconds=math.inf, interval=0.05)
    check_cancelled()


def encode_marker(urn: str) -> EncodedFile:
    """Return a request that upserts the `status` aspect of a tag, as the smallest write to read back."""
    proposal = {
        "entityType": "tag",
        "entityUrn": urn,
        "changeType": "UPSERT",
        "aspectName": "status",
        "aspect": {"value": '{"removed": false}', "contentType": "application/json"},
    }
    return EncodedFile(fails=False, batches=[[json.dumps({"proposals": [proposal], "async": "true"})]])


def encode_with_sdk(files: Sequence[object], sdk: Sdk, env: Mapping[str, str]) -> list[EncodedFile]:
    """Have the pinned SDK turn the records of each file into the request bodies that the CLI would post."""
    with tempfile.TemporaryDirectory(dir=env.get("TMPDIR")) as folder:
        paths = [Path(folder, f"{number}.json") for number in range(len(files))]
        for path, file in zip(paths, files, strict=True):
            path.write_text(json.dumps(file))
        command = [
            str(sdk.python),
            "-I",
            str(_ENCODING_SCRIPT),
            folder,
            _RUN_ID_PLACEHOLDER,
            _TIME_PLACEHOLDER,
        ]
        finished = process.run(command, env=env, seconds=_ENCODING_SECONDS)
        if not finished.ok:
            raise Code.MACHINE_ERROR.error(f"the pinned SDK {finished.outcome}", output=finished.tail)
        return [EncodedFile(**json.loads(path.with_suffix(".sent").read_bytes())) for path in paths]
