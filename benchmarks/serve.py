"""Times `gms-gate serve`, the pytest fixture and the front against their targets, with a warm cache.

python benchmarks/serve.py [start] [fixture] [push] [front] [--repeats N] [--proposals N]
"""

import argparse
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import requests
from speed import GMS_GATE, InstantGms, write_chain

from gate.checks.push.findings import build_push_environment
from gate.host.workspace import Workspace
from gate.model.sdk.environment import installed_sdk
from gate.run.official_cli import offline_environment
from gate.run.real.front import Front

TESTS = 500

SCRIPT = """
import json, os, sys
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.rest_emitter import DataHubRestEmitter

proposals = [MetadataChangeProposalWrapper.from_obj(record) for record in json.load(open(sys.argv[1]))]
emitter = DataHubRestEmitter(os.environ["DATAHUB_GMS_URL"], openapi_ingestion=False)
for proposal in proposals:
    emitter.emit(proposal)
"""


class Cost(NamedTuple):
    wall: float
    cpu: float  # of this process and its children


def timed(work: Callable[[], object]) -> Cost:
    began, used = time.perf_counter(), sum(os.times()[:4])
    work()
    return Cost(time.perf_counter() - began, sum(os.times()[:4]) - used)


def side_by_side(repeats: int, *sides: Callable[[], object]) -> list[Cost]:
    return medians(repeats, *(partial(timed, side) for side in sides))


def medians(repeats: int, *sides: Callable[[], Cost]) -> list[Cost]:
    """The medians of runs that take turns, after one of each to warm up."""
    rounds = [[side() for side in sides] for _ in range(repeats + 1)][1:]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def judged(figure: float, target: float, unit: str) -> str:
    return f"{figure:.2f}{unit} (target {target:g}{unit}: {'met' if figure <= target else 'MISSED'})"


def start(folder: Path, args: argparse.Namespace) -> None:
    def until_answer() -> float:
        began = time.perf_counter()
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen([GMS_GATE, "serve"], **pipes) as server, requests.Session() as session:
            session.trust_env = False
            session.get(f"{server.stdout.readline().strip()}/config", timeout=10).raise_for_status()
            seconds = time.perf_counter() - began
            server.terminate()
            server.communicate()
        return seconds

    seconds = statistics.median(until_answer() for _ in range(args.repeats))
    print("start to first answer:", judged(seconds, 0.5, " s"))


def fixture(folder: Path, args: argparse.Namespace) -> None:
    def suite(name: str, first: str, others: str, *flags: str) -> Callable[[], object]:
        (file := folder / f"test_{name}.py").write_text(
            f"import pytest\ndef test_first({first}): pass\n"
            f"@pytest.mark.parametrize('n', range({TESTS}))\ndef test_other(n, {others}): pass\n"
        )
        command = [sys.executable, "-m", "pytest", "-q", file, *flags]
        return lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True)

    disabled, unused, once, always = side_by_side(
        args.repeats,
        suite("disabled", "", "", "-p", "no:gms-gate"),
        suite("unused", "", ""),
        suite("once", "datahub_gms", ""),
        suite("always", "datahub_gms", "datahub_gms"),
    )
    print(
        f"plugin, unused: {1000 * (unused.cpu - disabled.cpu):.0f} ms of CPU in a run of {disabled.cpu:.2f} s"
    )
    print(f"fixture, first test: {once.cpu - unused.cpu:.2f} s of CPU")
    print("fixture, each later test:", judged(1000 * (always.wall - once.wall) / TESTS, 20, " ms"))


def pushing_commands(folder: Path, proposals: int) -> dict[str, list[object]]:
    sdk, file = installed_sdk(), str(folder / "chain.json")
    write_chain(file, proposals)
    return {
        "the CLI, in batches": [sdk.executable, "ingest", "mcps", file],
        "a script, one by one": [sdk.python, "-c", SCRIPT, file],
    }


def pointed_at(url: str, folder: Path) -> list[str]:
    """The beginning of a command whose SDK reaches this URL and nothing else."""
    env = offline_environment(Workspace(folder)) | {"GMS_GATE_PEER": url.removeprefix("http://")}
    env |= build_push_environment(url)
    return ["env", *(f"{name}={value}" for name, value in env.items())]


def push(folder: Path, args: argparse.Namespace) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    exported = pointed_at(f"http://127.0.0.1:{port}", folder)

    def into_nothing(command: list[object]) -> None:
        with ThreadingHTTPServer(("127.0.0.1", port), InstantGms) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            try:
                subprocess.run([*exported, *command], check=True, capture_output=True)
            finally:
                server.shutdown()

    def into_serve(command: list[object]) -> None:
        serve = [GMS_GATE, "serve", f"--port={port}", "--", *exported, *command]
        report = subprocess.run(serve, check=True, capture_output=True, text=True).stdout
        assert int(re.search(r"pushed: ([\d,]+)", report)[1].replace(",", "")) >= args.proposals, report

    for name, command in pushing_commands(folder, args.proposals).items():
        bare, served = side_by_side(
            args.repeats, partial(into_nothing, command), partial(into_serve, command)
        )
        print_comparison(f"{args.proposals:,} proposals from {name}", served, bare, 1.25)


def print_comparison(what: str, cost: Cost, bare: Cost, target: float) -> None:
    print(f"{what}: {cost.wall:.1f} s against {bare.wall:.1f} s,", end=" ")
    print(judged(cost.wall / bare.wall, target, "x"), f"CPU {cost.cpu:.1f} s against {bare.cpu:.1f} s")


def front(folder: Path, args: argparse.Namespace) -> None:
    """Pushes to a new stand-in in another process, directly and through the front.

    The stand-in answers much sooner than DataHub does, so the front's share of the time is larger here.
    """

    def time_push(command: list[object], *, through_front: bool) -> Cost:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen([GMS_GATE, "serve"], **pipes) as server, Front() as relay:
            try:
                url = server.stdout.readline().strip()
                relay.open(url)
                pointed = [*pointed_at(relay.url if through_front else url, folder), *command]
                cost = timed(partial(subprocess.run, pointed, check=True, capture_output=True))
            finally:
                server.kill()
        noted = sum(exchange.request.body.count(b'"aspectName"') for exchange in relay.take_exchanges())
        assert (noted >= args.proposals) == through_front, noted
        return cost

    for name, command in pushing_commands(folder, args.proposals).items():
        direct, fronted = medians(
            args.repeats,
            partial(time_push, command, through_front=False),
            partial(time_push, command, through_front=True),
        )
        print_comparison(f"{args.proposals:,} proposals from {name}, through the front", fronted, direct, 1.1)


def main() -> None:
    parts = {"start": start, "fixture": fixture, "push": push, "front": front}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--proposals", type=int, default=15_000, help="in each push; a multiple of 4")
    args = parser.parse_args()
    if unknown := set(args.parts) - parts.keys():
        parser.error(f"there is no benchmark `{min(unknown)}`")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # bytecode is one of the warm caches
    subprocess.run([GMS_GATE, "serve", "--", "true"], check=False, capture_output=True)  # warms the caches
    with tempfile.TemporaryDirectory() as folder:
        for name in args.parts or parts:
            parts[name](Path(folder), args)


if __name__ == "__main__":
    main()
