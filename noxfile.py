"""The gate's sessions. `pip install nox` is all that they need; their flags go after `--`."""

import hashlib
import sys
import sysconfig
import tempfile
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from subprocess import run

import nox
from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parent
PROJECT = nox.project.load_toml(ROOT / "pyproject.toml")

nox.needs_version = ">=2025.10.14"
nox.options.download_python = "never"
nox.options.error_on_missing_interpreters = True


# These sessions have no environment of Nox's and start nothing through it, so none of its flags can
# skip their work. The gate makes its two Python 3.10 environments itself, outside the checkout.


@nox.session(python=False, default=False)
def gate(session: nox.Session) -> None:
    """Gate a wheel on the locked DataHub stack, under Docker Compose."""
    _command(session, "run")


@nox.session(python=False, default=False)
def rehearse(session: nox.Session) -> None:
    """Take the same steps against the embedded stand-in; needs no Docker."""
    _command(session, "rehearse")


@nox.session(name="generate-only", python=False, default=False)
def generate_only(session: nox.Session) -> None:
    """Install a wheel, generate twice, run every offline check and keep the artifacts."""
    _command(session, "generate")


@nox.session(name="lock-refresh", python=False, default=False)
def lock_refresh(session: nox.Session) -> None:
    """Resolve the locks afresh and write a candidate."""
    _command(session, "lock-refresh")


@nox.session(python=False, default=False)
def review(session: nox.Session) -> None:
    """Show how the candidate differs from the locks; `-- --accept` writes them."""
    _command(session, "review")


@nox.session(venv_backend="uv|virtualenv")
def tests(session: nox.Session) -> None:
    """Run the tests. Those that need Docker or Chromium are skipped, with a reason, where it is absent."""
    session.install("-e", ".", *nox.project.dependency_groups(PROJECT, "tests"))
    session.run("pytest", "-n", "auto", "--dist", "loadgroup", *session.posargs)


@nox.session(venv_backend="uv|virtualenv")
def lint(session: nox.Session) -> None:
    """Check style, formatting and the direction of imports."""
    session.install("-e", ".", *nox.project.dependency_groups(PROJECT, "lint"))
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports")


@nox.session(venv_backend="uv|virtualenv")
def types(session: nox.Session) -> None:
    """Check the source with strict mypy."""
    session.install("-e", ".", *nox.project.dependency_groups(PROJECT, "types"))
    session.run("mypy")


def _command(session: nox.Session, name: str) -> None:
    dependencies = PROJECT["project"]["dependencies"]
    if not all(map(_is_met, dependencies)):
        sys.path.insert(0, _installed(session, dependencies))
    sys.path.insert(0, str(ROOT))
    from gate._sessions import run_command

    run_command(session, name)


def _is_met(dependency: str) -> bool:
    wanted = Requirement(dependency)
    with suppress(PackageNotFoundError):
        return (
            bool(wanted.marker and not wanted.marker.evaluate()) or version(wanted.name) in wanted.specifier
        )
    return False


def _installed(session: nox.Session, dependencies: list[str]) -> str:
    """The gate's dependencies for Nox's own Python, installed once. Script mode would run pip every time."""
    key = hashlib.sha256(repr([sys.version, dependencies]).encode()).hexdigest()[:16]
    folder = session.cache_dir.resolve() / f"gate-{key}"
    if not folder.exists():
        session.log("Installing the gate's dependencies")
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            staged = Path(scratch, "venv")
            create = [sys.executable, "-m", "virtualenv", "--quiet", "--no-periodic-update", str(staged)]
            if (
                run(create).returncode
                or run([staged / "bin/python", "-m", "pip", "install", "-q", *dependencies]).returncode
            ):
                session.warn(
                    "The install failed. Check the network and your index, proxy and certificate settings."
                )
                sys.exit(3)
            with suppress(OSError):  # another run was quicker
                staged.rename(folder)
    return sysconfig.get_path("purelib", "posix_prefix", {"base": str(folder)})
