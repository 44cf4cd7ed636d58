"""Preflight, with no engine."""

import json
import shutil
from dataclasses import replace

import pytest

from gate.compose.preflight import GIB, NEEDS, Machine, check_machine, describe_engine_limits, run_preflight
from gate.host.workspace import Workspace
from gate.lockfile import ImageLock
from tests.compose.harness import docker, write_proposal, write_script

DOCKER = shutil.which("docker")
FIT = Machine(
    engine="Docker",
    engine_version="28.0.4",
    api_version="1.48",
    os="linux",
    architecture="x86_64",
    cpus=4,
    limits_memory=True,
    memory_bytes=16 * GIB,
    memory_available_bytes=8 * GIB,
    disk_bytes=72 * GIB,
    disk_free_bytes=13 * GIB,
    images_present_bytes=0,
    images_missing=list(ImageLock.read().images),
    outside_our_container=False,
)
PODMAN = {"engine": "Podman", "engine_version": "5.4.0", "api_version": "1.41", "architecture": "amd64"}


def preflight():
    with Workspace.new() as workspace:
        return run_preflight(ImageLock.read(), workspace)


def compose_saying(folder, version):
    return write_script(folder / "docker-compose", f"#!/bin/sh\necho {version}\n")


@pytest.fixture
def client_only(no_engine):
    if not DOCKER:
        pytest.skip("there is no `docker` client")
    (no_engine / "docker").symlink_to(DOCKER)
    return no_engine


@pytest.mark.fault("preflight")
def test_without_docker_every_need_is_listed_and_rehearse_is_offered(gms_gate, no_engine, tmp_path):
    compose_saying(no_engine, "1.29.2")
    outcome = gms_gate("run", "--file", write_proposal(tmp_path))
    docker, compose = outcome.assert_rejected("preflight", 3, "preflight")
    assert "no `docker` command" in docker["message"]
    assert "2.24.4 or newer" in compose["message"]
    assert "is 1.29.2" in compose["message"]
    assert "`rehearse`" in outcome.text
    assert outcome.summary["stack"]["lock_sha256"] == ImageLock.read().sha256


def test_a_client_without_an_engine_says_where_it_looked(client_only):
    found = preflight()
    assert found.tools is None
    assert found.findings[0].message.startswith("no Docker engine answers at unix:///dev/null: ")


@pytest.mark.parametrize("through", ["DOCKER_HOST", "a context"])
def test_an_engine_on_tcp_is_refused_without_being_contacted(client_only, listener, monkeypatch, through):
    endpoint = f"tcp://{listener.address}"
    if through == "DOCKER_HOST":
        monkeypatch.setenv("DOCKER_HOST", endpoint)
    else:
        monkeypatch.delenv("DOCKER_HOST")
        docker("context", "create", "far", "--docker", f"host={endpoint}")
        monkeypatch.setenv("DOCKER_CONTEXT", "far")
    assert f"{endpoint} is not on a local socket" in preflight().findings[0].message
    assert listener.requests == []


def test_the_plugin_is_preferred_and_found_without_an_engine(client_only, tmp_path):
    compose_saying(client_only, "2.30.0")
    metadata = json.dumps({"SchemaVersion": "0.1.0", "Vendor": "a test", "Version": "v2.40.1"})
    script = f"#!/bin/sh\ncase $1 in version) echo 2.40.1;; *) echo '{metadata}';; esac\n"
    write_script(tmp_path / "docker/cli-plugins/docker-compose", script)
    assert preflight().compose_version == "2.40.1"


@pytest.mark.parametrize(
    ("says", "accepted"),
    [("2.24.3", None), ("v2.24.4", "2.24.4"), ("2.39.2-desktop.1", "2.39.2-desktop.1"), ("dev", "dev")],
)
def test_compose_versions(no_engine, says, accepted):
    compose_saying(no_engine, says)
    assert preflight().compose_version == accepted


def test_v1_earlier_on_the_path_does_not_hide_v2(no_engine, tmp_path, monkeypatch):
    compose_saying(no_engine, "1.29.2")
    monkeypatch.setenv("PATH", f"{no_engine}:{compose_saying(tmp_path / 'later', '2.40.1').parent}")
    assert preflight().compose_version == "2.40.1"


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, None),
        ({"disk_bytes": 1000 * GIB}, None),
        ({"memory_bytes": int(7.65 * GIB), "memory_available_bytes": None}, None),
        ({"disk_free_bytes": 8 * GIB, "images_present_bytes": 5 * GIB}, None),
        ({"architecture": "aarch64"}, None),
        (PODMAN, None),
        (PODMAN | {"api_version": "1.40"}, ("error", "Podman 5.4.0 serves 1.40")),
        (PODMAN | {"limits_memory": False}, ("warning", "cgroup v2")),
        ({"architecture": "s390x"}, ("error", "not linux on s390x")),
        ({"os": "windows"}, ("error", "not windows on x86_64")),
        ({"engine_version": "19.03.15", "api_version": "1.40"}, ("error", "20.10 or newer")),
        ({"memory_bytes": 4 * GIB, "memory_available_bytes": None}, ("error", "the engine has 4 GiB")),
        ({"memory_bytes": 6 * GIB, "memory_available_bytes": None}, ("warning", "the engine has 6 GiB")),
        (
            {"memory_available_bytes": 6 * GIB - 1},
            ("error", "6 GiB of memory is needed; 5.9 GiB is available"),
        ),
        ({"memory_bytes": 7 * GIB, "memory_available_bytes": 6 * GIB}, ("warning", "6 GiB is available")),
        ({"memory_available_bytes": 8 * GIB - 1}, ("warning", "under 8 GiB")),
        (
            {"disk_free_bytes": 13 * GIB - 1},
            ("warning", "under 13 GiB free the disk may fill; the engine has 12.9"),
        ),
        ({"disk_free_bytes": int(3.5 * GIB)}, ("warning", "under 13 GiB")),
        ({"disk_free_bytes": 3 * GIB}, ("error", "3.4 GiB of free disk is needed; the engine has 3 GiB")),
        ({"disk_free_bytes": GIB, "images_missing": []}, ("warning", "may fill")),
        ({"disk_free_bytes": GIB - 1, "images_missing": []}, ("error", "1 GiB of free disk is needed")),
        ({"disk_free_bytes": GIB, "images_missing": ["gms"]}, ("error", "1.4 GiB of free disk is needed")),
        ({"engine_version": "27.5.1"}, None),
        ({"limits_memory": False}, ("warning", "cgroup v2")),
        ({"outside_our_container": True}, ("warning", "beside the engine")),
        ({"disk_bytes": None, "disk_free_bytes": None}, None),
    ],
    ids=str,
)
def test_each_need(changes, expected):
    findings = list(check_machine(replace(FIT, **changes), NEEDS))
    assert len(findings) == (expected is not None)
    for finding in findings:
        assert finding.severity == expected[0]
        assert expected[1] in finding.message


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({}, []),
        ({"engine_version": "27.5.1"}, ["network segment"]),
        (PODMAN, ["untested on Podman"]),
        ({"disk_bytes": None, "disk_free_bytes": None}, ["cannot be measured"]),
    ],
    ids=str,
)
def test_what_holds_for_every_run_on_an_engine_is_a_note(changes, said):
    for note, words in zip(describe_engine_limits(replace(FIT, **changes)), said, strict=True):
        assert words in note


@pytest.mark.parametrize(
    ("architecture", "platform"),
    [("x86_64", "amd64"), ("amd64", "amd64"), ("aarch64", "arm64"), ("arm64", "arm64")],
)
def test_an_engine_runs_the_images_of_its_own_architecture(architecture, platform):
    assert replace(FIT, architecture=architecture).platform == f"linux/{platform}"


@pytest.fixture
def small_podman(no_engine, monkeypatch):
    """A client that answers as Podman's source says that it does, on an Arm machine with 2 GiB of memory."""
    info = {"ServerVersion": "5.4.0", "OSType": "linux", "Architecture": "arm64", "NCPU": 4, "Name": "vm"}
    info |= {"KernelVersion": "6.12", "MemoryLimit": True, "MemTotal": 2 * GIB}
    server = {"ApiVersion": "1.41", "Components": [{"Name": "Podman Engine"}, {"Name": "Conmon"}]}
    script = f"""#!/bin/sh
        case $1 in
            context) echo unix:///dev/null;;
            info) echo '{json.dumps(info)}';;
            version) echo '{json.dumps(server)}';;
            image) echo "failed to find image: No such image" >&2; exit 1;;
        esac"""
    write_script(no_engine / "docker", script)
    compose_saying(no_engine, "2.40.1")
    monkeypatch.setattr("gate.compose.preflight.NEEDS", NEEDS)


@pytest.mark.fault("preflight")
def test_another_lock_is_held_to_the_same_needs_and_the_evidence_names_the_engine(
    gms_gate, small_podman, tmp_path
):
    lock = ImageLock.read().document
    lock["images"]["gms"]["digest"] = f"sha256:{'0' * 64}"
    (tmp_path / "lock.json").write_text(json.dumps(lock))
    outcome = gms_gate("run", "--file", write_proposal(tmp_path), "--lock", tmp_path / "lock.json")
    [finding] = outcome.assert_rejected("preflight", 3, "preflight")
    assert finding["message"] == "6 GiB of memory is needed; the engine has 2 GiB"
    assert "note: The engine is Podman 5.4.0. The gate is untested on Podman." in outcome.out
    assert outcome.summary["stack"]["platform"] == "linux/arm64"
    assert outcome.summary["stack"]["lock"] == lock
