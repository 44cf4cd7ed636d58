"""Model DataHub v1.7.0 in Python, so that the gate can predict what happens to metadata without Docker.

The subpackages follow a record on its way from a file into DataHub:

- `schema` describes entity types, aspects and URNs, and defines `Proposal`, which all the others pass around.
- `client` predicts which proposals the official CLI sends for a file, and what it refuses or loses.
- `server` predicts what GMS accepts, stores and indexes. It does no I/O.
- `standin` serves the model of the server over HTTP, so that real clients can talk to it.
- `sdk` installs the real CLI, reads the schema from it, and has it confirm what `client` predicts.

This package may import `gate.host` and the shared modules at the top of `gate`, and no other package. Start
reading at `schema/proposal.py`, then `client/sending.py` and the `server` package.
"""
