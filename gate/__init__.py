"""Prove that a locked DataHub v1.7.0 keeps exactly the metadata a producer emits.

The names in `__all__` are the whole public API. Each is imported when it is first used, so that the
command and the pytest plugin start quickly.
"""

from gate.version import __version__ as __version__

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from gate.cli.api import GateFailed, Outcome, run_gate
    from gate.cli.check_api import check
    from gate.cli.pytest_plugin.fixture import DataHubGms
    from gate.findings import Finding

__all__ = ["DataHubGms", "Finding", "GateFailed", "Outcome", "check", "run_gate"]

_HOMES = {
    "DataHubGms": "gate.cli.pytest_plugin.fixture",
    "Finding": "gate.findings",
    "GateFailed": "gate.cli.api",
    "Outcome": "gate.cli.api",
    "check": "gate.cli.check_api",
    "run_gate": "gate.cli.api",
}

if not TYPE_CHECKING:  # a type checker would take any misspelt name for this function's

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'gate' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
