"""The workflows' and the action's own commands, run with stand-ins."""

import json
import re
import shlex
import shutil

import pytest

from gate.profile import STREAMT, Profile
from tests.support.lock_servers import index_reply
from tests.support.records import proposal
from tests.support.sample import ROOT, SCANS, streamt_wheel, write_json
from tests.support.workflow_runner import (
    GITHUB,
    JOBS,
    PYTHON,
    VARIANTS,
    Runner,
    assert_ran,
    gate_each_variant,
    load,
    nox_with,
)

ACTION = load("actions/gate/action.yml")


@pytest.fixture
def runner(tmp_path, quick_cli_variables):
    runner = Runner(tmp_path / "runner")
    runner.env |= quick_cli_variables
    return runner


def test_the_jobs_fit_together_on_the_embedded_stand_in(runner):
    runner.program("nox", f'test "$1 $2" = "-s gate" && shift 2 && exec {PYTHON} -m nox -s rehearse "$@"')
    assert gate_each_variant(runner) == {"stand-in"}
    shutil.rmtree(runner.artifacts / f"evidence-{VARIANTS[0]}")
    assert "error[variant-missing]" in runner.job(JOBS["verify"]["steps"]).stdout


def test_each_release_of_the_matrix_is_gated_and_kept_apart(runner):
    releases = JOBS["releases"]["strategy"]["matrix"]["datahub"]
    assert releases == ["1.6.0", "1.7.0", "1.7.0.1"]
    (runner.artifacts / "wheel").mkdir(parents=True)
    runner.program("nox", 'mkdir gms-gate-evidence; echo "$*" > gms-gate-evidence/arguments')
    for release in releases:
        assert_ran(runner.job(JOBS["releases"]["steps"], {"matrix.datahub": release}))

    runner.program("gms-gate", 'test "$*" = "verify --require compatible bundles"')
    steps = JOBS["verify-releases"]["steps"]
    assert_ran(runner.job(steps, {"needs.releases.result": "success"}))
    gated = [path.read_text() for path in sorted(runner.workspace.glob("bundles/*/arguments"))]
    assert [re.findall(r"--datahub (\S+)", arguments) for arguments in gated] == [[name] for name in releases]
    assert runner.job(steps, {"needs.releases.result": "failure"}).returncode == 1
    assert (JOBS["verify-releases"]["needs"], JOBS["verify-releases"]["if"]) == ("releases", "always()")


def test_a_moved_tag_fails_the_drift_job(runner, checkout):
    upstream, commit = checkout.read(checkout.lock)["upstream"], "a" * 40
    routes, repository = checkout.server.routes, upstream["repository"]
    routes[f"/{repository}.git/info/refs"] = 200, {}, f"003e{commit} refs/tags/v1.7.0\n".encode()
    routes[f"/{repository}/{commit}/{upstream['compose_path']}"] = 200, {}, b"services: {}\n"
    checkout.settle("images")
    checkout.settle("upstream")
    runner.program("nox", nox_with(*checkout.flags))
    steps = [step for step in load("workflows/lock-drift.yml")["jobs"]["drift"]["steps"] if "if" not in step]
    assert_ran(runner.job(steps))
    checkout.serve("gms", index_reply("moved"))
    assert runner.job(steps).returncode == 1
    assert "needs a compatibility review" in runner.summary.read_text()


def run_action(runner, earlier_steps=(), **given):
    inputs = {name: given.get(name, spec.get("default", "")) for name, spec in ACTION["inputs"].items()}
    steps = [*earlier_steps, *ACTION["runs"]["steps"]]
    return runner.job(steps, {f"inputs.{name}": value for name, value in inputs.items()})


def test_the_action_gates_a_wheel_and_keeps_its_evidence(runner, tmp_path):
    wheel = streamt_wheel(tmp_path / "dist")
    given = {"wheel": str(wheel.parent), "profile": str(STREAMT), "variant": VARIANTS[1]}
    assert_ran(run_action(runner, command="generate", **given))
    summary = json.loads((runner.artifacts / f"evidence-{VARIANTS[1]}" / "summary.json").read_bytes())
    assert [variant["name"] for variant in summary["variants"]] == [VARIANTS[1]]


def test_the_action_publishes_no_folder_that_the_gate_refused(runner, tmp_path):
    (tmp_path / "ours").mkdir()
    (tmp_path / "ours/.env").touch()
    runner.program("gms-gate", "exit 2")
    assert run_action(runner, wheel="dist", evidence=str(tmp_path / "ours")).returncode == 2
    assert not runner.artifacts.exists()
    run_action(runner, wheel="dist")
    assert (runner.artifacts / "evidence-all").exists()


def test_the_action_names_each_releases_evidence_apart(runner):
    runner.program("gms-gate", 'printf "%s\\n" "$@"')
    assert "--datahub=v1.6.0" in run_action(runner, wheel="dist", datahub="v1.6.0").stdout.splitlines()
    run_action(runner, wheel="dist", datahub="1.7.0.1\nverdict=conformant")
    assert {path.name for path in runner.artifacts.iterdir()} == {
        "evidence-1.6.0-all",
        "evidence-1.7.0.1-all",
    }
    assert "verdict" not in runner.output.read_text()


def test_the_actions_inputs_stay_data(runner):
    runner.program("gms-gate", 'printf "%s\\n" "$@"')
    text = '--a b; $(exit 1) "*" \\n'
    flags = ["wheel", "profile", "variant", "previous", "edits", "lock", "upstream-compose"]
    given = dict.fromkeys(flags, text) | {"strict": "true", "evidence": text}
    assert run_action(runner, **given).stdout.splitlines() == [
        *("run", "--strict"),
        *(f"--{flag}={text}" for flag in [*flags, "evidence"]),
    ]
    given = {"command": "check", "file": f"{text}\nout\n", "baseline": "known.json", "sarif": "out.sarif"}
    assert run_action(runner, **given).stdout.splitlines() == [
        *("check", "--baseline=known.json", "--sarif=out.sarif", "--format=github"),
        *("--", text, "out"),
    ]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, "wheel input is empty"),
        ({"wheel": "\n"}, "is empty"),
        ({"wheel": "", "profile": "names-a-requirement.toml"}, "wheel input is empty"),
        ({"command": "check", "file": " \n"}, "file input is empty"),
        ({"wheel": "d", "profile": ""}, "profile input is empty"),
        ({"wheel": "d", "previous": ""}, "previous input is empty"),
        ({"wheel": "d", "edits": ""}, "edits input is empty"),
        ({"wheel": "d", "datahub": ""}, "datahub input is empty"),
        ({"wheel": "d", "strict": "yes"}, "true or"),
    ],
)
def test_the_action_never_falls_back_to_the_sample_or_to_leniency(runner, given, words):
    runner.program("gms-gate", "exit 0")
    done = run_action(runner, **given)
    assert done.returncode == 2
    assert words in done.stdout


def test_the_action_takes_a_profile_alone_only_if_that_names_a_producer(runner, tmp_path):
    runner.program("gms-gate", "exit 0")
    assert run_action(runner, profile=str(STREAMT)).returncode == 2
    (tmp_path / "profile.toml").write_text(
        'schema_version = 1\nname = "own"\nproducer.command = ["export", "{output}"]'
    )
    assert_ran(run_action(runner, profile=str(tmp_path / "profile.toml")))


@pytest.mark.parametrize(("producer", "status"), [('command = ["export", "{output}"]', 0), ("", 2)])
def test_the_action_finds_the_default_profile(runner, producer, status):
    runner.program("gms-gate", "exit 0")
    profile = f'schema_version = 1\nname = "own"\n[producer]\n{producer}'
    save = {"name": "Save", "run": f"printf %s {shlex.quote(profile)} > gms-gate.toml"}
    assert run_action(runner, [save]).returncode == status


def test_the_action_checks_files_and_annotates_their_findings(runner, tmp_path):
    file = write_json(tmp_path / "out.json", [proposal(SCANS, "status", {"removed": False, "colour": "red"})])
    done = run_action(runner, command="check", file=str(file), sarif="found.sarif")
    assert done.returncode == 1
    assert not runner.artifacts.exists()
    assert re.search(r"^::error .*unknown-field", done.stdout, re.MULTILINE)
    assert json.loads((runner.workspace / "found.sarif").read_bytes())["runs"][0]["results"]


def test_the_workflow_cannot_skip_the_docker_tests():
    tests = JOBS["test"]["steps"][-1]
    assert "tests" in tests["run"].split()
    assert tests["env"]["GMS_GATE_REQUIRE_DOCKER"] == "1"


def test_the_action_installs_this_project():
    (relative,) = re.findall(r'pip install .*"\$GITHUB_ACTION_PATH/(.*)"', ACTION["runs"]["steps"][1]["run"])
    assert (GITHUB / "actions/gate" / relative).resolve() == ROOT.resolve()


def test_the_matrix_names_every_variant_of_the_profile():
    assert sorted(VARIANTS) == sorted(Profile.read(STREAMT).variants)


def test_the_gate_job_keeps_to_the_specification():
    keep = JOBS["gate"]["steps"][-1]
    assert JOBS["gate"]["timeout-minutes"] == 45
    assert keep["if"] == "always()"
    assert keep["with"]["retention-days"] == 14
    assert JOBS["verify"]["needs"] == "gate"
    assert JOBS["verify"]["if"] == "always()"


@pytest.mark.parametrize("path", sorted(GITHUB.rglob("*.yml")), ids=lambda path: path.name)
def test_actions_are_pinned_by_commit_and_get_no_secret_or_right_to_write(path):
    text = path.read_text()
    used = re.findall("uses: (.*)", text)
    assert used
    assert all(re.fullmatch(r"actions/[\w-]+@[0-9a-f]{40} # v[\d.]+", action) for action in used)
    assert not re.search(r"secrets\.|github\.token|: write", text)
    assert path.name == "action.yml" or load(path)["permissions"] == {"contents": "read"}
