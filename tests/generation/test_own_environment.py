"""Producers that bring their own fakes, their own locked environment, or a recipe that wants a token."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import uv

from gate.generation.own_environment import ProjectLock
from gate.host.venv import Venv
from gate.profile import Profile
from gate.server import DUMMY_TOKEN
from gate.text import sha256
from tests.support.records import proposal
from tests.support.sample import SCANS, build_wheel, evidence_text

RECORDS = json.dumps([proposal(SCANS, "datasetProperties", {"name": "NAME"})])
WRITE = f"def write(name): open(sys.argv[1], 'w').write({RECORDS!r}.replace('NAME', name))"

WITH_A_FAKE = f"""
import http.server, sys, threading, urllib.request
{WRITE}
class Fake(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(b"from the fake")
server = http.server.HTTPServer(("127.0.0.1", 0), Fake)
threading.Thread(target=server.serve_forever, daemon=True).start()
write(urllib.request.urlopen(f"http://127.0.0.1:{{server.server_port}}/").read().decode())
"""
EXPORT = ["--input", "export.py", "--", sys.executable, "export.py", "{output}"]


def emitted_name(outcome):
    [record] = json.loads((outcome.evidence / "artifacts/default.json").read_bytes())
    return record["aspect"]["json"]["name"]


def test_init_suggests_loopback_and_the_fake_then_works(gms_gate, saved):
    saved(WITH_A_FAKE, "export.py")
    refused = gms_gate("init", *EXPORT)
    assert refused.status == 1
    assert "`init --network loopback`" in refused.out + refused.err

    gms_gate("init", "--network", "loopback", *EXPORT).assert_passed()
    outcome = gms_gate("generate")
    outcome.assert_passed("generated")
    assert emitted_name(outcome) == "from the fake"
    assert outcome.summary["policy"]["network"] == "loopback"
    assert "only the sockets of its Python code" in str(outcome.summary["not_claimed"])


@pytest.mark.parametrize(("on_error", "is_blamed"), [("raise", True), ("sys.exit('bad recipe')", False)])
def test_a_refused_host_is_blamed_only_if_the_producer_tells_of_it(gms_gate, saved, on_error, is_blamed):
    lookup = "sys.audit('socket.getaddrinfo', 'updates.invalid', 443, 0, 0, 0)"
    saved(f"import sys\ntry: {lookup}\nexcept OSError: {on_error}", "export.py")
    outcome = gms_gate("init", *EXPORT)
    assert "error[producer-failed]" in outcome.text
    assert ('network = "allowed"' in outcome.text) is is_blamed


@pytest.mark.parametrize(
    ("script", "is_blamed"),
    [
        ("import tides.tables", True),
        ("""raise SystemExit("The source cannot be loaded: No module named 'tides.tables'")""", True),
        ("""raise SystemExit("No module named 'tides'\\nbad recipe")""", False),
    ],
)
def test_a_module_is_blamed_only_if_its_import_ended_the_producer(gms_gate, saved, script, is_blamed):
    saved(script, "export.py")
    outcome = gms_gate("init", *EXPORT)
    assert "error[producer-failed]" in outcome.text
    assert ("If `tides` is the producer's own code, add it to `inputs`" in outcome.text) is is_blamed


@pytest.mark.usefixtures("shared_environments")
def test_a_module_that_a_wheel_lacks_is_blamed_on_its_packaging(gms_gate, tmp_path):
    wheel = build_wheel(tmp_path, "hollow", {"hollow.py": "import tides"}, scripts={"go": "hollow:main"})
    outcome = gms_gate("init", "--wheel", wheel, "--profile", tmp_path / "gms-gate.toml", "--", "{output}")
    assert "If `tides` is the producer's own code, its wheel lacks it" in outcome.text


def test_the_producer_gets_a_dummy_token_whatever_is_given(gms_gate, saved, monkeypatch):
    saved(f"import os, sys\n{WRITE}\nwrite(os.environ['DATAHUB_GMS_TOKEN'])", "export.py")
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", "real-inherited")
    drafted = gms_gate("init", "--set", "DATAHUB_GMS_TOKEN=real-given", *EXPORT)
    drafted.assert_passed()
    assert "a dummy DATAHUB_GMS_TOKEN" in drafted.out
    text = Path("gms-gate.toml").read_text()
    assert "real-" not in text

    Path("gms-gate.toml").write_text(text.replace(DUMMY_TOKEN, "real-written"))
    outcome = gms_gate("generate")
    assert emitted_name(outcome) == DUMMY_TOKEN
    assert "the gate's dummy as DATAHUB_GMS_TOKEN" in outcome.out
    assert "real-" not in evidence_text(outcome.evidence)


@pytest.mark.parametrize(("exact", "expected"), [(False, {"DATAHUB_GMS_TOKEN": DUMMY_TOKEN}), (True, {})])
def test_only_an_exact_profile_gets_no_token(tmp_path, exact, expected):
    profile = Profile.from_document({"schema_version": 1, "name": "a", "exact": exact}, tmp_path / "a.toml")
    assert profile.environment(profile.variants["default"]) == expected


# iniconfig is tiny, and has later releases than the one that is locked here.
SAYS_ITS_VERSION = f"""
import sys
from importlib.metadata import version
{WRITE}
def main(): write(version("iniconfig"))
if __name__ == "__main__": main()
"""
PYPROJECT = """
[project]
name = "tides"
version = "1.0"
requires-python = ">=3.10"
dependencies = ["iniconfig==2.0.0"]
"""
WRONG_HASH = f"sha256:{'0' * 64}"


def write_profile(saved, keys):
    saved(f'schema_version = 1\nname = "tides"\n[producer]\n{keys}', "gms-gate.toml")


def read_tree(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and not path.is_symlink()}


def tides_wheel(folder):
    files = {"tides.py": SAYS_ITS_VERSION}
    needs = "Requires-Dist: iniconfig\nRequires-Dist: mdurl"
    return build_wheel(folder, "tides", files, scripts={"tides": "tides:main"}, metadata=needs)


@pytest.mark.usefixtures("shared_environments")
def test_a_wheel_gets_the_versions_of_a_uv_lock(gms_gate, saved, tmp_path):
    saved(PYPROJECT, "pyproject.toml")
    subprocess.run([uv.find_uv_bin(), "lock", "--quiet", "--python", sys.executable], check=True)
    write_profile(saved, 'arguments = ["{output}"]\nlockfile = "uv.lock"')
    wheel = tides_wheel(tmp_path / "dist")
    before = read_tree(tmp_path)

    outcome = gms_gate("generate", "--wheel", wheel)
    outcome.assert_passed("generated")
    assert emitted_name(outcome) == "2.0.0"
    environment = outcome.summary["subject"]["environment"]
    assert environment["sha256"] == sha256(Path("uv.lock").read_bytes())
    assert "iniconfig==2.0.0" in environment["packages"]
    assert environment["unpinned"] == ["mdurl"]
    assert "uv.lock pins no version of mdurl" in outcome.out
    assert read_tree(tmp_path) == before
    gms_gate("verify", outcome.evidence).assert_passed()


@pytest.mark.usefixtures("shared_environments")
def test_a_plain_command_gets_all_of_a_requirements_file(gms_gate, saved):
    saved(SAYS_ITS_VERSION, "export.py")
    saved("-e .\n-r base.txt\n", "locks/all.txt")
    saved("iniconfig==2.0.0\n", "locks/base.txt")
    arguments = [
        "--lockfile",
        "locks/all.txt",
        "--input",
        "export.py",
        "--",
        "python",
        "export.py",
        "{output}",
    ]
    gms_gate("init", *arguments).assert_passed()
    assert emitted_name(gms_gate("generate")) == "2.0.0"


@pytest.mark.usefixtures("shared_environments")
@pytest.mark.fault("dependencies-broken")
def test_a_locks_hashes_are_checked(gms_gate, saved, tmp_path):
    saved(f"iniconfig==2.0.0 \\\n  --hash={WRONG_HASH}\n", "constraints.txt")
    write_profile(saved, 'arguments = ["{output}"]\nlockfile = "constraints.txt"')
    outcome = gms_gate("generate", "--wheel", tides_wheel(tmp_path / "dist"))
    [finding] = outcome.assert_rejected("dependencies-broken", 1, "install")
    assert "Hash mismatch" in finding["output"]


POETRY_LOCK = f"""
[[package]]
name = "tomli"
version = "2.0.1"
groups = ["main", "dev"]
markers = {{main = 'python_version < "3.11"', dev = 'extra == "toml"'}}
files = [{{file = "tomli-2.0.1.tar.gz", hash = "{WRONG_HASH}"}}]
[[package]]
name = "mdurl"
version = "0.1.2"
groups = ["main", "dev"]
markers = {{dev = 'os_name == "nt"'}}
[[package]]
name = "forked"
version = "1"
source = {{type = "git", url = "https://git.invalid/forked", reference = "main", resolved_reference = "abc"}}
[[package]]
name = "sibling"
version = "1"
source = {{type = "directory", url = "../sibling"}}
"""


def test_a_poetry_lock_keeps_its_markers_hashes_and_commits(saved, tmp_path):
    lock = ProjectLock.convert(saved(POETRY_LOCK, "poetry.lock"), [], tmp_path)
    assert lock.requirements.read_text().splitlines() == [
        f'tomli==2.0.1 ; (python_version < "3.11") or (python_version >= "3") --hash={WRONG_HASH}',
        "mdurl==0.1.2",
        "forked @ git+https://git.invalid/forked@abc",
    ]


def test_an_existing_venv_is_guarded_listed_and_left_as_it_was(gms_gate, saved, tmp_path, listener):
    subprocess.run([uv.find_uv_bin(), "venv", "--quiet", "--python", sys.executable, ".venv"], check=True)
    venv = Venv(tmp_path / ".venv")
    venv.install("iniconfig==2.0.0")
    (venv.site_packages / "editable.pth").write_text(str(tmp_path / "src"))
    probe = (
        f"import socket\ntry: socket.create_connection(('127.0.0.1', {listener.port}))\nexcept OSError: pass"
    )
    saved(probe + SAYS_ITS_VERSION, "src/tides.py")
    write_profile(saved, 'command = ["python", "-m", "tides", "{output}"]\nvenv = ".venv"')
    before = read_tree(tmp_path)

    outcome = gms_gate("generate")
    outcome.assert_passed("generated")
    assert emitted_name(outcome) == "2.0.0"
    assert outcome.summary["subject"]["environment"]["packages"] == ["iniconfig==2.0.0"]
    assert not listener.heard()
    assert read_tree(tmp_path) == before


def test_an_existing_venv_cannot_stand_for_another_release(gms_gate, saved, tmp_path):
    write_profile(saved, f'command = ["python", "{{output}}"]\nvenv = "{sys.prefix}"')
    assert "cannot run another commit" in gms_gate("rehearse", "--previous", "git:HEAD").text
    assert "installs no wheel" in gms_gate("rehearse", "--previous", tides_wheel(tmp_path / "dist")).text
