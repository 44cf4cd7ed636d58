"""Puts a running DataHub back to how it was after its start, and verifies that.

Deleting entities through GMS would not do: a structured property's search mapping, for one, outlives its
deletion. So the stores themselves are restored. Start with `restorer.py`. `database.py` and `indices.py`
restore MySQL and OpenSearch, and `leftovers.py` asks GMS whether it still remembers anything.
"""
