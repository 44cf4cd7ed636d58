"""The cause, an example and the cure of every finding code: for `explain`, SARIF and docs/findings.md."""
