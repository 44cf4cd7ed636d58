"""The gate's sessions. `pip install nox` is all that they need; their flags go after `--`.

Nox creates the two Python 3.10 environments, outside the checkout: that of `official-cli`, which is
reused, and the gating session's own, which is new on every run and takes the wheel.
"""

import sys
from pathlib import Path

import nox

ROOT = Path(__file__).resolve().parent
sys.path.insert(0, str(ROOT))

from gate.cli.nox_sessions import Sessions  # noqa: E402

PROJECT = nox.project.load_toml(ROOT / "pyproject.toml")
SESSIONS = Sessions(ROOT, PROJECT["project"]["dependencies"])

nox.needs_version = ">=2025.10.14"
nox.options.download_python = "never"
nox.options.error_on_missing_interpreters = True
nox.options.envdir = SESSIONS.envdir

# The sessions that Nox runs first, to create what the others need.
DEPENDENCIES = ["dependencies"] if SESSIONS.lacks_dependencies else []
DEPENDENCIES_AND_CLI = [*DEPENDENCIES, "official-cli"]


@nox.session(
    python=SESSIONS.python, venv_params=SESSIONS.WHEEL_PARAMS, requires=DEPENDENCIES_AND_CLI, default=False
)
def gate(session: nox.Session) -> None:
    """Gate a wheel on the locked DataHub stack, under Docker Compose."""
    SESSIONS.run(session, "run")


@nox.session(
    python=SESSIONS.python, venv_params=SESSIONS.WHEEL_PARAMS, requires=DEPENDENCIES_AND_CLI, default=False
)
def rehearse(session: nox.Session) -> None:
    """Take the same steps against the embedded stand-in; needs no Docker."""
    SESSIONS.run(session, "rehearse")


@nox.session(
    name="generate-only",
    python=SESSIONS.python,
    venv_params=SESSIONS.WHEEL_PARAMS,
    requires=DEPENDENCIES_AND_CLI,
    default=False,
)
def generate_only(session: nox.Session) -> None:
    """Install a wheel, generate twice, run every offline check and keep the artifacts."""
    SESSIONS.run(session, "generate")


@nox.session(python=False, requires=DEPENDENCIES, default=False)
def calibrate(session: nox.Session) -> None:
    """Replay the recordings of a real GMS on the locked stack; `-- --stand-in` needs no Docker."""
    SESSIONS.run(session, "calibrate")


@nox.session(name="lock-refresh", python=False, requires=DEPENDENCIES, default=False)
def lock_refresh(session: nox.Session) -> None:
    """Resolve the locks afresh and write a candidate."""
    SESSIONS.run(session, "lock-refresh")


@nox.session(python=False, requires=DEPENDENCIES, default=False)
def review(session: nox.Session) -> None:
    """Show how the candidate differs from the locks; `-- --accept` writes them."""
    SESSIONS.run(session, "review")


@nox.session(
    name="official-cli",
    python=SESSIONS.python,
    venv_params=SESSIONS.CLI_PARAMS,
    reuse_venv=True,
    default=False,
)
def official_cli(session: nox.Session) -> None:
    """(Run for you.) Provide the official CLI's environment, which the gate fills from the lock."""
    SESSIONS.provide_cli(session)


@nox.session(venv_backend="uv|virtualenv", reuse_venv=True, default=False)
def dependencies(session: nox.Session) -> None:
    """(Run for you.) Install the gate's own dependencies, if Nox's environment lacks them."""
    SESSIONS.provide_dependencies(session)


@nox.session(venv_backend="uv|virtualenv")
def tests(session: nox.Session) -> None:
    """Run the tests. Those that need Docker or Chromium are skipped, with a reason, where it is absent."""
    session.install("-e", ".", *nox.project.dependency_groups(PROJECT, "tests"))
    session.run("pytest", "-n", "auto", "--dist", "loadgroup", *session.posargs)


# Between them these use every dependency: `check`, `init`, `serve`, the fixture, a rehearsal and its reports,
# contracts, GraphQL, a project's lock, and slow or broken answers over HTTP.
TESTS_OF_DEPENDENCIES = """
    tests/checks/contracts/test_export.py
    tests/cli/serve/test_fixture.py::test_a_users_suite
    tests/cli/serve/test_serve.py::test_a_process_that_outlasts_the_grace_is_stopped
    tests/cli/test_check_output.py tests/compose/locks/test_protocol.py tests/evidence/report/test_junit.py
    tests/generation/test_init.py::test_any_layout_is_updated
    tests/generation/test_own_environment.py::test_a_wheel_gets_the_versions_of_a_uv_lock
    tests/model/standin/test_searching.py tests/run/readback/test_answers.py
    tests/run/test_isolation.py::test_a_listener_that_every_setting_points_at_hears_nothing
""".split()  # noqa: SIM905


@nox.session(python=SESSIONS.python or "3.10", venv_backend="uv|virtualenv")
def lowest(session: nox.Session) -> None:
    """Run some of the tests on the oldest Python, with each dependency at exactly its declared floor."""
    floors = [requirement.replace(">=", "==", 1) for requirement in PROJECT["project"]["dependencies"]]
    session.install("-e", ".", *floors, "hypothesis", "markdown-it-py", "pytest", "pytest-xdist")
    without_slowest = ["-k", "not any_dataset and not real_connectors"]
    session.run("pytest", *(session.posargs or [*TESTS_OF_DEPENDENCIES, *without_slowest]))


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
