"""Lets `python -m gate` run the `gms-gate` command."""

import sys

from gate.cli import main

sys.exit(main())
