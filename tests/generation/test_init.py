"""`gms-gate init` and `init --update`, on a producer that copies a file."""

import pytest

from gate.generation.editing import inline_item
from gate.host.files import parse_toml
from gate.profile import Profile
from tests.support.records import proposal, status
from tests.support.sample import BOARDINGS, NOTICES, SCANS, fault, write_json

A, B, C = (f"urn:li:tag:{name}" for name in "abc")


def tag(urn, name="tag"):
    return proposal(urn, "tagProperties", {"name": name})


def fed_by(*upstreams):
    value = {"upstreams": [{"dataset": urn, "type": "COPY"} for urn in upstreams]}
    return proposal(BOARDINGS, "upstreamLineage", value)


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "gms-gate.toml"


def emit(profile, **files):
    (profile.parent / "in").mkdir(exist_ok=True)
    for name, records in files.items():
        write_json(profile.parent / "in" / name, records)


@pytest.mark.fault("profile-mismatch")
@pytest.mark.usefixtures("shared_transit")
def test_a_draft_bears_additions_refuses_losses_and_keeps_up(gms_gate, profile):
    emit(profile, one=[tag(A), fed_by(SCANS)])
    gms_gate("init", "--name", "tides", "--input", "in", "--", "cp", "in/one", "{output}").assert_passed()
    drafted = Profile.read(profile)
    assert drafted.name == "tides"
    assert drafted.variants["default"].proposals is None
    assert "is up to date" in gms_gate("init", "--update").out

    emit(profile, one=[tag(A, "renamed"), status(A), tag(B), fed_by(SCANS, NOTICES)])
    gms_gate("generate", "--profile", profile).assert_passed("generated")
    emit(profile, one=[tag(B), fed_by(NOTICES)])
    losses = gms_gate("generate", "--profile", profile).assert_rejected("profile-mismatch", 1, "check")
    assert len(losses) == 2

    comments = [line for line in profile.read_text().splitlines() if line.startswith("#")]
    outcome = gms_gate("init", "--update")
    outcome.assert_passed()
    assert f'\n-[variants.default.entities."{A}"]\n' in outcome.out
    assert f'\n+[variants.default.entities."{B}"]\n' in outcome.out
    assert [line for line in profile.read_text().splitlines() if line.startswith("#")] == comments
    assert Profile.read(profile).variants["default"].entities[BOARDINGS].edges == {"DownstreamOf": [NOTICES]}


HEAD = """\
schema_version   = 1  # spaced
name = 'mine'

[producer]
command = ["sh", "-c", 'cp "in/${0#--}" {output}']
inputs = ["in"]
sentinels = ["hush-hush"]
"""
BEFORE = f"""{HEAD}
# In both.
[entities."{A}"]
aspects = ["tagProperties"]  # reviewed
values.tagProperties = {{ name = "old" }}

# In both, for now.
[entities."{B}"]
aspects = ["tagProperties"]

# The first.
[variants.one]
arguments = ["--one"]
proposals = 9  # counted
counts = {{ tagProperties = 9, gone = 1 }}

# Its lineage.
[variants.one.entities."{BOARDINGS}"]
aspects = ["upstreamLineage"]
edges.DownstreamOf = [
  "{SCANS}",  # the source
  "{BOARDINGS}",
]

# The second.
[variants.two]
arguments = ["--two"]

[deadlines]
generate = 5
# The end.
"""
AFTER = f"""{HEAD}
# In both.
[entities."{A}"]
aspects = ["tagProperties"]  # reviewed
values.tagProperties = {{name = "new"}}

# In both, for now.

# The first.
[variants.one]
arguments = ["--one"]
proposals = 4  # counted
counts = {{status = 1, tagProperties = 2, upstreamLineage = 1}}

# Its lineage.
[variants.one.entities."{BOARDINGS}"]
aspects = ["upstreamLineage", "status"]
edges.DownstreamOf = [
  "{SCANS}",  # the source
  "{NOTICES}",
]

[variants.one.entities."{B}"]
aspects = ["tagProperties"]

# The second.
[variants.two]
arguments = ["--two"]

[variants.two.entities."{C}"]
aspects = ["tagProperties"]

[deadlines]
generate = 5
# The end.
"""
EMITTED = {
    "one": [tag(A, "new"), tag(B), fed_by(NOTICES, SCANS), status(BOARDINGS)],
    "two": [tag(A, "new"), tag(C)],
}


@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_an_update_changes_the_expectations_and_no_other_text(gms_gate, profile, ending, encoding):
    emit(profile, **EMITTED)
    profile.write_bytes(BEFORE.replace("\n", ending).encode(encoding))
    outcome = gms_gate("init", "--update")
    outcome.assert_passed()
    assert ' [variants.one]\n arguments = ["--one"]\n-proposals = 9  # counted\n' in outcome.out
    assert "[deadlines]" not in outcome.out
    assert profile.read_bytes().decode() == AFTER.replace("\n", ending)  # without any byte order mark


ONE = '[variants.one]\narguments = ["one"]\n'
LAYOUTS = {
    "inline": f'[variants]\none = {{ arguments = ["one"], entities."{C}".aspects = [] }}',
    "dotted": f'{ONE}entities."{C}".aspects = []\nentities."{A}".aspects = []',
    "one-line-each": f'{ONE}[variants.one.entities]\n"{C}" = {{ aspects = [] }}',
    "scattered": f"""[variants.one.entities."{C}"]\naspects = []\n[checks]\n{ONE}
        [variants.one.entities."{BOARDINGS}"]\naspects = []
        [variants.one.entities."{BOARDINGS}".edges]\nOther = ["{A}"]
        [variants.one.entities."{C}".values.tagProperties]\nname = "gone" """,
    "no-variants": f'arguments = ["one"]\n[entities."{C}"]\naspects = []',
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_is_updated(gms_gate, profile, layout):
    emit(profile, **EMITTED)
    profile.write_text(HEAD + layout)
    gms_gate("init", "--update").assert_passed()
    [variant] = Profile.read(profile).variants.values()
    assert variant.entities.keys() == {A, B, BOARDINGS}
    assert variant.entities[BOARDINGS].edges == {"DownstreamOf": sorted([SCANS, NOTICES])}


@pytest.mark.parametrize(
    "value",
    ['a "quoted" \\ \x1b\x7f\n größe', {"a.b": [{"c": 1.0}, True], "": {}}, [SCANS, NOTICES], []],
    ids=["escapes", "nested", "long-array", "empty-array"],
)
def test_a_written_value_is_read_back_the_same(value):
    assert parse_toml(f"key = {inline_item(value).as_string()}".encode()) == {"key": value}


def test_counts_only(gms_gate, profile):
    emit(profile, one=[tag(A), tag(B)])
    gms_gate("init", "--counts-only", "--input", "in", "--", "cp", "in/one", "{output}").assert_passed()
    expectations = {"at_least": True, "counts": {"tagProperties": 2}}
    assert parse_toml(profile.read_bytes())["variants"] == {"default": expectations}


@pytest.mark.parametrize(
    ("code", "records"),
    [
        fault("a-fault", "wrong-type", [tag(A, 1)]),
        fault("a-leak", "sentinel-leaked", [tag(A, "HUSH-hush")]),
    ],
)
def test_nothing_is_learnt_from_a_faulty_producer(gms_gate, profile, code, records):
    emit(profile, one=records, two=records)
    profile.write_text(BEFORE)
    gms_gate("init", "--update").assert_rejected(code, 1)
    assert profile.read_text() == BEFORE


@pytest.mark.fault("usage")
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--", "cp", "{output}"], "never overwritten"),
        (["--update", "--name", "other"], "give only --profile and --wheel"),
        (["--update"], "give --wheel"),
        (["--update", "--profile", "absent.toml"], "cannot read absent.toml"),
        (["--profile", "new.toml"], "or else a whole command"),
        (["--profile", "new.toml", "--", "true"], "say where the producer writes"),
        (["--profile", "new.toml", "--name", "My Name", "--", "cp", "{output}"], "--name takes"),
    ],
)
def test_a_wrong_invocation_touches_nothing(gms_gate, profile, arguments, said):
    reviewed = 'schema_version = 1\nname = "reviewed"'
    profile.write_text(reviewed)
    outcome = gms_gate("init", *arguments)
    outcome.assert_rejected("usage", 2)
    assert said in outcome.text
    assert {file.name: file.read_text() for file in profile.parent.iterdir()} == {profile.name: reviewed}
