"""Runs the gate: `gms-gate generate`, `rehearse`, `run` and `calibrate`.

A run installs the producer, generates and checks its files, starts a server, has the official CLI ingest
each file twice, reads everything back, and writes the evidence. Its *subject* is what it tests: a producer
or an existing metadata file. A *variant* is one of the profile's ways of running the producer.

Start reading at `table.py`, which lists every step in order, and follow a row into `steps/`. Then:

- `engine.py` is the entry point, and `runner.py` takes the steps of a table.
- `request.py` holds what the caller asked for, and `plan.py` validates it, with `release_choice.py`.
- `context.py` defines what a step is handed: a `Run` or a `VariantRun`.
- `readback/` reads a server and compares what it stored with what was expected.
- `real/` lets a producer or a test talk to DataHub itself, under `run`, `serve --real` and pytest.
- `result.py` builds the run's result from the values that the steps returned.
- `calibrate/` uses the same runner to replay recordings of a real GMS.

This package may import every other package of the gate except `cli`.
"""
