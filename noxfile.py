# /// script
# dependencies = [
#   "filelock>=3.16",
#   "jinja2>=3.1.6",
#   "jsonschema>=4.23",
#   "junitparser>=3.2",
#   "nox>=2025.10.14",
#   "open-data-contract-standard==3.1.2",
#   "packaging>=24.2",
#   "platformdirs>=4.3",
#   "psutil>=6.1",
#   "requests>=2.32.4",
#   "rich>=13.9",
#   "ruamel.yaml>=0.18.10",
#   "tenacity>=9",
#   "tomli>=2.2; python_version < '3.11'",
#   "urllib3>=2.3",
#   "uv>=0.8",
#   "virtualenv>=20.31",
# ]
# ///
"""The gate's sessions. Nox installs the dependencies above by itself; flags go after `--`."""

import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))

from gate._sessions import run_command

nox.needs_version = ">=2025.10.14"
nox.options.default_venv_backend = "uv"
nox.options.download_python = "never"
nox.options.error_on_missing_interpreters = True


# These sessions have no environment of Nox's and start nothing through it, so none of its flags can
# skip their work. The gate makes its two Python 3.10 environments itself, outside the checkout.


@nox.session(python=False, default=False)
def gate(session: nox.Session) -> None:
    """Gate a wheel on the locked DataHub stack, under Docker Compose."""
    run_command(session, "run")


@nox.session(python=False, default=False)
def rehearse(session: nox.Session) -> None:
    """Take the same steps against the embedded stand-in; needs no Docker."""
    run_command(session, "rehearse")


@nox.session(name="generate-only", python=False, default=False)
def generate_only(session: nox.Session) -> None:
    """Install a wheel, generate twice, run every offline check and keep the artifacts."""
    run_command(session, "generate")


@nox.session(name="lock-refresh", python=False, default=False)
def lock_refresh(session: nox.Session) -> None:
    """Resolve the locks afresh and write a candidate."""
    run_command(session, "lock-refresh")


@nox.session(python=False, default=False)
def review(session: nox.Session) -> None:
    """Show how the candidate differs from the locks; `-- --accept` writes them."""
    run_command(session, "review")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests. Those that need Docker or Chromium are skipped, with a reason, where it is absent."""
    session.install("-e", ".", "--group", "tests")
    session.run("pytest", "-n", "auto", "--dist", "loadgroup", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, formatting and the direction of imports."""
    session.install("-e", ".", "--group", "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports")


@nox.session
def types(session: nox.Session) -> None:
    """Check the source with strict mypy."""
    session.install("-e", ".", "--group", "types")
    session.run("mypy")
