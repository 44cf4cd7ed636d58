"""Whole runs and their isolation, on the real engine with the real upstream file and overlay."""

import json
import re
import stat

import pytest

from gate.compose.topology import GMS, MYSQL, ROLES, STORES, SYSTEM_UPDATE
from gate.lockfile import Image
from tests.compose.harness import docker
from tests.support.sample import ROOT
from tests.support.workflow_runner import Runner, gate_each_variant, nox_with

pytestmark = pytest.mark.docker

NOTHING = {"containers": [], "networks": [], "volumes": []}


def inspect(name):
    return json.loads(docker("inspect", name))[0]


def held_while_running(site, **options):
    """Starts a run, and holds it once it has passed and is about to collect its logs."""
    hold = site.hold('*" logs "*')
    site.start(site.arguments(), **options)
    return hold


def test_nox_gates_both_variants_and_leaves_nothing(new_site, engine):
    site = new_site("unhurried", quick=False)
    site.start(site.arguments(subject=False), "nox")
    outcome = site.finish()
    outcome.assert_passed("rehearsed")
    summary = outcome.summary
    assert summary["server"] == "other-images"
    assert summary["claims"] == []
    counts = [
        (variant["name"], variant["written"], variant["relationships"]) for variant in summary["variants"]
    ]
    assert counts == [("with-kafka-instance", [15, 15], 5), ("without-kafka-instance", [12, 12], 5)]
    assert {variant["stack"]["project"] for variant in summary["variants"]} == site.projects
    assert len(site.projects) == 2
    for variant in summary["variants"]:
        stack = variant["stack"]
        assert stack["residue"] == NOTHING
        assert f"http://{stack['loopback']['address']}" == variant["server"]["address"]
        states = {row["Service"]: (row["State"], row["Health"]) for row in stack["containers"]}
        assert states == dict.fromkeys(ROLES, ("running", "healthy")) | {SYSTEM_UPDATE: ("exited", "")}
    for role, locked in engine.images.sound.items():
        assert summary["stack"]["images"][role]["id"] == inspect(Image(**locked).reference)["Id"]
    assert len(set((site.folder / "mounted").read_text().split())) == 8
    site.assert_nothing_left()


@pytest.mark.fault("edit-erased")
def test_an_upgrade_names_all_five_kinds_of_damage_and_is_read_back(gms_gate, site):
    cases = ROOT / "tests/checks/upgrade/cases"
    files = [f"--file={cases}/next.json", f"--previous={cases}/previous.json", f"--edits={cases}/edits.json"]
    run = "run", *site.arguments(subject=False), *files
    kinds = {"edit-erased", "entity-renamed", "entity-left-behind", "aspect-left-behind", "column-stranded"}

    strict = gms_gate(*run, "--strict")
    strict.assert_rejected("edit-erased", 1)
    assert {
        finding["code"] for finding in strict.summary["findings"] if finding["severity"] == "error"
    } >= kinds

    site.evidence.rename(site.folder / "strict")
    lenient = gms_gate(*run, "--allow", "edit-erased")
    lenient.assert_passed("rehearsed")
    assert {finding["code"] for finding in lenient.summary["findings"]} >= kinds
    assert {step["name"] for step in lenient.summary["steps"]} >= {"gms", "previous", "edits", "untouched"}
    site.assert_nothing_left()


def test_the_workflows_jobs_fit_together(engine, new_site, tmp_path):
    site, runner = new_site("site"), Runner(tmp_path / "runner")
    lock = engine.images.write_lock(site.folder / "lock.json")
    runner.env |= site.env
    runner.program("nox", nox_with("--lock", lock, "--upstream-compose", engine.upstream))
    assert gate_each_variant(runner) == {"other-images"}


def test_calibrate_replays_on_the_stack(gms_gate, site):
    *stack, _, _ = site.arguments(subject=False)
    output = site.folder / "calibration.json"
    only = "--only=sibling.by-patch", "--only=governance.product-of-tag", "--only=timeseries.collide"
    gms_gate("calibrate", *stack, *only, "--output", output).assert_passed()
    report = json.loads(output.read_bytes())
    assert report["server"] == "other-images"
    assert report["recordings"] == 3
    assert report["differing"] == []
    assert set(report["stack"]["images"]) == set(ROLES.values())
    site.assert_nothing_left()


def test_two_runs_at_once_have_nothing_in_common(new_site):
    first, second = sites = new_site("first"), new_site("second")
    holds = [held_while_running(site) for site in sites]
    for hold in holds:
        hold.wait()
    assert not set(first.secrets()) & set(second.secrets())
    before = second.objects()
    holds[0].open()
    one = first.finish()
    first.assert_nothing_left()
    assert second.objects() == before
    assert second.is_running(GMS)
    holds[1].open()
    other = second.finish()
    second.assert_nothing_left()
    for outcome in (one, other):
        outcome.assert_passed("rehearsed")
    ours, theirs = (outcome.summary["variants"][0] for outcome in (one, other))
    assert ours["snapshot_sha256"] == theirs["snapshot_sha256"]
    assert ours["stack"]["loopback"] != theirs["stack"]["loopback"]


def test_the_stores_are_on_the_internal_network_only(site, bystander):
    site.start(site.arguments(site.image("gms", "exec sleep 600")))
    site.wait_for_output("file: gms")
    internal, bridge = (inspect(f"{site.project}_{name}") for name in ("default", "bootstrap"))
    assert internal["Internal"] is True
    assert bridge["Internal"] is False
    subnets = [network["IPAM"]["Config"][0]["Subnet"] for network in (internal, bridge)]
    neighbour = bystander("--network", bridge["Name"])
    address = inspect(neighbour)["NetworkSettings"]["Networks"][bridge["Name"]]["IPAddress"]

    def seen_from(service):
        def inside(*command):
            return docker("exec", site.container(service), *command, check=False)

        interfaces = re.findall(r"^\d+: (eth\d+)", inside("ip", "-o", "link"), re.MULTILINE)
        routes = re.findall(r"^([\d.]+/\d+) ", inside("ip", "route"), re.MULTILINE)
        answer = inside("timeout", "2", "wget", "-q", "-O", "-", f"http://{address}:9200/up")
        return len(interfaces), set(routes), answer

    site.wait_until(lambda: seen_from(GMS) == (2, set(subnets), "up"), "GMS to reach the listener")
    for store in STORES:
        assert seen_from(store) == (1, {subnets[0]}, None)
    for service in ROLES:
        container = inspect(site.container(service))
        assert {mount["Type"] for mount in container["Mounts"]} <= {"volume"}
        assert container["HostConfig"]["Memory"] in (2**30, 3 * 2**29, 2**31)
        assert bool(container["HostConfig"]["PortBindings"]) == (service == GMS)
    assert re.fullmatch(r"8080/tcp -> 127\.0\.0\.1:\d+", docker("port", site.container(GMS)))
    docker("rm", "--force", neighbour)
    site.process.terminate()
    assert site.finish().status == 143
    site.assert_nothing_left()


def test_the_users_settings_stay_out_and_the_secrets_stay_in(site, listener):
    proxy = f"http://{listener.address}"
    hostile = {
        "COMPOSE_FILE": str(site.temporary / "compose.yaml"),
        "COMPOSE_PROJECT_NAME": "hijacked",
        "COMPOSE_PROFILES": "*",
        "COMPOSE_ENV_FILES": str(site.folder / ".env"),
        "COMPOSE_COMPATIBILITY": "true",
        "COMPOSE_STATUS_STDOUT": "true",
        "DOCKER_DEFAULT_PLATFORM": "linux/arm64",
        "DOCKER_API_VERSION": "1.0",
        "DATAHUB_MAPPED_GMS_PORT": "8080",
        "DATAHUB_TOKEN_SERVICE_SALT": "inherited",
        "GATE_DATABASE_PASSWORD": "inherited",
        "KAFKA_ZOOKEEPER_CONNECT": "inherited",
        "OTEL_EXPORTER_OTLP_ENDPOINT": proxy,
        **dict.fromkeys(("HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY"), proxy),
    }
    # Compose looks for these two in every folder above the one in which it runs.
    (site.temporary / "compose.yaml").write_text("not: [a Compose file")
    for folder in (site.folder, site.temporary):
        (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in hostile.items()))
    config = {"proxies": {"default": {"httpProxy": proxy, "httpsProxy": proxy}}, "psFormat": "{{.Command}}"}
    (site.folder / "docker/config.json").write_text(json.dumps(config))

    hold = held_while_running(site, env=hostile)
    hold.wait()
    environments = {name: "\n".join(inspect(site.container(name))["Config"]["Env"]) for name in ROLES}
    (secrets_file,) = site.temporary.glob("*/stack/*.env")
    assert stat.S_IMODE(secrets_file.stat().st_mode) == 0o600
    secrets = site.secrets()
    printed = docker("logs", site.container(GMS)) + docker("logs", site.container(MYSQL))
    hold.open()
    outcome = site.finish()

    outcome.assert_passed("rehearsed")
    assert outcome.summary["variants"][0]["stack"]["cleanup"][-1] == "down exited with 0"
    assert not re.search(r"(?i)inherited|_proxy", "\n".join(environments.values()))
    assert listener.requests == []
    assert sorted(map(len, set(secrets))) == [48, 64, 64]
    assert all(secret in printed for secret in secrets)
    kept = "".join(path.read_text() for path in site.evidence.rglob("*") if path.is_file())
    assert "DATAHUB_TOKEN_SERVICE_SALT=[redacted]" in kept
    assert "to-stderr" in kept
    for forbidden in (*secrets, "\x1b"):
        assert forbidden not in kept + outcome.text + "".join(site.calls)
    site.assert_nothing_left()


@pytest.fixture
def quickstart(engine):
    """A stopped quickstart's volumes and network. A developer's real ones are only looked at."""
    wanted = [("volume", f"datahub_{name}") for name in ("broker", "mysqldata", "osdata")]
    wanted.append(("network", "datahub_network"))
    made = [(kind, name) for kind, name in wanted if docker(kind, "inspect", name, check=False) is None]
    for kind, name in made:
        docker(kind, "create", "--label", "com.docker.compose.project=datahub", name)
    yield lambda: [docker(kind, "inspect", name) for kind, name in wanted]
    for kind, name in made:
        docker(kind, "rm", name)


@pytest.mark.xdist_group("clean")
def test_a_developers_quickstart_survives_a_run_a_bad_overlay_and_clean(
    gms_gate, site, quickstart, edit_overlay
):
    before = quickstart()
    assert "exited with 7" in gms_gate("run", *site.arguments(site.image("mysql", "exit 7"))).text
    edit_overlay({"    name: !reset null\n": ""})
    assert (
        "not datahub_mysqldata"
        in gms_gate("run", *site.arguments(), "--evidence", site.folder / "again").text
    )
    gms_gate("clean").assert_passed()
    assert quickstart() == before
