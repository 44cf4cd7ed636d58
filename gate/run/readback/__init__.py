"""Reads back what GMS stored, and compares it with what a file should have left there.

Start reading at `reader.py`. It polls (`polling.py`) for versioned aspects (`aspects.py`) and for edges and
timeseries points (`index.py`), while `consumers.py` tells a write that is late from one that is lost. Every
request is in `gms.py`, and travels through `http.py`.

This package knows nothing of plans, tables or steps' values: it imports nothing else from `gate.run`.
"""
