import re

import pytest

from gate._codes import CODES
from tests.support import CATALOGUE, ROOT


def test_every_finding_code_has_a_fault_that_raises_it(pytestconfig):
    if pytestconfig.args != ["tests"]:
        pytest.skip("only the whole suite holds the whole catalogue")
    assert pytestconfig.stash[CATALOGUE] == set(CODES)


def test_the_guarantees_name_tests_that_exist():
    named = re.findall(r"`([\w/]+\.py)::(test_\w+)`", (ROOT / "docs/guarantees.md").read_text())
    assert len(named) > 40
    assert [name for file, name in named if f"\ndef {name}(" not in (ROOT / "tests" / file).read_text()] == []


def test_every_row_of_the_guarantees_names_a_test():
    rows = [line for line in (ROOT / "docs/guarantees.md").read_text().splitlines() if line.startswith("| ")]
    assert [row for row in rows if "::test_" not in row and not row.startswith("| Requirement")] == []


def test_the_table_of_findings_is_that_of_the_source():
    rows = re.findall(
        r"^\| `([a-z-]+)` \| (\d+) \| (yes)? ?\| (.*) \|$",
        (ROOT / "docs/findings.md").read_text(),
        re.MULTILINE,
    )
    assert rows == [
        (name, str(int(code.status)), "yes" * code.waivable, code.advice) for name, code in CODES.items()
    ]


def test_links_between_the_docs_lead_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    links = [
        (page, link) for page in pages for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
