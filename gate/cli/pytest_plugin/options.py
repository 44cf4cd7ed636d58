"""Chooses the server of a pytest session, from the options and the project's settings."""

from __future__ import annotations  # pytest 6 does not export the names of all its types.

from pathlib import Path

import pytest

from gate.checks.lint.settings import read_project_settings
from gate.cli.pytest_plugin import REAL_SESSION
from gate.evidence.report.wording import format_findings
from gate.findings import Code, GateError


def configure_server(config: pytest.Config) -> None:
    """Register a `RealSession` if the tests are to run on DataHub. Raise UsageError on a wrong choice."""
    try:
        _configure_server(config)
    except GateError as error:
        raise pytest.UsageError(format_findings(error.findings)) from None


def _configure_server(config: pytest.Config) -> None:
    """Do the work of `configure_server`, and raise GateError on a wrong choice."""
    datahub = config.getoption("gms_gate_datahub", None)
    lock = _get_path_option(config, "gms_gate_lock")
    compose = _get_path_option(config, "gms_gate_compose")
    chosen = config.getoption("gms_gate_server", None)
    if (chosen or read_project_settings(config.rootpath).gms) != "real":
        # `--gms stand-in` must be able to override an `addopts` that chooses a stack.
        if not chosen and (datahub is not None or lock or compose):
            options = "`--datahub`, `--gms-lock` and `--gms-upstream-compose`"
            raise Code.USAGE.error(f"{options} choose a stack, so they need `--gms real`")
        return
    # Imported here, so that a session on the stand-in does not pay for it.
    from gate.cli.pytest_plugin.real import RealSession
    from gate.cli.real_stack import StackChoice

    choice = StackChoice.merge(
        datahub, lock, compose, read_project_settings(config.rootpath), config.rootpath
    )
    config.pluginmanager.register(RealSession(config, choice), REAL_SESSION)


def _get_path_option(config: pytest.Config, name: str) -> Path | None:
    """Return the absolute path that an option gives, or None if the option is absent."""
    text: str | None = config.getoption(name, None)
    if text == "":  # as from an unset variable
        raise Code.USAGE.error("the path of `--gms-lock` or `--gms-upstream-compose` is empty")
    return config.invocation_params.dir / text if text else None
