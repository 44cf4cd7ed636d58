"""What the page of a run that failed its checks draws, though no server was read."""

import html
import re

import pytest

from tests.support import records as r
from tests.support.records import CRATES, JOB, WEATHER, YIELD
from tests.support.sample import write_json

pytestmark = pytest.mark.usefixtures("shared_transit")


@pytest.fixture
def page(gms_gate, tmp_path):
    def rehearse(records, expectations=""):
        profile = tmp_path / "profile.toml"
        profile.write_text(f'schema_version = 1\nname = "own"\n{expectations}')
        file = write_json(tmp_path / "out.json", records)
        outcome = gms_gate("rehearse", "--file", file, "--profile", profile)
        assert outcome.status == 1, outcome.text
        return (outcome.evidence / "report.html").read_text()

    return rehearse


def edge_states(page):
    """Return the state of each row of the table of edges, by the text of its target's cell."""
    rows = re.findall(
        r'</svg> (\w+)</td><td class="urn">.*?class="name">\w+</td><td class="urn">(.*?)<', page
    )
    return {html.unescape(target): state for state, target in rows}


def test_an_edge_that_a_later_write_replaces_is_missing(page):
    shown = page([r.lineage(CRATES, WEATHER), r.lineage(CRATES)])
    assert edge_states(shown) == {WEATHER: "missing", CRATES: "unchecked"}
    assert "1 missing: emitted, but DataHub would not keep it" in shown


def test_an_edge_of_a_refused_write_is_missing(page):
    assert edge_states(page([r.lineage(CRATES, "no urn")])) == {CRATES: "missing", "no urn": "missing"}


def test_an_edge_that_only_the_profile_has_is_missing_beside_its_replacement(page):
    expectations = f"""
        variants.default.at_least = true
        [entities."{JOB}"]
        aspects = ["dataJobInputOutput"]
        edges.Produces = ["{YIELD}"]
    """
    shown = page([r.job([CRATES], [WEATHER])], expectations)
    assert edge_states(shown) == {YIELD: "missing", WEATHER: "extra", CRATES: "unchecked"}
    assert "1 missing: in the profile, not emitted" in shown
    assert shown.count('class="edge missing"') == 1


def test_a_container_is_drawn_by_the_name_that_the_file_gives_it(page):
    container = f"urn:li:container:{'7c' * 16}"
    records = [
        r.proposal(container, "containerProperties", {"name": "Cold <store>"}),
        r.proposal(CRATES, "container", {"container": container}),
    ]
    assert ">Cold &lt;store&gt;</text>" in page(records, "variants.default.proposals = 3")
