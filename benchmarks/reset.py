"""Times a reset on MySQL and OpenSearch themselves, with the stand-in in place of GMS.

GMS_GATE_STORES=CONDA_ENVIRONMENT python -m benchmarks.reset [--repeats N]

The scripts run in a local shell, so the time of `docker exec` is not in the figures.
"""

import argparse
import math
import os
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from gate.finding_policy import SeverityPolicy
from gate.host.redaction import Redactor
from gate.model.sdk.environment import installed_sdk
from gate.model.sdk.schema import load_schema
from gate.result import StepResult
from gate.run.embedded import EmbeddedServer
from gate.run.readback.gms import GmsClient
from gate.run.readback.http import Http
from gate.run.real.reset.database import Database
from gate.run.real.reset.indices import SearchIndices
from gate.run.real.reset.restorer import FLUSH_SECONDS, Restorer
from gate.run.real.stack import SilentObserver
from gate.step import Step
from tests.support import store_contents
from tests.support.stores import Stores
from tests.support.wire import dataset

TARGET_SECONDS = 1.0
QUICKSTART_HEAP = ["-Xms768m", "-Xmx1024m"]


def write(stores: Stores, datasets: int, *, with_property: bool = False) -> None:
    if with_property:
        store_contents.define_property(stores, "grade", "keyword")
    if datasets:
        store_contents.write_entities(stores, [dataset(f"table{number}") for number in range(datasets)])


CASES: dict[str, Callable[[Stores], None]] = {
    "nothing": partial(write, datasets=0),
    "10 datasets": partial(write, datasets=10),
    "10 datasets and a structured property": partial(write, datasets=10, with_property=True),
    "5,000 datasets": partial(write, datasets=5000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    prefix = os.environ.get("GMS_GATE_STORES") or parser.error("set GMS_GATE_STORES, as CONTRIBUTING.md says")
    schema = load_schema(installed_sdk())
    step = Step(StepResult("reset"), SilentObserver(), Redactor(), SeverityPolicy(), {})
    server = EmbeddedServer(schema)
    server.start("stand-in", step)
    with (
        Stores.running(prefix, QUICKSTART_HEAP) as stores,
        closing(GmsClient(Http(server.url, 2**24))) as gms,
    ):
        store_contents.start_up(stores, schema)
        indices = SearchIndices(stores.run_script, stores.url)
        restorer = Restorer(server, gms, schema, Database(stores.run_script), indices)
        restorer.take_copy(step)
        print(f"The copy has {step.result.detail}. The target is {TARGET_SECONDS:g} s.")

        def time_reset(write_case: Callable[[Stores], None], flush_seconds: float) -> float:
            server.settle_seconds = flush_seconds
            write_case(stores)
            began = time.perf_counter()
            restorer.restore([], step)
            return time.perf_counter() - began

        for name, case in CASES.items():
            time_reset(case, 0)  # to warm up
            whole, work = (
                statistics.median(time_reset(case, flush) for _ in range(repeats))
                for flush in (FLUSH_SECONDS, 0)
            )
            print(f"after {name}: {whole:.2f} s; {work:.2f} s without the wait for GMS's flush")
        began = time.perf_counter()
        restorer.restore([], step, idle_seconds=math.inf)
        print(f"after a test that only read: {time.perf_counter() - began:.2f} s")
    server.teardown(step)


if __name__ == "__main__":
    main()
