"""Times the gate beside its baselines, both sides in one go, with warm caches.

python benchmarks/speed.py [file] [sample] [--repeats N]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from gate._formats.profile import STREAMT, Profile
from gate._host.paths import bundled
from gate._host.python import find_python
from gate._host.workspace import Workspace
from gate._readback.cli import OfficialCli
from gate._sdk.environment import installed_sdk
from gate._text import canonical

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

    def run(self, *command: str | Path, env: dict[str, str] | None = None) -> float:
        """Runs a command that must succeed, and gives its peak memory in MB."""
        child = subprocess.Popen(
            command, cwd=self.workspace.path, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"failed: {command}")
        return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)

    def file(self, count: int) -> Path:
        path = self.workspace.path / f"{count}.json"
        if not path.exists():  # in a child, or each later child would inherit this peak of memory
            code = f"import speed; speed.write_chain({str(path)!r}, {count})"
            self.run(sys.executable, "-c", code, env={"PYTHONPATH": str(Path(__file__).resolve().parent)})
        return path

    def ingest_twice(self, files: Sequence[Path]) -> None:
        for file in [*files, *files]:
            if not self.cli.ingest(file, self.url, 600).ok:
                sys.exit(f"the CLI failed on {file}")

    def compare(
        self, title: str, ours: Callable[[], object], **baselines: tuple[Callable[[], object], float]
    ) -> None:
        """Prints medians of runs that take turns, after one round to warm the caches."""
        sides = [ours, *(work for work, _ in baselines.values())]
        rounds = [[_seconds(side) for side in sides] for _ in range(self.repeats + 1)][1:]
        mine, *theirs = map(statistics.median, zip(*rounds, strict=True))
        for (name, (_, target)), seconds in zip(baselines.items(), theirs, strict=True):
            ratio = mine / seconds
            outcome = f"{ratio:.2f} times, target {target:.2f}: {'met' if ratio <= target else 'MISSED'}"
            print(f"{title}: {mine:.2f} s; {name.replace('_', ' ')}: {seconds:.2f} s; {outcome}", flush=True)

    def rehearse_file(self) -> None:
        file = self.file(15_000)
        self.compare(
            "rehearse --file, 15,000 proposals",
            lambda: self.run(GMS_GATE, "rehearse", "--file", file),
            two_bare_ingestions=(lambda: self.ingest_twice([file]), 3),
        )

    def sample(self) -> None:
        self.run(GMS_GATE, "generate", "--evidence", "generated")
        files = sorted(self.workspace.path.glob("generated/artifacts/*.json"))
        self.compare(
            "nox -s rehearse",
            lambda: self.run(*NOX, "-s", "rehearse"),
            four_bare_ingestions=(lambda: self.ingest_twice(files), 2),
            venv_and_pip=(self.with_venv_and_pip, 1 / 3),
        )

    def with_venv_and_pip(self) -> None:
        """The sample's steps by hand, less every check and read-back, which only flatters this side."""
        profile = Profile.read(STREAMT)
        with tempfile.TemporaryDirectory() as scratch:
            producer, cli, files = Path(scratch, "producer/bin"), Path(scratch, "cli/bin"), []
            for folder, requirement in (
                (producer, bundled("fixtures", "sample-producer")),
                (cli, "acryl-datahub==1.7.0"),
            ):
                self.run(find_python(), "-m", "venv", folder.parent)
                self.run(folder / "pip", "install", requirement)
            self.run(producer / "pip", "check")
            for variant in [*profile.variants.values()] * 2:
                files.append(output := Path(scratch, f"{variant.name}.json"))
                arguments = [*profile.producer.arguments, *variant.arguments]
                self.run(
                    producer / "sample-producer",
                    *(a.format(inputs=profile.folder, output=output) for a in arguments),
                )
            self.ingest_twice(files[:2])


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


@contextmanager
def _instant_gms() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), InstantGms) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def main() -> None:
    benchmarks = {
        "file": Bench.rehearse_file,
        "sample": Bench.sample,
    }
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
