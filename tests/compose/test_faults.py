"""What can go wrong with the stack, on the real engine. test_runs.py holds the passing controls."""

import tempfile
from pathlib import Path

import pytest

from gate.compose import removal, server, upstream
from gate.compose.topology import GMS, KAFKA, MYSQL, OPENSEARCH, SYSTEM_UPDATE
from tests.compose.harness import docker, wait_until
from tests.compose.standin_images import SCRIPTS

pytestmark = pytest.mark.docker
fault = pytest.mark.fault

LAST_WORDS = "echo ERROR the cause; seq 2000"
UNKNOWN_DIGEST = "sha256:" + "0" * 64


def assert_rejected_and_removed(site, outcome, code, step):
    """Assert that a run failed at this step and still removed its stack, and return its findings."""
    findings = outcome.assert_rejected(code, 3, step)
    site.assert_nothing_left()
    return findings


def compose_up_calls(site):
    return [call for call in site.calls if " up " in call]


@fault("upstream-unavailable")
def test_the_upstream_file_cannot_be_downloaded(gms_gate, site, origin, monkeypatch):
    origin.status = 503
    monkeypatch.setattr(upstream, "cache_folder", lambda: site.folder)
    arguments = site.arguments()
    position = arguments.index("--upstream-compose")
    outcome = gms_gate("run", *arguments[:position], *arguments[position + 2 :])
    (finding,) = assert_rejected_and_removed(site, outcome, "upstream-unavailable", "bootstrap")
    assert finding["message"].endswith("HTTP 503 after 4 attempts")


@fault("upstream-checksum")
def test_an_edited_upstream_file(gms_gate, site, engine):
    edited = site.folder / "edited.yml"
    edited.write_bytes(engine.upstream.read_bytes().replace(b"mysql:8.2", b"mysql:8.3"))
    outcome = gms_gate("run", *site.arguments(), "--upstream-compose", edited)
    assert_rejected_and_removed(site, outcome, "upstream-checksum", "bootstrap")
    assert compose_up_calls(site) == []


@fault("image-unavailable")
def test_a_missing_image_and_a_wrong_digest_are_both_named(gms_gate, site, engine):
    sound = engine.images.sound
    missing = sound["kafka"] | {"repository": sound["kafka"]["repository"] + "-missing"}
    wrong = sound["mysql"] | {"digest": UNKNOWN_DIGEST}
    outcome = gms_gate("run", *site.arguments({"kafka": missing, "mysql": wrong}))
    kafka, mysql = assert_rejected_and_removed(site, outcome, "image-unavailable", "bootstrap")
    assert "kafka-missing" in kafka["message"]
    assert UNKNOWN_DIGEST in mysql["message"]
    images = outcome.summary["stack"]["images"]
    assert [role for role in images if "id" in images[role]] == ["gms", "opensearch", "system-update"]
    assert compose_up_calls(site) == []


@fault("image-mismatch")
def test_an_image_of_another_architecture(gms_gate, site):
    outcome = gms_gate("run", *site.arguments(site.image("mysql", SCRIPTS["mysql"], architecture="arm64")))
    (finding,) = assert_rejected_and_removed(site, outcome, "image-mismatch", "bootstrap")
    assert finding["expected"] == "linux/amd64"
    assert finding["observed"] == "linux/arm64"


@fault("topology")
@pytest.mark.parametrize(
    ("edits", "words"),
    [
        (
            {
                "  frontend-quickstart: !reset null": "  frontend-quickstart: { profiles: !reset [] }",
                "ports: !override": "ports:",
                "    ports: !reset []\n": "",
                "    volumes: !reset []\n": "",
                "    name: !reset null\n": "",
                "    internal: true\n": "",
                "    mem_limit: 1536m\n": "",
                "pull_policy: never": "privileged: true",
                "'http://search:9200/_cluster/health?wait_for_status=yellow&timeout=0s'": "http://search?a&b",
                "      MYSQL_ROOT_PASSWORD: ${GATE_DATABASE_PASSWORD:?}\n": "",
            },
            [
                "must not have the service `frontend-quickstart`",
                "ephemeral port of 127.0.0.1",
                "`mysql` must publish no port",
                "unlike /etc/datahub/plugins",
                "not datahub_mysqldata",
                "`default` must be internal",
                "`kafka-broker` must have a `mem_limit`",
                "`pull_policy: never`",
                "must not set `privileged`",
                "`opensearch` must have a health check that can fail",
                "must take MYSQL_ROOT_PASSWORD",
            ],
        ),
        ({"services:": "services: ["}, ["do not merge"]),
    ],
    ids=["breaches", "not YAML"],
)
def test_a_damaged_overlay_is_refused_before_anything_starts(gms_gate, site, edit_overlay, edits, words):
    edit_overlay(edits)
    findings = assert_rejected_and_removed(site, gms_gate("run", *site.arguments()), "topology", "topology")
    messages = "\n".join(finding["message"] for finding in findings)
    assert [phrase for phrase in words if phrase not in messages] == []
    assert compose_up_calls(site) == []


@fault("topology")
def test_a_port_that_the_engine_does_not_publish(gms_gate, site, edit_overlay, monkeypatch):
    """As for a container on internal networks only, for which Docker gives no error."""
    edit_overlay({"  bootstrap:\n": "  bootstrap:\n    internal: true\n"})
    monkeypatch.setattr("gate.compose.policy.find_violations", lambda *_: [])
    monkeypatch.setitem(server.DEADLINES, "gms", 1)
    (finding,) = assert_rejected_and_removed(site, gms_gate("run", *site.arguments()), "topology", "gms")
    assert finding["observed"] == "no port"


@fault("store-unhealthy")
def test_a_store_that_never_turns_healthy(gms_gate, site, monkeypatch):
    """OpenSearch, whose check in the upstream file would have passed."""
    monkeypatch.setitem(server.DEADLINES, "stores", 4)
    outcome = gms_gate("run", *site.arguments(site.image("opensearch", "exec httpd -f -h /www -p 9200")))
    finding = assert_rejected_and_removed(site, outcome, "store-unhealthy", "stores")[-1]
    assert finding["message"] == f"{OPENSEARCH} is starting after 4 s"
    assert "health check: " in finding["output"]
    assert "404" in finding["output"]


@fault("store-unhealthy")
def test_a_store_that_exits_is_not_waited_for(gms_gate, site):
    outcome = gms_gate("run", *site.arguments(site.image("mysql", "echo cannot initialise >&2; exit 7")))
    (finding,) = assert_rejected_and_removed(site, outcome, "store-unhealthy", "stores")
    assert finding["message"] == f"{MYSQL} exited with 7"
    assert "cannot initialise" in finding["output"]
    assert "MYSQL_ROOT_PASSWORD=[redacted]" in finding["output"]


@fault("store-unhealthy")
def test_an_image_that_vanishes_is_not_pulled_again(gms_gate, site):
    replaced = site.image("kafka", "exit 0")
    site.before('*" up "*', "docker image rm {repository}@{digest} >&2".format(**replaced["kafka"]))
    outcome = gms_gate("run", *site.arguments(replaced))
    (finding,) = assert_rejected_and_removed(site, outcome, "store-unhealthy", "stores")
    assert f"cannot start {KAFKA}" in finding["message"]
    assert "no such image" in finding["output"].lower()


@fault("system-update-failed")
@pytest.mark.parametrize(
    ("script", "deadline", "words"),
    [("exit 1", 480, "exited with 1"), ("exec sleep 600", 1, "is running after 1 s")],
    ids=["fails", "hangs"],
)
def test_system_update(gms_gate, site, monkeypatch, script, deadline, words):
    monkeypatch.setitem(server.DEADLINES, "system-update", deadline)
    outcome = gms_gate(
        "run", *site.arguments(site.image("system-update", f"sleep 0.1; {LAST_WORDS}; {script}"))
    )
    (finding,) = assert_rejected_and_removed(site, outcome, "system-update-failed", "system-update")
    assert finding["message"] == f"{SYSTEM_UPDATE} {words}"
    assert finding["output"].startswith("ERROR the cause\n[...]\n")
    assert finding["output"].endswith("\n2000")
    assert (site.evidence / "variants/file/system-update.log").read_text().startswith("ERROR the cause\n")
    assert not any(call.endswith(GMS) for call in compose_up_calls(site))


@fault("server-down")
def test_gms_that_exits_while_it_starts(gms_gate, site):
    outcome = gms_gate("run", *site.arguments(site.image("gms", "exit 9")))
    outcome.assert_rejected("server-down", 3)
    (finding,) = [found for found in outcome.summary["findings"] if found["severity"] == "error"]
    assert finding["step"] in ("gms", "health")  # whichever first sees it gone
    assert f"{GMS} exited with 9" in finding["message"]
    site.assert_nothing_left()


@fault("server-down")
def test_a_store_that_dies_under_gms_is_the_stacks_fault(gms_gate, site, monkeypatch):
    trouble, logs = server.ComposeServer.trouble, []

    def after_a_kill(stack, **options):
        if not logs:
            assert trouble(stack) is None
            logs.append(wait_until(lambda: "waiting" in stack.log() and stack.log(), "the GMS log"))
            docker("kill", site.container(MYSQL))
        return trouble(stack, **options)

    monkeypatch.setattr(server.ComposeServer, "trouble", after_a_kill)
    outcome = gms_gate("run", *site.arguments(site.image("gms", "echo waiting; exec sleep 600")))
    (finding,) = assert_rejected_and_removed(site, outcome, "server-down", "health")
    assert f"{MYSQL} exited with 137" in finding["message"]
    assert "EBEAN_DATASOURCE_PASSWORD=[redacted]" in logs[0]


@fault("diagnostics-incomplete")
def test_a_log_that_cannot_be_read_fails_a_run_that_was_passing(gms_gate, site):
    site.before(f'*" logs "*{MYSQL}', "echo the engine went away >&2; exit 1")
    (finding,) = assert_rejected_and_removed(
        site, gms_gate("run", *site.arguments()), "diagnostics-incomplete", "diagnostics"
    )
    assert finding["output"] == "the engine went away"
    kept = {path.name for path in site.evidence.rglob("*.log")}
    assert {"kafka.log", "opensearch.log", "system-update.log", "gms.log"} <= kept


def test_teardown_does_not_depend_on_compose(gms_gate, site):
    site.before('*" down "*', "exit 0")
    outcome = gms_gate("run", *site.arguments(site.image("mysql", "exit 7")))
    assert outcome.status == 3, outcome.text
    cleanup = outcome.summary["variants"][0]["stack"]["cleanup"]
    assert sum(line.startswith("swept the volume") for line in cleanup) == 4
    site.assert_nothing_left()


@fault("teardown")
@pytest.mark.xdist_group("clean")
def test_an_engine_that_stops_answering_leaves_teardown_unproven(gms_gate, site, engine, monkeypatch):
    monkeypatch.setattr("gate.compose.docker.OUTAGE_SECONDS", 1)
    with tempfile.TemporaryDirectory(dir="/tmp") as short:  # a socket's path has a limit
        link = Path(short, "engine")
        link.symlink_to(engine.endpoint.removeprefix("unix://"))
        monkeypatch.setenv("DOCKER_HOST", f"unix://{link}")
        site.before('*" down "*', f"rm {link}")
        outcome = gms_gate("run", *site.arguments(site.image("mysql", "exit 7")))
    monkeypatch.setenv("DOCKER_HOST", engine.endpoint)
    (finding,) = outcome.assert_rejected("teardown", 4, "teardown")
    assert "cannot prove" in finding["message"]
    assert outcome.summary["variants"][0]["stack"]["residue"] is None
    gms_gate("clean").assert_passed()
    site.assert_nothing_left()


@fault("teardown")
@pytest.mark.xdist_group("clean")
def test_a_network_and_volumes_that_cannot_be_removed(gms_gate, site, bystander, monkeypatch):
    hold = site.hold('*" down "*')
    with (site.folder / "python/sitecustomize.py").open("a") as code:
        code.write("    from gate.compose import removal; removal.SWEEP_SECONDS = 2\n")
    site.start(site.arguments(site.image("mysql", "exit 7")))
    hold.wait()
    holder = bystander("--network", f"{site.project}_default", "--volumes-from", site.container(KAFKA))
    hold.open()
    outcome = site.finish()
    findings = outcome.assert_rejected("teardown", 4, "teardown")
    residue = outcome.summary["variants"][0]["stack"]["residue"]
    named = [(kinds[:-1], name) for kinds, names in residue.items() for name in names]
    assert sorted(named) == sorted(site.objects())
    assert residue["networks"] == [f"{site.project}_default"]
    assert len(residue["volumes"]) == 2
    assert all("in use" in found["output"] or "active endpoints" in found["output"] for found in findings)
    assert docker("inspect", "--format", "{{.State.Status}}", holder) == "running"

    monkeypatch.setattr(removal, "SWEEP_SECONDS", 0)
    gms_gate("clean").assert_rejected("teardown", 4)
    docker("rm", "--force", "--volumes", holder)
    gms_gate("clean").assert_passed()
    site.assert_nothing_left()
