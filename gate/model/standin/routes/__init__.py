"""Every route that the stand-in answers. Importing a module registers its routes."""

from gate.model.standin.routes import (  # noqa: F401
    deletes,
    openapi_reads,
    operations,
    reads,
    relationships,
    searches,
    traces,
    writes,
)
from gate.model.standin.routes.table import describe, find, may_write

__all__ = ["describe", "find", "may_write"]
