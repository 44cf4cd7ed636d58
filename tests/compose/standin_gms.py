"""The program of the stand-in GMS image: `python -m gate._standin`, with the image's faults injected.

It also answers for MySQL and OpenSearch. Their stand-in images pass the statements and requests of a reset on
to it, because all that a reset must empty is in this process. It understands just those, and only by their
look; tests/run/real/test_stores.py gives them to the real stores.
"""

import json
import zlib
from pathlib import Path

import gate._standin
from gate.model.standin import Response, StandIn
from tests.support.faulty import Faulty

FAULTS = Path("/app/faults.py")
TABLE = "metadata_aspect_v2"
INDEX = "datasetindex_v2"


class ImageGms(Faulty):
    catch_up_seconds = StandIn.catch_up_seconds

    def start(self):
        self.copied_rows = {}
        if FAULTS.exists():
            exec(FAULTS.read_text(), {"server": self})
        super().start()

    def respond(self, request):
        store, _, path = request.path.removeprefix("/stand-in/").partition("/")
        if store == "mysql":
            with self.lock:
                rows = [row for sql in request.body.decode().split(";") for row in self.run_sql(sql.strip())]
            return Response(200, body="".join(f"{row}\n" for row in rows).encode())
        if store == "opensearch":
            return Response.json(self.answer_as_opensearch(path))
        return super().respond(request)

    def read_rows(self):
        store = self.gms.store
        return {urn: {name: row.value for name, row in store.rows(urn).items()} for urn in store.urns()}

    def run_sql(self, statement):
        if statement.startswith("SHOW TABLES"):
            return [TABLE]
        if statement.startswith("SELECT DISTINCT"):  # the URNs of the copy
            return [urn.encode().hex() for urn in self.copied_rows]
        if statement.startswith("SELECT"):  # the URNs that have changed since
            rows = self.read_rows()
            urns = {*rows, *self.copied_rows}
            return [urn.encode().hex() for urn in urns if rows.get(urn) != self.copied_rows.get(urn)]
        if statement.startswith("CHECKSUM TABLE"):
            rows = self.read_rows() if " datahub." in statement else self.copied_rows
            return [f"datahub.{TABLE}\t{zlib.crc32(json.dumps(rows, sort_keys=True).encode())}"]
        if statement.startswith("CREATE TABLE"):
            self.copied_rows = self.read_rows()
        elif statement.startswith("DELETE FROM"):
            self.reset()
        return []

    def answer_as_opensearch(self, path):
        """One index without documents, whose count of writes moves with each asynchronous write."""
        if path == "_cluster/state/metadata":
            versions = dict.fromkeys(["mapping_version", "settings_version", "aliases_version"], 1)
            return {"metadata": {"indices": {INDEX: {"state": "open", **versions}}}}
        if path == "_stats/docs":
            shard = {"seq_no": {"max_seq_no": self.consumers.indexed}}
            return {"indices": {INDEX: {"uuid": "1", "shards": {"0": [shard]}}}}
        if path == INDEX:
            return {INDEX: {"settings": {"index": {}}}}
        return {"_shards": {"failed": 0}, "hits": {"total": {"value": 0}, "hits": []}}


if __name__ == "__main__":
    gate._standin.StandIn = ImageGms
    gate._standin.main()
