import re
import shlex
from pathlib import Path

from ruamel.yaml import YAML

from gate._analysis.rewrites import Rewrite
from tests.analysis.test_check import FAULTS

ROOT = Path(__file__).parents[2]
CASES = Path(__file__).with_name("cases")


def first_column(page):
    text = (ROOT / "docs" / page).read_text()
    return [name for cell in re.findall(r"^\| (`.+?) \|", text, re.M) for name in re.findall("`(.+?)`", cell)]


def test_the_table_of_known_rewrites_is_true():
    table = (ROOT / "docs/verification.md").read_text()
    assert re.findall(r"^\| `(\S+)` \| (?:CLI|server) \|", table, re.M) == [each.value for each in Rewrite]


def test_every_code_of_check_is_explained():
    assert {name for name in first_column("check.md") if not name.startswith("--")} == set(FAULTS)


def test_the_example_is_what_the_command_prints(gms_gate, tmp_path, monkeypatch):
    command, shown = re.search(
        r"^\$ (.+?)\n(.+?)```", (ROOT / "docs/check.md").read_text(), re.M | re.S
    ).groups()
    (tmp_path / "crates.json").write_bytes((CASES / "unknown-field.json").read_bytes())
    monkeypatch.chdir(tmp_path)
    assert gms_gate(*shlex.split(command)[1:]).out == shown


def test_the_hook_runs_check_on_metadata_files_only(gms_gate):
    (hook,) = YAML(typ="safe").load(ROOT / ".pre-commit-hooks.yaml")
    program, *arguments = shlex.split(hook["entry"])
    assert (program, gms_gate(*arguments, CASES / "unknown-field.json").status) == ("gms-gate", 1)
    taken = ["out/kafka_mces_golden.json", "MCPs.json", "bootstrap_mce.json"]
    left = ["package.json", "mcps/tsconfig.json", "mcps.py", ".mcp.json", "mcp-config.json", "tinymce.json"]
    assert [name for name in taken + left if re.search(hook["files"], name)] == taken
