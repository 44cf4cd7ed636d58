"""Times the installed `gms-gate history` over 1,000 bundles made from one real rehearsal of the sample.

python benchmarks/history.py [--bundles N] [--repeats N] [--rehearsal DIR]
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from gate.evidence.bundle import MANIFEST, RECORDS, STATEMENT, SUMMARY
from gate.evidence.formats import build_statement
from gate.text import canonical, sha256

GMS_GATE = Path(sys.executable).with_name("gms-gate")
TARGET_SECONDS = 3
RUNS_A_WHEEL = 10


def clone(source: Path, folder: Path, number: int) -> None:
    """A whole, intact bundle with a run id and a time of its own."""
    shutil.copytree(source, folder, copy_function=shutil.copyfile)
    summary = json.loads((source / SUMMARY).read_bytes())
    started = datetime.fromisoformat(summary["started_at"]) - timedelta(hours=number)
    swaps = {
        summary["run_id"]: f"{number:012x}",
        summary["started_at"]: started.isoformat(timespec="milliseconds"),
        summary["subject"]["sha256"]: sha256(b"wheel %d" % (number // RUNS_A_WHEEL)),
    }
    manifest = json.loads((source / MANIFEST).read_bytes())

    def write(name: str, data: bytes) -> None:
        (folder / name).write_bytes(data)
        manifest["files"][name] = sha256(data)

    for name in (SUMMARY, RECORDS):
        text = (source / name).read_text(encoding="utf-8")
        for old, new in swaps.items():
            text = text.replace(old, new)
        write(name, text.encode())
    write(
        STATEMENT,
        canonical(
            build_statement(
                json.loads((folder / SUMMARY).read_bytes()),
                {name: digest for name, digest in manifest["files"].items() if name != STATEMENT},
            )
        ),
    )
    (folder / MANIFEST).write_bytes(canonical(manifest))


def gms_gate(*arguments: object) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run([GMS_GATE, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode or done.stderr:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - began, done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bundles", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--rehearsal", type=Path, help="the sample's bundle; by default it is rehearsed now")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source, shelf = args.rehearsal or Path(scratch, "rehearsal"), Path(scratch, "shelf")
        if not args.rehearsal:
            gms_gate("rehearse", "--evidence", source)
        for number in range(args.bundles):
            clone(source, shelf / f"{number:04}", number)
        gms_gate("verify", shelf / "0000")
        [timeline] = json.loads(gms_gate("history", shelf, "--json")[1])["timelines"]
        if {record["runs"] for record in timeline["records"]} != {args.bundles}:
            sys.exit("not every bundle was counted")
        print(f"{args.bundles:,} bundles of {len(timeline['records'])} records, {args.repeats} times each")
        medians = []
        for flags in ([], ["--json"], ["--all"]):
            times = [gms_gate("history", shelf, *flags)[0] for _ in range(args.repeats)]
            medians.append(statistics.median(times))
            spread = f"{min(times):.2f} to {max(times):.2f} s"
            print(f"history {' '.join(flags):7} median {medians[-1]:.2f} s, {spread}")
    if medians[0] >= TARGET_SECONDS:
        sys.exit(f"slower than the target of {TARGET_SECONDS} s")


if __name__ == "__main__":
    main()
