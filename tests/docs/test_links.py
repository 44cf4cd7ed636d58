"""The links of the docs lead somewhere, and the list of requirements names tests that exist."""

import re

from tests.support.sample import ROOT

GUARANTEES = (ROOT / "tests/guarantees.md").read_text()
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "tests/guarantees.md"]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_guarantees_name_tests_that_exist():
    named = re.findall(r"`([\w/]+\.py)::(test_\w+)`", GUARANTEES)
    assert len(named) > 40
    assert [name for file, name in named if f"\ndef {name}(" not in (ROOT / "tests" / file).read_text()] == []


def test_every_row_of_the_guarantees_names_a_test():
    rows = [line for line in GUARANTEES.splitlines() if line.startswith("| ")]
    assert [row for row in rows if "::test_" not in row and not row.startswith("| Requirement")] == []


def test_links_between_the_docs_lead_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)]+)", page.read_text())
    ]
    assert links
    broken = []
    for page, link in links:
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append((page.name, link))
    assert broken == []


def test_the_paths_that_the_docs_and_the_source_name_exist():
    files = [*PAGES, *ROOT.glob("gate/**/*.py")]
    path = re.compile(r"(?<![\w/-])(?:gate/[\w/]+(?:\.py|/)(?![\w.])|docs/[\w/-]+\.md)")
    named = [(file.name, name) for file in files for name in path.findall(file.read_text())]
    assert named
    assert [(file, name) for file, name in named if not (ROOT / name).exists()] == []
