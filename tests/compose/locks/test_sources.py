"""The upstream commit from real Git, and the CLI's packages from the real resolver."""

import os
import subprocess
import zipfile

import pytest
from packaging.markers import Marker

from gate.compose.locks.resolve import PLATFORMS
from gate.host.installer import run_uv
from gate.lockfile import requirements_text
from gate.text import sha256


@pytest.fixture
def git(tmp_path):
    def run(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        return subprocess.check_output(["git", *identity, *arguments], cwd=tmp_path, env=env)

    run("init", "--quiet")
    run("commit", "--allow-empty", "--message=other")
    for near_miss in ("v1.7.0rc1", "v1x7x0", "old/refs/tags/v1.7.0"):
        run("tag", near_miss)
    run("commit", "--allow-empty", "--message=release")
    return run


def publish(checkout, git):
    commit, upstream = git("rev-parse", "HEAD").decode().strip(), checkout.read(checkout.lock)["upstream"]
    routes, repository = checkout.server.routes, upstream["repository"]
    routes[f"/{repository}.git/info/refs"] = 200, {}, git("upload-pack", "--advertise-refs", ".")
    routes[f"/{repository}/{commit}/{upstream['compose_path']}"] = 200, {}, b"services: {}\n"
    return {**upstream, "commit": commit, "compose_sha256": sha256(b"services: {}\n")}


@pytest.mark.parametrize("kind", [[], ["--annotate", "--message=release"]], ids=["light", "annotated"])
def test_the_tag_gives_the_commit_and_the_commit_the_checksum(checkout, git, kind):
    git("tag", *kind, "v1.7.0")
    expected = publish(checkout, git)
    checkout.refresh("upstream").assert_passed()
    assert "needs a compatibility review" in checkout.run("review", "--accept").out
    assert checkout.read(checkout.lock)["upstream"] == expected


@pytest.mark.fault("registry-failed")
def test_a_deleted_tag_is_named(checkout, git):
    publish(checkout, git)
    refresh = checkout.refresh("upstream")
    refresh.assert_rejected("registry-failed", 3)
    assert "there is no tag v1.7.0" in refresh.err


@pytest.fixture
def release(checkout, monkeypatch, tmp_path):
    """Publishes a wheel on the loopback index, and returns its hash."""
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"{checkout.server.url}/simple")
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))

    def publish(name, version, *requires, tag="py3-none-any"):
        stem = f"{name.replace('-', '_')}-{version}"
        path = tmp_path / f"{stem}-{tag}.whl"
        metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/METADATA", "\nRequires-Dist: ".join([*metadata, *requires]))
            wheel.writestr(f"{stem}.dist-info/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}\n")
        routes, digest = checkout.server.routes, sha256(path.read_bytes())
        routes[f"/{path.name}"] = 200, {}, path.read_bytes()
        page = routes.get(f"/simple/{name}/", (200, {}, b""))[2]
        link = f'<a href="/{path.name}#sha256={digest}">{path.name}</a>'.encode()
        routes[f"/simple/{name}/"] = 200, {"Content-Type": "text/html"}, page + link
        return digest

    return publish


def test_each_platform_gets_wheels_that_it_can_install(checkout, release, tmp_path):
    needs = ["native", "apple; sys_platform == 'darwin'", "backport; python_version < '3.11'"]
    cli = release("acryl-datahub", "1.7.0", *needs, "windows; sys_platform == 'win32'")
    for name in ("apple", "backport", "native"):
        release(name, "1")
    release("native", "2", tag="cp310-cp310-manylinux2014_x86_64")
    checkout.settle("cli")

    lock = checkout.read(checkout.cli_lock)
    assert "127.0.0.1" not in checkout.cli_lock.read_text()
    assert lock["packages"][0] == {"name": "acryl-datahub", "version": "1.7.0", "sha256": [cli]}

    def chosen(system, machine):
        where = {"sys_platform": system, "platform_machine": machine}
        packages = [
            p for p in lock["packages"][1:] if "marker" not in p or Marker(p["marker"]).evaluate(where)
        ]
        return [f"{package['name']} {package['version']}" for package in packages]

    assert chosen("linux", "x86_64") == ["backport 1", "native 2"]
    assert chosen("darwin", "arm64") == ["apple 1", "backport 1", "native 1"]
    (tmp_path / "locked.txt").write_text(requirements_text(lock))
    for platform in PLATFORMS:
        flags = ["--dry-run", "--target=site", "--python-version=3.10", f"--python-platform={platform}"]
        done = run_uv("pip", "install", *flags, "--require-hashes", "-r", "locked.txt", cwd=tmp_path)
        assert done.ok, done.tail


@pytest.mark.fault("lock-drift")
def test_review_tells_a_new_version_from_a_new_file_of_the_same_version(checkout, release):
    release("acryl-datahub", "1.7.0", "left", "right")
    release("left", "1")
    release("right", "1")
    checkout.settle("cli")
    release("left", "2", "added")
    release("added", "1")
    release("right", "1", tag="py310-none-any")
    checkout.refresh("cli").assert_passed()
    review = checkout.run("review")
    review.assert_rejected("lock-drift", 1)
    assert review.out.splitlines()[:4] == [
        "What     Pin      Locked  Candidate",
        "added    version  none    1",
        "left     version  1       2",
        "right 1  files    1       2: 1 new, 0 gone",
    ]
    assert "compatibility" not in review.out


@pytest.mark.fault("registry-failed")
def test_a_platform_without_a_wheel_fails_the_refresh(checkout, release):
    release("acryl-datahub", "1.7.0", tag="py3-none-manylinux2014_x86_64.manylinux2014_aarch64")
    refresh = checkout.refresh("cli")
    refresh.assert_rejected("registry-failed", 3)
    assert "cannot resolve acryl-datahub==1.7.0 for x86_64-apple-darwin" in refresh.err
