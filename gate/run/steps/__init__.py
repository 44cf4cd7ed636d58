"""The functions behind the rows of `gate/run/table.py`, which is the place to start reading.

The modules follow a run's order: `preparing`, `producing`, `checking`, `serving`, `storing` and `verifying`.
`pushing` has the steps of a producer that talks to DataHub itself. A module may import an earlier one, to
read a step's value. None imports the table or the runner.
"""
