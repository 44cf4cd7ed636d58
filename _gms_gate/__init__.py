"""The entry points of the distribution, under a name that no project has.

A project may have a `gate.py` or a `gate/` of its own, and find that first. So the `gms-gate` command starts
here, and pytest loads `pytest_plugin`, which gets at the gate through `loading`.
"""

import os
import sys

ROOT = os.path.dirname(os.path.dirname(__file__))  # noqa: PTH120 (`pathlib` is slow to import)


def main() -> int:
    """Run the `gms-gate` command, with the package `gate` that is installed beside this one."""
    sys.path.insert(0, ROOT)
    try:
        from gate import cli
    finally:
        del sys.path[0]
    return cli.main()
