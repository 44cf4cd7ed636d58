"""The package away from the checkout."""

import subprocess
import sys
import zipfile

import uv

from tests.support.sample import ROOT, VARIANT


def assert_succeeds(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_built_from_the_sdist_holds_the_data_and_rehearses(tmp_path):
    assert_succeeds(
        uv.find_uv_bin(), "build", "--python", sys.executable, "--out-dir", tmp_path, ROOT, cwd=tmp_path
    )
    [wheel] = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[2] for name in names if name.startswith("gate/_data/")} == {
        "compose",
        "fixtures",
        "locks",
        "schemas",
    }
    assert_succeeds(uv.find_uv_bin(), "venv", "--python", sys.executable, "env", cwd=tmp_path)
    assert_succeeds(uv.find_uv_bin(), "pip", "install", "--python", "env", wheel, cwd=tmp_path)
    console = assert_succeeds(tmp_path / "env/bin/gms-gate", "rehearse", "--variant", VARIANT, cwd=tmp_path)
    assert console.splitlines()[-1].startswith("rehearsed")
    assert len(list(tmp_path.glob("gms-gate-evidence/*/summary.json"))) == 1
