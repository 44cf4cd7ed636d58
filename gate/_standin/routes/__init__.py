"""Every route that the stand-in answers. Importing a module registers its routes."""

from gate._standin.routes import deletes, operations, reads, relationships, searches, writes  # noqa: F401
from gate._standin.routes.table import describe, find, may_write

__all__ = ["describe", "find", "may_write"]
