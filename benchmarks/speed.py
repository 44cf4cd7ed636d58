"""Times a rehearsal beside the bare ingestions that it contains, with warm caches.

python benchmarks/speed.py [file] [sample] [--repeats N]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

from gate.host.workspace import Workspace
from gate.model.sdk.environment import installed_sdk
from gate.run.official_cli import OfficialCli
from gate.text import canonical

TARGET = 1.5
GMS_GATE = Path(sys.executable).with_name("gms-gate")
NOX = [sys.executable, "-m", "nox", "--noxfile", Path(__file__).parents[1] / "noxfile.py"]


def proposals(count: int) -> Iterator[dict[str, object]]:
    """A chain of jobs between topics: four small proposals and two edges a link.

    Small aspects are the hard case: they cost the CLI least, and the gate most reads.
    """

    def topic(number: int) -> str:
        return f"urn:li:dataset:(urn:li:dataPlatform:kafka,bench.topic-{number},PROD)"

    flow, platform = "urn:li:dataFlow:(bench,chain,PROD)", "urn:li:dataPlatform:kafka"
    for number in range(count // 4):
        job, source, target = f"urn:li:dataJob:({flow},job-{number})", topic(number), topic(number + 1)
        edges = {
            "inputDatasetEdges": [{"destinationUrn": source}],
            "outputDatasetEdges": [{"destinationUrn": target}],
        }
        for urn, aspect, value in (
            (target, "datasetProperties", {"name": f"topic {number}", "customProperties": {}, "tags": []}),
            (target, "dataPlatformInstance", {"platform": platform}),
            (job, "dataJobInfo", {"name": f"job {number}", "type": {"string": "flink"}, "flowUrn": flow}),
            (job, "dataJobInputOutput", {"inputDatasets": [], "outputDatasets": [], **edges}),
        ):
            envelope = {"entityType": urn.split(":")[2], "entityUrn": urn, "changeType": "UPSERT"}
            yield {**envelope, "aspectName": aspect, "aspect": {"json": value}}


def write_chain(path: str, count: int) -> None:
    Path(path).write_bytes(canonical(list(proposals(count))))


class InstantGms(BaseHTTPRequestHandler):
    """Says yes at once and stores nothing, so that a bare ingestion costs only the CLI's own time."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.dumps({"noCode": "true", "value": "success"}).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    do_GET = do_POST = answer  # noqa: N815


class Bench:
    def __init__(self, workspace: Workspace, url: str, repeats: int) -> None:
        self.workspace, self.url, self.repeats = workspace, url, repeats
        self.cli = OfficialCli.verified(installed_sdk(), workspace)

    def run(self, *command: str | Path) -> None:
        done = subprocess.run(command, cwd=self.workspace.path, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"failed: {command}\n{done.stdout}{done.stderr}")

    def ingest_twice(self, files: Sequence[Path]) -> None:
        server = SimpleNamespace(url=self.url, is_watched=lambda: True)  # all that the CLI asks of one
        for file in [*files, *files]:
            if not self.cli.ingest(file, server, 600).ok:
                sys.exit(f"the CLI failed on {file}")

    def compare(self, title: str, command: Sequence[str | Path], files: Sequence[Path]) -> None:
        """Prints medians of runs that take turns, after one round to warm the caches."""
        sides = (lambda: self.run(*command)), (lambda: self.ingest_twice(files))
        rounds = [[*_cost(sides[0]), *_cost(sides[1])] for _ in range(self.repeats + 1)][1:]
        ours, our_cpu, bare, bare_cpu = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"{title}: {ours:.2f} s; its {2 * len(files)} bare ingestions: {bare:.2f} s; "
            f"{ours / bare:.2f} times, target {TARGET}: {'met' if ours / bare <= TARGET else 'MISSED'}; "
            f"in CPU time {our_cpu:.2f} s and {bare_cpu:.2f} s",
            flush=True,
        )

    def file(self) -> None:
        write_chain(str(file := self.workspace.path / "chain.json"), 15_000)
        self.compare("rehearse --file, 15,000 proposals", [GMS_GATE, "rehearse", "--file", file], [file])

    def sample(self) -> None:
        self.run(GMS_GATE, "generate", "--evidence", "generated")
        files = sorted(self.workspace.path.glob("generated/artifacts/*.json"))
        self.compare("nox -s rehearse", [*NOX, "-s", "rehearse"], files)


def _cost(work: Callable[[], None]) -> tuple[float, float]:
    """Seconds on the clock, and of the children's CPU time."""
    before = os.times()
    work()
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return after.elapsed - before.elapsed, cpu


@contextmanager
def _instant_gms() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), InstantGms) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def main() -> None:
    benchmarks = {"file": Bench.file, "sample": Bench.sample}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"of {', '.join(benchmarks)}; by default all"
    )
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.names) - benchmarks.keys():
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # bytecode is one of the warm caches
    with Workspace.new() as workspace, _instant_gms() as url:
        for name in args.names or benchmarks:
            benchmarks[name](Bench(workspace, url, args.repeats))


if __name__ == "__main__":
    main()
