"""The rules of single aspects, one module a subject. Importing a module registers its rules."""

from gate.model.server.rules import (  # noqa: F401
    assertions,
    columns,
    definitions,
    forms,
    governance,
    incidents,
    lifecycle,
    lineage,
    payloads,
    properties,
    unpatchable,
    versions,
)
