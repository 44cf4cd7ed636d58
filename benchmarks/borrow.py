"""Times how soon a command and a test begin on the stack of a running `serve --real`, with a warm cache.

python -m benchmarks.borrow [--repeats N]

The lender lends a stand-in, so this needs no Docker: a borrower of an empty stack does the same work on any.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.lent_stand_in import lender_variables
from tests.support.serving import Background

TARGET_SECONDS = 2.0
GMS_GATE = Path(sys.executable).with_name("gms-gate")
TEST = "import pathlib\n\ndef test_it(datahub_gms):\n    pathlib.Path('began').touch()\n"
BORROWERS = {
    "serve --real -- COMMAND": [GMS_GATE, "serve", "--real", "--", "touch", "began"],
    "pytest --gms real": [sys.executable, "-m", "pytest", "--gms", "real", "test_it.py"],
}


def time_until_it_begins(command: list[str | Path], folder: Path, env: dict[str, str]) -> float:
    """Return the seconds from a borrower's start until its command or its test makes the file `began`."""
    marker = folder / "began"
    marker.unlink(missing_ok=True)
    started = time.time()
    done = subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, text=True)
    if "borrowed from" not in done.stderr or not marker.exists():
        sys.exit(f"failed: {command}\n{done.stdout}{done.stderr}")
    return marker.stat().st_mtime - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # bytecode is one of the warm caches
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "test_it.py").write_text(TEST)
        env = lender_variables(folder)
        with Background([GMS_GATE, "serve", "--real"], folder, env) as lender:
            lender.wait_for("is listening")
            for title, command in BORROWERS.items():
                _, *rounds = (time_until_it_begins(command, folder, env) for _ in range(repeats + 1))
                seconds = statistics.median(rounds)
                outcome = "met" if seconds < TARGET_SECONDS else "MISSED"
                print(f"{title}: begins after {seconds:.2f} s, target {TARGET_SECONDS:g} s: {outcome}")


if __name__ == "__main__":
    main()
