"""Reports what a release does to a catalog that the previous release, and people's edits, have filled.

The new release is called the subject. Start reading at `UpgradeComparison` in comparison.py. It builds the
catalog's successive states (states.py) and runs these checks on them:

    catalog.py    The subject deletes most of the previous release's entities, or emits none of them.
    drops.py      It empties an aspect, or drops values from it. content.py compares the two values.
    erasures.py   It undoes people's edits. edits.py finds those, with the comparison in fields.py.
    leftovers.py  It stops emitting an entity or an aspect, which stays. renames.py recognises renames.
    columns.py    It drops or renames a column that an edit or a column edge still names.

Nothing here does I/O. It may import `gate.checks.losses`, `gate.model`, `gate.result`, `gate.findings`,
`gate.text` and `gate.values`.
"""
