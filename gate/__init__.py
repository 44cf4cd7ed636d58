"""Prove that a locked DataHub keeps exactly the metadata a producer emits.

The names in `__all__` are the whole public API. Each is imported when it is first used, so that the
command and the pytest plugin start quickly.

Each package may import only those listed below it. Start reading in `cli`.

    cli         the command, the Python API, the pytest plugin and the Nox sessions
    run         the steps of a run, and the read-back from the server
    generation  installs and runs a producer
    compose     starts and removes DataHub under Docker Compose (independent of `generation`)
    checks      finds what DataHub would lose, without a server
    evidence    bundles, verdicts and reports
    model       models of DataHub's schema, CLI and server, and the stand-in built on them
    host        processes, files and signals
"""

from gate.version import __version__ as __version__

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from gate.cli.api import GateFailed, Outcome, run_gate
    from gate.cli.check_api import check
    from gate.cli.pytest_plugin.fixture import DataHubGms
    from gate.findings import Finding

__all__ = ["DataHubGms", "Finding", "GateFailed", "Outcome", "check", "run_gate"]

_MODULES_BY_NAME = {
    "DataHubGms": "gate.cli.pytest_plugin.fixture",
    "Finding": "gate.findings",
    "GateFailed": "gate.cli.api",
    "Outcome": "gate.cli.api",
    "check": "gate.cli.check_api",
    "run_gate": "gate.cli.api",
}

if not TYPE_CHECKING:  # a type checker would accept any misspelt name if it saw this function

    def __getattr__(name: str) -> object:
        """Import a public name on its first use."""
        if name not in _MODULES_BY_NAME:
            raise AttributeError(f"module 'gate' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(_MODULES_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
