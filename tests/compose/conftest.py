import os
import platform
import shutil
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from gate.compose import preflight, project
from gate.compose.server import ComposeServer
from gate.compose.upstream import load_compose_file
from gate.findings import GateError
from gate.host.workspace import Workspace
from gate.lockfile import Image, ImageLock
from tests.compose.harness import QUICK_SERVER, SMALL_NEEDS, Site, docker
from tests.compose.standin_images import StandInImages
from tests.support.registry import skip_or_fail


@dataclass(frozen=True)
class Engine:
    endpoint: str
    compose: str
    upstream: Path
    images: StandInImages
    warm_cli: Path


@pytest.fixture(scope="session")
def small_needs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(preflight, "NEEDS", preflight.Needs(**SMALL_NEEDS))
        yield


@pytest.fixture(scope="session")
def engine(request, tmp_path_factory, small_needs):
    lock = ImageLock.read()
    with Workspace.new() as workspace:
        found = preflight.run_preflight(lock, workspace)
    needs = [finding.message for finding in found.findings if finding.severity == "error"]
    needs += [
        f"there is no `{name}` on PATH" for name in ("docker-registry", "busybox") if not shutil.which(name)
    ]
    if sys.platform != "linux" or platform.machine() != "x86_64":
        needs.append("the stand-in images are made of an x86-64 Linux host's own programs")
    if needs:
        skip_or_fail("; ".join(needs))
    upstream = tmp_path_factory.mktemp("upstream") / "compose.yml"
    given = os.environ.get("GMS_GATE_UPSTREAM_COMPOSE")
    try:
        data, _ = load_compose_file(lock.upstream, Path(given) if given else None)
    except GateError as error:
        skip_or_fail(f"{error}; set GMS_GATE_UPSTREAM_COMPOSE to a copy of DataHub's Compose file")
    upstream.write_bytes(data)
    schema_file = request.getfixturevalue("sdk").schema_file
    with StandInImages.serving(tmp_path_factory.mktemp("images"), schema_file) as images:
        warm_cli = request.getfixturevalue("warm_cli")
        yield Engine(found.tools.docker.endpoint, found.tools.compose.program, upstream, images, warm_cli)


@pytest.fixture
def new_site(request, engine, tmp_path):
    faults = {mark.args[0] for mark in request.node.iter_markers("fault")}
    sites = []

    def make(name, **options):
        sites.append(Site(tmp_path / name, engine, faults, **options))
        return sites[-1]

    yield make
    for site in sites:
        site.close()


@pytest.fixture
def site(new_site, monkeypatch):
    """The site from which the `gms_gate` fixture runs, too."""
    site = new_site("site")
    for name, value in site.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tempfile, "tempdir", str(site.temporary))
    for name, seconds in QUICK_SERVER.items():
        monkeypatch.setattr(ComposeServer, name, seconds)
    return site


@pytest.fixture
def edit_overlay(tmp_path, monkeypatch):
    def edit(replacements):
        text = project.OVERLAY.read_text()
        for old, new in replacements.items():
            assert old in text
            text = text.replace(old, new)
        monkeypatch.setattr(project, "OVERLAY", tmp_path / "overlay.yml")
        project.OVERLAY.write_text(text)

    return edit


@pytest.fixture
def bystander(engine):
    """Starts containers that are not the gate's, and removes them afterwards."""
    started = []
    image = Image(**engine.images.sound["opensearch"]).reference

    def start(*options):
        started.append(docker("run", "--detach", *options, image))
        return started[-1]

    yield start
    for container in started:
        docker("rm", "--force", container, check=False)


@pytest.fixture
def no_engine(tmp_path, monkeypatch):
    """A machine whose PATH holds only what the test puts into the returned folder, and its own TMPDIR."""
    for name in ("bin", "tmp"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{os.devnull}")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    return tmp_path / "bin"


class Listener(ThreadingHTTPServer):
    """Answers every GET alike, and lists every connection."""

    status, body, headers = 200, b"", None

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Answer)
        self.address, self.requests = f"127.0.0.1:{self.server_port}", []


class _Answer(BaseHTTPRequestHandler):
    def handle(self):
        self.server.requests.append(self)
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self.send_response(self.server.status)
        for header in (self.server.headers or {"Content-Length": len(self.server.body)}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def listener():
    with Listener() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def origin(listener, monkeypatch):
    """Where the upstream file is downloaded from."""
    monkeypatch.setenv("GMS_GATE_GITHUB_RAW", f"http://{listener.address}")
    monkeypatch.setattr("gate.compose.locks.http.BACKOFF_SECONDS", 0)
    return listener
