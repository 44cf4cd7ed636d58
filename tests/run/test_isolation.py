"""Nothing of the user's reaches the producer, the CLI or the read-back."""

import json
import os
import subprocess

from gate.host import process
from gate.host.files import cache_folder
from gate.host.workspace import Workspace
from gate.run.official_cli import offline_environment
from tests.support.sample import GMS_GATE, VARIANT, evidence_text, streamt_wheel

TOKEN = "inherited-token-value"


def hostile_settings(home, listener):
    (home / ".netrc").write_text(f"machine 127.0.0.1 login someone password {TOKEN}\n")
    (home / ".datahubenv").write_text(f"gms:\n  server: {listener.url}\n  token: {TOKEN}\n")
    (home / ".env").write_text(f"DATAHUB_GMS_URL={listener.url}\n")
    (home / "path").mkdir()
    (home / "path/sitecustomize.py").write_text(
        "import os, socket\n"
        f"if 'GMS_GATE_PEER' in os.environ: socket.create_connection(('127.0.0.1', {listener.port}))\n"
    )
    proxies = [f"{scheme}_proxy" for scheme in ("http", "https", "all")]
    return dict.fromkeys([*proxies, *map(str.upper, proxies), "DATAHUB_GMS_URL"], listener.url) | {
        "HOME": str(home),
        "NETRC": str(home / ".netrc"),
        "NO_PROXY": "",
        "no_proxy": "",
        "DATAHUB_GMS_HOST": "127.0.0.1",
        "DATAHUB_GMS_PORT": str(listener.port),
        "DATAHUB_GMS_TOKEN": TOKEN,
        "DATAHUB_TELEMETRY_ENABLED": "true",
        "DATAHUB_REST_SINK_DEFAULT_MODE": "SYNC",
        "SENTRY_DSN": f"http://key@127.0.0.1:{listener.port}/1",
        "PYTHONPATH": str(home / "path"),
        "PYTHONUSERBASE": str(home),
        "COMPOSE_FILE": str(home / ".env"),
    }


def test_a_listener_that_every_setting_points_at_hears_nothing(sdk, sample_file, listener, tmp_path):
    settings = hostile_settings(tmp_path, listener) | {"GMS_GATE_CACHE": str(cache_folder())}
    settings["PATH"] = f"{sdk.python.resolve().parent}:{os.environ['PATH']}"
    command = [*GMS_GATE, "rehearse", "--file", sample_file, "--evidence", "bundle"]
    done = subprocess.run(command, env=os.environ | settings, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not listener.heard()
    assert TOKEN not in done.stdout + done.stderr + evidence_text(tmp_path / "bundle")


def test_the_producer_inherits_nothing(gms_gate, listener, tmp_path, monkeypatch, shared_transit):
    for name, value in hostile_settings(tmp_path, listener).items():
        if name.startswith(("DATAHUB", "SENTRY", "PYTHON", "COMPOSE")):  # installs may use the rest
            monkeypatch.setenv(name, value)
    monkeypatch.setenv("LD_LIBRARY_PATH", libraries := f"{os.environ.get('LD_LIBRARY_PATH', '')}:{tmp_path}")
    seen = tmp_path / "seen.json"
    body = f"Path({str(seen)!r}).write_text(json.dumps([dict(os.environ), os.listdir(Path.home())]))"
    gms_gate("generate", "--wheel", streamt_wheel(tmp_path, body), "--variant", VARIANT).assert_passed()
    environment, home = json.loads(seen.read_bytes())
    assert environment.pop("LD_LIBRARY_PATH") == libraries  # without it some interpreters cannot start
    assert {name for name in environment if not name.startswith(("GMS_GATE_", "__CF"))} == {
        *("PATH", "LANG", "HOME", "TMPDIR", "PYTHONHASHSEED", "PYTHONNOUSERSITE", "DATAHUB_TELEMETRY_ENABLED")
    }
    assert environment["DATAHUB_TELEMETRY_ENABLED"] == "false"
    assert home == []
    assert not listener.heard()


def test_the_clis_environment_reaches_its_one_peer_and_nothing_else(sdk, listener):
    def connect(host, peer):
        code = f"import socket; socket.create_connection(({host!r}, {listener.port}))"
        with Workspace.new() as workspace:
            return process.run(
                [sdk.python, "-c", code],
                env=offline_environment(workspace) | {"GMS_GATE_PEER": peer},
                seconds=30,
            )

    own = f"127.0.0.1:{listener.port}"
    assert "refused socket.getaddrinfo localhost" in connect("localhost", own).stderr
    assert "refused socket.connect" in connect("127.0.0.1", "127.0.0.1:1").stderr
    assert not listener.heard()
    assert connect("127.0.0.1", own).ok
    assert listener.heard()
