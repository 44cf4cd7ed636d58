"""Validate data contracts (Open Data Contract Standard 3.1.0), check a catalog against them, and export them.

There are three jobs, each with its own place to start reading:

- `loading.py` finds and validates contracts, with `documents.py` for the YAML and `standard.py` for the
  schema.
- `rules.py` checks a catalog against them. `binding.py` picks each schema object's datasets, and
  `columns.py`, `quality.py`, `relationships.py` and `service_levels.py` each check one kind of rule.
- `export.py` writes contracts from a catalog. `merging.py` decides on the edits, and `editing.py` makes them.

This package may import `gate.checks.losses`, `gate.model`, `gate.host` and the shared modules.
"""
