"""Faulty producers, as real wheels, under the streamt profile."""

import tempfile

import psutil
import pytest

from gate.run.request import Environments
from tests.support.records import proposal
from tests.support.sample import (
    BOARDINGS,
    FLOW,
    JOB,
    NOTICES,
    ROOT,
    SCANS,
    SINK,
    VARIANT,
    build_wheel,
    evidence_text,
    fault,
    streamt_profile,
    streamt_wheel,
)

pytestmark = pytest.mark.usefixtures("shared_transit")


@pytest.fixture
def generate(gms_gate):
    return lambda wheel, *flags: gms_gate("generate", "--wheel", wheel, "--variant", VARIANT, *flags)


def test_a_wheel_under_streamts_own_names_passes(gms_gate, tmp_path):
    outcome = gms_gate(
        "generate",
        "--wheel",
        streamt_wheel(
            tmp_path, "print('omitted owners', file=sys.stderr)", on_import="import multiprocessing, asyncio"
        ),
    )
    outcome.assert_passed("generated")
    assert outcome.summary["subject"]["distribution"] == "streamt"
    assert [variant["records"] for variant in outcome.summary["variants"]] == [15, 12]


def test_an_unusual_but_sound_wheel_passes_on_an_unusual_python(generate, tmp_path, monkeypatch):
    def new_environment(*arguments, **options):
        venv = honest(*arguments, **options)
        (tmp_path / "etc").mkdir()
        (tmp_path / "etc/customize.py").touch()
        (venv.site_packages / "distribution.pth").write_text(f"{tmp_path / 'etc'}\nimport customize\n")
        return venv

    honest = Environments.for_producer
    monkeypatch.setattr(Environments, "for_producer", new_environment)
    (temporary := tmp_path / "a #é%41[b]?").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    body = "multiprocessing.get_context('spawn').Lock(); "
    body += "Path('kept/cache').mkdir(parents=True); Path('kept').chmod(0o500)"
    wheel = streamt_wheel(
        tmp_path / "dist",
        body,
        on_import="import multiprocessing, pip; assert pip.__version__ == '24.0'",
        metadata="Requires-Dist: pip==24.0",
    )
    generate(wheel).assert_passed("generated")
    assert list(temporary.iterdir()) == []


@pytest.mark.fault("wheel-count")
@pytest.mark.parametrize("count", [0, 2])
def test_there_must_be_exactly_one_wheel(generate, tmp_path, count):
    for number in range(count):
        build_wheel(tmp_path, f"wheel{number}", {})
    outcome = generate(tmp_path)
    outcome.assert_rejected("wheel-count", 2)
    assert f"found {count} wheels" in outcome.text


@pytest.mark.fault("wheel-invalid")
@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-100], lambda data: data.replace(b"argparse", b"argparsE")],
    ids=["cut", "edited"],
)
@pytest.mark.usefixtures("shared_environments")
def test_a_corrupt_wheel(generate, tmp_path, damage):
    wheel = streamt_wheel(tmp_path)
    wheel.write_bytes(damage(wheel.read_bytes()))
    generate(wheel).assert_rejected("wheel-invalid", 1, "install")


VENDORED = {
    "old-1.0.egg-info/PKG-INFO": "Metadata-Version: 2.1\nName: old\nVersion: 1.0\n",
    "old-1.0.egg-info/requires.txt": "gone\n",
}
SOURCE = ROOT / "fixtures/sample-producer/src"


@pytest.mark.parametrize(
    ("code", "options", "said"),
    [
        fault("requires-newer-python", "wheel-invalid", {"metadata": "Requires-Python: >=3.12"}, "3.12"),
        fault("built-for-newer-python", "wheel-invalid", {"tag": "cp312-cp312-any"}, "cp312"),
        fault(
            "impossible-dependency", "dependencies-broken", {"metadata": "Requires-Dist: pyyaml<0"}, "pyyaml"
        ),
        fault(
            "fails-pip-check",
            "dependencies-broken",
            {"files": VENDORED},
            "pip check",
        ),
        fault("editable", "resolves-outside", {"files": {"_editable.pth": f"{SOURCE}\n"}}, str(SOURCE)),
        fault(
            "imports-from-the-checkout",
            "resolves-outside",
            {"on_import": f"sys.path.append({str(SOURCE)!r}); import sample_producer; sys.path.pop()"},
            "sample_producer",
        ),
        fault("no-console-script", "command-missing", {"scripts": {}}, "no console script"),
        fault(
            "cannot-be-imported",
            "producer-failed",
            {"on_import": "import left_out"},
            "No module named 'left_out'",
        ),
    ],
)
def test_installation(generate, tmp_path, code, options, said):
    outcome = generate(streamt_wheel(tmp_path, **options))
    outcome.assert_rejected(code, 1, "install")
    assert said in outcome.text


@pytest.mark.fault("sdk-present")
def test_a_wheel_that_pulls_in_the_sdk(generate, tmp_path):
    wheel = streamt_wheel(tmp_path, metadata="Requires-Dist: acryl-datahub==1.7.0")
    generate(wheel).assert_rejected("sdk-present", 1, "install")


NO_SUCH_COMMAND = (
    "output.unlink(); print(\"Error: No such command 'datahub'.\", file=sys.stderr); sys.exit(2)"
)
SHRUGGED_OFF = "try: socket.create_connection(('127.0.0.1', {port}))\n    except OSError: pass"


@pytest.mark.parametrize(
    ("code", "body", "said"),
    [
        fault("lacks-the-command", "producer-failed", NO_SUCH_COMMAND, "No such command 'datahub'"),
        fault("fails-after-writing", "producer-failed", "sys.exit(7)", "exited with 7"),
        fault("is-killed", "producer-failed", "os.kill(os.getpid(), 9)", "killed by signal 9"),
        fault("floods", "producer-flooded", "while True: print('x' * 9999)", "flooded"),
        fault("writes-nothing", "artifact-missing", "output.unlink()", "wrote no file"),
        fault(
            "links-to-a-file",
            "artifact-missing",
            "output.symlink_to(output.rename('x').resolve())",
            "wrote no file",
        ),
        fault(
            "edits-an-input",
            "input-changed",
            "Path('project/stream_project.yml').write_text('')",
            "edited an input",
        ),
    ],
)
@pytest.mark.usefixtures("shared_environments")
def test_generation(generate, tmp_path, code, body, said):
    outcome = generate(streamt_wheel(tmp_path, body))
    outcome.assert_rejected(code, 1, "generate")
    assert said in outcome.text


@pytest.mark.fault("producer-timeout")
@pytest.mark.usefixtures("shared_environments")
def test_a_producer_that_hangs(generate, tmp_path):
    profile = streamt_profile(tmp_path, "[deadlines]\ngenerate = 0.5")
    generate(streamt_wheel(tmp_path, "time.sleep(600)"), "--profile", profile).assert_rejected(
        "producer-timeout", 1, "generate"
    )


@pytest.mark.fault("producer-network")
@pytest.mark.usefixtures("shared_environments")
def test_a_socket_counts_even_if_its_failure_is_shrugged_off(generate, tmp_path, listener):
    generate(streamt_wheel(tmp_path, SHRUGGED_OFF.format(port=listener.port))).assert_rejected(
        "producer-network", 1, "generate"
    )
    assert not listener.heard()


@pytest.mark.fault("producer-left-child")
@pytest.mark.parametrize("options", ["env={}", "start_new_session=True"], ids=["bare", "daemon"])
@pytest.mark.usefixtures("shared_environments")
def test_a_child_left_running_is_reported_and_stopped(generate, tmp_path, options):
    pid_file = tmp_path / "pid"
    body = f"Path({str(pid_file)!r}).write_text(str(subprocess.Popen(['sleep', '600'], {options}).pid))"
    generate(streamt_wheel(tmp_path, body)).assert_rejected("producer-left-child", 1, "generate")
    pid = int(pid_file.read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def edit(urn, aspect, statement):
    return f"v = value({urn!r}, {aspect!r}); {statement}; save()"


INVENTED_JOB = proposal(
    f"urn:li:dataJob:({FLOW},harbour_notices)",
    "dataJobInputOutput",
    {"inputDatasets": [], "outputDatasets": [], "outputDatasetEdges": [{"destinationUrn": NOTICES}]},
)
TO_NOTICES = [{"destinationUrn": NOTICES}]


def retyped(old, new):
    return f"output.write_text(output.read_text().replace({old!r}, {new!r}))"


@pytest.mark.parametrize(
    ("code", "body", "said"),
    [
        fault(
            "reads-the-clock",
            "not-deterministic",
            edit(FLOW, "dataFlowInfo", "v['description'] = str(time.time())"),
            "$.description",
        ),
        fault(
            "iterates-a-set",
            "not-deterministic",
            edit(FLOW, "dataFlowInfo", "v['description'] = str({*'abcdefgh'})"),
            "$.description",
        ),
        fault("not-indented", "not-canonical", "output.write_text(json.dumps(records))", "not canonical"),
        fault("escapes-non-ascii", "not-canonical", retyped("Æ", "\\u00c6"), "u00c6"),
        fault(
            "duplicate-key", "duplicate-key", retyped('"env": "PROD",', '"env": "DEV", "env": "PROD",'), "env"
        ),
        fault(
            "wrong-urn", "profile-mismatch", retyped("harbour-notices", "harbor-notices"), "harbor-notices"
        ),
        fault("wrong-count", "profile-mismatch", "records.append(records[0]); save()", "count differs"),
        fault(
            "wrong-edge",
            "profile-mismatch",
            edit(JOB, "dataJobInputOutput", f"v['inputDatasetEdges'] = {TO_NOTICES}"),
            "lacks a Consumes edge",
        ),
        fault(
            "edge-stated-twice",
            "profile-mismatch",
            edit(JOB, "dataJobInputOutput", "v['inputDatasetEdges'] *= 2"),
            "each edge once",
        ),
        fault(
            "edge-in-the-deprecated-array",
            "profile-mismatch",
            edit(JOB, "dataJobInputOutput", f"v['inputDatasets'] = [{SCANS!r}]"),
            "$.inputDatasets",
        ),
        fault("wrong-contract-status", "profile-mismatch", retyped('"enforced"', '"declared"'), BOARDINGS),
        fault(
            "invented-job",
            "profile-mismatch",
            f"records.append({INVENTED_JOB}); save()",
            "does not list this entity",
        ),
        fault(
            "sink-with-an-output",
            "profile-mismatch",
            edit(SINK, "dataJobInputOutput", f"v['outputDatasetEdges'] = {TO_NOTICES}"),
            "this Produces edge",
        ),
        fault(
            "not-an-upsert", "profile-mismatch", "records[0]['changeType'] = 'UPDATE'; save()", "UPSERTs only"
        ),
        fault(
            "leaves-a-default-to-the-sdk",
            "sdk-rewrite",
            edit(FLOW, "dataFlowInfo", "v['created'] = None"),
            "created",
        ),
        fault("bare-union", "sdk-rewrite", edit(JOB, "dataJobInfo", "v['type'] = 'flink'"), "$.type"),
    ],
)
@pytest.mark.usefixtures("shared_environments")
def test_the_artifact(generate, tmp_path, code, body, said):
    outcome = generate(streamt_wheel(tmp_path, body))
    outcome.assert_rejected(code, 1, "check")
    assert said in outcome.text
    # Kept to debug with, unless it could not even be searched for escaped sentinels.
    assert (outcome.evidence / f"artifacts/{VARIANT}.json").exists() == (code != "duplicate-key")


@pytest.mark.fault("sentinel-leaked")
@pytest.mark.parametrize("spelling", ["sentinel_owner", "SENTINEL_OWNER", "\\u0073entinel_owner"])
@pytest.mark.usefixtures("shared_environments")
def test_a_leaked_sentinel_is_found_and_not_repeated(generate, tmp_path, spelling):
    outcome = generate(streamt_wheel(tmp_path, retyped("Who boards", spelling)))
    outcome.assert_rejected("sentinel-leaked", 1, "check")
    assert "entinel_owner" not in (outcome.text + evidence_text(outcome.evidence)).lower()


@pytest.mark.fault("profile-mismatch")
@pytest.mark.usefixtures("shared_environments")
def test_every_variant_is_checked_so_that_diff_can_name_what_a_rejected_wheel_adds(
    gms_gate, sample_file, tmp_path
):
    wheel = streamt_wheel(tmp_path, f"records.append({proposal(FLOW, 'status', {'removed': False})}); save()")
    outcome = gms_gate("generate", "--wheel", wheel)
    assert len({found["variant"] for found in outcome.assert_rejected("profile-mismatch", 1, "check")}) == 2
    compared = gms_gate("diff", sample_file.parents[1], outcome.evidence)
    compared.assert_passed()
    assert compared.out.count("1 aspect added") == 2
