"""Install the official CLI in an environment of its own, and use the SDK that comes with it.

`environment.py`, the place to start reading, installs it. `schema.py` loads DataHub's schema from it, or from
another release's wheel through `releases.py`. `transit.py` has the SDK confirm what `gate.model.client`
predicts, by running the script `rebuild_records.py` in that environment.

This package may import `gate.model.client`, `gate.model.schema`, `gate.host` and the shared modules. Only the
script imports `datahub`.
"""
