"""No input that holds no metadata passes any command, in any role."""

import contextlib
import gzip
import io
import json
import re
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import gate
from gate.compose.backend import ComposeBackend
from tests.support.records import proposal
from tests.support.sample import SCANS, build_wheel

pytestmark = pytest.mark.usefixtures("shared_transit")

GOOD = proposal(SCANS, "status", {"removed": False})
OF_THE_INPUT = {
    "usage",
    "no-records",
    "file-unreadable",
    "file-skipped",
    "record-invalid",
    "contract-invalid",
}
OF_THE_INPUT |= {
    "missing-field",
    "unknown-field",
    "wrong-type",
    "unknown-aspect",
    "urn-invalid",
    "value-lost",
}
OF_THE_INPUT |= {"write-refused", "unverifiable", "nothing-verified", "bundle-damaged"}

_WORDS = st.sampled_from(["name", "records", "aspect", "aspectName", "entityType", "urn", "bucket", ""])
_OTHER_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(0, 9) | _WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_WORDS, inner, max_size=2),
    max_leaves=4,
)
_MISSHAPEN = st.sampled_from(
    [
        {"records": [GOOD]},
        [{"proposal": GOOD}],
        [[GOOD]],
        [json.dumps(GOOD)],
        [{re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in GOOD.items()}],
    ]
)
_NEVER_STORED = st.lists(
    st.sampled_from(
        [
            proposal(SCANS, "status", {"removed": "no"}),
            proposal(SCANS, "mood", {"removed": False}),
            proposal("urn:li:dataset:orders", "status", {"removed": False}),
            GOOD | {"aspect": {"removed": False}},
        ]
    ),
    min_size=1,
    max_size=2,
)
_NO_RECORDS = st.one_of(
    st.one_of(_OTHER_JSON, _MISSHAPEN).map(json.dumps),
    st.integers(0, len(json.dumps([GOOD])) - 1).map(lambda length: json.dumps([GOOD])[:length]),
    st.sampled_from(["\n", "Traceback (most recent call last):\n", "<html></html>", "- name: web\n"]),
)

# The input is `in/x.json`, the only file of its folder. `good.json` and `good/` hold metadata.
COPY = "--input in -- cp in/x.json {output}"
OFFLINE = [
    *(f"check {subject}" for subject in ("in/x.json", "in", "in/*", "-", "in good", "--together in")),
    *(
        f"check good.json {flag} {path}"
        for flag in ("--previous", "--preload", "--edits")
        for path in ("in/x.json", "in", "-")
    ),
    "check in --previous good.json",
    "check in/x.json --preload good.json",
    "contracts export in/x.json --out contracts",
    "contracts export good.json in/x.json --out contracts",
    "contracts export good.json --preload in/x.json --out contracts",
    "contracts validate in/x.json",
    "verify in",
    "serve --preload in/x.json -- true",
]
DIFFS = ["diff in/x.json in/x.json", "diff in good.json", "diff good.json in/x.json"]
RUNS = [
    "rehearse --file in/x.json",
    "rehearse --file good.json --previous in/x.json",
    "rehearse --file good.json --previous in",
    "rehearse --file good.json --preload in/x.json",
    "rehearse --file good.json --edits in",
    "rehearse --file good.json --contracts in",
    "run --file in/x.json",
    "run --file good.json --previous in/x.json",
    "generate --profile copies.toml",
    f"init {COPY}",
    "init --update --profile copies.toml",
    "init --preload in/x.json --input good.json -- cp good.json {output}",
]
CALLS = {
    "check": lambda: gate.check("in/x.json"),
    "check of a folder": lambda: gate.check(["in", "good"]),
    "check on a preload": lambda: gate.check(GOOD, preload="in"),
    "run_gate": lambda: gate.run_gate("rehearse", file="good.json", previous="in"),
}


def of_no_metadata(examples, *, never_stored=True):
    """The commonest inputs always, and that many seeded ones. `never_stored` adds records that are lost."""
    texts, commonest = _NO_RECORDS, ["", "[]", '{"name": "web"}']
    if never_stored:
        texts |= _NEVER_STORED.map(json.dumps)
        commonest.append(json.dumps([GOOD | {"aspectName": "mood"}]))
    files = st.builds(
        lambda text, encoding, pack: pack(text.encode(encoding)),
        texts,
        st.sampled_from(["utf-8", "utf-8", "utf-8-sig", "utf-16"]),
        st.sampled_from([bytes, bytes, bytes, lambda data: gzip.compress(data, mtime=0)]),
    )

    def decorate(test):
        for text in commonest:
            test = example(data=text.encode())(test)
        patient = [HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
        return settings(max_examples=examples, suppress_health_check=patient)(given(data=files)(test))

    return decorate


@pytest.fixture
def project_with(tmp_path, monkeypatch):
    """Enters a new project folder, in which the input is a file and on standard input."""

    def enter(data):
        monkeypatch.chdir(tempfile.mkdtemp(dir=tmp_path))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        good = json.dumps([GOOD]).encode()
        profile = b'schema_version = 1\nname = "copies"\n[producer]\ninputs = ["in"]\n'
        profile += b'command = ["cp", "in/x.json", "{output}"]\n'
        files = {"in/x.json": data, "good.json": good, "good/a.json": good, "copies.toml": profile}
        for name, content in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_bytes(content)

    return enter


@pytest.fixture
def no_docker(monkeypatch):
    """Lets `run` reach its checks without an engine. It can start no container after them."""
    monkeypatch.setattr(ComposeBackend, "preflight", lambda *_: None)
    monkeypatch.setattr(ComposeBackend, "bootstrap", lambda *_: "")


def assert_blames_the_input(outcome):
    codes = set(re.findall(r"error\[([a-z-]+)\]", outcome.text))
    assert outcome.status in (1, 2), outcome.text
    assert codes, outcome.text
    assert codes <= OF_THE_INPUT, outcome.text
    assert not re.search(
        r"\[usage\]: gms-gate|cannot read|does not exist", outcome.text
    )  # a fault of this test


@pytest.mark.parametrize("command", OFFLINE)
@of_no_metadata(12)
def test_no_offline_command_passes(gms_gate, project_with, command, data):
    project_with(data)
    outcome = gms_gate(*command.split())
    assert_blames_the_input(outcome)
    if "good.json --previous" in command:
        assert outcome.status == 2, outcome.text
        assert "holds no metadata" in outcome.err, outcome.text


@pytest.mark.parametrize("command", DIFFS)
@of_no_metadata(12, never_stored=False)  # it compares what was emitted, whatever DataHub would make of that
def test_no_diff_passes(gms_gate, project_with, command, data):
    project_with(data)
    assert_blames_the_input(gms_gate(*command.split()))


@pytest.mark.parametrize(
    "command", DIFFS + [each for each in OFFLINE if re.match("check|contracts export", each)]
)
def test_the_same_command_passes_on_metadata(gms_gate, project_with, command):
    project_with(json.dumps([GOOD]).encode())
    gms_gate(*command.split()).assert_passed()


@pytest.mark.usefixtures("no_docker")
@pytest.mark.parametrize("command", RUNS)
@of_no_metadata(2)
def test_no_run_passes(gms_gate, project_with, command, data):
    project_with(data)
    outcome = gms_gate(*command.split())
    assert_blames_the_input(outcome)
    if "--previous" in command:
        assert outcome.status == 2, outcome.text
        assert "holds no metadata" in outcome.text, outcome.text


@pytest.mark.parametrize("call", CALLS)
@of_no_metadata(4)
def test_no_call_of_the_python_api_passes(project_with, call, data):
    project_with(data)
    with contextlib.suppress(ValueError, gate.GateFailed):
        assert "error" in [finding.severity for finding in CALLS[call]()]


@pytest.mark.parametrize("output", ["", "[]"])
@pytest.mark.usefixtures("shared_environments")
def test_a_previous_wheel_that_emits_no_metadata_does_not_pass(gms_gate, project_with, output):
    project_with(b"")
    script = f"import sys\ndef main():\n    open(sys.argv[1], 'w').write({output!r})\n"
    wheel = build_wheel(Path("old"), "mill", {"mill.py": script}, scripts={"mill": "mill:main"})
    Path("gms-gate.toml").write_text('schema_version = 1\nname = "mill"\nproducer.arguments = ["{output}"]')
    outcome = gms_gate("rehearse", "--file", "good.json", "--previous", wheel)
    assert outcome.status == 2, outcome.text
    assert "holds no metadata" in outcome.text, outcome.text


def test_a_previous_bundle_of_a_run_that_emitted_nothing_does_not_pass(gms_gate, project_with):
    project_with(b"[]")
    bundle = gms_gate("generate", "--profile", "copies.toml").evidence
    for command in (["check"], ["rehearse", "--file"]):
        outcome = gms_gate(*command, "good.json", "--previous", bundle)
        assert outcome.status == 2, outcome.text
        assert "holds no metadata" in outcome.text, outcome.text
