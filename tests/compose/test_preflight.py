"""Preflight, with no engine."""

import json
import shutil
from dataclasses import replace

import pytest

from gate.compose.preflight import GIB, Machine, check_machine, run_preflight
from gate.host.workspace import Workspace
from gate.lockfile import ImageLock
from tests.compose.harness import docker, write_proposal, write_script

DOCKER = shutil.which("docker")
FIT = Machine(
    engine_version="28.0.4",
    os="linux",
    architecture="x86_64",
    cpus=4,
    limits_memory=True,
    memory_bytes=16 * GIB,
    memory_available_bytes=8 * GIB,
    disk_bytes=72 * GIB,
    disk_free_bytes=13 * GIB,
    images_present_bytes=0,
    outside_our_container=False,
)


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
        ({"architecture": "aarch64"}, ("error", "not linux on aarch64")),
        ({"os": "windows"}, ("error", "not windows on x86_64")),
        ({"engine_version": "19.03.15"}, ("error", "20.10 or newer")),
        ({"memory_bytes": 4 * GIB, "memory_available_bytes": None}, ("error", "the engine has 4 GiB")),
        ({"memory_bytes": 6 * GIB, "memory_available_bytes": None}, ("warning", "the engine has 6 GiB")),
        (
            {"memory_available_bytes": 6 * GIB - 1},
            ("error", "6 GiB of memory is needed; 5.9 GiB is available"),
        ),
        ({"memory_bytes": 7 * GIB, "memory_available_bytes": 6 * GIB}, ("warning", "6 GiB is available")),
        ({"memory_available_bytes": 8 * GIB - 1}, ("warning", "under 8 GiB")),
        ({"disk_free_bytes": 13 * GIB - 1}, ("error", "13 GiB of free disk is needed; the engine has 12.9")),
        ({"engine_version": "27.5.1"}, ("warning", "network segment")),
        ({"limits_memory": False}, ("warning", "cgroup v2")),
        ({"outside_our_container": True}, ("warning", "beside the engine")),
        ({"disk_bytes": None, "disk_free_bytes": None}, ("warning", "cannot be measured")),
    ],
    ids=str,
)
def test_each_need(changes, expected):
    findings = list(check_machine(replace(FIT, **changes), official=True))
    assert len(findings) == (expected is not None)
    for finding in findings:
        assert finding.severity == expected[0]
        assert expected[1] in finding.message


def test_only_the_official_images_need_so_much_room():
    small = replace(FIT, memory_available_bytes=2 * GIB, disk_free_bytes=GIB, architecture="aarch64")
    assert len(list(check_machine(small, official=True))) == 3
    assert len(list(check_machine(small, official=False))) == 1
