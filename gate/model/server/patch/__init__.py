"""Applies PATCH proposals as the server does.

The server folds an aspect's keyed arrays into maps (layouts.py), applies the JSON Patch operations to the
result (operations.py), and unfolds the maps into arrays again. A plain patch takes the keys from its aspect's
template (templates.py), and a generic patch names them itself (payload.py).

Start reading at draft.py, which puts these steps together and explains how many patches are batched. This
package may import gate.model.schema and the store of the model, but none of its stages.
"""
