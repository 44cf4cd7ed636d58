"""`gms-gate calibrate`: replays the recordings of a real GMS on another server, and lists where they differ.

Start reading at `calibration.py`, which has the steps. `recordings.py` reads the recordings, `posting.py` and
`replay.py` send them, `observing.py` reads the server, `agreement.py` compares, and `report.py` writes the
result. docs/development.md describes the formats of recordings and of calibrations.

This package may import the rest of `gate.run`, which imports nothing from it.
"""
