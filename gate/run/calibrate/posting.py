"""Posts files byte for byte as the official CLI does, from one start of its SDK for all of them."""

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

_SCRIPT = Path(__file__).with_name("encode_files.py")
_ENCODING_SECONDS = 600
_ROUTE = "/aspects?action=ingestProposalBatch"
_HEADERS = {"X-RestLi-Protocol-Version": "2.0.0", "X-DataHub-Client-Mode": "INGESTION"}
# What the SDK stamps on each proposal, to be replaced at each sending.
_RUN_ID, _TIME = "run-id-of-the-sending", 1_111_111_111_111_111


@dataclass(frozen=True)
class Encoded:
    """One file, ready to post."""

    fails: bool  # the CLI refuses some of it
    batches: list[list[str]]  # a large batch takes several requests

    def post(self, server: Server, http: Http, run_id: str) -> tuple[int, list[int]]:
        """The exit status that the CLI would have, and the status of each request."""
        statuses, now = [], str(time.time_ns() // 10**6)
        for batch in self.batches:
            for body in batch:
                _await_watch(server)
                stamped = body.replace(_RUN_ID, run_id).replace(str(_TIME), now)
                statuses.append(http.exchange(_ROUTE, _HEADERS, stamped.encode())[0])
                if statuses[-1] != 200:
                    break
        return int(self.fails or any(status != 200 for status in statuses)), statuses


def _await_watch(server: Server) -> None:
    """The step is abandoned here if the server is lost, or stays unwatched for too long."""
    poll(server.is_watched, bool, seconds=math.inf, interval=0.05)
    check_cancelled()


def marker(urn: str) -> Encoded:
    """The least write that can be read back: a tag's `status`."""
    aspect = {"value": '{"removed": false}', "contentType": "application/json"}
    proposal = {"entityType": "tag", "entityUrn": urn, "changeType": "UPSERT", "aspectName": "status"}
    return Encoded(False, [[json.dumps({"proposals": [proposal | {"aspect": aspect}], "async": "true"})]])


def encode(files: Sequence[object], sdk: Sdk, env: Mapping[str, str]) -> list[Encoded]:
    with tempfile.TemporaryDirectory(dir=env.get("TMPDIR")) as folder:
        paths = [Path(folder, f"{number}.json") for number in range(len(files))]
        for path, file in zip(paths, files, strict=True):
            path.write_text(json.dumps(file))
        command = [str(sdk.python), "-I", str(_SCRIPT), folder, _RUN_ID, str(_TIME)]
        if not (done := process.run(command, env=env, seconds=_ENCODING_SECONDS)).ok:
            raise Code.MACHINE_ERROR.error(f"the pinned SDK {done.outcome}", output=done.tail)
        return [Encoded(**json.loads(path.with_suffix(".sent").read_bytes())) for path in paths]
