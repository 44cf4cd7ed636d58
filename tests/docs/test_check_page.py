"""The pages, the examples of `explain` and the hooks say what the command does."""

import re
import shlex

import pytest
from ruamel.yaml import YAML

from gate.checks.lint.settings import _READERS
from gate.cli.explanations import EXPLANATIONS
from gate.findings import Code
from gate.release import MODELLED
from tests.docs.reference_pages import PAGES
from tests.support.records import CRATES, proposal, status
from tests.support.sample import ROOT

PAGE = (ROOT / "docs/check.md").read_text()
HOOKS = {hook["id"]: hook for hook in YAML(typ="safe").load(ROOT / ".pre-commit-hooks.yaml")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_generated_page_is_current(page):
    assert page.read_text() == PAGES[page](), "run `python -m tests.docs.reference_pages`"


def test_every_code_is_explained():
    assert set(EXPLANATIONS) == set(Code)


@pytest.mark.parametrize("example", [e for e in EXPLANATIONS.values() if e.file], ids=lambda e: str(e.code))
def test_an_example_raises_its_code_and_no_other(saved, checked, example):
    flags = [
        f"{role}={saved(text, f'{role[2:]}.json')}" for role, text in example.files.items() if role != "file"
    ]
    assert set(checked(*flags, saved(example.file))["totals"]) == {str(example.code)}


def test_explain_prints_cause_example_and_cure(gms_gate):
    text = " ".join(gms_gate("explain", "parent-cycle").out.split())
    known = EXPLANATIONS[Code.PARENT_CYCLE]
    assert all(" ".join(part.split()) in text for part in (known.cause, known.file, Code.PARENT_CYCLE.advice))
    assert "parent-cycle" in gms_gate("explain").out
    misspelt = gms_gate("explain", "parent-cyle")
    assert misspelt.status == 2
    assert "did you mean `parent-cycle`" in misspelt.err


def test_the_steps_of_adoption_lead_to_green(gms_gate, saved):
    settings, steps = re.search(r"```toml\n(.+?)```.+?```sh\n(.+?)```", PAGE, re.S).groups()
    saved(settings, "pyproject.toml")
    saved([proposal(CRATES, "status", {"remove": True})], "tests/golden/a.json")
    commands = [shlex.split(step, comments=True)[1:] for step in steps.splitlines()]
    assert [gms_gate(*command).status for command in commands] == [0, 0]
    assert gms_gate("check", "--isolated", "tests").status == 1


def test_every_setting_is_documented():
    section = PAGE.partition("## Settings")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `([a-z-]+)` \|", section, re.M) == list(_READERS)


def test_the_hook_takes_metadata_files_only():
    taken = ["out/kafka_mces_golden.json", "MCPs.json", "bootstrap_mce.json", "golden.json.gz", "mcps.jsonl"]
    left = ["package.json", "mcps/tsconfig.json", "mcps.py", ".mcp.json", "mcp-config.json", "tinymce.json"]
    assert [name for name in taken + left if re.search(HOOKS["gms-gate-check"]["files"], name)] == taken


def test_the_hook_skips_what_is_excluded_and_other_json(gms_gate, saved):
    saved('[tool.gms-gate]\nexclude = ["old"]', "pyproject.toml")
    _, *arguments = shlex.split(HOOKS["gms-gate-check"]["entry"])
    excluded, other = saved("[", "old/a_mcps.json"), saved('{"rows": 1}', "golden_settings.json")
    assert gms_gate(*arguments, excluded).status == 0
    assert gms_gate(*arguments, excluded, other).status == 0
    assert gms_gate(*arguments, other, saved("[", "a_mcps.json")).status == 1
    assert gms_gate(*arguments, "absent_mcps.json").status == 2


@pytest.mark.parametrize("hook", HOOKS.values(), ids=HOOKS)
def test_a_hook_installs_the_sdk_whose_schema_it_needs(hook):
    assert hook["additional_dependencies"] == [f"acryl-datahub=={MODELLED.pairing.cli}"]


@pytest.mark.parametrize("hook", HOOKS.values(), ids=HOOKS)
def test_the_hooks_follow_settings_and_baseline(gms_gate, saved, hook):
    saved('[tool.gms-gate]\npaths = ["."]\nbaseline = "golden-baseline.json"', "pyproject.toml")
    changed = [saved([proposal(CRATES, "status", {"remove": True})], "mcps.json"), "golden-baseline.json"]
    gms_gate("check", "--update-baseline").assert_passed()
    program, *arguments = shlex.split(hook["entry"]) + changed * hook.get("pass_filenames", True)
    assert program == "gms-gate"
    assert gms_gate(*arguments).status == 0
    saved([status(), proposal(CRATES, "status", {"gone": True})], "mcps.json")
    assert gms_gate(*arguments).status == 1
