"""The guard under `network = "loopback"`, against listeners that the tests start themselves."""

import os
import select
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from gate.host import network_guard

PRELUDE = """
import network_guard; network_guard.install()
import errno, os, socket, subprocess, sys

def start_elsewhere(**options):
    code = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1]); input()"
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    child = subprocess.Popen([sys.executable, "-Suc", code], **pipes, **options)
    return child, int(child.stdout.readline())
"""


@pytest.fixture
def guarded(tmp_path):
    """Runs code under the guard, in a session of its own, and returns the last line that it wrote."""
    shutil.copy(network_guard.__file__, tmp_path)
    (tmp_path / "run").mkdir()

    def run(code):
        env = os.environ | {"GMS_GATE_PEER": "", "GMS_GATE_NETWORK": "loopback"}
        env["GMS_GATE_WORKSPACE"] = str(tmp_path / "run")
        command = [sys.executable, "-Sc", f"{PRELUDE}\n{code}\nprint('done')"]
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, start_new_session=True
        )
        return (done.stdout + done.stderr).splitlines()[-1]

    return run


OWN_FAKES = {
    "by-name": "s = socket.create_server(('localhost', 0));"
    " socket.create_connection(('localhost', s.getsockname()[1]))",
    "on-every-address": "s = socket.create_server(('', 0)); socket.create_connection(s.getsockname())",
    "in-a-child": "child, port = start_elsewhere(env={}); socket.create_connection(('127.0.0.1', port))",
    "udp": "s = socket.socket(type=socket.SOCK_DGRAM); s.bind(('127.0.0.1', 0));"
    " s.sendto(b'x', s.getsockname())",
    "unix": "s = socket.socket(socket.AF_UNIX); s.bind('own'); s.listen();"
    " socket.socket(socket.AF_UNIX).connect('own')",
    "not-up-yet": "s = socket.socket(); s.bind(('127.0.0.1', 0));"
    " assert socket.socket().connect_ex(s.getsockname()) == errno.ECONNREFUSED",
}


@pytest.mark.parametrize("code", OWN_FAKES.values(), ids=OWN_FAKES)
def test_its_own_fake_can_be_used(guarded, code):
    assert guarded(code) == "done"


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="only Linux shows a daemon's variables")
def test_its_own_daemon_can_be_used(guarded):
    code = (
        "child, port = start_elsewhere(start_new_session=True); socket.socket().connect(('127.0.0.1', port))"
    )
    assert guarded(code) == "done"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "0.0.0.0"])
def test_another_service_on_loopback_is_refused(guarded, listener, host):
    assert "gms-gate refused socket.connect" in guarded(
        f"socket.socket().connect(({host!r}, {listener.port}))"
    )
    assert not listener.heard()


def test_another_services_udp_port_is_refused(guarded):
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", 0))
        said = guarded(f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {other.getsockname()})")
        assert "gms-gate refused socket.sendto" in said
        assert not select.select([other], [], [], 0)[0]


def test_another_services_unix_socket_is_refused(guarded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as other:
        other.bind("other")
        other.listen()
        assert "gms-gate refused socket.connect" in guarded("socket.socket(socket.AF_UNIX).connect('other')")


@pytest.mark.parametrize("host", ["source.invalid", "127.0.0.1.source.invalid", "192.0.2.1"])
def test_no_other_host_is_allowed_even_on_the_port_of_its_own_fake(guarded, host):
    # Only the audit event is raised, so nothing is sent even if the guard fails.
    own = "s = socket.create_server(('127.0.0.1', 0)); port = s.getsockname()[1]"
    assert "gms-gate refused" in guarded(f"{own}; sys.audit('socket.connect', s, ({host!r}, port))")
    assert "gms-gate refused" in guarded(f"sys.audit('socket.getaddrinfo', {host!r}, 80, 0, 0, 0)")


@pytest.mark.skipif(not shutil.which("lsof", path="/usr/sbin:/usr/bin"), reason="needs lsof")
def test_without_proc_lsof_tells_whose_a_port_is(guarded, listener):
    is_own = "network_guard.is_own_port_by_lsof('tcp', {})".format
    code = f"child, port = start_elsewhere(); assert {is_own('port')}; assert not {is_own(listener.port)}"
    assert guarded(code) == "done"
