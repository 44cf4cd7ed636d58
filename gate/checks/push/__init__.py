"""Checks a push: the writes that a producer sent to the stand-in over HTTP, and not to a file.

Start reading at `findings.review_push`, which `serve`, the pytest fixture and pushing producers all call.
`recording` turns a push into a metadata file. It may import `gate.checks.losses`, `gate.model` and the
shared modules.
"""
