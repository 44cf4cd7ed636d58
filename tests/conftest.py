import gc
import json
import os
import select
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest
from filelock import FileLock

from gate.cli import main
from gate.compose.locks import http
from gate.findings import CODES
from gate.generation.provenance import ProvenanceChecker
from gate.host import process
from gate.host.venv import Venv
from gate.host.workspace import Workspace
from gate.model.sdk.environment import installed_sdk
from gate.model.sdk.schema import load_schema
from gate.model.standin import StandIn
from gate.run.official_cli import offline_environment
from gate.text import sha256
from tests.support import warm_sdk
from tests.support.catalogue import Catalogue
from tests.support.checkout import Checkout
from tests.support.lock_servers import scripted_server
from tests.support.outcome import Outcome
from tests.support.records import file_bytes
from tests.support.sample import GMS_GATE, ROOT, VARIANT
from tests.support.walk_through import install_requirements
from tests.support.wire import Client

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus():
    """The folder of real connectors' files. They are other people's, so the repository only lists them."""
    folder = os.environ.get("GMS_GATE_CORPUS")
    if not folder:
        pytest.skip("GMS_GATE_CORPUS does not name a folder with the files of tests/support/corpus.tsv")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def sdk():
    return installed_sdk()


@pytest.fixture(autouse=True, scope="session")
def _outside_github():
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT"):
        os.environ.pop(name, None)


@pytest.fixture(autouse=True, scope="session")
def _apart_from_other_lenders(tmp_path_factory):
    os.environ["GMS_GATE_LENDERS"] = str(tmp_path_factory.mktemp("lenders"))


@pytest.fixture(scope="session")
def warm_cli(sdk, tmp_path_factory):
    """The folder of a process that has imported the official CLI, and forks it for every caller."""
    folder = tmp_path_factory.mktemp("warm-cli")
    env = offline_environment(Workspace(folder)) | {"DATAHUB_EMIT_MODE": "ASYNC"}
    del env["GMS_GATE_PEER"]  # each fork is confined to its own peer
    with warm_sdk.serving(sdk, folder, env):
        yield folder


@pytest.fixture
def quick_cli(warm_cli, monkeypatch):
    """Makes the official CLI and the SDK start at once, for a gate that runs in this process."""
    monkeypatch.setattr(process, "run", warm_sdk.run_in_forks(warm_cli))


@pytest.fixture(scope="session")
def quick_cli_variables(warm_cli):
    """Variables that do the same for a gate that is started as a process."""
    (folder := warm_cli / "python").mkdir()
    (folder / "sitecustomize.py").write_text(warm_sdk.sitecustomize(warm_cli))
    return {"PYTHONPATH": str(folder)}


@pytest.fixture
def gms_gate(request, tmp_path_factory, capfd):
    """Calls `gms-gate ARGS` in this process; a command that leaves evidence gets a new folder for it."""

    def call(*arguments):
        arguments = [str(argument) for argument in arguments]
        if arguments[:1] in (["run"], ["rehearse"], ["generate"], ["init"], ["calibrate"]):
            request.getfixturevalue("quick_cli")
        evidence = None
        if "--evidence" in arguments:
            evidence = Path(arguments[arguments.index("--evidence") + 1])
        elif arguments and arguments[0] in ("run", "rehearse", "generate"):
            evidence = tmp_path_factory.mktemp("evidence")
            arguments += ["--evidence", str(evidence)]
        capfd.readouterr()
        status = main(arguments)
        out, err = capfd.readouterr()
        return Outcome(
            status, out, err, evidence, {mark.args[0] for mark in request.node.iter_markers("fault")}
        )

    return call


@pytest.fixture(scope="session")
def once(tmp_path_factory, worker_id):
    """Makes a costly folder once for the whole suite, whichever worker asks first."""
    base = tmp_path_factory.getbasetemp()
    base = base if worker_id == "master" else base.parent

    def folder(name, make):
        with FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.made").exists():
                shutil.rmtree(base / name, ignore_errors=True)
                make(base / name)
                (base / f"{name}.made").touch()
        return base / name

    return folder


@pytest.fixture(scope="session")
def venv(once):
    """A new environment with all that the manual's walk-throughs tell their reader to install."""
    return Venv(once("walk-through", install_requirements))


@pytest.fixture(scope="session")
def bundle_of(once, quick_cli_variables):
    """The evidence of a passing `gms-gate ARGS`, to read and not to change."""

    def bundle(name, *arguments):
        def make(folder):
            command = [*GMS_GATE, *arguments, "--evidence", folder]
            env = os.environ | quick_cli_variables
            done = subprocess.run(command, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr

        return once(name, make)

    return bundle


@pytest.fixture(scope="session")
def sample_file(bundle_of):
    """The sample producer's 15 proposals."""
    return bundle_of("generated", "generate") / "artifacts" / f"{VARIANT}.json"


@pytest.fixture(scope="session")
def published_wheel(once):
    def wheel(requirement):
        download = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "--no-deps",
            "--python-version=3.10",
            requirement,
        ]
        return once(requirement, lambda folder: subprocess.run([*download, "--dest", folder], check=True))

    return wheel


@pytest.fixture(scope="session")
def sqlite_output(bundle_of, published_wheel):
    """What DataHub's own SQLAlchemy source makes of a small database."""
    profile = ROOT / "tests/support/producers/acryl-sqlite/profile.toml"
    arguments = ["generate", "--wheel", published_wheel("acryl-datahub==1.7.0"), "--profile", profile]
    return bundle_of("sqlite", *arguments) / "artifacts" / "default.json"


@pytest.fixture
def shared_transit(monkeypatch):
    """Asks the real SDK about each file only once: faults of the server repeat the same file."""
    from gate.run import artifact

    def remembered(sdk, file, **options):
        key = file.read_bytes()
        if key not in _TRANSITS:
            _TRANSITS[key] = real(sdk, file, **options)
        return _TRANSITS[key]

    real = artifact.rebuild_with_sdk
    monkeypatch.setattr(artifact, "rebuild_with_sdk", remembered)


_TRANSITS = {}


@pytest.fixture
def shared_environments(once, monkeypatch):
    """Spares the tests of what a wheel does when it runs the parts of its installation that never differ.

    The wheel is still installed into an environment of its own, but that is a copy of an empty one, and
    `pip check` is asked only once about each set of packages.
    """

    def copy_of_an_empty_one(path, python):
        def make(folder):
            for_producer(folder, python)

        return Venv(shutil.copytree(once(f"empty-{sha256(bytes(python))[:8]}", make), path, symlinks=True))

    def remembered(checker):
        files = sorted(checker.venv.site_packages.glob("*-info/*"))
        key = tuple(file.read_bytes() for file in files if file.name in _READ_BY_PIP_CHECK)
        if key not in _PIP_CHECKS:
            _PIP_CHECKS[key] = list(run_pip_check(checker))
        return _PIP_CHECKS[key]

    for_producer, run_pip_check = Venv.for_producer, ProvenanceChecker._run_pip_check
    monkeypatch.setattr(Venv, "for_producer", copy_of_an_empty_one)
    monkeypatch.setattr(ProvenanceChecker, "_run_pip_check", remembered)


_READ_BY_PIP_CHECK = "METADATA", "PKG-INFO", "WHEEL", "requires.txt"
_PIP_CHECKS = {}


def pytest_configure(config):
    config.pluginmanager.register(Catalogue(CODES))


def pytest_collection_finish():
    """Spares the garbage collector from searching the collected tests again and again."""
    gc.collect()
    gc.freeze()


class Listener:
    """A loopback port that answers nothing, and knows whether anyone has called."""

    def __init__(self, server):
        self._server = server
        self.port = server.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def heard(self):
        return bool(select.select([self._server], [], [], 0)[0])


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield Listener(server)


@pytest.fixture
def checkout(tmp_path, capfd, request, monkeypatch):
    monkeypatch.setattr(http, "BACKOFF_SECONDS", 0)
    with scripted_server() as server:
        yield Checkout(tmp_path, server, capfd, {mark.args[0] for mark in request.node.iter_markers("fault")})


@pytest.fixture(scope="session")
def schema(sdk):
    return load_schema(sdk)


@pytest.fixture(autouse=True)
def _fresh_suggestions(request):
    """A schema suggests names for only so many misspellings, and one fuzzing test would use them all up."""
    if "schema" in request.fixturenames:
        request.getfixturevalue("schema")._suggestions.clear()


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Writes records, bytes or text into a project folder, which is the current one."""
    monkeypatch.chdir(tmp_path)

    def save(content, name="metadata.json"):
        data = content.encode() if isinstance(content, str) else content
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data if isinstance(data, bytes) else file_bytes(data))
        return Path(name)

    return save


@pytest.fixture
def checked(gms_gate):
    """The report of `check --json`."""

    def check(*arguments):
        outcome = gms_gate("check", "--json", *arguments)
        assert outcome.out, outcome.err
        report = json.loads(outcome.out)
        assert report["exit_status"] == outcome.status
        report["names"] = [file["file"] for file in report["files"]]
        report["found"] = [(finding.get("file"), finding["code"]) for finding in report["findings"]]
        return report

    return check


@pytest.fixture
def server(schema):
    """A running, empty stand-in."""
    with StandIn(schema) as server:
        yield server


@pytest.fixture
def gms(server):
    """A bare HTTP client of that stand-in."""
    client = Client(server)
    yield client
    client.connection.close()
