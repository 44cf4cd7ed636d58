"""Signals, a killed run and a full disk, on the real engine."""

import os
import signal

import psutil
import pytest

from gate.compose.removal import ProjectRemoval
from gate.compose.topology import GMS, OPENSEARCH, SYSTEM_UPDATE
from gate.lockfile import Image
from tests.compose.harness import docker
from tests.support.sample import fault

pytestmark = pytest.mark.docker

CALLS = {
    "topology": '*" config "*',
    "stores": f'*" up "*{OPENSEARCH}',
    "system-update": f'*" up "*{SYSTEM_UPDATE}',
    "gms": f'*" up "*{GMS}',
}


def send(site, number):
    """To the whole foreground group, as a terminal does."""
    os.killpg(site.process.pid, number)


def hanging_update(site):
    site.start(site.arguments(site.image("system-update", "exec sleep 600")))
    site.wait_until(lambda: site.is_running(SYSTEM_UPDATE), "SystemUpdate")


def case(stage, name, launcher):
    number, code = (signal.SIGINT, "interrupted") if name == "SIGINT" else (signal.SIGTERM, "terminated")
    return fault(f"{stage}-{name}-{launcher}", code, stage, number, launcher)


# Each stage meets each signal and each launcher, and each signal each launcher.
@pytest.mark.parametrize(
    ("code", "stage", "number", "launcher"),
    [
        *(case(stage, "SIGINT", "gms-gate") for stage in ("topology", "system-update")),
        *(case(stage, "SIGTERM", "nox") for stage in ("topology", "system-update")),
        *(case(stage, "SIGINT", "nox") for stage in ("stores", "gms")),
        *(case(stage, "SIGTERM", "gms-gate") for stage in ("stores", "gms")),
    ],
)
def test_a_signal_at_each_stage(site, stage, number, code, launcher):
    """The worst moment: Compose has been called, and creates the stage's containers after the signal."""
    hold = site.hold(CALLS[stage])
    site.start(site.arguments(), launcher)
    hold.wait()
    send(site, number)
    site.wait_for_output("STOP")
    hold.open()
    outcome = site.finish()
    outcome.assert_rejected(code, 128 + number, stage)
    stack = outcome.summary["variants"][0]["stack"]
    assert len(stack["containers"]) == {"topology": 0, "stores": 3, "system-update": 4, "gms": 5}[stage]
    assert stack["residue"] == {"containers": [], "networks": [], "volumes": []}
    site.assert_nothing_left()


@pytest.mark.fault("interrupted")
def test_a_second_ctrl_c_does_not_stop_teardown(site):
    hold = site.hold('*" down "*')
    hanging_update(site)
    send(site, signal.SIGINT)
    hold.wait()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGINT):
        send(site, number)
    hold.open()
    outcome = site.finish()
    outcome.assert_rejected("interrupted", 130, "system-update")
    assert outcome.summary["variants"][0]["stack"]["cleanup"][-1] == "down exited with 0"
    site.assert_nothing_left()


@pytest.mark.fault("store-unhealthy")
def test_what_the_engine_creates_after_its_client_has_died_is_removed(gms_gate, site, engine, monkeypatch):
    """A container appears just after teardown has found nothing, with volumes that have no label."""
    sweep_once, late = ProjectRemoval._remove_once, []

    def sweep_then_create(removal):
        left = sweep_once(removal)
        if not late:
            name, image = removal.project, Image(**engine.images.sound["kafka"]).reference
            flags = (
                f"--name={name}-late",
                f"--label=com.docker.compose.project={name}",
                f"-v={name}_broker:/data",
            )
            late.append(docker("create", *flags, image, "true"))
        return left

    monkeypatch.setattr(ProjectRemoval, "_remove_once", sweep_then_create)
    site.before('*" up "*', "kill -9 $$")
    outcome = gms_gate("run", *site.arguments())
    outcome.assert_rejected("store-unhealthy", 3, "stores")
    swept = [line for line in outcome.summary["variants"][0]["stack"]["cleanup"] if line.startswith("swept")]
    assert [line.split()[2] for line in swept] == ["container", "volume", "volume"]
    site.assert_nothing_left()


@pytest.mark.fault("evidence-unwritable")
@pytest.mark.parametrize("trouble", ["full disk", "unwritable folder"])
def test_teardown_needs_no_evidence_folder(site, trouble):
    hanging_update(site)
    if trouble == "full disk":  # from now on no file of the gate's can grow, wherever it is
        psutil.Process(site.process.pid).rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))
    else:  # permissions would not stop root
        site.evidence.rename(site.folder / "moved")
        site.evidence.touch()
    docker("kill", site.container(SYSTEM_UPDATE))
    site.finish().assert_rejected("evidence-unwritable", 3)
    site.assert_nothing_left()


@pytest.mark.xdist_group("clean")
def test_clean_removes_a_killed_run_and_spares_a_live_one(gms_gate, site, new_site, bystander):
    """Each has a TMPDIR of its own, and `clean` has a third."""
    live, dead = new_site("live"), new_site("dead")
    holds = [run_site.hold(CALLS["gms"]) for run_site in (live, dead)]
    for run_site in (live, dead):
        run_site.start(run_site.arguments())
    for hold in holds:
        hold.wait()
    stranger = bystander("--label", "com.docker.compose.project=gms-gate-0123456789ab-1")
    dead.process.kill()
    dead.finish()
    assert dead.processes()
    assert dead.secrets()
    before = live.objects()

    outcome = gms_gate("clean")
    outcome.assert_passed()
    assert f"removed from the project {dead.project}: 4 containers, 2 networks, 4 volumes" in outcome.out
    assert f"left the project {live.project} alone" in outcome.out
    dead.assert_nothing_left()
    assert live.objects() == before
    assert docker("inspect", "--format", "{{.State.Status}}", stranger) == "running"
    holds[0].open()
    live.finish().assert_passed("rehearsed")
    live.assert_nothing_left()
