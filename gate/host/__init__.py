"""How the gate uses the machine: child processes, temporary folders, environments, waiting and redaction.

This package knows nothing of DataHub, and may import only `gate.findings`, `gate.values` and `gate.text`.
Start with `process`, which runs a child, and `workspace`, which gives a run its folder. `signals`,
`background` and `waiting` together decide how work is cut short.
"""
