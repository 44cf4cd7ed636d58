"""Predict what the official CLI, `datahub ingest mcps`, sends, refuses or loses of a metadata file.

`document.py` parses a file into records. `sending.py`, the place to start reading, turns those into proposals
and groups them into requests. It reads each record with `records.py`, which rebuilds each aspect's value with
`quick_rebuild.py`, or with `rebuild.py` if it is unusual. `recognition.py` tells exports from the other files
in a folder. `confirmation.py` compares the prediction with the real SDK's answer.

This package may import `gate.model.schema`, `gate.findings`, `gate.finding_policy`, `gate.progress`,
`gate.text` and `gate.values`.
"""
