"""Run the locked DataHub stack under Docker Compose, and remove it with proof that nothing is left.

Start with `backend.py`, which does what a run needs once (`preflight.py`, `upstream.py`, `images.py`). Then
read `server.py`, which starts one stack for a variant (`policy.py`, `project.py`), watches it (`monitor.py`)
and removes it (`removal.py`, `owner.py`). `topology.py` names the services, `docker.py` wraps the Docker
client, and `locks/` refreshes and reviews the pinned versions.

This package may import `gate.checks`, `gate.evidence`, `gate.model`, `gate.host` and the shared modules, but
not `gate.generation`, `gate.run` or `gate.cli`.
"""
