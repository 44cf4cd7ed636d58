"""Times `gms-gate check` beside `datahub check metadata-file`, with warm caches.

python benchmarks/check.py [large] [scale] [small] [folder] [previous] [diff]
                           [--folder PATH] [--repeats N] [--cpu]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gate.host.python import linker_settings
from gate.model.sdk.environment import installed_sdk

Command = Sequence[str | Path]

CHECK = (Path(sys.executable).with_name("gms-gate"), "check")
DIFF = (CHECK[0], "diff")
MEMORY_TARGET = 450  # MiB
DIFF_MEMORY_TARGET = 900  # MiB
# A new release that renames the topics whose number starts with 10, which is one in thirty.
FEW_CHANGES = {b"bench.topic-10": b"bench.TOPIC-10"}
# One that renames three topics in ten, and changes the display name of every topic and job.
MANY_CHANGES = {b"bench.topic-1": b"bench.TOPIC-1", b'"topic ': b'"Topic ', b'"job ': b'"Job '}


class Cost(NamedTuple):
    seconds: float
    peak: float  # MiB


class Bench:
    def __init__(self, scratch: Path, options: argparse.Namespace) -> None:
        self.scratch, self.options = scratch, options
        self.peer = (installed_sdk().executable, "check", "metadata-file")
        self.peer_env = {"PATH": os.defpath, "HOME": str(scratch), "DATAHUB_TELEMETRY_ENABLED": "false"}
        self.peer_env |= {"GMS_GATE_PEER": "", **linker_settings()}
        # Both sides run from bytecode, as installed packages do.
        self.env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        self.env["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")

    def run(self, command: Command, statuses: Sequence[int] = (0,)) -> Cost:
        env = self.peer_env if command[0] == self.peer[0] else self.env
        began = time.perf_counter()
        child = subprocess.Popen(
            command, cwd=self.scratch, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = usage.ru_utime + usage.ru_stime if self.options.cpu else time.perf_counter() - began
        if os.waitstatus_to_exitcode(status) not in statuses:
            sys.exit(f"failed: {command}")
        return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))

    def chain(self, count: int) -> Path:
        path = self.scratch / f"{count}.json"
        if not path.exists():  # in a child, or each later child would inherit this peak of memory
            code = f"import speed; speed.write_chain({str(path)!r}, {count})"
            subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)
        return path

    def edited(self, old: Path, replacements: dict[bytes, bytes]) -> Path:
        new = self.scratch / "edited.json"
        with old.open("rb") as source, new.open("wb") as target:
            for line in source:
                for before, after in replacements.items():
                    line = line.replace(before, after)
                target.write(line)
        return new

    def compare(
        self,
        title: str,
        ours: Command,
        theirs: Sequence[Command],
        target: float,
        statuses: Sequence[int] = (0,),
    ) -> float:
        """Prints medians of runs that take turns, after one to warm the caches. Returns our peak memory."""
        self.run(ours, statuses)
        own, others = [], []
        for _ in range(self.options.repeats):
            own.append(self.run(ours, statuses))
            others.append(sum(self.run(command, statuses).seconds for command in theirs))
        mine, baseline = statistics.median(cost.seconds for cost in own), statistics.median(others)
        ratio = mine / baseline
        print(f"{title}: {mine:.2f} s against {baseline:.2f} s; {_judged(ratio, target, '.3f')}", flush=True)
        return max(cost.peak for cost in own)

    def large(self) -> None:
        file = self.chain(15_000)
        self.compare("15,000 proposals, and the peer", [*CHECK, file], [[*self.peer, file]], 0.10)

    def scale(self) -> None:
        large, tenth = self.chain(150_000), self.chain(15_000)
        peak = self.compare("150,000 proposals, and 15,000", [*CHECK, large], [[*CHECK, tenth]], 11)
        print(f"peak MiB for a file of {large.stat().st_size >> 20}: {_judged(peak, MEMORY_TARGET, '.0f')}")

    def small(self) -> None:
        file = self.chain(16)
        self.compare("16 proposals, and the peer", [*CHECK, file], [[*self.peer, file]], 0.10)

    def folder(self) -> None:
        if not (folder := self.options.folder):
            print("a folder: not measured; name one of real connectors' files with --folder")
            return
        each = [[*self.peer, file] for file in sorted(folder.rglob("*.json"))]
        self.compare(
            f"a folder of {len(each)} files, and the peer on each", [*CHECK, folder], each, 0.05, (0, 1)
        )

    def previous(self) -> None:
        old = self.chain(150_000)
        new = self.edited(old, FEW_CHANGES)
        upgrade = [*CHECK, new, "--previous", old]
        self.compare("--previous on 150,000 proposals, and without", upgrade, [[*CHECK, new]], 2.5, (0, 1))

    def diff(self) -> None:
        old = self.chain(150_000)
        for amount, replacements in (("few", FEW_CHANGES), ("many", MANY_CHANGES)):
            title = f"diff of 150,000 proposals with {amount} changes, and check on one side"
            peak = self.compare(title, [*DIFF, old, self.edited(old, replacements)], [[*CHECK, old]], 2.5)
            print(f"peak MiB of that diff: {_judged(peak, DIFF_MEMORY_TARGET, '.0f')}", flush=True)


def _judged(figure: float, target: float, form: str) -> str:
    return f"{figure:{form}}, target {target}: {'met' if figure <= target else 'MISSED'}"


def main() -> None:
    names = ("large", "scale", "small", "folder", "previous", "diff")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(names)}; by default all")
    parser.add_argument("--folder", type=lambda path: Path(path).resolve(), help="of metadata files")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, as on a busy machine")
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"there is no benchmark `{min(unknown)}`")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options)
        for name in options.names or names:
            getattr(bench, name)()


if __name__ == "__main__":
    main()
